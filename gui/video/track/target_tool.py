"""The canvas tool of the Track mode."""

import math
from collections.abc import Callable

from PySide6.QtCore import Qt

from gui.tools.drag_detection import HANDLE_RADIUS_PIXELS, is_drag
from gui.tools.editing_tool import EditingTool
from gui.video.canvas import VideoCanvas
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.video.track.target_editor import TargetEditor
from segmentation.base.errors import InputError
from segmentation.geometry.coordinates import Point, Rectangle
from tracking.project.boxes import contains_point, validate_box
from tracking.project.track import Track


class TargetTool(EditingTool):
    """A click selects a track or edits its mask. A drag moves, resizes or draws the track's box.

    Args:
        canvas: Canvas that shows the dragged box.
        session: The open video and its project.
        player: Paused on each press.
        target_editor: Receives the boxes and clicks.

    Attributes:
        place_point: Receives the clicks instead while a point target is selected.
    """

    title = "Select"
    icon_name = "auto-fix"
    shortcut = "S"
    hint = "Click an object or drag a box around it. Click adds to a mask, and right click removes."
    _canvas: VideoCanvas

    def __init__(
        self, canvas: VideoCanvas, session: VideoSession, player: VideoPlayer, target_editor: TargetEditor
    ) -> None:
        super().__init__(canvas, target_editor.edit_queue)
        self._session = session
        self._player = player
        self._target_editor = target_editor
        self._start: Point | None = None
        self._positive = True
        self.place_point: Callable[[Point], None] = lambda _: None
        self._press_selected_track = False

    def handle_hover(self, point: Point | None) -> None:
        box = self._get_selected_box()
        cursor = Qt.CursorShape.CrossCursor
        if point and box:
            if anchor := self._find_resize_anchor(box, point):
                is_main_diagonal = (point[0] > anchor[0]) == (point[1] > anchor[1])
                cursor = (
                    Qt.CursorShape.SizeFDiagCursor if is_main_diagonal else Qt.CursorShape.SizeBDiagCursor
                )
            elif contains_point(box, point):
                cursor = Qt.CursorShape.SizeAllCursor
        self._canvas.setCursor(cursor)

    def handle_press(self, point: Point, positive: bool) -> None:
        self._player.hold_frame()
        self._start = point if self._session.is_ready else None
        self._positive = positive
        box = self._get_selected_box()
        is_on_selected_box = box and (contains_point(box, point) or self._find_resize_anchor(box, point))
        other_track = self._find_track_at(point) if positive and not is_on_selected_box else None
        self._press_selected_track = other_track is not None
        if other_track:
            self._session.select_track(other_track.id)

    def handle_drag(self, point: Point) -> None:
        start = self._start
        canvas = self._canvas
        if start and self._positive and (canvas.dragged_box or is_drag(start, point, canvas.zoom)):
            box = self._get_selected_box()
            anchor = self._find_resize_anchor(box, start) if box else None
            if box and not anchor and contains_point(box, start):
                x, y, width, height = box
                canvas.dragged_box = x + point[0] - start[0], y + point[1] - start[1], width, height
            else:
                (left, right), (top, bottom) = map(sorted, zip(anchor or start, point, strict=True))
                canvas.dragged_box = left, top, right - left, bottom - top
            canvas.viewport().update()

    def handle_release(self, point: Point) -> None:
        start = self._start
        dragged_box = self._canvas.dragged_box
        self.cancel_gesture()
        if dragged_box and min(dragged_box[2:]) >= 1:
            try:
                self._target_editor.set_box(validate_box(dragged_box, self._player.pyramid[0].shape))
            except InputError:
                self._canvas.set_badge_text("That box is outside the frame.")
        elif start and not dragged_box and not self._press_selected_track:
            track = self._session.selected_track
            box = self._get_selected_box()
            if track and track.is_point:
                if self._positive:
                    self.place_point(start)
            elif not (track and box and contains_point(box, start)) or track.wants_masks:
                self._target_editor.submit_click(*start, self._positive)

    def cancel_gesture(self) -> bool:
        had_gesture = self._start is not None
        self._start = None
        self._canvas.dragged_box = None
        self._canvas.viewport().update()
        return had_gesture

    def _get_selected_box(self) -> Rectangle | None:
        track = self._session.selected_track
        return track.get_box(self._session.frame_index) if track else None

    def _find_resize_anchor(self, box: Rectangle, point: Point) -> Point | None:
        """Return the corner opposite the handle at `point`, or None if `point` is on no handle."""
        x, y, width, height = box
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        radius = min(HANDLE_RADIUS_PIXELS / self._canvas.zoom, min(width, height) / 3)
        for index, corner in enumerate(corners):
            if math.dist(corner, point) < radius:
                return corners[index - 2]
        return None

    def _find_track_at(self, point: Point) -> Track | None:
        """Return the first track whose box contains `point`."""
        session = self._session
        # A new target may overlap another, so the selection is fixed until the new track has a box.
        # So may a point that is placed by hand.
        selected = session.selected_track
        if selected and not (
            selected.has_box[session.frame_index] if selected.is_point else selected.has_box.any()
        ):
            return None
        for track in session.project.tracks:
            if (box := track.get_box(session.frame_index)) and contains_point(box, point):
                return track
        return None
