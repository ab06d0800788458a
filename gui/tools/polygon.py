"""The polygon tool."""

import math
from functools import partial
from typing import Any

from gui.tools.edit_queue import EditQueue
from gui.tools.editing_tool import EditingTool
from gui.widgets.canvas import Canvas
from segmentation.editing.mask_target import MaskTarget
from segmentation.geometry.coordinates import Point
from segmentation.geometry.rasterization import rasterize_polygon

# A click within this many screen pixels of the first vertex closes the polygon.
CLOSING_RADIUS_PIXELS = 8
MIN_VERTEX_COUNT = 3


class PolygonTool(EditingTool):
    """Adds or removes a polygon whose vertices are clicked one by one.

    Args:
        canvas: Canvas on which the unfinished polygon is drawn.
        edit_queue: Receives the edits.
    """

    title = "Polygon"
    icon_name = "vector-polygon"
    shortcut = "P"
    hint = "Click the corners, then the first again, or press Enter. Begin with a right click to remove."

    def __init__(self, canvas: Canvas, edit_queue: EditQueue[Any]) -> None:
        super().__init__(canvas, edit_queue)
        self._vertices: list[Point] = []
        self._positive = True

    @property
    def has_undo_steps(self) -> bool:
        return bool(self._vertices)

    @property
    def _can_close(self) -> bool:
        return len(self._vertices) >= MIN_VERTEX_COUNT

    def handle_hover(self, point: Point | None) -> None:
        points = self._vertices + ([point] if point and self._vertices else [])
        self._show_polyline(points + points[:1], self._positive)

    def handle_press(self, point: Point, positive: bool) -> None:
        if not self._vertices:
            self._positive = positive
        if (
            self._can_close
            and math.dist(point, self._vertices[0]) * self._canvas.zoom < CLOSING_RADIUS_PIXELS
        ):
            self.finish_gesture()
        else:
            self._set_vertices([*self._vertices, point])

    def handle_double_click(self, point: Point, positive: bool) -> None:
        if self._can_close:
            self.finish_gesture()

    def finish_gesture(self) -> bool:
        if self._vertices and not self._can_close:
            self._edit_queue.gesture_rejected.emit(
                f"A polygon needs at least {MIN_VERTEX_COUNT} corners, and this one has "
                f"{len(self._vertices)}. Click more, or press Esc."
            )
            return True
        if self._vertices:
            protect = self._edit_queue.protects_objects
            self._edit_queue.submit_edit(partial(self._fill_polygon, self._vertices, self._positive, protect))
        return self.cancel_gesture()

    def cancel_gesture(self) -> bool:
        had_vertices = self.has_undo_steps
        self._set_vertices([])
        return had_vertices

    def undo_step(self) -> None:
        self._set_vertices(self._vertices[:-1])

    def _fill_polygon(self, vertices: list[Point], positive: bool, protect: bool, target: MaskTarget) -> None:
        patch = rasterize_polygon(vertices, target.bounds)
        if not patch.mask.any():
            self._edit_queue.gesture_rejected.emit("The polygon encloses no pixel of the image.")
            return
        revision = target.revision
        target.apply_patch(patch, positive, protect=protect)
        if target.revision == revision:
            reason = "is selected already" if positive else "covers nothing that is selected"
            if positive and protect:
                reason = "lies on the selection or on finished objects, which are protected"
            self._edit_queue.gesture_rejected.emit(f"The polygon changes nothing: it {reason}.")

    def _set_vertices(self, vertices: list[Point]) -> None:
        self._vertices = vertices
        self.handle_hover(None)
        self._edit_queue.changed.emit()
