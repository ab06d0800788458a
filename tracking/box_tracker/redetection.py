"""Re-detection of a target anywhere in the frame, with rejection of distractors."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segmentation.base.arrays import UInt8Array
from tracking.box_tracker.appearance import AppearanceModel
from tracking.box_tracker.color_model import compute_bin_indices, compute_color_scores
from tracking.box_tracker.match_score import MatchScorer
from tracking.box_tracker.parameters import TrackerParameters
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.window import Pose

# Candidates come from a frame that is downscaled until both limits hold. In pixels.
MAX_DOWNSCALED_TARGET_SIZE = 6
MAX_DOWNSCALED_PIXEL_COUNT = 40_000
# Number of frames for which an evaluated candidate position is suppressed, so that lower-scoring positions
# are evaluated too. Each frame's top candidate is exempt: the target may have just reappeared there.
SUPPRESSION_FRAME_COUNT = 3
# Candidates per frame, normally and during the first `EARLY_LOSS_FRAME_COUNT` frames of a loss.
DEFAULT_CANDIDATE_COUNT = 2
EARLY_LOSS_CANDIDATE_COUNT = 9
EARLY_LOSS_FRAME_COUNT = 20
# A target that was just lost may only have left its window, so the four diagonal neighbors at this offset,
# in multiples of its size, are searched too.
NEIGHBOR_OFFSET = 1.4
# A displacement of this many target sizes per frame is a jump, which raises the required logit by the
# penalty.
JUMP_DISTANCE = 3.0
JUMP_LOGIT_PENALTY = 1.0
# A candidate is a distractor if its position scored within this logit margin in the reference frame,
# where the target was elsewhere.
DISTRACTOR_LOGIT_MARGIN = 2.0
MAX_DISTRACTOR_COUNT = 3
# From this logit up, a distractor is a look-alike, and not a chance match in the background.
MIN_LOOK_ALIKE_LOGIT = 1.0


class Reach(NamedTuple):
    """The disc that a target can have reached since it was last found.

    Attributes:
        x: Center x, in frame pixels.
        y: Center y, in frame pixels.
        radius: In frame pixels.
    """

    x: float
    y: float
    radius: float

    def contains_pose(self, pose: Pose) -> bool:
        """Return whether a pose's center is in the disc.

        Args:
            pose: In frame coordinates.
        """
        return math.dist(pose[:2], self[:2]) <= self.radius


class Redetector:
    """Searches the whole frame. `set_reference` must be called before `redetect_target`.

    Args:
        appearance: Searches the window around each candidate.
        scorer: Scores the search results.
        parameters: Supplies the logit thresholds.

    Attributes:
        distractors: The poses of the distractors that were found since the last confident frame.
        has_seen_look_alike: Whether any distractor has matched about as well as the target usually does.
    """

    def __init__(
        self,
        appearance: AppearanceModel,
        scorer: MatchScorer,
        parameters: TrackerParameters,
    ) -> None:
        self._appearance = appearance
        self._compute_logit = scorer.compute_logit
        self._parameters = parameters
        self._recent_candidates: deque[list[Pose]] = deque(maxlen=SUPPRESSION_FRAME_COUNT)
        self.distractors: list[Pose] = []
        self._previous_best: Pose | None = None
        self.has_seen_look_alike = False

    def set_reference(self, frame: UInt8Array, pose: Pose) -> None:
        """Record a confident detection. Any match elsewhere in this frame is a distractor.

        Args:
            frame: (H, W, 3) uint8 RGB. It is stored without a copy.
            pose: The target's pose in `frame`.
        """
        self._reference = frame, pose
        self._recent_candidates.clear()
        self.distractors.clear()
        self._previous_best = None

    def redetect_target(
        self,
        local_logit: float,
        frame: UInt8Array,
        last_pose: Pose,
        lost_frame_count: int,
        *,
        reach: Reach,
        rivals: Sequence[Pose],
    ) -> tuple[SearchResult, float] | None:
        """Return a result that is clearly better than the local one and its logit, or None.

        Args:
            local_logit: Logit of the result in the window at the predicted pose.
            frame: (H, W, 3) uint8 RGB.
            last_pose: The target's pose in the previous frame.
            lost_frame_count: Number of consecutive frames in which the target has been lost.
            reach: The area that the target can have reached.
            rivals: Poses of similar targets, which are never returned.
        """
        appearance = self._appearance
        parameters = self._parameters
        is_early_loss = 0 < lost_frame_count <= EARLY_LOSS_FRAME_COUNT
        candidates = self._find_candidates(
            frame,
            last_pose,
            EARLY_LOSS_CANDIDATE_COUNT if is_early_loss else DEFAULT_CANDIDATE_COUNT,
            reach,
            rivals,
        )
        # `_recent_candidates` holds the same list, so the poses added here are suppressed too.
        if self._previous_best:  # It may be the target in the process of reappearing.
            candidates.append(self._previous_best)
        if local_logit < parameters.lost_logit and not lost_frame_count:
            offset = NEIGHBOR_OFFSET * last_pose.size
            candidates += [
                last_pose.move_to(last_pose.x + dx, last_pose.y + dy)
                for dx in (-offset, offset)
                for dy in (-offset, offset)
            ]
        results = [
            result
            for result in (appearance.search_window(frame, pose) for pose in candidates)
            if reach.contains_pose(result.pose)
            and not any(result.pose.is_near(other) for other in (*self.distractors, *rivals))
        ]
        if not results:
            return None
        best = appearance.recenter_result(frame, max(results, key=self._compute_logit))
        self._previous_best = best.pose
        best_logit = self._compute_logit(best)
        speed = math.dist(best.pose[:2], last_pose[:2]) / (lost_frame_count + 1)
        jump_penalty = JUMP_LOGIT_PENALTY * min(speed / last_pose.size / JUMP_DISTANCE, 1)
        if best_logit <= max(
            local_logit + parameters.redetection_margin, parameters.global_recovery_logit + jump_penalty
        ):
            return None
        return None if self.reject_distractor(frame, best, best_logit) else (best, best_logit)

    def update_distractors(self, frame: UInt8Array) -> None:
        """Track the most recent distractors into the next frame, and drop those that are lost.

        Args:
            frame: (H, W, 3) uint8 RGB.
        """
        results = (
            self._appearance.locate_target(frame, pose) for pose in self.distractors[-MAX_DISTRACTOR_COUNT:]
        )
        self.distractors = [
            result.pose for result in results if self._compute_logit(result) > self._parameters.lost_logit
        ]

    def reject_distractor(self, frame: UInt8Array, result: SearchResult, logit: float) -> bool:
        """Return whether a result matched beside the target in the reference frame too, and record it.

        Args:
            frame: (H, W, 3) uint8 RGB frame that `result` comes from.
            result: A result away from the predicted position.
            logit: Its match logit.
        """
        reference_frame, reference_pose = self._reference
        if np.may_share_memory(frame, reference_frame):  # The caller has overwritten the reference frame.
            return False
        earlier = self._appearance.locate_target(reference_frame, result.pose)
        min_logit = logit - DISTRACTOR_LOGIT_MARGIN
        if earlier.pose.is_near(reference_pose):  # The target is in the same window and outscores it.
            earlier = self._appearance.locate_target(reference_frame, result.pose, [reference_pose])
            min_logit = max(min_logit, MIN_LOOK_ALIKE_LOGIT)
        earlier_logit = self._compute_logit(earlier)
        if earlier.pose.is_near(reference_pose) or earlier_logit <= min_logit:
            return False
        self.distractors.append(result.pose)
        self.has_seen_look_alike |= earlier_logit > MIN_LOOK_ALIKE_LOGIT
        return True

    def _find_candidates(
        self, frame: UInt8Array, last_pose: Pose, count: int, reach: Reach, rivals: Sequence[Pose]
    ) -> list[Pose]:
        """Return up to `count` peaks of the whole frame's color score, by non-maximum suppression."""
        height, width = frame.shape[:2]
        scale = min(
            MAX_DOWNSCALED_TARGET_SIZE / last_pose.size,
            (MAX_DOWNSCALED_PIXEL_COUNT / height / width) ** 0.5,
            1,
        )
        size = max(int(width * scale), 1), max(int(height * scale), 1)
        downscaled = np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
        bins = compute_bin_indices(downscaled, np.eye(2, 3), size[::-1])
        projection = self._appearance.color_model.back_project(bins)
        target_size = last_pose.box[2] * scale, last_pose.box[3] * scale
        scores = compute_color_scores(projection, target_size, 1, self._parameters.ring_penalty)
        columns, rows = (np.arange(size[0]) + 0.5) / scale, (np.arange(size[1])[:, np.newaxis] + 0.5) / scale
        scores[(columns - reach.x) ** 2 + (rows - reach.y) ** 2 > reach.radius**2] = -np.inf
        radius = max(0.9 * last_pose.size * scale, 1)

        def suppress_neighborhood(pose: Pose) -> None:
            x, y = pose.x * scale, pose.y * scale
            rows = slice(max(int(y - radius), 0), int(y + radius) + 1)
            columns = slice(max(int(x - radius), 0), int(x + radius) + 1)
            scores[rows, columns] = -np.inf

        evaluated_poses = (pose for poses in self._recent_candidates for pose in poses[1:])
        for pose in last_pose, *self.distractors, *rivals, *evaluated_poses:
            suppress_neighborhood(pose)
        candidates: list[Pose] = []
        while len(candidates) < count:
            row, column = divmod(int(scores.argmax()), size[0])
            if scores[row, column] == -np.inf:
                break
            pose = last_pose.move_to((column + 0.5) * width / size[0], (row + 0.5) * height / size[1])
            candidates.append(pose)
            suppress_neighborhood(pose)
        self._recent_candidates.append(candidates)
        return candidates
