"""Plots of one method's results over a range of its primary parameter."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from gui.jobs import Job
from gui.points.comparison import STOPPED_MESSAGE, MethodComparison
from gui.points.plot_tile import SECONDARY_TEXT_COLOR, TEXT_COLOR, apply_axis_style
from gui.widgets.canvas import BACKGROUND_COLOR
from gui.widgets.controls import create_combo_box
from gui.widgets.factories import configure_widget, create_column, create_label, create_row
from segmentation.points.methods import CLUSTER_COUNT, METHODS
from segmentation.points.plotting import BASE_COLORS
from segmentation.points.results import SweepResult

PLOT_TITLES = "Clusters", "Cost", "Silhouette"
CLUSTER_COUNT_TICKS = 1, 2, 3, 5, 10, 30, 100, 300, 1000, 3000
CAPTION = (
    "Cost is the mean distance from a point to its cluster's centre. The dashed line is the value in use."
)


class SweepPage(QWidget):
    """Runs a parameter sweep, and plots its cluster count, cost and silhouette.

    Args:
        comparison: Provides the dataset, the parameter values and the worker process.
    """

    method_selected = Signal(str)
    value_selected = Signal(float)
    """The swept value nearest to a click."""

    def __init__(self, comparison: MethodComparison) -> None:
        super().__init__()
        self._comparison = comparison
        self.job = Job(self)
        self.result: SweepResult | None = None
        self._last_request_key: object = None
        self._current_value: float | None = None
        self.method_combo = create_combo_box("Method", "The method whose main setting is swept.")
        self.method_combo.setFixedWidth(self.fontMetrics().horizontalAdvance("Bisecting k-means") + 44)
        self.method_combo.activated.connect(
            lambda: self.method_selected.emit(self.method_combo.currentData())
        )
        self.caption_label = create_label(role="quiet", wrap=True)
        self.caption_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.canvas = configure_widget(
            pg.GraphicsLayoutWidget(),
            "A long, level stretch in the number of clusters, or a peak in the silhouette, marks a good "
            "value. Click to use one.",
            focusPolicy=Qt.FocusPolicy.NoFocus,
            acceptDrops=False,
        )
        self.canvas.setBackground(BACKGROUND_COLOR)
        self.canvas.scene().sigMouseClicked.connect(self._handle_click)
        self.plots: list[pg.PlotItem] = []
        header_row = create_row(self.method_combo, self.caption_label, spacing=12)
        header_row.setStretch(1, 1)
        layout = create_column(header_row, self.canvas, spacing=4)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def update_sweep(self, method_name: str) -> None:
        """Start a sweep if any input but the swept value changed, or that value left the swept range.

        Args:
            method_name: A requested method of the comparison.
        """
        comparison = self._comparison
        dataset = comparison.dataset
        method = METHODS[method_name]
        swept_name = method.primary_parameter.name
        parameters = comparison.requested_parameters[method_name]
        clustering_result = comparison.get_result(method_name)
        self._update_method_combo(method_name)
        self._current_value = value = (clustering_result.parameters if clustering_result else parameters)[
            swept_name
        ]
        request_key = dataset, method_name, {**parameters, swept_name: None}
        is_out_of_range = (
            self.result and value and not self.result.values[0] <= value <= self.result.values[-1]
        )
        if request_key != self._last_request_key or is_out_of_range:
            self._last_request_key = request_key
            self._reset_with_message("Sweeping…" if dataset else "")
            if dataset:
                arguments = dataset.points, method_name, {**parameters, swept_name: value}
                self.job.start(
                    f"Sweeping {method.label}",
                    lambda monitor: comparison.worker.call_function(
                        "segmentation.points.sweeps:sweep_parameter", *arguments, monitor=monitor
                    ),
                    lambda result: self._show_result(result, len(dataset.points)),
                    self._reset_with_message,
                )
        self._update_value_markers()

    def stop_sweep(self) -> None:
        """Cancel the sweep. It does not restart until an input changes or `discard_unfinished` is called."""
        self._reset_with_message(STOPPED_MESSAGE)

    def discard_unfinished(self) -> None:
        """Cancel a sweep that has no result, so that the next `update_sweep` restarts it."""
        if self.result is None:
            self._last_request_key = None
            self.job.cancel()

    def _update_method_combo(self, selected_method: str) -> None:
        combo_box = self.method_combo
        names = list(self._comparison.requested_parameters)
        if names != [combo_box.itemData(index) for index in range(combo_box.count())]:
            combo_box.clear()
            for name in names:
                combo_box.addItem(METHODS[name].label, name)
        combo_box.setCurrentIndex(combo_box.findData(selected_method))

    def _reset_with_message(self, message: str) -> None:
        self.job.cancel()
        self.result = None
        self.caption_label.setText(message)
        for plot in self.plots:
            plot.clear()

    def _create_plots(self) -> None:
        for index, title in enumerate(PLOT_TITLES):
            plot = self.canvas.addPlot(index, 0, enableMenu=False)
            self.plots.append(plot)
            apply_axis_style(plot)
            plot.setMouseEnabled(False, False)
            plot.setLabel("left", title, color=TEXT_COLOR)
            plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("0" * 10))
            plot.showGrid(x=True, y=True, alpha=0.25)

    def _show_result(self, result: SweepResult, total_point_count: int) -> None:
        if not self.plots:
            self._create_plots()
        self.result = result
        method = METHODS[result.method_name]
        parameter = method.primary_parameter
        x = self._map_to_axis(result.values)
        ticks = [(position, f"{value:.3g}") for position, value in zip(x, result.values, strict=True)]
        # Counts range from one to hundreds, and the low ones matter most.
        log_counts = np.log10(np.maximum(result.cluster_counts, 1))
        curves = log_counts, result.costs, result.silhouettes
        for plot, y, color in zip(self.plots, curves, BASE_COLORS, strict=False):
            is_finite = np.isfinite(y)
            plot.plot(x[is_finite], y[is_finite], pen=pg.mkPen(color, width=2), antialias=True)
            plot.addItem(pg.ScatterPlotItem(x[is_finite], y[is_finite], size=7, brush=color, pen=None))
            marker_pen = pg.mkPen(SECONDARY_TEXT_COLOR, style=Qt.PenStyle.DashLine)
            plot.addItem(pg.InfiniteLine(pen=marker_pen), ignoreBounds=True)
            plot.getAxis("bottom").setTicks([ticks[:: 1 if parameter is CLUSTER_COUNT else 2]])
            plot.setXRange(x[0], x[-1], padding=0.03)
        self.plots[0].getAxis("left").setTicks(
            [[(math.log10(count), str(count)) for count in CLUSTER_COUNT_TICKS]]
        )
        self.plots[0].setYRange(0, max(log_counts.max(), 0.5), padding=0.08)
        self.plots[-1].setLabel("bottom", f"{method.label}: {parameter.label.lower()}", color=TEXT_COLOR)
        caption = CAPTION
        if result.point_count < total_point_count:
            caption += f" On a sample of {result.point_count:,} points."
        self.caption_label.setText(caption)
        self._update_value_markers()

    def _map_to_axis(self, values: Any) -> Any:
        """Return the x coordinates of parameter values: linear for a cluster count, otherwise log10."""
        assert self.result
        return (
            values
            if METHODS[self.result.method_name].primary_parameter is CLUSTER_COUNT
            else np.log10(values)
        )

    def _update_value_markers(self) -> None:
        for line in (item for plot in self.plots for item in plot.items if isinstance(item, pg.InfiniteLine)):
            line.setVisible(self._current_value is not None)
            if self._current_value:
                line.setValue(self._map_to_axis(self._current_value))

    def _handle_click(self, event: Any) -> None:
        if self.result and event.button() == Qt.MouseButton.LeftButton:
            x = self.plots[0].getViewBox().mapSceneToView(event.scenePos()).x()
            nearest_index = np.abs(self._map_to_axis(self.result.values) - x).argmin()
            self.value_selected.emit(float(self.result.values[nearest_index]))
