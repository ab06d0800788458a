"""The Export menu of the Video workspace."""

import functools
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from gui.jobs import Job
from gui.video.dataset_dialog import VideoDatasetDialog
from gui.video.session import VideoSession
from gui.widgets import dialogs
from gui.widgets.factories import create_action, create_button
from gui.widgets.status_bar import StatusBar
from gui.workspace.export_queue import ExportQueue
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import Report
from segmentation.datasets.exporting import check_dataset_output
from segmentation.io.tables import format_table
from tracking.export.dataset import TrackedVideo, export_saved_videos, export_tracked_videos
from tracking.export.formats import (
    FORMAT_SUFFIXES,
    TrackExportFormat,
    check_export_output,
    export_tracks,
    list_replaced_paths,
)
from tracking.export.tables import CSV_DECIMAL_COUNT, build_track_table
from tracking.motion.camera import complete_camera_path
from tracking.video.base import Video

# Menu text and tooltip of each format.
ACTION_TEXTS = {
    TrackExportFormat.CSV: (
        "&Table (CSV)…",
        "Position, velocity and acceleration against time, in pixels and real units.",
    ),
    TrackExportFormat.OVERLAY: ("Overlay &video…", "The range as an MP4 video, with the tracks drawn on it."),
    TrackExportFormat.CUTOUT_WEBM: ("&WebM video…", "VP9 with transparency, for the web."),
    TrackExportFormat.CUTOUT_PRORES: ("&ProRes video…", "ProRes 4444 with transparency, for video editors."),
    TrackExportFormat.CUTOUT_FRAMES: ("PNG &frames…", "A transparent PNG for every frame of the range."),
    TrackExportFormat.MOT: ("&Results…", "Boxes and confidences in the MOT Challenge's format."),
    TrackExportFormat.MOT_GROUND_TRUTH: ("&Ground truth…", "A gt.txt file for TrackEval and motmetrics."),
    TrackExportFormat.MOT_SEQUENCE_WITH_FRAMES: (
        "Ground truth and &frames…",
        "A sequence folder with gt/gt.txt, seqinfo.ini and each frame as a JPEG.",
    ),
    TrackExportFormat.DAVIS: ("&Label maps…", "A palette PNG for every frame of the range."),
    TrackExportFormat.DAVIS_WITH_FRAMES: ("Label maps and &frames…", "The same, with each frame as a JPEG."),
}
# The title of the submenu for the formats whose names start with each prefix.
SUBMENU_TITLES = {"CUTOUT": "C&ut-out", "MOT": "&MOT", "DAVIS": "D&AVIS"}


class TrackExportController(QObject):
    """Exports tracks to files or the clipboard.

    Tables are written through an `ExportQueue`. Formats that process every frame run in one
    cancellable job, one export at a time.

    Args:
        parent: Qt parent, and parent of the menu and the dialogs.
        session: Provides the video and the project.
        status_bar: Shows progress and completion.
    """

    def __init__(self, parent: QWidget, session: VideoSession, status_bar: StatusBar) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._status_bar = status_bar
        self._export_queue = ExportQueue(parent, lambda: session.path, status_bar)
        self._export_job = Job(self)
        self._copy_job = Job(self)
        self.export_actions = {
            export_format: create_action(self, *texts, functools.partial(self._start_export, export_format))
            for export_format, texts in ACTION_TEXTS.items()
        }
        self.copy_action = create_action(
            self,
            "&Copy the table",
            "Put the table on the clipboard, for a spreadsheet.",
            self._copy_table,
            shortcuts=["Ctrl+C"],
        )
        self.menu = QMenu("&Export tracks", parent, toolTipsVisible=True)
        self.dataset_dialog = VideoDatasetDialog(parent)
        self.dataset_dialog.accepted.connect(self._start_dataset_export)
        self.dataset_action = create_action(
            self,
            "&Data set (COCO, YOLO, VOC)…",
            "The reliably tracked frames of this video or of the whole folder, with their labels.",
            self._open_dataset_dialog,
            shortcuts=["Ctrl+E"],
        )
        self.menu.addAction(self.dataset_action)
        menus: dict[str, QMenu] = {}
        for export_format, action in self.export_actions.items():
            prefix = export_format.name.partition("_")[0]
            if prefix in SUBMENU_TITLES and prefix not in menus:
                menus[prefix] = QMenu(SUBMENU_TITLES[prefix], self.menu, toolTipsVisible=True)
                self.menu.addMenu(menus[prefix])
            menus.get(prefix, self.menu).addAction(action)
        self.menu.addAction(self.copy_action)
        for job in self._export_job, self._copy_job:
            status_bar.watch_job(job)

    def create_menu_button(self) -> QPushButton:
        """Create a button that opens `menu`."""
        button = create_button(
            "Export tracks",
            "Save a data set, the table, a video or label maps.",
            lambda: None,
            primary=True,
        )
        button.setMenu(self.menu)
        return button

    def confirm_close(self) -> bool:
        """Return True if no export is unfinished, or if the user agrees to cancel it."""
        can_cancel_job = not self._export_job.is_running or dialogs.ask_confirmation(
            self._parent_widget,
            "An export is not finished. Your tracks are saved, so it can be made again.",
            "Quit anyway",
        )
        return can_cancel_job and self._export_queue.confirm_close()

    def _prepare_export(self, *, requires_masks: bool = False) -> bool:
        """Apply pending edits. If the frame range has no data to export, show a message and return False."""
        self._session.about_to_close.emit()
        project = self._session.project
        if requires_masks and not any(track.has_masks_in(project.frames) for track in project.tracks):
            message = "No target has masks in the range. Tick “Follow the outline”, and track it."
        elif not any(track.has_box[project.frames].any() for track in project.tracks):
            message = "Nothing has been tracked in the range yet."
        else:
            return True
        dialogs.show_message(self._parent_widget, message)
        return False

    def _check_idle(self) -> bool:
        """Return whether a slow export can start, and show a message if not."""
        if self._export_job.is_running:
            message = "Another export is still being written. Wait for it, or cancel it."
            dialogs.show_message(self._parent_widget, message)
        return not self._export_job.is_running

    def _open_dataset_dialog(self) -> None:
        session = self._session
        if session.is_ready and self._check_idle():
            self.dataset_dialog.open_for_source(
                session.root_directory, session.path, len(session.video_paths) > 1
            )

    def _start_dataset_export(self) -> None:
        session = self._session
        dialog = self.dataset_dialog
        directory = dialog.get_output_directory()
        overwrite = any(directory.glob("[!.]*"))
        if overwrite and not dialogs.confirm_export_overwrite(self._parent_widget, directory):
            return
        session.about_to_close.emit()
        session.commit_edit()
        store = session.project_store
        assert session.video
        assert store
        root = session.root_directory
        options = dialog.get_options(overwrite)
        frame_step = dialog.frame_step
        source = (
            None if dialog.exports_all_sources else TrackedVideo.from_video(session.video, session.project)
        )

        def export_dataset(monitor: Monitor) -> Report:
            if source:
                check_dataset_output(directory, options, [root], is_single_source=True)
                return export_tracked_videos([source], root, directory, options, frame_step, monitor)
            if not store.autosave.flush():  # The saved tracks would lack the latest edits.
                raise next(iter(store.autosave.failures.values()))
            return export_saved_videos(root, directory, options, frame_step, monitor=monitor)

        show_report = functools.partial(dialogs.show_report, self._parent_widget)
        self._export_job.start("Writing the data set", export_dataset, show_report)

    def _start_export(self, export_format: TrackExportFormat) -> None:
        if export_format.is_slow and not self._check_idle():
            return
        if not self._prepare_export(requires_masks=export_format.has_masks):
            return
        video = self._session.video
        project = self._session.project
        assert video is not None
        suffix = FORMAT_SUFFIXES.get(export_format, "")
        if not export_format.is_slow:

            def write_file(path: Path) -> None:
                export_tracks(path, export_format, video, project, NULL_MONITOR)

            self._export_queue.export_file(
                "tracks", {export_format.name.partition("_")[0]: suffix}, write_file
            )
            return
        if export_format.is_directory:
            output_path = self._ask_output_directory(export_format, video)
        else:
            output_path = self._export_queue.ask_output_path(
                "cut-out" if export_format.has_masks else "overlay", {suffix[1:].upper(): suffix}
            )
        if output_path:
            self._export_job.start(
                f"Writing the {export_format.value}",
                lambda monitor: export_tracks(output_path, export_format, video, project, monitor),
                lambda summary: self._status_bar.show_notification(
                    f"Saved the {export_format.value} in {output_path}: {summary}"
                ),
            )

    def _ask_output_directory(self, export_format: TrackExportFormat, video: Video) -> Path | None:
        """Return None if the user cancels, the directory is invalid, or overwriting is declined."""
        parent = self._parent_widget
        directory = dialogs.ask_directory(parent, "Choose the data set's folder", video.path.parent)
        if directory is None:
            return None
        try:
            check_export_output(directory, export_format, video, overwrite=True)
        except InputError as error:
            dialogs.show_message(parent, str(error))
            return None
        replaced_paths = list_replaced_paths(directory, export_format, video)
        if replaced_paths is None:
            is_used = any(directory.glob("[!.]*"))
            return None if is_used and not dialogs.confirm_export_overwrite(parent, directory) else directory
        path_list = "\n".join(map(str, replaced_paths))
        if path_list and not dialogs.ask_confirmation(
            parent, f"These exist already:\n{path_list}", "Replace them"
        ):
            return None
        return directory

    def _copy_table(self) -> None:
        if not self._prepare_export():
            return
        project = self._session.project
        video = self._session.video
        assert video is not None
        self._copy_job.start(
            "Copying",
            lambda monitor: format_table(
                build_track_table(complete_camera_path(video, project, monitor), video.times),
                decimals=CSV_DECIMAL_COUNT,
                separator="\t",
            ),
            self._set_clipboard_text,
        )

    def _set_clipboard_text(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self._status_bar.show_notification("The table is on the clipboard.")
