"""MedoidShift, compared with its definition under several metrics."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from segmentation.points import MedoidShift
from tests.support.estimator_cases import KERNEL_PROFILES, POINTS


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
def test_medoids_match_definition(metric):
    squared_distances = cdist(POINTS, POINTS, metric) ** 2 / 0.6**2
    expected_medoids = np.arange(len(POINTS))
    while True:
        modes, mode_indices, weights = np.unique(expected_medoids, return_inverse=True, return_counts=True)
        submatrix = squared_distances[np.ix_(modes, modes)]
        parents = ((KERNEL_PROFILES["gaussian"](submatrix) * weights) @ submatrix).argmin(axis=1)
        for _ in range(9):
            parents = parents[parents]
        if len(set(parents)) == len(modes):
            break
        expected_medoids = modes[parents[mode_indices]]
    model = MedoidShift(0.6, metric=metric, join_stalls=False).fit(POINTS)
    assert np.array_equal(model.medoid_indices_[model.labels_], expected_medoids)
    assert np.array_equal(model.cluster_centers_, POINTS[model.medoid_indices_])
    joined_model = MedoidShift(0.6, metric=metric).fit(POINTS)
    assert set(joined_model.medoid_indices_) < set(modes)


@pytest.mark.parametrize("options", [{"bandwidth": 1}, {}, {"merge_valleys": True}], ids=str)
def test_named_callable_and_precomputed_metrics_agree(options):
    table = POINTS[:150]
    queries = POINTS[150:]
    named_model = MedoidShift(**options).fit(table)
    callable_model = MedoidShift(metric=lambda a, b: np.hypot(*(a - b)), **options).fit(table)
    precomputed_model = MedoidShift(metric="precomputed", **options).fit(cdist(table, table))
    assert np.array_equal(callable_model.medoid_indices_, named_model.medoid_indices_)
    assert np.array_equal(precomputed_model.labels_, named_model.labels_)
    assert np.array_equal(precomputed_model.predict(cdist(queries, table)), named_model.predict(queries))
