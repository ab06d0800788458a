"""Reduction of a table to representative points: its distinct rows, bin centroids, or a sample."""

import math
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.bands import Monitor
from segmentation.points.estimators.binning import GridBins
from segmentation.points.estimators.density import is_euclidean
from segmentation.points.estimators.kd_tree import SimdKdTree
from segmentation.points.estimators.kd_tree_queries import find_nearest_neighbors
from segmentation.points.estimators.metric_spaces import CoordinateSpace, MetricSpace
from segmentation.points.estimators.row_operations import sample_row_indices

# Euclidean tables of up to this many rows and features are clustered exactly. Time is proportional to
# rows² × features, so the row limit of wider tables decreases, down to MAX_MATRIX_ROW_COUNT.
MAX_EXACT_ROW_COUNT = 20_000
MAX_EXACT_FEATURE_COUNT = 16
# Other metrics require the full distance matrix and rows³ operations.
MAX_MATRIX_ROW_COUNT = 4000
# Smallest cell size in bandwidths, by feature count. With more features, cells contain too few points
# to save work, and a sample is used instead.
MIN_CELL_SIZES = {1: 1 / 64, 2: 1 / 8, 3: 1 / 4, 4: 1 / 4, 5: 1 / 4}
MAX_CELL_SIZE = 1.0
# The cell size doubles while more pairs of bins than this are within the kernel's cutoff.
MAX_BIN_PAIR_COUNT = 5e8
# Each feature beyond three multiplies the points that the k-d tree visits per pair by about this.
TREE_OVERHEAD_PER_FEATURE = 4


@dataclass(frozen=True, eq=False)
class RepresentativePoints:
    """The weighted points that are clustered instead of the rows of a table.

    Attributes:
        space: The representatives.
        weights: (representative_count,) row count of each bin, or ones for a sample.
        assignments: (row_count,) index of each row's representative.
        row_indices: (representative_count,) index of the row nearest to each representative.
        cell_size: Bin width in the unit of `space`; 0 if bins merge only duplicates; None for a sample.
        bin_points: (representative_count, feature_count) one row of each bin; None for a sample.
    """

    space: MetricSpace
    weights: Float64Array
    assignments: IntArray
    row_indices: IntArray
    cell_size: float | None = None
    bin_points: Float64Array | None = None

    def assign_points(self, space: MetricSpace, monitor: Monitor) -> IntArray:
        """Return the (len(space),) representative of each new point, or -1 if it is in no bin.

        Args:
            space: The new points, normalized like the training table.
            monitor: Receives progress and is checked for cancellation.
        """
        if self.cell_size is None or self.bin_points is None or not isinstance(space, CoordinateSpace):
            return _find_nearest_targets(space, self.space, monitor)
        bins = GridBins.from_points(np.vstack([self.bin_points, space.points]), self.cell_size, monitor)
        bin_indices = bins.bin_indices[len(self.bin_points) :]
        return np.where(bin_indices < len(self.bin_points), bin_indices, -1)


def compute_exact_row_limit(space: MetricSpace) -> int:
    """Return the maximum number of rows that are clustered without binning or sampling.

    Args:
        space: The points, whose metric and feature count determine the limit.
    """
    if isinstance(space, CoordinateSpace) and is_euclidean(space):
        fraction = min(math.sqrt(MAX_EXACT_FEATURE_COUNT / space.points.shape[1]), 1)
        return max(int(MAX_EXACT_ROW_COUNT * fraction), MAX_MATRIX_ROW_COUNT)
    return space.limit_sample_size(MAX_MATRIX_ROW_COUNT)


def select_representatives(
    space: MetricSpace, bandwidth: float, kernel_cutoff: float, monitor: Monitor, *, allow_binning: bool
) -> RepresentativePoints:
    """Return the most accurate representation of a table whose clustering cost is bounded.

    Args:
        space: The rows of the table.
        bandwidth: In the unit of `space`.
        kernel_cutoff: Radius of the kernel's support, in bandwidths.
        monitor: Receives progress and is checked for cancellation.
        allow_binning: If False, a table above the exact row limit is always sampled.
    """
    row_limit = compute_exact_row_limit(space)
    if isinstance(space, CoordinateSpace) and is_euclidean(space):
        points = space.points
        if len(points) <= row_limit:
            bins = GridBins.from_points(points, 0, monitor)
            return _create_from_bins(points, bins, 0, monitor.create_subrange(1, 1))
        feature_ranges = np.ptp(points[sample_row_indices(len(points), 256)], axis=0)
        varying_feature_count = int(np.count_nonzero(feature_ranges))
        relative_size = (
            MIN_CELL_SIZES.get(max(varying_feature_count, 1), math.inf) if allow_binning else math.inf
        )
        pair_budget = MAX_BIN_PAIR_COUNT / TREE_OVERHEAD_PER_FEATURE ** min(
            max(varying_feature_count - 3, 0), 2
        )
        while relative_size <= MAX_CELL_SIZE:
            cell_size = relative_size * bandwidth
            bins = GridBins.from_points(points, cell_size, monitor.create_subrange(0, 0))
            pair_limit = pair_budget * (4 if relative_size == MAX_CELL_SIZE else 1)
            if (
                len(bins) <= row_limit
                or _estimate_pair_count(points, bins, kernel_cutoff * bandwidth) <= pair_limit
            ):
                return _create_from_bins(points, bins, cell_size, monitor)
            relative_size *= 2
    rows = sample_row_indices(len(space), row_limit)
    sample = space.select_rows(rows)
    assignments = _find_nearest_targets(space, sample, monitor) if len(rows) < len(space) else rows.copy()
    assignments[rows] = np.arange(len(rows))
    return RepresentativePoints(sample, np.ones(len(rows)), assignments, rows)


def _create_from_bins(
    points: Float64Array, bins: GridBins, cell_size: float, monitor: Monitor
) -> RepresentativePoints:
    centroids, weights = bins.compute_centroids(points, np.ones(len(points)))
    monitor.report_progress(0.5)
    rows = bins.find_central_points(points, centroids) if cell_size else bins.first_point_indices
    return RepresentativePoints(
        CoordinateSpace(centroids), weights, bins.bin_indices, rows, cell_size, points[rows]
    )


def _estimate_pair_count(points: Float64Array, bins: GridBins, max_distance: float) -> float:
    """Estimate, from a sample, the number of ordered pairs of bins within `max_distance`."""
    sampled_bins = sample_row_indices(len(bins), min(len(bins) // 64, 2048))
    sample = CoordinateSpace(points[bins.first_point_indices[sampled_bins]])
    pair_count = np.count_nonzero(sample.compute_distance_block(sample) <= max_distance) - len(sample)
    return float(pair_count * (len(bins) / len(sample)) ** 2)


def _find_nearest_targets(space: MetricSpace, targets: MetricSpace, monitor: Monitor) -> IntArray:
    if isinstance(targets, CoordinateSpace) and isinstance(space, CoordinateSpace) and is_euclidean(space):
        tree = SimdKdTree.from_points(targets.points, monitor)
        return find_nearest_neighbors(tree, space.points, monitor)[0]
    return space.find_nearest_targets(targets, monitor)
