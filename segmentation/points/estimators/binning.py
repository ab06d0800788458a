"""Grouping of points by the cells of a regular grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.bands import Monitor
from segmentation.numerics.jit import compile_kernel
from segmentation.points.estimators.row_operations import find_group_argmax

# Number of coordinates that are hashed between cancellation checks.
CHUNK_SIZE = 1 << 20


@dataclass(frozen=True, eq=False)
class GridBins:
    """The non-empty cells of a grid, numbered in order of first occurrence.

    Attributes:
        bin_indices: (point_count,) int32 bin of each point.
        first_point_indices: (bin_count,) int32 index of each bin's first point.
    """

    bin_indices: IntArray
    first_point_indices: IntArray

    @classmethod
    def from_points(cls, points: Float64Array, cell_size: float, monitor: Monitor) -> Self:
        """Assign each point to its grid cell.

        Args:
            points: (point_count, feature_count) float64.
            cell_size: Side length in the unit of `points`. With 0, only identical points share a bin.
            monitor: Receives progress and is checked for cancellation.
        """
        hash_table = np.full(1 << (2 * len(points)).bit_length(), -1, np.int32)
        bin_indices = np.empty(len(points), np.int32)
        first_point_indices = np.empty(len(points), np.int32)
        keys = np.empty(points.shape)
        bin_count = 0
        rows_per_chunk = max(CHUNK_SIZE // points.shape[1], 1)
        for first_row in range(0, len(points), rows_per_chunk):
            rows = slice(first_row, min(first_row + rows_per_chunk, len(points)))
            # Adding 0 converts -0.0, whose bit pattern differs, to 0.0.
            np.add(np.floor(points[rows] / cell_size) if cell_size else points[rows], 0.0, out=keys[rows])
            bin_count = _assign_bins(
                keys.view(np.uint64),
                hash_table,
                bin_indices,
                first_point_indices,
                bin_count,
                first_row,
                rows.stop,
            )
            monitor.report_progress(rows.stop / len(points))
        return cls(bin_indices, first_point_indices[:bin_count])

    def __len__(self) -> int:
        return len(self.first_point_indices)

    def compute_centroids(
        self, points: Float64Array, weights: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Return the (bin_count, feature_count) weighted means and the (bin_count,) total weights.

        Args:
            points: (point_count, feature_count) float64, the points that were binned.
            weights: (point_count,) positive float64.
        """
        return _compute_centroids(points, weights, self.bin_indices, self.first_point_indices)

    def find_central_points(self, points: Float64Array, centroids: Float64Array) -> IntArray:
        """Return the (bin_count,) index of the point in each bin that is nearest to its centroid.

        Args:
            points: (point_count, feature_count) float64, the points that were binned.
            centroids: (bin_count, feature_count) from `compute_centroids`.
        """
        offsets = points - centroids.take(self.bin_indices, axis=0)
        return find_group_argmax(self.bin_indices, -np.einsum("ij,ij->i", offsets, offsets))


@compile_kernel
def _assign_bins(
    keys: NDArray[np.uint64],
    hash_table: IntArray,
    bin_indices: IntArray,
    first_point_indices: IntArray,
    bin_count: int,
    first_row: int,
    stop_row: int,
) -> int:
    """Look up or insert each row in a hash table with linear probing. Return the new bin count."""
    slot_mask = len(hash_table) - 1
    for row in range(first_row, stop_row):
        hash_value = np.uint64(0)
        for axis in range(keys.shape[1]):
            # An integer-valued float has only high bits set, so fold them down before multiplying.
            hash_value ^= keys[row, axis]
            hash_value = (hash_value ^ (hash_value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(hash_value >> np.uint64(32)) & slot_mask
        while hash_table[slot] >= 0:
            stored_row = first_point_indices[hash_table[slot]]
            is_equal = True
            for axis in range(keys.shape[1]):
                is_equal &= keys[stored_row, axis] == keys[row, axis]
            if is_equal:
                break
            slot = (slot + 1) & slot_mask
        if hash_table[slot] < 0:
            hash_table[slot] = bin_count
            first_point_indices[bin_count] = row
            bin_count += 1
        bin_indices[row] = hash_table[slot]
    return bin_count


@compile_kernel
def _compute_centroids(
    points: Float64Array, weights: Float64Array, bin_indices: IntArray, first_point_indices: IntArray
) -> tuple[Float64Array, Float64Array]:
    # Summing offsets from each bin's first point makes the mean of identical points exact.
    means = np.zeros((len(first_point_indices), points.shape[1]))
    total_weights = np.zeros(len(first_point_indices))
    for row in range(len(points)):
        bin_index = bin_indices[row]
        first_row = first_point_indices[bin_index]
        total_weights[bin_index] += weights[row]
        for axis in range(points.shape[1]):
            means[bin_index, axis] += weights[row] * (points[row, axis] - points[first_row, axis])
    for bin_index in range(len(first_point_indices)):
        first_row = first_point_indices[bin_index]
        for axis in range(points.shape[1]):
            means[bin_index, axis] = (
                points[first_row, axis] + means[bin_index, axis] / total_weights[bin_index]
            )
    return means, total_weights
