"""The loading of selection backends, and the guarantees that do not depend on the backend."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from segmentation import CancelledError, InputError, Selector
from segmentation.annotations.prompt import Prompt
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.selection.backend import (
    SELECTION_BACKENDS,
    LazyPredictor,
    SelectionRequest,
    enforce_prompts,
)

IMAGE = np.zeros((8, 10, 3), np.uint8)
BOUNDS = Box.from_shape(IMAGE.shape)
EMPTY_MASK = np.zeros(BOUNDS.shape, bool)
FULL_PATCH = MaskPatch(BOUNDS, ~EMPTY_MASK)


class LeftHalfBackend:
    """A backend, and its predictor, that ignores the prompt and returns columns 0 to 4."""

    def prepare_image(self, pyramid, monitor):
        monitor.check_cancelled()
        return self

    def predict_change(self, request):
        return MaskPatch(Box(0, 0, 5, 8), np.ones((8, 5), bool))


@pytest.fixture(autouse=True)
def register_backend(monkeypatch):
    monkeypatch.setitem(SELECTION_BACKENDS, "left_half", f"{__name__}:LeftHalfBackend")


def test_selector_enforces_prompts_for_any_backend():
    selector = Selector(IMAGE, backend="left_half")
    expected = EMPTY_MASK.copy()
    expected[:, :5] = expected[1, 8] = True
    np.testing.assert_array_equal(selector.click(8, 1), expected)
    selector.click(2, 2)
    assert np.argwhere(selector.click(3, 3, positive=False)).tolist() == [[1, 8], [2, 2]]
    expected[3, 3] = False
    np.testing.assert_array_equal(selector.click(0, 0), expected)


@pytest.mark.parametrize("backend", ["graphcut", None, []])
def test_selector_rejects_unknown_backend(backend):
    with pytest.raises(InputError, match=r"backend must be 'graph_cut'.*, got"):
        Selector(IMAGE, backend=backend)


def test_backends_are_not_imported_before_use():
    script = (
        "import sys, segmentation.selection.selector, tracking.pipeline;"
        "print([name for name in sys.modules if 'graph_cut' in name or 'optical_flow' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_lazy_predictor_prepares_image_once_across_threads():
    predictor = LazyPredictor([IMAGE], "left_half")
    with ThreadPoolExecutor(4) as executor:
        assert len(set(executor.map(lambda _: predictor.prepare_predictor(), range(8)))) == 1


def test_lazy_predictor_retries_after_cancellation():
    predictor = LazyPredictor([IMAGE], "left_half")
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(CancelledError):
        predictor.prepare_predictor(Monitor(cancel=cancel))
    assert isinstance(predictor.prepare_predictor(), LeftHalfBackend)


def test_enforce_prompts_excludes_protected_pixels():
    protected_mask = EMPTY_MASK.copy()
    protected_mask[4:] = True
    request = SelectionRequest(Prompt.from_click(1, 1), EMPTY_MASK, protected_mask=protected_mask)
    np.testing.assert_array_equal(enforce_prompts(request, FULL_PATCH).to_mask(BOUNDS), ~protected_mask)


@pytest.mark.parametrize(
    ("fill_if_empty", "change", "expected_box"),
    [
        (False, EMPTY_PATCH, EMPTY_PATCH.box),
        (True, EMPTY_PATCH, Box(1, 2, 5, 5)),
        (True, MaskPatch(Box(2, 2, 3, 3), np.ones((1, 1), bool)), Box(2, 2, 3, 3)),
    ],
)
def test_enforce_prompts_fills_only_empty_box_on_request(fill_if_empty, change, expected_box):
    prompt = Prompt.from_rectangle((1.5, 2, 3, 3), BOUNDS, fill_if_empty=fill_if_empty)
    mask = enforce_prompts(SelectionRequest(prompt, EMPTY_MASK), change).to_mask(BOUNDS)
    assert Box.from_mask(mask) == expected_box
    assert mask.sum() == expected_box.area
