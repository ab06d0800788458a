"""Merging of adjacent pixels whose modes are within half a bandwidth of each other.

This rule is single linkage, so it chains: one blurred section of an outline merges an object with its
background. Edges are therefore processed in order of increasing color distance and, unless the exact
result is requested, skipped when the mean colors of the two clusters are too far apart.
"""

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import run_bands
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned
from segmentation.numerics.union_find import find_root

# The maximum distance between the mean mode colors of two clusters that merge, in color bandwidths.
MAX_MEAN_DISTANCE = 0.5
# Edge distances are quantized to this many buckets, so that a counting sort orders them in linear time.
BUCKET_COUNT = 16


def merge_close_modes(modes: FloatArray, parents: IntArray, spatial_limit: float, exact: bool) -> IntArray:
    """Merge clusters across pixel edges, and return the (H, W) flat index of each pixel's root.

    Args:
        modes: (H, W, 5) float32 mode of each pixel: L, a, b in color bandwidths, and x, y in pixels.
        parents: (H * W,) int32 initial root of each pixel. It is overwritten with the result.
        spatial_limit: The maximum distance between two modes that merge, in pixels.
        exact: Use plain single linkage, without the `MAX_MEAN_DISTANCE` test.
    """
    height, width = modes.shape[:2]
    buckets = np.empty((height, width, 2), np.uint8)
    run_bands(_quantize_edges, height, modes, np.float32(spatial_limit**2), buckets, row_cost=60 * width)
    max_mean_distance = np.inf if exact else MAX_MEAN_DISTANCE
    _merge_sorted_edges(modes.reshape(-1, 5), buckets.ravel(), parents, width, max_mean_distance**2)
    return parents.reshape(height, width)


@compile_kernel
def _quantize_edges(
    modes: FloatArray, squared_limit: float, buckets: IntArray, first_row: int, stop_row: int
) -> None:
    """Write the buckets of each pixel's left and upper edges. `BUCKET_COUNT` marks an excluded edge."""
    for y in range(first_row, stop_row):
        row, above = modes[y], modes[max(y - 1, 0)]
        for x in range(len(row)):
            buckets[y, x, 0] = _get_bucket(row, x, row, max(x - 1, 0), squared_limit) if x else BUCKET_COUNT
            buckets[y, x, 1] = _get_bucket(row, x, above, x, squared_limit) if y else BUCKET_COUNT


@compile_inline
def _get_bucket(row: FloatArray, x: int, other_row: FloatArray, other_x: int, squared_limit: float) -> int:
    squared_color = squared_spatial = np.float32(0)
    for axis in range(3):
        squared_color += (row[x, axis] - other_row[other_x, axis]) ** 2
    for axis in range(3, 5):
        squared_spatial += (row[x, axis] - other_row[other_x, axis]) ** 2
    bucket = min(int(np.sqrt(squared_color) * 2 * BUCKET_COUNT), BUCKET_COUNT - 1)
    return bucket if (squared_color <= 0.25) & (squared_spatial <= squared_limit) else BUCKET_COUNT


@compile_kernel
def _merge_sorted_edges(
    modes: FloatArray, buckets: IntArray, parents: IntArray, width: int, max_squared_distance: float
) -> None:
    """Edge 2p joins pixel p to its left neighbor, and edge 2p + 1 to its upper neighbor."""
    offsets = np.zeros(BUCKET_COUNT + 2, np.uint32)
    for bucket in buckets:
        offsets[bucket + 1] += 1
    offsets = np.cumsum(offsets)
    sorted_edges = np.empty(len(buckets), np.uint32)
    for edge in range(len(buckets)):
        sorted_edges[offsets[buckets[edge]]] = edge
        offsets[buckets[edge]] += 1
    # For each root: the mean L, a and b of its cluster, and the cluster's size.
    clusters = np.zeros((len(parents), 4), np.float32)
    for pixel in range(len(parents)):
        for channel in range(3):
            clusters[pixel, channel] = modes[pixel, channel]
        clusters[to_unsigned(parents[pixel]), 3] += 1
    for edge in sorted_edges[: offsets[BUCKET_COUNT - 1]]:
        pixel = edge >> 1
        first, second = find_root(parents, pixel), find_root(parents, pixel - (width if edge & 1 else 1))
        if first == second:
            continue
        squared_distance = np.float32(0)
        for channel in range(3):
            squared_distance += (clusters[first, channel] - clusters[second, channel]) ** 2
        if squared_distance <= max_squared_distance:
            root, child = (first, second) if clusters[first, 3] > clusters[second, 3] else (second, first)
            parents[child] = root
            clusters[root, 3] += clusters[child, 3]
            fraction = clusters[child, 3] / clusters[root, 3]
            for channel in range(3):
                clusters[root, channel] += fraction * (clusters[child, channel] - clusters[root, channel])
    for pixel in range(len(parents)):
        parents[pixel] = find_root(parents, pixel)
