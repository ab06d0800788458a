"""The timeline: playhead, frame range, the selected track's confidence, and a status row for each track."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPalette,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.widgets.factories import configure_widget, format_tooltip
from segmentation.base.arrays import IntArray
from tracking.project.track import Track, TrackStatus

# Sizes in logical pixels.
HORIZONTAL_MARGIN = 12
BAR_TOP = 11
BOTTOM_MARGIN = 4
SWATCH_WIDTH = 7
# Height of the confidence bars without rows, and with them.
FULL_BAR_HEIGHT = 35
REDUCED_BAR_HEIGHT = 20
# Rows shrink from the maximum to the minimum height to fit their area, and then scroll.
MAX_ROW_HEIGHT = 8
MIN_ROW_HEIGHT = 5
MAX_ROW_AREA_HEIGHT = 90

# ARGB, by ascending severity: no result, confident, interpolated, doubtful and lost.
STATUS_COLORS = np.array([0x32808080, 0xFF3F9E63, 0xFF7F8FD6, 0xFFE0A526, 0xFFD8433B], np.uint32)
_CONFIDENT, _INTERPOLATED, _DOUBTFUL, _LOST = range(1, 5)


class _TrackSummary(NamedTuple):
    """The worst frame of each bin of a track.

    Attributes:
        severities: (bin_count,) indices into `STATUS_COLORS`.
        image: One pixel per bin, in its status color.
        manual_bins: Indices of the bins that contain a manual frame.
    """

    severities: IntArray
    image: QImage
    manual_bins: list[int]


class Timeline(QWidget):
    """Draws the tracks over time. A click seeks and selects the row's track, and a drag scrubs.

    Args:
        session: Provides the tracks and the frame range.
        player: Provides the playhead position, and performs the seeks.
    """

    def __init__(self, session: VideoSession, player: VideoPlayer) -> None:
        super().__init__()
        self._session = session
        self._player = player
        self._first_row_index = 0
        self._selected_id = 0
        self._summaries: dict[Track, _TrackSummary] = {}
        configure_widget(
            self,
            "Click or drag to go to a frame. The bars show the chosen target's confidence, and each row a "
            "target: green is sure, amber doubtful, red lost and blue interpolated. "
            "Diamonds are manual frames.",
            accessibleName="Timeline",
            cursor=Qt.CursorShape.PointingHandCursor,
        )
        self._update_layout()
        session.changed.connect(self._update_layout)
        player.state_changed.connect(self.update)

    def map_frame_to_x(self, frame_index: float) -> float:
        """Return the x coordinate of the center of a frame's interval, in logical pixels.

        Args:
            frame_index: 0-based index. Subtract 0.5 for the interval's left edge.
        """
        usable_width = self.width() - 2 * HORIZONTAL_MARGIN
        return HORIZONTAL_MARGIN + (frame_index + 0.5) * usable_width / len(self._session.times)

    def get_row_rects(self) -> dict[Track, QRectF]:
        """Return the rectangle of each visible row, in logical pixels. A single track has no row."""
        tracks = self._session.project.tracks[self._first_row_index :][: self._visible_row_count]
        width = self.width() - 2 * HORIZONTAL_MARGIN
        top = self._bar_bottom + 3
        return {
            track: QRectF(HORIZONTAL_MARGIN, top + index * self._row_height, width, self._row_height - 1)
            for index, track in enumerate(tracks)
        }

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._player.seek_frame(self._map_x_to_frame(event.position().x()))
        if track := self._find_track_at(event.position().y()):
            self._session.select_track(track.id)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._player.scrub_to_frame(self._map_x_to_frame(event.position().x()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._first_row_index -= int(np.sign(event.angleDelta().y()))
        self._update_layout()

    def resizeEvent(self, event: QEvent) -> None:
        self._summaries = {}

    def event(self, event: QEvent) -> bool:
        """Show the name of a row's track as the tooltip.

        Args:
            event: Any event sent to the widget.
        """
        if isinstance(event, QHelpEvent) and (track := self._find_track_at(event.y())):
            QToolTip.showText(event.globalPos(), format_tooltip(track.label.name), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        selected_track = self._session.selected_track
        row_rects = self.get_row_rects()
        frame_count = len(self._session.times)
        # A bin holds one frame, or several if the video has more frames than half the widget's width.
        bin_starts = np.unique(np.linspace(0, frame_count, self.width() // 2, endpoint=False).astype(int))
        self._summaries = {
            track: self._summaries.get(track) or _summarize_track(track, bin_starts)
            for track in (*row_rects, selected_track)
            if track
        }
        bar_rect = QRectF(
            HORIZONTAL_MARGIN, BAR_TOP, self.width() - 2 * HORIZONTAL_MARGIN, self._bar_bottom - BAR_TOP
        )
        with QPainter(self) as painter:
            painter.fillRect(bar_rect, QColor.fromRgba(int(STATUS_COLORS[0])))
            if selected_track:
                self._draw_confidence_bars(painter, selected_track, bin_starts, bar_rect)
            for track, rect in row_rects.items():
                self._draw_row(painter, track, rect, is_selected=track is selected_track)
            self._dim_outside_range(painter, bar_rect.left(), bar_rect.right())
            self._draw_scroll_indicator(painter)
            self._draw_markers(painter, selected_track)

    @property
    def _row_height(self) -> int:
        fitting_height = MAX_ROW_AREA_HEIGHT // max(len(self._session.project.tracks), 1)
        return min(max(fitting_height, MIN_ROW_HEIGHT), MAX_ROW_HEIGHT)

    @property
    def _visible_row_count(self) -> int:
        track_count = len(self._session.project.tracks)
        return min(track_count, MAX_ROW_AREA_HEIGHT // self._row_height) if track_count > 1 else 0

    @property
    def _bar_bottom(self) -> int:
        return BAR_TOP + (REDUCED_BAR_HEIGHT if self._visible_row_count else FULL_BAR_HEIGHT)

    def _update_layout(self) -> None:
        """Fit the height to the rows, and scroll to a newly selected track."""
        tracks = self._session.project.tracks
        track = self._session.selected_track
        row_count = self._visible_row_count
        if track and track.id != self._selected_id:
            self._selected_id = track.id
            row_index = tracks.index(track)
            self._first_row_index = min(max(self._first_row_index, row_index - row_count + 1), row_index)
        self._first_row_index = max(min(self._first_row_index, len(tracks) - row_count), 0)
        self.setFixedHeight(
            max(
                self._bar_bottom + 3 + row_count * self._row_height, BAR_TOP + FULL_BAR_HEIGHT + BOTTOM_MARGIN
            )
        )
        self.update()

    def _find_track_at(self, y: float) -> Track | None:
        rows = self.get_row_rects().items()
        return next((track for track, rect in rows if 0 <= y - rect.top() < self._row_height), None)

    def _draw_confidence_bars(
        self, painter: QPainter, track: Track, bin_starts: IntArray, rect: QRectF
    ) -> None:
        """Draw one bar per bin that has a result, as high as its lowest confidence."""
        severities = self._summaries[track].severities
        heights = np.select(
            [severities == _LOST, severities == _INTERPOLATED],
            [1, 0.5],
            np.fmax(np.fmin.reduceat(track.confidences, bin_starts), 0.15),
        )
        bin_width = rect.width() / len(bin_starts)
        for index in np.flatnonzero(severities).tolist():
            height = float(heights[index]) * rect.height()
            bar = QRectF(rect.left() + index * bin_width, rect.bottom() - height, bin_width, height)
            painter.fillRect(bar, QColor.fromRgba(int(STATUS_COLORS[severities[index]])))

    def _draw_row(self, painter: QPainter, track: Track, rect: QRectF, *, is_selected: bool) -> None:
        summary = self._summaries[track]
        text_color = self.palette().color(QPalette.ColorRole.Text)
        painter.drawImage(rect, summary.image)
        painter.fillRect(QRectF(2, rect.top(), SWATCH_WIDTH, rect.height()), QColor(track.label.color))
        bin_width = rect.width() / summary.image.width()
        for index in summary.manual_bins:
            x = rect.left() + (index + 0.5) * bin_width
            painter.fillRect(QRectF(x - 1, rect.top() + 1, 2, rect.height() - 2), text_color)
        if is_selected:
            painter.setPen(text_color)
            painter.drawRect(QRectF(1, rect.top() - 1, rect.right() - 1, rect.height() + 1))

    def _draw_scroll_indicator(self, painter: QPainter) -> None:
        track_count = len(self._session.project.tracks)
        if 0 < (row_count := self._visible_row_count) < track_count:
            scale = row_count * self._row_height / track_count
            top = self._bar_bottom + 3 + self._first_row_index * scale
            painter.fillRect(QRectF(self.width() - 7, top, 4, row_count * scale), QColor("gray"))

    def _dim_outside_range(self, painter: QPainter, min_x: float, max_x: float) -> None:
        frame_range = self._session.project.frames
        color = self.palette().color(QPalette.ColorRole.Window)
        color.setAlpha(190)
        for left, right in (
            (min_x, self.map_frame_to_x(frame_range.start - 0.5)),
            (self.map_frame_to_x(frame_range.stop - 0.5), max_x),
        ):
            painter.fillRect(QRectF(left, BAR_TOP, right - left, self.height() - BAR_TOP), color)

    def _draw_markers(self, painter: QPainter, track: Track | None) -> None:
        """Draw a diamond at each manual frame of `track`, and the playhead."""
        color = self.palette().color(QPalette.ColorRole.Text)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color)
        manual_indices = np.flatnonzero(track.statuses == TrackStatus.MANUAL).tolist() if track else []
        for x in {round(self.map_frame_to_x(index)) for index in manual_indices}:
            painter.drawPolygon([QPointF(x - 4, 5), QPointF(x, 1), QPointF(x + 4, 5), QPointF(x, 9)])
        playhead_x = self.map_frame_to_x(self._player.requested_frame_index)
        painter.fillRect(QRectF(playhead_x - 1, BAR_TOP - 3, 2, self.height() - BAR_TOP + 2), color)

    def _map_x_to_frame(self, x: float) -> int:
        usable_width = self.width() - 2 * HORIZONTAL_MARGIN
        return int((x - HORIZONTAL_MARGIN) / usable_width * len(self._session.times))


def _summarize_track(track: Track, bin_starts: IntArray) -> _TrackSummary:
    statuses = track.statuses
    frame_severities = np.select(
        [
            statuses == TrackStatus.LOST,
            track.needs_review,
            statuses == TrackStatus.INTERPOLATED,
            track.has_box,
        ],
        [_LOST, _DOUBTFUL, _INTERPOLATED, _CONFIDENT],
    )
    severities = np.maximum.reduceat(frame_severities, bin_starts)
    pixels = STATUS_COLORS[severities].tobytes()
    image = QImage(pixels, len(severities), 1, QImage.Format.Format_ARGB32).copy()
    is_manual = np.maximum.reduceat(statuses == TrackStatus.MANUAL, bin_starts)
    return _TrackSummary(severities, image, np.flatnonzero(is_manual).tolist())
