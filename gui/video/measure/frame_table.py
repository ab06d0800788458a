"""The table of the selected track's values, whose current row is the displayed frame."""

import numpy as np
from PySide6.QtCore import QModelIndex

from gui.video.measure.controller import MeasurementController
from gui.video.playback.player import VideoPlayer
from gui.widgets.column_table import ColumnTable
from segmentation.io.tables import Columns
from tracking.export.tables import STATUS_NAMES
from tracking.motion.quantities import list_quantity_titles, shorten_titles

# In digits.
MIN_COLUMN_WIDTH = 9


class FrameTable(ColumnTable):
    """A row per frame of the range. Choosing a row seeks, and seeking chooses the row.

    Args:
        player: Performs the seeks.
        controller: Provides the values.
    """

    def __init__(self, player: VideoPlayer, controller: MeasurementController) -> None:
        super().__init__(
            "Frames", "Click a row to go to its frame. Velocities and accelerations are smoothed."
        )
        self._player = player
        self._controller = controller
        self._frame_range = range(0)
        self._is_updating = False
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.selectionModel().currentRowChanged.connect(self._seek_row)
        controller.changed.connect(self._update_rows)
        player.state_changed.connect(self._select_frame_row)

    def _update_rows(self) -> None:
        columns: Columns = {}
        self._frame_range = range(0)
        if measurement := self._controller.result:
            calibration, track = measurement.project.calibration, measurement.track
            self._frame_range = frames = measurement.project.frames
            window = slice(frames.start, frames.stop)
            columns["frame"] = np.arange(frames.start, frames.stop)
            if calibration.has_seconds:
                columns["time (s)"] = measurement.motion.seconds[window]
            titles = shorten_titles(list_quantity_titles(measurement.project))
            for key, quantity in measurement.quantities.items():
                values = quantity.smoothed if quantity.time_order else quantity.raw
                columns[f"{titles[key]} ({quantity.format_unit(calibration.time_unit)})"] = values[window]
            columns["status"] = STATUS_NAMES.astype(object)[track.statuses[window]]
            columns["status"][(track.needs_review & track.has_box)[window]] = "doubtful"
        self.table_model.set_columns(columns)
        metrics = self.fontMetrics()
        for index, title in enumerate(columns):
            self.setColumnWidth(index, metrics.horizontalAdvance(f"{title}000".ljust(MIN_COLUMN_WIDTH, "0")))
        self._select_frame_row()

    def _select_frame_row(self) -> None:
        frame_index = self._player.requested_frame_index
        self._is_updating = True
        if frame_index in self._frame_range:
            column = max(self.columnAt(0), 0)
            self.setCurrentIndex(self.table_model.index(self._frame_range.index(frame_index), column))
        else:
            self.clearSelection()
        self._is_updating = False

    def _seek_row(self, index: QModelIndex) -> None:
        if index.isValid() and not self._is_updating:
            self._player.scrub_to_frame(self._frame_range[index.row()])
