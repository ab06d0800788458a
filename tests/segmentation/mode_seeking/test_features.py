"""The polynomial approximation of the Gaussian kernel."""

import numpy as np

from segmentation.mode_seeking.features import compute_gaussian
from segmentation.numerics.simd import LANE_COUNT


def test_compute_gaussian_matches_numpy():
    for squared_distances in np.linspace(-45, 100, 1600, dtype=np.float32).reshape(-1, LANE_COUNT):
        expected = np.exp(-squared_distances / 2)
        np.testing.assert_allclose(compute_gaussian.py_func(squared_distances), expected, rtol=1e-5)
