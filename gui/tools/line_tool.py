"""The tool that draws a line of known length, on photos and on video."""

import math

from gui.tools.drag_detection import HANDLE_RADIUS_PIXELS, is_drag
from gui.widgets.canvas import Canvas, CanvasTool
from segmentation.geometry.coordinates import Point
from segmentation.geometry.lengths import Line


class LineTool(CanvasTool):
    """A drag draws a line, or moves one end of the existing line. Subclasses store and show it.

    Args:
        canvas: Provides the zoom, on which the drag threshold and the handle radius depend.
    """

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._start: Point | None = None
        self._dragged_line: Line | None = None

    def handle_press(self, point: Point, positive: bool) -> None:
        self._start = point if positive else None

    def handle_drag(self, point: Point) -> None:
        start = self._start
        if start and (self._dragged_line or is_drag(start, point, self._canvas.zoom)):
            anchor = self._find_anchor(start)
            if anchor != point:
                self._set_dragged_line((anchor, point))

    def handle_release(self, point: Point) -> None:
        start, line = self._start, self._dragged_line
        self.cancel_gesture()
        if line:
            self._commit_line(line)
        elif start:
            self._handle_click(start)

    def cancel_gesture(self) -> None:
        """Discard the unfinished drag."""
        self._start = None
        self._set_dragged_line(None)

    def _get_line(self) -> Line | None:
        """Return the line whose ends can be dragged."""
        raise NotImplementedError

    def _preview_line(self, line: Line | None) -> None:
        """Show the line of the drag in progress, or the stored line for None."""
        raise NotImplementedError

    def _commit_line(self, line: Line) -> None:
        """Store the line of a finished drag. Its first point is the end that did not move."""
        raise NotImplementedError

    def _handle_click(self, point: Point) -> None:
        """Handle a press and release without a drag."""
        raise NotImplementedError

    def _set_dragged_line(self, line: Line | None) -> None:
        self._dragged_line = line
        self._preview_line(line)
        self._canvas.viewport().update()

    def _find_anchor(self, start: Point) -> Point:
        """Return the line end that stays fixed: the far end if `start` grabs a handle, else `start`."""
        if line := self._get_line():
            for grabbed_end, fixed_end in line, line[::-1]:
                if math.dist(grabbed_end, start) * self._canvas.zoom < HANDLE_RADIUS_PIXELS:
                    return fixed_end
        return start
