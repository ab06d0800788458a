"""MeanShift (Comaniciu and Meer 2002): each feature moves to the mean of its window until it converges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import FloatArray
from segmentation.base.bands import NULL_MONITOR, Monitor, run_bands
from segmentation.image.cielab import ColorVectors, load_colors
from segmentation.mode_seeking.features import Basins, PixelFeatures, add_squared_distance, broadcast_color
from segmentation.mode_seeking.mode_merging import merge_close_modes
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned
from segmentation.numerics.simd import (
    LANE_COUNT,
    LANE_INDICES,
    SimdVector,
    broadcast_scalar,
    load_vector,
    reduce_sum,
    select_lanes,
    store_vector,
)

# A point has converged when its shift is below this many bandwidths. With a flat kernel, shifts reach zero.
EXACT_TOLERANCE = 1e-4
FAST_TOLERANCE = 0.1
MAX_ITERATIONS = 100
# In a uniform area every pixel is its own mode. These modes are 1 pixel apart and must always merge.
MIN_MERGE_DISTANCE_PIXELS = 1.5


def run_meanshift(
    image: NDArray[Any],
    color_bandwidth: float,
    spatial_bandwidth: float,
    exact: bool,
    monitor: Monitor = NULL_MONITOR,
) -> Basins:
    """Return the basins of adjacent pixels whose modes are within half a bandwidth of each other.

    Args:
        image: (H, W, 3) uint8 or uint16 sRGB.
        color_bandwidth: The radius of the flat kernel in color, in Lab units.
        spatial_bandwidth: The radius of the flat kernel in position, in pixels.
        exact: Use `EXACT_TOLERANCE`, and merge modes by plain single linkage.
        monitor: Receives progress and signals cancellation.
    """
    margin = max(min(int(spatial_bandwidth) + 1, image.shape[1]), LANE_COUNT)
    features = PixelFeatures.from_image(image, color_bandwidth, margin)
    tolerance = EXACT_TOLERANCE if exact else FAST_TOLERANCE
    modes, density = _find_modes(features, spatial_bandwidth, tolerance, monitor)
    singletons = np.arange(density.size, dtype=np.int32)
    spatial_limit = max(spatial_bandwidth / 2, MIN_MERGE_DISTANCE_PIXELS)
    roots = merge_close_modes(modes, singletons, spatial_limit, exact)
    return Basins(roots, np.moveaxis(modes[..., :3], 2, 0), density)


def _find_modes(
    features: PixelFeatures, spatial_bandwidth: float, tolerance: float, monitor: Monitor
) -> tuple[FloatArray, FloatArray]:
    """Return each pixel's mode as (H, W, 5) L, a, b, x, y, and the pixel count of its initial window."""
    modes = np.empty((features.height, features.width, 5), np.float32)
    density = np.empty((features.height, features.width), np.float32)
    radius = np.float32(spatial_bandwidth)
    arguments = features.planes, features.margin, radius, np.float32(tolerance), modes, density
    row_cost = features.width * 2 * (2 * spatial_bandwidth + 1) * (2 * spatial_bandwidth + LANE_COUNT)
    run_bands(_iterate_band, features.height, *arguments, row_cost=row_cost, monitor=monitor)
    return modes, density


@compile_kernel
def _iterate_band(
    planes: FloatArray,
    margin: int,
    radius: float,
    tolerance: float,
    modes: FloatArray,
    density: FloatArray,
    first_row: int,
    stop_row: int,
) -> None:
    width = density.shape[1]
    active_columns = np.empty(width, np.uint32)
    weights = np.empty((planes.shape[1], LANE_COUNT), np.float32)
    # Rows 0 to 4 are the sums of a window's offsets from its center, and row 5 is its pixel count.
    sums = np.empty((6, width + LANE_COUNT), np.float32)
    for y in range(first_row, stop_row):
        points = modes[y]
        for x in range(width):
            for channel in range(3):
                points[x, channel] = planes[channel, y, margin + x]
            points[x, 3], points[x, 4] = x, y
            active_columns[x] = x
        for x in range(0, width, LANE_COUNT):
            _sum_initial_windows(planes, margin, radius, y, x, sums)
        for x in range(width):
            density[y, x] = sums[5, x]
        # Iterations are interleaved across the row. One pixel's shifts depend on each other, but those of
        # different pixels do not, so the processor can overlap them.
        active_count = width
        for iteration in range(MAX_ITERATIONS):
            if iteration:
                for index in range(active_count):
                    _sum_window(planes, margin, width, radius, points, active_columns[index], weights, sums)
            remaining_count = 0
            for index in range(active_count):
                column = active_columns[index]
                active_columns[to_unsigned(remaining_count)] = column
                remaining_count += _shift_point(points, column, sums, radius) > tolerance * tolerance
            active_count = remaining_count


@compile_inline
def _compute_color_weights(neighbor: ColorVectors, color: ColorVectors) -> SimdVector:
    """Return 1 within a color bandwidth and 0 outside, which makes a conditional sum one multiply-add."""
    is_inside = add_squared_distance(broadcast_scalar(-1), neighbor, color) <= 0
    return select_lanes(is_inside, broadcast_scalar(1), 0)


@compile_inline
def _sum_initial_windows(
    planes: FloatArray, margin: int, radius: float, y: int, x: int, sums: FloatArray
) -> None:
    """Write `sums` for `LANE_COUNT` pixels from column `x`, one in each lane.

    Windows that are centered on pixels all have the same shape, so no lane is spent outside the disc.
    """
    color = load_colors(planes, y, margin + x)
    counts = sum_l = sum_a = sum_b = sum_x = sum_y = broadcast_scalar(0)
    for row in range(max(y - int(radius), 0), min(y + int(radius) + 1, planes.shape[1])):
        dy = np.float32(row - y)
        half_width = min(int(np.sqrt(radius * radius - dy * dy)), margin)
        row_counts = broadcast_scalar(0)
        for dx in range(-half_width, half_width + 1):
            neighbor = load_colors(planes, row, margin + x + dx)
            weight = _compute_color_weights(neighbor, color)
            row_counts += weight
            sum_l += weight * (neighbor[0] - color[0])
            sum_a += weight * (neighbor[1] - color[1])
            sum_b += weight * (neighbor[2] - color[2])
            sum_x += weight * dx
        counts += row_counts
        sum_y += row_counts * dy
    vectors = sum_l, sum_a, sum_b, sum_x, sum_y, counts
    for axis in range(len(vectors)):
        store_vector(sums, (axis, x), vectors[axis])


@compile_inline
def _sum_window(
    planes: FloatArray,
    margin: int,
    width: int,
    radius: float,
    points: FloatArray,
    index: int,
    weights: FloatArray,
    sums: FloatArray,
) -> None:
    """Write `sums[:, index]` for the window of `points[index]`, with one of its columns in each lane."""
    color = broadcast_color(points[index, 0], points[index, 1], points[index, 2])
    x, y = points[index, 3], points[index, 4]
    # Unlike `math.ceil`, `np.ceil` compiles to one instruction.
    top, bottom = max(int(np.ceil(y - radius)), 0), min(int(y + radius) + 1, planes.shape[1])
    left, right = max(int(np.ceil(x - radius)), 0), min(int(x + radius) + 1, width)
    for axis in range(6):
        sums[axis, index] = 0
    while left < right:
        dx = load_vector(LANE_INDICES, (0,)) + (broadcast_scalar(left) - x)
        max_squared_dy = radius * radius - dx * dx
        dy = np.float32(top) - y
        counts = running_counts = sum_l = sum_a = sum_b = broadcast_scalar(0)
        # In a single loop, the sums and their operands would exceed the 16 registers of AVX2.
        for row in range(top, bottom):
            neighbor = load_colors(planes, row, margin + left)
            weight = select_lanes(max_squared_dy >= dy * dy, _compute_color_weights(neighbor, color), 0)
            store_vector(weights, (row, 0), weight)
            counts += weight
            running_counts += counts
            dy += np.float32(1)
        for row in range(top, bottom):
            neighbor, weight = load_colors(planes, row, margin + left), load_vector(weights, (row, 0))
            sum_l += weight * (neighbor[0] - color[0])
            sum_a += weight * (neighbor[1] - color[1])
            sum_b += weight * (neighbor[2] - color[2])
        sums[0, index] += reduce_sum(sum_l)
        sums[1, index] += reduce_sum(sum_a)
        sums[2, index] += reduce_sum(sum_b)
        sums[3, index] += reduce_sum(counts * dx)
        sums[4, index] += reduce_sum(counts * dy - running_counts)  # Summation by parts.
        sums[5, index] += reduce_sum(counts)
        left += LANE_COUNT


@compile_inline
def _shift_point(points: FloatArray, index: int, sums: FloatArray, radius: float) -> float:
    """Move `points[index]` to its window's mean, and return the squared shift in bandwidths."""
    inverse_count = np.float32(1) / max(sums[5, index], np.float32(1))
    squared_color = squared_spatial = np.float32(0)
    for axis in range(5):
        shift = sums[axis, index] * inverse_count
        points[index, axis] += shift
        if axis < 3:
            squared_color += shift * shift
        else:
            squared_spatial += shift * shift
    return float(squared_color + squared_spatial / (radius * radius))
