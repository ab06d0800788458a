"""The k-d tree queries, compared with brute force."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from segmentation.base.bands import NULL_MONITOR
from segmentation.points.estimators.kd_tree import SimdKdTree
from segmentation.points.estimators.kd_tree_queries import (
    ExcludedKeyRange,
    KernelWindows,
    find_nearest_neighbors,
)
from segmentation.points.estimators.meanshift import KERNEL_TYPES
from tests.support.estimator_cases import KERNEL_PROFILES, POINT_CLOUDS


@given(POINT_CLOUDS, st.sampled_from(list(KERNEL_PROFILES)))
def test_shift_points_returns_weighted_mean_and_density(points, kernel):
    weights, bandwidths = np.random.default_rng(0).uniform(0.5, 2, (2, len(points)))
    tree = SimdKdTree.from_points(points, NULL_MONITOR)
    windows = KernelWindows.from_tree(tree, weights, KERNEL_TYPES[kernel], bandwidths)
    means, density, _ = windows.shift_points(points, NULL_MONITOR)
    squared_distances = cdist(points, points, "sqeuclidean") / bandwidths**2
    # At the boundary of a flat kernel, rounding decides whether a neighbor is included.
    is_unambiguous = np.abs(squared_distances - 1).min(axis=1) > 1e-4
    kernel_weights = KERNEL_PROFILES[kernel](squared_distances) * weights
    expected_density = (
        KERNEL_PROFILES["epanechnikov" if kernel == "flat" else kernel](squared_distances) @ weights
    )
    expected_means = kernel_weights @ points / kernel_weights.sum(axis=1)[:, None]
    assert np.allclose(density, expected_density, rtol=1e-3)
    assert np.allclose(means[is_unambiguous], expected_means[is_unambiguous], rtol=0, atol=1e-3)


@given(POINT_CLOUDS, st.sampled_from([0.5, np.inf]))
def test_find_nearest_neighbors_returns_lowest_eligible_cost(points, max_distance):
    rng = np.random.default_rng(0)
    keys = rng.integers(4, size=len(points))
    divisors = rng.uniform(1, 3, len(points))
    tree = SimdKdTree.from_points(points, NULL_MONITOR)
    excluded = ExcludedKeyRange(keys, keys, keys)
    neighbors, costs = find_nearest_neighbors(tree, points, NULL_MONITOR, excluded, max_distance, divisors)
    distances = cdist(points, points)
    expected_costs = np.where(
        (keys[:, None] != keys) & (distances <= max_distance), distances / divisors, np.inf
    )
    assert np.allclose(costs, expected_costs.min(axis=1), rtol=1e-4, atol=1e-4)
    assert np.array_equal(neighbors < 0, np.isinf(costs))
    assert np.allclose(expected_costs[np.arange(len(points)), neighbors], costs, rtol=1e-4, atol=1e-4)
