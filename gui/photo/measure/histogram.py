"""The histogram of one column of the results table."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gui.photo.measure.columns import OBJECT_COLUMN
from gui.widgets.canvas import BACKGROUND_COLOR
from gui.widgets.controls import create_combo_box
from gui.widgets.factories import configure_widget, create_column, create_label, create_row
from segmentation.io.tables import Columns

TEXT_COLOR = "#c9ccd3"
BAR_COLOR = "#5b93f0"
BIN_COUNT_LIMITS = 5, 40
PLOT_HEIGHT = 130


class ColumnHistogram(QWidget):
    """A choice of column, and the number of objects in each range of its values."""

    def __init__(self) -> None:
        super().__init__()
        self._columns: Columns = {}
        self._column_index = 0
        self.column_combo_box = create_combo_box("Histogram column", "The column that the histogram shows.")
        self.column_combo_box.activated.connect(self._select_column)
        self._plot = pg.PlotWidget(background=BACKGROUND_COLOR, enableMenu=False)
        configure_widget(
            self._plot,
            minimumHeight=PLOT_HEIGHT,
            focusPolicy=Qt.FocusPolicy.NoFocus,
            acceptDrops=False,
            accessibleName="Histogram",
        )
        self._plot.setSizePolicy(self.sizePolicy().Policy.Ignored, self.sizePolicy().Policy.Ignored)
        self._plot.setMouseEnabled(False, False)
        self._plot.hideButtons()
        for side in "left", "bottom":
            self._plot.getAxis(side).setTextPen(TEXT_COLOR)
        self.bars = pg.BarGraphItem(x0=[0], x1=[1], height=[0], brush=BAR_COLOR, pen=BACKGROUND_COLOR)
        self._plot.addItem(self.bars)
        header = create_row(create_label("Histogram of", "heading"), self.column_combo_box)
        self.setLayout(create_column(header, self._plot))

    def show_columns(self, columns: Columns) -> None:
        """Replace the data, and keep the choice of column.

        Args:
            columns: The result of `create_display_columns`, or empty.
        """
        self._columns = {
            title: values
            for title, values in columns.items()
            if values.dtype != object and title != OBJECT_COLUMN
        }
        self.column_combo_box.clear()
        self.column_combo_box.addItems(list(self._columns))
        self.column_combo_box.setCurrentIndex(
            self._column_index if self._column_index < len(self._columns) else 0
        )
        self._update_bars()

    def _select_column(self, column_index: int) -> None:
        self._column_index = column_index
        self._update_bars()

    def _update_bars(self) -> None:
        values = self._columns.get(self.column_combo_box.currentText(), np.empty(0)).astype(float)
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
        if np.isclose(low, high, atol=0):  # Equal values give one narrow bar.
            margin = abs(low) / 10 or 1
            low, high = low - margin, high + margin
        bin_count = int(np.clip(np.sqrt(len(values)), *BIN_COUNT_LIMITS))
        counts, edges = np.histogram(values, bin_count, (low, high))
        self.bars.setOpts(x0=edges[:-1], x1=edges[1:], height=counts)
        self._plot.setRange(xRange=(low, high), yRange=(0, max(counts.max(), 1)))
