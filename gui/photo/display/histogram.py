"""A histogram of stored values, with draggable contrast limits."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Qt, Signal

from gui.widgets.canvas import BACKGROUND_COLOR
from gui.widgets.factories import configure_widget
from segmentation.image.contrast import ContrastLimits, Histogram

BAR_COLOR = "#9aa0ab"
LIMIT_COLOR = "#ffd24a"


class HistogramPlot(pg.PlotWidget):  # type: ignore[misc]
    """Counts are on a logarithmic scale, so that small objects are visible beside the background."""

    limits_dragged = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(background=BACKGROUND_COLOR, enableMenu=False)
        configure_widget(
            self,
            "How often each value occurs, on a logarithmic scale. Drag the lines to set black and white.",
            focusPolicy=Qt.FocusPolicy.NoFocus,
            acceptDrops=False,
            accessibleName="Histogram",
        )
        self.hideAxis("left")
        self.hideButtons()
        self.setMouseEnabled(x=False, y=False)
        self.getAxis("bottom").setTextPen(BAR_COLOR)
        self.curve = self.plot(stepMode="center", fillLevel=0, brush=BAR_COLOR, pen=None)
        self.region = pg.LinearRegionItem(
            pen=pg.mkPen(LIMIT_COLOR, width=2), brush=(255, 210, 74, 25), swapMode="block"
        )
        self.addItem(self.region, ignoreBounds=True)
        self.region.sigRegionChanged.connect(lambda: self.limits_dragged.emit(*self.region.getRegion()))
        self._value_range = 0.0, 1.0

    def show_histogram(self, histogram: Histogram) -> None:
        """Replace the bars.

        Args:
            histogram: That of the adjusted channels.
        """
        self.curve.setData(histogram.edges, np.log1p(histogram.counts))
        self._value_range = histogram.value_range

    def show_limits(self, limits: ContrastLimits) -> None:
        """Move the lines without emitting `limits_dragged`, and keep them in view unless they are dragged.

        Args:
            limits: In stored values.
        """
        if not (self.region.moving or any(line.moving for line in self.region.lines)):
            with QSignalBlocker(self):
                self.region.setRegion(limits)
            self.setXRange(
                min(self._value_range[0], limits[0]), max(self._value_range[1], limits[1]), padding=0.03
            )
