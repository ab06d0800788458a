"""Assignment of points to medoids, and the alternating (Voronoi iteration) k-medoids algorithm."""

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.points.estimators.metric_spaces import MetricSpace
from segmentation.points.estimators.row_operations import sample_row_indices

# An update must lower the loss by this fraction. Smaller changes are rounding error and could cycle.
MIN_RELATIVE_IMPROVEMENT = 3e-7
# In a cluster that is too large for an exact update, every member's loss is estimated on a sample of
# SCREENING_SAMPLE_SIZE members, and the best CANDIDATE_COUNT members are evaluated exactly.
SCREENING_SAMPLE_SIZE = 256
CANDIDATE_COUNT = 64


def run_alternation(
    space: MetricSpace, medoids: IntArray, max_round_count: int, max_exact_size: int, monitor: Monitor
) -> tuple[IntArray, int]:
    """Alternately assign points to medoids and recompute each cluster's medoid, until none changes.

    Args:
        space: The points.
        medoids: (cluster_count,) distinct indices of the initial medoids.
        max_round_count: Maximum number of rounds; at least 1.
        max_exact_size: Size of the largest cluster in which every member is evaluated exactly.
        monitor: Receives progress and is checked for cancellation.

    Returns:
        The medoid indices in ascending order, and the number of rounds.
    """
    # Ties go to the first medoid, so the medoids are kept in their final order.
    medoids = np.sort(medoids)
    for round_index in range(max_round_count):
        round_monitor = monitor.create_subrange(1 - 0.7**round_index, 1 - 0.7 ** (round_index + 1))
        labels = assign_to_medoids(space, medoids, round_monitor.create_subrange(0, 0.1))[0]
        clusters = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        cluster_monitors = round_monitor.create_subrange(0.1, 1).split_range(len(medoids))
        updated_medoids = np.sort(
            [
                _update_medoid(space, rows, medoid, max_exact_size, cluster_monitor)
                for rows, medoid, cluster_monitor in zip(clusters, medoids, cluster_monitors, strict=True)
            ]
        )
        if np.array_equal(updated_medoids, medoids):
            break
        medoids = updated_medoids
    return medoids, round_index + 1


def assign_to_medoids(space: MetricSpace, medoids: IntArray, monitor: Monitor) -> tuple[IntArray, float]:
    """Assign each point to its nearest medoid, and each medoid to itself, so that no cluster is empty.

    Args:
        space: The points.
        medoids: (cluster_count,) distinct point indices.
        monitor: Receives progress and is checked for cancellation.

    Returns:
        The (point_count,) labels, and the loss: the sum of the distances, in the unit of `space`.
    """

    def find_row_minima(block: FloatArray) -> Float64Array:
        columns = block.argmin(axis=1)
        return np.stack([columns, block[np.arange(len(columns)), columns]], axis=1)

    labels, distances = space.reduce_distances(space.select_rows(medoids), find_row_minima, monitor).T
    labels[medoids] = np.arange(len(medoids))
    distances[medoids] = 0
    return labels.astype(np.intp), float(distances.sum())


def _update_medoid(
    space: MetricSpace, rows: IntArray, current_medoid: int, max_exact_size: int, monitor: Monitor
) -> int:
    members = space.select_rows(rows)
    candidates = rows
    if len(rows) > max_exact_size:
        sample = members.select_rows(
            sample_row_indices(len(rows), space.limit_sample_size(SCREENING_SAMPLE_SIZE))
        )
        estimated_losses = members.reduce_distances(sample, _sum_rows, monitor.create_subrange(0, 0.7))
        candidate_count = min(space.limit_sample_size(CANDIDATE_COUNT), len(rows))
        best_rows = rows[np.argpartition(estimated_losses, candidate_count - 1)[:candidate_count]]
        candidates = np.union1d(best_rows, [current_medoid])
        monitor = monitor.create_subrange(0.7, 1)
    losses = space.select_rows(candidates).reduce_distances(members, _sum_rows, monitor)
    is_improvement = losses.min() < losses[candidates == current_medoid][0] * (1 - MIN_RELATIVE_IMPROVEMENT)
    return int(candidates[losses.argmin()] if is_improvement else current_medoid)


def _sum_rows(distances: FloatArray) -> Float64Array:
    return np.asarray(distances.sum(axis=1, dtype=np.float64))
