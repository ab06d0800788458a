"""Clustering by method name."""

import numpy as np
import pytest

from segmentation import InputError
from segmentation.points.fitting import cluster
from segmentation.points.methods import METHODS, BooleanParameter, ChoiceParameter
from tests.support.point_tables import generate_dataset

BLOBS = generate_dataset("Blobs", 200)


@pytest.mark.parametrize("method", METHODS)
def test_cluster_points_finds_blobs_far_from_origin(method):
    parameters = {"penalty": 1} if method == "affinity" else {}
    result = cluster(BLOBS.points + 1e8, method, parameters, BLOBS.truth)
    assert result.scores["adjusted_rand"] > 0.9
    assert list(result.cluster_sizes) == sorted(result.cluster_sizes, reverse=True)
    nearest_centers = np.linalg.norm(BLOBS.points[:, np.newaxis] + 1e8 - result.centers, axis=2).argmin(
        axis=1
    )
    assert np.mean(nearest_centers == result.labels) > 0.9


@pytest.mark.parametrize("shape_name", ["Moons", "Rings", "Spirals"])
def test_cluster_points_separates_generated_shapes_by_default(shape_name):
    dataset = generate_dataset(shape_name, 1500)
    assert cluster(dataset.points, "meanshift", true_labels=dataset.truth).scores["adjusted_rand"] > 0.95


@pytest.mark.parametrize("method", [*list(METHODS)[:4], "agglomerative"])
def test_cluster_points_accepts_every_option(method):
    primary_name = METHODS[method].primary_parameter.name
    for parameter, default in METHODS[method].defaults.items():
        options = (
            parameter.options
            if isinstance(parameter, ChoiceParameter)
            else [not default] * isinstance(parameter, BooleanParameter)
        )
        for option in options:
            parameters = {
                primary_name: {"clusters": 4, "bandwidth": None if parameter.name == "rule" else 1}[
                    primary_name
                ]
            }
            result = cluster(BLOBS.points, method, parameters | {parameter.name: option})
            assert result.parameters[parameter.name] == option
            assert 1 <= len(result.cluster_sizes) < 100


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("points", [np.ones((20, 2)), np.array([[0.0], [1.0]])], ids=["equal", "two"])
def test_cluster_points_labels_or_rejects_degenerate_input(method, points):
    try:
        labels = cluster(points, method).labels
    except InputError as error:
        labels = None
        message = str(error)
    assert len(labels) == len(points) if labels is not None else METHODS[method].label in message


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("affinity", {}, "up to 3,000 rows, and this table has 20,000"),
        ("dbscan", {"radius": 100}, "too much memory"),
        ("kmeans", {"bandwidth": 1}, "no setting 'bandwidth'"),
        ("kmedoids", {"metric": "unknown"}, "metric must be one of"),
    ],
)
def test_cluster_points_reports_limits_and_invalid_parameters(method, parameters, message):
    with pytest.raises(InputError, match=message):
        cluster(generate_dataset("Blobs", 20_000).points, method, parameters)
