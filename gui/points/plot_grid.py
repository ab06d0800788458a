"""The comparison grid: one tile per method, with a shared view range."""

import math
from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from gui.jobs import Job
from gui.points.comparison import MethodComparison
from gui.points.plot_tile import TILE_STYLE_SHEET, PlotTile, format_ticks
from gui.widgets.factories import create_column, create_label
from segmentation.points.methods import METHODS
from segmentation.points.plotting import (
    PlotBounds,
    PlotOverlays,
    PlotRenderer,
    PlotViewport,
    RenderedPlot,
    SilhouetteRenderer,
)

MARGIN_FRACTION = 0.05
# The data's aspect ratio is preserved unless it differs from the view's by more than this factor.
MAX_ASPECT_MISMATCH = 4
# Minimum image pixels per device-independent screen pixel. Supersampling smooths the points' edges.
MIN_PIXEL_RATIO = 2
TILE_ASPECT_RATIO = 1.3
NO_SILHOUETTES_MESSAGE = "Silhouettes need two clusters or more, and not one for each point."


class PlotGrid(QWidget):
    """Lays out and renders the plots of the requested methods.

    Args:
        comparison: Holds the requested methods and their results.
    """

    method_selected = Signal(str)
    enlarge_requested = Signal()
    tile_added = Signal()
    point_hovered = Signal(str, int)
    """The method name, and the index of the point under the cursor or -1."""

    def __init__(self, comparison: MethodComparison) -> None:
        super().__init__()
        self._comparison = comparison
        self.prepare_job = Job(self)
        self.render_job = Job(self)
        self.tiles: dict[str, PlotTile] = {}
        self._renderer: PlotRenderer | None = None
        self._overlays = PlotOverlays()
        self._selected_method = ""
        self._is_enlarged = False
        self._view_bounds: PlotBounds | None = None
        """The range that the user zoomed or panned to. None while the view fits the plot."""
        self._visible_methods: list[str] = []
        self._column_count = 0
        self._last_render_key: object = None
        self._y_axis_width = 0
        self._tile_layout = QGridLayout()
        self._tile_layout.setSpacing(4)
        self.caption_label = create_label(role="quiet")
        self.caption_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.caption_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout = create_column(self._tile_layout, self.caption_label, spacing=2)
        layout.setStretch(0, 1)
        layout.setContentsMargins(4, 4, 4, 3)
        self.setLayout(layout)
        self.setStyleSheet(TILE_STYLE_SHEET)
        self.render_job.changed.connect(self._render_plots)
        # Tiles are slow to construct, so one is added per event loop iteration.
        self._add_tile_timer = QTimer(self, singleShot=True, interval=1)
        self._add_tile_timer.timeout.connect(self._add_tile)

    def load_renderer(self, create_renderer: Callable[[], PlotRenderer] | None) -> None:
        """Clear the plots, reset the view, and switch to another renderer.

        Args:
            create_renderer: Factory that runs in a worker thread. None leaves the plots empty.
        """
        self._renderer = None
        self._view_bounds = None
        self.render_job.cancel()
        self.prepare_job.cancel()
        for tile in self.tiles.values():
            tile.clear_plot()
        self.caption_label.clear()
        if create_renderer:
            self.prepare_job.start("Drawing", lambda _: create_renderer(), self._set_renderer)

    def set_overlays(self, overlays: PlotOverlays) -> None:
        """Render the plots with other overlays.

        Args:
            overlays: Overlays to draw.
        """
        self._overlays = overlays
        self._render_plots()

    def update_tiles(self, selected_method: str, is_enlarged: bool) -> None:
        """Show the current state of the comparison.

        Args:
            selected_method: Name of the method to highlight.
            is_enlarged: Whether to show only `selected_method`.
        """
        self._selected_method = selected_method
        self._is_enlarged = is_enlarged
        self._arrange_tiles()
        shows_silhouettes = isinstance(self._renderer, SilhouetteRenderer)
        for name in filter(self.tiles.__contains__, self._visible_methods):
            entry = self._comparison.entries.get(name)
            lacks_silhouettes = entry and entry.result and not entry.result.silhouettes
            message = NO_SILHOUETTES_MESSAGE if shows_silhouettes and lacks_silhouettes else ""
            self.tiles[name].show_entry(entry, self._comparison.is_pending(name), message)
            self.tiles[name].set_selected(name == selected_method)
        self._render_plots()

    def fit_view(self) -> None:
        """Reset the view to show the whole plot."""
        self._view_bounds = None
        self._render_plots()

    def zoom_by(self, factor: float) -> None:
        """Zoom about the center of the view.

        Args:
            factor: Ratio of the new zoom to the current one.
        """
        if tile := self.tiles.get(self._selected_method):
            tile.view_box.scaleBy(x=1 / factor, y=1 / factor)
            self._copy_view_from(tile)

    def focus_selected_tile(self) -> None:
        """Give keyboard focus to the selected tile, or to the grid until that tile exists."""
        self.tiles.get(self._selected_method, self).setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange_tiles()
        super().resizeEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        self._render_plots()

    def _set_renderer(self, renderer: PlotRenderer) -> None:
        self._renderer = renderer
        self.caption_label.setText(renderer.caption)
        # Every tile reserves the width of the longest tick label, so that the plots align.
        bottom, top = renderer.bounds[2:]
        tick_spacing = 10.0 ** math.floor(math.log10((top - bottom) / 5))
        (longest_tick,) = format_ticks([-max(abs(bottom), abs(top))], tick_spacing)
        self._y_axis_width = self.fontMetrics().horizontalAdvance(longest_tick) + 12
        self.update_tiles(self._selected_method, self._is_enlarged)

    def _add_tile(self) -> None:
        name = next((name for name in self._visible_methods if name not in self.tiles), "")
        if not name:
            return
        self.tiles[name] = tile = PlotTile(METHODS[name])
        tile.selected.connect(lambda: self.method_selected.emit(name))
        tile.double_clicked.connect(self.enlarge_requested)
        tile.view_changed.connect(lambda: self._copy_view_from(tile))
        tile.point_hovered.connect(lambda point_index: self.point_hovered.emit(name, point_index))
        tile.view_box.sigResized.connect(self._render_plots)
        self._visible_methods = []  # Forces `_arrange_tiles` to lay out the new tile.
        self.update_tiles(self._selected_method, self._is_enlarged)
        self.tile_added.emit()
        if self.hasFocus():
            self.focus_selected_tile()

    def _arrange_tiles(self) -> None:
        names = [
            name
            for name in self._comparison.requested_parameters
            if name == self._selected_method or not self._is_enlarged
        ]

        def compute_tile_width(column_count: int) -> float:
            row_count = math.ceil(len(names) / column_count)
            return min(self.width() / column_count, TILE_ASPECT_RATIO * self.height() / row_count)

        column_count = max(range(1, len(names) + 1), key=compute_tile_width, default=1)
        if names == self._visible_methods and column_count == self._column_count:
            return
        self._visible_methods = names
        self._column_count = column_count
        for name, tile in self.tiles.items():
            self._tile_layout.removeWidget(tile)
            if name not in names:
                tile.hide()
                tile.clear_plot()
        for index, name in enumerate(names):
            if name not in self.tiles:
                self._add_tile_timer.start()
                continue
            self._tile_layout.addWidget(self.tiles[name], *divmod(index, column_count))
            self.tiles[name].show()
        for index in range(len(METHODS)):
            self._tile_layout.setColumnStretch(index, index < column_count)
            self._tile_layout.setRowStretch(index, index * column_count < len(names))

    def _copy_view_from(self, tile: PlotTile) -> None:
        self._view_bounds = tile.view_bounds
        self._render_plots()

    def _render_plots(self) -> None:
        """Start a render if anything changed. A running one is not cancelled, so a drag keeps updating."""
        names = self._visible_methods
        renderer = self._renderer
        overlays = self._overlays
        if not (names and renderer and self.isVisible() and all(name in self.tiles for name in names)):
            return
        tiles = [self.tiles[name] for name in names]
        width = max(tiles[0].view_box.width(), 10)
        height = max(tiles[0].view_box.height(), 10)
        bounds = self._view_bounds or _compute_fitted_bounds(renderer, width / height)
        for tile in tiles:
            y_axis = tile.plot_widget.getAxis("left")
            if y_axis.fixedWidth != self._y_axis_width:
                y_axis.setWidth(self._y_axis_width)
            if tile.view_bounds != bounds:
                tile.set_view_bounds(bounds)
        pixel_ratio = max(self.devicePixelRatioF(), MIN_PIXEL_RATIO)
        viewport = PlotViewport(bounds, round(width * pixel_ratio), round(height * pixel_ratio), pixel_ratio)
        results = [entry.result if entry else None for entry in map(self._comparison.entries.get, names)]
        render_key = renderer, viewport, names, results, overlays
        if render_key == self._last_render_key or self.render_job.is_running:
            return
        self._last_render_key = render_key

        def show_plots(plots: list[RenderedPlot]) -> None:
            for tile, plot in zip(tiles, plots, strict=True):
                tile.show_plot(viewport, plot)

        self.render_job.start(
            "Drawing", lambda _: renderer.render_plots(viewport, results, overlays), show_plots
        )


def _compute_fitted_bounds(renderer: PlotRenderer, aspect_ratio: float) -> PlotBounds:
    """Return the renderer's bounds with a margin, extended to `aspect_ratio` if the scales are equal."""
    left, right, bottom, top = renderer.bounds
    half_width = (right - left) * (0.5 + MARGIN_FRACTION)
    half_height = (top - bottom) * (0.5 + MARGIN_FRACTION)
    if (
        renderer.has_equal_scales
        and 1 / MAX_ASPECT_MISMATCH < half_width / half_height / aspect_ratio < MAX_ASPECT_MISMATCH
    ):
        half_width, half_height = (
            max(half_width, half_height * aspect_ratio),
            max(half_height, half_width / aspect_ratio),
        )
    center_x = (left + right) / 2
    center_y = (bottom + top) / 2
    return center_x - half_width, center_x + half_width, center_y - half_height, center_y + half_height
