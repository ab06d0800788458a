"""Runs the trackers in a worker thread, and merges their results into the project periodically."""

import functools
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, QTimer, Signal

from gui.jobs import Job
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.workspace.backend_switch import BackendSwitch
from segmentation.base.bands import Monitor
from segmentation.image.pyramid import build_pyramid
from tracking.box_tracker.search_result import SearchResult
from tracking.mask_tracker.backend import DEFAULT_MASK_TRACKING_BACKEND
from tracking.motion.camera import CameraObserver
from tracking.pipeline import TrackingStep, track_targets
from tracking.project.bidirectional import list_manual_intervals
from tracking.project.review import list_review_starts
from tracking.project.track import FrameResult
from tracking.retracking import retrack_target

# Interval between merges of the worker's results, which also sets the display rate during a run.
MERGE_INTERVAL_MS = 50


@dataclass(eq=False)
class _TrackingRun:
    """Buffer from the worker to the GUI thread. It is also the gesture token of the run's undo step.

    Attributes:
        camera_observer: Estimates the camera's motion during the first pass.
        pending_results: For each unmerged frame, the results by track id.
        latest_step: The last step that has not been displayed. Earlier frames' pixels are discarded.
    """

    camera_observer: CameraObserver
    pending_results: deque[dict[int, FrameResult]] = field(default_factory=deque)
    latest_step: TrackingStep | None = None


class TrackingController(QObject):
    """Starts and pauses tracking runs. Seeking, editing and closing pause the current run.

    Args:
        session: Provides the video, and receives the results.
        player: Displays the tracked frames.
        backend_switch: Selects the mask tracking backend of each run.

    Attributes:
        direction: 1 if the last run went forward, -1 if it went backward.
        color_only: Whether the next run tracks by histogram back-projection alone.
        search_results: Diagnostics of the last displayed step, by track id.
    """

    changed = Signal()
    """Emitted when a run starts or stops."""
    search_results_changed = Signal()
    message_posted = Signal(str)
    """Emitted with a status bar message when a run completes or cannot start."""

    def __init__(self, session: VideoSession, player: VideoPlayer, backend_switch: BackendSwitch) -> None:
        super().__init__(session)
        self._session = session
        self._player = player
        self._backend_switch = backend_switch
        self.job = Job(self)
        self.direction = 1
        self.color_only = False
        self.search_results: Mapping[int, SearchResult] = {}
        self._run: _TrackingRun | None = None
        self._merge_timer = QTimer(self, interval=MERGE_INTERVAL_MS)
        self._merge_timer.timeout.connect(self._merge_results)
        for signal in player.interrupted, session.about_to_edit, session.about_to_close:
            signal.connect(self.pause_tracking)

    @property
    def is_running(self) -> bool:
        return self._run is not None

    def start_tracking(self, direction: int) -> None:
        """Retrack the selected target from the displayed frame, and track the others where untracked.

        Args:
            direction: 1 for forward, -1 for backward.
        """
        self._player.hold_frame()
        session = self._session
        project = session.project
        selected_track = session.selected_track
        if selected_track is None or not selected_track.has_box.any():
            self.message_posted.emit("First click the object, or drag a box around it.")
            return
        if session.frame_index not in project.frames:
            self.message_posted.emit("This frame is outside the range. X makes the range the whole video.")
            return
        start_index = selected_track.find_start_frame(session.frame_index, direction)
        frame_range = range(start_index, project.frames[::direction].stop, direction)
        if len(frame_range) < 2:
            preposition = "after" if direction > 0 else "before"
            self.message_posted.emit(f"There are no frames {preposition} this one in the range.")
            return
        self._start_run(selected_track.id, frame_range, always_reverse=False)

    def start_tracking_from_both_ends(self) -> None:
        """Retrack the selected target between the manual frames around the displayed frame.

        On a manual frame, the interval that ends there is preferred: it contains the error just corrected.
        """
        self._player.hold_frame()
        session = self._session
        track = session.selected_track
        intervals = list_manual_intervals(track, session.project.frames) if track else []
        interval = next((interval for interval in intervals if session.frame_index in interval), None)
        if track and interval:
            self._start_run(track.id, interval, always_reverse=True)
        else:
            self.message_posted.emit(
                "The chosen target needs a manual frame before this one and another after it."
            )

    def pause_tracking(self) -> None:
        """Stop the current run, if any, and save its results so far."""
        if self._run:
            self.job.cancel()
            self._merge_results()
            camera = self._run.camera_observer.update_path(self._session.project.camera)
            self._run = None
            self._session.editor.set_camera_path(camera)
            self._merge_timer.stop()
            self._session.commit_edit()
            self.changed.emit()

    def _start_run(self, track_id: int, frame_range: range, *, always_reverse: bool) -> None:
        video = self._session.video
        assert video is not None
        project = self._session.project
        backend = "neural" if self._backend_switch.is_neural else DEFAULT_MASK_TRACKING_BACKEND
        if any(track.wants_masks for track in project.tracks):
            self._backend_switch.offer_model()
        track_frames = functools.partial(track_targets, video, color_only=self.color_only, backend=backend)
        run = _TrackingRun(CameraObserver(video, project, frame_range))

        def run_passes(monitor: Monitor) -> None:
            for output in retrack_target(
                track_frames, project, track_id, frame_range, always_reverse=always_reverse, monitor=monitor
            ):
                if isinstance(output, TrackingStep):
                    run.camera_observer.observe_frame(output.frame_index, output.pixels, output.results)
                    run.pending_results.append(output.results)
                    run.latest_step = output
                else:
                    run.pending_results.extend([{track_id: result} for result in output])

        self._run = run
        self.direction = frame_range.step
        self.job.start("Tracking", run_passes, lambda _: self._finish_run(), self._handle_error)
        self._merge_timer.start()
        self.changed.emit()

    def _finish_run(self) -> None:
        self.pause_tracking()
        interval_count = len(list_review_starts(self._session.project))
        subject = "1 stretch is" if interval_count == 1 else f"{interval_count:,} stretches are"
        self.message_posted.emit(
            f"Tracked. {subject} doubtful: press D to check." if interval_count else "Tracked."
        )
        self._session.show_video_warning()

    def _handle_error(self, message: str) -> None:
        self.pause_tracking()
        self.job.failed.emit(message)

    def _merge_results(self) -> None:
        if (run := self._run) is None:
            return
        # Read before the results, so that the displayed frame's results are always among those merged.
        step, run.latest_step = run.latest_step, None
        results = [run.pending_results.popleft() for _ in range(len(run.pending_results))]
        self._session.edit_project(lambda project: project.with_results(results), gesture=run)
        if step:
            self._player.show_decoded_frame(step.frame_index, build_pyramid(step.pixels))
            self.search_results = step.search_results
            self.search_results_changed.emit()
