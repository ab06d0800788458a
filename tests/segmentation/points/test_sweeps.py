"""Parameter sweeps."""

import numpy as np

from segmentation.points.sweeps import sweep_parameter
from tests.support.point_tables import generate_dataset

BLOBS = generate_dataset("Blobs", 200)


def test_sweep_silhouette_peaks_at_true_cluster_count():
    count_sweep = sweep_parameter(BLOBS.points, "kmedoids")
    assert count_sweep.values[np.nanargmax(count_sweep.silhouettes)] == 4
    assert count_sweep.costs[0] > count_sweep.costs[3] > count_sweep.costs[-1]
    bandwidth_sweep = sweep_parameter(BLOBS.points, "quickshift")
    assert (
        bandwidth_sweep.cluster_counts[0]
        > bandwidth_sweep.cluster_counts[np.nanargmax(bandwidth_sweep.silhouettes)]
        == 4
    )
    assert bandwidth_sweep.cluster_counts[-1] == 1
