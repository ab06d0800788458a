"""Plots of the chosen quantities against time, and of the trajectory."""

import functools
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from gui.video.measure.analysis_options import edit_analysis
from gui.video.measure.controller import MeasurementController, MotionMeasurement
from gui.video.measure.series_plot import FOREGROUND_COLOR, SeriesPlot
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.widgets.canvas import BACKGROUND_COLOR
from gui.widgets.factories import configure_widget
from tracking.motion.quantities import list_quantity_titles, shorten_titles
from tracking.project.analysis import TRAJECTORY_KEY, FitModel, FitSettings

# Relative heights of a time plot, of the last one, which has the time axis, and of the trajectory.
TIME_ROW_STRETCH, LAST_ROW_STRETCH, TRAJECTORY_ROW_STRETCH = 3, 4, 5
# Quantities that are linear in time under constant acceleration.
LINEAR_KEYS = ("vx", "vy", "speed", "ax", "ay")


class MotionPlots(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    """Plots the selected track over the frame range. A click seeks to the nearest point's frame.

    Args:
        session: Provides the analysis, the frame range and the displayed frame.
        player: Performs the seeks.
        controller: Provides the selected track's measurements.

    Attributes:
        plots: The displayed plots by key, from top to bottom.
    """

    def __init__(self, session: VideoSession, player: VideoPlayer, controller: MeasurementController) -> None:
        super().__init__()
        self._session = session
        self._player = player
        self._controller = controller
        self.setBackground(BACKGROUND_COLOR)
        configure_widget(
            self,
            "Dots are raw values, and lines smoothed ones. Click to go to a frame, drag to pan, "
            "turn the wheel to zoom, and Shift+drag to fit a range.",
            focusPolicy=Qt.FocusPolicy.NoFocus,
            acceptDrops=False,
            accessibleName="Plots",
        )
        self.plots: dict[str, SeriesPlot] = {}
        # Includes the hidden ones, because a plot is slow to create.
        self._created_plots: dict[str, SeriesPlot] = {}
        # The user's pan and zoom are preserved until this key changes.
        self._auto_range_key: object = None
        self.scene().sigMouseClicked.connect(self._seek_clicked_frame)
        controller.changed.connect(self._update_plots)
        player.frame_shown.connect(self._update_frame_markers)

    def _arrange_plots(self, keys: list[str]) -> None:
        for row_index, plot in enumerate(self.plots.values()):
            plot.item.setXLink(None)
            plot.item.hide()
            self.ci.layout.removeItem(plot.item)
            self.ci.layout.setRowStretchFactor(row_index, 0)
        for key in set(keys) - self._created_plots.keys():
            is_time_plot = key != TRAJECTORY_KEY
            plot = SeriesPlot(functools.partial(self._set_fit_range, key) if is_time_plot else None)
            plot.item.setMouseEnabled(y=not is_time_plot)
            plot.item.setAspectLocked(not is_time_plot)
            self._created_plots[key] = plot
        self.plots = {key: self._created_plots[key] for key in keys}
        time_keys = [key for key in keys if key != TRAJECTORY_KEY]
        for row_index, (key, plot) in enumerate(self.plots.items()):
            self.ci.layout.addItem(plot.item, row_index, 0)
            plot.item.show()
            stretch = TRAJECTORY_ROW_STRETCH
            if key in time_keys:
                is_last = key == time_keys[-1]
                stretch = LAST_ROW_STRETCH if is_last else TIME_ROW_STRETCH
                plot.item.setXLink(self.plots[time_keys[0]].item if row_index else None)
                plot.item.getAxis("bottom").setStyle(showValues=is_last)
                plot.item.showLabel("bottom", is_last)
            self.ci.layout.setRowStretchFactor(row_index, stretch)

    def _update_plots(self) -> None:
        measurement = self._controller.result
        project = measurement.project if measurement else self._session.project
        calibration, plotted = project.calibration, project.analysis.plotted
        # A label is rich text, so it must not contain the names of targets.
        titles = shorten_titles(list_quantity_titles(project)) | {TRAJECTORY_KEY: "path"}
        if (keys := [key for key in titles if key in plotted]) != list(self.plots):
            self._arrange_plots(keys)
        for key, plot in self.plots.items():
            unit = calibration.display_unit if key == TRAJECTORY_KEY else ""
            if measurement and key in measurement.quantities:
                unit = measurement.quantities[key].format_unit(calibration.time_unit)
            title = titles[key]
            plot.item.setLabel("left", f"{title} ({unit})" if unit else title, color=FOREGROUND_COLOR)
            plot.item.invertY(key in ("y", TRAJECTORY_KEY) and not calibration.is_y_up)
            self._show_series(key, plot, measurement)
        if time_plots := [plot for key, plot in self.plots.items() if key != TRAJECTORY_KEY]:
            time_title = "time (s)" if calibration.has_seconds else "frame"
            time_plots[-1].item.setLabel("bottom", time_title, color=FOREGROUND_COLOR)
        auto_range_key = (
            project.video,
            project.frames,
            calibration,
            keys,
            measurement and measurement.track.id,
        )
        if auto_range_key != self._auto_range_key:
            self._auto_range_key = auto_range_key
            for plot in self.plots.values():
                plot.item.enableAutoRange()
        self._update_frame_markers()

    def _show_series(self, key: str, plot: SeriesPlot, measurement: MotionMeasurement | None) -> None:
        if measurement is None:
            plot.set_series(np.zeros((0, 2)), np.zeros((0, 2)), FOREGROUND_COLOR)
            plot.show_fit(None, None)
            return
        motion, project = measurement.motion, measurement.project
        raw, smoothed = motion.raw.position, motion.smoothed.position
        if quantity := measurement.quantities.get(key):
            raw, smoothed = (
                np.column_stack([motion.seconds, values]) for values in (quantity.raw, quantity.smoothed)
            )
        window = slice(project.frames.start, project.frames.stop)
        plot.set_series(raw[window], smoothed[window], measurement.track.label.color)
        settings = project.analysis.fit
        if settings and settings.quantity == key and (frames := settings.get_frames(project.frames)):
            plot.show_fit((motion.seconds[frames[0]], motion.seconds[frames[-1]]), measurement.fit)
        else:
            plot.show_fit(None, None)

    def _set_fit_range(self, key: str, start_seconds: float, end_seconds: float) -> None:
        if measurement := self._controller.result:
            seconds = measurement.motion.seconds
            first, last = (int(np.abs(seconds - time).argmin()) for time in (start_seconds, end_seconds))
            previous = self._session.project.analysis.fit
            model = FitModel.LINE if key in LINEAR_KEYS else FitModel.PARABOLA
            fit = FitSettings(
                key, previous.model if previous and previous.quantity == key else model, first, last
            )
            edit_analysis(self._session, lambda analysis: analysis.with_fit(fit))
        self._update_plots()

    def _update_frame_markers(self) -> None:
        if self.isVisible():
            for plot in self.plots.values():
                plot.mark_point(self._session.frame_index - self._session.project.frames.start)

    def _seek_clicked_frame(self, event: Any) -> None:
        for key, plot in self.plots.items():
            view_box = plot.item.vb
            if view_box.sceneBoundingRect().contains(event.scenePos()):
                position = view_box.mapSceneToView(event.scenePos())
                offsets = plot.points - (position.x(), position.y())
                distances = np.hypot(*offsets.T) if key == TRAJECTORY_KEY else np.abs(offsets[:, 0])
                if np.isfinite(distances).any():
                    self._player.seek_frame(self._session.project.frames.start + int(np.nanargmin(distances)))
