"""The canvas tool of the Measure mode."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QPainter

from gui.tools.drag_detection import HANDLE_RADIUS_PIXELS, is_drag
from gui.video.canvas import VideoCanvas
from gui.video.measure.controller import MeasurementController
from gui.video.measure.overlay import AXIS_LENGTH, draw_calibration, draw_corners, draw_relations
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.widgets.canvas import CanvasTool
from segmentation.base.arrays import Float64Array
from segmentation.geometry.coordinates import Point
from tracking.motion.calibration_view import CalibrationView
from tracking.project.homography import is_convex_quadrilateral

DragHandler = Callable[[Point], dict[str, Any] | None]
"""Maps the pointer to changed `Calibration` fields, or to None where they would be invalid."""

CORNER_HINTS = (
    "Click a corner of a rectangle that lies in the plane of motion. It becomes the origin.",
    "Click the next corner, along the rectangle's width.",
    "Click the corner opposite the first.",
    "Click the last corner. Esc cancels.",
)


class CalibrationTool(QObject, CanvasTool):
    """A drag draws the line, or moves an end, a corner, the origin or an axis. A click sets the origin.

    Args:
        canvas: Canvas on which the calibration is drawn.
        session: The open video and its project.
        player: Paused on each press.
        controller: Provides the camera's poses and the measurements.
    """

    shape_created = Signal()
    """Emitted when a plane or a first line has been drawn, and its true size is to be typed."""
    hint_changed = Signal()

    def __init__(
        self,
        canvas: VideoCanvas,
        session: VideoSession,
        player: VideoPlayer,
        controller: MeasurementController,
    ) -> None:
        super().__init__(session)
        self._canvas = canvas
        self._session = session
        self._player = player
        self._controller = controller
        self._start: Point | None = None
        self._drag_handler: DragHandler | None = None
        self._changes: dict[str, Any] = {}
        # The corners of the plane that is being drawn, or None if clicks set the origin.
        self._corners: list[Point] | None = None
        self._corner_frame_index = 0
        controller.changed.connect(canvas.viewport().update)
        session.opened.connect(self.cancel_gesture)
        session.changed.connect(self._cancel_drag)
        player.frame_shown.connect(self._discard_stale_input)

    @property
    def hint(self) -> str:
        """What the mouse does."""
        if self._corners is not None:
            return CORNER_HINTS[len(self._corners)]
        if self._session.project.calibration.plane:
            return "Drag a corner of the plane, or an axis to rotate it. Click to set the origin."
        return "Drag a line of known length, one of its ends, or an axis. Click to set the origin."

    def start_plane(self) -> None:
        """Take the next four clicks as the corners of a plane."""
        self._player.hold_frame()
        self._set_corners([])
        self._canvas.setFocus()

    def draw_overlay(self, painter: QPainter) -> None:
        """Draw the calibration with the drag in progress, and the angles and distances.

        Args:
            painter: Active painter of the canvas.
        """
        draw_calibration(painter, self._canvas, self._get_view(self._changes))
        if self._corners:
            draw_corners(painter, self._canvas, np.array(self._corners))
        if measurement := self._controller.result:
            draw_relations(painter, self._canvas, measurement, self._session.frame_index)

    def handle_press(self, point: Point, positive: bool) -> None:
        self._player.hold_frame()
        self._cancel_drag()
        self._start = point if positive and self._session.is_ready else None

    def handle_drag(self, point: Point) -> None:
        if self._start is None or self._corners is not None:
            return
        if self._drag_handler is None and is_drag(self._start, point, self._canvas.zoom):
            self._drag_handler = self._find_drag_handler(self._start)
        if self._drag_handler and (changes := self._drag_handler(point)):
            self._changes = changes
            self._canvas.viewport().update()

    def handle_release(self, point: Point) -> None:
        start, changes, was_drag = self._start, self._changes, self._drag_handler is not None
        self._cancel_drag()
        if start and self._corners is not None:
            self._add_corner([*self._corners, point])
        elif changes:
            is_first_line = "line" in changes and self._session.project.calibration.line is None
            self._session.edit_calibration(**changes)
            if is_first_line:
                self.shape_created.emit()
        elif start and not was_drag and (changes := self._move_origin(start) or {}):
            self._session.edit_calibration(**changes)

    def cancel_gesture(self) -> None:
        """Discard the unfinished drag or plane."""
        self._cancel_drag()
        self._set_corners(None)

    def _cancel_drag(self) -> None:
        self._start, self._drag_handler, self._changes = None, None, {}
        self._canvas.viewport().update()

    def _discard_stale_input(self) -> None:
        """Points of different frames cannot be combined, since the camera may have moved between them."""
        self._cancel_drag()
        if self._corners and self._corner_frame_index != self._session.frame_index:
            self._set_corners([])

    def _set_corners(self, corners: list[Point] | None) -> None:
        if corners != self._corners:
            self._corners, self._corner_frame_index = corners, self._session.frame_index
            self._canvas.viewport().update()
            self.hint_changed.emit()

    def _add_corner(self, corners: list[Point]) -> None:
        if len(corners) < len(CORNER_HINTS):
            self._set_corners(corners)
        elif is_convex_quadrilateral(corners):
            self._set_corners(None)
            self._session.edit_calibration(
                plane=tuple(corners), plane_frame=self._session.frame_index, origin=None
            )
            self.shape_created.emit()
        else:
            self._set_corners([])
            self._canvas.set_badge_text(
                "The corners must go in order around the rectangle. Click them again."
            )

    def _get_view(self, changes: dict[str, Any] | None = None) -> CalibrationView:
        calibration = replace(self._session.project.calibration, **changes) if changes else None
        return CalibrationView(self._controller.get_scene(calibration), self._session.frame_index)

    def _find_drag_handler(self, start: Point) -> DragHandler:
        view, radius = self._get_view(), HANDLE_RADIUS_PIXELS / self._canvas.zoom
        for name, handles in ("line", view.line), ("plane", view.plane):
            if handles is not None and (distances := np.hypot(*(handles - start).T)).min() < radius:
                return functools.partial(self._move_handle, view, name, int(distances.argmin()))
        if view.origin is not None:
            if math.dist(view.origin, start) < radius:
                return self._move_origin
            for axis_index, direction in enumerate(view.compute_axis_directions()):
                if (
                    _measure_segment_distance(start - view.origin, direction, AXIS_LENGTH / self._canvas.zoom)
                    < radius
                ):
                    return functools.partial(self._rotate_axis, view, axis_index)
        return functools.partial(self._draw_line, start)

    def _draw_line(self, start: Point, point: Point) -> dict[str, Any] | None:
        if self._session.project.calibration.plane or point == start:
            return None
        return {"line": (start, point), "line_frame": self._session.frame_index}

    def _move_handle(
        self, view: CalibrationView, name: str, index: int, point: Point
    ) -> dict[str, Any] | None:
        """Move one point of the field `name`, which stays tied to the frame in which it was drawn."""
        points = list(getattr(view.calibration, name))
        points[index] = view.convert_to_drawn_frame(point, getattr(view.calibration, f"{name}_frame"))
        is_valid = is_convex_quadrilateral(points) if name == "plane" else math.dist(*points) > 0
        return {name: tuple(points)} if is_valid else None

    def _move_origin(self, point: Point) -> dict[str, Any] | None:
        changes = {"origin": point, "origin_frame": self._session.frame_index, "origin_track_id": None}
        is_beyond_horizon = self._get_view().is_beyond_horizon(point)
        return None if is_beyond_horizon else changes

    def _rotate_axis(self, view: CalibrationView, axis_index: int, point: Point) -> dict[str, Any] | None:
        angle = view.calibration.axis_angle + view.measure_direction(point) - 90 * axis_index
        return {"axis_angle": round(math.remainder(angle, 360), 1)} if math.isfinite(angle) else None


def _measure_segment_distance(offset: Float64Array, direction: Float64Array, length: float) -> float:
    """Return the distance of a point from the segment that starts at (0, 0) along a unit vector."""
    return math.dist(offset, direction * np.clip(offset @ direction, 0, length))
