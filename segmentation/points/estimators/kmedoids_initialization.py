"""Initialization methods for k-medoids. Each returns the indices of `medoid_count` distinct points."""

import math
from collections.abc import Callable

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.numerics.kmeans import run_kmeans
from segmentation.points.estimators.metric_spaces import CoordinateSpace, MetricSpace
from segmentation.points.estimators.outliers import ReferenceSample
from segmentation.points.estimators.row_operations import sample_row_indices

KMEANS_ITERATION_COUNT = 15
# For k-means, points without coordinates are embedded as their distances to this many landmarks.
LANDMARK_COUNT = 32


def _initialize_randomly(
    space: MetricSpace, medoid_count: int, rng: np.random.Generator, monitor: Monitor
) -> IntArray:
    return sample_row_indices(len(space), medoid_count, rng)


def _initialize_plus_plus(
    space: MetricSpace, medoid_count: int, rng: np.random.Generator, monitor: Monitor
) -> IntArray:
    """Greedy k-medoids++: candidates are drawn with probability proportional to their medoid distance."""
    candidate_count = 2 + int(math.log(medoid_count))

    def propose_candidates(min_distances: FloatArray) -> IntArray:
        weights = min_distances.astype(np.float64)
        return rng.choice(len(space), candidate_count, p=weights / weights.sum())

    return _select_greedily(space, int(rng.integers(len(space))), medoid_count, propose_candidates, monitor)


def _initialize_by_density(
    space: MetricSpace, medoid_count: int, rng: np.random.Generator, monitor: Monitor
) -> IntArray:
    """Select the densest point, and then repeatedly the point that maximizes density × medoid distance."""
    reference_sample = ReferenceSample.from_space(space)
    k_distances = reference_sample.compute_k_distances(space, monitor.create_subrange(0, 0.5)).astype(
        np.float64
    )
    density = 1 / (k_distances + (0.1 * k_distances.mean() or 1))

    def propose_candidates(min_distances: FloatArray) -> IntArray:
        return np.array([np.argmax(density * min_distances)])

    first_medoid = int(density.argmax())
    return _select_greedily(
        space, first_medoid, medoid_count, propose_candidates, monitor.create_subrange(0.5, 1)
    )


def _initialize_by_kmeans(
    space: MetricSpace, medoid_count: int, rng: np.random.Generator, monitor: Monitor
) -> IntArray:
    """Select the points nearest to the k-means centers."""
    seeds = _initialize_plus_plus(space, medoid_count, rng, monitor.create_subrange(0, 0.5))
    if isinstance(space, CoordinateSpace):
        points = np.clip(space.points, -1e15, 1e15)
    else:
        landmarks = space.select_rows(sample_row_indices(len(space), LANDMARK_COUNT, rng))
        landmark_distances = space.compute_distance_matrix(landmarks, monitor.create_subrange(0.5, 0.5))
        points = np.minimum(landmark_distances, 1e15).astype(np.float64)
    channels = points.T.astype(np.float32)
    centers = points[seeds].astype(np.float32, order="C")
    for step_monitor in monitor.create_subrange(0.5, 1).split_range(KMEANS_ITERATION_COUNT):
        centers = run_kmeans(channels, centers, np.ones(len(points)), 1)[0]
        step_monitor.report_progress(1)
    center_space = CoordinateSpace(centers.astype(np.float64))
    medoids: list[int] = []
    for distances in center_space.compute_distance_matrix(
        CoordinateSpace(points), monitor.create_subrange(1, 1)
    ):
        distances[medoids] = np.inf
        medoids.append(int(distances.argmin()))
    return np.array(medoids)


def _select_greedily(
    space: MetricSpace,
    first_medoid: int,
    medoid_count: int,
    propose_candidates: Callable[[FloatArray], IntArray],
    monitor: Monitor,
) -> IntArray:
    """Repeatedly add the candidate with the lowest loss.

    `propose_candidates` receives each point's distance to its nearest medoid so far.
    """
    medoids: list[int] = []
    min_distances = np.full(len(space), np.inf, np.float32)
    candidates = np.array([first_medoid])
    for step_monitor in monitor.split_range(medoid_count):
        candidate_distances = space.select_rows(candidates).compute_distance_matrix(space, step_monitor)
        updated_distances = np.minimum(candidate_distances, min_distances)
        best_index = updated_distances.sum(axis=1, dtype=np.float64).argmin()
        medoids.append(int(candidates[best_index]))
        min_distances = updated_distances[best_index]
        min_distances[medoids] = 0
        if min_distances.any():
            candidates = propose_candidates(min_distances)
        else:
            # Every remaining point duplicates a medoid, so any unused index is equivalent.
            candidates = np.setdiff1d(np.arange(medoid_count), medoids)[:1]
    return np.array(medoids)


INITIALIZERS = {
    "++": _initialize_plus_plus,
    "random": _initialize_randomly,
    "density": _initialize_by_density,
    "kmeans": _initialize_by_kmeans,
}
