"""Alpha matting of a selection."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from segmentation import InputError
from segmentation.geometry.mask_patch import Box
from segmentation.geometry.morphology import offset_mask
from segmentation.rendering.cutout import CutoutOptions, create_cutout, render_cutout
from tests.support.synthetic_images import GREEN, RED, create_disc_mask


def test_cutout_recovers_alpha_and_removes_background_color():
    coverage = create_disc_mask((800, 800), 400, 400, 250).reshape(200, 4, 200, 4).mean(axis=(1, 3))
    alpha = coverage[..., np.newaxis]
    image = np.rint(alpha * RED + (1 - alpha) * GREEN).astype(np.uint8)
    cutout = render_cutout(image, coverage >= 0.5)
    is_mixed = (coverage > 0) & (coverage < 1)
    assert np.abs(cutout[..., 3] / 255 - coverage)[is_mixed].mean() < 0.05
    assert np.abs(cutout[cutout[..., 3] > 0, :3] - np.array(RED)).max() < 25
    assert not cutout[coverage == 0].any()


@pytest.mark.parametrize("distance", [-4, -1, 1, 5])
def test_offset_mask_matches_brute_force(distance):
    mask = create_disc_mask((30, 40), 5, 12, 9) | create_disc_mask((30, 40), 25, 20, 6)
    pixels = np.argwhere(np.ones_like(mask))
    sources = np.argwhere(mask if distance > 0 else ~mask)
    is_near = (cdist(pixels, sources).min(axis=1) <= abs(distance)).reshape(mask.shape)
    np.testing.assert_array_equal(offset_mask(mask, distance), is_near if distance > 0 else ~is_near)


@pytest.mark.parametrize("feather", [1, 4, 7])
def test_feather_is_centered_and_crop_keeps_it(feather):
    mask = np.zeros((60, 80), bool)
    mask[20:40, 25:55] = True
    image = np.full((60, 80, 3), RED, np.uint8)
    pixels, box = create_cutout(image, mask, CutoutOptions(feather=feather, crop=True))
    assert box == Box(25, 20, 55, 40).add_margin(feather)
    profile = pixels[len(pixels) // 2, :, 3].astype(int)
    assert (np.diff(profile[: 2 * feather + 1]) > 0).all()
    np.testing.assert_array_equal(profile, profile[::-1])
    assert not pixels[pixels[..., 3] == 0].any()


def test_invert_follows_grow():
    mask = create_disc_mask((60, 60), 30, 30, 10)
    pixels, _ = create_cutout(np.zeros((60, 60, 3), np.uint8), mask, CutoutOptions(grow=8, invert=True))
    assert [pixels[30, x, 3] for x in (30, 45, 52)] == [0, 0, 255]


def test_invalid_options_are_rejected():
    with pytest.raises(InputError, match="feather must be"):
        CutoutOptions(feather=-1)
    with pytest.raises(InputError, match="invert=True"):
        create_cutout(np.zeros((4, 4, 3), np.uint8), np.ones((4, 4), bool), CutoutOptions(invert=True))
