"""Estimation of the camera's motion from the background. See docs/motion.md for the method."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.geometry.coordinates import Rectangle
from tracking.motion.consensus import (
    MAX_INLIER_ERROR,
    MIN_FEATURE_COUNT,
    Consensus,
    find_consensus,
    find_onset_consensus,
    is_background,
    measure_displacement,
)
from tracking.motion.keyframe import MAX_STILL_SHIFT, BackgroundKeyframe
from tracking.project.camera_path import CameraMode, CameraPath, FrameLink, PoseStatus
from tracking.project.homography import compute_relative_transform
from tracking.project.project import Project
from tracking.project.track import FrameResult, Track
from tracking.video.base import Video

IDENTITY = np.eye(3)
# Features that start to move together are an object, and not the background, unless they span this
# fraction of the frame's width.
MIN_MOVING_WIDTH = 0.65
# A keyframe is replaced once fewer than this fraction of its features support the transform.
MIN_KEYFRAME_SUPPORT = 0.6
# With features in this fraction of the cells, losing all of them means a cut or a sudden movement.
DENSE_BACKGROUND_FRACTION = 0.25
# For this many frames after a failure, such as a flash or a blur, the old keyframe is tried again.
MAX_GAP_FRAME_COUNT = 12
# The camera has stopped if it stays within `MAX_STILL_SHIFT` for this many frames.
STOP_FRAME_COUNT = 30
# Without a background, the interval between attempts doubles up to this many frames.
MAX_RETRY_INTERVAL = 32
# A view that is identical to an earlier one contradicts an estimate that differs by more pixels than this.
MAX_CLOSURE_ERROR = 8.0


class _FramePose(NamedTuple):
    """The estimate for one frame.

    Attributes:
        frame_index: 0-based index in the video.
        matrix: (3, 3) homography from the reduced frame to the coordinates of its segment.
        segment: Poses are comparable only if this number is equal.
        status: If it is not `MEASURED`, `matrix` is that of an earlier frame.
    """

    frame_index: int
    matrix: Float64Array
    segment: int
    status: PoseStatus


@dataclass
class _Reference:
    """A keyframe and its pose.

    Attributes:
        position: Index of the keyframe in the estimator's poses.
        last_match: Likewise, of the last frame that was registered against it.
        follows_gap: Whether a stretch without a background separates it from the start of its segment.
    """

    keyframe: BackgroundKeyframe
    matrix: Float64Array
    segment: int
    position: int
    last_match: int
    follows_gap: bool


class CameraEstimator:
    """Estimates the camera's pose in consecutive frames, forward or backward.

    One thread may add frames while another calls `merge_into`.
    """

    def __init__(self) -> None:
        self._poses: list[_FramePose] = []
        self._reference: _Reference | None = None
        # The first view of the latest still period. If it reappears, whatever moved was an object.
        self._still_reference: _Reference | None = None
        self._segment_numbers = itertools.count()
        self._is_still = True
        self._has_background = False
        self._peak_support = 1.0
        self._retry_position = 0
        self._retry_interval = 1

    def add_frame(self, frame_index: int, pixels: UInt8Array | None, boxes: Sequence[Rectangle]) -> None:
        """Estimate the pose in the next frame.

        Args:
            frame_index: Adjacent to that of the previous call.
            pixels: (H, W, 3) uint8 RGB, or None for a corrupt frame.
            boxes: x, y, width and height of the targets, in pixels. They are not background.
        """
        previous = self._poses[-1] if self._poses else _FramePose(0, IDENTITY, -1, PoseStatus.ASSUMED)
        status = PoseStatus.FAILED if self._has_background else PoseStatus.ASSUMED
        self._poses.append(previous._replace(frame_index=frame_index, status=status))
        if pixels is None:
            return
        if self._reference is None:
            self._set_keyframe(pixels, boxes)
            return
        self._restore_still_view(pixels)
        reference, position = self._reference, len(self._poses) - 1
        if self._is_still and self._is_view_unchanged(reference.keyframe, pixels):
            self._accept_pose(reference, reference.matrix)
        elif position < self._retry_position or self._register_frame(reference, pixels, boxes):
            return
        elif not self._has_background:
            self._set_keyframe(pixels, boxes, follows_gap=True)
            self._retry_position = position + self._retry_interval
            self._retry_interval = min(2 * self._retry_interval, MAX_RETRY_INTERVAL)
        elif position - reference.last_match > MAX_GAP_FRAME_COUNT:
            segment = next(self._segment_numbers)
            self._poses[-1] = _FramePose(frame_index, IDENTITY, segment, PoseStatus.FAILED)
            self._is_still = True
            self._set_keyframe(pixels, boxes)

    def merge_into(self, path: CameraPath) -> CameraPath:
        """Return a copy of a path in which the unexamined frames have the estimates so far.

        Args:
            path: Of the same video.
        """
        poses = sorted(self._poses.copy(), key=lambda pose: pose.frame_index)
        to_frame = self._reference.keyframe.to_frame if self._reference else IDENTITY
        statuses, links, steps = path.statuses.copy(), path.links.copy(), path.steps.copy()
        if poses:
            indices, matrices, segments, new_statuses = map(np.array, zip(*poses, strict=True))
            statuses[indices] = np.where(statuses[indices], statuses[indices], new_statuses)
            is_new = links[indices[1:]] == FrameLink.UNEXAMINED
            # An earlier pass that ended without a pose cannot be continued from its last frame.
            is_stale = (statuses[indices] == PoseStatus.FAILED) & (new_statuses != PoseStatus.FAILED)
            is_connected = (segments[1:] == segments[:-1]) & ~is_stale[1:] & ~is_stale[:-1]
            links[indices[1:][is_new]] = np.where(is_connected, FrameLink.CONNECTED, FrameLink.BROKEN)[is_new]
            has_step = is_new & is_connected & (matrices[1:] != matrices[:-1]).any(axis=(1, 2))
            reduced_steps = compute_relative_transform(matrices[:-1][has_step], matrices[1:][has_step])
            steps[indices[1:][has_step]] = to_frame @ reduced_steps @ np.linalg.inv(to_frame)
        return CameraPath(statuses, links, steps)

    def _is_view_unchanged(self, keyframe: BackgroundKeyframe, pixels: UInt8Array) -> bool:
        """The fast test. It also fails when support falls, so that the full one renews the keyframe."""
        points, is_unchanged = keyframe.find_unchanged_features(pixels)
        support = np.count_nonzero(is_unchanged) / max(len(points), 1)
        is_supported = bool(support >= MIN_KEYFRAME_SUPPORT * self._peak_support)
        self._peak_support = max(support, self._peak_support) if is_supported else 0.0
        return is_supported and is_background(points, is_unchanged, keyframe.shape)

    def _set_keyframe(
        self, pixels: UInt8Array, boxes: Sequence[Rectangle], *, follows_gap: bool = False
    ) -> None:
        pose, position = self._poses[-1], len(self._poses) - 1
        keyframe = BackgroundKeyframe(pixels, boxes)
        self._reference = _Reference(keyframe, pose.matrix, pose.segment, position, position, follows_gap)

    def _accept_pose(self, reference: _Reference, matrix: Float64Array) -> None:
        """Record the latest frame's pose. If the camera has not moved, neither has it in a gap before."""
        poses, position = self._poses, len(self._poses) - 1
        if matrix is reference.matrix:
            for index in range(reference.last_match + 1, position):
                poses[index] = _FramePose(
                    poses[index].frame_index, matrix, reference.segment, PoseStatus.ASSUMED
                )
            still = self._still_reference
            # The view of an earlier segment is kept, because it may yet reconnect that segment.
            if still is None or (still.segment == reference.segment and still.matrix is not matrix):
                self._still_reference = reference
            elif still.segment == reference.segment:
                still.last_match = position
        poses[reference.position] = poses[reference.position]._replace(status=PoseStatus.MEASURED)
        poses[-1] = _FramePose(poses[-1].frame_index, matrix, reference.segment, PoseStatus.MEASURED)
        reference.last_match = position
        self._has_background |= reference.keyframe.density >= DENSE_BACKGROUND_FRACTION or not self._is_still
        self._retry_position, self._retry_interval = 0, 1

    def _restore_still_view(self, pixels: UInt8Array) -> None:
        """Return to the still view if the frame shows it, although the estimate says otherwise."""
        still, pose = self._still_reference, self._poses[-1]
        if still is None or (pose.matrix is still.matrix and pose.segment == still.segment):
            return
        points, is_unchanged = still.keyframe.find_unchanged_features(pixels)
        if is_unchanged.mean() < MIN_KEYFRAME_SUPPORT:
            return
        error = measure_displacement(
            compute_relative_transform(still.matrix, self._predict_pose()), points.astype(float)
        )
        if pose.segment != still.segment or error > MAX_CLOSURE_ERROR:
            self._reference, self._is_still = still, True

    def _predict_pose(self) -> Float64Array:
        """Return the latest frame's (3, 3) pose at constant velocity, or else the last known pose."""
        recent = self._poses[-3:-1]
        if not self._is_still and [pose.status for pose in recent] == [PoseStatus.MEASURED] * 2:
            return np.asarray(
                recent[1].matrix @ compute_relative_transform(recent[0].matrix, recent[1].matrix)
            )
        return self._poses[-1].matrix

    def _register_frame(self, reference: _Reference, pixels: UInt8Array, boxes: Sequence[Rectangle]) -> bool:
        """Match the keyframe's features, record the pose, and return whether one was found."""
        keyframe = reference.keyframe
        if len(keyframe.points) < MIN_FEATURE_COUNT:
            return False
        consensus = self._match_keyframe(reference, pixels, boxes)
        if consensus is None:
            return False
        if self._is_still and measure_displacement(consensus.matrix, consensus.inliers) < MAX_STILL_SHIFT:
            self._accept_pose(reference, reference.matrix)
        elif self._has_background or np.ptp(consensus.inliers[:, 0]) >= MIN_MOVING_WIDTH * keyframe.shape[1]:
            self._accept_motion(reference, consensus)
        else:
            return False
        has_stopped = not self._is_still and self._has_stopped(consensus.inliers)
        if has_stopped or len(consensus.inliers) < MIN_KEYFRAME_SUPPORT * len(keyframe.points):
            self._is_still |= has_stopped
            self._set_keyframe(pixels, boxes, follows_gap=reference.follows_gap)
        return True

    def _match_keyframe(
        self, reference: _Reference, pixels: UInt8Array, boxes: Sequence[Rectangle]
    ) -> Consensus | None:
        prediction = compute_relative_transform(self._predict_pose(), reference.matrix)
        points, matches = reference.keyframe.match_features(pixels, prediction, boxes)
        if not self._is_still:
            consensus = find_consensus(points, matches, np.ones(len(points), bool))
            # An abrupt stop may be a caption that has outvoted a weakly textured background.
            if consensus is None or not (
                measure_displacement(consensus.matrix, consensus.inliers)
                < MAX_INLIER_ERROR
                < measure_displacement(prediction, consensus.inliers)
            ):
                return consensus
        return find_onset_consensus(points, matches, reference.keyframe.shape)

    def _accept_motion(self, reference: _Reference, consensus: Consensus) -> None:
        if reference.follows_gap:  # The camera may have moved during the gap as well.
            reference.segment, reference.follows_gap = next(self._segment_numbers), False
            for index in range(reference.position, len(self._poses)):
                self._poses[index] = self._poses[index]._replace(segment=reference.segment)
        self._is_still, self._peak_support = False, 1.0
        self._accept_pose(reference, reference.matrix @ np.linalg.inv(consensus.matrix))

    def _has_stopped(self, points: Float64Array) -> bool:
        recent = self._poses[-STOP_FRAME_COUNT:]
        return len(recent) == STOP_FRAME_COUNT and all(
            pose.status == PoseStatus.MEASURED
            and measure_displacement(compute_relative_transform(recent[-1].matrix, pose.matrix), points)
            < MAX_STILL_SHIFT
            for pose in recent
        )


class CameraObserver:
    """Estimates the camera's motion from the frames of a tracking run, so that none is decoded twice.

    Args:
        video: Reports corrupt frames.
        project: Supplies the camera mode, the frames that are already examined, and the stored boxes.
        frame_range: The consecutive frames of the run.
    """

    def __init__(self, video: Video, project: Project, frame_range: range) -> None:
        self._video = video
        self._tracks = project.tracks
        ends = frame_range[0], frame_range[-1]
        is_examined = project.camera is not None and project.camera.links[min(ends) + 1 : max(ends) + 1].all()
        self._is_enabled = project.calibration.camera_mode != CameraMode.FIXED and not is_examined
        self._estimator = CameraEstimator()

    def observe_frame(
        self, frame_index: int, pixels: UInt8Array, results: dict[int, FrameResult] | None = None
    ) -> None:
        """Examine the next frame of the run.

        Args:
            frame_index: 0-based index in the video.
            pixels: (H, W, 3) uint8 RGB.
            results: The frame's new results by track id, which supersede the stored ones.
        """
        if self._is_enabled:
            boxes = list(_iterate_boxes(self._tracks, frame_index, results or {}))
            is_corrupt = self._video.is_frame_corrupt(frame_index)
            self._estimator.add_frame(frame_index, None if is_corrupt else pixels, boxes)

    def update_path(self, path: CameraPath | None) -> CameraPath | None:
        """Return a path with the estimates so far. Another thread may be observing meanwhile.

        Args:
            path: The project's current path, or None if it has none.
        """
        if not self._is_enabled:
            return path
        return self._estimator.merge_into(path or CameraPath.create_empty(len(self._video)))


def list_unexamined_ranges(project: Project) -> list[range]:
    """Return the runs of frames that must be examined to connect all positions and the calibration.

    Args:
        project: With a fixed camera or without positions, nothing is required.
    """
    indices = np.flatnonzero(np.any([track.has_box for track in project.tracks], axis=0))
    if project.calibration.camera_mode == CameraMode.FIXED or not len(indices):
        return []
    ends = [int(indices[0]), int(indices[-1]), *project.calibration.drawn_frames]
    start, last = min(ends), max(ends)
    links = project.camera.links[start + 1 : last + 1] if project.camera else np.zeros(last - start)
    bounds = np.flatnonzero(np.diff(links == FrameLink.UNEXAMINED, prepend=False, append=False))
    return [range(start + first, start + stop + 1) for first, stop in bounds.reshape(-1, 2).tolist()]


def complete_camera_path(video: Video, project: Project, monitor: Monitor = NULL_MONITOR) -> Project:
    """Return the project with the camera's motion estimated in the frames of `list_unexamined_ranges`.

    Args:
        video: The project's video.
        project: It is returned as it is if nothing is missing.
        monitor: Receives progress and signals cancellation.
    """
    frame_ranges = list_unexamined_ranges(project)
    for frame_range, range_monitor in zip(frame_ranges, monitor.split_range(len(frame_ranges)), strict=True):
        observer = CameraObserver(video, project, frame_range)
        with contextlib.closing(video.frames(frame_range, range_monitor)) as frames:
            for frame_index, pixels in zip(frame_range, frames, strict=True):
                observer.observe_frame(frame_index, pixels)
        project = replace(project, camera=observer.update_path(project.camera))
    return project


def _iterate_boxes(
    tracks: Iterable[Track], frame_index: int, results: dict[int, FrameResult]
) -> Iterator[Rectangle]:
    for track in tracks:
        if box := results[track.id].box if track.id in results else track.get_box(frame_index):
            yield box
