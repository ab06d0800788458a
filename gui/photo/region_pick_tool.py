"""The tool that adds displayed regions to the selection."""

import math

import numpy as np

from gui.photo.region_source import RegionSource
from gui.tools.edit_queue import EditQueue
from gui.tools.editing_tool import EditingTool
from gui.widgets.canvas import Canvas
from gui.widgets.status_bar import StatusBar
from segmentation.base.arrays import UInt8Array
from segmentation.base.parameters import SegmentationMethod
from segmentation.editing.image_document import ImageDocument
from segmentation.geometry.coordinates import Point
from segmentation.rendering.editor_overlays import draw_regions
from segmentation.rendering.overlays import IndexArray, OverlayMode
from segmentation.rendering.region_view import RegionView

# A drag is sampled at this spacing in screen pixels, with a limit per mouse event.
SAMPLE_SPACING_PIXELS = 2
MAX_SAMPLE_COUNT = 1000
BOUNDARY_OPACITY = 0.6


class RegionPickTool(EditingTool):
    """Adds or removes the regions under the pointer.

    Points picked on a preview are deferred until the full-resolution regions exist, so that the
    boundaries are exact. Call `cancel_gesture` when the image changes.

    Args:
        canvas: Canvas that shows the regions.
        edit_queue: Receives the edits.
        region_source: Provides the regions.
        status_bar: Shows a description of the hovered region.
        method: Method whose regions are picked; by default the selected one.
    """

    title = "Region pick"
    icon_name = "puzzle-outline"
    shortcut = "R"
    hint = "Click or drag over regions to add them; right click removes. Detail sets their size."

    def __init__(
        self,
        canvas: Canvas,
        edit_queue: EditQueue[ImageDocument],
        region_source: RegionSource,
        status_bar: StatusBar,
        method: SegmentationMethod | None = None,
    ) -> None:
        super().__init__(canvas, edit_queue)
        self.pointer: Point | None = None
        self._region_source = region_source
        self._status_bar = status_bar
        self._method = method
        self._pending_picks: list[tuple[Point, bool]] = []
        self._applied_picks: set[tuple[int, bool]] = set()
        self._positive = True
        self._is_pressed = False
        region_source.changed.connect(self._apply_pending_picks)

    @property
    def _view(self) -> RegionView | None:
        return self._region_source.views.get(self._method or self._region_source.settings.method)

    def handle_hover(self, point: Point | None) -> None:
        previous_point = self.pointer
        self.pointer = point
        view = self._view
        if view and (label := view.get_label_at(point)) != view.get_label_at(previous_point):
            self._status_bar.cursor_label.setText(view.describe_region(label) if label else "")
            self._canvas.schedule_redraw()

    def handle_press(self, point: Point, positive: bool) -> None:
        self.pointer = point
        self._positive = positive
        self._is_pressed = True
        self._applied_picks.clear()
        self._region_source.start_pending_work()
        self.handle_drag(point)

    def handle_drag(self, point: Point) -> None:
        start = self.pointer or point
        screen_distance = math.dist(start, point) * self._canvas.zoom
        sample_count = 1 + min(math.ceil(screen_distance / SAMPLE_SPACING_PIXELS), MAX_SAMPLE_COUNT)
        self._pending_picks += [((x, y), self._positive) for x, y in np.linspace(start, point, sample_count)]
        self.handle_hover(point)
        self._apply_pending_picks()

    def handle_release(self, point: Point) -> None:
        self._is_pressed = False
        self._edit_queue.commit_gesture()

    def cancel_gesture(self) -> bool:
        had_picks = bool(self._pending_picks)
        self._pending_picks = []
        self._is_pressed = False
        return had_picks

    def draw_overlay(self, frame: UInt8Array, rows: IndexArray, columns: IndexArray) -> None:
        if view := self._view:
            hovered_label = view.get_label_at(self.pointer)
            draw_regions(frame, rows, columns, view, OverlayMode.BOUNDARIES, BOUNDARY_OPACITY, hovered_label)

    def _apply_pending_picks(self) -> None:
        view = self._view
        if not (self._pending_picks and view and self._region_source.is_final):
            return
        picks = dict.fromkeys((view.get_label_at(point), positive) for point, positive in self._pending_picks)
        self._pending_picks = []
        for label, positive in picks:
            if label and (label, positive) not in self._applied_picks:
                self._applied_picks.add((label, positive))
                self._paint_patch(view.extract_patch(label), positive)
        if not self._is_pressed:
            self._edit_queue.commit_gesture()
