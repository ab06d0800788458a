"""The interface of mask tracking backends."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.selection.backend import DEFAULT_SELECTION_BACKEND, SELECTION_BACKENDS
from tracking.box_tracker.state import State

MASK_TRACKING_BACKENDS = {
    "optical_flow": "tracking.mask_tracker.optical_flow.tracker:OpticalFlowBackend",
    "neural": "tracking.mask_tracker.neural.backend:NeuralTrackingBackend",
}
DEFAULT_MASK_TRACKING_BACKEND = "optical_flow"


def get_selection_backend(backend: str) -> str:
    """Return the key of `SELECTION_BACKENDS` that turns clicks and boxes into a backend's first masks.

    Args:
        backend: A key of `MASK_TRACKING_BACKENDS`.
    """
    return backend if backend in SELECTION_BACKENDS else DEFAULT_SELECTION_BACKEND


class MaskEstimate(NamedTuple):
    """A backend's output for one frame.

    Attributes:
        mask: The target's pixels, trimmed to their bounding box, which has no area if there are none.
        confidence: From 0 to 1 if the mask, and not the box tracker, decides whether and where the target
            is visible. Otherwise None.
    """

    mask: MaskPatch
    confidence: float | None = None


class MaskPropagator(Protocol):
    """Segments one target in consecutive frames, forwards or backwards.

    Attributes:
        lookahead_frame_count: The number of later frames that `propagate_mask` can use.
    """

    lookahead_frame_count: int

    def propagate_mask(
        self, frame: UInt8Array, state: State, upcoming: Sequence[tuple[UInt8Array, State]]
    ) -> MaskEstimate:
        """Segment the target in the next frame.

        Args:
            frame: (H, W, 3) uint8 RGB, of the same size as the first frame.
            state: The box tracker's result in `frame`.
            upcoming: The frames that the next calls will receive, and their states. It may be empty.
        """

    def restrict_mask(self, mask: MaskPatch) -> None:
        """Take note that other targets won some pixels of the latest mask.

        Args:
            mask: The pixels that remain.
        """


class MaskTrackingBackend(Protocol):
    """A mask tracking algorithm. Its class is listed in `MASK_TRACKING_BACKENDS` and takes no arguments."""

    def start_track(
        self, frame: UInt8Array, mask: MaskPatch, state: State, monitor: Monitor
    ) -> MaskPropagator:
        """Return a propagator for one target.

        Args:
            frame: (H, W, 3) uint8 RGB first frame.
            mask: The target's pixels, not empty and trimmed to their bounding box.
            state: The box tracker's initial state.
            monitor: Can cancel this call and those of the propagator.
        """
