"""Polygons of masks, filled by pixel centers and in the way of Ultralytics."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from segmentation.geometry.contours import find_outer_rings, trace_inset_polygon
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.rasterization import rasterize_polygon
from tests.support.synthetic_images import create_disc_mask

SHAPE = 40, 50
BOUNDS = Box.from_shape(SHAPE)


def create_random_mask(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random(SHAPE), seed % 3) > 0.48


@pytest.mark.parametrize("seed", range(12))
def test_trace_inset_polygon_encloses_exactly_the_pixel_centers(seed):
    mask = create_random_mask(seed)
    polygon = trace_inset_polygon(MaskPatch.from_mask(mask))
    np.testing.assert_array_equal(rasterize_polygon(polygon, BOUNDS).to_mask(BOUNDS), mask)


@pytest.mark.parametrize("seed", range(12))
def test_trace_inset_polygon_is_exact_with_truncated_vertices_and_outline(seed):
    components, _ = ndimage.label(create_random_mask(seed), np.ones((3, 3)))
    mask = components == np.bincount(components.ravel())[1:].argmax() + 1
    polygon = trace_inset_polygon(MaskPatch.from_mask(mask)).astype(np.int32)
    np.testing.assert_array_equal(cv2.fillPoly(np.zeros(SHAPE, np.uint8), [polygon], 1), mask)


@pytest.mark.parametrize("trace", [trace_inset_polygon, lambda *arguments: find_outer_rings(*arguments)[0]])
def test_tolerance_reduces_vertices_and_bounds_the_error(trace):
    mask = create_disc_mask(SHAPE, 24, 19, 17)
    polygon = trace(MaskPatch.from_mask(mask), 1.5)
    assert len(polygon) < len(trace(MaskPatch.from_mask(mask), 0)) / 3
    distances = ndimage.distance_transform_edt(mask) + ndimage.distance_transform_edt(~mask)
    assert distances[rasterize_polygon(polygon, BOUNDS).to_mask(BOUNDS) != mask].max() <= 1.5 + 1
    assert len(trace(MaskPatch.from_mask(np.ones((1, 1), bool)), 50)) >= 3
