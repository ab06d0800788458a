"""Data sets, estimator configurations and brute-force kernels that the estimator tests share."""

import numpy as np
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from segmentation.points import MeanShift, MedoidShift, QuickShift
from segmentation.points.estimators.kd_tree_queries import GAUSSIAN_CUTOFF

BLOB_CENTERS = [[0, 0], [7, 0], [3, 6]]
POINTS, TRUE_LABELS = make_blobs(400, centers=BLOB_CENTERS, random_state=0)
MODE_SEEKERS = [
    MeanShift(),
    MeanShift(kernel="epanechnikov"),
    MeanShift(kernel="flat"),
    QuickShift(),
    MedoidShift(),
]
# Kernel weight as a function of the squared distance in bandwidths.
KERNEL_PROFILES = {
    "gaussian": lambda squared_distances: (
        np.exp(-squared_distances / 2) * (squared_distances <= GAUSSIAN_CUTOFF**2)
    ),
    "epanechnikov": lambda squared_distances: np.maximum(1 - squared_distances, 0),
    "flat": lambda squared_distances: 1.0 * (squared_distances <= 1),
}


def create_point_cloud(seed, point_count, feature_count, offset):
    """Return (point_count, feature_count) normal points from `seed`, with `offset` added to odd rows."""
    points = np.random.default_rng(seed).normal(size=(point_count, feature_count))
    return points + offset * (np.arange(point_count) % 2)[:, None]


POINT_CLOUDS = st.builds(
    create_point_cloud,
    st.integers(0, 99),
    st.integers(1, 500),
    st.integers(1, 6),
    st.sampled_from([0, 5, 1e9]),
)
