"""FasterPAM (Schubert and Rousseeuw 2021): swaps medoids with non-medoids while the loss decreases.

Distances are computed on demand. Only each point's distances to its two nearest medoids are stored.
"""

import functools
import math
from typing import Self

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.simd import LANE_COUNT, broadcast_scalar, load_vector, reduce_sum, select_lanes
from segmentation.points.estimators.kmedoids_alternate import MIN_RELATIVE_IMPROVEMENT
from segmentation.points.estimators.metric_spaces import MetricSpace
from segmentation.points.estimators.row_operations import sample_row_indices

# Candidates are evaluated in batches, and the best swap of each batch is applied. A swap invalidates the
# rest of its batch, so the size halves after a swap; otherwise it doubles, to use all cores.
MIN_BATCH_SIZE = 32
MAX_BATCH_SIZE = 1024
# The local optima differ in loss by about 0.5%. Iterated local search finds a good one: it replaces
# PERTURBATION_SIZE medoids at random and resumes swapping within a pool of good candidates. More
# perturbations and a larger pool lower the loss and increase the time.
PERTURBATION_COUNT = 6
PERTURBATION_SIZE = 3
POOL_SIZE = 384


def run_fasterpam(
    space: MetricSpace, medoids: IntArray, max_pass_count: int, rng: np.random.Generator, monitor: Monitor
) -> tuple[IntArray, int]:
    """Optimize the medoids until no single swap lowers the loss.

    Args:
        space: The points.
        medoids: (cluster_count,) distinct indices of the initial medoids.
        max_pass_count: Maximum number of passes over the candidates in each local search.
        rng: Selects the landmarks and the perturbations.
        monitor: Receives progress and is checked for cancellation.

    Returns:
        The (cluster_count,) medoid indices, and the number of passes in the final search over all points.
    """
    best_state = _SwapState.from_medoids(space, medoids, monitor.create_subrange(0, 0))
    loss_changes = best_state.evaluate_swaps(np.arange(len(space)), monitor.create_subrange(0, 0.25))[:, 0]
    ranked_points = np.argsort(loss_changes, kind="stable")
    # Half of the pool is the best candidates overall. For diversity, the other half is the best candidate
    # in the Voronoi cell of each random landmark.
    half_pool_size = POOL_SIZE // 2 + 2 * len(medoids)
    landmarks = space.select_rows(sample_row_indices(len(space), half_pool_size, rng))
    nearest_landmarks = space.find_nearest_targets(landmarks, monitor.create_subrange(0.25, 0.25))
    best_per_landmark = ranked_points[np.unique(nearest_landmarks[ranked_points], return_index=True)[1]]
    pool = np.unique(np.concatenate([ranked_points[:half_pool_size], best_per_landmark, medoids]))
    best_state, _ = _run_local_search(best_state, pool, max_pass_count, monitor.create_subrange(0.25, 0.3))
    swap_count = min(PERTURBATION_SIZE, len(medoids) - 1, len(pool) - len(medoids))
    for step_monitor in monitor.create_subrange(0.3, 0.6).split_range(
        PERTURBATION_COUNT if swap_count else 0
    ):
        new_medoids = rng.choice(np.setdiff1d(pool, best_state.medoids), swap_count, replace=False)
        clusters = rng.choice(len(medoids), swap_count, replace=False)
        state = best_state
        for cluster, new_medoid in zip(clusters, new_medoids, strict=True):
            state = state.apply_swap(cluster, new_medoid)
        state, _ = _run_local_search(state, pool, max_pass_count, step_monitor)
        if state.loss < best_state.loss:
            best_state = state
    # Evaluating the best candidates first makes the last swap, and so the final pass, occur early.
    best_state, pass_count = _run_local_search(
        best_state, ranked_points, max_pass_count, monitor.create_subrange(0.6, 1)
    )
    return best_state.medoids, pass_count


def _run_local_search(
    state: "_SwapState", candidates: IntArray, max_pass_count: int, monitor: Monitor
) -> tuple["_SwapState", int]:
    """Cycle through the candidates and apply swaps, until a full pass has no improvement."""
    candidate_count = len(candidates)
    evaluated_count = 0
    count_since_swap = 0
    batch_size = MIN_BATCH_SIZE
    while count_since_swap < candidate_count and evaluated_count < max_pass_count * candidate_count:
        batch_stop = evaluated_count + min(batch_size, candidate_count - count_since_swap)
        batch = candidates[np.arange(evaluated_count, batch_stop) % candidate_count]
        progress = 1 - 0.4 ** (evaluated_count / candidate_count)
        loss_changes, clusters = state.evaluate_swaps(batch, monitor.create_subrange(progress, progress)).T
        best_index = loss_changes.argmin()
        is_improvement = loss_changes[best_index] < -MIN_RELATIVE_IMPROVEMENT * state.loss
        next_state = (
            state.apply_swap(int(clusters[best_index]), batch[best_index]) if is_improvement else state
        )
        # The recomputed loss is compared, so that rounding error in `loss_changes` cannot cause a cycle.
        if next_state.loss < state.loss:
            state = next_state
            count_since_swap = 0
            batch_size = max(batch_size // 2, MIN_BATCH_SIZE)
        else:
            count_since_swap += len(batch)
            batch_size = min(2 * batch_size, MAX_BATCH_SIZE)
        evaluated_count += len(batch)
    return state, math.ceil(evaluated_count / candidate_count)


class _SwapState:
    """An immutable set of medoids, with the cached distances that evaluate a swap.

    Args:
        space: The points.
        medoids: (cluster_count,) point indices.
        labels: (point_count,) int32 nearest medoid of each point.
        medoid_distances: (2, point_count) float32 distances to the nearest and second nearest medoid.
    """

    def __init__(
        self, space: MetricSpace, medoids: IntArray, labels: IntArray, medoid_distances: FloatArray
    ) -> None:
        self.space = space
        self.medoids = medoids
        self._labels = labels
        self._medoid_distances = medoid_distances
        self.loss = float(medoid_distances[0].sum(dtype=np.float64))

    @classmethod
    def from_medoids(cls, space: MetricSpace, medoids: IntArray, monitor: Monitor) -> Self:
        """Assign every point to the given medoids.

        Args:
            space: The points.
            medoids: (cluster_count,) distinct point indices.
            monitor: Receives progress and is checked for cancellation.
        """
        nearest = space.reduce_distances(space.select_rows(medoids), _find_two_nearest, monitor)
        return cls(space, medoids, nearest[:, 2].astype(np.int32), nearest[:, :2].T.copy())

    def apply_swap(self, cluster: int, new_medoid: int) -> Self:
        """Return the state after one medoid is replaced.

        Args:
            cluster: Index into `medoids` of the medoid to remove.
            new_medoid: Index of the point that replaces it.
        """
        medoids = self.medoids.copy()
        labels = self._labels.copy()
        medoid_distances = self._medoid_distances.copy()
        medoids[cluster] = new_medoid
        swapped_pair = self.space.select_rows(np.array([self.medoids[cluster], new_medoid]))
        old_distances, new_distances = swapped_pair.compute_distance_block(self.space)
        stale_rows = _update_assignments(int(cluster), old_distances, new_distances, labels, medoid_distances)
        stale_points = self.space.select_rows(stale_rows)
        nearest = _find_two_nearest(stale_points.compute_distance_block(self.space.select_rows(medoids)))
        medoid_distances[:, stale_rows] = nearest[:, :2].T
        labels[stale_rows] = nearest[:, 2]
        return type(self)(self.space, medoids, labels, medoid_distances)

    def evaluate_swaps(self, candidates: IntArray, monitor: Monitor) -> Float64Array:
        """Return (candidate_count, 2): the loss change of each candidate's best swap, and its cluster.

        Args:
            candidates: (candidate_count,) point indices. A current medoid gets a change of infinity.
            monitor: Receives progress and is checked for cancellation.
        """
        sorted_space, cluster_starts, medoid_distances = self._sorted_by_cluster
        swaps = self.space.select_rows(candidates).reduce_distances(
            sorted_space,
            lambda distances: _find_best_swaps(distances, cluster_starts, medoid_distances),
            monitor,
        )
        swaps[np.isin(candidates, self.medoids, kind="table"), 0] = np.inf
        return swaps

    @functools.cached_property
    def _sorted_by_cluster(self) -> tuple[MetricSpace, IntArray, FloatArray]:
        """The points, the cluster start offsets and the medoid distances, with each cluster contiguous."""
        # NumPy uses radix sort for 8-bit and 16-bit integers.
        order = np.argsort(self._labels.astype(np.min_scalar_type(len(self.medoids))), kind="stable")
        cluster_starts = np.searchsorted(self._labels[order], np.arange(len(self.medoids) + 1))
        return self.space.select_rows(order), cluster_starts, self._medoid_distances.take(order, axis=1)


@compile_kernel
def _find_best_swaps(
    distances: FloatArray, cluster_starts: IntArray, medoid_distances: FloatArray
) -> Float64Array:
    # A point that is nearer to the candidate than to its medoid lowers the loss, whichever medoid is
    # removed. Any other point raises the loss only if its own medoid is removed: it then moves to the
    # nearer of the candidate and its second medoid.
    swaps = np.empty((len(distances), 2))
    for candidate in range(len(distances)):
        shared_change = 0.0
        min_removal_loss = math.inf
        best_cluster = 0
        for cluster in range(len(cluster_starts) - 1):
            start, stop = cluster_starts[cluster], cluster_starts[cluster + 1]
            vector_stop = stop - (stop - start) % LANE_COUNT
            decreases = increases = broadcast_scalar(0)
            for point in range(start, vector_stop, LANE_COUNT):
                distance = load_vector(distances, (candidate, point))
                second_distance = load_vector(medoid_distances, (1, point))
                new_distance = select_lanes(distance < second_distance, distance, second_distance)
                changes = new_distance - load_vector(medoid_distances, (0, point))
                decreases += select_lanes(changes < 0, changes, 0)
                increases += select_lanes(changes > 0, changes, 0)
            shared_change = shared_change + reduce_sum(decreases)
            removal_loss = 0.0 + reduce_sum(increases)  # Adding 0.0 promotes to float64.
            for point in range(vector_stop, stop):
                change = (
                    min(distances[candidate, point], medoid_distances[1, point]) - medoid_distances[0, point]
                )
                shared_change = shared_change + min(change, 0)
                removal_loss = removal_loss + max(change, 0)
            if removal_loss < min_removal_loss:
                min_removal_loss = removal_loss
                best_cluster = cluster
        swaps[candidate, 0] = shared_change + min_removal_loss
        swaps[candidate, 1] = best_cluster
    return swaps


@compile_kernel
def _find_two_nearest(distances: FloatArray) -> FloatArray:
    """Return (row_count, 3): each row's smallest value, its second smallest, and the column of the first."""
    results = np.empty((len(distances), 3), np.float32)
    for row in range(len(distances)):
        smallest = second_smallest = math.inf
        best_column = 0
        for column in range(distances.shape[1]):
            distance = distances[row, column]
            best_column = column if distance < smallest else best_column
            second_smallest = min(second_smallest, max(smallest, distance))
            smallest = min(smallest, distance)
        results[row, 0] = smallest
        results[row, 1] = second_smallest
        results[row, 2] = best_column
    return results


@compile_kernel
def _update_assignments(
    cluster: int,
    old_distances: FloatArray,
    new_distances: FloatArray,
    labels: IntArray,
    medoid_distances: FloatArray,
) -> IntArray:
    """Update the points in place for a replaced medoid. Return those that must be recomputed in full."""
    stale_rows = np.empty_like(labels)
    stale_count = 0
    for point in range(len(labels)):
        if old_distances[point] <= medoid_distances[1, point] * (1 + 1e-6):
            stale_rows[stale_count] = point
            stale_count += 1
        elif new_distances[point] < medoid_distances[0, point]:
            labels[point] = cluster
            medoid_distances[1, point] = medoid_distances[0, point]
            medoid_distances[0, point] = new_distances[point]
        else:
            medoid_distances[1, point] = min(medoid_distances[1, point], new_distances[point])
    return stale_rows[:stale_count]
