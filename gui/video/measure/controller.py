"""Completes the camera's path and computes the selected track's measurements, in worker threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from gui.jobs import Job
from gui.video.session import VideoSession
from segmentation.base.arrays import Float64Array
from tracking.motion.camera import complete_camera_path, list_unexamined_ranges
from tracking.motion.fitting import PolynomialFit, fit_quantity, fit_trajectory
from tracking.motion.kinematics import TrackMotion
from tracking.motion.quantities import Quantity, list_quantities
from tracking.motion.scene import CameraPoses, SceneCoordinates
from tracking.project.calibration import Calibration
from tracking.project.project import Project
from tracking.project.track import Track


@dataclass(frozen=True)
class MotionMeasurement:
    """The measurements of one track.

    Attributes:
        scene: The coordinate system, and the version of the project that was measured.
        track: Version of the track that was measured.
        motion: Per-frame position, velocity and acceleration, in calibrated units.
        quantities: Everything that can be plotted, by key.
        trajectory_fits: The parabolas of x and y over the frame range, or none for too few positions.
        fit: The fit that the project's analysis asks for, or None.
    """

    scene: SceneCoordinates
    track: Track
    motion: TrackMotion
    quantities: dict[str, Quantity]
    trajectory_fits: list[PolynomialFit]
    fit: PolynomialFit | None

    @classmethod
    def from_track(cls, project: Project, track: Track, times: Float64Array) -> "MotionMeasurement":
        """Compute the measurements.

        Args:
            project: Supplies the calibration, the camera's path and the analysis.
            track: A track of `project`.
            times: (N,) timestamps of the video, in seconds.
        """
        scene = SceneCoordinates(project)
        motion = TrackMotion.from_track(track, times, scene)
        quantities = list_quantities(motion, scene)
        fit = None
        if (settings := project.analysis.fit) and (quantity := quantities.get(settings.quantity)):
            fit = fit_quantity(quantity, motion.seconds, settings.get_frames(project.frames), settings.model)
        return cls(
            scene, track, motion, quantities, fit_trajectory(quantities, motion.seconds, project.frames), fit
        )

    @property
    def project(self) -> Project:
        return self.scene.project


class MeasurementController(QObject):
    """Keeps `result` up to date with the selected track while Measure mode is active.

    Args:
        session: Provides the project and the selected track.

    Attributes:
        camera_job: Examines the frames that no tracking run has. No values are shown meanwhile.
        camera_error: Why that failed, or "".
        is_suspended: Returns True while a tracking run is about to supply the camera's path.
    """

    changed = Signal()

    def __init__(self, session: VideoSession) -> None:
        super().__init__(session)
        self._session = session
        self.job = Job(self)
        self.camera_job = Job(self)
        self.camera_error = ""
        self.is_suspended: Callable[[], bool] = lambda: False
        self.result: MotionMeasurement | None = None
        self._is_active = False
        self._scene: SceneCoordinates | None = None
        self._requested_ranges: list[range] = []
        session.changed.connect(self.update_result)
        session.opened.connect(self._reset_state)

    @property
    def is_awaiting_camera(self) -> bool:
        """Whether values are withheld because some frames have not been examined."""
        return bool(self._requested_ranges)

    def set_active(self, is_active: bool) -> None:
        """Enable or disable recomputation.

        Args:
            is_active: Whether the measurements are displayed.
        """
        self._is_active = is_active
        self.update_result()

    def get_scene(self, calibration: Calibration | None = None) -> SceneCoordinates:
        """Return the current project's coordinates, with the camera poses that were last computed.

        Args:
            calibration: Replaces the project's, for the preview of a drag.
        """
        project = self._session.project
        if self._scene is None or self._scene.project is not project:
            poses = self._scene.poses if self._scene and self._scene.project.video == project.video else None
            self._scene = SceneCoordinates(
                project, poses or CameraPoses.from_project(replace(project, camera=None))
            )
        if calibration is None:
            return self._scene
        return SceneCoordinates(replace(project, calibration=calibration), self._scene.poses)

    def estimate_camera_again(self) -> None:
        """Discard the camera's path, so that it is estimated with all current targets excluded."""
        self._session.about_to_edit.emit()
        self._reset_state()
        self._session.editor.set_camera_path(None)
        self.update_result()

    def update_result(self) -> None:
        """Start whichever computation is outstanding."""
        track, project = self._session.selected_track, self._session.project
        if track is None:
            self._reset_state()
            return
        if not self._is_active or not self._request_camera_path(project):
            return
        is_up_to_date = self.result and self.result.project is project and self.result.track is track
        # A running job is not restarted, or frequent edits would starve the plots.
        if not (self.job.is_running or is_up_to_date):
            times = self._session.times
            self.job.start(
                "Measuring", lambda _: MotionMeasurement.from_track(project, track, times), self._set_result
            )

    def _request_camera_path(self, project: Project) -> bool:
        """Return whether the path is complete. If not, withhold the result and examine the missing frames."""
        frame_ranges = list_unexamined_ranges(project)
        if not frame_ranges or self.is_suspended():
            self.camera_job.cancel()
        elif frame_ranges != self._requested_ranges or not (self.camera_job.is_running or self.camera_error):
            video = self._session.video
            assert video is not None
            self.camera_error = ""
            self.camera_job.start(
                "Checking the camera",
                lambda monitor: complete_camera_path(video, project, monitor).camera,
                self._session.editor.set_camera_path,
                self._set_camera_error,
            )
        self._requested_ranges = frame_ranges
        if frame_ranges:
            self._clear_result()
        return not frame_ranges

    def _set_camera_error(self, message: str) -> None:
        self.camera_error = message
        self.changed.emit()

    def _reset_state(self) -> None:
        self.camera_job.cancel()
        self._requested_ranges, self.camera_error, self._scene = [], "", None
        self._clear_result()

    def _clear_result(self) -> None:
        self.job.cancel()
        self.result = None
        self.changed.emit()

    def _set_result(self, result: MotionMeasurement) -> None:
        self.result, self._scene = result, result.scene
        self.changed.emit()
        self.update_result()
