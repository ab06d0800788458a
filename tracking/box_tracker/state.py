"""`State`: a tracker's result for one target in one frame."""

import cmath
from dataclasses import dataclass

from segmentation.geometry.coordinates import Rectangle
from tracking.box_tracker.window import Pose
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD

# The upper bound on the confidence of a result that a rule, and not a fitted model, marks for review.
FLAGGED_CONFIDENCE = LOW_CONFIDENCE_THRESHOLD * 0.75


@dataclass(frozen=True)
class State:
    """A tracker's result for one frame.

    Attributes:
        box: x, y, width and height in pixels, with subpixel precision. None while the target is lost.
        confidence: From 0 to 1. Below 0.6, the frame needs review.
        position: x and y of the tracked point in pixels, if that is not the center of `box`.
        is_ambiguous: Whether the result needs review because it may be on a look-alike.
    """

    box: Rectangle | None
    confidence: float
    position: tuple[float, float] | None = None
    is_ambiguous: bool = False

    @property
    def lost(self) -> bool:
        """Whether the target was not found."""
        return self.box is None

    @property
    def center(self) -> tuple[float, float] | None:
        """x and y of the target in pixels: `position`, or else the box center. None while it is lost."""
        return self.box and (self.position or Pose.from_rectangle(self.box)[:2])


@dataclass(frozen=True)
class Anchor:
    """A point that moves, turns and scales with a pose.

    Attributes:
        offset: x + iy from the pose's center, along its own axes, in multiples of its longer side.
    """

    offset: complex

    @classmethod
    def from_point(cls, pose: Pose, point: tuple[float, float]) -> "Anchor":
        """Attach a point to a pose.

        Args:
            pose: The target's pose.
            point: x and y in the same frame, in pixels.
        """
        return cls(complex(point[0] - pose.x, point[1] - pose.y) / _compute_axis(pose))

    def locate_point(self, pose: Pose) -> tuple[float, float]:
        """Return the point's x and y, in pixels.

        Args:
            pose: The target's pose in a later frame.
        """
        offset = self.offset * _compute_axis(pose)
        return pose.x + offset.real, pose.y + offset.imag


def _compute_axis(pose: Pose) -> complex:
    return cmath.rect(max(pose.width, pose.height), pose.angle)
