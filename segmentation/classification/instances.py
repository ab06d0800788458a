"""Splits a mask into objects at the modes of a height map: its distance transform plus the confidence.

Each pixel ascends to a mode. Two modes are one object unless the saddle between them is clearly lower than
the lower mode. That ratio does not depend on the size of the objects.
"""

from typing import NamedTuple

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, Mask, UInt8Array
from segmentation.classification.features import MEDIAN_SAMPLE_COUNT
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.union_find import find_root

HEIGHT_SIGMA = 0.7
# The height in pixels that full confidence adds. It separates small objects that touch without a neck.
CONFIDENCE_HEIGHT = 3.0
# A neck splits an object if its half-width is below this fraction of the smaller part's radius.
MAX_NECK_RATIO = 0.93
# It must also be lower by this many pixels, which exceeds the ripple that the pixel grid causes.
MIN_NECK_DEPTH = 0.3
# Holes are filled up to this multiple of the squared typical radius.
MAX_HOLE_AREA_RATIO = 1.0
# Without examples, objects below this fraction of the typical area are specks, as are all below `MIN_AREA`.
SPECK_AREA_RATIO = 0.1
MIN_AREA = 8


class SizeRange(NamedTuple):
    """The smallest and largest accepted area of an object, in pixels."""

    min_area: float
    max_area: float


def split_objects(
    mask: Mask, margins: FloatArray, size_range: SizeRange | None, *, split_touching: bool = True
) -> IntArray:
    """Return (H, W) int32 object ids, consecutive from 1, with 0 for the background.

    Args:
        mask: (H, W) bool: the pixels of one class. Small holes are filled.
        margins: (H, W) float32 log-odds of the class. Those outside `mask` are ignored.
        size_range: Objects outside it are removed, except small ones that the image border cuts. None
            removes only specks.
        split_touching: False makes each connected component one object.
    """
    if not mask.any():
        return np.zeros(mask.shape, np.int32)
    filled = _fill_small_holes(mask).view(np.uint8)
    if split_touching and not filled.all():
        heights = _compute_heights(filled, mask, margins)
        basins, peaks, areas = _find_basins(np.pad(heights, 1))
        pairs, saddles = _list_saddles(basins, heights)
        min_area = size_range.min_area if size_range else MIN_AREA
        order = np.argsort(-saddles, kind="stable")
        roots = _merge_basins(pairs[order], saddles[order], peaks, areas, float(min_area))
        labels = basins[1:-1, 1:-1]
    else:
        _, components, statistics, _ = cv2.connectedComponentsWithStats(filled)
        labels, areas = (
            np.asarray(components, np.int32),
            np.asarray(statistics[:, cv2.CC_STAT_AREA], np.int32),
        )
        roots = np.arange(len(areas))
    object_areas = np.bincount(roots, areas).astype(np.float64)
    object_areas[0] = 0
    is_cut = np.zeros(len(object_areas), bool)
    is_cut[roots[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])]] = True
    is_kept = _select_objects(object_areas, is_cut, size_range)
    new_ids = (np.cumsum(is_kept) * is_kept).astype(np.int32)
    return np.asarray(new_ids[roots][labels])


def _compute_heights(filled: UInt8Array, mask: Mask, margins: FloatArray) -> FloatArray:
    """Return (H, W) float32 heights, which are positive exactly where `filled` is 1."""
    heights = np.asarray(cv2.distanceTransform(filled, cv2.DIST_L2, cv2.DIST_MASK_PRECISE), np.float32)
    own_margins = margins[mask]
    typical_margin = float(np.median(own_margins[:: 1 + len(own_margins) // MEDIAN_SAMPLE_COUNT]))
    heights[mask] += CONFIDENCE_HEIGHT * np.minimum(own_margins / max(typical_margin, 1e-6), 1)
    heights[filled > mask] += CONFIDENCE_HEIGHT  # A filled hole must not leave a pit.
    cv2.GaussianBlur(heights, (0, 0), HEIGHT_SIGMA, dst=heights)
    heights *= filled
    return heights


def _fill_small_holes(mask: Mask) -> Mask:
    boundary_length = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    # A disc has an area of pi r^2, and 8 r pixel edges on its boundary.
    radius = 8 / np.pi * np.count_nonzero(mask) / max(int(boundary_length), 1)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    is_filled = statistics[:, cv2.CC_STAT_AREA] <= MAX_HOLE_AREA_RATIO * radius**2
    is_filled[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]).astype(np.intp)] = False
    is_filled[0] = True
    return np.asarray(is_filled[np.asarray(labels, np.int32)])


def _select_objects(areas: FloatArray, is_cut: Mask, size_range: SizeRange | None) -> Mask:
    if size_range is None:
        # The median, weighted by diameter: neither many specks nor one large region determine it.
        sorted_areas = np.sort(areas)
        weights = np.cumsum(np.sqrt(sorted_areas))
        typical_area = sorted_areas[np.searchsorted(weights, weights[-1] / 2)]
        size_range = SizeRange(max(MIN_AREA, SPECK_AREA_RATIO * typical_area), np.inf)
    min_areas = np.where(is_cut, 0.5, 1) * size_range.min_area
    return np.asarray((areas > 0) & (areas >= min_areas) & (areas <= size_range.max_area))


@compile_kernel
def _find_basins(heights: FloatArray) -> tuple[IntArray, FloatArray, IntArray]:
    """Return the basin from 1 of each positive pixel, and each basin's peak and area. The border is 0."""
    width = heights.shape[1]
    values = heights.ravel()
    basins = np.zeros(len(values), np.int32)
    peaks, areas = [np.float32(0)], [0]
    path = np.empty(len(values), np.int32)
    for start in range(len(values)):
        if values[start] <= 0 or basins[start]:
            continue
        index, length = start, 0
        while not basins[index]:
            path[length] = index
            length += 1
            best = index
            # Ties go to the higher index, so that a plateau drains instead of giving a mode per pixel.
            for row_start in (index - width - 1, index - 1, index + width - 1):
                for neighbor in range(row_start, row_start + 3):
                    if values[neighbor] > values[best] or (
                        values[neighbor] == values[best] and neighbor > best
                    ):
                        best = neighbor
            if best == index:
                basins[index] = len(peaks)
                peaks.append(values[index])
                areas.append(0)
            index = best
        basin = basins[index]
        areas[basin] += length
        for position in range(length):
            basins[path[position]] = basin
    return basins.reshape(heights.shape), np.array(peaks), np.array(areas)


@compile_kernel
def _list_saddles(padded_basins: IntArray, heights: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return (n, 2) basins and the (n,) lower height of each pair of adjacent pixels in different basins."""
    pairs, saddles = [np.int32(0), np.int32(0)], [np.float32(0)]  # The first entry gives Numba the types.
    for y in range(heights.shape[0]):
        for x in range(heights.shape[1]):
            basin = padded_basins[y + 1, x + 1]
            if basin > 0:
                for dy, dx in ((0, 1), (1, -1), (1, 0), (1, 1)):
                    other = padded_basins[y + 1 + dy, x + 1 + dx]
                    if other > 0 and other != basin:
                        pairs.append(basin)
                        pairs.append(other)
                        saddles.append(min(heights[y, x], heights[y + dy, x + dx]))
    return np.array(pairs).reshape(-1, 2)[1:], np.array(saddles)[1:]


@compile_kernel
def _merge_basins(
    pairs: IntArray, saddles: FloatArray, peaks: FloatArray, areas: IntArray, min_area: float
) -> IntArray:
    """Return the root of each basin. `saddles` is descending. Parts below `min_area` are never split off."""
    parents = np.arange(len(peaks), dtype=np.int32)
    merged_areas = areas.copy()
    for index in range(len(saddles)):
        higher, lower = find_root(parents, pairs[index, 0]), find_root(parents, pairs[index, 1])
        if peaks[higher] < peaks[lower]:
            higher, lower = lower, higher
        is_neck = saddles[index] < min(MAX_NECK_RATIO * peaks[lower], peaks[lower] - MIN_NECK_DEPTH)
        if higher != lower and not (is_neck and merged_areas[lower] >= min_area):
            parents[lower] = higher
            merged_areas[higher] += merged_areas[lower]
    for basin in range(len(parents)):
        parents[basin] = find_root(parents, basin)
    return parents
