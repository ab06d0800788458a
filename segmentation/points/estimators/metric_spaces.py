"""Point sets with a distance function, behind one interface for all metrics.

Distances are float32, computed in blocks of rows, in a unit near the spread of the data. Differences
are computed in float64, so accuracy does not depend on the distance from the origin.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.numerics.jit import compile_kernel
from segmentation.points.estimators.row_operations import run_bounded_bands

EUCLIDEAN, MANHATTAN, HALF_SQUARED_EUCLIDEAN = range(3)

# Number of distances per block, chosen so that a block fits in a core's private cache.
BLOCK_SIZE = 1 << 17
# Number of targets in the inner loop of the distance kernel, for the same reason.
TILE_SIZE = 256
# Distances are clipped to this, so that their float32 sums are finite.
MAX_DISTANCE = 1e30

# Maps a (block_row_count, target_count) block of distances to one result per row.
RowReduction = Callable[[FloatArray], NDArray[Any]]


class MetricSpace(ABC):
    """A finite set of points and a distance function."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def select_rows(self, rows: IntArray | slice) -> Self:
        """Return a subset of the points.

        Args:
            rows: Indices of the points, in the order of the result.
        """

    @abstractmethod
    def compute_distance_block(self, targets: Self) -> FloatArray:
        """Return the (len(self), len(targets)) float32 distances, in one call that cannot be cancelled.

        Args:
            targets: Points of the same type and metric.
        """

    @property
    @abstractmethod
    def pair_cost(self) -> float:
        """The work of one distance, in the unit of `run_bands`."""

    def limit_sample_size(self, sample_size: int) -> int:
        """Return a sample size that is reduced if the metric is expensive.

        Args:
            sample_size: The number of points that a compiled metric would allow.
        """
        return sample_size

    def cache_distances(self, monitor: Monitor) -> Self:
        """Return the same points, with all pairwise distances precomputed if the metric is expensive.

        Args:
            monitor: Receives progress and is checked for cancellation.
        """
        return self

    def drop_distance_matrix(self) -> Self:
        """Return the same points without any stored matrix. The result is valid only as `targets`."""
        return self

    def reduce_distances(self, targets: Self, reduction: RowReduction, monitor: Monitor) -> NDArray[Any]:
        """Reduce each row of the distance matrix, in parallel blocks, without storing the whole matrix.

        Args:
            targets: The points that form the columns.
            reduction: Applied to each block. Its results are concatenated along axis 0.
            monitor: Receives progress and is checked for cancellation.
        """
        rows_per_block = max(BLOCK_SIZE // len(targets), 4)

        def reduce_band(first_row: int, stop_row: int) -> NDArray[Any]:
            blocks = (
                self.select_rows(slice(row, min(row + rows_per_block, stop_row)))
                for row in range(first_row, stop_row, rows_per_block)
            )
            return np.concatenate([reduction(block.compute_distance_block(targets)) for block in blocks])

        row_cost = len(targets) * self.pair_cost
        return np.concatenate(run_bounded_bands(reduce_band, len(self), row_cost=row_cost, monitor=monitor))

    def compute_distance_matrix(self, targets: Self, monitor: Monitor) -> FloatArray:
        """Return the (len(self), len(targets)) float32 distances, computed in parallel.

        Args:
            targets: The points that form the columns.
            monitor: Receives progress and is checked for cancellation.
        """
        return self.reduce_distances(targets, lambda distances: distances, monitor)

    def find_nearest_targets(self, targets: Self, monitor: Monitor) -> IntArray:
        """Return the (len(self),) index of each point's nearest target, by brute force.

        Args:
            targets: The candidate points.
            monitor: Receives progress and is checked for cancellation.
        """
        return self.reduce_distances(targets, lambda distances: distances.argmin(axis=1), monitor)


@dataclass(frozen=True, eq=False)
class CoordinateSpace(MetricSpace):
    """Points under a compiled metric.

    Attributes:
        points: (point_count, feature_count) float64.
        metric: `EUCLIDEAN`, `MANHATTAN` or `HALF_SQUARED_EUCLIDEAN`.
    """

    points: Float64Array
    metric: int = EUCLIDEAN

    def __len__(self) -> int:
        return len(self.points)

    def select_rows(self, rows: IntArray | slice) -> Self:
        """Return a subset of the points.

        Args:
            rows: Indices of the points. A slice shares memory with this space.
        """
        points = self.points[rows] if isinstance(rows, slice) else self.points.take(rows, 0)
        return type(self)(points, self.metric)

    def compute_distance_block(self, targets: Self) -> FloatArray:
        """Return the (len(self), len(targets)) float32 distances.

        Args:
            targets: Points with the same features.
        """
        return _compute_distances(self.points, targets.tiles, len(targets), self.metric)

    @property
    def pair_cost(self) -> float:
        return float(0.5 + self.points.shape[1] / 8)

    @functools.cached_property
    def tiles(self) -> Float64Array:
        """The points as (tile_count, feature_count, TILE_SIZE), so that each feature is contiguous."""
        padded = np.zeros((len(self) + -len(self) % TILE_SIZE, self.points.shape[1]))
        padded[: len(self)] = self.points
        return np.ascontiguousarray(padded.reshape(-1, TILE_SIZE, padded.shape[1]).transpose(0, 2, 1))


@dataclass(frozen=True, eq=False)
class PrecomputedSpace(MetricSpace):
    """Points whose distances are read from a matrix.

    Attributes:
        matrix: 2-D float distances.
        matrix_indices: (point_count,) each point's row in `matrix`, or its column if it is a target.
        unit: Matrix entries are divided by this.
    """

    matrix: FloatArray
    matrix_indices: IntArray
    unit: float = 1.0

    def __len__(self) -> int:
        return len(self.matrix_indices)

    def select_rows(self, rows: IntArray | slice) -> Self:
        """Return a subset of the points that shares the matrix.

        Args:
            rows: Indices of the points.
        """
        return replace(self, matrix_indices=self.matrix_indices[rows])

    def compute_distance_block(self, targets: Self) -> FloatArray:
        """Return the (len(self), len(targets)) float32 distances.

        Args:
            targets: Points whose `matrix_indices` are columns of this space's matrix.
        """
        return _scale_distances(self.matrix[np.ix_(self.matrix_indices, targets.matrix_indices)], self.unit)

    @property
    def pair_cost(self) -> float:
        return 10

    def drop_distance_matrix(self) -> Self:
        """Return the same indices with an empty matrix."""
        return replace(self, matrix=np.empty((0, 0)))


@dataclass(frozen=True, eq=False)
class CallableMetricSpace(MetricSpace):
    """Points whose distances are computed by SciPy or by a user-defined function.

    Attributes:
        points: (point_count, feature_count) float64.
        pairwise_function: Maps (m, feature_count) and (n, feature_count) points to (m, n) distances.
        is_python_metric: Whether each distance requires a Python call.
        unit: Distances are divided by this.
        cache: The pairwise distances, if they have been precomputed.
    """

    points: Float64Array
    pairwise_function: Callable[[Float64Array, Float64Array], Float64Array]
    is_python_metric: bool
    unit: float = 1.0
    cache: PrecomputedSpace | None = None

    def __len__(self) -> int:
        return len(self.points)

    def select_rows(self, rows: IntArray | slice) -> Self:
        """Return a subset of the points that shares the cache.

        Args:
            rows: Indices of the points.
        """
        cache = None if self.cache is None else self.cache.select_rows(rows)
        return replace(self, points=self.points[rows], cache=cache)

    def compute_distance_block(self, targets: Self) -> FloatArray:
        """Return the (len(self), len(targets)) float32 distances.

        Args:
            targets: Points with the same features. If both spaces have a cache, it must be shared.

        Raises:
            InputError: The metric returned a negative or non-finite distance.
        """
        if self.cache is not None and targets.cache is not None:
            return self.cache.compute_distance_block(targets.cache)
        distances = self.pairwise_function(self.points, targets.points)
        # Rounding error makes formulas such as 1 - cos slightly negative.
        is_invalid = ~np.isfinite(distances) | (distances < -1e-6 * max(self.unit, 1))
        if is_invalid.any():
            raise InputError(
                f"metric must return a finite, non-negative distance, got {distances[is_invalid][0]}"
            )
        return _scale_distances(np.maximum(distances, 0), self.unit)

    @property
    def pair_cost(self) -> float:
        if self.cache is not None:
            return self.cache.pair_cost
        return 10_000 if self.is_python_metric else 10 + 2 * self.points.shape[1]

    def limit_sample_size(self, sample_size: int) -> int:
        """Return a sample size whose distance matrix is affordable.

        Args:
            sample_size: The number of points that a compiled metric would allow.
        """
        return min(sample_size // 4, 1000) if self.is_python_metric else min(sample_size, 4000)

    def cache_distances(self, monitor: Monitor) -> Self:
        """Return the same points, with all pairwise distances precomputed.

        Args:
            monitor: Receives progress and is checked for cancellation.
        """
        if self.cache is not None:
            return self
        matrix = self.compute_distance_matrix(self, monitor)
        return replace(self, cache=PrecomputedSpace(matrix, np.arange(len(self))))

    def drop_distance_matrix(self) -> Self:
        """Return the same points without the cache."""
        return replace(self, cache=None)


def _scale_distances(distances: FloatArray, unit: float) -> FloatArray:
    with np.errstate(over="ignore"):
        scaled = np.divide(distances, unit, dtype=np.float64)
    return np.minimum(scaled, MAX_DISTANCE, out=scaled).astype(np.float32, order="C")


@compile_kernel
def _compute_distances(
    points: Float64Array, tiles: Float64Array, target_count: int, metric: int
) -> FloatArray:
    matrix = np.empty((len(points), target_count), np.float32)
    sums = np.empty(TILE_SIZE)
    for tile in range(len(tiles)):
        tile_length = min(TILE_SIZE, target_count - tile * TILE_SIZE)
        for row in range(len(points)):
            for target in range(tile_length):
                sums[target] = 0
            for axis in range(points.shape[1]):
                coordinate = points[row, axis]
                if metric == MANHATTAN:
                    for target in range(tile_length):
                        sums[target] += abs(tiles[tile, axis, target] - coordinate)
                else:
                    for target in range(tile_length):
                        difference = tiles[tile, axis, target] - coordinate
                        sums[target] += difference * difference
            distances = matrix[row, tile * TILE_SIZE :]
            if metric == EUCLIDEAN:
                for target in range(tile_length):
                    distances[target] = min(math.sqrt(sums[target]), MAX_DISTANCE)
            else:
                factor = 0.5 if metric == HALF_SQUARED_EUCLIDEAN else 1.0
                for target in range(tile_length):
                    distances[target] = min(factor * sums[target], MAX_DISTANCE)
    return matrix
