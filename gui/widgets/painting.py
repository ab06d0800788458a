"""Lines and text that stay legible over any image. Positions and sizes are in logical screen pixels."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

SHADOW_COLOR = QColor(0, 0, 0, 170)
NEUTRAL_COLOR = "#ffffff"
CALIBRATION_LINE_COLOR = "#ffe14d"

LINE_WIDTH = 1.5
SHADOW_WIDTH = 3.0
TICK_LENGTH = 6
MAX_TEXT_WIDTH = 240


def draw_polyline(
    painter: QPainter,
    points: list[QPointF] | QPolygonF,
    color: str,
    style: Qt.PenStyle = Qt.PenStyle.SolidLine,
) -> None:
    """Draw a polyline over a wider dark one.

    Args:
        painter: Active painter.
        points: The vertices.
        color: Qt colour name.
        style: Dash pattern of the coloured line.
    """
    for pen in QPen(SHADOW_COLOR, SHADOW_WIDTH), QPen(QColor(color), LINE_WIDTH, style):
        painter.setPen(pen)
        painter.drawPolyline(points)


def draw_text(painter: QPainter, position: QPointF, text: str, color: str) -> None:
    """Draw text on a dark background.

    Args:
        painter: Active painter.
        position: The start of the baseline.
        text: Plain text, which is elided to `MAX_TEXT_WIDTH`.
        color: Qt colour name.
    """
    metrics = painter.fontMetrics()
    elided_text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, MAX_TEXT_WIDTH)
    background = QRectF(metrics.boundingRect(elided_text)).translated(position).adjusted(-3, 0, 3, 0)
    painter.fillRect(background, SHADOW_COLOR)
    painter.setPen(QColor(color))
    painter.drawText(position, elided_text)


def draw_length_line(painter: QPainter, line: QLineF, text: str, color: str = CALIBRATION_LINE_COLOR) -> None:
    """Draw a line with a tick at each end, and its length below the middle.

    Args:
        painter: Active painter.
        line: Of nonzero length.
        text: The length and its unit.
        color: Qt colour name.
    """
    normal = line.normalVector().unitVector()
    tick_offset = (normal.p2() - normal.p1()) * TICK_LENGTH
    endpoints = [line.p1(), line.p2()]
    draw_polyline(painter, endpoints, color)
    for endpoint in endpoints:
        draw_polyline(painter, [endpoint - tick_offset, endpoint + tick_offset], color)
    text_offset = QPointF(-painter.fontMetrics().horizontalAdvance(text) / 2, 20)
    draw_text(painter, line.center() + text_offset, text, color)
