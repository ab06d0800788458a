"""Per-feature bandwidths and the automatic bandwidth rules."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

from segmentation.points import MeanShift, QuickShift
from segmentation.points.estimators.bandwidth_selection import BANDWIDTH_RULES
from tests.support.estimator_cases import POINTS, TRUE_LABELS


def test_per_feature_bandwidth_equals_rescaling(mode_seeker):
    scaled_model = clone(mode_seeker).set_params(bandwidth=[1.5e-3, 1.5e3]).fit(POINTS * [1e-3, 1e3])
    model = mode_seeker.set_params(bandwidth=1.5).fit(POINTS)
    assert np.array_equal(scaled_model.labels_, model.labels_)
    assert np.allclose(scaled_model.cluster_centers_ / [1e-3, 1e3], model.cluster_centers_, atol=0.01)
    assert np.allclose(scaled_model.bandwidth_, [1.5e-3, 1.5e3])


@pytest.mark.parametrize("rule", BANDWIDTH_RULES)
def test_rule_is_scale_equivariant(rule):
    small_model, large_model = (QuickShift(rule).fit(POINTS * scale + 5 * scale) for scale in (3e-7, 7e5))
    assert small_model.bandwidth_ / 3e-7 == pytest.approx(large_model.bandwidth_ / 7e5, rel=0.01)
    assert adjusted_rand_score(TRUE_LABELS, small_model.labels_) > 0.9


def test_quantile_rule_matches_formula():
    radius = np.median(np.sort(cdist(POINTS, POINTS))[:, 100])
    assert MeanShift("quantile", kernel="flat", quantile=0.25).fit(POINTS).bandwidth_ == pytest.approx(radius)


def test_median_rule_matches_formula():
    assert MeanShift("median").fit(POINTS).bandwidth_ == pytest.approx(np.median(pdist(POINTS)) / 4)


def test_silverman_rule_matches_formula():
    standard_deviation = np.sqrt(POINTS.var(axis=0, ddof=1).mean())
    assert MeanShift("silverman").fit(POINTS).bandwidth_ == pytest.approx(
        standard_deviation * 400 ** (-1 / 6)
    )


def test_likelihood_rule_matches_grid_search():
    distances = cdist(POINTS, POINTS)
    np.fill_diagonal(distances, np.inf)
    sigmas = np.geomspace(0.2, 1, 60)
    log_likelihoods = [
        np.log(np.exp(-((distances / sigma) ** 2) / 2).sum(axis=1) / sigma**2).sum() for sigma in sigmas
    ]
    expected_sigma = sigmas[np.argmax(log_likelihoods)]
    assert MeanShift("likelihood").fit(POINTS).bandwidth_ == pytest.approx(expected_sigma, rel=0.03)


@pytest.mark.parametrize("blob_count", [1, 2, 12])
def test_default_rule_finds_blob_count(mode_seeker, blob_count):
    centers = 8 * np.array(np.divmod(np.arange(blob_count), 4)).T
    table = make_blobs(900, centers=centers, random_state=0)[0]
    assert mode_seeker.fit_predict(table).max() + 1 == blob_count


def test_default_rule_separates_iris_setosa(mode_seeker):
    table, species = load_iris(return_X_y=True)
    labels = mode_seeker.fit_predict(table)
    assert np.array_equal(labels == labels[0], species == 0)


def test_default_rule_keeps_small_cluster_beside_large_one(mode_seeker):
    table, true_labels = make_blobs([1500, 40], centers=[[0, 0], [8, 0]], random_state=0)
    assert adjusted_rand_score(true_labels, mode_seeker.fit_predict(table)) > 0.95
