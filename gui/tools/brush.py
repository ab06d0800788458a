"""The brush and eraser tools."""

from typing import Any

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainterPath

from gui.tools.edit_queue import EditQueue
from gui.tools.editing_tool import EditingTool
from gui.widgets.canvas import Canvas
from gui.widgets.controls import ParameterControl
from segmentation.geometry.coordinates import Point
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.geometry.rasterization import rasterize_stroke


class BrushTool(EditingTool):
    """Paints with a round brush. One drag is one undo step.

    Args:
        canvas: Canvas on which the brush outline is drawn.
        edit_queue: Receives the edits.
        size_control: Brush diameter in image pixels.
    """

    title = "Brush"
    icon_name = "brush"
    shortcut = "B"
    hint = "Drag to paint the selection; right drag erases it. [ and ] change the size."

    def __init__(self, canvas: Canvas, edit_queue: EditQueue[Any], size_control: ParameterControl) -> None:
        super().__init__(canvas, edit_queue)
        self._size_control = size_control
        self._pointer: Point | None = None
        self._positive = True
        size_control.changed.connect(
            lambda: self.handle_hover(self._pointer) if canvas.tool is self else None
        )

    def handle_hover(self, point: Point | None) -> None:
        self._pointer = point
        outline = QPainterPath()
        if point:
            radius = self._size_control.get_displayed_value() / 2
            outline.addEllipse(QPointF(*point), radius, radius)
        self._canvas.show_outline(outline)

    def handle_press(self, point: Point, positive: bool) -> None:
        self._pointer = point
        self._positive = positive
        self.handle_drag(point)

    def handle_drag(self, point: Point) -> None:
        if target := self._edit_queue.target:
            diameter = self._size_control.get_displayed_value()
            self._apply_stroke(rasterize_stroke(self._pointer or point, point, diameter, target.bounds))
        self.handle_hover(point)

    def handle_release(self, point: Point) -> None:
        self._edit_queue.commit_gesture()

    def _apply_stroke(self, patch: MaskPatch) -> None:
        self._paint_patch(patch, self._positive)


class EraserTool(BrushTool):
    """A brush that removes pixels from the mask and from unprotected objects."""

    title = "Eraser"
    icon_name = "eraser"
    shortcut = "E"
    hint = "Drag to erase the selection, and objects too unless they are protected. [ and ] change the size."

    def _apply_stroke(self, patch: MaskPatch) -> None:
        protect = self._edit_queue.protects_objects
        self._edit_queue.continue_gesture(lambda target: target.erase_patch(patch, protect=protect))
