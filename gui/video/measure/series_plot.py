"""One plot of the Measure mode, with the range that is fitted on it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor

from segmentation.base.arrays import Float64Array
from tracking.motion.fitting import PolynomialFit

FOREGROUND_COLOR = "#c9ccd3"
FIT_COLOR = "#ffe14d"
FIT_SAMPLE_COUNT = 100
# Above this many points, markers overlap and are slow to draw, so raw values are drawn as a line.
MAX_MARKER_COUNT = 1000


class _RangeViewBox(pg.ViewBox):  # type: ignore[misc]
    """A view in which Shift+drag sets a region, if it has one."""

    def __init__(self, region: pg.LinearRegionItem | None) -> None:
        super().__init__(enableMenu=False)
        self._region = region

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if self._region is None or not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        ends = event.buttonDownScenePos(), event.scenePos()
        with QSignalBlocker(self._region):
            self._region.setRegion([self.mapSceneToView(end).x() for end in ends])
        self._region.show()
        if event.isFinish():
            self._region.sigRegionChangeFinished.emit(self._region)


class SeriesPlot:
    """One plot with a raw series, a smoothed series and a marker at the displayed frame.

    Args:
        on_range_chosen: Called with two x values when the user has chosen the range to fit, or None
            for a plot that cannot be fitted.
    """

    def __init__(self, on_range_chosen: Callable[[float, float], None] | None) -> None:
        self.fit_region = pg.LinearRegionItem(brush=pg.mkBrush(255, 255, 255, 22), pen=pg.mkPen(FIT_COLOR))
        self.fit_region.setZValue(-1)
        self.fit_region.hide()
        self.item = item = pg.PlotItem(
            viewBox=_RangeViewBox(self.fit_region if on_range_chosen else None), enableMenu=False
        )
        item.addItem(self.fit_region, ignoreBounds=True)
        if on_range_chosen:
            self.fit_region.sigRegionChangeFinished.connect(
                lambda: on_range_chosen(*self.fit_region.getRegion())
            )
        for side in "left", "bottom":
            axis = item.getAxis(side)
            axis.setTextPen(FOREGROUND_COLOR)
            axis.enableAutoSIPrefix(False)
        item.getAxis("left").setWidth(52)
        self._raw_curve = item.plot(connect="finite")
        self._smoothed_curve = item.plot(connect="finite")
        self._fit_curve = pg.PlotCurveItem(antialias=True)
        item.addItem(self._fit_curve, ignoreBounds=True)
        self._frame_marker = pg.ScatterPlotItem(size=9, pen=pg.mkPen("w", width=1.5), brush=None)
        item.addItem(self._frame_marker, ignoreBounds=True)
        self.points: Float64Array = np.zeros((0, 2))

    def set_series(self, raw_points: Float64Array, smoothed_points: Float64Array, color: str) -> None:
        """Replace both series.

        Args:
            raw_points: (N, 2) float64 plot coordinates, one row per frame of the range; NaN in gaps.
            smoothed_points: (N, 2) float64, likewise.
            color: Color of the smoothed curve, as #rrggbb.
        """
        self.points = raw_points
        _set_curve_data(self._raw_curve, raw_points, "gray", prefers_markers=True)
        _set_curve_data(self._smoothed_curve, smoothed_points, color, prefers_markers=False)

    def show_fit(self, bounds: tuple[float, float] | None, fit: PolynomialFit | None) -> None:
        """Show or hide the fitted range and the curve, which is dotted for a poor fit.

        Args:
            bounds: The first and the last time of the range, or None to hide it.
            fit: The polynomial, or None to hide it.
        """
        self.fit_region.setVisible(bounds is not None)
        if bounds:
            with QSignalBlocker(self.fit_region):
                self.fit_region.setRegion(bounds)
        self._fit_curve.setVisible(fit is not None)
        if fit:
            seconds = np.linspace(fit.start_seconds, fit.end_seconds, FIT_SAMPLE_COUNT)
            style = Qt.PenStyle.DotLine if fit.defect else Qt.PenStyle.SolidLine
            self._fit_curve.setData(
                seconds, fit.compute_values(seconds), pen=pg.mkPen(FIT_COLOR, style=style)
            )

    def mark_point(self, index: int) -> None:
        """Move the marker to a raw point.

        Args:
            index: Row of `points`. The marker is hidden if the row is out of range or NaN.
        """
        points = self.points[index : index + 1] if index >= 0 else self.points[:0]
        self._frame_marker.setData(pos=points[np.isfinite(points).all(axis=1)])


def _set_curve_data(
    curve: pg.PlotDataItem, points: Float64Array, color: str, *, prefers_markers: bool
) -> None:
    """Plot the finite rows of (N, 2) `points`, connecting only consecutive rows."""
    finite_indices = np.flatnonzero(np.isfinite(points).all(axis=1))
    is_sparse = len(finite_indices) <= MAX_MARKER_COUNT
    has_markers = prefers_markers and is_sparse
    curve.setData(
        points[finite_indices, 0],
        points[finite_indices, 1],
        connect=np.diff(finite_indices, append=-1) == 1,
        antialias=is_sparse,
        pen=None if has_markers else pg.mkPen(QColor(color)),
        symbol="o" if has_markers else None,
        symbolSize=3,
        symbolPen=None,
        symbolBrush=FOREGROUND_COLOR,
    )
