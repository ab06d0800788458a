"""Point targets: adding one, and placing it by hand frame by frame."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.widgets.factories import create_action
from segmentation.base.errors import InputError
from segmentation.geometry.coordinates import Point
from tracking.box_tracker.point_tracker import create_point_box
from tracking.project.boxes import contains_point
from tracking.project.track import FrameResult, TrackStatus

POINT_HINT = "Click the mark to place the point in this frame. Go on by hand, or press Track."


class PointActions(QObject):
    """Creates point targets, and applies clicks to the selected one.

    Args:
        session: Provides and edits the project.
        player: Advances after a placement.
    """

    point_added = Signal()
    message_posted = Signal(str)
    """Emitted with a message for the status bar."""

    def __init__(self, session: VideoSession, player: VideoPlayer) -> None:
        super().__init__(session)
        self._session = session
        self._player = player
        self.add_action = create_action(
            self,
            "Add a p&oint",
            "Add a target for a small mark, which is tracked to a fraction of a pixel or placed by hand.",
            self._add_point_target,
            shortcuts=["Shift+N"],
        )
        self.advance_action = create_action(
            self,
            "Step on after placing a point",
            "After a click places a point, go to the next frame unless that has been tracked.",
            lambda: None,
            checkable=True,
        )
        self.advance_action.setChecked(True)
        self.actions = [self.add_action, self.advance_action]

    def place_point(self, point: Point) -> None:
        """Make the displayed frame a manual frame of the selected point target.

        Args:
            point: x and y in pixels. A point outside the frame is ignored.
        """
        session = self._session
        track, frame_index, video = session.selected_track, session.frame_index, session.project.video
        if track is None or not contains_point((0, 0, video.width, video.height), point):
            return
        box = create_point_box(point, (video.height, video.width))
        if track.has_box.any():  # The user may have resized the patch.
            width, height = track.boxes[track.find_start_frame(frame_index, 1), 2:].tolist()
            box = point[0] - width / 2, point[1] - height / 2, width, height
        session.edit_track(
            track.id, lambda item: item.with_results([FrameResult.create_manual(frame_index, box)])
        )
        # After a correction the frame stays, since tracking must continue from it and not from the next.
        can_advance = (
            frame_index + 1 in session.project.frames
            and track.statuses[frame_index + 1] != TrackStatus.TRACKED
        )
        if can_advance and self.advance_action.isChecked():
            self._player.seek_frame(frame_index + 1)

    def _add_point_target(self) -> None:
        session = self._session
        self._player.hold_frame()
        try:
            track = replace(session.project.create_track(), is_point=True)
        except InputError as error:
            self.message_posted.emit(str(error))
            return
        previous = session.selected_track
        session.editor.selected_track_id = track.id
        session.edit_project(lambda project: project.with_track(track))
        # Placing the previous point has stepped on, but the marks of one figure belong in the same frame.
        if (
            previous
            and previous.is_point
            and previous.has_box.nonzero()[0].tolist() == [session.frame_index - 1]
        ):
            self._player.step_frames(-1)
        self.point_added.emit()
