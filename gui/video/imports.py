"""The Import menu of the Video workspace."""

import functools
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QWidget

from gui.jobs import Job
from gui.video.session import VideoSession
from gui.widgets import dialogs
from gui.widgets.factories import create_action
from gui.widgets.status_bar import StatusBar
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from tracking.importing.mot import MOT_SUFFIXES
from tracking.importing.sources import read_targets
from tracking.importing.targets import add_tracks, create_tracks
from tracking.project.track import Track


class TrackImportController(QObject):
    """Adds the targets of a MOT file or of label maps to the open video, as one undo step.

    Args:
        parent: Qt parent, and parent of the menu and the dialogs.
        session: Provides the video, and edits the project.
        status_bar: Shows progress and completion.
    """

    def __init__(self, parent: QWidget, session: VideoSession, status_bar: StatusBar) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._status_bar = status_bar
        self._job = Job(self)
        self.mot_action = create_action(
            self, "&MOT file…", "Add the boxes of a MOT file as targets.", self._import_mot_file
        )
        self.masks_action = create_action(
            self, "&Label maps (DAVIS)…", "Add a folder of one mask per frame as targets.", self._import_masks
        )
        self.menu = QMenu("&Import tracks", parent, toolTipsVisible=True)
        self.menu.addActions([self.mot_action, self.masks_action])
        status_bar.watch_job(self._job)
        session.opened.connect(self._job.cancel_silently)

    def _import_mot_file(self) -> None:
        if self._session.is_ready:
            directory = self._session.path.parent
            self._start_import(
                dialogs.ask_open_path(
                    self._parent_widget, "Import a MOT file", directory, "MOT", MOT_SUFFIXES
                )
            )

    def _import_masks(self) -> None:
        if self._session.is_ready:
            title = "Import a folder of label maps"
            self._start_import(dialogs.ask_directory(self._parent_widget, title, self._session.path.parent))

    def _start_import(self, source: Path | None) -> None:
        video = self._session.video
        if source is None or video is None:
            return

        def read_tracks(monitor: Monitor) -> tuple[list[Track], list[str]]:
            targets, notes = read_targets(source, video, monitor=monitor)
            return create_tracks(targets, len(video)), notes

        self._job.start("Importing tracks", read_tracks, lambda result: self._add_tracks(*result))

    def _add_tracks(self, tracks: list[Track], notes: list[str]) -> None:
        try:
            self._session.edit_project(functools.partial(add_tracks, tracks=tracks))
        except InputError as error:
            dialogs.show_message(self._parent_widget, str(error))
            return
        self._status_bar.show_notification(
            ". ".join([f"Imported {format_count(len(tracks), 'target')}", *notes])
        )
