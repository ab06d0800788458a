"""MedoidShift (Sheikh, Khan and Kanade 2007): mean shift restricted to the data points.

Point i moves to the point j that minimizes the sum over k of weight(k) K(i, k) |j - k|^2, which is
the point nearest to i's weighted mean. The modes of one pass, weighted by the sizes of their basins,
are the points of the next pass.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor, run_bands
from segmentation.image.cielab import ColorVectors
from segmentation.mode_seeking.features import (
    Basins,
    PixelFeatures,
    add_squared_distance,
    broadcast_color,
    compute_gaussian,
    compute_window_radius,
)
from segmentation.mode_seeking.mode_merging import merge_close_modes
from segmentation.numerics.jit import compile_inline, compile_kernel
from segmentation.numerics.simd import (
    LANE_COUNT,
    LANE_INDICES,
    SimdVector,
    broadcast_scalar,
    load_vector,
    reduce_min,
    reduce_sum,
    select_lanes,
)
from segmentation.numerics.union_find import find_all_roots

# Iteration stops when a pass removes less than this fraction of the modes. The last few percent need
# most of the passes, and are mostly in smooth areas that `merge_close_modes` merges anyway.
FAST_TOLERANCE = 0.05

# Row indices of the point table. Its columns are the points, in raster order, with x and y in pixels.
L, A, B, X, Y, WEIGHT = range(6)


def run_medoidshift(
    image: NDArray[Any],
    color_bandwidth: float,
    spatial_bandwidth: float,
    exact: bool,
    monitor: Monitor = NULL_MONITOR,
) -> Basins:
    """Return the basins of the medoids. Adjacent basins merge if their modes have similar colors.

    Args:
        image: (H, W, 3) uint8 or uint16 sRGB.
        color_bandwidth: The standard deviation of the Gaussian kernel in color, in Lab units.
        spatial_bandwidth: The standard deviation of the Gaussian kernel in position, in pixels.
        exact: Iterate until no point moves, and merge modes by plain single linkage.
        monitor: Receives progress and signals cancellation.
    """
    features = PixelFeatures.from_image(image, color_bandwidth)
    radius = compute_window_radius(spatial_bandwidth, image)
    tolerance = 0 if exact else FAST_TOLERANCE
    medoids, density = _find_medoids(features, spatial_bandwidth, radius, tolerance, monitor)
    modes = np.zeros((medoids.size, 5), np.float32)
    for channel, plane in enumerate(features.colors):
        modes[:, channel] = plane.ravel().take(medoids)
    # In a smooth area every pixel is its own medoid, so merging ignores the positions of the modes.
    roots = merge_close_modes(modes.reshape(*density.shape, 5), medoids, math.inf, exact)
    return Basins(roots, features.colors, density)


def _find_medoids(
    features: PixelFeatures, spatial_bandwidth: float, radius: int, tolerance: float, monitor: Monitor
) -> tuple[IntArray, FloatArray]:
    """Return the (H * W,) flat index of each pixel's final medoid, and the first pass's (H, W) density."""
    shape = features.height, features.width
    points = _create_point_table(features.planes, features.width)
    point_count = shape[0] * shape[1]
    densities: list[FloatArray] = []
    index_maps = []
    while True:
        progress = 1 - 0.5 ** len(densities)
        links = np.empty(point_count, np.int32)
        density = np.empty(point_count, np.float32)
        offsets = _build_position_index(points, point_count, *shape)
        arguments = points, offsets, radius, np.float32(spatial_bandwidth**-2), links, density
        vectors_per_row = 1 + (2 * radius + 1) * point_count / offsets.size / LANE_COUNT
        point_cost = 2 * (2 * radius + 1) * vectors_per_row * LANE_COUNT
        pass_monitor = monitor.create_subrange(progress, (1 + progress) / 2)
        run_bands(_link_to_medoids, point_count, *arguments, row_cost=point_cost, monitor=pass_monitor)
        densities.append(density)
        index_map, mode_count = _compact_to_roots(points, find_all_roots(links))
        index_maps.append(index_map)
        if mode_count >= point_count * (1 - tolerance):
            break
        point_count = mode_count
    medoids = points[Y, :mode_count].astype(np.int32) * shape[1] + points[X, :mode_count].astype(np.int32)
    for index_map in reversed(index_maps):
        medoids = medoids.take(index_map)
    return medoids, densities[0].reshape(shape)


@compile_kernel
def _create_point_table(planes: FloatArray, width: int) -> FloatArray:
    points = np.zeros((6, planes.shape[1] * width + LANE_COUNT), np.float32)
    for y in range(planes.shape[1]):
        for x in range(width):
            point = y * width + x
            for channel in range(3):
                points[channel, point] = planes[channel, y, x]
            points[X, point], points[Y, point] = x, y
            points[WEIGHT, point] = 1
    return points


@compile_kernel
def _build_position_index(points: FloatArray, point_count: int, height: int, width: int) -> IntArray:
    """Return the (H, W + 1) number of points that precede each position in raster order."""
    offsets = np.zeros(height * (width + 1), np.int32)
    for point in range(point_count):
        offsets[int(points[Y, point]) * (width + 1) + int(points[X, point]) + 1] = 1
    prefix_sum = 0
    for position in range(len(offsets)):
        prefix_sum += offsets[position]
        offsets[position] = prefix_sum
    return offsets.reshape(height, width + 1)


@compile_kernel
def _compact_to_roots(points: FloatArray, roots: IntArray) -> tuple[IntArray, int]:
    """Keep only the roots in `points`, each with the total weight of its tree.

    Returns the index of each point's root in the compacted table, and the number of roots.
    """
    for point in range(len(roots)):
        if roots[point] != point:
            points[WEIGHT, roots[point]] += points[WEIGHT, point]
    compact_indices = np.empty_like(roots)
    root_count = 0
    for point in range(len(roots)):
        compact_indices[point] = root_count
        for row in range(len(points)):
            points[row, root_count] = points[row, point]
        root_count += roots[point] == point
    for point in range(len(roots)):
        roots[point] = compact_indices[roots[point]]
    return roots, root_count


@compile_inline
def _load_point_colors(points: FloatArray, start: int) -> ColorVectors:
    return load_vector(points, (L, start)), load_vector(points, (A, start)), load_vector(points, (B, start))


@compile_inline
def _get_lane_mask(start: int, stop: int) -> SimdVector:
    """Return which lanes of a vector loaded at point `start` contain points before `stop`."""
    return load_vector(LANE_INDICES, (0,)) < stop - start


@compile_kernel
def _link_to_medoids(
    points: FloatArray,
    offsets: IntArray,
    radius: int,
    spatial_scale: float,
    links: IntArray,
    density: FloatArray,
    first_point: int,
    stop_point: int,
) -> None:
    """Link each point to its medoid. `spatial_scale` is 1 / spatial_bandwidth^2."""
    shifts = np.empty((stop_point - first_point, 5), np.float32)
    for point in range(first_point, stop_point):
        slot = point - first_point
        density[point] = _compute_mean_shift(points, offsets, radius, spatial_scale, point, shifts, slot)
    for point in range(first_point, stop_point):
        slot = point - first_point
        links[point] = _find_nearest_point(points, offsets, radius, spatial_scale, point, shifts, slot)


@compile_inline
def _get_window(points: FloatArray, offsets: IntArray, radius: int, point: int) -> tuple[int, int, int, int]:
    x, y = int(points[X, point]), int(points[Y, point])
    top, bottom = max(y - radius, 0), min(y + radius + 1, offsets.shape[0])
    return top, bottom, max(x - radius, 0), min(x + radius + 1, offsets.shape[1] - 1)


@compile_inline
def _compute_mean_shift(
    points: FloatArray,
    offsets: IntArray,
    radius: int,
    spatial_scale: float,
    point: int,
    shifts: FloatArray,
    slot: int,
) -> float:
    """Write the vector from a point to its window's weighted mean to `shifts[slot]`; return the density."""
    color = broadcast_color(points[L, point], points[A, point], points[B, point])
    x, y = points[X, point], points[Y, point]
    top, bottom, left, right = _get_window(points, offsets, radius, point)
    sum_weights = sum_l = sum_a = sum_b = sum_x = sum_y = broadcast_scalar(0)
    dy = broadcast_scalar(top) - y
    for row in range(top, bottom):
        start, stop = offsets[np.uintp(row), np.uintp(left)], offsets[np.uintp(row), np.uintp(right)]
        while True:
            neighbor = _load_point_colors(points, start)
            dx = load_vector(points, (X, start)) - x
            distance = add_squared_distance((dx * dx + dy * dy) * spatial_scale, neighbor, color)
            weight = select_lanes(
                _get_lane_mask(start, stop),
                compute_gaussian(distance) * load_vector(points, (WEIGHT, start)),
                0,
            )
            sum_weights += weight
            sum_l += weight * (neighbor[0] - color[0])
            sum_a += weight * (neighbor[1] - color[1])
            sum_b += weight * (neighbor[2] - color[2])
            sum_x += weight * dx
            sum_y += weight * dy
            start += LANE_COUNT
            if start >= stop:
                break
        dy += 1
    density = reduce_sum(sum_weights)
    shifts[slot, L] = reduce_sum(sum_l) / density
    shifts[slot, A] = reduce_sum(sum_a) / density
    shifts[slot, B] = reduce_sum(sum_b) / density
    shifts[slot, X] = reduce_sum(sum_x) / density
    shifts[slot, Y] = reduce_sum(sum_y) / density
    return density


@compile_inline
def _find_nearest_point(
    points: FloatArray,
    offsets: IntArray,
    radius: int,
    spatial_scale: float,
    point: int,
    shifts: FloatArray,
    slot: int,
) -> int:
    """Return the point of the window that is nearest to its mean. A tie with `point` returns `point`."""
    shift = shifts[slot, L], shifts[slot, A], shifts[slot, B], shifts[slot, X], shifts[slot, Y]
    color = broadcast_color(
        points[L, point] + shift[L], points[A, point] + shift[A], points[B, point] + shift[B]
    )
    x, y = points[X, point] + shift[X], points[Y, point] + shift[Y]
    squared_shift = (
        shift[L] ** 2 + shift[A] ** 2 + shift[B] ** 2 + (shift[X] ** 2 + shift[Y] ** 2) * spatial_scale
    )
    # A row that is farther from the mean than `point` is cannot contain a nearer point.
    max_dy = math.sqrt(squared_shift / spatial_scale)
    top, bottom, left, right = _get_window(points, offsets, radius, point)
    min_distance = broadcast_scalar(squared_shift)
    best_offset = broadcast_scalar(0)
    for row in range(max(top, int(np.ceil(y - max_dy))), min(bottom, int(y + max_dy) + 1)):
        start, stop = offsets[np.uintp(row), np.uintp(left)], offsets[np.uintp(row), np.uintp(right)]
        dy = broadcast_scalar(row) - y
        while True:
            dx = load_vector(points, (X, start)) - x
            distance = add_squared_distance(
                (dx * dx + dy * dy) * spatial_scale, _load_point_colors(points, start), color
            )
            is_better = _get_lane_mask(start, stop) & (distance < min_distance)
            min_distance = select_lanes(is_better, distance, min_distance)
            best_offset = select_lanes(
                is_better, load_vector(LANE_INDICES, (0,)) + (start - point), best_offset
            )
            start += LANE_COUNT
            if start >= stop:
                break
    is_nearest = min_distance == reduce_min(min_distance)
    return point + int(reduce_min(select_lanes(is_nearest, best_offset, math.inf)))
