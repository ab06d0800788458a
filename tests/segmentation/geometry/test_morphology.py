"""Holes and small components of masks."""

import numpy as np

from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.morphology import find_holes, find_small_components
from tests.support.synthetic_images import create_disc_mask

SHAPE = 30, 40
BOUNDS = Box.from_shape(SHAPE)
HOLE = create_disc_mask(SHAPE, 15, 15, 4)
SMALL_COMPONENT = create_disc_mask(SHAPE, 35, 5, 1)
PATCH = MaskPatch.from_mask(create_disc_mask(SHAPE, 15, 15, 10) & ~HOLE | SMALL_COMPONENT)


def test_find_holes_returns_enclosed_background():
    np.testing.assert_array_equal(find_holes(PATCH).to_mask(BOUNDS), HOLE)


def test_find_small_components_excludes_largest_component():
    np.testing.assert_array_equal(find_small_components(PATCH).to_mask(BOUNDS), SMALL_COMPONENT)
