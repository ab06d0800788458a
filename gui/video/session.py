"""The open video and its project: loading, change signals and autosave."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from gui import settings
from gui.jobs import Job
from gui.widgets import dialogs
from gui.workspace.document_controller import DocumentController
from segmentation.annotations.changes import ReversibleChange
from segmentation.base.arrays import Float64Array
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from tracking.project.editor import ProjectEdit, ProjectEditor
from tracking.project.opening import apply_video_metadata, select_tracked_frames
from tracking.project.project import Project, VideoFingerprint
from tracking.project.store import TrackStore
from tracking.project.track import Track
from tracking.video.base import Video
from tracking.video.directory import is_image_sequence, list_videos
from tracking.video.factory import open_video

# Interval between saves during a continuing gesture, such as a tracking run.
SAVE_INTERVAL_MS = 1500
LAST_VIDEO_SETTING = "last video"


class VideoSession(DocumentController[TrackStore]):
    """Connects the open video's `ProjectEditor` to Qt signals and to the store.

    The first frame is displayed while the video is indexed. Until indexing ends, `editor` holds
    a one-frame placeholder project and edits are ignored.

    Args:
        parent: Qt parent, and parent of the dialogs.

    Attributes:
        frame_index: Index of the displayed frame.
        is_ready: Whether the video is indexed and its project is loaded.
        root_directory: The directory that was opened, or else the video's parent. It holds the class list.
        video_paths: The videos of `root_directory`, including the open one.
        requested_video_index: Index in `video_paths` of the last video that was requested. A video that
            fails to open keeps it, so that the next step passes that video.
    """

    opened = Signal()
    became_ready = Signal()
    changed = Signal()
    """Emitted when the project or the selected track changes."""
    about_to_edit = Signal()
    """Emitted before an undo, a redo, or an edit without a gesture token."""
    edit_reverted = Signal(int)
    """Emitted with the edit's frame index after an edit of tracks is undone or redone."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, TrackStore)
        self.video: Video | None = None
        self.editor = _create_placeholder_editor()
        self.frame_index = 0
        self.is_ready = False
        self.root_directory = Path()
        self.video_paths: list[Path] = []
        self.requested_video_index = 0
        self.load_job = Job(self)
        self.index_job = Job(self)
        self._conflict_reason: str | None = None
        self._shown_warning: str | None = None
        self._save_timer = QTimer(self, singleShot=True, interval=SAVE_INTERVAL_MS)
        self._save_timer.timeout.connect(self._save_project)

    @property
    def conflict_reason(self) -> str | None:
        return self._conflict_reason

    @property
    def has_history(self) -> bool:
        return bool(self.editor.history.nbytes)

    @property
    def project(self) -> Project:
        return self.editor.project

    @property
    def times(self) -> Float64Array:
        """(frame_count,) float64 frame timestamps in seconds."""
        return self.editor.times

    @property
    def selected_track(self) -> Track | None:
        return self.editor.selected_track

    @property
    def path(self) -> Path:
        assert self.video
        return self.video.path

    def open_path(self, path: Path) -> None:
        """Open a video in the background. The current one stays open if that fails.

        Args:
            path: Video file, directory of numbered frames, or directory of videos.
        """
        path = path.absolute()
        last_name = settings.read_setting(path, LAST_VIDEO_SETTING)
        self.load_job.start(
            "Opening",
            lambda _: _open_playlist(path, last_name),
            lambda result: self._set_playlist(path, *result),
        )

    def step_videos(self, offset: int) -> None:
        """Open another video of `video_paths` in the background.

        Args:
            offset: Number of videos; negative to move backward. Nothing happens beyond either end.
        """
        if 0 <= self.requested_video_index + offset < len(self.video_paths):
            self.requested_video_index += offset
            path = self.video_paths[self.requested_video_index]
            self.load_job.start("Opening", lambda _: open_video(path), self._set_video)

    def select_track(self, track_id: int) -> None:
        """Select the track that tools and commands apply to.

        Args:
            track_id: Id of a track of the project.
        """
        self.editor.selected_track_id = track_id
        self.changed.emit()

    def edit_calibration(self, **changes: Any) -> None:
        """Replace fields of the calibration, as one undo step.

        Args:
            **changes: New values, by field name of `Calibration`.
        """
        self.edit_project(
            lambda project: replace(project, calibration=replace(project.calibration, **changes))
        )

    def edit_project(
        self,
        change: Callable[[Project], Project],
        gesture: object = None,
        external_changes: Sequence[ReversibleChange] = (),
    ) -> None:
        """Apply an undoable change at the displayed frame.

        Args:
            change: Maps the current project to the edited one.
            gesture: Consecutive edits with an equal token form one undo step. None never merges.
            external_changes: See `ProjectEditor.edit_project`.
        """
        if self._begin_edit(gesture):
            self.editor.edit_project(change, self.frame_index, gesture, external_changes)

    def edit_track(self, track_id: int, change: Callable[[Track], Track], gesture: object = None) -> None:
        """Apply an undoable change to one track at the displayed frame.

        Args:
            track_id: Id of the track. An unknown id changes nothing.
            change: Maps the current track to the edited one.
            gesture: Merge token; see `edit_project`.
        """
        if self._begin_edit(gesture):
            self.editor.edit_track(track_id, change, self.frame_index, gesture)

    def add_track(self, *, gesture: object = None) -> Track:
        """Add an empty track, select it and return it.

        Args:
            gesture: Merge token; see `edit_project`.
        """
        track = self.project.create_track()
        self.editor.selected_track_id = track.id
        self.edit_project(lambda project: project.with_track(track), gesture)
        return track

    def undo_edit(self) -> None:
        """Revert the last undo step, if there is one."""
        self.about_to_edit.emit()
        self._report_reverted_edit(self.editor.undo_edit())

    def redo_edit(self) -> None:
        """Reapply the last reverted step, if there is one."""
        self.about_to_edit.emit()
        self._report_reverted_edit(self.editor.redo_edit())

    def commit_edit(self) -> None:
        if self._save_timer.isActive():
            self._save_project()

    def show_video_warning(self) -> None:
        """Show the video's warning if it is new. Corrupt frames are detected only when they are decoded."""
        if self.video is not None and (warning := self.video.warning) and warning != self._shown_warning:
            self._shown_warning = warning
            dialogs.show_message(self._parent_widget, f"{warning}.")

    def _get_blocked_file_name(self) -> str | None:
        assert self.project_store
        return self.project_store.get_file_name(self.path) if self._conflict_reason else None

    def _overwrite_document(self) -> None:
        self._conflict_reason = None
        self._save_project()

    def _reopen_document(self) -> None:
        assert self.video
        self._set_video(self.video)

    def _set_playlist(self, opened_path: Path, video: Video, video_paths: list[Path]) -> None:
        if self._open_store(video.path.parent):
            self.root_directory = video.path.parent if opened_path == video.path else opened_path
            self.video_paths = video_paths
            settings.add_recent_path(opened_path)
            self._load_video(video)

    def _set_video(self, video: Video) -> None:
        if self._open_store(video.path.parent):
            self._load_video(video)

    def _load_video(self, video: Video) -> None:
        store = self.project_store
        assert store
        previous_video = self.video
        self.video = video
        self.editor.on_change = lambda _: None
        self.editor = _create_placeholder_editor()
        self.frame_index = 0
        self.is_ready = False
        self._conflict_reason = None
        self._shown_warning = None
        self.requested_video_index = self.video_paths.index(video.path)
        if len(self.video_paths) > 1:
            name = video.path.relative_to(self.root_directory).as_posix()
            settings.write_setting(self.root_directory, LAST_VIDEO_SETTING, name)
        recent_directories = [path.parent for path in settings.get_recent_paths()]

        def load_project(monitor: Monitor) -> tuple[Video, Project, str | None]:
            video.build_index(monitor)
            tracked_video = select_tracked_frames(video, store)
            fingerprint = VideoFingerprint.from_video(tracked_video)
            return tracked_video, *store.open_project(video.path, fingerprint, recent_directories)

        self.index_job.start("Finding the frames", load_project, lambda result: self._set_project(*result))
        for signal in self.opened, self.changed, self.save_state_changed:
            signal.emit()
        if previous_video is not None:
            previous_video.close()

    def _set_project(self, video: Video, project: Project, conflict_reason: str | None) -> None:
        if video is not self.video:
            self._set_video(video)
            return
        self.editor = ProjectEditor(apply_video_metadata(project, video), video.times)
        self.editor.on_change = self._handle_project_change
        self.editor.on_commit = self.commit_edit
        self._conflict_reason = conflict_reason
        self.is_ready = True
        for signal in self.became_ready, self.changed, self.save_state_changed:
            signal.emit()
        self.show_video_warning()

    def _begin_edit(self, gesture: object) -> bool:
        """Announce an edit, and return whether the project can be edited."""
        if gesture is None:
            self.about_to_edit.emit()
        return self.is_ready

    def _report_reverted_edit(self, edit: ProjectEdit | None) -> None:
        if edit and edit.changes_tracks:
            self.edit_reverted.emit(edit.frame_index)

    def _handle_project_change(self, is_gesture_complete: bool) -> None:
        if is_gesture_complete:
            self._save_project()
        elif not self._save_timer.isActive():
            self._save_timer.start()
        self.changed.emit()

    def _save_project(self) -> None:
        self._save_timer.stop()
        if self.project_store and self.is_ready:
            self.project_store.save_project(self.path, self.project)
            self.save_state_changed.emit()


def _open_playlist(path: Path, last_name: str | None) -> tuple[Video, list[Path]]:
    """Return the video to show for `path`, and the videos of its directory. Unreadable ones are passed."""
    if path.is_dir() and not is_image_sequence(path) and (video_paths := list_videos(path)):
        *candidates, last_candidate = sorted(video_paths, key=lambda item: item != path / (last_name or ""))
        for candidate in candidates:
            with contextlib.suppress(InputError):
                return open_video(candidate), video_paths
        return open_video(last_candidate), video_paths
    video = open_video(path)
    with contextlib.suppress(InputError):
        if path in (video_paths := list_videos(path.parent, recursive=False)):
            return video, video_paths
    return video, [path]


def _create_placeholder_editor() -> ProjectEditor:
    return ProjectEditor(Project.create_empty(VideoFingerprint(1, 1, 1, "")), np.zeros(1))
