"""Conversion of basins to regions: connected components, minimum size and sequential labels."""

import functools

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, UInt8Array
from segmentation.geometry.label_runs import LabelRuns
from segmentation.image.cielab import LAB_CHANNEL_WEIGHTS, convert_colors_to_lab
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned
from segmentation.numerics.union_find import find_root, relabel_sequentially, union_sets


def clean_up_regions(runs: LabelRuns, image: UInt8Array, *, min_size: int, connected: bool) -> LabelRuns:
    """Return the same runs with region labels, numbered from 1 in raster order.

    Args:
        runs: A label map with arbitrary non-negative labels.
        image: (H, W, 3) uint8 sRGB, of the same size as `runs`.
        min_size: A region with fewer pixels is merged into the neighbor with the nearest mean color.
        connected: Split each label into its 4-connected components.
    """
    get_adjacent_pairs = functools.cache(runs.find_adjacent_pairs)
    components = _find_components(runs.labels, get_adjacent_pairs()) if connected else runs.labels
    regions = relabel_sequentially(components)
    if min_size > 1:
        sizes, colors = runs.replace_labels(regions).compute_sizes_and_colors(image)
        lab = convert_colors_to_lab(colors) * LAB_CHANNEL_WEIGHTS
        roots = _merge_small_regions(regions, get_adjacent_pairs(), sizes, lab, min_size)
        regions = relabel_sequentially(roots).take(regions)
    return runs.replace_labels(regions + 1)


@compile_kernel
def _find_components(labels: IntArray, run_pairs: IntArray) -> IntArray:
    """Return, for each run, the index of the first run of its connected component."""
    parents = np.arange(len(labels), dtype=np.int32)
    for pair in range(len(run_pairs)):
        first, second = to_unsigned(run_pairs[pair, 0]), to_unsigned(run_pairs[pair, 1])
        if labels[first] == labels[second]:
            union_sets(parents, first, second)
    for run in range(len(parents)):
        parents[run] = parents[parents[run]]
    return parents


@compile_kernel
def _merge_small_regions(
    regions: IntArray, run_pairs: IntArray, sizes: IntArray, colors: FloatArray, min_size: int
) -> IntArray:
    """Return each region's root. In each iteration, every small region merges with its nearest neighbor."""
    parents = np.arange(len(sizes), dtype=np.int32)
    pairs: IntArray = np.empty((len(run_pairs), 2), np.uint32)
    for pair in range(len(run_pairs)):
        for side in range(2):
            pairs[pair, side] = regions[to_unsigned(run_pairs[pair, side])]
    # Each region's minimum key: the color distance in the high 32 bits, and the neighbor in the low 32.
    best_keys = np.empty(len(sizes), np.int64)
    no_neighbor = np.iinfo(np.int64).max
    while True:
        pairs = _filter_candidate_pairs(pairs, parents, sizes, min_size)
        if len(pairs) == 0:
            return parents
        best_keys[:] = no_neighbor
        for pair in range(len(pairs)):
            first, second = pairs[pair, 0], pairs[pair, 1]
            distance = np.float32(0)
            for channel in range(3):
                distance += (colors[first, channel] - colors[second, channel]) ** 2
            distance_key = np.int64(distance * 1024) << 32
            best_keys[first] = min(best_keys[first], distance_key + second)
            best_keys[second] = min(best_keys[second], distance_key + first)
        for region in range(len(sizes)):
            if best_keys[region] != no_neighbor and sizes[find_root(parents, region)] < min_size:
                _merge_pair(parents, sizes, colors, region, best_keys[region] & 0xFFFFFFFF)
        for region in range(len(sizes)):
            parents[region] = parents[parents[region]]


@compile_inline
def _filter_candidate_pairs(pairs: IntArray, roots: IntArray, sizes: IntArray, min_size: int) -> IntArray:
    """Replace regions by their roots, and keep the pairs of distinct roots of which one is too small."""
    pair_count = np.uintp(0)
    for pair in range(len(pairs)):
        first, second = to_unsigned(roots[pairs[pair, 0]]), to_unsigned(roots[pairs[pair, 1]])
        pairs[pair_count, 0], pairs[pair_count, 1] = first, second
        pair_count += np.uintp((first != second) & (min(sizes[first], sizes[second]) < min_size))
    return pairs[:pair_count]


@compile_inline
def _merge_pair(parents: IntArray, sizes: IntArray, colors: FloatArray, first: int, second: int) -> None:
    first, second = find_root(parents, first), find_root(parents, second)
    if first != second:
        root, child = min(first, second), max(first, second)
        parents[child] = root
        sizes[root] += sizes[child]
        fraction = np.float32(sizes[child]) / np.float32(sizes[root])
        for channel in range(3):
            colors[root, channel] += fraction * (colors[child, channel] - colors[root, channel])
