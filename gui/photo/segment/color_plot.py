"""A plot of an image's colors and modes in the CIELAB a-b plane."""

import cv2
import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF

from gui.widgets.canvas import BACKGROUND_COLOR
from gui.widgets.factories import format_tooltip
from segmentation.base.arrays import UInt8Array
from segmentation.image.cielab import convert_colors_to_lab
from segmentation.regions.result import Segmentation

BINS_PER_AXIS = 140
MAX_SAMPLE_COUNT = 60_000
MAX_MODE_COUNT = 150
# Brightens dark bins, which would be invisible on the dark background.
DISPLAY_GAMMA = 0.6


class ColorPlot(pg.PlotWidget):  # type: ignore[misc]
    """A 2-D color histogram, with a ring for each of the largest modes."""

    def __init__(self) -> None:
        super().__init__(background=BACKGROUND_COLOR, enableMenu=False)
        tooltip = f"Squares are the photo's colours. Rings are the {MAX_MODE_COUNT} largest modes, by size."
        self.setToolTip(format_tooltip(tooltip))
        self.setLabel("bottom", "Green to red (Lab a*)")
        self.setLabel("left", "Blue to yellow (Lab b*)")
        self.setAspectLocked()
        self.showGrid(x=True, y=True, alpha=0.15)
        self._histogram_item = pg.ImageItem(axisOrder="row-major")
        self.mode_markers = pg.ScatterPlotItem(pen=pg.mkPen(255, 255, 255, 150), brush=None)
        self.addItem(self._histogram_item)
        self.addItem(self.mode_markers)
        self._plotted_image: UInt8Array | None = None
        self._plotted_result: Segmentation | None = None

    def plot_colors(self, image: UInt8Array, result: Segmentation) -> None:
        """Update the parts of the plot whose input is not the object passed last time.

        Args:
            image: (H, W, 3) uint8 RGB image, at any resolution.
            result: Source of the modes.
        """
        if image is not self._plotted_image:
            stride = 1 + image.size // 3 // MAX_SAMPLE_COUNT
            self._plot_histogram(image.reshape(-1, 3)[::stride])
        if result is not self._plotted_result:
            lab_colors, sizes = result.compute_modes()
            largest = np.argsort(sizes)[-MAX_MODE_COUNT:]
            diameters = 3 + 11 * np.sqrt(sizes[largest] / sizes.max())
            self.mode_markers.setData(pos=lab_colors[largest, 1:], size=diameters)
        self._plotted_image = image
        self._plotted_result = result

    def _plot_histogram(self, colors: UInt8Array) -> None:
        """Draw each bin in the mean of its (N, 3) RGB `colors`, with opacity by log count."""
        _, a, b = convert_colors_to_lab(colors).T
        side_length = max(np.ptp(a), np.ptp(b)) + 10
        left = (a.max() + a.min() - side_length) / 2
        bottom = (b.max() + b.min() - side_length) / 2
        extent = (bottom, bottom + side_length), (left, left + side_length)
        counts, *channel_sums = (
            np.histogram2d(b, a, BINS_PER_AXIS, extent, weights=weights)[0] for weights in (None, *colors.T)
        )
        mean_colors = np.dstack(channel_sums) / np.maximum(counts, 1)[..., np.newaxis]
        display_colors = cv2.pow(mean_colors / 255, DISPLAY_GAMMA) * 255
        alpha = np.where(counts > 0, 110 + 145 * np.log1p(counts) / np.log1p(counts.max()), 0)
        self._histogram_item.setImage(np.dstack([display_colors, alpha]).astype(np.uint8), autoLevels=False)
        self._histogram_item.setRect(QRectF(left, bottom, side_length, side_length))
        self.autoRange()
