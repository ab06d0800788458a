"""The tool that draws training strokes, and accepts or rejects suggestions."""

import functools
import itertools
from collections.abc import Callable

from gui.photo.label.suggestions.controller import SuggestionController
from gui.tools.drag_detection import is_drag
from gui.tools.edit_queue import EditQueue
from gui.tools.editing_tool import EditingTool
from gui.widgets.canvas import Canvas
from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.annotations.training_strokes import BACKGROUND_ID
from segmentation.editing.image_document import ImageDocument
from segmentation.geometry.coordinates import Point
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.geometry.rasterization import rasterize_stroke

# In screen pixels, so that zooming in gives finer strokes.
STROKE_WIDTH = 5
ERASER_WIDTH = 24


class TeachTool(EditingTool):
    """A drag is a stroke, and a click reviews a suggestion. Strokes of the ignore class erase strokes.

    Args:
        canvas: Canvas on which the unfinished stroke is drawn.
        edit_queue: Provides the displayed document.
        controller: Receives the strokes and clicks.
        get_class_id: Returns the class of left-button strokes.
    """

    title = "Teach"
    icon_name = "school-outline"
    shortcut = "T"
    hint = (
        "Drag over objects, and right drag over the background. "
        "Click accepts a suggestion, right click rejects it, and Y accepts all."
    )

    def __init__(
        self,
        canvas: Canvas,
        edit_queue: EditQueue[ImageDocument],
        controller: SuggestionController,
        get_class_id: Callable[[], int],
    ) -> None:
        super().__init__(canvas, edit_queue)
        self._controller = controller
        self._get_class_id = get_class_id
        self._points: list[Point] = []
        self._positive = True

    def handle_press(self, point: Point, positive: bool) -> None:
        self._points, self._positive = [point], positive

    def handle_double_click(self, point: Point, positive: bool) -> None:
        """Ignore the second click, which would act on what the first one left."""

    def handle_drag(self, point: Point) -> None:
        if self._points:
            self._points.append(point)
            self._show_polyline(self._points, self._positive)

    def handle_release(self, point: Point) -> None:
        points, target, zoom = [*self._points, point], self._edit_queue.target, self._canvas.zoom
        if not self.cancel_gesture() or target is None:
            return
        if not any(is_drag(points[0], vertex, zoom) for vertex in points):
            if not self._controller.review_object(points[0], self._positive):
                self._edit_queue.gesture_rejected.emit("There is no suggestion here. Drag to draw a stroke.")
            return
        class_id = self._get_class_id() if self._positive else BACKGROUND_ID
        is_erasing = class_id == IGNORE_CLASS.id
        width = max((ERASER_WIDTH if is_erasing else STROKE_WIDTH) / zoom, 2)
        patch = _rasterize_polyline(points, width, target.bounds)
        if patch.box.area:
            self._controller.add_stroke(patch, None if is_erasing else class_id)

    def cancel_gesture(self) -> bool:
        had_points, self._points = bool(self._points), []
        self._canvas.show_outline()
        return had_points


def _rasterize_polyline(points: list[Point], width: float, bounds: Box) -> MaskPatch:
    segments = [rasterize_stroke(start, end, width, bounds) for start, end in itertools.pairwise(points)]
    box = functools.reduce(Box.union_box, (segment.box for segment in segments))
    mask = EMPTY_PATCH.to_mask(box)
    for segment in segments:
        if segment.box.area:
            mask[segment.box.translate_by(-box.left, -box.top).slices] |= segment.mask
    return MaskPatch(box, mask)
