"""Runs the joint tracker over clips with ground truth, and scores identities and confidences."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.support.crowd_scenes import CrowdScene
from tracking import State, open_video
from tracking.box_tracker.confidence import ConfidenceFeatures
from tracking.box_tracker.joint_tracker import JointTracker
from tracking.project.boxes import compute_centers, validate_box
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD

# An identity error counts as flagged if a frame this close to its start needs review.
FLAG_TOLERANCE = 5
# A box with a lower IoU is off its target.
OFF_TARGET_IOU = 0.1


@dataclass(frozen=True)
class JointRun:
    """The results for T targets in the N frames of one pass.

    Attributes:
        boxes: (N, T, 4) x, y, width and height in pixels, or NaN while a target is lost.
        confidences: (N, T) from 0 to 1.
        features: By frame and target index, the confidence model's name and inputs, where it was applied.
        frame_seconds: (N - 1,) CPU time of each update.
    """

    boxes: np.ndarray
    confidences: np.ndarray
    features: dict[tuple[int, int], tuple[str, ConfidenceFeatures]]
    frame_seconds: np.ndarray

    @classmethod
    def from_states(
        cls, rows: Sequence[Sequence[State]], features: dict, frame_seconds: Sequence[float]
    ) -> "JointRun":
        boxes = np.array([[state.box or (np.nan,) * 4 for state in row] for row in rows])
        confidences = np.array([[state.confidence for state in row] for row in rows])
        return cls(boxes, confidences, features, np.array(frame_seconds))


@dataclass(frozen=True)
class CrowdClip:
    """A clip with T look-alikes.

    Attributes:
        name: The clip's name in tables.
        source: A video file or a generated scene.
        boxes: (T, 4) the first x, y, width and height of each target, in pixels.
        centers: (N, T, 2) reference x and y in pixels, or NaN.
    """

    name: str
    source: Path | CrowdScene
    boxes: np.ndarray
    centers: np.ndarray

    @classmethod
    def from_scene(cls, name: str, scene: CrowdScene) -> "CrowdClip":
        poses = scene.simulate_poses()
        return cls(name, scene, scene.compute_boxes(poses[0]), poses[..., :2])

    def select_targets(self, indices: Sequence[int]) -> "CrowdClip":
        """Return the clip with only some targets marked."""
        return CrowdClip(self.name, self.source, self.boxes[indices], self.centers[:, indices])

    def read_frames(self) -> Iterator[np.ndarray]:
        return iter(open_video(self.source)) if isinstance(self.source, Path) else self.source.render_frames()

    def find_errors(self, run: JointRun) -> tuple[np.ndarray, np.ndarray]:
        """Return (N, T) whether a reference center is known, and whether it is known and missed."""
        centers = compute_centers(run.boxes.reshape(-1, 4)).reshape(self.centers.shape)
        is_correct = np.linalg.norm(centers - self.centers, axis=2) <= self.boxes[:, 2:].max(axis=1) / 2
        is_known = ~np.isnan(self.centers[..., 0])
        return is_known, is_known & ~is_correct

    def find_error_starts(self, run: JointRun) -> list[tuple[int, int]]:
        """Return the frame and target index of each missed center that follows a correct one."""
        is_known, is_wrong = self.find_errors(run)
        starts = []
        for target in range(len(self.boxes)):
            frames = np.flatnonzero(is_known[:, target])
            starts += [(frame, target) for frame in frames[np.diff(is_wrong[frames, target], prepend=0) > 0]]
        return starts


def read_crowd_clips(data_directory: Path) -> list[CrowdClip]:
    """Read the `multi-target` data set."""
    return [
        CrowdClip(
            path.name,
            path / "video.mp4",
            np.loadtxt(path / "boxes.txt", delimiter=","),
            np.load(path / "centers.npy"),
        )
        for path in sorted((data_directory / "multi-target").iterdir())
    ]


def read_box_clips(data_directory: Path) -> Iterator[tuple[str, list[np.ndarray], np.ndarray]]:
    """Yield the name, frames and (N, 4) true boxes of each clip in the `tracks` data set."""
    for path in sorted((data_directory / "tracks").iterdir()):
        yield (
            path.name,
            list(open_video(path / "video.mp4")),
            np.loadtxt(path / "groundtruth.txt", delimiter=","),
        )


def run_joint_tracker(
    frames: Iterable[np.ndarray], boxes: np.ndarray, *, color_only: bool = False
) -> JointRun:
    """Track (T, 4) `boxes` from the first frame, as `MultiTracker` does."""
    frames = iter(frames)
    first_frame = next(frames)
    tracker = JointTracker(color_only=color_only)
    tracker.update_targets(first_frame, None)
    rows = [{index: State(validate_box(box, first_frame.shape), 1.0) for index, box in enumerate(boxes)}]
    tracker.start_targets(rows[0])
    features, frame_seconds = {}, []
    for frame_index, frame in enumerate(frames, 1):
        start_time = time.thread_time()
        rows.append(tracker.update_targets(frame, None))
        frame_seconds.append(time.thread_time() - start_time)
        for index, state in rows[-1].items():
            if not state.lost and (inputs := tracker.get_confidence_features(index))[1]:
                features[frame_index, index] = inputs
    return JointRun.from_states([list(row.values()) for row in rows], features, frame_seconds)


def count_flagged_errors(error_starts: Iterable[tuple[int, int]], confidences: np.ndarray) -> int:
    """Return the number of errors with a flagged frame near their start. `confidences` is (N, T)."""
    return sum(
        confidences[max(frame - FLAG_TOLERANCE, 0) : frame + FLAG_TOLERANCE + 1, target].min()
        < LOW_CONFIDENCE_THRESHOLD
        for frame, target in error_starts
    )


def summarize_confidences(ious: np.ndarray, confidences: np.ndarray) -> tuple[str, str]:
    """Return the percentage of frames that are confident, and of confident frames that are off target."""
    is_confident = confidences >= LOW_CONFIDENCE_THRESHOLD
    return f"{is_confident.mean():.1%}", f"{np.mean(ious[is_confident] < OFF_TARGET_IOU):.2%}"
