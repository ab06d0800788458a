"""Clustering quality scores."""

import numpy as np
import pytest
from sklearn import metrics

from segmentation.points.fitting import cluster
from segmentation.points.scores import compute_scores
from tests.support.point_tables import generate_dataset

BLOBS = generate_dataset("Blobs", 200)


def test_scores_match_scikit_learn_without_outliers():
    labels = np.where(
        np.arange(200) < 10, -1, (BLOBS.points[:, 0] > 1).astype(int) + (BLOBS.points[:, 0] > 4)
    )
    scores, silhouettes = compute_scores(BLOBS.points, labels, BLOBS.truth)
    inliers = BLOBS.points[10:], labels[10:]
    assert scores == pytest.approx(
        {
            "silhouette": metrics.silhouette_score(*inliers),
            "calinski_harabasz": metrics.calinski_harabasz_score(*inliers),
            "davies_bouldin": metrics.davies_bouldin_score(*inliers),
            "adjusted_rand": metrics.adjusted_rand_score(BLOBS.truth, labels),
        }
    )
    assert silhouettes.values == pytest.approx(metrics.silhouette_samples(*inliers))


@pytest.mark.parametrize(
    ("method", "parameters"),
    [("kmeans", {"clusters": 1}), ("quickshift", {"bandwidth": 1e-6}), ("dbscan", {"radius": 1e-6})],
)
def test_scores_are_undefined_for_degenerate_clusterings(method, parameters):
    texts = cluster(BLOBS.points, method, parameters).format_scores()
    assert texts == ["Silhouette \u2013", "CH \u2013", "DB \u2013"]
