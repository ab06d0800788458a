"""Tools that select an object from a click, stroke or box prompt."""

import math
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QTimer
from PySide6.QtGui import QPainterPath

from gui.jobs import Job
from gui.tools.drag_detection import is_drag
from gui.tools.edit_queue import ClickPreview, EditQueue
from gui.tools.editing_tool import POSITIVE_COLOR, EditingTool
from gui.widgets.canvas import Canvas
from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.coordinates import Point
from segmentation.geometry.mask_patch import Box
from segmentation.rendering.editor_overlays import draw_preview
from segmentation.rendering.overlays import IndexArray

# Debounce interval of the hover preview, which would flicker while the pointer moves.
PREVIEW_DELAY_MS = 60


class PromptTool(EditingTool):
    """A tool that submits prompts, and shows the coarse result of a slow prediction while it runs.

    Args:
        canvas: Canvas on which the result is drawn.
        edit_queue: Receives the prompts.

    Attributes:
        preview: The predicted effect of a click at the pointer, or None.
    """

    def __init__(self, canvas: Canvas, edit_queue: EditQueue[Any]) -> None:
        super().__init__(canvas, edit_queue)
        self.preview: ClickPreview | None = None
        edit_queue.provisional_change_updated.connect(canvas.schedule_redraw)

    def draw_overlay(self, frame: UInt8Array, rows: IndexArray, columns: IndexArray) -> None:
        if preview := self._edit_queue.provisional_change or self.preview:
            draw_preview(frame, rows, columns, *preview)


class SmartSelectTool(PromptTool):
    """Submits clicks and strokes as prompts, and previews a click on hover.

    Args:
        canvas: Canvas on which the stroke and the preview are drawn.
        edit_queue: Receives the prompts.
    """

    title = "Smart select"
    icon_name = "auto-fix"
    shortcut = "S"
    hint = "Click or drag on an object to add it; right click removes. Enter keeps it, Esc deselects."

    def __init__(self, canvas: Canvas, edit_queue: EditQueue[Any]) -> None:
        super().__init__(canvas, edit_queue)
        self._points: list[Point] = []
        self._pointer: Point | None = None
        self._positive = True
        self._preview_job = Job(canvas)
        self._preview_timer = QTimer(canvas, singleShot=True, interval=PREVIEW_DELAY_MS)
        self._preview_timer.timeout.connect(self._start_preview)

    def handle_hover(self, point: Point | None) -> None:
        self._pointer = point
        self._preview_timer.start()

    def handle_press(self, point: Point, positive: bool) -> None:
        self._points = [point]
        self._positive = positive
        self._preview_timer.stop()

    def handle_double_click(self, point: Point, positive: bool) -> None:
        """Ignore the second click, which would repeat the prompt of the first."""

    def handle_drag(self, point: Point) -> None:
        if self._points:
            self._points.append(point)
            self._show_polyline(self._points, self._positive)

    def handle_release(self, point: Point) -> None:
        points = self._points
        self.cancel_gesture()
        if points and (target := self._edit_queue.target):
            is_stroke = any(is_drag(points[0], vertex, self._canvas.zoom) for vertex in points)
            vertices = np.floor(points if is_stroke else points[:1]).astype(np.int32)
            self._edit_queue.submit_prompt(
                Prompt.from_stroke(vertices, self._positive).crop_to(target.bounds)
            )

    def cancel_gesture(self) -> bool:
        had_points = bool(self._points)
        self._points = []
        self._canvas.show_outline()
        self.clear_preview()
        return had_points

    def clear_preview(self) -> None:
        """Remove the hover preview and cancel its computation. Call this when the mask changes."""
        self._preview_job.cancel()
        if self.preview:
            self._set_preview(None)

    def _start_preview(self) -> None:
        target = self._edit_queue.target
        if not (target and self._pointer and self._canvas.tool is self) or self._edit_queue.job.is_running:
            self.clear_preview()
            return
        positive = not self._canvas.is_shift_down
        x, y = map(math.floor, self._pointer)
        prompt = Prompt.from_click(x, y, positive).crop_to(target.bounds)
        request = target.create_request(prompt, protect=self._edit_queue.protects_objects)
        if request is None or request.mask[y, x] == positive:
            self.clear_preview()
            return
        predictor, backend = target.predictor, self._edit_queue.backend

        def compute_preview(monitor: Monitor) -> ClickPreview:
            # Not cancellable: each move of the pointer would restart the preparation.
            predictor.prepare_predictor(backend=backend)
            monitor.check_cancelled()
            return ClickPreview(*predictor.preview_change(request, backend=backend), positive)

        self._preview_job.start("", compute_preview, self._set_preview)

    def _set_preview(self, preview: ClickPreview | None) -> None:
        self.preview = preview
        self._canvas.schedule_redraw()


class BoxSelectTool(PromptTool):
    """Submits a dragged box as a prompt.

    Args:
        canvas: Canvas on which the box is drawn.
        edit_queue: Receives the prompts.
    """

    title = "Box select"
    icon_name = "select-drag"
    shortcut = "X"
    hint = "Drag a box around an object to add it. Enter keeps it, Esc deselects."

    def __init__(self, canvas: Canvas, edit_queue: EditQueue[Any]) -> None:
        super().__init__(canvas, edit_queue)
        self._start: Point | None = None

    def handle_press(self, point: Point, positive: bool) -> None:
        self._start = point

    def handle_drag(self, point: Point) -> None:
        if self._start:
            outline = QPainterPath()
            outline.addRect(QRectF(QPointF(*self._start), QPointF(*point)))
            self._canvas.show_outline(outline, POSITIVE_COLOR)

    def handle_release(self, point: Point) -> None:
        start = self._start
        self.cancel_gesture()
        if start and is_drag(start, point, self._canvas.zoom) and (target := self._edit_queue.target):
            box = Box.from_points([start, point]).intersect_box(target.bounds)
            self._edit_queue.submit_prompt(Prompt.from_box(box))

    def cancel_gesture(self) -> bool:
        had_box = self._start is not None
        self._start = None
        self._canvas.show_outline()
        return had_box
