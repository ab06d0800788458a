"""Weighted k-means for many low-dimensional points.

Importing scikit-learn takes longer than segmenting an image, and OpenCV's k-means has no weights.
"""

import math

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.simd import (
    LANE_COUNT,
    broadcast_scalar,
    load_vector,
    select_lanes,
    store_vector,
    truncate_to_int32,
)

# Two SIMD vectors of points share the loop overhead and the loads of each center.
BLOCK_SIZE = 2 * LANE_COUNT


def run_kmeans(
    points: FloatArray, seeds: FloatArray, weights: Float64Array, iteration_count: int
) -> tuple[FloatArray, IntArray]:
    """Run Lloyd's algorithm. A cluster without points keeps its center.

    Args:
        points: (d, n) float32 coordinates, one column per point.
        seeds: (k, d) float32 initial centers.
        weights: (n,) non-negative weight of each point.
        iteration_count: The number of iterations, at least 1.

    Returns:
        The (k, d) centers, and the (n,) center index of each point in the last iteration.
    """
    centers = seeds.copy()
    for _ in range(iteration_count):
        assignments = find_nearest_centers(points, centers)
        cluster_weights = np.bincount(assignments, weights, len(centers))
        sums = np.transpose([np.bincount(assignments, row * weights, len(centers)) for row in points])
        is_nonempty = cluster_weights > 0
        centers[is_nonempty] = sums[is_nonempty] / cluster_weights[is_nonempty, np.newaxis]
    return centers, assignments


def select_farthest_seeds(points: FloatArray, weights: Float64Array, seed_count: int) -> FloatArray:
    """Return (seed_count, d) seeds by weighted farthest-point sampling, a deterministic k-means++.

    Args:
        points: (d, n) float32 coordinates, one column per point.
        weights: (n,) non-negative weights. The point with the largest weight is the first seed.
        seed_count: The number of seeds, at least 1.
    """
    seed_indices = [int(weights.argmax())]
    min_squared_distances = np.full(len(weights), np.inf)
    for _ in range(seed_count - 1):
        squared_distances = np.sum((points - points[:, seed_indices[-1:]]) ** 2, axis=0)
        min_squared_distances = np.minimum(min_squared_distances, squared_distances)
        seed_indices.append(int(np.argmax(min_squared_distances * weights)))
    return points[:, seed_indices].T


def find_nearest_centers(points: FloatArray, centers: FloatArray) -> IntArray:
    """Return the (n,) int32 index of the center nearest to each point.

    Args:
        points: (d, n) coordinates, one column per point.
        centers: (k, d) float32 coordinates.
    """
    point_count = points.shape[1]
    if point_count < BLOCK_SIZE:
        points = np.pad(points, ((0, 0), (0, BLOCK_SIZE - point_count)))
    return _find_nearest_centers(np.ascontiguousarray(points, np.float32), centers)[:point_count]


@compile_kernel
def _find_nearest_centers(points: FloatArray, centers: FloatArray) -> IntArray:
    """Process blocks of `BLOCK_SIZE` points, of which the last may overlap its predecessor."""
    assignments = np.empty(points.shape[1], np.int32)
    for start in range(0, len(assignments), BLOCK_SIZE):
        first = min(start, len(assignments) - BLOCK_SIZE)
        second = first + LANE_COUNT
        first_minimum = second_minimum = broadcast_scalar(math.inf)
        first_nearest = second_nearest = broadcast_scalar(0)
        for center in range(len(centers)):
            first_distance = second_distance = broadcast_scalar(0)
            for axis in range(len(points)):
                difference = load_vector(points, (axis, first)) - centers[center, axis]
                first_distance += difference * difference
                difference = load_vector(points, (axis, second)) - centers[center, axis]
                second_distance += difference * difference
            first_nearest = select_lanes(first_distance < first_minimum, center, first_nearest)
            first_minimum = select_lanes(first_distance < first_minimum, first_distance, first_minimum)
            second_nearest = select_lanes(second_distance < second_minimum, center, second_nearest)
            second_minimum = select_lanes(second_distance < second_minimum, second_distance, second_minimum)
        store_vector(assignments, (first,), truncate_to_int32(first_nearest))
        store_vector(assignments, (second,), truncate_to_int32(second_nearest))
    return assignments
