"""Binning and sampling of large tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from segmentation.base.bands import NULL_MONITOR
from segmentation.points import MedoidShift, QuickShift
from segmentation.points.estimators import meanshift, representatives
from segmentation.points.estimators.binning import GridBins
from tests.support.estimator_cases import POINT_CLOUDS


@given(POINT_CLOUDS, st.sampled_from([0, 0.3, 2]))
def test_grid_bins_group_points_by_cell(points, cell_size):
    points = points.round()
    cells = (np.floor(points / cell_size) if cell_size else points) + 0.0
    _, expected_bins = np.unique(cells, axis=0, return_inverse=True)
    bins = GridBins.from_points(points, cell_size, NULL_MONITOR)
    assert len(bins) == expected_bins.max() + 1
    assert np.array_equal(expected_bins[bins.first_point_indices][bins.bin_indices], expected_bins)


@pytest.mark.parametrize(("feature_count", "max_trajectory_count"), [(2, 10**6), (3, 100), (8, 10**6)])
def test_bins_and_samples_match_exact_result(mode_seeker, feature_count, max_trajectory_count, monkeypatch):
    table = make_blobs(3000, centers=6 * np.eye(3, feature_count), random_state=0)[0]
    model = mode_seeker.set_params(
        bandwidth=1.3 if getattr(mode_seeker, "kernel", "gaussian") == "gaussian" else 3.5
    )
    exact_model = clone(model).fit(table)
    monkeypatch.setattr(representatives, "MAX_EXACT_ROW_COUNT", 1000)
    monkeypatch.setattr(representatives, "MAX_MATRIX_ROW_COUNT", 1000)
    monkeypatch.setattr(meanshift, "MAX_TRAJECTORY_COUNT", max_trajectory_count)
    assert adjusted_rand_score(exact_model.labels_, model.fit_predict(table)) > 0.97
    assert np.array_equal(model.predict(table[::7]), model.labels_[::7])
    if isinstance(model, QuickShift):
        assert np.array_equal(model.labels_[model.parents_], model.labels_)
    if isinstance(model, MedoidShift):
        assert list(model.labels_[model.medoid_indices_]) == list(range(len(model.medoid_indices_)))


def test_mode_seeker_clusters_200000_points(mode_seeker):
    table, true_labels = make_blobs(200_000, centers=8 * np.eye(3), random_state=0)
    assert adjusted_rand_score(true_labels[:5000], mode_seeker.fit_predict(table)[:5000]) > 0.99
    assert len(mode_seeker.cluster_centers_) == 3
