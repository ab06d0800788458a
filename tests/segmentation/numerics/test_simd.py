"""Compiled SIMD operations against their NumPy reference implementations."""

import numba
import numpy as np
import pytest

from segmentation.numerics import simd


def apply_all_operations(values, output):
    vector = simd.load_vector(values, (3,))
    condition = (vector > 2) & (vector <= 7) | (vector == 0)
    selected = simd.select_lanes(condition, simd.compute_sqrt(vector) / 3 - 1, 2 * vector)
    powers = simd.compute_exp2(simd.round_down(vector - 4))
    simd.store_vector(output, (0,), selected + powers * simd.broadcast_scalar(0.5))
    return (
        simd.reduce_sum(vector),
        simd.reduce_min(vector),
        simd.reduce_any(vector < 0),
        simd.reduce_any(vector >= 5),
    )


def test_simd_compiled_operations_match_reference():
    values = np.random.default_rng(0).uniform(0, 10, 20).astype(np.float32)
    expected, actual = np.zeros((2, simd.LANE_COUNT), np.float32)
    expected_reductions = apply_all_operations(values, expected)
    assert numba.njit(apply_all_operations)(values, actual) == pytest.approx(expected_reductions)
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
