"""Persistence-based merging of basins that a shallow density valley separates (Chazal et al. 2013).

Saddles between basins are processed in order of decreasing density. Two clusters merge if the saddle's
density reaches a given ratio of the lower peak's. This follows ridges of any shape and stops at gaps.
"""

import math
from collections.abc import Iterator

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.bands import Monitor
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.union_find import find_root
from segmentation.points.estimators.density import DensityEstimator, label_trees
from segmentation.points.estimators.kd_tree_queries import ExcludedKeyRange
from segmentation.points.estimators.row_operations import find_group_argmax
from segmentation.points.estimators.stability import ClusteringTrial, StabilitySelector

# Candidate ratios. High ones separate overlapping blobs; low ones keep thin, uneven curves connected.
VALLEY_RATIOS = (0.7, 0.5, 0.3, 0.2, 0.12, 0.06)
# This ratio merges only small clusters, and basins with no density decrease between them.
NO_VALLEY_RATIO = 1.0
# `StabilitySelector` parameters for choosing the ratio at a fixed bandwidth, and the fallback ratio.
STABLE_VOTE_COUNT = 4
MIN_VOTE_COUNT = 2
DEFAULT_VALLEY_RATIO = 0.3
# Points more than this many sigmas apart have no saddle between them.
MAX_SADDLE_DISTANCE = 5.0
# A cluster is small if its weight is at most this times the square root of another's, which is within
# the sampling noise of that cluster's size. Lower values keep smaller clusters, and more spurious ones.
SMALL_CLUSTER_FACTOR = 0.5
# A cluster of at least this weight is kept if it is beyond MAX_SADDLE_DISTANCE from all larger ones.
MIN_ISOLATED_CLUSTER_WEIGHT = 5


def build_ratio_schedule(final_ratio: float | None) -> tuple[float, ...]:
    """Return the decreasing valley ratios that are applied in sequence.

    Args:
        final_ratio: The last ratio, in (0, 1]. None returns all of `VALLEY_RATIOS`.
    """
    if final_ratio is None:
        return VALLEY_RATIOS
    return *(ratio for ratio in VALLEY_RATIOS if ratio > final_ratio), final_ratio


def merge_basins(
    estimator: DensityEstimator,
    basins: IntArray,
    density: Float64Array,
    ratios: tuple[float, ...],
    monitor: Monitor,
) -> Iterator[IntArray]:
    """Yield the (point_count,) cluster labels after merging at each ratio.

    Args:
        estimator: The points and their weights.
        basins: (point_count,) initial labels, consecutive from 0.
        density: (point_count,) density at each point.
        ratios: Decreasing valley ratios, so that the shallowest valleys merge first.
        monitor: Receives progress and is checked for cancellation.
    """
    labels = basins
    saddle_finder = _SaddleFinder(estimator, density)
    for ratio, step_monitor in zip(ratios, monitor.split_range(len(ratios)), strict=True):
        # Each point has an edge only to its nearest external neighbor, so a merge can expose new saddles.
        while labels.any():
            saddles = saddle_finder.find_saddles(labels, step_monitor.create_subrange(0, 0))
            peak_densities = density[find_group_argmax(labels, density)]
            parents = _merge_clusters(*saddles, peak_densities, estimator.sum_weights(labels), float(ratio))
            merged_labels, roots = label_trees(parents)
            if len(roots) == len(merged_labels):
                break
            labels = merged_labels[labels]
        yield labels


def select_stable_ratio(labelings: list[IntArray], weights: Float64Array) -> float:
    """Return the element of `VALLEY_RATIOS` whose clustering is the most stable.

    Args:
        labelings: The (point_count,) labels at each of `VALLEY_RATIOS`.
        weights: (point_count,) weight of each point.
    """
    selector = StabilitySelector(STABLE_VOTE_COUNT, MIN_VOTE_COUNT)
    selector.add_trials(
        ClusteringTrial.from_labels(0, ratio_index, labels, weights)
        for ratio_index, labels in enumerate(labelings)
    )
    trial = selector.select_trial()
    return VALLEY_RATIOS[trial.ratio_index] if trial else DEFAULT_VALLEY_RATIO


def merge_small_clusters(estimator: DensityEstimator, labels: IntArray, monitor: Monitor) -> IntArray:
    """Return a (cluster_count,) map of each small cluster to its nearest large one, and others to themselves.

    Args:
        estimator: The points and their weights.
        labels: (point_count,) cluster of each point, consecutive from 0.
        monitor: Receives progress and is checked for cancellation.
    """
    weights = estimator.sum_weights(labels)
    is_small = weights <= SMALL_CLUSTER_FACTOR * math.sqrt(weights.max())
    target_clusters = np.arange(len(weights), dtype=np.int32)
    while is_small.any():
        # Points of small clusters have key 1 and exclude it. Other points exclude both keys, so their
        # queries are pruned at the root.
        keys = is_small[labels].astype(np.int32)
        excluded = ExcludedKeyRange(keys, keys, np.ones_like(keys))
        neighbors, distances = estimator.find_neighbors(excluded, math.inf, monitor)
        closest_points = find_group_argmax(labels, -distances)
        is_distant = distances[closest_points] > MAX_SADDLE_DISTANCE
        is_isolated = is_small & (weights >= MIN_ISOLATED_CLUSTER_WEIGHT) & is_distant
        if not is_isolated.any():
            target_clusters[is_small] = labels[neighbors[closest_points[is_small]]]
            break
        is_small &= ~is_isolated
    return target_clusters


class _SaddleFinder:
    """Caches each point's edge to its nearest neighbor in another cluster, and updates it after merges."""

    def __init__(self, estimator: DensityEstimator, density: Float64Array) -> None:
        self._estimator = estimator
        self._density = density
        self._neighbors = np.arange(len(estimator))
        self._saddle_densities = np.zeros(len(estimator))

    def find_saddles(self, labels: IntArray, monitor: Monitor) -> tuple[IntArray, IntArray, Float64Array]:
        """Return the two clusters and the density of each saddle, in order of decreasing density.

        Args:
            labels: (point_count,) clusters, equal to or coarser than those of the previous call.
            monitor: Receives progress and is checked for cancellation.
        """
        neighbors = self._neighbors
        saddle_densities = self._saddle_densities
        # A neighbor that remains in another cluster remains the nearest. Such points exclude every label,
        # which prunes their queries.
        is_stale = (neighbors >= 0) & (labels[neighbors] == labels)
        if is_stale.any():
            excluded = ExcludedKeyRange(
                labels, np.where(is_stale, labels, 0), np.where(is_stale, labels, len(labels))
            )
            neighbors[is_stale] = self._estimator.find_neighbors(excluded, MAX_SADDLE_DISTANCE, monitor)[0][
                is_stale
            ]
            sources = np.flatnonzero(is_stale & (neighbors >= 0))
            endpoint_densities = np.minimum(self._density[sources], self._density[neighbors[sources]])
            midpoint_densities = self._estimator.compute_midpoint_density(
                sources, neighbors[sources], monitor
            )
            saddle_densities[sources] = np.minimum(endpoint_densities, midpoint_densities)
        sources = np.flatnonzero(neighbors >= 0)
        sources = sources[np.argsort(-saddle_densities[sources], kind="stable")]
        monitor.report_progress(1)
        return labels[sources], labels[neighbors[sources]], saddle_densities[sources]


@compile_kernel
def _merge_clusters(
    source_clusters: IntArray,
    target_clusters: IntArray,
    saddle_densities: Float64Array,
    peak_densities: Float64Array,
    weights: Float64Array,
    ratio: float,
) -> IntArray:
    """Return the union-find parents of the clusters. Accumulates `weights` in place."""
    parents = np.empty(len(peak_densities), np.int32)
    for cluster in range(len(peak_densities)):
        parents[cluster] = cluster
    for saddle in range(len(saddle_densities)):
        lower = find_root(parents, source_clusters[saddle])
        higher = find_root(parents, target_clusters[saddle])
        if peak_densities[lower] > peak_densities[higher]:
            lower, higher = higher, lower
        is_small = weights[lower] <= SMALL_CLUSTER_FACTOR * math.sqrt(weights[higher])
        if lower != higher and (saddle_densities[saddle] >= ratio * peak_densities[lower] or is_small):
            parents[lower] = higher
            weights[higher] += weights[lower]
    return parents
