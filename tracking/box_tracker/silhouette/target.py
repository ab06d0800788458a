"""The box and confidence of one target in a `SilhouetteGroup`."""

import functools
import math
from collections.abc import Callable, Sequence

from segmentation.base.arrays import UInt8Array
from tracking.box_tracker.appearance import AppearanceModel
from tracking.box_tracker.confidence import ConfidenceFeatures, predict_confidence
from tracking.box_tracker.parameters import COLOR_ONLY_PARAMETERS
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.silhouette.group import MAX_EXCESS_MASS, BodyObservation, SilhouetteGroup
from tracking.box_tracker.state import FLAGGED_CONFIDENCE, Anchor, State
from tracking.box_tracker.window import Pose
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD

# Another target's known position within this fraction of the body's length means that one of them is wrong.
CONFLICT_DISTANCE = 0.15
# The ambiguity of a crossing is multiplied by this factor in each later frame.
AMBIGUITY_DECAY = 0.7
# A crossing is half ambiguous at this margin.
MARGIN_SCALE = 4.0
# Bodies with this typical energy bend and dart so much that any close pass can confuse them.
ERRATIC_ENERGY = 4.0
# A body needs review if less than this fraction of it is visible.
MIN_VISIBLE_FRACTION = 0.35


class SilhouetteTarget:
    """Converts a body's measurements to states that continue the user's box.

    Args:
        group: The group that tracks the body.
        key: The body's key in `group`.
        frame: (H, W, 3) uint8 RGB first frame.
        state: The target's given box and position in `frame`.
        pose: The body's pose in `frame`.

    Attributes:
        is_reliable: False while the body is missing for no visible reason, or merged with the background.
        is_verified: False once the body has been found again where it could be another look-alike.
        confidence_features: The inputs of the latest confidence.
    """

    model_name = "silhouette"

    def __init__(self, group: SilhouetteGroup, key: int, frame: UInt8Array, state: State, pose: Pose) -> None:
        self.group = group
        self._body = group.targets[key]
        self._frame = frame
        assert state.box
        self._pose = given = Pose.from_rectangle(state.box)
        self._is_round = self._body.template.is_round
        # The box center is a fixed point of the body, so that the position does not jump to the centroid.
        axes = self._get_body_axes(pose)
        self._box_anchor = Anchor.from_point(axes, given[:2])
        self._position_anchor = Anchor.from_point(axes, state.position) if state.position else None
        self._scale = math.hypot(*state.box[2:]) / math.hypot(pose.width, pose.height)
        self._diagnostics_model = AppearanceModel(frame, given, COLOR_ONLY_PARAMETERS, color_only=True)
        self._ambiguity = 0.0
        self.is_verified = True
        self.is_reliable = True
        self.confidence_features: ConfidenceFeatures = {}

    def update_state(
        self, frame: UInt8Array, observation: BodyObservation | None, taken_poses: Sequence[Pose]
    ) -> State:
        """Return the state for the next frame.

        Args:
            frame: (H, W, 3) uint8 RGB.
            observation: The body's measurement in `frame`, or None if it is lost.
            taken_poses: The known poses of other targets in `frame`.
        """
        self._frame = frame
        if observation is None:
            self.is_reliable = self._body.is_occluded
            return State(None, 0.0)
        self.is_reliable = observation.excess_mass <= MAX_EXCESS_MASS
        if not self.is_reliable:
            return State(None, 0.0)
        pose = observation.pose
        axes = self._get_body_axes(pose)
        self._pose = pose.move_to(*self._box_anchor.locate_point(axes)).scale_and_rotate(
            self._scale, self._scale
        )
        self._ambiguity = max(AMBIGUITY_DECAY * self._ambiguity, 1 / (1 + observation.margin / MARGIN_SCALE))
        self.is_verified &= not observation.is_unverified
        self.confidence_features = features = {
            "ambiguity": self._ambiguity,
            "erratic_proximity": max(1 - observation.separation, 0)
            * min(observation.typical_energy / ERRATIC_ENERGY, 1),
            "motion_cost": math.log1p(observation.motion_cost),
            "excess_mass": min(observation.excess_mass, 1),
        }
        confidence = predict_confidence(self.model_name, features)
        is_taken = any(
            math.dist(other[:2], self._pose[:2]) < CONFLICT_DISTANCE * pose.width for other in taken_poses
        )
        is_hidden = not observation.is_isolated and observation.contribution < MIN_VISIBLE_FRACTION
        if is_taken or is_hidden or observation.lost_count or not self.is_verified:
            confidence = min(confidence, FLAGGED_CONFIDENCE)
        position = self._position_anchor.locate_point(axes) if self._position_anchor else None
        return State(self._pose.box, confidence, position, is_ambiguous=confidence < LOW_CONFIDENCE_THRESHOLD)

    def defer_search_result(self) -> Callable[[], SearchResult]:
        """Return a function that computes the back-projection and Mean Shift steps at the latest pose."""
        pose = Pose.from_rectangle(self._pose.box)
        return functools.partial(
            self._diagnostics_model.search_window, self._frame, pose, start_at_center=True
        )

    def _get_body_axes(self, pose: Pose) -> Pose:
        """Return the pose that the anchors follow. A round body's does not turn."""
        return pose._replace(angle=0.0) if self._is_round else pose
