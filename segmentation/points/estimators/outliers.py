"""The outlier score of all four estimators.

A point's k-distance is the approximate distance to its fifth nearest neighbor in a bounded sample. Its
score is the k-distance divided by a robust threshold, estimated from all points or from its cluster.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.simd import LANE_COUNT, broadcast_scalar, load_vector, select_lanes, store_vector
from segmentation.points.estimators.metric_spaces import MetricSpace
from segmentation.points.estimators.row_operations import sample_row_indices

# A larger sample lets smaller groups count as inliers, and increases the time per point.
REFERENCE_SAMPLE_SIZE = 2048
# The k of the k-distance. A distant group of at most this many reference points consists of outliers.
NEIGHBOR_RANK = 5
# The threshold is this many median absolute deviations (MAD) above the median. Lower values flag the
# tails of clusters.
THRESHOLD_MAD_COUNT = 12
# Lower bound of the MAD as a fraction of the median, since evenly spaced points have a MAD of 0.
MIN_RELATIVE_MAD = 0.1
# A cluster with at least this many points, and this fraction of all points, may have a higher threshold.
MIN_CLUSTER_SIZE = 15
MIN_CLUSTER_FRACTION = 0.05
# Maximum number of k-distances from which a threshold is estimated.
THRESHOLD_SAMPLE_SIZE = 8192


@dataclass(frozen=True, eq=False)
class ReferenceSample:
    """The sample in which k-distances are measured.

    Attributes:
        space: The sampled points, in random order.
    """

    space: MetricSpace

    @classmethod
    def from_space(cls, space: MetricSpace) -> Self:
        """Draw a reproducible sample.

        Args:
            space: The training points.
        """
        rows = sample_row_indices(len(space), space.limit_sample_size(REFERENCE_SAMPLE_SIZE))
        # Shuffle, so that a periodic row order cannot put all of a point's neighbors in one SIMD lane.
        return cls(space.select_rows(np.random.default_rng(0).permutation(rows)))

    def drop_distance_matrix(self) -> Self:
        """Return the sample without any distance matrix, which a fitted estimator should not retain."""
        return type(self)(self.space.drop_distance_matrix())

    def compute_k_distances(self, space: MetricSpace, monitor: Monitor) -> FloatArray:
        """Return the (len(space),) float32 k-distances, in the unit of `space`.

        Args:
            space: The query points.
            monitor: Receives progress and is checked for cancellation.
        """
        rank = min(NEIGHBOR_RANK, math.isqrt(len(self.space) - 1))
        return space.reduce_distances(
            self.space, lambda distances: _estimate_kth_smallest(distances, rank), monitor
        )


def compute_outlier_thresholds(k_distances: FloatArray, labels: IntArray, cluster_count: int) -> Float64Array:
    """Return, for each cluster, the positive k-distance whose outlier score is 1.

    Args:
        k_distances: (row_count,) from `ReferenceSample.compute_k_distances`.
        labels: (row_count,) cluster of each row, in `range(cluster_count)`.
        cluster_count: Length of the result.
    """
    sizes = np.bincount(labels, minlength=cluster_count)
    thresholds = np.full(len(sizes), _estimate_threshold(k_distances))
    for cluster in np.flatnonzero(sizes >= max(MIN_CLUSTER_SIZE, MIN_CLUSTER_FRACTION * len(labels))):
        thresholds[cluster] = max(thresholds[cluster], _estimate_threshold(k_distances[labels == cluster]))
    return np.where(thresholds > 0, thresholds, 1)


def _estimate_threshold(k_distances: FloatArray) -> float:
    sample = k_distances[:: 1 + len(k_distances) // THRESHOLD_SAMPLE_SIZE].astype(np.float64)
    # If most points are duplicates, the median is 0 and gives no scale, so the mean is used.
    center = float(np.median(sample)) or float(k_distances.mean(dtype=np.float64))
    deviation = float(np.median(np.abs(sample - center)))
    return center + THRESHOLD_MAD_COUNT * max(deviation, MIN_RELATIVE_MAD * center)


@compile_kernel
def _estimate_kth_smallest(distances: FloatArray, rank: int) -> FloatArray:
    """Return, for each row, the order statistic of 0-based `rank` among its per-lane minima.

    That approximates the same order statistic of the row, without sorting it.
    """
    row_count, column_count = distances.shape
    estimates = np.empty(row_count, np.float32)
    lane_minima = np.empty(LANE_COUNT, np.float32)
    vector_stop = column_count - column_count % LANE_COUNT
    for row in range(row_count):
        minima = broadcast_scalar(math.inf)
        for column in range(0, vector_stop, LANE_COUNT):
            block = load_vector(distances, (row, column))
            minima = select_lanes(block < minima, block, minima)
        store_vector(lane_minima, (0,), minima)
        for lane in range(column_count - vector_stop):
            lane_minima[lane] = min(lane_minima[lane], distances[row, vector_stop + lane])
        estimates[row] = math.inf
        for lane in range(LANE_COUNT):
            not_greater_count = 0
            for other_lane in range(LANE_COUNT):
                not_greater_count += lane_minima[other_lane] <= lane_minima[lane]
            estimates[row] = min(estimates[row], lane_minima[lane] if not_greater_count > rank else math.inf)
    return estimates
