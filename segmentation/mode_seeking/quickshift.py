"""QuickShift (Vedaldi and Soatto 2008): each pixel links to its nearest neighbor of higher density."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor, run_bands
from segmentation.image.cielab import load_colors
from segmentation.mode_seeking.features import (
    Basins,
    PixelFeatures,
    add_squared_distance,
    compute_gaussian,
    compute_window_radius,
)
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.simd import (
    LANE_COUNT,
    broadcast_scalar,
    load_vector,
    reduce_any,
    select_lanes,
    store_vector,
    truncate_to_int32,
)
from segmentation.numerics.union_find import find_all_roots


def run_quickshift(
    image: NDArray[Any],
    color_bandwidth: float,
    spatial_bandwidth: float,
    max_distance: float,
    monitor: Monitor = NULL_MONITOR,
) -> Basins:
    """Return the trees of the QuickShift forest as basins.

    Args:
        image: (H, W, 3) uint8 or uint16 sRGB.
        color_bandwidth: The standard deviation of the Gaussian kernel in color, in Lab units.
        spatial_bandwidth: The standard deviation of the Gaussian kernel in position, in pixels.
        max_distance: The maximum distance from a pixel to its parent, in bandwidths.
        monitor: Receives progress and signals cancellation.
    """
    radius = compute_window_radius(spatial_bandwidth, image)
    features = PixelFeatures.from_image(image, color_bandwidth, margin=radius)
    density, scale = _estimate_density(features, spatial_bandwidth, monitor.create_subrange(0, 0.8))
    parents = _find_parents(
        features, density, spatial_bandwidth, max_distance, monitor.create_subrange(0.8, 1)
    )
    roots = find_all_roots(parents.ravel()).reshape(parents.shape)
    float_density = density[:, radius : radius + features.width].astype(np.float32) / np.float32(scale)
    return Basins(roots, features.colors, float_density)


def _estimate_density(
    features: PixelFeatures, spatial_bandwidth: float, monitor: Monitor
) -> tuple[IntArray, float]:
    """Return the fixed-point sum of Gaussian weights in each window, and the value of a weight of 1.

    The sums are padded like `features.planes`. Integer addition is associative, so the densities in a
    uniform area are exactly equal, and the area has a single mode.
    """
    radius = features.margin
    dx, dy = np.ogrid[-radius : radius + 1, : min(radius + 1, features.height)]
    squared_offsets = (dx**2 + dy**2) / spatial_bandwidth**2
    scale = 2**30 / np.exp(-squared_offsets / 2).sum()
    # Subtracting 2 log(scale) from a squared distance multiplies its Gaussian by `scale`.
    spatial_terms = (squared_offsets - 2 * np.log(scale)).astype(np.float32)
    arguments = features.planes, features.width, spatial_terms
    row_cost = features.width * spatial_terms.size
    bands = run_bands(_sum_weights, features.height, *arguments, row_cost=row_cost, monitor=monitor)
    density = np.full(features.planes.shape[1:], scale, np.int32)
    for first_row, sums in bands:
        density[first_row : first_row + len(sums)] += sums
    return density, scale


def _find_parents(
    features: PixelFeatures,
    density: IntArray,
    spatial_bandwidth: float,
    max_distance: float,
    monitor: Monitor,
) -> IntArray:
    """Return the (H, W) flat index of each pixel's parent. A root is its own parent."""
    radius_y, radius_x = min(features.margin, features.height - 1), min(features.margin, features.width)
    dy, dx = np.mgrid[-radius_y : radius_y + 1, -radius_x : radius_x + 1].reshape(2, -1)
    squared_lengths = ((dy**2 + dx**2) / spatial_bandwidth**2).astype(np.float32)
    order = np.argsort(squared_lengths, kind="stable")
    offsets = np.stack([dy, dx], axis=1)[order]
    # The next larger float, so that the strict comparison accepts a distance of exactly `max_distance`.
    squared_limit = np.nextafter(np.float32(max_distance**2), np.float32(np.inf))
    parents = np.empty((features.height, features.width), np.int32)
    search_arguments = offsets, squared_lengths[order], squared_limit
    arguments = features.planes, features.margin, density, *search_arguments, parents
    row_cost = features.width * (20 + int(np.count_nonzero(squared_lengths < squared_limit)))
    run_bands(_link_band, features.height, *arguments, row_cost=row_cost, monitor=monitor)
    return parents


@compile_kernel
def _sum_weights(
    planes: FloatArray, width: int, spatial_terms: FloatArray, first_row: int, stop_row: int
) -> tuple[int, IntArray]:
    """Evaluate each pair of pixels once, from the earlier one, and add its weight to both sums."""
    radius = len(spatial_terms) // 2
    window_row_count = spatial_terms.shape[1]
    height = planes.shape[1]
    sums = np.zeros((min(stop_row + window_row_count - 1, height) - first_row, planes.shape[2]), np.int32)
    for y in range(first_row, stop_row):
        row = y - first_row
        for x in range(radius, radius + width, LANE_COUNT):
            color = load_colors(planes, y, x)
            center_sum = truncate_to_int32(broadcast_scalar(0))
            for dx in range(-radius, radius + 1):
                terms = spatial_terms[radius + dx]
                for dy in range(0 if dx > 0 else 1, min(window_row_count, height - y)):
                    neighbor = load_colors(planes, y + dy, x + dx)
                    index = row + dy, x + dx
                    distance = add_squared_distance(broadcast_scalar(terms[dy]), color, neighbor)
                    weight = truncate_to_int32(compute_gaussian(distance))
                    center_sum += weight
                    store_vector(sums, index, load_vector(sums, index) + weight)
            store_vector(sums, (row, x), load_vector(sums, (row, x)) + center_sum)
    return first_row, sums


@compile_kernel
def _link_band(
    planes: FloatArray,
    margin: int,
    density: IntArray,
    offsets: NDArray[np.intp],
    squared_lengths: FloatArray,
    squared_limit: float,
    parents: IntArray,
    first_row: int,
    stop_row: int,
) -> None:
    """Search the (dy, dx) `offsets`, which are sorted by length, until none can give a nearer parent."""
    height, width = parents.shape
    best_index_buffer = np.empty(LANE_COUNT, np.float32)
    for y in range(first_row, stop_row):
        for x in range(0, width, LANE_COUNT):
            color = load_colors(planes, y, margin + x)
            center_density = load_vector(density, (y, margin + x))
            min_distance = broadcast_scalar(squared_limit)
            best_index = broadcast_scalar(0)
            for index in range(1, len(offsets)):
                if not reduce_any(min_distance > squared_lengths[index]):
                    break
                dy, dx = offsets[index, 0], offsets[index, 1]
                if not 0 <= y + dy < height:
                    continue
                neighbor_density = load_vector(density, (y + dy, margin + x + dx))
                is_later = dy * width + dx > 0
                is_denser = (
                    neighbor_density >= center_density if is_later else neighbor_density > center_density
                )
                neighbor = load_colors(planes, y + dy, margin + x + dx)
                distance = add_squared_distance(broadcast_scalar(squared_lengths[index]), color, neighbor)
                is_better = is_denser & (distance < min_distance)
                min_distance = select_lanes(is_better, distance, min_distance)
                best_index = select_lanes(is_better, index, best_index)
            store_vector(best_index_buffer, (0,), best_index)
            for lane in range(min(LANE_COUNT, width - x)):
                index = int(best_index_buffer[lane])
                parents[y, x + lane] = (y + offsets[index, 0]) * width + x + lane + offsets[index, 1]
