"""Seeking, stepping and playback. All decoding runs in worker threads."""

import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from gui.jobs import Job
from gui.video.session import VideoSession
from segmentation.base.arrays import UInt8Array
from segmentation.image.pyramid import build_pyramid
from tracking.video.base import find_frame_index

# Time without a new frame after which `became_idle` is emitted and prefetching starts.
IDLE_DELAY_MS = 120
# Interval at which playback compares the clock with the frame timestamps.
PLAYBACK_POLL_INTERVAL_MS = 4
MAX_SLOWDOWN = 32


class VideoPlayer(QObject):
    """Decodes the requested frame, and sets the session's `frame_index` when it is displayed.

    Args:
        session: Provides the video and the frame range.

    Attributes:
        requested_frame_index: Target of the last seek. It differs from the session's `frame_index`
            while decoding is in progress.
        slowdown: Playback takes this many times the true duration.
        pyramid: (H, W, 3) uint8 RGB levels of the displayed frame, full resolution first. Empty
            until the first frame is decoded.
    """

    frame_shown = Signal()
    state_changed = Signal()
    """Emitted when `requested_frame_index` or `is_playing` changes."""
    interrupted = Signal()
    """Emitted when the user seeks or stops. Tracking pauses in response."""
    became_idle = Signal()
    decode_failed = Signal(str)

    def __init__(self, session: VideoSession) -> None:
        super().__init__(session)
        self._session = session
        self.requested_frame_index = 0
        self.slowdown = 1
        self.pyramid: list[UInt8Array] = []
        self.decode_job = Job(self)
        self._prefetch_job = Job(self)
        # Value of `time.perf_counter()` at video time 0. It is 0.0 until playback's first frame is ready.
        self._clock_origin = 0.0
        self._playback_timer = QTimer(
            self, interval=PLAYBACK_POLL_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer
        )
        self._playback_timer.timeout.connect(self._advance_playback)
        self._idle_timer = QTimer(self, singleShot=True, interval=IDLE_DELAY_MS)
        self._idle_timer.timeout.connect(self._handle_idle_timeout)
        session.opened.connect(self._reset_state)
        session.edit_reverted.connect(self.seek_frame)

    @property
    def is_playing(self) -> bool:
        return self._playback_timer.isActive()

    @property
    def is_idle(self) -> bool:
        """Whether a frame is displayed, and neither decoding nor playback is in progress."""
        return bool(self.pyramid) and not (self.decode_job.is_running or self.is_playing)

    def seek_frame(self, frame_index: int) -> None:
        """Go to a frame, cancelling the decoding of any other.

        Args:
            frame_index: 0-based index, clamped to the video.
        """
        if frame_index != self.requested_frame_index:
            self.decode_job.cancel()
        self.scrub_to_frame(frame_index)

    def scrub_to_frame(self, frame_index: int) -> None:
        """Go to a frame after the current decoding ends, so that a drag displays intermediate frames.

        Args:
            frame_index: 0-based index, clamped to the video.
        """
        self.stop_playback()
        if abs(frame_index - self.requested_frame_index) > 1:
            self._prefetch_job.cancel()
        self._request_frame(frame_index)

    def step_frames(self, offset: int) -> None:
        """Move relative to the requested frame.

        Args:
            offset: Number of frames; negative to move backward.
        """
        # Stopping also pauses tracking, which can advance `requested_frame_index`.
        self.stop_playback()
        self.scrub_to_frame(self.requested_frame_index + offset)
        if offset == -1:
            self._prefetch_frames()

    def toggle_playback(self) -> None:
        """Stop playback, or start it. At the range's last frame or outside it, start from its first."""
        if self.is_playing:
            self.stop_playback()
        elif self._session.is_ready:
            frame_range = self._session.project.frames
            can_resume = self.requested_frame_index in frame_range[:-1]
            self.seek_frame(self.requested_frame_index if can_resume else frame_range[0])
            self._prefetch_job.cancel()
            self._clock_origin = 0.0
            self._playback_timer.start()
            self.state_changed.emit()

    def set_slowdown(self, slowdown: int) -> None:
        """Change the playback speed, also while playing.

        Args:
            slowdown: 1 for true speed, 2 for half of it, and so on. It is clamped to 1 to `MAX_SLOWDOWN`.
        """
        self.slowdown = min(max(slowdown, 1), MAX_SLOWDOWN)
        self._clock_origin = 0.0
        self.state_changed.emit()

    def stop_playback(self) -> None:
        """Emit `interrupted`, and stop playback if it is running."""
        self.interrupted.emit()
        if self.is_playing:
            self._playback_timer.stop()
            self._idle_timer.start()
            self.state_changed.emit()

    def hold_frame(self) -> None:
        """Stop playback and cancel any pending seek, so that the displayed frame stays."""
        self.stop_playback()
        if self.pyramid and self.requested_frame_index != self._session.frame_index:
            self.decode_job.cancel()
            self._request_frame(self._session.frame_index)

    def show_decoded_frame(self, frame_index: int, pyramid: list[UInt8Array]) -> None:
        """Display a frame that the caller has already decoded, without emitting `interrupted`.

        Args:
            frame_index: 0-based index of the frame.
            pyramid: (H, W, 3) uint8 RGB levels, full resolution first.
        """
        self._prefetch_job.cancel()
        self.requested_frame_index = frame_index
        self._show_frame(frame_index, pyramid)
        self.state_changed.emit()

    def _reset_state(self) -> None:
        self._playback_timer.stop()
        self._prefetch_job.cancel()
        self.decode_job.cancel()
        self.pyramid = []
        self._request_frame(0)

    def _request_frame(self, frame_index: int) -> None:
        self.requested_frame_index = min(max(frame_index, 0), len(self._session.times) - 1)
        self._decode_requested_frame()
        self.state_changed.emit()

    def _decode_requested_frame(self) -> None:
        video = self._session.video
        frame_index = self.requested_frame_index
        is_displayed = bool(self.pyramid) and frame_index == self._session.frame_index
        if video is not None and not self.decode_job.is_running and not is_displayed:
            self.decode_job.start(
                "Seeking",
                lambda monitor: build_pyramid(video.read_frame(frame_index, monitor)),
                lambda pyramid: self._show_frame(frame_index, pyramid),
                self._handle_decode_error,
            )

    def _show_frame(self, frame_index: int, pyramid: list[UInt8Array]) -> None:
        self._session.frame_index = frame_index
        self.pyramid = pyramid
        self._decode_requested_frame()
        self._idle_timer.start()
        self.frame_shown.emit()

    def _handle_decode_error(self, message: str) -> None:
        self.stop_playback()
        self.requested_frame_index = self._session.frame_index
        self.state_changed.emit()
        self.decode_failed.emit(message)

    def _advance_playback(self) -> None:
        """Request the frame that is due. Frames are skipped if decoding is slower than real time."""
        session = self._session
        assert session.video is not None
        if self.decode_job.is_running:
            return
        times = session.video.playback_times
        if not self._clock_origin:
            self._clock_origin = time.perf_counter() - times[self.requested_frame_index] * self.slowdown
        last_index = session.project.frames[-1]
        due_index = min(
            find_frame_index(times, (time.perf_counter() - self._clock_origin) / self.slowdown), last_index
        )
        if due_index > self.requested_frame_index:
            self._request_frame(due_index)
        if due_index == last_index:
            self.stop_playback()

    def _handle_idle_timeout(self) -> None:
        if self.is_idle:
            self._prefetch_frames()
            self.became_idle.emit()

    def _prefetch_frames(self) -> None:
        video = self._session.video
        frame_index = self.requested_frame_index
        if video is not None and self._session.is_ready and not self._prefetch_job.is_running:
            # Errors are ignored here, and reported if the user seeks to the corrupt frame.
            self._prefetch_job.start(
                "",
                lambda monitor: video.prefetch_frames(frame_index, monitor),
                lambda _: None,
                lambda _: None,
            )
