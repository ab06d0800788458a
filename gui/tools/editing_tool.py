"""Base class of the tools that edit a mask."""

from typing import Any, ClassVar

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainterPath, QPolygonF

from gui.tools.edit_queue import EditQueue
from gui.widgets.canvas import Canvas, CanvasTool
from segmentation.base.arrays import UInt8Array
from segmentation.editing.mask_target import MaskTarget
from segmentation.geometry.coordinates import Point
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.rendering.overlays import IndexArray

POSITIVE_COLOR = "#35d07f"
NEGATIVE_COLOR = "#ff5050"


class EditingTool(CanvasTool):
    """A tool that edits any `MaskTarget` through an `EditQueue`.

    Args:
        canvas: Canvas on which the tool draws its outline.
        edit_queue: Receives the edits.

    Attributes:
        title: Name in menus.
        icon_name: Name of the toolbar icon.
        shortcut: Key that activates the tool.
        hint: Usage text for the status bar.
    """

    title: ClassVar[str]
    icon_name: ClassVar[str]
    shortcut: ClassVar[str]
    hint: ClassVar[str]

    def __init__(self, canvas: Canvas, edit_queue: EditQueue[Any]) -> None:
        self._canvas = canvas
        self._edit_queue: EditQueue[MaskTarget] = edit_queue

    @property
    def has_undo_steps(self) -> bool:
        """Whether the unfinished gesture has steps that `undo_step` can revert."""
        return False

    def draw_overlay(self, frame: UInt8Array, rows: IndexArray, columns: IndexArray) -> None:
        """Draw the tool's overlay, which lies below that of the mask.

        Args:
            frame: (h, w, 3) uint8 RGB viewport, modified in place.
            rows: (h,) image row of each viewport row.
            columns: (w,) image column of each viewport column.
        """

    def finish_gesture(self) -> bool:
        """Handle Enter, and return whether the tool consumed it."""
        return False

    def cancel_gesture(self) -> bool:
        """Discard the unfinished gesture, and return whether there was one."""
        return False

    def undo_step(self) -> None:
        """Revert the last step of the unfinished gesture."""

    def _paint_patch(self, patch: MaskPatch, positive: bool) -> None:
        """Add or remove pixels as part of the current gesture."""
        protect = self._edit_queue.protects_objects
        self._edit_queue.continue_gesture(lambda target: target.apply_patch(patch, positive, protect=protect))

    def _show_polyline(self, points: list[Point], positive: bool) -> None:
        path = QPainterPath()
        path.addPolygon(QPolygonF([QPointF(*point) for point in points]))
        self._canvas.show_outline(path, POSITIVE_COLOR if positive else NEGATIVE_COLOR)
