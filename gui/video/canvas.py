"""The video canvas, which draws masks, boxes, trails and the calibration over the frame."""

from collections.abc import Callable

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from gui.video.session import VideoSession
from gui.widgets.canvas import Canvas
from gui.widgets.factories import create_action
from gui.widgets.painting import MAX_TEXT_WIDTH, NEUTRAL_COLOR, draw_polyline, draw_text
from segmentation.base.arrays import UInt8Array
from segmentation.geometry.coordinates import Rectangle
from segmentation.geometry.label_layout import LABEL_GAP, arrange_labels
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.rendering.editor_overlays import draw_preview
from segmentation.rendering.overlays import IndexArray
from tracking.export.overlay import draw_masks, get_trail_segments
from tracking.project.review import describe_status
from tracking.project.track import Track

# Sizes in logical screen pixels.
HANDLE_RADIUS = 3.0
POINT_CROSS_RADIUS = 4
LABEL_PADDING = 3

BOX_STYLES = {"interpolated": Qt.PenStyle.DashLine, "doubtful": Qt.PenStyle.DotLine}


class VideoCanvas(Canvas):
    """A `Canvas` with the project's overlays for the displayed frame.

    Args:
        session: Provides the project and the displayed frame's index.

    Attributes:
        direction: Tracking direction, 1 or -1. Trails extend in the opposite direction.
        shows_calibration: Whether the calibration is drawn, instead of the selected box's handles.
        dragged_box: Box of the drag in progress, drawn instead of the selected track's box.
        draw_calibration: Draws the calibration and the measurements.
        hide_overlay_action: While it is checked, the frame is shown alone.
        offered_patch: A clicked object that belongs to no track yet, drawn as a preview.
        label_rects: Where each name was last drawn, in scene coordinates, by track id.
    """

    def __init__(self, session: VideoSession) -> None:
        self._session = session
        self.direction = 1
        self.shows_calibration = False
        self.dragged_box: Rectangle | None = None
        self.draw_calibration: Callable[[QPainter], None] = lambda _: None
        self.offered_patch: MaskPatch | None = None
        self.label_rects: dict[int, QRectF] = {}
        super().__init__()
        self.hide_overlay_action = create_action(
            self,
            "&Hide the overlay",
            "Show the frame alone.",
            self._redraw_overlay,
            shortcuts=["H"],
            checkable=True,
        )
        self.tool_pressed.connect(self._reveal_overlay)
        self.render_overlay = self._draw_masks
        self.setAccessibleName("Video frame")
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:  # noqa: N802
        if self.hide_overlay_action.isChecked():
            return
        session = self._session
        selected_track = session.selected_track
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self.shows_calibration:
            self.draw_calibration(painter)
        labeled_rects = {}
        origin = self.map_to_scene((0, 0)).toTuple()
        for track in session.project.tracks:
            for segment in get_trail_segments(session.project, track, session.frame_index, self.direction):
                # One transform for all points, because `map_to_scene` is slow.
                trail = pg.functions.arrayToQPolygonF(*(segment * self.zoom + origin).T)
                draw_polyline(painter, trail, track.label.color)
            is_selected = track is selected_track
            if box := (is_selected and self.dragged_box) or track.get_box(session.frame_index):
                labeled_rects[track] = rect = self._map_box(box)
                self._draw_box(painter, rect, track, has_handles=is_selected and not self.shows_calibration)
        self._draw_labels(painter, labeled_rects)
        if selected_track is None and self.dragged_box:
            draw_polyline(painter, _get_closed_outline(self._map_box(self.dragged_box)), NEUTRAL_COLOR)

    def _redraw_overlay(self) -> None:
        self.schedule_redraw()
        self.viewport().update()

    def _reveal_overlay(self) -> None:
        """An edit must not be invisible."""
        if self.hide_overlay_action.isChecked():
            self.hide_overlay_action.trigger()

    def _draw_masks(self, pixels: UInt8Array, rows: IndexArray, columns: IndexArray) -> None:
        if self.hide_overlay_action.isChecked():
            return
        draw_masks(pixels, self._session.project.tracks, self._session.frame_index, rows, columns)
        if self.offered_patch:
            draw_preview(pixels, rows, columns, self.offered_patch, 0, True)

    def _map_box(self, box: Rectangle) -> QRectF:
        x, y, width, height = box
        return QRectF(self.map_to_scene((x, y)), self.map_to_scene((x + width, y + height)))

    def _draw_box(self, painter: QPainter, rect: QRectF, track: Track, *, has_handles: bool) -> None:
        outline = _get_closed_outline(rect)
        color = track.label.color
        style = BOX_STYLES.get(describe_status(track, self._session.frame_index), Qt.PenStyle.SolidLine)
        draw_polyline(painter, outline, color, style)
        if track.is_point:
            for arm in QPointF(POINT_CROSS_RADIUS, 0), QPointF(0, POINT_CROSS_RADIUS):
                painter.drawLine(rect.center() - arm, rect.center() + arm)
        if has_handles:
            offset = QPointF(HANDLE_RADIUS, HANDLE_RADIUS)
            for corner in outline[:4]:
                painter.fillRect(QRectF(corner - offset, corner + offset), QColor(color))

    def _draw_labels(self, painter: QPainter, rects: dict[Track, QRectF]) -> None:
        """Draw the names. If some do not fit, the selected track and then doubtful ones take precedence."""
        statuses = {track: describe_status(track, self._session.frame_index) for track in rects}
        selected_track = self._session.selected_track
        tracks = sorted(rects, key=lambda track: (track is not selected_track, statuses[track] != "doubtful"))
        texts = [
            track.label.name if statuses[track] == "tracked" else f"{track.label.name} ({statuses[track]})"
            for track in tracks
        ]
        metrics = painter.fontMetrics()
        sizes = [
            (min(metrics.horizontalAdvance(text), MAX_TEXT_WIDTH) + 2 * LABEL_PADDING, metrics.height())
            for text in texts
        ]
        boxes = [(*rects[track].topLeft().toTuple(), *rects[track].size().toTuple()) for track in tracks]
        labels = arrange_labels(boxes, sizes, (self.width(), self.height()))
        self.label_rects = {
            track.id: QRectF(*label) for track, label in zip(tracks, labels, strict=True) if label
        }
        for track, text in zip(tracks, texts, strict=True):
            if (rect := self.label_rects.get(track.id)) is not None:
                margin = LABEL_GAP + 1
                if not rect.adjusted(-margin, -margin, margin, margin).intersects(rects[track]):
                    is_above = rect.top() < rects[track].top()
                    ends = (
                        (rect.bottomLeft(), rects[track].topLeft())
                        if is_above
                        else (rect.topLeft(), rects[track].bottomLeft())
                    )
                    draw_polyline(painter, list(ends), track.label.color)
                draw_text(
                    painter,
                    rect.topLeft() + QPointF(LABEL_PADDING, metrics.ascent()),
                    text,
                    track.label.color,
                )


def _get_closed_outline(rect: QRectF) -> list[QPointF]:
    return [rect.topLeft(), rect.topRight(), rect.bottomRight(), rect.bottomLeft(), rect.topLeft()]
