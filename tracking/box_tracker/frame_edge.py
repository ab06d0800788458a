"""Decides whether a target that crosses the frame's edge can still be measured."""

from enum import Enum, auto

import numpy as np

from segmentation.base.arrays import Float64Array
from tracking.box_tracker.window import Pose

# The measured center lags as more of the target is cut off. These are fractions of its box beyond the edge,
# in excess of the least so far: from the first a moving target is not reported, from the second a resting
# one is flagged, and from the third the target has left.
MAX_MOVING_OVERHANG = 0.08
MAX_RESTING_OVERHANG = 0.2
EXIT_OVERHANG = 0.45
# A target is moving out from this speed, in box sizes per frame.
MIN_OUTWARD_SPEED = 0.02


class EdgeStatus(Enum):
    """How the frame's edge affects a measurement."""

    CLEAR = auto()
    CUT_OFF = auto()
    LEAVING = auto()
    OUTSIDE = auto()


class FrameEdgeMonitor:
    """Follows one target's overhang. A target that was marked partly outside is measured as it was marked.

    Args:
        frame_shape: (H, W, ...).
        pose: The target's first pose.
    """

    def __init__(self, frame_shape: tuple[int, ...], pose: Pose) -> None:
        self._frame_shape = frame_shape
        self._least_overhang = np.abs(pose.compute_overhang(frame_shape))

    def classify_pose(self, pose: Pose, velocity: Float64Array) -> EdgeStatus:
        """Return the status of the target's next pose.

        Args:
            pose: The measured pose, or the extrapolated one of a lost target.
            velocity: (2,) x and y, in pixels per frame.
        """
        overhang = pose.compute_overhang(self._frame_shape)
        if not overhang.any():
            self._least_overhang[:] = 0
            return EdgeStatus.CLEAR
        self._least_overhang = np.minimum(self._least_overhang, np.abs(overhang))
        excess = np.abs(overhang) - self._least_overhang
        is_outward = np.sign(overhang) * velocity > MIN_OUTWARD_SPEED * np.array(pose.box[2:])
        if excess.max() > EXIT_OVERHANG:
            return EdgeStatus.OUTSIDE
        if (is_outward & (excess > MAX_MOVING_OVERHANG)).any():
            return EdgeStatus.LEAVING
        return EdgeStatus.CUT_OFF if excess.max() > MAX_RESTING_OVERHANG else EdgeStatus.CLEAR
