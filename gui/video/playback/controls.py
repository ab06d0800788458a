"""The playback and frame-range actions, their buttons, and the timeline."""

import functools
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from gui.video.playback.player import VideoPlayer
from gui.video.playback.timeline import Timeline
from gui.video.session import VideoSession
from gui.widgets.factories import (
    configure_widget,
    create_action,
    create_column,
    create_icon,
    create_label,
    create_row,
    create_tool_button,
)
from tracking.project.review import find_next_review_start

LARGE_STEP_FRAME_COUNT = 10


class PlaybackControls(QWidget):
    """The timeline and the button row below the canvas.

    Args:
        session: Provides the timestamps and the selected track, and edits the frame range.
        player: Performs the seeks and playback.

    Attributes:
        navigation_actions: The play, step and seek actions, in menu order.
        range_actions: The actions that set the project's frame range.
    """

    message_posted = Signal(str)
    """Emitted with a message for the status bar."""

    def __init__(self, session: VideoSession, player: VideoPlayer) -> None:
        super().__init__()
        self._session = session
        self._player = player
        self._create_navigation_actions()
        self._create_range_actions()
        self.frame_spin_box = configure_widget(
            QSpinBox(),
            "The frame's number, from 0.",
            prefix="Frame ",
            keyboardTracking=False,
            accessibleName="Frame",
        )
        self.time_label = create_label(role="quiet")
        self.timeline = Timeline(session, player)
        button_actions = (
            self.first_frame_action,
            self.previous_frame_action,
            self.play_action,
            self.next_frame_action,
            self.last_frame_action,
        )
        button_row = create_row(
            *(create_tool_button(action, show_text=False) for action in button_actions),
            self.frame_spin_box,
            self.time_label,
            None,
            create_tool_button(self.next_low_confidence_action),
            create_label("  Range", "quiet"),
            *(create_tool_button(action, show_text=False) for action in self.range_actions),
            spacing=2,
        )
        self.setStyleSheet("QToolButton { qproperty-iconSize: 20px; }")
        button_row.setContentsMargins(6, 0, 6, 3)
        self.setLayout(create_column(self.timeline, button_row, spacing=0))
        self.frame_spin_box.valueChanged.connect(player.seek_frame)
        player.state_changed.connect(self._update_widgets)
        session.changed.connect(self._update_widgets)
        session.became_ready.connect(self._update_widgets)

    def _create_navigation_actions(self) -> None:
        session = self._session
        player = self._player
        self.play_action = create_action(
            self,
            "&Play or pause",
            "Play, or tap Space.",
            player.toggle_playback,
            shortcuts=["L"],
            icon_name="play",
        )
        self.previous_frame_action = create_action(
            self,
            "Previous frame",
            "Go back one frame.",
            lambda: player.step_frames(-1),
            shortcuts=["Left"],
            icon_name="step-backward",
        )
        self.next_frame_action = create_action(
            self,
            "Next frame",
            "Go forward one frame.",
            lambda: player.step_frames(1),
            shortcuts=["Right"],
            icon_name="step-forward",
        )
        self.first_frame_action = create_action(
            self,
            "Start",
            "Go to the start of the range.",
            lambda: player.seek_frame(session.project.frames[0]),
            shortcuts=["Home"],
            icon_name="skip-backward",
        )
        self.last_frame_action = create_action(
            self,
            "End",
            "Go to the end of the range.",
            lambda: player.seek_frame(session.project.frames[-1]),
            shortcuts=["End"],
            icon_name="skip-forward",
        )
        large_step_actions = [
            create_action(
                self,
                f"{LARGE_STEP_FRAME_COUNT} frames {direction_text}",
                "Take a longer step.",
                functools.partial(player.step_frames, direction * LARGE_STEP_FRAME_COUNT),
                shortcuts=[f"Shift+{key}"],
            )
            for direction_text, direction, key in (("back", -1, "Left"), ("on", 1, "Right"))
        ]
        self.next_low_confidence_action = create_action(
            self,
            "Next doubt",
            "Go to the next stretch where any target is doubtful or lost, and choose that target.",
            self._seek_next_low_confidence,
            shortcuts=["D"],
            icon_name="alert-outline",
        )
        self.navigation_actions = [
            self.play_action,
            create_action(
                self,
                "Slower",
                "Halve the playback speed.",
                lambda: player.set_slowdown(player.slowdown * 2),
                shortcuts=[","],
            ),
            create_action(
                self,
                "Faster",
                "Double the playback speed, up to true speed.",
                lambda: player.set_slowdown(player.slowdown // 2),
                shortcuts=["."],
            ),
            self.previous_frame_action,
            self.next_frame_action,
            *large_step_actions,
            self.first_frame_action,
            self.last_frame_action,
        ]

    def _create_range_actions(self) -> None:
        self.range_actions = [
            create_action(
                self,
                "Start the range here",
                "Play, track, measure and export from this frame.",
                self._set_range_start,
                shortcuts=["I"],
                icon_name="ray-start",
            ),
            create_action(
                self,
                "End the range here",
                "Play, track, measure and export up to this frame.",
                self._set_range_end,
                shortcuts=["O"],
                icon_name="ray-end",
            ),
            create_action(
                self,
                "Use the whole video",
                "Make the range the whole video.",
                lambda: self._set_range(0, len(self._session.times)),
                shortcuts=["X"],
                icon_name="ray-start-end",
            ),
        ]

    def _update_widgets(self) -> None:
        times = self._session.times
        frame_index = self._player.requested_frame_index
        with QSignalBlocker(self.frame_spin_box):
            self.frame_spin_box.setMaximum(len(times) - 1)
            self.frame_spin_box.setValue(frame_index)
        calibration = self._session.project.calibration
        seconds = times if calibration.has_timing else calibration.convert_times(times)
        time_text = f"  {_format_time(seconds[frame_index])} of {_format_time(seconds[-1])}"
        speed_text = f"  at 1/{self._player.slowdown} speed" if self._player.slowdown > 1 else ""
        self.time_label.setText((time_text if calibration.has_seconds else "") + speed_text)
        icon_name = "pause" if self._player.is_playing else "play"
        if icon_name != self.play_action.property("icon_name"):
            self.play_action.setProperty("icon_name", icon_name)
            self.play_action.setIcon(create_icon(icon_name))

    def _seek_next_low_confidence(self) -> None:
        """Seek to the start of the next low-confidence interval of any track, wrapping around at the end."""
        self._player.stop_playback()
        track = self._session.selected_track
        position = self._player.requested_frame_index, track.id if track else 0
        if review_start := find_next_review_start(self._session.project, *position):
            frame_index, track_id = review_start
            self._session.select_track(track_id)
            self._player.seek_frame(frame_index)
        else:
            self.message_posted.emit("No frame in the range is doubtful.")

    def _set_range_start(self) -> None:
        frame_index = self._player.requested_frame_index
        stop = self._session.project.frames.stop
        self._set_range(frame_index, stop if stop > frame_index else len(self._session.times))

    def _set_range_end(self) -> None:
        frame_index = self._player.requested_frame_index
        start = self._session.project.frames.start
        self._set_range(start if start <= frame_index else 0, frame_index + 1)

    def _set_range(self, start: int, stop: int) -> None:
        self._session.edit_project(lambda project: replace(project, frames=range(start, stop)))


def _format_time(seconds: float) -> str:
    """Format `seconds` as m:ss.mmm."""
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes}:{milliseconds / 1000:06.3f}"
