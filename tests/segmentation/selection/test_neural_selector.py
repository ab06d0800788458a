"""`Selector` with the neural backend: its logic on a fake network, and its results on the real one."""

import numpy as np
import pytest
from skimage import data

from segmentation import InputError, Selector
from segmentation.annotations.prompt import Prompt
from segmentation.geometry.mask_patch import Box
from segmentation.image.pyramid import build_pyramid
from segmentation.selection.backend import LazyPredictor, SelectionRequest
from segmentation.selection.neural.prompt_points import compute_prompt_points
from tests.support.synthetic_images import (
    GREEN,
    RED,
    add_noise,
    compute_iou,
    create_disc_mask,
    create_random_image,
    create_two_disc_image,
    create_two_part_image,
)


def create_small_disc_image(radius):
    mask = create_disc_mask((1501, 2003), 1311, 703, radius)
    image = (
        add_noise(np.full((151, 201, 3), GREEN)).repeat(10, axis=0).repeat(10, axis=1)[:1501, :2003].copy()
    )
    image[mask] = RED
    return image, mask


def test_selector_without_model_names_download_command(model_path):
    with pytest.raises(InputError, match="not installed; run 'modeseek model download'"):
        Selector(create_two_disc_image()[0], backend="neural")


def test_cycle_candidate_alternates_whole_and_part_and_undoes(fake_model):
    image, labels = create_two_part_image()
    selector = Selector(image, backend="neural")
    assert not selector.cycle_candidate().any()
    whole = selector.click(80, 80)
    assert compute_iou(whole, labels > 0) > 0.99
    part = selector.cycle_candidate()
    assert compute_iou(part, labels == 1) > 0.97
    np.testing.assert_array_equal(selector.cycle_candidate(), whole)
    np.testing.assert_array_equal(selector.undo(), part)
    np.testing.assert_array_equal(selector.cycle_candidate(), part)


def test_prompts_change_only_the_connected_object(fake_model):
    image, labels = create_two_disc_image()
    selector = Selector(image, backend="neural")
    assert compute_iou(selector.click(50, 60), labels == 1) > 0.99
    assert compute_iou(selector.box(102, 28, 56, 55), labels > 0) > 0.99
    assert compute_iou(selector.stroke([(40, 60), (60, 60)], positive=False), labels == 2) > 0.99


def test_graph_cut_answers_click_that_network_ignores(fake_model):
    fake_model.ignores_prompts = True
    image, labels = create_two_disc_image()
    assert compute_iou(Selector(image, backend="neural").click(50, 60), labels == 1) > 0.99


def test_click_adds_no_protected_pixels(fake_model):
    image, labels = create_two_part_image()
    request = SelectionRequest(Prompt.from_click(80, 80), np.zeros(labels.shape, bool), (), labels == 2)
    change = LazyPredictor(build_pyramid(image), "neural").predict_change(request)
    mask = change.to_mask(Box.from_shape(image.shape))
    assert not mask[labels == 2].any()
    assert compute_iou(mask, labels == 1) > 0.99


def test_small_object_is_encoded_in_one_crop_after_provisional_result(fake_model):
    image, expected = create_small_disc_image(60)
    bounds, predictor, reports = (
        Box.from_shape(image.shape),
        LazyPredictor(build_pyramid(image), "neural"),
        [],
    )
    request = SelectionRequest(
        Prompt.from_click(1311, 703),
        np.zeros_like(expected),
        on_provisional_change=lambda patch, level: reports.append(
            (patch.box.scale_by(1 << level), len(fake_model.encoded_images))
        ),
    )
    predictor.preview_change(request)
    assert len(fake_model.encoded_images) == 1
    mask = predictor.predict_change(request).to_mask(bounds)
    assert compute_iou(mask, expected) > 0.99
    ((provisional_box, encoded_count),) = reports
    assert encoded_count == 1
    np.testing.assert_allclose(provisional_box, Box.from_mask(expected), atol=12)

    removal = SelectionRequest(Prompt.from_click(1320, 700, False), mask, [request.prompt])
    assert compute_iou(predictor.predict_change(removal).to_mask(bounds), expected) > 0.9
    assert len(fake_model.encoded_images) == 2


def test_prompt_points_omit_overruled_clicks_and_contradicted_box():
    view, mask = Box(100, 0, 300, 100), np.zeros((100, 300), bool)
    mask[:, 150:] = True
    box, outside, erased, kept = (
        Prompt.from_box(Box(150, 0, 250, 50)),
        *(Prompt.from_click(x, 24) for x in (20, 120, 199)),
    )
    request = SelectionRequest(Prompt.from_click(109, 4, False), mask, [outside, erased, box, kept])
    points, labels = compute_prompt_points(request, view)
    assert labels.tolist() == [1, 0, 2, 3]
    np.testing.assert_allclose(points, [(0.4975, 0.245), (0.0475, 0.045), (0.25, 0), (0.75, 0.5)])
    stroke = Prompt.from_stroke(np.array([(100, 90), (299, 90)]))
    assert compute_prompt_points(SelectionRequest(stroke, mask, [box]), view)[1].tolist() == [1] * 8


@pytest.mark.parametrize(
    "image",
    [
        data.coffee()[:399],
        create_random_image(1, 9),
        create_random_image(1, 1),
        create_random_image(3, 40_001),
    ],
    ids=["photo", "row", "pixel", "strip"],
)
def test_prompts_keep_labels_and_change_mask_monotonically(fake_model, image):
    rng = np.random.default_rng(0)
    selector = Selector(image, backend="neural")
    expected_labels, previous_mask = {}, selector.mask
    for _ in range(10):
        y, x = rng.integers(image.shape[:2])
        positive = expected_labels[y, x] = previous_mask[y, x] == (rng.random() < 0.2)
        for mask in selector.click(x, y, positive), selector.cycle_candidate():
            assert all(mask[position] == label for position, label in expected_labels.items())
            assert (mask[previous_mask != mask] == positive).all()
        previous_mask = mask


def test_real_model_selects_whole_person_part_box_and_stroke(real_model):
    selector = Selector(data.camera(), backend="neural")
    head, coat, sky, grass = (110, 200), (330, 60), (40, 420), (450, 470)
    whole = selector.click(*coat[::-1])
    assert [whole[point] for point in (coat, sky, grass)] == [True, False, False]
    assert compute_iou(selector.cycle_candidate(), whole) < 0.9
    selector.undo()
    selector.undo()
    for select in lambda: selector.box(0, 60, 330, 452), lambda: selector.stroke([head[::-1], coat[::-1]]):
        mask = select()
        assert [mask[point] for point in (head, coat, sky, grass)] == [True, True, False, False]
        selector.undo()


def test_real_model_selects_small_object_in_front_of_large_one_and_then_a_separate_one(real_model):
    image = data.chelsea()
    first, second = (create_disc_mask(image.shape[:2], x, y, 12) for x, y in ((40, 60), (380, 240)))
    image[first | second] = RED
    selector = Selector(image, backend="neural")
    assert compute_iou(selector.click(40, 60), first) > 0.9
    assert compute_iou(selector.click(380, 240), first | second) > 0.9


def test_real_model_selects_small_objects_in_large_image(real_model):
    image, disc = create_small_disc_image(40)
    image[speck := create_disc_mask(disc.shape, 300, 1200, 4)] = RED
    selector = Selector(image, backend="neural")
    assert compute_iou(selector.click(1311, 703), disc) > 0.98
    assert compute_iou(selector.click(300, 1200) & ~disc, speck) > 0.8
