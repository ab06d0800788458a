"""Conversion of tracked positions to calibrated coordinates of the scene, without the camera's motion."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import Float64Array, IntArray, Mask
from segmentation.base.reports import format_count
from tracking.motion.keyframe import WORKING_SIZE
from tracking.project.camera_path import CameraMode, FrameLink, PoseStatus
from tracking.project.homography import UNIT_SQUARE, compute_relative_transform, transform_points
from tracking.project.project import Project
from tracking.project.track import Track

# In automatic mode a camera is still if no corner of the frame moves farther than this, in pixels of the
# reduced frame. Removing less would add as much noise as it removes.
MAX_STILL_DISPLACEMENT = 1.0


@dataclass(frozen=True, eq=False)
class CameraPoses:
    """A project's camera path, chained and interpreted by its camera mode.

    Attributes:
        matrices: (N, 3, 3) homographies from each frame to its segment, or None if all are the identity.
        segments: (N,) a number that is equal for frames whose poses are comparable, or -1 without a pose.
        is_moving: (N,) whether the camera moves in each frame's segment.
        is_assumed: (N,) whether the camera is taken to be still without evidence.
    """

    matrices: Float64Array | None
    segments: IntArray
    is_moving: Mask
    is_assumed: Mask

    @classmethod
    def from_project(cls, project: Project) -> "CameraPoses":
        """Chain the steps. A project without a path has a still camera.

        Args:
            project: Supplies the path, the mode and the frame size.
        """
        path, video, mode = project.camera, project.video, project.calibration.camera_mode
        is_moving = np.zeros(video.frame_count, bool)
        if path is None or mode == CameraMode.FIXED or not path.links.any():
            return cls(None, np.zeros(video.frame_count, int), is_moving, is_moving)
        segments = np.cumsum(path.links != FrameLink.CONNECTED)
        matrices = np.tile(np.eye(3), (video.frame_count, 1, 1))
        corners = UNIT_SQUARE * (video.width, video.height)
        limit = MAX_STILL_DISPLACEMENT * max(corners.max() / WORKING_SIZE, 1) * (mode == CameraMode.AUTO)
        for segment in np.unique(segments[~np.isnan(path.steps[:, 0, 0])]):
            start, stop = np.searchsorted(segments, [segment, segment + 1])
            poses = path.compute_poses(start, stop)
            offsets = transform_points(poses[:, np.newaxis], corners) - corners
            if not (np.linalg.norm(offsets, axis=2) <= limit).all():
                matrices[start:stop], is_moving[start:stop] = poses, True
        is_assumed = (path.statuses == PoseStatus.ASSUMED) & (mode == CameraMode.AUTO and not is_moving.any())
        segments[~is_assumed & (path.statuses != PoseStatus.MEASURED)] = -1
        return cls(matrices if is_moving.any() else None, segments, is_moving, is_assumed)

    def get_transform(self, source_index: int, target_index: int) -> Float64Array | None:
        """Return the (3, 3) homography between the pixels of two frames, or None if it is not known.

        Args:
            source_index: The frame of the input points.
            target_index: The frame of the output points.
        """
        if (
            source_index != target_index
            and not self.segments[source_index] == self.segments[target_index] >= 0
        ):
            return None
        if self.matrices is None:
            return np.eye(3)
        return compute_relative_transform(self.matrices[target_index], self.matrices[source_index])


class SceneCoordinates:
    """The coordinate system of a project's measurements.

    Args:
        project: Supplies the calibration, the camera path and the origin's track.
        poses: Those of `project`, if they have been computed.

    Attributes:
        reference_index: The frame in which the calibration was drawn, or else the first with a position.
        matrix: (3, 3) homography from the reference frame's pixels to the calibrated unit.
    """

    def __init__(self, project: Project, poses: CameraPoses | None = None) -> None:
        self.project = project
        self.poses = poses or CameraPoses.from_project(project)
        calibration = project.calibration
        self._has_box = np.zeros(project.video.frame_count, bool)
        window = slice(project.frames.start, project.frames.stop)
        self._has_box[window] = np.any([track.has_box[window] for track in project.tracks], axis=0)
        first_index = int(np.argmax(self._has_box & (self.poses.segments >= 0)))
        self.reference_index = next(iter(calibration.drawn_frames), first_index)
        self.origin_track = project.get_track(calibration.origin_track_id or 0)
        if self.origin_track:
            calibration = replace(calibration, origin=None)
        elif calibration.origin and calibration.origin_frame is not None:
            transform = self.poses.get_transform(calibration.origin_frame, self.reference_index)
            x, y = (np.nan, np.nan) if transform is None else transform_points(transform, calibration.origin)
            calibration = replace(calibration, origin=(x, y))
        self.matrix = calibration.compute_matrix(project.video.height)

    @property
    def is_known(self) -> Mask:
        """(N,) whether each frame's pose is known relative to the reference frame."""
        segments = self.poses.segments
        return np.asarray((segments >= 0) & (segments == segments[self.reference_index]))

    @property
    def is_complete(self) -> bool:
        """Whether the pose is known in every frame of the range that has a position."""
        return not (self._has_box & ~self.is_known).any()

    def stabilize_positions(self, track: Track) -> Float64Array:
        """Return (N, 2) x and y in pixels of the reference frame, or NaN where they are not known.

        Args:
            track: Supplies the positions.
        """
        positions, matrices = track.centers, self.poses.matrices
        if matrices is not None:
            positions = transform_points(np.linalg.inv(matrices[self.reference_index]) @ matrices, positions)
        return np.where(self.is_known[:, np.newaxis], positions, np.nan)

    def convert_positions(self, track: Track, *, is_relative: bool = True) -> Float64Array:
        """Return (N, 2) x and y in the calibrated unit, or NaN where they are not known.

        Args:
            track: Supplies the positions.
            is_relative: Subtract the position of the origin's track, if there is one.
        """
        positions = transform_points(self.matrix, self.stabilize_positions(track))
        if self.origin_track and is_relative:
            positions -= self.convert_positions(self.origin_track, is_relative=False)
        return positions

    def measure_pixel_length(self, track: Track) -> float:
        """Return the calibrated length of one pixel along its longer side, as the median over a track.

        Args:
            track: Without a known position, the result is NaN.
        """
        points = self.stabilize_positions(track)[track.has_box, np.newaxis]
        steps = transform_points(self.matrix, points + np.eye(2)) - transform_points(self.matrix, points)
        lengths = np.linalg.norm(steps, axis=2).max(axis=1)
        return float(np.nanmedian(lengths)) if np.isfinite(lengths).any() else np.nan

    def describe_frames(self) -> NDArray[np.str_]:
        """Return (N,) the camera's state in each frame, as the table's `camera` column names it."""
        is_fixed = np.full(len(self._has_box), self.project.calibration.camera_mode == CameraMode.FIXED)
        conditions = [is_fixed, ~self.is_known, self.poses.is_moving, self.poses.is_assumed]
        names = np.array(["fixed", "unknown", "moving", "assumed_still", "still"])
        return names.take(np.select(conditions, range(4), 4))

    def describe_camera(self) -> str:
        """Return what the user must know about the camera in the frame range, or "" if it is still."""
        unknown_indices = np.flatnonzero(self._has_box & ~self.is_known)
        if np.isnan(self.matrix).any():
            return "The origin cannot be located in the calibration's frame or plane, so values are withheld."
        if len(unknown_indices):
            count_text = format_count(len(unknown_indices), "frame")
            cause = "the background is blank, blurred or hidden, or the video is cut"
            if self.poses.segments[self.reference_index] < 0:
                cause = f"the calibration's frame, {self.reference_index}, has no usable background"
            return (
                f"The camera's motion is unknown in {count_text} from frame {unknown_indices[0]}, "
                f"so their values are withheld: {cause}."
            )
        if self.poses.is_moving[self.reference_index]:
            return f"The camera moves. Its motion is removed, relative to frame {self.reference_index}."
        if (self._has_box & self.poses.is_assumed).any():
            return "There is too little background to check the camera, so it is assumed to be still."
        return ""


def stabilize_trail(project: Project, track: Track, frames: range, frame_index: int) -> Float64Array:
    """Return (len(frames), 2) the positions where one frame shows them, or NaN where that is not known.

    Args:
        project: Supplies the camera path. Unexamined frames count as still.
        track: Supplies the positions.
        frames: Consecutive ascending frame indices.
        frame_index: The displayed frame, in `frames`.
    """
    window = slice(frames.start, frames.stop)
    positions, path = track.centers[window], project.camera
    if path is None or project.calibration.camera_mode == CameraMode.FIXED:
        return positions
    offset = frames.index(frame_index)
    if not np.isnan(path.steps[window, 0, 0]).all():
        poses = path.compute_poses(frames.start, frames.stop)
        positions = transform_points(np.linalg.inv(poses[offset]) @ poses, positions)
    segments = np.cumsum(path.links[window] == FrameLink.BROKEN)
    is_known = (segments == segments[offset]) & (path.statuses[window] != PoseStatus.FAILED)
    return np.where((is_known & is_known[offset])[:, np.newaxis], positions, np.nan)
