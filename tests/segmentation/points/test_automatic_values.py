"""Automatic, typed and swept values agree, and so do the colors of different methods."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.preprocessing import scale

from segmentation.points.color_matching import match_colors
from segmentation.points.fitting import cluster
from segmentation.points.results import format_parameter_value
from segmentation.points.sweeps import sweep_parameter

WINE = scale(load_wine().data)


@pytest.mark.parametrize("method", ["meanshift", "quickshift", "medoidshift"])
def test_printed_bandwidth_repeats_automatic_clusters(method):
    automatic = cluster(WINE, method)
    printed = float(format_parameter_value(automatic.parameters["bandwidth"]))
    assert cluster(WINE, method, {"bandwidth": printed}).labels.tolist() == automatic.labels.tolist()


def test_bandwidth_of_another_rule_repeats_its_clusters():
    automatic = cluster(WINE, "meanshift", {"rule": "silverman"})
    typed = cluster(WINE, "meanshift", {"bandwidth": automatic.parameters["bandwidth"]})
    assert typed.labels.tolist() == automatic.labels.tolist()


def test_swept_bandwidths_give_typed_cluster_counts():
    sweep = sweep_parameter(WINE, "quickshift")
    typed_counts = [len(cluster(WINE, "quickshift", {"bandwidth": value}).centers) for value in sweep.values]
    assert sweep.cluster_counts.tolist() == typed_counts
    assert max(typed_counts) > 1


def test_automatic_cluster_count_warns_at_search_limit():
    points, _ = make_blobs(
        400, centers=[(9 * (index % 5), 9 * (index // 5)) for index in range(20)], random_state=0
    )
    assert "highest that is tried, 12" in cluster(points, "kmeans").warning
    assert not cluster(points, "kmeans", {"clusters": 12}).warning


def test_match_colors_follows_points_and_gives_extra_cluster_unused_color():
    template = cluster(WINE, "kmeans", {"clusters": 2})
    reference = replace(template, labels=np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, -1]))
    labels = np.array([1, 1, 1, 2, 2, 0, 0, 0, 0, -1])
    matched = match_colors(replace(template, labels=labels, cluster_sizes=np.array([4, 3, 2])), reference)
    assert matched.get_color_indices(matched.labels).tolist() == [0, 0, 0, 2, 2, 1, 1, 1, 1, -1]
