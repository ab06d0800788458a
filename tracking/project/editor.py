"""Undoable edits of a `Project`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from segmentation.annotations.changes import ReversibleChange
from segmentation.base.arrays import Float64Array
from segmentation.base.undo_stack import UndoStack
from tracking.project.camera_path import CameraPath
from tracking.project.project import Project
from tracking.project.track import Track


@dataclass
class ProjectEdit:
    """One undo step.

    Attributes:
        before: Project that undo restores.
        after: Project that redo restores.
        frame_index: Frame that was displayed when the edit started.
        gesture: Token shared by the changes that are merged into this step, or None.
        nbytes: Size of the tracks that the first change replaced or added, in bytes.
        external_changes: Changes outside the project, such as to the class list, in the order of application.
    """

    before: Project
    after: Project
    frame_index: int
    gesture: object
    nbytes: int
    external_changes: Sequence[ReversibleChange] = ()

    @property
    def changes_tracks(self) -> bool:
        """Whether any track differs between `before` and `after`."""
        return self.before.tracks != self.after.tracks


class ProjectEditor:
    """Holds the current version of an immutable `Project`, its undo stack and the selected track.

    Args:
        project: Initial project.
        times: (frame_count,) float64 frame timestamps in seconds, used to interpolate boxes.

    Attributes:
        selected_track_id: Id of the selected track; 0 or an unknown id selects the last track.
        on_change: Called after each edit, undo and redo. Its argument is False while the edit's
            gesture may continue.
        on_commit: Called by `commit_edit`.
    """

    def __init__(self, project: Project, times: Float64Array) -> None:
        self.project = project
        self.times = times
        self.history: UndoStack[ProjectEdit] = UndoStack()
        self.selected_track_id = 0
        self.on_change: Callable[[bool], None] = lambda _: None
        self.on_commit: Callable[[], None] = lambda: None
        self._last_edit: ProjectEdit | None = None

    @property
    def selected_track(self) -> Track | None:
        """The selected track, or None if the project has no tracks."""
        return self.project.get_track(self.selected_track_id) or next(reversed(self.project.tracks), None)

    def edit_project(
        self,
        change: Callable[[Project], Project],
        frame_index: int,
        gesture: object = None,
        external_changes: Sequence[ReversibleChange] = (),
    ) -> bool:
        """Apply a change, and recompute the interpolated boxes of the tracks that it modifies.

        Args:
            change: Maps the current project to the edited one.
            frame_index: Frame to return to when the edit is undone or redone.
            gesture: Consecutive edits with an equal token form one undo step. None never merges.
            external_changes: Already applied. They are reverted with the step, if this edit starts one.

        Returns:
            Whether the project changed.
        """
        before = self.project
        after = change(before)
        if after == before and not external_changes:
            return False
        tracks = (
            track if track in before.tracks else track.interpolate_boxes(self.times) for track in after.tracks
        )
        after = replace(after, tracks=tuple(tracks))
        if gesture is not None and self._last_edit and self._last_edit.gesture == gesture:
            self._last_edit.after = after
        else:
            byte_count = sum(track.nbytes for track in set(after.tracks) ^ set(before.tracks))
            # The extra byte gives edits that change no track a nonzero size.
            self._last_edit = ProjectEdit(
                before, after, frame_index, gesture, byte_count + 1, external_changes
            )
            self.history.push_step(self._last_edit)
        self.project = after
        self.on_change(gesture is None)
        return True

    def edit_track(
        self, track_id: int, change: Callable[[Track], Track], frame_index: int, gesture: object = None
    ) -> bool:
        """Apply a change to one track.

        Args:
            track_id: Id of the track. An unknown id changes nothing.
            change: Maps the current track to the edited one.
            frame_index: Frame to return to when the edit is undone or redone.
            gesture: Merge token; see `edit_project`.

        Returns:
            Whether the project changed.
        """
        track = self.project.get_track(track_id)
        return track is not None and self.edit_project(
            lambda project: project.with_track(change(track)), frame_index, gesture
        )

    def set_camera_path(self, camera: CameraPath | None) -> None:
        """Store an estimate of the camera's motion. That is no undo step.

        Args:
            camera: Replaces `Project.camera`.
        """
        if camera is not self.project.camera:
            self.project = replace(self.project, camera=camera)
            self.on_change(False)

    def commit_edit(self) -> None:
        """Report through `on_commit` that the edits so far are ready to be saved."""
        self.on_commit()

    def undo_edit(self) -> ProjectEdit | None:
        """Revert the last step and return it, or return None if there is none."""
        if edit := self.history.undo():
            for change in reversed(edit.external_changes):
                change.set_applied(False)
            self._restore_project(edit.before)
        return edit

    def redo_edit(self) -> ProjectEdit | None:
        """Reapply the last reverted step and return it, or return None if there is none."""
        if edit := self.history.redo():
            for change in edit.external_changes:
                change.set_applied(True)
            self._restore_project(edit.after)
        return edit

    def _restore_project(self, project: Project) -> None:
        """Make `project` current, and select a track that this changes, preferably the selected one."""
        self._last_edit = None
        changed_ids = [track.id for track in project.tracks if track not in self.project.tracks]
        if changed_ids and self.selected_track_id not in changed_ids:
            self.selected_track_id = changed_ids[0]
        camera = self.project.camera
        self.project = project if project.camera is camera else replace(project, camera=camera)
        self.on_change(True)
