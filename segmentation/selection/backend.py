"""The interface of selection backends, and the guarantees that hold for all of them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import Mask, UInt8Array
from segmentation.base.backends import check_backend_name, load_backend
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.geometry.mask_patch import MaskPatch

SELECTION_BACKENDS = {
    "graph_cut": "segmentation.selection.graph_cut.predictor:GraphCutBackend",
    "neural": "segmentation.selection.neural.backend:NeuralSelectionBackend",
}
DEFAULT_SELECTION_BACKEND = "graph_cut"


@dataclass(frozen=True)
class SelectionRequest:
    """A prompt and the selection that it changes, at full resolution.

    Attributes:
        prompt: The new click, stroke or box.
        mask: (H, W) bool selection before the prompt.
        previous_prompts: The prompts that produced `mask`, oldest first.
        protected_mask: (H, W) bool pixels that a positive prompt must not add, or None.
        candidate_index: Which of the masks that fit the prompt to predict, such as a whole or its parts.
            0 is the most likely one, and the index wraps around. The graph-cut backend has only one.
        monitor: Can cancel a slow prediction.
        on_provisional_change: Called in the worker thread before a slow step, with a coarse result and
            the pyramid level of its coordinates.
    """

    prompt: Prompt
    mask: Mask
    previous_prompts: Sequence[Prompt] = ()
    protected_mask: Mask | None = None
    candidate_index: int = 0
    monitor: Monitor = NULL_MONITOR
    on_provisional_change: Callable[[MaskPatch, int], None] | None = None

    @property
    def opposite_prompts(self) -> list[Prompt]:
        """The previous prompts whose label differs from that of `prompt`."""
        return [prompt for prompt in self.previous_prompts if prompt.positive != self.prompt.positive]


class MaskPredictor(Protocol):
    """Predicts masks on one image. It holds no selection state and is called from worker threads."""

    def predict_change(self, request: SelectionRequest) -> MaskPatch:
        """Return the full-resolution pixels that take the prompt's label.

        Args:
            request: The prompt and the current selection.
        """

    def preview_change(self, request: SelectionRequest) -> tuple[MaskPatch, int]:
        """Return a faster approximation of `predict_change`, and the pyramid level of its coordinates.

        Args:
            request: The prompt and the current selection.
        """


class SelectionBackend(Protocol):
    """A selection algorithm. Its class is listed in `SELECTION_BACKENDS` and takes no arguments."""

    def prepare_image(self, pyramid: Sequence[UInt8Array], monitor: Monitor) -> MaskPredictor:
        """Compute everything that does not depend on the prompts.

        Args:
            pyramid: (h, w, 3) uint8 RGB levels from `build_pyramid`.
            monitor: Receives progress and signals cancellation.
        """


class LazyPredictor:
    """A thread-safe `MaskPredictor` that prepares its image on first use and enforces the prompts.

    Args:
        pyramid: (h, w, 3) uint8 RGB levels from `build_pyramid`.
        backend: A key of `SELECTION_BACKENDS`.

    Attributes:
        backend: The default backend of predictions. Each backend prepares the image at most once.
    """

    def __init__(self, pyramid: Sequence[UInt8Array], backend: str = DEFAULT_SELECTION_BACKEND) -> None:
        check_backend_name(backend, SELECTION_BACKENDS)
        self.backend = backend
        self._pyramid = pyramid
        self._mutex = threading.Lock()
        self._predictors: dict[str, MaskPredictor] = {}

    def prepare_predictor(
        self, monitor: Monitor = NULL_MONITOR, *, backend: str | None = None
    ) -> MaskPredictor:
        """Return a backend's own predictor. The first call prepares the image; concurrent calls wait.

        Args:
            monitor: Receives progress and signals cancellation. A cancelled call can be repeated.
            backend: A key of `SELECTION_BACKENDS`. The default is the `backend` attribute.
        """
        name = backend or self.backend
        with self._mutex:
            if name not in self._predictors:
                implementation: SelectionBackend = load_backend(name, SELECTION_BACKENDS)
                self._predictors[name] = implementation.prepare_image(self._pyramid, monitor)
            return self._predictors[name]

    def predict_change(self, request: SelectionRequest, *, backend: str | None = None) -> MaskPatch:
        """Return the full-resolution pixels that take the prompt's label, after `enforce_prompts`.

        Args:
            request: The prompt and the current selection.
            backend: As for `prepare_predictor`.
        """
        predictor = self.prepare_predictor(request.monitor, backend=backend)
        return enforce_prompts(request, predictor.predict_change(request))

    def preview_change(
        self, request: SelectionRequest, *, backend: str | None = None
    ) -> tuple[MaskPatch, int]:
        """Return a faster approximation of `predict_change`, and the pyramid level of its coordinates.

        Args:
            request: The prompt and the current selection.
            backend: As for `prepare_predictor`.
        """
        return self.prepare_predictor(request.monitor, backend=backend).preview_change(request)


def enforce_prompts(request: SelectionRequest, change: MaskPatch) -> MaskPatch:
    """Correct a prediction so that every prompted pixel keeps the label that it was last given.

    Args:
        request: The request that was predicted.
        change: A backend's prediction, inside the image. It is not modified.

    Returns:
        `change` with the pixels of the prompt, and without protected pixels or those of opposite prompts.
    """
    prompt = request.prompt
    box = change.box.union_box(prompt.bounding_box)
    mask = change.to_mask(box)
    if prompt.fill_if_empty and not mask.any():
        mask = MaskPatch(prompt.bounding_box, np.ones(prompt.bounding_box.shape, bool)).to_mask(box)
    if prompt.positive and request.protected_mask is not None:
        mask &= ~request.protected_mask[box.slices]
    for opposite_prompt in request.opposite_prompts:
        x, y = opposite_prompt.crop_to(box).pixels.T
        mask[y, x] = False
    x, y = prompt.crop_to(box).pixels.T
    mask[y, x] = True
    return MaskPatch(box, mask)
