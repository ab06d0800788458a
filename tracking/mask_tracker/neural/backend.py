"""The neural backend's entry point. It can be imported where ONNX Runtime is not installed."""

import functools

from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.network.model_file import check_runtime_installed
from tracking.box_tracker.state import State
from tracking.mask_tracker.backend import MaskPropagator


class NeuralTrackingBackend:
    """The `MaskTrackingBackend` named "neural"."""

    def start_track(
        self, frame: UInt8Array, mask: MaskPatch, state: State, monitor: Monitor
    ) -> MaskPropagator:
        """Encode the first frame's memory, and return a propagator for one target.

        Args:
            frame: (H, W, 3) uint8 RGB first frame.
            mask: The target's pixels, not empty and trimmed to their bounding box.
            state: The box tracker's initial state.
            monitor: Can cancel this call and those of the propagator.

        Raises:
            ModelUnavailableError: The model is not installed or is damaged.
        """
        check_runtime_installed()
        from tracking.mask_tracker.neural.propagator import NeuralPropagator
        from tracking.mask_tracker.neural.segmenter import MemorySegmenter

        return NeuralPropagator(frame, mask, state, functools.partial(MemorySegmenter, monitor=monitor))
