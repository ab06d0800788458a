"""The image view: zoom, pan, and dispatch of mouse events to a tool."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainterPath, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsPathItem

from gui.widgets.factories import create_label
from segmentation.base.arrays import UInt8Array
from segmentation.geometry.coordinates import Point
from segmentation.rendering.overlays import IndexArray

BACKGROUND_COLOR = "#2b2d31"
ZOOM_PER_NOTCH = 1.25
# Screen pixels per image pixel.
MAX_ZOOM = 64
# Displayed size, as a fraction of the size that fits the view.
MIN_RELATIVE_SIZE = 0.25

OverlayRenderer = Callable[[UInt8Array, IndexArray, IndexArray], None]
"""Draws in place on the viewport's pixels, given the image row and column that each one shows."""


class CanvasTool:
    """The handler of mouse input on a canvas."""

    def handle_hover(self, point: Point | None) -> None:
        """Handle a move with no button down.

        Args:
            point: Position (x, y) in image pixels, or None when the cursor leaves the canvas.
        """

    def handle_press(self, point: Point, positive: bool) -> None:
        """Handle a button press.

        Args:
            point: Position (x, y) in image pixels.
            positive: False for the right button or with Shift.
        """

    def handle_drag(self, point: Point) -> None:
        """Handle a move with a button down.

        Args:
            point: Position (x, y) in image pixels.
        """

    def handle_release(self, point: Point) -> None:
        """Handle a button release.

        Args:
            point: Position (x, y) in image pixels.
        """

    def handle_double_click(self, point: Point, positive: bool) -> None:
        """Handle the second press of a double click.

        Args:
            point: Position (x, y) in image pixels.
            positive: False for the right button or with Shift.
        """
        self.handle_press(point, positive)


@dataclass(frozen=True)
class _ViewportImage:
    """The visible part of the image, resampled to device pixels."""

    pixels: UInt8Array
    rows: IndexArray
    columns: IndexArray
    rect: QRectF


class Canvas(pg.GraphicsView):  # type: ignore[misc]
    """An image view that renders only the viewport, so its cost does not depend on the image size."""

    view_changed = Signal()
    viewport_sampled = Signal()
    """The visible canvas has a new image, position or zoom."""
    point_picked = Signal(object)
    """The `Point` of a Ctrl+click, or None when a tool is used instead."""

    tool_pressed = Signal()
    """Emitted before the tool handles a button press."""

    space_tapped = Signal()
    """Space was pressed and released, and not used to pan."""

    def __init__(self) -> None:
        super().__init__(background=BACKGROUND_COLOR)
        self.tool = CanvasTool()
        self.is_shift_down = False
        self.render_overlay: OverlayRenderer = lambda frame, rows, columns: None
        self.badge = create_label(role="badge", wrap=True)
        self.badge.setParent(self)
        self.badge.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.badge.move(10, 10)
        self.badge.hide()
        self.view = pg.ViewBox(lockAspect=True, invertY=True, enableMouse=False, enableMenu=False)
        self.view.disableAutoRange()
        self.setCentralItem(self.view)
        self.image_item = pg.ImageItem(axisOrder="row-major")
        self._outline_items = QGraphicsPathItem(), QGraphicsPathItem()
        self._outline_items[0].setPen(pg.mkPen(0, 0, 0, 170, width=3))
        self._marker_item = pg.ScatterPlotItem(size=10, pen=pg.mkPen("w", width=1.5))
        for item in self.image_item, *self._outline_items, self._marker_item:
            self.view.addItem(item, ignoreBounds=True)
        self.setAntialiasing(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAcceptDrops(False)
        self._pyramid: Sequence[UInt8Array] = ()
        self._viewport_image: _ViewportImage | None = None
        self._overlay_override: OverlayRenderer | None = None
        self._is_fitted = True
        self._is_space_down = self._is_tap = False
        self._pan_anchor: QPointF | None = None
        self._tool_button: Qt.MouseButton | None = None
        self._redraw_timer = QTimer(self, singleShot=True)
        self._redraw_timer.timeout.connect(self._redraw_view)
        self.view.sigTransformChanged.connect(self._invalidate_viewport)

    def show_image(self, pyramid: Sequence[UInt8Array]) -> None:
        """Show an image and fit it to the view.

        Args:
            pyramid: (H, W, 3) uint8 RGB levels, each half the size of the one before.
        """
        self._pyramid = pyramid
        self._tool_button = None
        self._invalidate_viewport()
        self.fit_view()

    def show_frame(self, pyramid: Sequence[UInt8Array]) -> None:
        """Replace the image by one of the same size, and keep the view.

        Args:
            pyramid: (H, W, 3) uint8 RGB levels, each half the size of the one before.
        """
        self._pyramid = pyramid
        self._invalidate_viewport()

    def fit_view(self) -> None:
        self._show_whole_image()
        self._is_fitted = True
        self.view_changed.emit()

    def copy_view_from(self, source_canvas: "Canvas") -> None:
        """Show the same part of the image as another canvas.

        Args:
            source_canvas: Canvas whose view is copied.
        """
        self._is_fitted = source_canvas._is_fitted
        if self._is_fitted:
            self._show_whole_image()
        else:
            self.view.setRange(source_canvas.view.viewRect(), padding=0)

    def zoom_by(self, factor: float, center: Point | None = None) -> None:
        """Zoom, within the limits `MIN_RELATIVE_SIZE` and `MAX_ZOOM`. 100% is always allowed.

        Args:
            factor: Ratio of the new zoom to the current one.
            center: Fixed point (x, y) in image pixels. The default is the centre of the view.
        """
        if not self._pyramid:
            return
        height, width = self._pyramid[0].shape[:2]
        fit_zoom = min(self.width() / width, self.height() / height)
        min_zoom = min(fit_zoom * MIN_RELATIVE_SIZE, 1 / self.devicePixelRatioF())
        zoom = min(max(self.zoom * factor, min_zoom), max(MAX_ZOOM, fit_zoom))
        self._set_view_rect(self.view.viewRect(), self.zoom / zoom, center)

    @property
    def zoom(self) -> float:
        """Logical screen pixels per image pixel."""
        return float(self.view.width() / self.view.viewRect().width()) or 1.0

    @property
    def device_zoom(self) -> float:
        """Device pixels per image pixel."""
        return self.zoom * float(self.devicePixelRatioF())

    def override_overlay(self, renderer: OverlayRenderer | None) -> None:
        """Replace `render_overlay` and hide the markers, or restore both.

        Args:
            renderer: The replacement, or None to restore.
        """
        self._overlay_override = renderer
        self._marker_item.setVisible(renderer is None)
        self.schedule_redraw()

    def map_to_scene(self, point: Point) -> QPointF:
        """Return the position of an image point in the coordinates of `drawForeground`.

        Args:
            point: Position (x, y) in image pixels.
        """
        return QPointF(self.view.mapViewToScene(QPointF(*point)))

    def schedule_redraw(self) -> None:
        self._redraw_timer.start()

    def set_badge_text(self, text: str) -> None:
        """Show a line of text in the top-left corner.

        Args:
            text: Plain text. An empty string hides the badge.
        """
        self.badge.setText(text)
        self.badge.setVisible(bool(text))
        self._resize_badge()

    def show_outline(self, path: QPainterPath | None = None, color: str = "white") -> None:
        """Draw an outline over the image.

        Args:
            path: Outline in image pixels, or None to remove it.
            color: Qt colour name.
        """
        self._outline_items[1].setPen(pg.mkPen(QColor(color), width=1.5))
        for item in self._outline_items:
            item.setPath(path or QPainterPath())

    def show_markers(self, points: Sequence[Point], colors: Sequence[str]) -> None:
        """Draw dots over the image.

        Args:
            points: Positions (x, y) in image pixels.
            colors: Qt colour name of each dot.
        """
        self._marker_item.setData(
            pos=np.reshape(points, (-1, 2)), brush=[pg.mkBrush(color) for color in colors]
        )

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if hasattr(self, "_redraw_timer"):  # pyqtgraph calls this while it is being set up.
            self._resize_badge()
            if self._is_fitted:
                self.fit_view()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120), self._map_to_image(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._handle_button_press(event, self.tool.handle_press)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._handle_button_press(event, self.tool.handle_double_click)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.is_shift_down = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if self._pan_anchor is not None:
            shift = (self._pan_anchor - event.position()) / self.zoom
            self._pan_anchor = event.position()
            self._set_view_rect(self.view.viewRect().translated(shift))
        elif self._tool_button is not None:
            self.tool.handle_drag(self._map_to_image(event.position()))
        elif self._pyramid:
            self.tool.handle_hover(self._map_to_image(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pan_anchor = None
        if event.button() == self._tool_button:
            self._tool_button = None
            self.tool.handle_release(self._map_to_image(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self.tool.handle_hover(None)

    def focusOutEvent(self, event: QEvent) -> None:
        self._set_space_down(False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._set_space_down(True)
            self._is_tap = True

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            if self._is_space_down and self._is_tap:
                self.space_tapped.emit()
            self._set_space_down(False)

    def _resize_badge(self) -> None:
        self.badge.ensurePolished()
        width = min(self.fontMetrics().horizontalAdvance(self.badge.text()) + 30, self.width() - 20)
        self.badge.resize(width, self.badge.heightForWidth(width))

    def _show_whole_image(self) -> None:
        if self._pyramid:
            height, width = self._pyramid[0].shape[:2]
            self.view.setRange(QRectF(0, 0, width, height), padding=0.015)

    def _set_space_down(self, is_down: bool) -> None:
        self._is_space_down = is_down
        self.setCursor(Qt.CursorShape.OpenHandCursor if is_down else Qt.CursorShape.CrossCursor)

    def _handle_button_press(self, event: QMouseEvent, press_handler: Callable[[Point, bool], None]) -> None:
        if event.button() == Qt.MouseButton.MiddleButton or self._is_space_down:
            self._pan_anchor = event.position()
            self._is_tap = False
        elif event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.point_picked.emit(self._map_to_image(event.position()))
        elif self._pyramid and self._tool_button is None:
            self.point_picked.emit(None)
            self.tool_pressed.emit()
            self._tool_button = event.button()
            with_shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            press_handler(
                self._map_to_image(event.position()),
                event.button() == Qt.MouseButton.LeftButton and not with_shift,
            )

    def _map_to_image(self, position: QPointF) -> Point:
        point = self.view.mapSceneToView(position)
        return point.x(), point.y()

    def _set_view_rect(self, rect: QRectF, scale: float = 1, center: Point | None = None) -> None:
        pivot = QPointF(*center) if center else rect.center()
        self._is_fitted = False
        self.view.setRange(QRectF(pivot + (rect.topLeft() - pivot) * scale, rect.size() * scale), padding=0)
        self.view_changed.emit()

    def _invalidate_viewport(self) -> None:
        self._viewport_image = None
        self.schedule_redraw()

    def showEvent(self, event: QEvent) -> None:
        self._invalidate_viewport()

    def _redraw_view(self) -> None:
        if not self.isVisible():
            return
        if self._viewport_image is None and self._pyramid:
            self._viewport_image = _sample_viewport(self._pyramid, self.view.viewRect(), 1 / self.device_zoom)
            self.viewport_sampled.emit()
        if self._viewport_image is None:
            self.image_item.clear()
            return
        pixels = self._viewport_image.pixels.copy()
        render_overlay = self._overlay_override or self.render_overlay
        render_overlay(pixels, self._viewport_image.rows, self._viewport_image.columns)
        self.image_item.setImage(pixels, autoLevels=False, levels=None)
        self.image_item.setRect(self._viewport_image.rect)


def _sample_viewport(
    pyramid: Sequence[UInt8Array], visible_rect: QRectF, step: float
) -> _ViewportImage | None:
    """Resample `visible_rect` of the image, at `step` image pixels per device pixel."""

    def get_pixel_centers(start: float, length: float, limit: int) -> np.ndarray:
        centers = start + (np.arange(round(length / step)) + 0.5) * step
        return np.asarray(centers[(centers >= 0) & (centers < limit)])

    ys = get_pixel_centers(visible_rect.top(), visible_rect.height(), pyramid[0].shape[0])
    xs = get_pixel_centers(visible_rect.left(), visible_rect.width(), pyramid[0].shape[1])
    if not (len(xs) and len(ys)):
        return None
    rows, columns = ys.astype(np.intp), xs.astype(np.intp)
    level = min(max(math.floor(math.log2(step)), 0), len(pyramid) - 1)
    left, top = max((columns[0] >> level) - 1, 0), max((rows[0] >> level) - 1, 0)
    source = pyramid[level][top : (rows[-1] >> level) + 2, left : (columns[-1] >> level) + 2]
    scale = 0.5**level
    warp = np.array(
        [[step * scale, 0, xs[0] * scale - left - 0.5], [0, step * scale, ys[0] * scale - top - 0.5]]
    )
    # At high zoom, nearest-neighbour sampling shows the pixel squares that are labelled.
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if step < 1 / 3 else cv2.INTER_LINEAR)
    pixels = cv2.warpAffine(source, warp, (len(xs), len(ys)), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    rect = QRectF(xs[0] - step / 2, ys[0] - step / 2, len(xs) * step, len(ys) * step)
    return _ViewportImage(np.asarray(pixels, np.uint8), rows, columns, rect)
