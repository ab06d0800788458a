"""`Selector` with the default backend, on synthetic images."""

import numpy as np
import pytest
from skimage import data

from segmentation import InputError, Selector
from tests.support.synthetic_images import (
    BLUE,
    GREEN,
    RED,
    add_noise,
    compute_iou,
    create_disc_mask,
    create_random_image,
    create_two_disc_image,
)


@pytest.mark.parametrize("scale", [1, 3, 17])
def test_click_selects_object_with_pixel_accuracy(scale):
    image, labels = create_two_disc_image(scale)
    mask = Selector(image).click(50 * scale, 60 * scale)
    assert mask.dtype == bool
    assert (mask != (labels == 1)).sum() <= scale


def test_undo_reverts_positive_and_negative_clicks():
    image, labels = create_two_disc_image(2)
    selector = Selector(image)
    first_mask = selector.click(100, 120)
    second_mask = selector.click(260, 110)
    assert compute_iou(second_mask, labels > 0) > 0.99
    assert compute_iou(selector.click(100, 120, positive=False), labels == 2) > 0.99
    np.testing.assert_array_equal(selector.undo(), second_mask)
    np.testing.assert_array_equal(selector.undo(), first_mask)
    assert not selector.undo().any()
    assert not selector.undo().any()


def test_stroke_selects_every_crossed_part():
    image = np.full((160, 240, 3), GREEN, np.uint8)
    image[40:120, 40:120] = RED
    image[40:120, 120:200] = BLUE
    mask = Selector(add_noise(image)).stroke([(60, 80), (180, 80)])
    assert compute_iou(mask, (image != GREEN).any(axis=2)) > 0.99


@pytest.mark.parametrize("scale", [2, 12])
def test_box_selects_enclosed_object(scale):
    image, labels = create_two_disc_image(scale)
    assert compute_iou(Selector(image).box(*np.array([102, 28, 56, 55]) * scale), labels == 2) > 0.99


@pytest.mark.parametrize("radius", [4, 12, 45])
def test_click_selects_small_object_in_large_image(radius):
    expected = create_disc_mask((2400, 3200), 2011, 703, radius)
    image = add_noise(np.full((240, 320, 3), GREEN)).repeat(10, axis=0).repeat(10, axis=1)
    image[expected] = RED
    assert compute_iou(Selector(image).click(2011, 703), expected) > 0.95


@pytest.mark.parametrize(
    "image",
    [
        data.coffee(),
        data.coffee().repeat(3, axis=0).repeat(3, axis=1),
        create_random_image(1, 9),
        create_random_image(1, 1),
    ],
)
def test_click_keeps_prompt_labels_and_changes_mask_monotonically(image):
    rng = np.random.default_rng(0)
    selector = Selector(image)
    expected_labels = {}
    previous_mask = selector.mask
    for _ in range(14):
        y, x = rng.integers(image.shape[:2])
        positive = not previous_mask[y, x] if rng.random() < 0.8 else previous_mask[y, x]
        expected_labels[y, x] = positive
        mask = selector.click(x, y, positive)
        assert all(mask[position] == label for position, label in expected_labels.items())
        assert (mask[previous_mask != mask] == positive).all()
        previous_mask = mask


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("click", (180, 5), "180,5 is outside the 180 x 120 photo"),
        ("click", (-1, 5), "outside"),
        ("click", (float("nan"), 5), "outside"),
        ("stroke", ([],), "list of x, y points"),
        ("box", (5, 5, 0, 9), "above 0"),
        ("box", (500, 5, 9, 9), "outside"),
    ],
)
def test_selector_rejects_invalid_prompt(method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(Selector(create_two_disc_image()[0]), method)(*arguments)
