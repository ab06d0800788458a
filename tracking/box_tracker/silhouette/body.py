"""The state of one look-alike, and the motion statistics that all of them share."""

import math
from dataclasses import dataclass, field

import numpy as np

from segmentation.base.arrays import Float64Array, Mask
from tracking.box_tracker.silhouette.foreground import Components
from tracking.box_tracker.silhouette.template import SilhouetteTemplate

# Learning rates of the velocity: from an isolated body's centroid, and from a fitted pose, which is noisier.
ISOLATED_VELOCITY_RATE = 0.7
FITTED_VELOCITY_RATE = 0.5
# Fraction of the last turn that is predicted to continue.
TURN_MOMENTUM = 0.3
# The velocity is multiplied by this factor in each frame without a measurement.
VELOCITY_DECAY = 0.9
MIN_TEMPLATE_RATE = 0.08
# Scales of the prediction error along the body and across it, in body lengths, and of the angle, in radians.
INITIAL_ERROR_SCALES = 0.08, 0.08, 0.2
MIN_ERROR_SCALES = 0.015, 0.015, 0.05
MIN_ERROR_SCALE_RATE = 0.01
# Before a body's velocity is known, its position error is this many body lengths.
UNKNOWN_VELOCITY_SCALE = 0.3
# The search radius in body lengths: with a known velocity, before it is known, and the limits to which it
# grows while a body is lost inside the frame and outside it.
SEARCH_RADIUS = 1.2
INITIAL_SEARCH_RADIUS = 3.0
MAX_LOST_SEARCH_RADIUS = 6.0
MAX_EXITED_SEARCH_RADIUS = 2.5
# A component with one body is that body alone if the ratio of their masses is in this range.
ISOLATED_MASS_RANGE = 0.65, 1.45


class MotionStatistics:
    """Running scales of the prediction error. Smooth motion gets a tight prior, erratic motion a wide one.

    Attributes:
        error_scales: (3,) along and across the body in body lengths, and of the angle in radians.
        max_speed: The highest speed of an isolated body, in body lengths per frame.
        typical_energy: The mean misfit plus motion cost of an isolated body.
    """

    def __init__(self) -> None:
        self.error_scales = np.array(INITIAL_ERROR_SCALES)
        self.max_speed = INITIAL_ERROR_SCALES[0]
        self.typical_energy = 0.0
        self._sample_count = 5

    def record_motion(self, body: "Body", pose: Float64Array, energy: float) -> None:
        """Blend in the error of one prediction.

        Args:
            body: An isolated body, before its update.
            pose: (3,) its measured pose.
            energy: Its misfit plus motion cost at `pose`.
        """
        dx, dy, turn = (pose - body.prior[:3]).tolist()
        cos, sin = math.cos(body.prior[2]), math.sin(body.prior[2])
        length = body.template.length
        errors = np.abs([(cos * dx + sin * dy) / length, (cos * dy - sin * dx) / length, wrap_angle(turn)])
        self._sample_count += 1
        rate = max(1 / self._sample_count, MIN_ERROR_SCALE_RATE)
        self.error_scales += rate * (np.maximum(errors, MIN_ERROR_SCALES) - self.error_scales)
        self.typical_energy += rate * (energy - self.typical_energy)
        self.max_speed = max(self.max_speed, math.dist(pose[:2], body.pose[:2]) / length)


@dataclass(eq=False)
class Body:
    """A marked target, or an unmarked look-alike that is tracked so that no target takes its pixels.

    Attributes:
        template: The body's silhouette.
        pose: (3,) centroid x and y in map pixels, and angle in radians.
        velocity: (3,) change of `pose` per frame.
        prior: (6,) predicted pose and error scales for the current frame; see `compute_motion_cost`.
        search_radius: Maximum distance from the predicted position in the current frame, in map pixels.
        measured_count: Number of frames in which the pose was measured, after the first.
        template_count: Number of frames that `template` averages.
        lost_count: Number of consecutive frames without a measurement.
        hidden_count: Number of consecutive frames in which other bodies explained all of its pixels.
        is_occluded: Whether the body was lost where other bodies, clutter or the frame's edge hide it.
        has_exited: Whether the body was lost at the frame's edge.
    """

    template: SilhouetteTemplate
    pose: Float64Array
    velocity: Float64Array = field(default_factory=lambda: np.zeros(3))
    prior: Float64Array = field(default_factory=lambda: np.ones(6))
    search_radius: float = 0.0
    measured_count: int = 0
    template_count: int = 1
    lost_count: int = 0
    hidden_count: int = 0
    is_occluded: bool = False
    has_exited: bool = False

    def predict_pose(self, statistics: MotionStatistics, interval_ratio: float) -> None:
        """Set `prior` and `search_radius` for the next frame.

        Args:
            statistics: Supplies the error scales and the speed limit.
            interval_ratio: The next frame interval divided by the previous one.
        """
        self.velocity *= interval_ratio
        length = self.template.length
        scales = statistics.error_scales * (1 + self.lost_count) * max(interval_ratio, 1)
        if self.template.is_round:
            scales[:2] = scales[:2].mean()
        if not self.measured_count:
            scales[:2] = np.maximum(scales[:2], UNKNOWN_VELOCITY_SCALE)
        scales[:2] *= length
        self.prior = np.concatenate([self.pose + self.velocity * (1, 1, TURN_MOMENTUM), scales])
        radius = SEARCH_RADIUS if self.measured_count else INITIAL_SEARCH_RADIUS
        # A bounce reverses the velocity.
        reversal = 2 * math.hypot(*self.velocity[:2])
        limit = MAX_EXITED_SEARCH_RADIUS if self.has_exited else MAX_LOST_SEARCH_RADIUS
        self.search_radius = min(radius + statistics.max_speed * self.lost_count, limit) * length + reversal

    def accept_pose(self, pose: Float64Array, *, is_isolated: bool) -> None:
        """Update the pose and the velocity from a measurement.

        Args:
            pose: (3,) the measured pose.
            is_isolated: Whether `pose` comes from the moments of a component with no other body.
        """
        change = pose - self.pose
        change[2] = wrap_angle(change[2])
        if self.lost_count:
            self.velocity += (change - self.velocity) / (1 + self.lost_count)
        else:
            rate = ISOLATED_VELOCITY_RATE if is_isolated else FITTED_VELOCITY_RATE
            self.velocity += (rate if self.measured_count else 1) * (change - self.velocity)
        self.pose = pose
        self.measured_count += 1
        self.lost_count = 0
        self.is_occluded = self.has_exited = False

    def extrapolate_pose(self, shape: tuple[int, ...]) -> None:
        """Advance the pose through a frame without a measurement. It stops at the frame's edge.

        Args:
            shape: (H, W) of the maps.
        """
        self.pose = self.prior[:3].copy()
        self.velocity *= VELOCITY_DECAY
        self.lost_count += 1
        inside = np.clip(self.pose[:2], 0, (shape[1] - 1, shape[0] - 1))
        if (inside != self.pose[:2]).any():
            self.pose[:2] = inside
            self.velocity[:] = 0
            self.has_exited = True

    def exchange_motion(self, other: "Body") -> None:
        """Exchange everything but the templates with another body.

        Args:
            other: The body that this one was confused with.
        """
        for name in "pose", "velocity", "lost_count", "hidden_count", "is_occluded", "has_exited":
            own_value = getattr(self, name)
            setattr(self, name, getattr(other, name))
            setattr(other, name, own_value)

    def select_isolated(self, components: Components) -> Mask:
        """Return (C + 1,) bool: whether each component can be this body alone, and whole.

        Args:
            components: The components of the foreground.
        """
        low, high = np.multiply(ISOLATED_MASS_RANGE, self.template.mass)
        return np.asarray((components.masses > low) & (components.masses < high) & ~components.is_truncated)

    def update_template(self, observed: SilhouetteTemplate) -> None:
        """Blend one frame's silhouette into the template.

        Args:
            observed: The isolated body's silhouette at its pose.
        """
        self.template_count += 1
        self.template = self.template.blend_with(observed, max(1 / self.template_count, MIN_TEMPLATE_RATE))


def wrap_angle(angle: float, period: float = math.tau) -> float:
    """Return the equivalent angle that is nearest to 0.

    Args:
        angle: In radians.
        period: Angles that differ by a multiple of this are equivalent.
    """
    return (angle + period / 2) % period - period / 2
