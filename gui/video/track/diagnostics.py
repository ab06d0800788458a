"""The box tracker's diagnostics: back-projection, mean-shift iterations and color histogram."""

import cv2
import numpy as np
from PySide6.QtCore import QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPalette, QPen
from PySide6.QtWidgets import QWidget

from gui.jobs import Job
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.video.track.controller import TrackingController
from gui.widgets.factories import configure_widget
from segmentation.base.arrays import FloatArray
from segmentation.base.bands import Monitor
from tracking.box_tracker.color_model import compute_bin_colors
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.tracker import Tracker
from tracking.project.track import Track, TrackStatus

# Sizes in logical pixels.
SPACING = 6
MAX_HEATMAP_SIZE = 140
HISTOGRAM_HEIGHT = 34

HISTOGRAM_BAR_COUNT = 40
PATH_COLOR = "#19e0ff"


class DiagnosticsView(QWidget):
    """Paints a `SearchResult` as two heatmaps and a histogram."""

    def __init__(self) -> None:
        super().__init__()
        self.search_result: SearchResult | None = None
        configure_widget(
            self,
            "Left: the search window, bright where a colour is likely to be the target's. Right: the weights "
            "that Mean Shift climbs, from the predicted place (ring) to the mode (dot). Below: the target's "
            "commonest colours.",
        )
        caption_height = self.fontMetrics().height() + SPACING
        self.setFixedHeight(MAX_HEATMAP_SIZE + HISTOGRAM_HEIGHT + 2 * caption_height)

    def set_search_result(self, search_result: SearchResult | None) -> None:
        """Set the result to display, and schedule a repaint.

        Args:
            search_result: Diagnostics of one tracker update, or None for empty plots.
        """
        self.search_result = search_result
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        line_height = self.fontMetrics().height() + SPACING // 2
        size = min((self.width() - SPACING) / 2, MAX_HEATMAP_SIZE)
        projection_rect = QRectF(0, line_height, size, size)
        weights_rect = QRectF(self.width() - size, line_height, size, size)
        histogram_rect = QRectF(0, 2 * line_height + size + SPACING, self.width(), HISTOGRAM_HEIGHT)
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setPen(self.palette().color(QPalette.ColorRole.PlaceholderText))
            for rect, caption in (
                (projection_rect, "Back-projection"),
                (weights_rect, "Mean Shift"),
                (histogram_rect, "Colour histogram"),
            ):
                painter.drawText(rect.topLeft() - QPointF(0, 5), caption)
                painter.fillRect(rect, Qt.GlobalColor.black)
            if result := self.search_result:
                _draw_heatmap(painter, projection_rect, result.projection, cv2.COLORMAP_BONE)
                _draw_heatmap(painter, weights_rect, result.weights, cv2.COLORMAP_MAGMA)
                for rect in projection_rect, weights_rect:
                    _draw_mean_shift_path(painter, rect, result)
                _draw_histogram(painter, histogram_rect.adjusted(3, 3, -3, 0), result.histogram.ravel())


class DiagnosticsController(QObject):
    """Shows live diagnostics during a run, and otherwise recomputes the update into the displayed frame.

    Args:
        view: Displays the results, and is the Qt parent.
        session: Provides the video and the selected track.
        player: Provides the displayed frame.
        tracking_controller: Provides the live results and the tracking options.
    """

    def __init__(
        self,
        view: DiagnosticsView,
        session: VideoSession,
        player: VideoPlayer,
        tracking_controller: TrackingController,
    ) -> None:
        super().__init__(view)
        self._view = view
        self._session = session
        self._player = player
        self._tracking_controller = tracking_controller
        self.job = Job(self)
        # Whether the view shows the tracking run's own result for the displayed frame.
        self._is_live = False
        tracking_controller.search_results_changed.connect(self._show_live_result)
        player.frame_shown.connect(self._invalidate_live_result)
        for signal in player.became_idle, session.changed:
            signal.connect(self.update_view)

    def update_view(self) -> None:
        """Recompute the diagnostics in the background, if the view is visible and the player is idle."""
        controller = self._tracking_controller
        if controller.is_running or not (self._view.isVisible() and self._player.is_idle):
            return
        video = self._session.video
        track = self._session.selected_track
        if self._is_live and track and self._view.search_result is controller.search_results.get(track.id):
            return
        frame_index = self._session.frame_index
        initial_index = self._get_initial_frame_index(track) if track else frame_index
        if video is None or track is None or (box := track.get_box(initial_index)) is None:
            self.job.cancel()
            self._view.set_search_result(None)
            return
        pixels = self._player.pyramid[0]
        color_only = controller.color_only

        def compute_search_result(monitor: Monitor) -> SearchResult:
            initial_pixels = (
                pixels if initial_index == frame_index else video.read_frame(initial_index, monitor)
            )
            tracker = Tracker(initial_pixels, box, color_only=color_only)
            tracker.update(pixels)
            return tracker.sight

        self.job.start(
            "",
            compute_search_result,
            self._view.set_search_result,
            lambda _: self._view.set_search_result(None),
        )

    def _get_initial_frame_index(self, track: Track) -> int:
        """Return the preceding frame in tracking order, or the displayed one if tracking starts there."""
        frame_index = self._session.frame_index
        previous_index = frame_index - self._tracking_controller.direction
        has_previous_box = 0 <= previous_index < len(self._session.times) and track.get_box(previous_index)
        is_manual = track.statuses[frame_index] == TrackStatus.MANUAL
        return previous_index if has_previous_box and not is_manual else frame_index

    def _invalidate_live_result(self) -> None:
        self._is_live = False

    def _show_live_result(self) -> None:
        self.job.cancel()
        track = self._session.selected_track
        search_results = self._tracking_controller.search_results
        self._is_live = track is not None and track.id in search_results
        self._view.set_search_result(search_results.get(track.id) if track else None)


def _draw_heatmap(painter: QPainter, rect: QRectF, values: FloatArray, colormap: int) -> None:
    """Draw the square array `values`, normalized by its maximum, with an OpenCV `colormap`."""
    intensities = (255 * np.clip(values / max(float(values.max()), 1e-6), 0, 1)).astype(np.uint8)
    colors = cv2.applyColorMap(intensities, colormap)
    size = len(colors)
    painter.drawImage(rect, QImage(colors.data, size, size, 3 * size, QImage.Format.Format_BGR888))


def _draw_mean_shift_path(painter: QPainter, rect: QRectF, result: SearchResult) -> None:
    scale = rect.width() / result.layout.side
    points = [rect.topLeft() + QPointF(x + 0.5, y + 0.5) * scale for x, y in result.steps.tolist()]
    radius_x, radius_y = (scale * length / 2 for length in result.layout.target_size)
    painter.setClipRect(rect)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(QColor(PATH_COLOR), 1))
    painter.drawEllipse(points[-1], radius_x, radius_y)
    painter.drawEllipse(points[0], 3, 3)
    painter.drawPolyline(points)
    painter.setBrush(QColor(PATH_COLOR))
    for point in points[1:]:
        painter.drawEllipse(point, 1, 1)
    painter.setClipping(False)


def _draw_histogram(painter: QPainter, rect: QRectF, frequencies: FloatArray) -> None:
    """Draw the most frequent color bins in descending order, on a square-root scale."""
    top_bins = np.argsort(-frequencies)[:HISTOGRAM_BAR_COUNT]
    bar_width = rect.width() / HISTOGRAM_BAR_COUNT
    bars = zip(compute_bin_colors()[top_bins].tolist(), frequencies[top_bins].tolist(), strict=True)
    painter.setPen(QPen(QColor(255, 255, 255, 70), 0.5))
    for index, (color, frequency) in enumerate(bars):
        if frequency > 0:
            height = rect.height() * (frequency / frequencies.max()) ** 0.5
            painter.setBrush(QColor(*color))
            painter.drawRect(
                QRectF(rect.left() + index * bar_width, rect.bottom() - height, bar_width - 1, height)
            )
