"""The worker process that runs clustering."""

import threading

import pytest

from segmentation import CancelledError, InputError
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.points.worker import WorkerProcess
from tests.support.point_tables import generate_dataset


def block_forever(monitor):
    """Report progress once, then ignore cancellation, as scikit-learn's methods do."""
    monitor.report_progress(0.5)
    threading.Event().wait()


def test_worker_kills_uncancellable_call_and_restarts():
    worker = WorkerProcess()
    cancel_event = threading.Event()
    points = generate_dataset("Blobs", 200).points
    function_path = "segmentation.points.fitting:cluster"
    try:
        monitor = Monitor(lambda progress: progress and cancel_event.set(), cancel_event)
        with pytest.raises(CancelledError):
            worker.call_function(f"{__name__}:block_forever", monitor=monitor)
        result = worker.call_function(function_path, points, "kmeans", {"clusters": 3}, monitor=NULL_MONITOR)
        assert len(result.cluster_sizes) == 3
        with pytest.raises(InputError, match="method must be"):
            worker.call_function(function_path, points, "unknown", monitor=NULL_MONITOR)
    finally:
        worker.kill_process()
