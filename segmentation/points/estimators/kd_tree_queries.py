"""The two k-d tree queries of mode seeking: the kernel-weighted mean and the nearest eligible neighbor."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.mode_seeking.features import compute_gaussian
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.simd import (
    LANE_COUNT,
    LANE_INDICES,
    broadcast_scalar,
    load_vector,
    reduce_any,
    reduce_min,
    reduce_sum,
    select_lanes,
    store_vector,
)
from segmentation.points.estimators.kd_tree import (
    CHILD,
    HIGH,
    LOW,
    START,
    STOP,
    SimdKdTree,
    compute_leaf_offset,
    compute_squared_box_distance,
    compute_squared_distances,
)
from segmentation.points.estimators.row_operations import run_bounded_bands

GAUSSIAN, EPANECHNIKOV, FLAT = range(3)
# The Gaussian is truncated at this many bandwidths, where its value is 0.00004.
GAUSSIAN_CUTOFF = 4.5


@dataclass(frozen=True, eq=False)
class KernelWindows:
    """A weighted kernel centered on each point of a tree. Per-point arrays are in tree order.

    Attributes:
        tree: The kernel centers.
        kernel_type: `GAUSSIAN`, `EPANECHNIKOV` or `FLAT`.
        weights: Float32 weight of each point.
        precisions: Float32 inverse squared bandwidth of each point.
        precision_ranges: (node_count, 2) minimum and maximum of `precisions` in each subtree.
    """

    tree: SimdKdTree
    kernel_type: int
    weights: FloatArray
    precisions: FloatArray
    precision_ranges: FloatArray

    @classmethod
    def from_tree(
        cls,
        tree: SimdKdTree,
        weights: Float64Array,
        kernel_type: int = GAUSSIAN,
        bandwidths: Float64Array | float = 1,
    ) -> Self:
        """Create the windows.

        Args:
            tree: The kernel centers.
            weights: (point_count,) in the original order.
            kernel_type: `GAUSSIAN`, `EPANECHNIKOV` or `FLAT`.
            bandwidths: A scalar or (point_count,), in the unit of the tree's coordinates.
        """
        precisions = tree.reorder_values(np.broadcast_to(1 / np.square(bandwidths), len(weights)))
        precision_ranges = tree.compute_node_ranges(precisions)
        return cls(tree, kernel_type, tree.reorder_values(weights), precisions, precision_ranges)

    def shift_points(
        self, points: Float64Array, monitor: Monitor, max_step_count: int = 1, tolerance: float = 0
    ) -> tuple[Float64Array, Float64Array, Float64Array]:
        """Apply mean shift steps: move each point to the kernel-weighted mean of its neighbors.

        Args:
            points: (query_count, feature_count) float64 start positions. Not modified.
            monitor: Receives progress and is checked for cancellation.
            max_step_count: Maximum number of steps per point.
            tolerance: A point stops after a step of at most this length.

        Returns:
            The final positions, the (query_count,) density before the last step, and that step's length.
        """
        positions = points.copy()
        density = np.empty(len(points))
        step_lengths = np.empty(len(points))
        run_bounded_bands(
            _shift_points,
            len(points),
            *self.tree.kernel_arguments,
            self.kernel_type,
            self.weights,
            self.precisions,
            self.precision_ranges,
            max_step_count,
            float(tolerance),
            positions,
            density,
            step_lengths,
            row_cost=self.tree.query_cost * max_step_count,
            monitor=monitor,
        )
        return positions, density, step_lengths


@dataclass(frozen=True, eq=False)
class ExcludedKeyRange:
    """Neighbor filter: query i excludes each point j with `low[i] <= keys[j] <= high[i]`.

    Keys are compared as float32, which is exact for integers up to 2**24.

    Attributes:
        keys: (point_count,) key of each candidate neighbor.
        low: (query_count,) inclusive lower bounds.
        high: (query_count,) inclusive upper bounds.
    """

    keys: IntArray
    low: IntArray
    high: IntArray


def find_nearest_neighbors(
    tree: SimdKdTree,
    points: Float64Array,
    monitor: Monitor,
    excluded: ExcludedKeyRange | None = None,
    max_distance: float = math.inf,
    divisors: Float64Array | None = None,
) -> tuple[IntArray, Float64Array]:
    """Find, for each query point, the eligible tree point with the lowest cost, distance / divisor.

    Args:
        tree: The candidate neighbors.
        points: (query_count, feature_count) float64 query points.
        monitor: Receives progress and is checked for cancellation.
        excluded: Neighbors that are not eligible. None excludes none.
        max_distance: Inclusive limit on the distance, before division.
        divisors: (point_count,) positive values in the tree's original order. None means 1.

    Returns:
        (query_count,) int32 neighbor indices and float64 costs; -1 and infinity where there is none.
    """
    point_count = len(tree.point_indices)
    excluded = excluded or ExcludedKeyRange(
        np.zeros(point_count, int), np.ones(len(points), int), np.ones(len(points), int)
    )
    keys = tree.reorder_values(excluded.keys)
    cost_factors = tree.reorder_values(np.ones(point_count) if divisors is None else divisors**-2.0)
    tree_indices = np.empty(len(points), np.int32)
    squared_costs = np.empty(len(points))
    run_bounded_bands(
        _find_nearest_neighbors,
        len(points),
        *tree.kernel_arguments,
        keys,
        tree.compute_node_ranges(keys),
        np.stack([excluded.low, excluded.high], axis=1).astype(np.float32),
        cost_factors,
        tree.compute_node_ranges(cost_factors),
        float(max_distance) ** 2,
        points,
        tree_indices,
        squared_costs,
        row_cost=tree.query_cost / 2,
        monitor=monitor,
    )
    neighbors = np.where(tree_indices < 0, -1, tree.point_indices[tree_indices]).astype(np.int32)
    return neighbors, np.sqrt(squared_costs)


@compile_kernel
def _shift_points(
    leaf_offsets: FloatArray,
    nodes: IntArray,
    boxes: Float64Array,
    kernel_type: int,
    weights: FloatArray,
    precisions: FloatArray,
    precision_ranges: FloatArray,
    max_step_count: int,
    tolerance: float,
    points: Float64Array,
    density: Float64Array,
    step_lengths: Float64Array,
    first_row: int,
    stop_row: int,
) -> None:
    feature_count = len(leaf_offsets)
    # The margin includes a neighbor at exactly one bandwidth despite rounding error.
    squared_cutoff = GAUSSIAN_CUTOFF**2 if kernel_type == GAUSSIAN else 1 + 1e-6
    offset = np.empty(feature_count, np.float32)
    shift_sums = np.empty((feature_count, LANE_COUNT), np.float32)
    stack = np.empty(len(nodes), np.int32)
    for row in range(first_row, stop_row):
        for _ in range(max_step_count):
            for axis in range(feature_count):
                store_vector(shift_sums, (axis, 0), broadcast_scalar(0))
            weight_sums = squared_distance_sums = broadcast_scalar(0)
            stack[0] = 0
            stack_size = 1
            while stack_size:
                stack_size -= 1
                node = stack[stack_size]
                squared_box_distance = compute_squared_box_distance(boxes, node, points, row)
                if squared_box_distance * precision_ranges[node, LOW] > squared_cutoff:
                    continue
                child = nodes[node, CHILD]
                if child:
                    stack[stack_size], stack[stack_size + 1] = child, child + 1
                    stack_size += 2
                    continue
                compute_leaf_offset(boxes, node, points, row, offset)
                stop = nodes[node, STOP]
                for index in range(nodes[node, START], stop, LANE_COUNT):
                    unscaled = compute_squared_distances(leaf_offsets, index, offset)
                    squared_distances = unscaled * load_vector(precisions, (index,))
                    is_in_leaf = load_vector(LANE_INDICES, (0,)) < stop - index
                    is_in_window = (squared_distances <= squared_cutoff) & is_in_leaf
                    weight = load_vector(weights, (index,))
                    if kernel_type == GAUSSIAN:
                        weight = weight * compute_gaussian(squared_distances)
                    elif kernel_type == EPANECHNIKOV:
                        weight = weight * select_lanes(squared_distances < 1, 1 - squared_distances, 0)
                    weight = select_lanes(is_in_window, weight, 0)
                    weight_sums += weight
                    if kernel_type == FLAT:
                        squared_distance_sums += select_lanes(is_in_window, weight * squared_distances, 0)
                    for axis in range(feature_count):
                        shift = weight * (load_vector(leaf_offsets, (axis, index)) - offset[axis])
                        store_vector(shift_sums, (axis, 0), load_vector(shift_sums, (axis, 0)) + shift)
            # Flat-kernel steps ascend the sum of 1 - d², the shadow kernel, so that is reported as the
            # density. The neighbor count can have its maximum between two modes.
            total_weight = reduce_sum(weight_sums)
            density[row] = total_weight - reduce_sum(squared_distance_sums)
            squared_step_length = 0.0
            if total_weight > 0:
                for axis in range(feature_count):
                    step = reduce_sum(load_vector(shift_sums, (axis, 0))) / total_weight
                    points[row, axis] += step
                    squared_step_length += step * step
            step_lengths[row] = math.sqrt(squared_step_length)
            if step_lengths[row] <= tolerance:
                break


@compile_kernel
def _find_nearest_neighbors(
    leaf_offsets: FloatArray,
    nodes: IntArray,
    boxes: Float64Array,
    keys: FloatArray,
    key_ranges: FloatArray,
    excluded_ranges: FloatArray,
    cost_factors: FloatArray,
    cost_factor_ranges: FloatArray,
    max_squared_distance: float,
    points: Float64Array,
    tree_indices: IntArray,
    squared_costs: Float64Array,
    first_row: int,
    stop_row: int,
) -> None:
    offset = np.empty(len(leaf_offsets), np.float32)
    node_stack = np.empty(len(nodes), np.int32)
    # The squared distance from the query point to the box of each node on `node_stack`.
    distance_stack = np.empty(len(nodes))
    for row in range(first_row, stop_row):
        low, high = excluded_ranges[row, LOW], excluded_ranges[row, HIGH]
        best_index = -1
        best_cost = math.inf
        node_stack[0] = 0
        distance_stack[0] = compute_squared_box_distance(boxes, 0, points, row)
        stack_size = 1
        while stack_size:
            stack_size -= 1
            node = node_stack[stack_size]
            squared_box_distance = distance_stack[stack_size]
            lower_bound = squared_box_distance * cost_factor_ranges[node, LOW]
            is_subtree_excluded = low <= key_ranges[node, LOW] and key_ranges[node, HIGH] <= high
            if squared_box_distance > max_squared_distance or lower_bound >= best_cost or is_subtree_excluded:
                continue
            child = nodes[node, CHILD]
            if child:
                left_distance = compute_squared_box_distance(boxes, child, points, row)
                right_distance = compute_squared_box_distance(boxes, child + 1, points, row)
                # Push the nearer child last, since its result may prune the other.
                node_stack[stack_size] = child + (left_distance <= right_distance)
                distance_stack[stack_size] = max(left_distance, right_distance)
                node_stack[stack_size + 1] = child + (left_distance > right_distance)
                distance_stack[stack_size + 1] = min(left_distance, right_distance)
                stack_size += 2
                continue
            compute_leaf_offset(boxes, node, points, row, offset)
            stop = nodes[node, STOP]
            lanes = load_vector(LANE_INDICES, (0,))
            for index in range(nodes[node, START], stop, LANE_COUNT):
                squared_distances = compute_squared_distances(leaf_offsets, index, offset)
                key = load_vector(keys, (index,))
                is_in_range = squared_distances <= max_squared_distance
                is_eligible = ((key < low) | (key > high)) & is_in_range & (lanes < stop - index)
                factors = load_vector(cost_factors, (index,))
                costs = select_lanes(is_eligible, squared_distances * factors, math.inf)
                if reduce_any(costs < best_cost):
                    cost = reduce_min(costs)
                    best_index = index + int(reduce_min(select_lanes(costs == cost, lanes, LANE_COUNT)))
                    # The cost is below the lower bound only if the offset was clipped to MAX_OFFSET.
                    best_cost = lower_bound if lower_bound > 2 * cost else cost
        tree_indices[row] = best_index
        squared_costs[row] = best_cost
