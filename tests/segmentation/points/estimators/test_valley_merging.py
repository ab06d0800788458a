"""`merge_valleys` on shapes with known clusters."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from segmentation.points import MeanShift, MedoidShift, QuickShift
from tests.support.estimator_cases import BLOB_CENTERS

SHAPE_GENERATORS = {
    "moons": lambda point_count, seed: make_moons(point_count, noise=0.07, random_state=seed),
    "rings": lambda point_count, seed: make_circles(point_count, noise=0.05, factor=0.5, random_state=seed),
    "blobs": lambda point_count, seed: make_blobs(point_count, centers=BLOB_CENTERS, random_state=seed),
}


@pytest.mark.parametrize("shape_name", SHAPE_GENERATORS)
@pytest.mark.parametrize(("point_count", "scale"), [(200, 1e-8), (600, 1), (3000, 1e8)])
def test_merge_valleys_separates_shapes_at_any_scale(mode_seeker, shape_name, point_count, scale):
    table, true_labels = SHAPE_GENERATORS[shape_name](point_count, seed=point_count)
    model = mode_seeker.set_params(merge_valleys=True)
    assert adjusted_rand_score(true_labels, model.fit_predict(table * scale)) >= 0.95
    assert len(model.cluster_centers_) == true_labels.max() + 1
    assert adjusted_rand_score(true_labels, model.predict(table * scale * 1.001)) >= 0.95


@pytest.mark.parametrize("estimator", [MeanShift(), QuickShift(), MedoidShift(metric="manhattan")], ids=repr)
def test_merge_valleys_separates_spirals_at_fixed_bandwidth(estimator):
    rng = np.random.default_rng(0)
    true_labels = np.arange(1000) % 2
    radii = 0.15 + 0.85 * np.sqrt(rng.random(1000))
    angles = np.pi * (3 * radii + true_labels)
    table = np.c_[np.cos(angles), np.sin(angles)] * radii[:, None] + rng.normal(0, 0.02, (1000, 2))
    model = clone(estimator).set_params(bandwidth=0.05)
    assert adjusted_rand_score(true_labels, model.fit_predict(table)) < 0.5
    assert adjusted_rand_score(true_labels, model.set_params(merge_valleys=True).fit_predict(table)) >= 0.95


@pytest.mark.parametrize(("valley_ratio", "expected_cluster_count"), [(0.1, 1), (0.6, 2)])
def test_valley_ratio_controls_merging(valley_ratio, expected_cluster_count):
    table = make_blobs(2000, centers=[[0, 0], [4.5, 0]], random_state=0)[0]
    model = MeanShift(0.5, merge_valleys=True, valley_ratio=valley_ratio).fit(table)
    assert model.valley_ratio_ == valley_ratio
    assert len(model.cluster_centers_) == expected_cluster_count


def test_merge_valleys_keeps_small_isolated_cluster(mode_seeker):
    table, true_labels = make_blobs([1000, 100, 15], centers=[[0, 0], [10, 0], [100, 100]], random_state=1)
    assert (
        adjusted_rand_score(true_labels, mode_seeker.set_params(merge_valleys=True).fit_predict(table)) > 0.99
    )
