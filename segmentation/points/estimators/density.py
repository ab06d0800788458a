"""Gaussian kernel density estimates of weighted points, with the queries that mode seeking needs.

Distances are in units of the Gaussian's standard deviation, sigma. Euclidean points use a k-d tree,
and all other metrics use a distance matrix.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.numerics.union_find import find_all_roots, relabel_sequentially
from segmentation.points.estimators.kd_tree import MAX_OFFSET, SimdKdTree
from segmentation.points.estimators.kd_tree_queries import (
    GAUSSIAN_CUTOFF,
    ExcludedKeyRange,
    KernelWindows,
    find_nearest_neighbors,
)
from segmentation.points.estimators.metric_spaces import EUCLIDEAN, CoordinateSpace, MetricSpace

# Number of distance matrix rows that are processed between cancellation checks.
ROWS_PER_BLOCK = 128


class DensityEstimator(ABC):
    """A Gaussian kernel density estimate with sigma 1.

    Attributes:
        weights: (point_count,) float64 weight of each point.
    """

    weights: Float64Array

    def __len__(self) -> int:
        return len(self.weights)

    def sum_weights(self, labels: IntArray) -> Float64Array:
        """Return the (label_count,) total weight of each label.

        Args:
            labels: (point_count,) non-negative label of each point.
        """
        return np.asarray(np.bincount(labels, self.weights), np.float64)

    @abstractmethod
    def select_rows(self, rows: IntArray, weights: Float64Array, monitor: Monitor) -> Self:
        """Return the estimator of a subset of the points.

        Args:
            rows: (n,) indices of the points.
            weights: (n,) their new weights.
            monitor: Checked for cancellation.
        """

    @abstractmethod
    def compute_density(self, monitor: Monitor) -> Float64Array:
        """Return the (point_count,) sum of weight × exp(-d² / 2) at each point.

        Args:
            monitor: Receives progress and is checked for cancellation.
        """

    @abstractmethod
    def compute_midpoint_density(
        self, sources: IntArray, targets: IntArray, monitor: Monitor
    ) -> Float64Array:
        """Return the (edge_count,) density at the midpoint of each pair of points.

        Args:
            sources: (edge_count,) index of each pair's first point.
            targets: (edge_count,) index of each pair's second point.
            monitor: Receives progress and is checked for cancellation.
        """

    @abstractmethod
    def find_neighbors(
        self, excluded: ExcludedKeyRange, max_distance: float, monitor: Monitor
    ) -> tuple[IntArray, Float64Array]:
        """Return each point's nearest eligible neighbor and its distance; -1 and infinity if it has none.

        Args:
            excluded: Neighbors that are not eligible.
            max_distance: Inclusive search radius, in sigmas.
            monitor: Receives progress and is checked for cancellation.
        """

    @abstractmethod
    def find_weighted_medoids(self, monitor: Monitor) -> IntArray:
        """Return, for each point i, the j that minimizes the sum over k of weight(k) K(i, k) d(j, k)².

        Args:
            monitor: Receives progress and is checked for cancellation.
        """


def create_denser_filter(density: Float64Array) -> ExcludedKeyRange:
    """Return a filter that admits only denser neighbors. As on pixels, a higher index wins a tie.

    Args:
        density: (point_count,) density at each point.
    """
    ranks = np.empty(len(density), np.int32)
    ranks[np.argsort(density, kind="stable")] = np.arange(len(density))
    return ExcludedKeyRange(ranks, np.zeros_like(ranks), ranks)


def label_trees(parents: IntArray) -> tuple[IntArray, IntArray]:
    """Return the (node_count,) tree label of each node of a forest, and the (tree_count,) roots.

    Args:
        parents: (node_count,) parent of each node. A root has itself or -1.
    """
    node_roots = find_all_roots(np.where(parents < 0, np.arange(len(parents)), parents).astype(np.int32))
    labels = relabel_sequentially(node_roots)
    tree_roots = np.empty(labels.max() + 1, np.int32)
    tree_roots[labels] = node_roots
    return labels, tree_roots


def is_euclidean(space: MetricSpace) -> bool:
    """Return whether a k-d tree can answer queries on a space.

    Args:
        space: The points and their metric.
    """
    return isinstance(space, CoordinateSpace) and space.metric == EUCLIDEAN


def create_density_estimator(
    space: MetricSpace, weights: Float64Array, sigma: float, monitor: Monitor
) -> DensityEstimator:
    """Return the density estimator that suits the metric, with distances divided by `sigma`.

    Args:
        space: The points and their metric.
        weights: (point_count,) float64 weight of each point.
        sigma: The Gaussian's standard deviation, in the unit of `space`.
        monitor: Receives progress and is checked for cancellation.
    """
    if isinstance(space, CoordinateSpace) and is_euclidean(space):
        return TreeDensityEstimator.from_points(space.points / sigma, weights, monitor)
    distances = np.minimum(space.compute_distance_matrix(space, monitor), min(MAX_OFFSET * sigma, 1e30))
    distances /= np.float32(max(sigma, 1e-30))
    np.fill_diagonal(distances, 0)
    return MatrixDensityEstimator(np.square(distances, out=distances), weights)


@dataclass(frozen=True, eq=False)
class TreeDensityEstimator(DensityEstimator):
    """Answers queries on Euclidean points with a k-d tree.

    Attributes:
        points: (point_count, feature_count) float64, in sigmas.
        weights: (point_count,) float64.
        tree: The tree of `points`.
    """

    points: Float64Array
    weights: Float64Array
    tree: SimdKdTree

    @classmethod
    def from_points(cls, points: Float64Array, weights: Float64Array, monitor: Monitor) -> Self:
        """Build the tree and the estimator.

        Args:
            points: (point_count, feature_count) float64, in sigmas.
            weights: (point_count,) float64.
            monitor: Checked for cancellation.
        """
        return cls(points, weights, SimdKdTree.from_points(points, monitor))

    def select_rows(self, rows: IntArray, weights: Float64Array, monitor: Monitor) -> Self:
        """Return the estimator of a subset of the points.

        Args:
            rows: (n,) indices of the points.
            weights: (n,) their new weights.
            monitor: Checked for cancellation.
        """
        return self.from_points(self.points[rows], weights, monitor)

    def compute_density(self, monitor: Monitor) -> Float64Array:
        """Return the (point_count,) sum of weight × exp(-d² / 2) at each point.

        Args:
            monitor: Receives progress and is checked for cancellation.
        """
        return self._create_windows().shift_points(self.points, monitor)[1]

    def compute_midpoint_density(
        self, sources: IntArray, targets: IntArray, monitor: Monitor
    ) -> Float64Array:
        """Return the (edge_count,) density at the midpoint of each pair of points.

        Args:
            sources: (edge_count,) index of each pair's first point.
            targets: (edge_count,) index of each pair's second point.
            monitor: Receives progress and is checked for cancellation.
        """
        midpoints = (self.points[sources] + self.points[targets]) / 2
        return self._create_windows().shift_points(midpoints, monitor)[1]

    def find_neighbors(
        self, excluded: ExcludedKeyRange, max_distance: float, monitor: Monitor
    ) -> tuple[IntArray, Float64Array]:
        """Return each point's nearest eligible neighbor and its distance; -1 and infinity if it has none.

        Args:
            excluded: Neighbors that are not eligible.
            max_distance: Inclusive search radius, in sigmas.
            monitor: Receives progress and is checked for cancellation.
        """
        return find_nearest_neighbors(self.tree, self.points, monitor, excluded, max_distance)

    def find_weighted_medoids(self, monitor: Monitor) -> IntArray:
        """Return, for each point i, the j that minimizes the sum over k of weight(k) K(i, k) d(j, k)².

        Args:
            monitor: Receives progress and is checked for cancellation.
        """
        # For squared Euclidean distances, the minimizer is the point nearest to the weighted mean.
        means = self._create_windows().shift_points(self.points, monitor.create_subrange(0, 0.8))[0]
        return find_nearest_neighbors(self.tree, means, monitor.create_subrange(0.8, 1))[0]

    def _create_windows(self) -> KernelWindows:
        return KernelWindows.from_tree(self.tree, self.weights)


@dataclass(frozen=True, eq=False)
class MatrixDensityEstimator(DensityEstimator):
    """Answers queries under any metric from the full distance matrix.

    Attributes:
        squared_distances: (point_count, point_count) float32, in squared sigmas.
        weights: (point_count,) float64.
    """

    squared_distances: FloatArray
    weights: Float64Array

    def select_rows(self, rows: IntArray, weights: Float64Array, monitor: Monitor) -> Self:
        """Return the estimator of a subset of the points.

        Args:
            rows: (n,) indices of the points.
            weights: (n,) their new weights.
            monitor: Checked for cancellation.
        """
        return type(self)(self.squared_distances[np.ix_(rows, rows)], weights)

    def compute_density(self, monitor: Monitor) -> Float64Array:
        """Return the (point_count,) sum of weight × exp(-d² / 2) at each point.

        Args:
            monitor: Receives progress and is checked for cancellation.
        """
        indices = np.arange(len(self))
        return self.compute_midpoint_density(indices, indices, monitor)

    def compute_midpoint_density(
        self, sources: IntArray, targets: IntArray, monitor: Monitor
    ) -> Float64Array:
        """Return the (edge_count,) density at the midpoint of each pair of points.

        Args:
            sources: (edge_count,) index of each pair's first point.
            targets: (edge_count,) index of each pair's second point.
            monitor: Receives progress and is checked for cancellation.
        """
        density = np.empty(len(sources))
        matrix = self.squared_distances
        for rows in _iterate_row_blocks(len(sources), monitor):
            source, target = sources[rows], targets[rows]
            # Apollonius's theorem gives the distances to a midpoint without its coordinates.
            squared_distances = (matrix[source] + matrix[target]) / 2 - matrix[source, target, np.newaxis] / 4
            density[rows] = self._evaluate_kernel(np.maximum(squared_distances, 0)).sum(axis=1)
        return density

    def find_neighbors(
        self, excluded: ExcludedKeyRange, max_distance: float, monitor: Monitor
    ) -> tuple[IntArray, Float64Array]:
        """Return each point's nearest eligible neighbor and its distance; -1 and infinity if it has none.

        Args:
            excluded: Neighbors that are not eligible.
            max_distance: Inclusive search radius, in sigmas.
            monitor: Receives progress and is checked for cancellation.
        """
        neighbors = np.empty(len(self), np.int32)
        distances = np.empty(len(self))
        for rows in _iterate_row_blocks(len(self), monitor):
            low, high = excluded.low[rows, np.newaxis], excluded.high[rows, np.newaxis]
            is_excluded = (excluded.keys >= low) & (excluded.keys <= high)
            block = self.squared_distances[rows]
            block = np.where(is_excluded | (block > max_distance**2), math.inf, block)
            neighbors[rows] = block.argmin(axis=1)
            distances[rows] = np.sqrt(block.min(axis=1))
        return np.where(distances < math.inf, neighbors, -1), distances

    def find_weighted_medoids(self, monitor: Monitor) -> IntArray:
        """Return, for each point i, the j that minimizes the sum over k of weight(k) K(i, k) d(j, k)².

        Args:
            monitor: Receives progress and is checked for cancellation.
        """
        medoids = np.empty(len(self), np.int32)
        matrix = self.squared_distances.astype(np.float64)
        for rows in _iterate_row_blocks(len(self), monitor):
            medoids[rows] = (self._evaluate_kernel(self.squared_distances[rows]) @ matrix.T).argmin(axis=1)
        return medoids

    def _evaluate_kernel(self, squared_distances: FloatArray) -> Float64Array:
        limit = GAUSSIAN_CUTOFF**2
        gaussian = np.exp(np.minimum(squared_distances, limit) / -2)
        return np.asarray(gaussian * (squared_distances <= limit) * self.weights)


def _iterate_row_blocks(row_count: int, monitor: Monitor) -> Iterator[slice]:
    for first_row in range(0, row_count, ROWS_PER_BLOCK):
        monitor.report_progress(first_row / row_count)
        yield slice(first_row, first_row + ROWS_PER_BLOCK)
