"""QuickShift, compared with its definition."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from segmentation.points import QuickShift
from tests.support.estimator_cases import KERNEL_PROFILES, POINTS


@pytest.mark.parametrize("parent", ["nearest", "distance/density"])
def test_links_match_definition(parent):
    density = KERNEL_PROFILES["gaussian"](cdist(POINTS, POINTS, "sqeuclidean") / 0.5**2).sum(axis=1)
    distances = cdist(POINTS, POINTS) / 0.5
    costs = np.where(density > density[:, None], distances, np.inf)
    parents = costs.argmin(axis=1)
    if parent != "nearest":
        ratio_parents = np.where(costs <= 2, costs / density, np.inf).argmin(axis=1)
        parents = np.where(costs.min(axis=1) <= 2, ratio_parents, parents)
    rows = np.arange(len(POINTS))
    model = QuickShift(0.5, max_distance=1.5, parent=parent).fit(POINTS)
    assert np.array_equal(model.parents_, np.where(costs[rows, parents] <= 1.5, parents, rows))
    assert np.allclose(model.link_lengths_, costs[rows, parents])
    assert np.array_equal(model.labels_[model.parents_], model.labels_)
    assert len(model.cluster_centers_) == np.count_nonzero(model.parents_ == rows)


@pytest.mark.parametrize("options", [{}, {"parent": "distance/density"}, {"cluster_all": False}], ids=str)
def test_cut_equals_refit(options):
    model = QuickShift(0.5, **options).fit(POINTS)
    for max_distance in 0, 0.7, 4, np.inf:
        refitted_model = QuickShift(0.5, max_distance=max_distance, **options).fit(POINTS)
        assert np.array_equal(model.cut(max_distance), refitted_model.labels_)
    assert model.cut(np.inf).max() == 0


def test_density_ties_and_links_at_max_distance_leave_one_root():
    assert QuickShift(0.1, max_distance=10).fit([[0], [1], [2], [2]]).parents_.tolist() == [1, 2, 2, 2]
