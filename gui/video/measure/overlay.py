"""Drawing of the calibration, the angles and the distances over the frame."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from gui.video.measure.controller import MotionMeasurement
from gui.widgets.canvas import Canvas
from gui.widgets.painting import (
    CALIBRATION_LINE_COLOR,
    NEUTRAL_COLOR,
    draw_length_line,
    draw_polyline,
    draw_text,
)
from segmentation.base.arrays import Float64Array
from segmentation.geometry.lengths import format_unit
from tracking.motion.calibration_view import CalibrationView
from tracking.project.analysis import get_relation_key

# Sizes in logical screen pixels.
AXIS_LENGTH = 46
ARC_RADIUS = 24
CORNER_RADIUS = 4
GRID_OPACITY = 150
RELATION_COLOR = "#7fe3ff"


def draw_calibration(painter: QPainter, canvas: Canvas, view: CalibrationView) -> None:
    """Draw the line or the plane's grid, and the axes.

    Args:
        painter: Active painter of the canvas.
        canvas: Maps pixels to the screen.
        view: The geometry in the displayed frame.
    """
    calibration = view.calibration
    unit = format_unit(calibration.unit)
    if view.line is not None:
        draw_length_line(painter, QLineF(*_map_points(canvas, view.line)), f"{calibration.length:g} {unit}")
    if view.plane is not None:
        color = QColor(CALIBRATION_LINE_COLOR)
        color.setAlpha(GRID_OPACITY)
        painter.setPen(QPen(color, 1))
        for ends in view.list_grid_lines():
            painter.drawLine(*_map_points(canvas, ends))
        draw_corners(painter, canvas, view.plane)
        origin, along_width, _, along_height = _map_points(canvas, view.plane)
        for end, length in zip((along_width, along_height), calibration.plane_size, strict=True):
            draw_length_line(painter, QLineF(origin, end), f"{length:g} {unit}")
    if view.origin is not None:
        (origin,) = _map_points(canvas, view.origin[np.newaxis])
        for axis_name, direction in zip("xy", view.compute_axis_directions(), strict=True):
            axis_end = origin + QPointF(*AXIS_LENGTH * direction)
            draw_polyline(painter, [origin, axis_end], NEUTRAL_COLOR)
            draw_text(painter, axis_end + QPointF(4, -3), axis_name, NEUTRAL_COLOR)


def draw_corners(painter: QPainter, canvas: Canvas, corners: Float64Array) -> None:
    """Draw the outline of a plane with a handle at each corner. It is closed if there are four.

    Args:
        painter: Active painter of the canvas.
        canvas: Maps pixels to the screen.
        corners: (N, 2) x and y, in pixels.
    """
    points = _map_points(canvas, corners)
    draw_polyline(painter, points + points[:1] * (len(points) == 4), CALIBRATION_LINE_COLOR)
    for point in points:
        painter.drawEllipse(point, CORNER_RADIUS, CORNER_RADIUS)


def draw_relations(
    painter: QPainter, canvas: Canvas, measurement: MotionMeasurement, frame_index: int
) -> None:
    """Draw each angle and distance whose targets all have a position.

    Args:
        painter: Active painter of the canvas.
        canvas: Maps pixels to the screen.
        measurement: Supplies the relations and their values.
        frame_index: The displayed frame.
    """
    project = measurement.project
    tracks = {track.id: track for track in project.tracks}
    for relation in project.analysis.relations:
        centers = np.array([tracks[track_id].centers[frame_index] for track_id in relation])
        if np.isnan(centers).any():
            continue
        points = _map_points(canvas, centers)
        draw_polyline(painter, points, RELATION_COLOR, Qt.PenStyle.DashLine)
        quantity = measurement.quantities[get_relation_key(relation)]
        value = quantity.raw[frame_index]
        text, position = f"{value:.4g} {format_unit(quantity.unit)}", (points[0] + points[1]) / 2
        if len(relation) == 3:
            first, second = (centers[::2] - centers[1]) @ (1, 1j)
            arc = ARC_RADIUS * np.exp(
                1j * (np.angle(first) + np.linspace(0, np.angle(second * first.conj()), 17))
            )
            draw_polyline(
                painter, [points[1] + QPointF(step.real, step.imag) for step in arc], RELATION_COLOR
            )
            text, position = f"{value:.1f}°", points[1] + QPointF(arc[8].real, arc[8].imag) * 2
        if np.isfinite(value):
            offset = QPointF(-painter.fontMetrics().horizontalAdvance(text) / 2, 4)
            draw_text(painter, position + offset, text, RELATION_COLOR)


def _map_points(canvas: Canvas, points: Float64Array) -> list[QPointF]:
    return [canvas.map_to_scene((x, y)) for x, y in points.tolist()]
