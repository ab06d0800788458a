"""`AppearanceTracker`: one target's box in each frame, from its colors and its texture."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from segmentation.base.arrays import UInt8Array
from tracking.box_tracker.appearance import AppearanceModel
from tracking.box_tracker.confidence import AppearanceEvidence, ConfidenceFeatures, predict_confidence
from tracking.box_tracker.frame_edge import EdgeStatus, FrameEdgeMonitor
from tracking.box_tracker.match_score import MatchScorer
from tracking.box_tracker.parameters import COLOR_ONLY_PARAMETERS, DEFAULT_PARAMETERS
from tracking.box_tracker.redetection import JUMP_DISTANCE, Reach, Redetector
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.state import FLAGGED_CONFIDENCE, Anchor, State
from tracking.box_tracker.window import Pose

# In frame pixels. A smaller target is padded with its background to this size.
MIN_TARGET_SIDE = 6.0
# A loss of at most this many frames is transient: it keeps the velocity and the lower logit threshold.
MAX_TRANSIENT_LOSS_FRAME_COUNT = 2
VELOCITY_UPDATE_RATE = 0.5
OBSCURED_VELOCITY_UPDATE_RATE = 0.2
# The velocity is multiplied by this factor in each frame without a usable search result.
VELOCITY_DECAY = 0.6
# A target with a more extreme aspect ratio leaves its box when it rotates. Below the logit threshold the
# search is repeated at these rotations, in radians, and the best is accepted if it gains the margin.
ROTATION_SEARCH_ASPECT_RATIO = 3.0
ROTATION_SEARCH_ANGLES = (-1.0, -0.5, 0.5, 1.0)
ROTATION_SEARCH_LOGIT = 3.0
ROTATION_LOGIT_MARGIN = 1.5
# A target can have moved this many lengths from where it was last found, plus its speed limit for each
# frame since. The limit is the factor times its highest speed, and at least the minimum in lengths per
# frame. The minimum is lower if look-alikes are known, where a distant match proves nothing.
BASE_REACH = 3.0
SPEED_LIMIT_FACTOR = 1.5
MIN_SPEED_LIMIT = 1.0
MIN_SPEED_LIMIT_AMONG_LOOK_ALIKES = 0.25
# A result belongs to a rival if it is within this many target sizes of the rival's predicted position, and
# nearer to it than to the target's own. The target is then behind the rival if their predictions are within
# the crossing distance, for up to this many frames, and is otherwise lost.
RIVAL_DISTANCE = 0.55
CROSSING_DISTANCE = 0.8
MAX_HIDDEN_FRAME_COUNT = 15
# A re-detection is verified by this many consecutive frames within the margin of the typical match logit.
# Among look-alikes no match can verify it, unless it is within the distance of the extrapolated position.
VERIFICATION_FRAME_COUNT = 3
VERIFICATION_LOGIT_MARGIN = 2.0
VERIFIED_DISTANCE = 1.5
# A target that has left the frame is found again only within this margin of its typical match logit.
REENTRY_LOGIT_MARGIN = 2.5


class AppearanceTracker:
    """Tracks one target. For each frame, call `predict_pose`, then `update_state`.

    Args:
        frame: (H, W, 3) uint8 RGB first frame.
        state: The target's box, from `validate_box`, and its position.
        color_only: As for `Tracker`.
        has_look_alikes: Whether similar objects are known to be in the scene.

    Attributes:
        pose: The latest measured or extrapolated pose.
        model_name: The name of the confidence model.
        confidence_features: The inputs of the latest confidence.
    """

    def __init__(
        self, frame: UInt8Array, state: State, *, color_only: bool, has_look_alikes: bool = False
    ) -> None:
        self._frame_shape = frame.shape
        self._parameters = parameters = COLOR_ONLY_PARAMETERS if color_only else DEFAULT_PARAMETERS
        assert state.box
        pose = Pose.from_rectangle(state.box)
        self._padding_factors = max(MIN_TARGET_SIDE / pose.width, 1), max(MIN_TARGET_SIDE / pose.height, 1)
        self.pose = pose.scale_and_rotate(*self._padding_factors)
        self._anchor = Anchor.from_point(self.pose, state.position) if state.position else None
        self._initial_aspect_ratio = self.pose.width / self.pose.height
        self._appearance = AppearanceModel(frame, self.pose, parameters, color_only=color_only)
        self._result = self._appearance.search_window(frame, self.pose, start_at_center=True)
        self._scorer = MatchScorer(self._result, parameters)
        self._redetector = Redetector(self._appearance, self._scorer, parameters)
        self._redetector.set_reference(frame, self.pose)
        self._evidence = AppearanceEvidence(frame, self.pose)
        self.model_name = "color_only" if color_only else "appearance"
        self.confidence_features: ConfidenceFeatures = {}
        self._has_look_alikes = has_look_alikes
        self._velocity = np.zeros(2)  # In pixels per frame.
        self._max_speed = 0.0
        self._last_found_pose = self.pose
        self._lost_frame_count = 0
        self._hidden_frame_count = 0
        self._is_extrapolating = False
        self._edge_monitor = FrameEdgeMonitor(frame.shape, self.pose)
        self._has_exited = False
        # The number of good matches that are still required to verify the last re-detection.
        self._pending_match_count = 0.0

    @property
    def is_verified(self) -> bool:
        """Whether every re-detection so far has been confirmed."""
        return not self._pending_match_count

    def revoke_verification(self) -> None:
        """Flag every later frame, because the target may be a look-alike."""
        self._pending_match_count = math.inf

    def predict_pose(self, interval_ratio: float) -> Pose:
        """Rescale the velocity for the next frame, and return the pose that is expected there.

        Args:
            interval_ratio: The next frame interval divided by the previous one.
        """
        self._velocity *= interval_ratio
        self._max_speed = max(self._max_speed, math.hypot(*self._velocity))
        return self._extrapolate_pose(1.0)

    def update_state(self, frame: UInt8Array, rivals: Sequence[Pose]) -> State:
        """Locate the target in the next frame.

        Args:
            frame: (H, W, 3) uint8 RGB.
            rivals: Predicted poses of the similar targets in `frame`.
        """
        parameters = self._parameters
        self._has_look_alikes |= bool(rivals) or self._redetector.has_seen_look_alike
        expected = self._extrapolate_pose(1.0)
        self._result, logit = self._search_frame(frame, self._extrapolate_pose(parameters.momentum), rivals)
        is_lost = logit < self._get_loss_threshold()
        is_crossing = any(
            math.dist(rival[:2], expected[:2]) < CROSSING_DISTANCE * expected.size for rival in rivals
        )
        is_taken = any(_belongs_to_rival(self._result.pose, expected, rival) for rival in rivals)
        is_hidden = is_crossing and (is_taken or is_lost) and not self._lost_frame_count
        self._hidden_frame_count = self._hidden_frame_count + 1 if is_hidden else 0
        if 0 < self._hidden_frame_count <= MAX_HIDDEN_FRAME_COUNT:
            self.pose = expected
            self.confidence_features = {}
            return self._create_state(FLAGGED_CONFIDENCE / 2, is_ambiguous=True)
        match_probability = 1 / (1 + math.exp(-max(logit, -30)))
        edge_status = self._edge_monitor.classify_pose(
            expected if is_lost else self._result.pose, self._velocity
        )
        if is_lost or is_taken or edge_status == EdgeStatus.OUTSIDE:
            self._has_exited |= edge_status in (EdgeStatus.LEAVING, EdgeStatus.OUTSIDE)
            is_usable = logit >= parameters.min_update_logit and not (is_taken or self._has_exited)
            self._record_loss(frame, match_probability if is_usable else None)
            return State(None, min(match_probability, FLAGGED_CONFIDENCE / 2))
        prediction_error = math.dist(self._result.pose[:2], expected[:2]) / expected.size
        self._verify_result(logit, prediction_error)
        self._scorer.record_found(self._result)
        self.confidence_features = self._evidence.compute_features(
            frame, self._result, logit, prediction_error
        )
        is_obscured = is_crossing or edge_status != EdgeStatus.CLEAR
        self._accept_result(frame, match_probability, is_obscured=is_obscured)
        self._lost_frame_count = 0
        self._has_exited = False
        self._last_found_pose = self.pose
        if edge_status == EdgeStatus.LEAVING:
            return State(None, FLAGGED_CONFIDENCE / 2)
        confidence = predict_confidence(self.model_name, self.confidence_features)
        return self._create_state(
            min(confidence, FLAGGED_CONFIDENCE) if is_obscured or not self.is_verified else confidence,
            is_ambiguous=is_crossing or (self._has_look_alikes and not self.is_verified),
        )

    def defer_search_result(self) -> Callable[[], SearchResult]:
        """Return a function that returns the diagnostics of the latest frame."""
        result = self._result
        return lambda: result

    def _get_loss_threshold(self) -> float:
        parameters = self._parameters
        if self._has_exited:
            return max(self._scorer.typical_logit - REENTRY_LOGIT_MARGIN, parameters.local_recovery_logit + 1)
        is_long_loss = self._lost_frame_count > MAX_TRANSIENT_LOSS_FRAME_COUNT
        return parameters.local_recovery_logit if is_long_loss else parameters.lost_logit

    def _create_state(self, confidence: float, *, is_ambiguous: bool) -> State:
        unpadded = self.pose.scale_and_rotate(1 / self._padding_factors[0], 1 / self._padding_factors[1])
        position = self._anchor.locate_point(self.pose) if self._anchor else None
        return State(unpadded.box, confidence, position, is_ambiguous)

    def _record_loss(self, frame: UInt8Array, match_probability: float | None) -> None:
        """Follow the weak result if `match_probability` is given, and otherwise extrapolate."""
        self._scorer.record_lost()
        self._evidence.record_loss()
        if match_probability is None:
            self._velocity *= VELOCITY_DECAY
            self.pose = self._extrapolate_pose(1.0)
            self._is_extrapolating = True
        else:
            self._accept_result(frame, match_probability)
        self._lost_frame_count += 1

    def _verify_result(self, logit: float, prediction_error: float) -> None:
        is_jump = prediction_error > (VERIFIED_DISTANCE if self._lost_frame_count else JUMP_DISTANCE)
        if (is_jump or self._has_exited) and self._has_look_alikes:
            self.revoke_verification()
        elif is_jump or self._lost_frame_count > MAX_TRANSIENT_LOSS_FRAME_COUNT:
            self._pending_match_count = max(self._pending_match_count, VERIFICATION_FRAME_COUNT)
        elif self._pending_match_count:
            is_good_match = logit > self._scorer.typical_logit - VERIFICATION_LOGIT_MARGIN
            restarted_count = max(self._pending_match_count, VERIFICATION_FRAME_COUNT)
            self._pending_match_count = self._pending_match_count - 1 if is_good_match else restarted_count

    def _compute_reach(self) -> Reach:
        last = self._last_found_pose
        length = max(last.width, last.height)
        min_limit = MIN_SPEED_LIMIT_AMONG_LOOK_ALIKES if self._has_look_alikes else MIN_SPEED_LIMIT
        speed_limit = max(SPEED_LIMIT_FACTOR * self._max_speed, min_limit * length)
        frame_count = 1 + self._lost_frame_count + self._hidden_frame_count
        if self._has_exited and self._has_look_alikes:
            frame_count = 0
        return Reach(last.x, last.y, BASE_REACH * length + speed_limit * frame_count)

    def _extrapolate_pose(self, velocity_factor: float) -> Pose:
        center = self.pose[:2] + velocity_factor * self._velocity
        return self.pose.move_to(*center.tolist()).clamp_to_frame(self._frame_shape)

    def _search_frame(
        self, frame: UInt8Array, predicted_pose: Pose, rivals: Sequence[Pose]
    ) -> tuple[SearchResult, float]:
        """Return the best result of the local, rotated and whole-frame searches, and its logit."""
        appearance = self._appearance
        redetector = self._redetector
        redetector.update_distractors(frame)
        result = appearance.locate_target(frame, predicted_pose, rivals)
        logit = self._scorer.compute_logit(result)
        is_unexpected = logit >= self._parameters.lost_logit and not result.pose.is_near(predicted_pose)
        if is_unexpected and (
            (redetector.has_seen_look_alike and any(map(result.pose.is_near, redetector.distractors)))
            or redetector.reject_distractor(frame, result, logit)
        ):
            result = appearance.search_window(frame, predicted_pose, start_at_center=True)
            logit = self._scorer.compute_logit(result)
        elongation = abs(math.log(predicted_pose.width / predicted_pose.height))
        if logit < ROTATION_SEARCH_LOGIT and elongation > math.log(ROTATION_SEARCH_ASPECT_RATIO):
            rotated_results = (
                appearance.search_window(frame, predicted_pose.scale_and_rotate(1, 1, angle), rivals)
                for angle in ROTATION_SEARCH_ANGLES
            )
            best = appearance.recenter_result(
                frame, max(rotated_results, key=lambda rotated: rotated.weights.max())
            )
            best_logit = self._scorer.compute_logit(best)
            if best_logit > logit + ROTATION_LOGIT_MARGIN:
                result = best
                logit = best_logit
        if logit >= self._parameters.redetection_logit and not self._lost_frame_count:
            redetector.set_reference(frame, result.pose)
            return result, logit
        redetection = redetector.redetect_target(
            logit, frame, self.pose, self._lost_frame_count, reach=self._compute_reach(), rivals=rivals
        )
        return redetection or (result, logit)

    def _accept_result(
        self, frame: UInt8Array, match_probability: float, *, is_obscured: bool = False
    ) -> None:
        """Update the velocity, the appearance model and the pose from `self._result`."""
        pose = self._result.pose.clamp_to_frame(self._frame_shape)
        displacement = np.subtract(pose[:2], self.pose[:2])
        has_reappeared = self._lost_frame_count > MAX_TRANSIENT_LOSS_FRAME_COUNT and self._is_extrapolating
        if has_reappeared or math.dist(displacement, self._velocity) > JUMP_DISTANCE * self.pose.size:
            self._velocity[:] = 0
        else:
            rate = OBSCURED_VELOCITY_UPDATE_RATE if is_obscured else VELOCITY_UPDATE_RATE
            self._velocity += rate * (displacement - self._velocity)
        self._is_extrapolating = False
        if is_obscured:  # The models would learn the rival, or the frame's edge.
            self.pose = pose
            return
        change = self._appearance.update_models(frame, self._result, match_probability)
        log_width_change, log_height_change, rotation = change.tolist()
        aspect_drift = math.log(pose.width / pose.height / self._initial_aspect_ratio)
        aspect_correction = self._parameters.aspect_decay * aspect_drift / 2
        angle_correction = self._parameters.angle_decay * math.sin(2 * pose.angle) / 2
        max_side = 1.5 * max(self._frame_shape[:2])
        width = pose.width * math.exp(log_width_change - aspect_correction)
        height = pose.height * math.exp(log_height_change + aspect_correction)
        self.pose = Pose(
            pose.x,
            pose.y,
            min(max(width, MIN_TARGET_SIDE), max_side),
            min(max(height, MIN_TARGET_SIDE), max_side),
            pose.angle + rotation - angle_correction,
        )


def _belongs_to_rival(pose: Pose, expected: Pose, rival: Pose) -> bool:
    return math.dist(pose[:2], rival[:2]) < min(RIVAL_DISTANCE * pose.size, math.dist(pose[:2], expected[:2]))
