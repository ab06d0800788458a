"""The canvas of the Measure mode, and its tool."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter

from gui.photo.measure.controller import ObjectMeasurementController
from gui.photo.measure.scale_editor import ScaleEditor
from gui.photo.session import PhotoSession
from gui.tools.line_tool import LineTool
from gui.widgets.canvas import Canvas
from gui.widgets.painting import NEUTRAL_COLOR, draw_length_line, draw_text
from segmentation.base.arrays import UInt8Array
from segmentation.geometry.coordinates import Point
from segmentation.geometry.lengths import Line, format_unit
from segmentation.rendering.editor_overlays import draw_objects, draw_selection
from segmentation.rendering.overlays import IndexArray

FILL_OPACITY = 0.2
SELECTED_NUMBER_COLOR = "#ffe14d"
# More numbers than this would hide the image and slow each repaint, so they appear on zooming in.
MAX_NUMBER_COUNT = 300

# In logical screen pixels.
MAX_SCALE_BAR_LENGTH = 160
SCALE_BAR_MARGIN = 34


class MeasureCanvas(Canvas):
    """A `Canvas` with the measured objects, their numbers, the scale's line and a scale bar.

    Args:
        session: Provides the document.
        scale_editor: Provides the line and the pixel size.
        controller: Provides the measurements and the selected objects.

    Attributes:
        shows_numbers: Whether objects that are not selected are numbered.
        dragged_line: Line of the drag in progress, drawn instead of the scale's.
    """

    def __init__(
        self, session: PhotoSession, scale_editor: ScaleEditor, controller: ObjectMeasurementController
    ) -> None:
        self._session = session
        self._scale_editor = scale_editor
        self._controller = controller
        self.shows_numbers = True
        self.dragged_line: Line | None = None
        super().__init__()
        self.render_overlay = self._draw_objects
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)

    def reveal_point(self, point: Point) -> None:
        """Pan to center a point, unless it is in view.

        Args:
            point: Position (x, y) in image pixels.
        """
        rect = self.view.viewRect()
        if not rect.contains(*point):
            rect.moveCenter(QPointF(*point))
            self._set_view_rect(rect)

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:  # noqa: N802
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._draw_numbers(painter)
        self._draw_scale_line(painter)
        if pixel_size := self._scale_editor.pixel_size:
            units_per_screen_pixel = pixel_size.width / self.zoom
            length = round_down_length(MAX_SCALE_BAR_LENGTH * units_per_screen_pixel)
            start = QPointF(SCALE_BAR_MARGIN, self.height() - SCALE_BAR_MARGIN)
            bar = QLineF(start, start + QPointF(length / units_per_screen_pixel, 0))
            draw_length_line(painter, bar, f"{length:g} {format_unit(pixel_size.unit)}", NEUTRAL_COLOR)

    def _draw_objects(self, frame: UInt8Array, rows: IndexArray, columns: IndexArray) -> None:
        document = self._session.document
        if document and self._session.can_draw:
            result = self._controller.result
            draw_objects(
                frame,
                rows,
                columns,
                document.annotation,
                document.store.classes,
                FILL_OPACITY,
                self._controller.selected_ids,
                omitted_ids=result.filtered_ids.tolist() if result else (),
            )
            if document.annotation.metadata.edited_ids:  # These objects are drawn only as the selection.
                draw_selection(frame, rows, columns, document.annotation.selection)

    def _draw_numbers(self, painter: QPainter) -> None:
        if self._controller.result is None:
            return
        columns = self._controller.result.objects
        object_ids, x, y = columns["object"], columns["centroid_x"] + 0.5, columns["centroid_y"] + 0.5
        rect = self.view.viewRect()
        is_visible = (x >= rect.left()) & (x <= rect.right()) & (y >= rect.top()) & (y <= rect.bottom())
        is_selected = np.isin(object_ids, list(self._controller.selected_ids))
        if not self.shows_numbers or is_visible.sum() > MAX_NUMBER_COUNT:
            is_visible &= is_selected
        if is_visible.sum() > MAX_NUMBER_COUNT:
            return
        metrics = painter.fontMetrics()
        for index in sorted(np.flatnonzero(is_visible), key=is_selected.item):
            text = str(object_ids[index])
            offset = QPointF(-metrics.horizontalAdvance(text) / 2, metrics.capHeight() / 2)
            color = SELECTED_NUMBER_COLOR if is_selected[index] else NEUTRAL_COLOR
            draw_text(painter, self.map_to_scene((x[index], y[index])) + offset, text, color)

    def _draw_scale_line(self, painter: QPainter) -> None:
        editor = self._scale_editor
        if line := self.dragged_line or editor.line:
            if editor.scale and line == editor.scale.line:
                text = f"{editor.scale.length:g} {format_unit(editor.scale.unit)}"
            else:
                text = f"{math.dist(*line):.1f} px"
            draw_length_line(painter, QLineF(*map(self.map_to_scene, line)), text)


class ScaleTool(LineTool):
    """A drag draws the scale's line or moves one of its ends. A click picks an object.

    Args:
        canvas: Canvas that shows the dragged line.
        scale_editor: Receives the line.
        on_click: Called with the position (x, y) of a click, in image pixels.
        on_new_line: Called after a drag that needs a length.
    """

    def __init__(
        self,
        canvas: MeasureCanvas,
        scale_editor: ScaleEditor,
        on_click: Callable[[Point], None],
        on_new_line: Callable[[], None],
    ) -> None:
        super().__init__(canvas)
        self._measure_canvas = canvas
        self._scale_editor = scale_editor
        self._on_click = on_click
        self._on_new_line = on_new_line

    def _get_line(self) -> Line | None:
        return self._scale_editor.line

    def _preview_line(self, line: Line | None) -> None:
        self._measure_canvas.dragged_line = line

    def _commit_line(self, line: Line) -> None:
        self._scale_editor.set_line(line)
        if self._scale_editor.pending_line:
            self._on_new_line()

    def _handle_click(self, point: Point) -> None:
        self._on_click(point)


def round_down_length(length: float) -> float:
    """Return the largest number of the form 1, 2 or 5 times a power of ten that does not exceed a length.

    Args:
        length: A positive number.
    """
    power = 10.0 ** math.floor(math.log10(length))
    return next((digit * power for digit in (5, 2) if digit * power <= length), power)
