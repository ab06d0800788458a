"""The result of searching one window, with the intermediate images that a viewer draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray, UInt8Array
from tracking.box_tracker.blob import ProjectionMeans
from tracking.box_tracker.window import Offset, Pose, WindowLayout


@dataclass(frozen=True)
class SearchResult:
    """Images cover the square search window, which is normalized for the target's size and angle.

    Attributes:
        pixels: (S, S, 3) uint8 RGB window, where S is `layout.side`.
        projection: (S, S) float32 back-projection, from 0 to 1.
        weights: (64, 64) float32 weight image on which Mean Shift ran.
        steps: (N, 2) window column and row of the predicted position, of the peak at which Mean Shift
            started, and of each of its steps.
        matrix: (2, 3) affine transform from window (column, row, 1) to frame (x, y).
        histogram: (16, 16, 16) float32 RGB histogram of the target.
        layout: Geometry of the window.
        predicted_pose: The pose on which the window is centered.
        bins: (S, S) uint16 histogram bin of each pixel.
        response: (64, 64) float32 correlation filter response, or the color score in color-only mode.
        spectrum: Spectrum of the window's features, or None in color-only mode.
    """

    pixels: UInt8Array
    projection: FloatArray
    weights: FloatArray
    steps: Float64Array
    matrix: Float64Array
    histogram: FloatArray
    layout: WindowLayout
    predicted_pose: Pose
    bins: IntArray
    response: FloatArray
    spectrum: FloatArray | None

    @cached_property
    def offset(self) -> Offset:
        """Position of the mode relative to the window center, in window pixels."""
        x, y = (self.steps[-1] - (self.layout.side - 1) / 2).tolist()
        return x, y

    @cached_property
    def pose(self) -> Pose:
        """`predicted_pose`, moved to the mode."""
        return self.predicted_pose.move_to(*(self.matrix @ np.append(self.steps[-1], 1)).tolist())

    @cached_property
    def projection_means(self) -> ProjectionMeans:
        """Means of the back-projection around the mode."""
        return ProjectionMeans.from_projection(self.projection, self.layout.target_size, self.offset)

    @cached_property
    def peak_response(self) -> float:
        """Maximum of `response` in the 3 x 3 neighborhood of the mode."""
        x, y = (
            int((coordinate + 0.5) * len(self.response) / self.layout.side)
            for coordinate in self.steps[-1].tolist()
        )
        return float(self.response[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max())
