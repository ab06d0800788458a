"""Mean shift iteration from many start points at once. Trajectories that meet are merged."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.bands import Monitor
from segmentation.points.estimators.binning import GridBins
from segmentation.points.estimators.density import create_denser_filter, label_trees
from segmentation.points.estimators.kd_tree_queries import KernelWindows, find_nearest_neighbors

# A trajectory has converged after a step of at most this many sigmas.
CONVERGENCE_TOLERANCE = 1e-3
# Maximum number of steps between merges. Higher values reduce overhead, and delay cancellation.
MAX_STEPS_PER_ROUND = 8
# Number of steps before a point is linked to a denser one. Each costs one pass over the points, and
# makes the basin boundaries more accurate.
LOOKAHEAD_STEP_COUNT = 3


@dataclass(frozen=True, eq=False)
class TrajectoryEndpoints:
    """The points to which mean shift trajectories converge.

    Attributes:
        points: (endpoint_count, feature_count) float64, in sigmas.
        density: (endpoint_count,) density at each endpoint.
        endpoint_indices: (start_count,) endpoint of each start point.
        step_count: Number of steps of the longest trajectory.
    """

    points: Float64Array
    density: Float64Array
    endpoint_indices: IntArray
    step_count: int

    def select_starts(self, start_indices: IntArray) -> Self:
        """Return the endpoints for new start points that each share an existing trajectory.

        Args:
            start_indices: (new_start_count,) existing start point of each new one.
        """
        return replace(self, endpoint_indices=self.endpoint_indices[start_indices])

    def replace_endpoints(self, start_indices: IntArray, replacements: Self) -> Self:
        """Return a copy in which some start points have new endpoints.

        Args:
            start_indices: The start points to update.
            replacements: Endpoints with one start point for each of `start_indices`.
        """
        endpoint_indices = self.endpoint_indices.copy()
        endpoint_indices[start_indices] = len(self.points) + replacements.endpoint_indices
        return type(self)(
            np.vstack([self.points, replacements.points]),
            np.hstack([self.density, replacements.density]),
            endpoint_indices,
            max(self.step_count, replacements.step_count),
        )


def run_mean_shift(
    windows: KernelWindows,
    start_points: Float64Array,
    merge_cell_size: float,
    max_step_count: int,
    monitor: Monitor,
) -> TrajectoryEndpoints:
    """Iterate mean shift from each start point until it converges.

    Args:
        windows: The density to ascend.
        start_points: (start_count, feature_count) float64 in sigmas, with at least one point.
        merge_cell_size: Trajectories in one grid cell of this size, in sigmas, are merged after each
            round. With 0, only identical positions are merged.
        max_step_count: Maximum number of steps per trajectory.
        monitor: Receives progress and is checked for cancellation.
    """
    endpoints = []
    endpoint_densities = []
    # For each round and trajectory: its index in the next round, or ~endpoint_index if it has ended.
    successors_by_round = []
    active_points = start_points
    endpoint_count = 0
    total_step_count = 0
    progress = 0.0
    while len(active_points):
        step_count = min(1 + total_step_count // 2, MAX_STEPS_PER_ROUND, max_step_count - total_step_count)
        total_step_count += step_count
        next_progress = progress + (1 - progress) * 0.2
        positions, density, step_lengths = windows.shift_points(
            active_points, monitor.create_subrange(progress, next_progress), step_count, CONVERGENCE_TOLERANCE
        )
        progress = next_progress
        has_ended = (step_lengths <= CONVERGENCE_TOLERANCE) | (total_step_count >= max_step_count)
        endpoints.append(positions[has_ended])
        endpoint_densities.append(density[has_ended])
        successors = np.empty(len(positions), np.int32)
        successors[has_ended] = ~np.arange(endpoint_count, endpoint_count + len(endpoints[-1]))
        endpoint_count += len(endpoints[-1])
        active_points = positions[~has_ended]
        bins = GridBins.from_points(
            active_points, merge_cell_size, monitor.create_subrange(progress, progress)
        )
        successors[~has_ended] = bins.bin_indices
        active_points = active_points[bins.first_point_indices]
        successors_by_round.append(successors)
    resolved = successors_by_round.pop()
    for successors in reversed(successors_by_round):
        successors[successors >= 0] = resolved[successors[successors >= 0]]
        resolved = successors
    return TrajectoryEndpoints(
        np.concatenate(endpoints), np.concatenate(endpoint_densities), ~resolved, total_step_count
    )


def link_to_denser_points(
    windows: KernelWindows, points: Float64Array, cell_size: float, monitor: Monitor
) -> tuple[IntArray, IntArray]:
    """Link each point to the denser point nearest to its position after a few mean shift steps.

    The cost per point is constant, and only the roots of the resulting forest need full trajectories.

    Args:
        windows: The density to ascend.
        points: (point_count, feature_count) float64 in sigmas: the points of `windows.tree`.
        cell_size: Spacing of the points, which are bin centroids, in sigmas.
        monitor: Receives progress and is checked for cancellation.

    Returns:
        The (point_count,) tree of each point, and the (tree_count,) index of each tree's root.
    """
    positions, density, _ = windows.shift_points(points, monitor.create_subrange(0, 0.3))
    positions = windows.shift_points(
        positions, monitor.create_subrange(0.3, 0.9), LOOKAHEAD_STEP_COUNT - 1, CONVERGENCE_TOLERANCE
    )[0]
    displacements = positions - points
    # A displacement shorter than a cell is extended to reach the adjacent cell.
    lengths = np.maximum(np.linalg.norm(displacements, axis=1, keepdims=True), CONVERGENCE_TOLERANCE)
    query_points = points + displacements * np.maximum(cell_size / lengths, 1)
    parents, _ = find_nearest_neighbors(
        windows.tree,
        query_points,
        monitor.create_subrange(0.9, 1),
        create_denser_filter(density),
        max(cell_size, 1),
    )
    return label_trees(parents)


def trace_trajectories(
    windows: KernelWindows, start_points: Float64Array, max_step_count: int, monitor: Monitor
) -> list[Float64Array]:
    """Return the (position_count, feature_count) trajectory of each start point, including that point.

    Args:
        windows: The density to ascend.
        start_points: (start_count, feature_count) float64, in sigmas.
        max_step_count: Maximum number of steps per trajectory.
        monitor: Receives progress and is checked for cancellation.
    """
    active_points = start_points
    active_indices = np.arange(len(start_points))
    positions_by_step = [active_points]
    indices_by_step = [active_indices]
    for step in range(max_step_count):
        step_monitor = monitor.create_subrange(1 - 0.9**step, 1 - 0.9 ** (step + 1))
        positions, _, step_lengths = windows.shift_points(active_points, step_monitor)
        positions_by_step.append(positions[step_lengths > 0])
        indices_by_step.append(active_indices[step_lengths > 0])
        is_active = step_lengths > CONVERGENCE_TOLERANCE
        active_points = positions[is_active]
        active_indices = active_indices[is_active]
        if not len(active_points):
            break
    trajectory_indices = np.concatenate(indices_by_step)
    sorted_positions = np.concatenate(positions_by_step)[np.argsort(trajectory_indices, kind="stable")]
    return np.split(sorted_positions, np.cumsum(np.bincount(trajectory_indices))[:-1])
