"""Rasterization of scatter and silhouette plots.

Only the visible points are drawn, off the GUI thread, so a plot of a million points stays responsive.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, IntArray, Mask, UInt8Array
from segmentation.points.dataset import Dataset, ProjectionAxis
from segmentation.points.results import ClusteringResult
from segmentation.rendering.overlays import generate_distinct_colors

PlotBounds = tuple[float, float, float, float]
"""Left, right, bottom and top, in plot coordinates."""
RgbaColor = tuple[int, int, int, int]

# The colors of the largest clusters. The rest of the palette is generated.
BASE_COLORS = (
    *("#4c9bff", "#ff9f1c", "#2ec46d", "#e6459a", "#ffe14d"),
    *("#a66bff", "#19c9d1", "#f0503c", "#b5e048", "#c58b5a"),
)
PALETTE_SIZE = 256
UNLABELLED_COLOR = 140, 144, 152, 255
OUTLIER_COLOR = 255, 120, 120, 255
LINE_COLOR = 225, 228, 235, 255
WHITE = 255, 255, 255, 255
BLACK = 20, 20, 24, 255
# More overlay markers than these would hide the points.
MAX_CENTER_COUNT = 100
MAX_OUTLIER_COUNT = 2000
MAX_LINK_COUNT = 6000
# Pixel coordinates are clipped to this magnitude, which fits OpenCV's integers.
MAX_PIXEL_COORDINATE = 1e6


@dataclass(frozen=True)
class PlotOverlays:
    """Which overlays are drawn on a scatter plot.

    Attributes:
        centers: A ring at each cluster center.
        outliers: A cross on each outlier.
        paths: MeanShift's trajectories.
        tree: QuickShift's parent links.
    """

    centers: bool = True
    outliers: bool = False
    paths: bool = False
    tree: bool = False


@dataclass(frozen=True)
class PlotViewport:
    """A rectangle in plot coordinates, and the image that shows it.

    Attributes:
        bounds: The visible rectangle.
        width: Image width in pixels.
        height: Image height in pixels.
        pixel_ratio: Image pixels per device-independent screen pixel.
    """

    bounds: PlotBounds
    width: int
    height: int
    pixel_ratio: float

    def map_to_pixels(self, x: Float64Array, y: Float64Array) -> tuple[IntArray, IntArray]:
        """Return the int32 pixel columns of `x` and pixel rows of `y`, which may lie outside the image.

        Args:
            x: 1-D horizontal plot coordinates.
            y: 1-D vertical plot coordinates, increasing upwards.
        """
        left, right, bottom, top = self.bounds
        limit = MAX_PIXEL_COORDINATE
        columns = ((x - left) * (self.width / (right - left))).clip(-limit, limit)
        rows = ((top - y) * (self.height / (top - bottom))).clip(-limit, limit)
        return np.floor(columns).astype(np.int32), np.floor(rows).astype(np.int32)

    def contains_pixels(self, columns: IntArray, rows: IntArray) -> Mask:
        """Return whether each pixel is inside the image.

        Args:
            columns: (pixel_count,) pixel columns.
            rows: (pixel_count,) pixel rows.
        """
        return np.asarray((columns >= 0) & (columns < self.width) & (rows >= 0) & (rows < self.height))


@dataclass(frozen=True, eq=False)
class RenderedPlot:
    """The image of one plot.

    Attributes:
        pixels: (height, width, 4) uint8 RGBA.
        point_indices: (height, width) index of the point shown at each pixel, or -1.
    """

    pixels: UInt8Array
    point_indices: IntArray


class PlotRenderer(Protocol):
    """Draws one type of plot for several clustering results. Called from worker threads."""

    @property
    def caption(self) -> str:
        """A description of the axes."""

    @property
    def has_equal_scales(self) -> bool:
        """Whether both axes have the same unit, so that the aspect ratio should be preserved."""

    @property
    def bounds(self) -> PlotBounds:
        """The rectangle that contains the plot."""

    def render_plots(
        self, viewport: PlotViewport, results: Sequence[ClusteringResult | None], overlays: PlotOverlays
    ) -> list[RenderedPlot]:
        """Return one plot per result.

        Args:
            viewport: Visible rectangle and image size.
            results: The result of each method, or None where there is none.
            overlays: Overlays to draw.
        """


class ScatterRenderer:
    """A `PlotRenderer` of the points projected on two axes.

    Args:
        dataset: Points to draw.
        x_axis: Horizontal projection.
        y_axis: Vertical projection. None gives random vertical jitter.
        has_equal_scales: Whether both axes have the same unit.
    """

    def __init__(
        self,
        dataset: Dataset,
        x_axis: ProjectionAxis,
        y_axis: ProjectionAxis | None,
        has_equal_scales: bool,
    ) -> None:
        self._x_axis = x_axis
        self._y_axis = y_axis
        self.has_equal_scales = has_equal_scales
        self.caption = f"Across: {x_axis.name}      Up: {y_axis.name if y_axis else 'strewn at random'}"
        rng = np.random.default_rng(0)
        self._x = x_axis.project_points(dataset.points)
        self._y = y_axis.project_points(dataset.points) if y_axis else rng.random(len(self._x))
        # Later points cover earlier ones, so a table that is sorted by cluster would show only the last.
        self._draw_order = rng.permutation(len(self._x)).astype(np.int32)
        self._shuffled_coordinates = self._x[self._draw_order], self._y[self._draw_order]
        self.bounds: PlotBounds = (*_compute_axis_range(self._x), *_compute_axis_range(self._y))
        self._get_index_image = functools.lru_cache(1)(self._rasterize_points)

    def render_plots(
        self, viewport: PlotViewport, results: Sequence[ClusteringResult | None], overlays: PlotOverlays
    ) -> list[RenderedPlot]:
        """Return one scatter plot per result.

        Args:
            viewport: Visible rectangle and image size.
            results: The result of each method. None draws the points in `UNLABELLED_COLOR`.
            overlays: Overlays to draw.
        """
        index_image = self._get_index_image(viewport)
        covered_pixels = np.flatnonzero(index_image >= 0)
        point_indices = index_image.ravel()[covered_pixels]
        plots = []
        for result in results:
            colors = np.zeros(index_image.size, np.uint32)
            colors[covered_pixels] = _get_packed_colors(
                result.get_color_indices(result.labels[point_indices]) if result else np.array([-1])
            )
            pixels = colors.view(np.uint8).reshape(*index_image.shape, 4)
            if result:
                self._draw_overlays(pixels, viewport, result, overlays)
            plots.append(RenderedPlot(pixels, index_image))
        return plots

    def _rasterize_points(self, viewport: PlotViewport) -> IntArray:
        """Return the (height, width) index of the topmost point at each pixel, or -1."""
        columns, rows = viewport.map_to_pixels(*self._shuffled_coordinates)
        visible = np.flatnonzero(viewport.contains_pixels(columns, rows))
        # OpenCV cannot dilate int32 images. float32 is exact for up to 16 million points.
        ranks = np.zeros((viewport.height, viewport.width), np.float32)
        ranks[rows[visible], columns[visible]] = np.arange(1, len(visible) + 1)
        spacing = math.sqrt(viewport.width * viewport.height / max(len(visible), 1)) / viewport.pixel_ratio
        radius = max(round(min(max(0.2 * spacing, 0.5), 3.5) * viewport.pixel_ratio), 1)
        squared_offsets = np.arange(-radius, radius + 1) ** 2
        disc = (squared_offsets + squared_offsets[:, np.newaxis] <= radius**2 + radius // 2).astype(np.uint8)
        indices_by_rank = np.concatenate([[-1], self._draw_order[visible]]).astype(np.int32)
        return np.asarray(indices_by_rank.take(cv2.dilate(ranks, disc).astype(np.int32), mode="clip"))

    def _project_to_pixels(self, viewport: PlotViewport, points: Float64Array) -> IntArray:
        y = self._y_axis.project_points(points) if self._y_axis else np.full(len(points), 0.5)
        return np.stack(viewport.map_to_pixels(self._x_axis.project_points(points), y), axis=1)

    def _get_pixel_positions(self, viewport: PlotViewport, indices: IntArray) -> IntArray:
        return np.stack(viewport.map_to_pixels(self._x[indices], self._y[indices]), axis=1)

    def _sample_visible_points(self, viewport: PlotViewport, indices: IntArray, max_count: int) -> IntArray:
        indices = indices[
            viewport.contains_pixels(*viewport.map_to_pixels(self._x[indices], self._y[indices]))
        ]
        return np.asarray(indices[:: 1 + len(indices) // max_count])

    def _draw_overlays(
        self, pixels: UInt8Array, viewport: PlotViewport, result: ClusteringResult, overlays: PlotOverlays
    ) -> None:
        pixel_ratio = viewport.pixel_ratio
        line_width = max(round(pixel_ratio / 2), 1)
        if overlays.tree and result.parents is not None:
            children = self._sample_visible_points(viewport, np.arange(len(self._x)), MAX_LINK_COUNT)
            endpoints = [
                self._get_pixel_positions(viewport, indices)
                for indices in (children, result.parents[children])
            ]
            _draw_polylines(pixels, np.stack(endpoints, axis=1), LINE_COLOR, line_width)
        if overlays.paths:
            paths = [self._project_to_pixels(viewport, path) for path in result.paths]
            _draw_polylines(pixels, paths, LINE_COLOR, line_width)
        if overlays.outliers:
            outliers = self._sample_visible_points(
                viewport, np.flatnonzero(result.is_outlier), MAX_OUTLIER_COUNT
            )
            positions = self._get_pixel_positions(viewport, outliers)
            for diagonal in [[-1, -1], [1, 1]], [[-1, 1], [1, -1]]:
                segments = positions[:, np.newaxis] + round(4 * pixel_ratio) * np.array(diagonal)
                _draw_polylines(pixels, segments, OUTLIER_COLOR, 2 * line_width)
        if overlays.centers:
            positions = self._project_to_pixels(viewport, result.centers[:MAX_CENTER_COUNT])
            colors = _get_palette()[result.get_color_indices(np.arange(len(positions))) % PALETTE_SIZE]
            for label in reversed(range(len(positions))):  # The largest cluster's center ends up on top.
                center = positions[label].tolist()
                for radius, color in (7.5, BLACK), (6.3, WHITE), (4, colors[label].tolist()):
                    cv2.circle(pixels, center, round(radius * pixel_ratio), color, cv2.FILLED, cv2.LINE_AA)


class SilhouetteRenderer:
    """A `PlotRenderer` with one bar per point, grouped by cluster, and a line at the mean."""

    caption = (
        "Across: the points of each cluster, in % of all      Up: each point's silhouette      Line: the mean"
    )
    has_equal_scales = False
    bounds: PlotBounds = 0, 100, -0.5, 1

    def render_plots(
        self, viewport: PlotViewport, results: Sequence[ClusteringResult | None], overlays: PlotOverlays
    ) -> list[RenderedPlot]:
        """Return one silhouette plot per result.

        Args:
            viewport: Visible rectangle and image size.
            results: The result of each method. None, or a result without silhouettes, gives an empty plot.
            overlays: Ignored.
        """
        return [self._render_plot(viewport, result) for result in results]

    def _render_plot(self, viewport: PlotViewport, result: ClusteringResult | None) -> RenderedPlot:
        shape = viewport.height, viewport.width
        if result is None or (silhouettes := result.silhouettes) is None:
            return RenderedPlot(np.zeros((*shape, 4), np.uint8), np.full(shape, -1))
        order = np.lexsort((-silhouettes.values, result.labels[silhouettes.point_indices]))
        # Each pixel column shows one sample.
        fractions = np.linspace(*viewport.bounds[:2], viewport.width) / 100
        sample_indices = order[np.floor(fractions * len(order)).astype(int).clip(0, len(order) - 1)]
        point_indices = silhouettes.point_indices[sample_indices]
        values = np.append(silhouettes.values[sample_indices], [0, silhouettes.values.mean()])
        _, value_rows = viewport.map_to_pixels(np.zeros(1), values)
        tip_rows = value_rows[:-2]
        zero_row, mean_row = value_rows[-2:]
        rows = np.arange(viewport.height)[:, np.newaxis]
        is_covered = (
            (rows >= np.minimum(tip_rows, zero_row))
            & (rows <= np.maximum(tip_rows, zero_row))
            & (abs(fractions - 0.5) <= 0.5)
        )
        colors = is_covered * _get_packed_colors(result.get_color_indices(result.labels[point_indices]))
        pixels = colors.view(np.uint8).reshape(*shape, 4)
        mean_line = np.array([[0, mean_row], [viewport.width, mean_row]])
        _draw_polylines(pixels, [mean_line], WHITE, round(viewport.pixel_ratio))
        return RenderedPlot(pixels, np.where(is_covered, point_indices.astype(np.int32), -1))


def _compute_axis_range(values: Float64Array) -> tuple[float, float]:
    """Return the minimum and maximum of `values`, padded if they are nearly equal."""
    low = float(values.min())
    high = float(values.max())
    padding = max(abs(low) / 10, 0.5) * (high - low <= 1e-12 * abs(low))
    return low - padding, high + padding


@functools.cache
def _get_palette() -> UInt8Array:
    """Return (PALETTE_SIZE + 1, 4) RGBA colors by label. The last row is for label -1."""
    colors = np.full((PALETTE_SIZE + 1, 4), 255, np.uint8)
    colors[:-1, :3] = generate_distinct_colors(PALETTE_SIZE)
    colors[-1] = UNLABELLED_COLOR
    colors[: len(BASE_COLORS), :3] = [list(bytes.fromhex(color[1:])) for color in BASE_COLORS]
    return colors


def _get_packed_colors(labels: IntArray) -> IntArray:
    """Return each label's RGBA color as one uint32."""
    return np.asarray(_get_palette().view(np.uint32)[np.where(labels < 0, -1, labels % PALETTE_SIZE), 0])


def _draw_polylines(pixels: UInt8Array, lines: Iterable[IntArray], color: RgbaColor, width: int) -> None:
    cv2.polylines(pixels, [np.asarray(line, np.int32) for line in lines], False, color, width, cv2.LINE_AA)
