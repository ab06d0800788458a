"""The region adjacency graph, with the geometry of its boundaries."""

from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.geometry.label_runs import LabelRuns
from segmentation.numerics.jit import compile_kernel, to_unsigned

# Column indices of `RegionAdjacencyGraph.segments`. The normal points from a boundary's first region to
# its second, and has the length of the segment.
X, Y, NORMAL_X, NORMAL_Y = range(4)


@dataclass(frozen=True)
class RegionAdjacencyGraph:
    """The boundaries between 4-adjacent regions. A region's index is its label minus 1.

    Attributes:
        pairs: (m, 2) int32 region indices of each boundary, the lower index first.
        segments: (k, 4) float32 midpoint and normal of each axis-aligned boundary segment, in pixels.
        boundary_indices: (k,) int32 row of `pairs` that each segment belongs to.
    """

    pairs: IntArray
    segments: FloatArray
    boundary_indices: IntArray

    @classmethod
    def from_runs(cls, runs: LabelRuns) -> "RegionAdjacencyGraph":
        """Build the graph of a segmentation.

        Args:
            runs: The regions, labeled from 1.
        """
        segment_regions, segments = _extract_segments(
            runs.find_adjacent_pairs(), runs.rows, runs.starts, runs.stops, runs.labels
        )
        pairs, boundary_indices = _find_unique_pairs(segment_regions, runs.max_label)
        return cls(pairs, segments, boundary_indices)


@compile_kernel
def _extract_segments(
    run_pairs: IntArray, rows: IntArray, starts: IntArray, stops: IntArray, labels: IntArray
) -> tuple[IntArray, FloatArray]:
    """Return the region indices and the geometry of the segment between each two differently labeled runs."""
    segment_regions = np.empty_like(run_pairs)
    segments = np.empty((len(run_pairs), 4), np.float32)
    segment_count = np.uintp(0)
    for pair in range(len(run_pairs)):
        first, second = to_unsigned(run_pairs[pair, 0]), to_unsigned(run_pairs[pair, 1])
        left, right = max(starts[first], starts[second]), min(stops[first], stops[second])
        is_same_row = rows[first] == rows[second]
        sign = 1 if labels[first] < labels[second] else -1
        segment_regions[segment_count, 0] = min(labels[first], labels[second]) - 1
        segment_regions[segment_count, 1] = max(labels[first], labels[second]) - 1
        segments[segment_count, X] = (left + right) / 2
        segments[segment_count, Y] = rows[second] + is_same_row / 2
        segments[segment_count, NORMAL_X] = sign * is_same_row
        segments[segment_count, NORMAL_Y] = sign * (right - left)
        segment_count += np.uintp(labels[first] != labels[second])
    return segment_regions[:segment_count], segments[:segment_count]


@compile_kernel
def _find_unique_pairs(segment_regions: IntArray, region_count: int) -> tuple[IntArray, IntArray]:
    """Return the unique rows of `segment_regions` and the inverse indices, in linear time."""
    # One linked list of segments for each first region.
    list_heads = np.full(region_count, -1, np.int32)
    next_segments = np.empty(len(segment_regions), np.int32)
    for segment in range(len(segment_regions)):
        next_segments[segment] = list_heads[segment_regions[segment, 0]]
        list_heads[segment_regions[segment, 0]] = segment
    pairs = np.empty_like(segment_regions)
    boundary_indices = np.empty(len(segment_regions), np.int32)
    last_boundaries = np.full(region_count, -1, np.int32)
    boundary_count = 0
    for region in range(region_count):
        first_boundary = boundary_count
        segment = list_heads[region]
        while segment >= 0:
            neighbor = segment_regions[segment, 1]
            if last_boundaries[neighbor] < first_boundary:
                last_boundaries[neighbor] = boundary_count
                pairs[boundary_count, 0], pairs[boundary_count, 1] = region, neighbor
                boundary_count += 1
            boundary_indices[segment] = last_boundaries[neighbor]
            segment = next_segments[segment]
    return pairs[:boundary_count].copy(), boundary_indices
