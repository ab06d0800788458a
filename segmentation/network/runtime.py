"""Running ONNX graphs on the CPU. No other module imports ONNX Runtime."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from numpy.typing import NDArray

from segmentation.base.arrays import FloatArray
from segmentation.base.bands import NULL_MONITOR, Monitor

# ONNX Runtime reads this variable while it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

CANCEL_POLL_SECONDS = 0.02
FATAL_LOG_SEVERITY = 4


class GraphSession:
    """A loaded graph. Several threads may run it at once.

    Args:
        serialized_model: The result of `GraphBuilder.serialize_model`.
    """

    def __init__(self, serialized_model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_LOG_SEVERITY  # Errors are raised, and need not be printed too.
        # Each session has its own thread pool. Spinning threads would slow down the next session.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # It would reserve another large block for each input size.
        self._session = onnxruntime.InferenceSession(serialized_model, options, ["CPUExecutionProvider"])

    def run_graph(
        self, inputs: Mapping[str, NDArray[Any]], monitor: Monitor = NULL_MONITOR
    ) -> list[FloatArray]:
        """Return the outputs of the graph, in the order in which they were declared.

        Args:
            inputs: An array for each input, by name.
            monitor: Its cancellation stops the run after the current operator.
        """
        monitor.check_cancelled()
        options = onnxruntime.RunOptions()
        options.log_severity_level = FATAL_LOG_SEVERITY
        if monitor.cancel is None:
            return list(self._session.run(None, inputs, options))
        with ThreadPoolExecutor(1, "modeseek-network") as executor:
            future = executor.submit(self._session.run, None, inputs, options)
            while wait([future], CANCEL_POLL_SECONDS).not_done:
                options.terminate = monitor.cancel.is_set()
        monitor.check_cancelled()
        return list(future.result())
