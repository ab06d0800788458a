"""Rasterization of polygons and brush strokes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from segmentation.geometry.mask_patch import Box
from segmentation.geometry.rasterization import rasterize_polygon, rasterize_stroke

SHAPE = 30, 40
BOUNDS = Box.from_shape(SHAPE)


@given(st.integers(0, 10**6))
def test_rasterize_polygon_includes_pixels_with_center_inside(seed):
    vertices = np.random.default_rng(seed).uniform(-10, 50, (6, 2))
    pixel_centers = np.indices(SHAPE)[::-1].reshape(2, -1).T + 0.5
    expected = points_in_poly(pixel_centers, vertices).reshape(SHAPE)
    np.testing.assert_array_equal(rasterize_polygon(vertices.tolist(), BOUNDS).to_mask(BOUNDS), expected)


@pytest.mark.parametrize("diameter", [2, 5, 12])
def test_rasterize_stroke_includes_pixels_within_radius(diameter):
    y, x = np.indices(SHAPE) + 0.5
    expected = np.hypot(x - x.clip(10.2, 25.2), y - 15.3) <= diameter / 2
    actual = rasterize_stroke((10.2, 15.3), (25.2, 15.3), diameter, BOUNDS).to_mask(BOUNDS)
    np.testing.assert_array_equal(actual, expected)


def test_rasterize_stroke_with_diameter_1_includes_only_pixel_under_point():
    mask = rasterize_stroke((3.9, 7.1), (3.9, 7.1), 1, BOUNDS).to_mask(BOUNDS)
    assert np.argwhere(mask).tolist() == [[7, 3]]
