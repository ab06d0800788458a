"""Clustering by method name: estimator construction, automatic parameters and scoring."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn.cluster
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.points import KMedoids, MeanShift, MedoidShift, QuickShift
from segmentation.points.estimators.row_operations import sample_row_indices
from segmentation.points.methods import (
    BANDWIDTH,
    CLUSTER_COUNT,
    NATIVE_METHOD_NAMES,
    RADIUS,
    ClusteringMethod,
    ParameterValues,
    find_method,
)
from segmentation.points.results import ClusteringResult
from segmentation.points.scores import compute_cluster_means, compute_scores, compute_silhouettes

# The cluster counts that are evaluated when none is given.
CANDIDATE_CLUSTER_COUNTS = range(2, 13)
# Number of points from which automatic parameters are estimated.
ESTIMATION_SAMPLE_SIZE = 1000
# DBSCAN's automatic radius is RADIUS_FACTOR times the radius that makes this fraction core points.
CORE_POINT_FRACTION = 0.95
RADIUS_FACTOR = 1.5
# DBSCAN stores every point's neighbors, at 8 bytes each.
MAX_NEIGHBOR_PAIRS = 100_000_000
MAX_PATH_COUNT = 250
# On smaller tables, scikit-learn's thread synchronization dominates: seconds if a core is busy.
MIN_MULTITHREADED_CELLS = 200_000
_THREADPOOL_CONTROLLER = ThreadpoolController()


def cluster(
    points: Float64Array,
    method_name: str,
    parameters: ParameterValues | None = None,
    true_labels: IntArray | None = None,
    *,
    with_paths: bool = False,
    monitor: Monitor = NULL_MONITOR,
) -> ClusteringResult:
    """Cluster points and score the result.

    Args:
        points: (point_count, feature_count) float64.
        method_name: Any spelling that `find_method` accepts.
        parameters: Values that override the method's defaults.
        true_labels: (point_count,) ground-truth class ids for the adjusted Rand index, -1 where unknown.
        with_paths: Whether to compute MeanShift's trajectories from up to `MAX_PATH_COUNT` points.
        monitor: Receives progress, and can cancel the native methods.

    Raises:
        InputError: If a parameter is invalid, or the method cannot cluster these points.
    """
    method = find_method(method_name)
    start_time = time.perf_counter()
    values = resolve_parameters(points, method, parameters or {}, monitor.create_subrange(0, 0.1))
    estimator, warning = fit_estimator(points, method, values, monitor.create_subrange(0.1, 0.9))
    elapsed_seconds = time.perf_counter() - start_time
    if values.get("clusters") == CANDIDATE_CLUSTER_COUNTS[-1] and not (parameters or {}).get("clusters"):
        warning = (
            f"The automatic cluster count is the highest that is tried, {values['clusters']}, "
            "so there may be more clusters. Set the count, or sweep it."
        )
    if method.primary_parameter is BANDWIDTH:
        values["bandwidth"] = float(estimator.bandwidth_)
    labels, centers = relabel_by_size(points, estimator)
    scores, silhouettes = compute_scores(points, labels, true_labels)
    paths = ()
    if with_paths and hasattr(estimator, "paths"):
        start_points = points[sample_row_indices(len(points), MAX_PATH_COUNT)]
        paths = estimator.paths(start_points, monitor=monitor.create_subrange(0.9, 1))
    return ClusteringResult(
        method_name=method.name,
        parameters=values,
        labels=labels,
        cluster_sizes=np.bincount(labels + 1)[1:],
        centers=centers,
        is_outlier=(labels < 0) | (getattr(estimator, "outlier_scores_", 0) > 1),
        elapsed_seconds=elapsed_seconds,
        scores=scores,
        silhouettes=silhouettes,
        paths=paths,
        parents=getattr(estimator, "parents_", None),
        warning=warning,
    )


def resolve_parameters(
    points: Float64Array, method: ClusteringMethod, parameters: ParameterValues, monitor: Monitor
) -> dict[str, Any]:
    """Return every parameter value, estimating a missing cluster count or radius.

    A missing bandwidth stays None, because the estimators select it.

    Args:
        points: (point_count, feature_count) float64.
        method: Method whose parameters are resolved.
        parameters: Values that override the method's defaults.
        monitor: Receives progress, and can cancel.
    """
    values = method.apply_defaults(parameters)
    method.check_row_count(len(points))
    if method.primary_parameter is CLUSTER_COUNT and values["clusters"] is None:
        values["clusters"] = _estimate_cluster_count(points, method, values, monitor)
    if method.primary_parameter is RADIUS and values["radius"] is None:
        values["radius"] = _estimate_radius(points, int(values["neighbors"]))
    return values


def fit_estimator(
    points: Float64Array, method: ClusteringMethod, values: ParameterValues, monitor: Monitor
) -> tuple[Any, str]:
    """Create and fit a method's estimator.

    Args:
        points: (point_count, feature_count) float64.
        method: Method to fit.
        values: Every parameter value, as from `resolve_parameters`.
        monitor: Receives progress, and can cancel the native methods.

    Returns:
        The fitted estimator, and a warning for the user or "".
    """
    if values.get("clusters", 0) > len(points):
        raise InputError(
            f"clusters must be at most the number of rows, {len(points):,}, got {values['clusters']:,}"
        )
    monitor.report_progress(0)
    estimator = ESTIMATOR_FACTORIES[method.name](values, points)
    if method.name in NATIVE_METHOD_NAMES:
        return estimator.fit(points, monitor=monitor), ""
    # scikit-learn computes distances from dot products, which lose precision far from the origin.
    mean = points.mean(axis=0)
    thread_limit = 1 if points.size < MIN_MULTITHREADED_CELLS else None
    with warnings.catch_warnings(record=True) as records, _THREADPOOL_CONTROLLER.limit(limits=thread_limit):
        warnings.simplefilter("always")
        try:
            estimator.fit(points - mean)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{method.label} cannot cluster these points ({error})") from None
    if len(getattr(estimator, "cluster_centers_", ())):
        estimator.cluster_centers_ = estimator.cluster_centers_ + mean
    if method.name == "affinity" and any(record.category is ConvergenceWarning for record in records):
        return estimator, f"Affinity propagation did not converge with damping {values['damping']}; raise it."
    return estimator, ""


def relabel_by_size(points: Float64Array, estimator: Any) -> tuple[IntArray, Float64Array]:
    """Number the clusters by decreasing size, so that methods that agree give the same labels.

    Args:
        points: (point_count, feature_count) float64.
        estimator: Estimator that was fitted to `points`.

    Returns:
        (point_count,) int32 labels, and (cluster_count, feature_count) centers.
    """
    sizes = np.bincount(estimator.labels_ + 1)[1:]
    # In both lookup arrays, the extra last element serves label -1.
    first_indices = np.full(len(sizes) + 1, len(points))
    np.minimum.at(first_indices, estimator.labels_, np.arange(len(points)))
    order = np.lexsort((first_indices[:-1], -sizes))[: np.count_nonzero(sizes)]
    label_mapping = np.full(len(sizes) + 1, -1, np.int32)
    label_mapping[order] = np.arange(len(order))
    labels = label_mapping[estimator.labels_]
    has_centers = len(getattr(estimator, "cluster_centers_", ())) > 0
    return labels, estimator.cluster_centers_[order] if has_centers else compute_cluster_means(points, labels)


def _estimate_cluster_count(
    points: Float64Array, method: ClusteringMethod, values: ParameterValues, monitor: Monitor
) -> int:
    """Return the candidate count with the highest mean silhouette on a sample, or 1 if none has one."""
    sample = points[sample_row_indices(len(points), ESTIMATION_SAMPLE_SIZE)]
    distinct_count = len(np.unique(sample, axis=0))
    scores = {1: -np.inf}
    step_monitors = monitor.split_range(len(CANDIDATE_CLUSTER_COUNTS))
    for cluster_count, step_monitor in zip(CANDIDATE_CLUSTER_COUNTS, step_monitors, strict=True):
        if cluster_count <= min(distinct_count, len(sample) - 1):
            estimator, _ = fit_estimator(sample, method, {**values, "clusters": cluster_count}, step_monitor)
            silhouettes = compute_silhouettes(sample, estimator.labels_)
            scores[cluster_count] = silhouettes.values.mean() if silhouettes else -np.inf
    return max(scores, key=scores.__getitem__)


def _estimate_radius(points: Float64Array, neighbor_count: int) -> float:
    sample = points[sample_row_indices(len(points), ESTIMATION_SAMPLE_SIZE)]
    rank = max(min(neighbor_count, len(points)), 2)
    core_distances = KDTree(points).query(sample, [rank])[0]
    fallback_radius = float(np.ptp(points, axis=0).max()) * 1e-9 or 1.0
    return RADIUS_FACTOR * float(np.quantile(core_distances, CORE_POINT_FRACTION)) or fallback_radius


def _get_mode_seeking_options(values: ParameterValues) -> dict[str, Any]:
    return {
        "bandwidth": values["bandwidth"] or values["rule"],
        "merge_valleys": values["merge_valleys"],
        "valley_ratio": values.get("valley_ratio"),
        "cluster_all": not values["outliers"],
    }


def _create_dbscan(values: ParameterValues, points: Float64Array) -> Any:
    sample = points[sample_row_indices(len(points), 200)]
    mean_neighbor_count = KDTree(points).query_ball_point(sample, values["radius"], return_length=True).mean()
    if mean_neighbor_count * len(points) > MAX_NEIGHBOR_PAIRS:
        raise InputError(
            f"DBSCAN would need too much memory: radius {values['radius']:.4g} gives each point about "
            f"{mean_neighbor_count:,.0f} neighbours, and the limit for this table is "
            f"{MAX_NEIGHBOR_PAIRS // len(points):,}. Lower the radius."
        )
    return sklearn.cluster.DBSCAN(values["radius"], min_samples=int(values["neighbors"]))


def _create_affinity_propagation(values: ParameterValues, points: Float64Array) -> Any:
    sample = points[sample_row_indices(len(points), ESTIMATION_SAMPLE_SIZE)]
    return sklearn.cluster.AffinityPropagation(
        damping=values["damping"],
        preference=-values["penalty"] * np.median(pdist(sample, "sqeuclidean")),
        max_iter=400,
        convergence_iter=30,
        random_state=0,
    )


# Each factory takes the parameter values and the points, and returns an unfitted estimator.
ESTIMATOR_FACTORIES: dict[str, Callable[[ParameterValues, Float64Array], Any]] = {
    "meanshift": lambda values, _: MeanShift(
        kernel=values["kernel"],
        n_neighbors=int(values["neighbors"]) if values["adaptive"] else None,
        **_get_mode_seeking_options(values),
    ),
    "quickshift": lambda values, _: QuickShift(
        max_distance=values["max_distance"], parent=values["parent"], **_get_mode_seeking_options(values)
    ),
    "medoidshift": lambda values, _: MedoidShift(
        metric=values["metric"], **_get_mode_seeking_options(values)
    ),
    "kmedoids": lambda values, _: KMedoids(
        int(values["clusters"]),
        metric=values["metric"],
        method=values["search"],
        init=values["start"],
        cluster_all=not values["outliers"],
        random_state=0,
    ),
    "kmeans": lambda values, _: sklearn.cluster.KMeans(int(values["clusters"]), n_init=4, random_state=0),
    "bisecting-kmeans": lambda values, _: sklearn.cluster.BisectingKMeans(
        int(values["clusters"]), init="k-means++", n_init=2, random_state=0
    ),
    "dbscan": _create_dbscan,
    "spectral": lambda values, points: sklearn.cluster.SpectralClustering(
        int(values["clusters"]),
        affinity="nearest_neighbors",
        n_neighbors=min(int(values["neighbors"]), len(points)),
        assign_labels="cluster_qr",
        random_state=0,
    ),
    "affinity": _create_affinity_propagation,
    "agglomerative": lambda values, _: sklearn.cluster.AgglomerativeClustering(
        int(values["clusters"]), linkage=values["linkage"]
    ),
}
