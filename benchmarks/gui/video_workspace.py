"""1080p H.264 clips of 4 and 40 seconds."""

import collections
import functools
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from PySide6.QtCore import QPointF
from skimage import data

from benchmarks.speed.video_decoding import FRAME_RATE, INITIAL_BOX, repeat_video, write_looping_video
from benchmarks.support.common import time_call, time_python_process
from benchmarks.support.window_timing import (
    TimedSession,
    Timing,
    TimingRow,
    open_window,
    time_both_sizes,
    time_until_idle,
)
from gui.app.workspace_registry import VIDEO_WORKSPACE
from segmentation import Selector
from tracking import MaskTracker, Tracker, open_video
from tracking.export.formats import TrackExportFormat

BASE_FRAME_COUNT = 4 * FRAME_RATE
SEEK_COUNT = 20
STEP_COUNT = 90
KEY_REPEAT_SECONDS = 0.03
BOX_CORNERS = INITIAL_BOX[:2], (INITIAL_BOX[0] + INITIAL_BOX[2], INITIAL_BOX[1] + INITIAL_BOX[3])
BOX_CENTER = np.mean(BOX_CORNERS, axis=0)
OUTPUT_NAMES = {
    TrackExportFormat.CSV: "table.csv",
    TrackExportFormat.MOT: "mot.txt",
    TrackExportFormat.OVERLAY: "overlay.mp4",
    TrackExportFormat.CUTOUT_WEBM: "cutout.webm",
    TrackExportFormat.DAVIS: "maps",
}


def measure_features(directory: Path) -> Iterator[TimingRow]:
    """Write both videos into `directory`, and time every feature through every interface."""
    loop_path = write_looping_video(directory / "loop.mp4", data.coffee(), BASE_FRAME_COUNT, FRAME_RATE)
    video_paths = []
    for repeat_count in 1, 10:
        video_directory = directory / str(repeat_count)
        video_directory.mkdir()
        video_paths.append(repeat_video(loop_path, repeat_count).rename(video_directory / "clip.mp4"))
    return time_both_sizes(video_paths, {"window": time_window, "command": time_cli, "API": time_api})


class VideoBenchmarkDriver(TimedSession):
    """Times the features of the Video workspace. Each `time_*` generator continues from the previous."""

    @property
    def workspace(self):
        return self.window.get_workspace(VIDEO_WORKSPACE)

    def map_to_screen(self, point: tuple[float, float]):
        canvas = self.workspace.canvas
        return canvas, canvas.view.mapViewToScene(QPointF(*point))

    def time_slowest_action(self, feature: str, actions: Iterable[Callable[[], object]]) -> Timing:
        """Run each of `actions` one key-repeat interval after the previous frame appears."""
        timings = []
        for action in actions:
            timings.append(time_until_idle(self.window, action, lambda: self.workspace.player.is_idle))
            time.sleep(KEY_REPEAT_SECONDS)
        return feature, *np.max(timings, axis=0)

    def time_playback(self) -> Iterator[Timing]:
        yield self.time_action(
            "Open a video, to its first frame",
            lambda: self.window.open_path(self.path),
            lambda: self.workspace.player.pyramid,
        )
        time_until_idle(self.window, lambda: None)
        session = self.workspace.session
        player = self.workspace.player
        controls = self.workspace.playback_controls
        frame_indices = np.random.default_rng(0).integers(len(session.times), size=SEEK_COUNT).tolist()
        yield self.time_slowest_action(
            f"Jump, slowest of {SEEK_COUNT}",
            (functools.partial(player.seek_frame, index) for index in frame_indices),
        )
        time_until_idle(self.window, controls.last_frame_action.trigger)
        yield self.time_slowest_action(
            f"Step back, slowest of {STEP_COUNT}", [controls.previous_frame_action.trigger] * STEP_COUNT
        )
        time_until_idle(self.window, controls.first_frame_action.trigger)
        yield self.time_slowest_action(
            f"Step on, slowest of {STEP_COUNT}", [controls.next_frame_action.trigger] * STEP_COUNT
        )
        time_until_idle(self.window, controls.first_frame_action.trigger)
        yield self.time_action(
            "Play two seconds", player.toggle_playback, lambda: session.frame_index >= 2 * FRAME_RATE
        )
        time_until_idle(self.window, controls.first_frame_action.trigger)

    def time_tracking(self) -> Iterator[Timing]:
        workspace = self.workspace
        panel = workspace.track_panel

        def erase_frame_and_save() -> None:
            panel.erase_frame_action.trigger()
            workspace.session.project_store.autosave.flush()

        yield self.time_action("Draw a box", lambda: self.drag_mouse(*BOX_CORNERS))
        yield self.time_action("Track the box", panel.track_forward_action.trigger)
        yield self.time_action("Undo that", workspace.undo_action.trigger)
        yield self.time_action("Redo it", workspace.redo_action.trigger)
        time_until_idle(self.window, panel.target_list.delete_action.trigger)
        yield self.time_action("Click the object", lambda: self.drag_mouse(BOX_CENTER))
        yield self.time_action("Track its masks", panel.track_forward_action.trigger)
        yield self.time_action("Erase a frame, to saved", erase_frame_and_save)
        yield self.time_action("Fill gaps", panel.fill_gaps_action.trigger)

    def time_corrections(self) -> Iterator[Timing]:
        workspace = self.workspace
        panel = workspace.track_panel
        select_action, brush_action, *_, fill_holes_action, _ = workspace.toolbox.button_actions
        time_until_idle(self.window, lambda: workspace.player.seek_frame(FRAME_RATE))
        center = np.array(workspace.session.selected_track.get_center(FRAME_RATE))
        brush_action.trigger()
        yield self.time_action("Brush a mask", lambda: self.drag_mouse(*np.linspace(center, center + 60, 10)))
        yield self.time_action("Fill its holes", fill_holes_action.trigger)
        select_action.trigger()
        yield self.time_action("Track one second from both ends", panel.track_both_ends_action.trigger)
        yield self.time_action("Split the track", panel.identity_actions.split_action.trigger)
        yield self.time_action("Next doubt", workspace.playback_controls.next_low_confidence_action.trigger)
        for feature, menu in (
            ("Swap", panel.identity_actions.swap_menu),
            ("Join", panel.identity_actions.join_menu),
        ):
            menu.aboutToShow.emit()
            yield self.time_action(f"{feature} two tracks", menu.actions()[0].trigger)

    def time_measurement_and_export(self) -> Iterator[Timing]:
        workspace = self.workspace
        yield self.time_action("Enter Measure mode, to the plots", workspace.measure_action.trigger)
        yield self.time_action("Calibrate", lambda: self.drag_mouse((200, 200), (800, 200)))
        options = workspace.measure_panel.analysis_options
        options.fit_combo_box.setCurrentText("y")
        yield self.time_action("Fit a parabola", lambda: options.fit_combo_box.activated.emit(0))
        yield self.time_action("Show the frame table", options.table_checkbox.click)
        yield self.time_action(
            "Check the camera again", workspace.measure_panel.scene_options.estimate_button.click
        )
        yield self.time_action("Copy the table", workspace.exports.copy_action.trigger)
        (self.output_directory / OUTPUT_NAMES[TrackExportFormat.DAVIS]).mkdir()
        for export_format, output_name in OUTPUT_NAMES.items():
            action = workspace.exports.export_actions[export_format]
            yield self.time_export(f"Export the {export_format.value}", action, output_name)
        workspace.exports.dataset_action.trigger()
        dialog = workspace.exports.dataset_dialog
        dialog.scope_combo.setCurrentIndex(1)
        dialog.frame_step_control.set_value(10)
        dialog.output_edit.setText(str(self.output_directory / "dataset"))
        with mock.patch("gui.widgets.dialogs.show_report"):
            yield self.time_action("Export every tenth frame as COCO", dialog.accept)
        with mock.patch("gui.widgets.dialogs.ask_open_path", return_value=self.output_directory / "mot.txt"):
            yield self.time_action("Import a MOT file", workspace.imports.mot_action.trigger)
        yield self.time_action(
            "Send a frame to Photo",
            workspace.send_frame_action.trigger,
            lambda: self.window.photo_workspace.title,
        )
        time_until_idle(self.window, lambda: self.window.switch_workspace(VIDEO_WORKSPACE))

    def time_closing(self) -> Iterator[Timing]:
        workspace = self.workspace
        time_until_idle(self.window, workspace.playback_controls.first_frame_action.trigger)
        time_until_idle(
            self.window,
            workspace.track_panel.track_forward_action.trigger,
            lambda: workspace.session.frame_index > 5,
        )
        yield "Close while tracking", time_call(self.window.close)[1], None


def time_window(video_path: Path) -> Iterator[Timing]:
    """Time the window's features on `video_path`, which leaves saved tracks beside it."""
    with open_window(video_path.parent) as window:
        driver = VideoBenchmarkDriver(window, video_path)
        yield from driver.time_playback()
        yield from driver.time_tracking()
        yield from driver.time_corrections()
        yield from driver.time_measurement_and_export()
        yield from driver.time_closing()


def time_cli(video_path: Path) -> Iterator[Timing]:
    """Time `modeseek track` on `video_path`. `--saved` reads the tracks that `time_window` saved."""
    output_directory = video_path.parent / "out"
    box_arguments = "--box", ",".join(map(str, INITIAL_BOX))
    for feature, arguments in {
        "`track --box`": [*box_arguments, "-o", output_directory / "box.csv"],
        "`track --box --color-only`": [*box_arguments, "--color-only", "-o", output_directory / "color.csv"],
        "`track --saved`, table": ["--saved", "-o", output_directory / "saved.csv"],
        "`track --saved`, label maps": ["--saved", "-o", output_directory / "saved"],
    }.items():
        yield feature, time_python_process("-m", "main", "track", video_path, *arguments), None


def time_api(video_path: Path) -> Iterator[Timing]:
    """Time decoding and both trackers on `video_path`."""
    video, open_seconds = time_call(open_video, video_path)
    with video:
        yield "`open_video` and `len`", open_seconds + time_call(len, video)[1], None
        yield "`video[i]`", time_call(video.__getitem__, len(video) - FRAME_RATE // 2)[1], None
        for feature, frames in {"Iterate": iter(video), "Iterate backwards": reversed(video)}.items():
            yield feature, time_call(collections.deque, frames, 0)[1], None
        tracker = Tracker(video[0], INITIAL_BOX)
        box_seconds = sum(time_call(tracker.update, frame)[1] for frame in video)
        yield "`Tracker.update`, all frames", box_seconds, None
        mask_tracker = MaskTracker(video[0], Selector(video[0]).click(*BOX_CENTER))
        frames = video.frames(range(len(video) // 4))
        mask_seconds = sum(time_call(mask_tracker.update, frame)[1] for frame in frames)
        yield "`MaskTracker.update`, a quarter of them", mask_seconds, None
