"""Clustering quality scores. Points labelled -1 count only towards the adjusted Rand index."""

import numpy as np
from sklearn import metrics

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.points.estimators.row_operations import sample_row_indices
from segmentation.points.results import SilhouetteSamples

# Silhouettes need all pairwise distances, so a larger table is sampled.
MAX_SILHOUETTE_POINTS = 5000
# The Davies-Bouldin index compares all pairs of clusters.
MAX_DAVIES_BOULDIN_CLUSTERS = 3000


def compute_scores(
    points: Float64Array, labels: IntArray, true_labels: IntArray | None
) -> tuple[dict[str, float | None], SilhouetteSamples | None]:
    """Score a clustering.

    Args:
        points: (point_count, feature_count) float64.
        labels: (point_count,) consecutive cluster labels from 0, and -1 for outliers.
        true_labels: (point_count,) ground-truth class ids with -1 where unknown, or None.

    Returns:
        The scores by name, None where undefined, and the per-point silhouettes.
    """
    silhouettes = compute_silhouettes(points, labels)
    scores: dict[str, float | None] = {
        "silhouette": float(silhouettes.values.mean()) if silhouettes else None,
        **_compute_dispersion_scores(points[labels >= 0], labels[labels >= 0]),
    }
    if true_labels is not None:
        is_known = true_labels >= 0
        scores["adjusted_rand"] = (
            float(metrics.adjusted_rand_score(true_labels[is_known], labels[is_known]))
            if is_known.any()
            else None
        )
    return scores, silhouettes


def compute_silhouettes(points: Float64Array, labels: IntArray) -> SilhouetteSamples | None:
    """Return per-point silhouettes, or None for a single cluster or for only singleton clusters.

    Args:
        points: (point_count, feature_count) float64.
        labels: (point_count,) cluster labels, -1 for outliers.
    """
    assigned_indices = np.flatnonzero(labels >= 0)
    indices = assigned_indices[sample_row_indices(len(assigned_indices), MAX_SILHOUETTE_POINTS)]
    if not 1 < len(np.unique(labels[indices])) < len(indices):
        return None
    # scikit-learn computes distances from dot products, which lose precision far from the origin.
    centered_points = points[indices] - points[indices].mean(axis=0)
    return SilhouetteSamples(indices, metrics.silhouette_samples(centered_points, labels[indices]))


def compute_cluster_means(points: Float64Array, labels: IntArray) -> Float64Array:
    """Return the (cluster_count, feature_count) mean of each cluster.

    Args:
        points: (point_count, feature_count) float64.
        labels: (point_count,) consecutive cluster labels from 0, and -1 for outliers.
    """
    sums = np.column_stack([np.bincount(labels + 1, column)[1:] for column in points.T])
    return np.asarray(sums / np.bincount(labels + 1)[1:, np.newaxis])


def compute_cost(points: Float64Array, labels: IntArray, centers: Float64Array) -> float:
    """Return the mean Euclidean distance from a point to its cluster's center, or NaN without clusters.

    Args:
        points: (point_count, feature_count) float64.
        labels: (point_count,) indices into `centers`, -1 for outliers.
        centers: (cluster_count, feature_count) float64.
    """
    is_assigned = labels >= 0
    if not is_assigned.any():
        return np.nan
    return float(np.linalg.norm(points[is_assigned] - centers[labels[is_assigned]], axis=1).mean())


def _compute_dispersion_scores(points: Float64Array, labels: IntArray) -> dict[str, float | None]:
    """Return the Calinski-Harabasz and Davies-Bouldin indices.

    scikit-learn's implementations scan all points once per cluster, which takes minutes on large tables.
    """
    sizes = np.bincount(labels)
    point_count = len(labels)
    cluster_count = len(sizes)
    scores: dict[str, float | None] = {"calinski_harabasz": None, "davies_bouldin": None}
    if not 1 < cluster_count < point_count:
        return scores
    points = points - points.mean(axis=0)
    means = compute_cluster_means(points, labels)
    distances = np.linalg.norm(points - means[labels], axis=1)
    between_dispersion = sizes @ np.square(means).sum(axis=1)
    within_dispersion = distances @ distances
    if within_dispersion > 1e-24 * between_dispersion:
        scores["calinski_harabasz"] = float(
            between_dispersion / within_dispersion * (point_count - cluster_count) / (cluster_count - 1)
        )
    if cluster_count <= MAX_DAVIES_BOULDIN_CLUSTERS:
        radii = np.bincount(labels, distances) / sizes
        separations = metrics.euclidean_distances(means)
        similarities = (radii + radii[:, np.newaxis]) / np.where(separations > 0, separations, np.inf)
        scores["davies_bouldin"] = float(similarities.max(axis=1).mean())
    return scores
