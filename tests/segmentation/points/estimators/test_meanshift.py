"""MeanShift, compared with its definition and on data with known clusters."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from segmentation.points import MeanShift
from tests.support.estimator_cases import KERNEL_PROFILES, POINTS


@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 0.4), ("epanechnikov", 1.5), ("flat", 1.2)])
def test_labels_match_brute_force_endpoints(kernel, bandwidth):
    endpoints = POINTS
    for _ in range(200):
        weights = KERNEL_PROFILES[kernel](cdist(endpoints, POINTS, "sqeuclidean") / bandwidth**2)
        endpoints = weights @ POINTS / weights.sum(axis=1, keepdims=True)
    model = MeanShift(bandwidth, kernel=kernel).fit(POINTS)
    errors = np.linalg.norm(endpoints - model.cluster_centers_[model.labels_], axis=1)
    assert np.mean(errors <= bandwidth) > 0.99
    assert cdist(model.cluster_centers_, endpoints).min(axis=1).max() < 0.05 * bandwidth
    assert pdist(model.cluster_centers_).min() > bandwidth


def test_predict_follows_gradient_instead_of_nearest_center():
    table = np.r_[np.random.default_rng(0).normal(0, 2, 3000), np.full(60, 8.0)][:, np.newaxis]
    model = MeanShift(0.8).fit(table)
    assert model.predict([[4.8], [0], [7.5]]).tolist() == [0, 0, 1]


def test_stationary_point_between_modes_does_not_merge_them():
    table = np.repeat([-0.8, 0, 0.8], [50, 1, 50])[:, np.newaxis]
    assert len(MeanShift(1, kernel="flat").fit(table).cluster_centers_) == 2


def test_paths_start_at_row_and_end_at_mode():
    model = MeanShift([1.0, 1.5]).fit(POINTS + 100)
    paths = model.paths(POINTS[:30] + 100)
    assert np.allclose([path[0] for path in paths], POINTS[:30] + 100)
    assert np.allclose([path[-1] for path in paths], model.cluster_centers_[model.labels_[:30]], atol=0.02)
    assert min(map(len, paths)) > 2
    assert model.paths([[-500, 0]])[0].tolist() == [[-500, 0]]


@pytest.mark.parametrize("kernel", KERNEL_PROFILES)
def test_adaptive_bandwidth_finds_clusters_of_different_variance(kernel):
    centers = [[0, 0], [0.6, 0], [20, 0]]
    table, true_labels = make_blobs(900, centers=centers, cluster_std=[0.05, 0.05, 3], random_state=0)
    assert (
        adjusted_rand_score(true_labels, MeanShift(kernel=kernel, n_neighbors=150).fit_predict(table)) > 0.98
    )
    fixed_labelings = (
        MeanShift(bandwidth, kernel=kernel).fit_predict(table) for bandwidth in (0.1, 0.3, 1, 3)
    )
    assert max(adjusted_rand_score(true_labels, labels) for labels in fixed_labelings) < 0.9


def test_bin_seeding_approximates_exact_labels():
    table = make_blobs(3000, centers=[[0, 0], [4, 0], [2, 4]], random_state=0)[0]
    exact_labels = MeanShift(2, kernel="flat", bin_seeding=False).fit_predict(table)
    seeded_labels = MeanShift(2, kernel="flat", bin_seeding=True).fit_predict(table)
    assert adjusted_rand_score(exact_labels, seeded_labels) > 0.995
