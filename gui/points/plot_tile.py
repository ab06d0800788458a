"""One tile of the comparison grid: a method's plot, elapsed time and scores."""

import math
from collections.abc import Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QFontMetrics, QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QFrame, QSizePolicy

from gui.points.comparison import ComparisonEntry
from gui.widgets.canvas import BACKGROUND_COLOR
from gui.widgets.factories import configure_widget, create_column, create_label, create_row, format_tooltip
from segmentation.points.methods import ClusteringMethod
from segmentation.points.plotting import PlotBounds, PlotViewport, RenderedPlot
from segmentation.points.results import SCORE_DESCRIPTIONS

TEXT_COLOR = "#e8eaee"
SECONDARY_TEXT_COLOR = "#9aa0aa"
# Plots are dark in both themes, like the photo canvas.
TILE_STYLE_SHEET = f"""
QFrame#tile {{ background: {BACKGROUND_COLOR}; border: 2px solid #41444b; border-radius: 6px; }}
QFrame#tile[selected_tile="true"] {{ border-color: #2f6fde; }}
QFrame#tile:focus {{ border-color: {SECONDARY_TEXT_COLOR}; }}
QFrame#tile[selected_tile="true"]:focus {{ border-color: #6ea3ff; }}
QFrame#tile QLabel {{ color: {TEXT_COLOR}; }}
QFrame#tile QLabel[role="heading"] {{ padding: 0; }}
QFrame#tile QLabel[role="quiet"] {{ color: {SECONDARY_TEXT_COLOR}; }}
"""
# The scores label is sized for this text.
SCORES_SIZING_TEXT = (
    "12 clusters, 9 outliers · Silhouette 0.00 · Calinski-Harabasz 00,000 · Davies-Bouldin 0.00 · "
    "Adjusted Rand 0.00"
)
NO_BREAK_CHARACTERS = str.maketrans(" -", "\u00a0\u2011")
PAN_DIRECTIONS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


def apply_axis_style(plot: pg.PlotItem) -> None:
    """Style a plot's axes for a dark background.

    Args:
        plot: Plot to modify.
    """
    plot.hideButtons()
    for side in "left", "bottom":
        axis = plot.getAxis(side)
        axis.setPen("#5a5f69")
        axis.setTextPen(SECONDARY_TEXT_COLOR)
        axis.enableAutoSIPrefix(False)
        axis.setStyle(maxTickLevel=1, maxTextLevel=1)


def format_ticks(values: Sequence[float], spacing: float) -> list[str]:
    """Return tick labels with enough digits to distinguish neighbors at any magnitude.

    Args:
        values: Tick positions in plot coordinates.
        spacing: Positive distance between ticks, in plot coordinates.
    """
    exponent = math.floor(math.log10(spacing))
    max_magnitude = max(map(abs, [spacing, *values]))
    if exponent > -5 and max_magnitude < 1e7:
        decimal_count = max(-exponent, 0) + (spacing / 10**exponent % 1 > 0.1)
        return [f"{value:z.{decimal_count}f}" for value in values]
    digit_count = math.floor(math.log10(max_magnitude)) - exponent + 2
    return [f"{value:z.{digit_count}g}" for value in values]


class NumberAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis that uses `format_ticks`, and omits horizontal labels that would overlap."""

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:  # noqa: N802
        """Return the label of each tick.

        Args:
            values: Tick positions in plot coordinates.
            scale: Ignored, because SI prefixes are disabled.
            spacing: Distance between ticks, in plot coordinates.
        """
        texts = format_ticks(values, spacing)
        available_width = self.width() * spacing / (self.range[1] - self.range[0])
        required_width = QFontMetrics(self.font()).horizontalAdvance(max(texts, key=len, default="")) + 8
        stride = math.ceil(required_width / max(available_width, 1)) if self.orientation == "bottom" else 1
        return [
            text * (round(value / spacing) % stride == 0) for value, text in zip(values, texts, strict=True)
        ]


class PlotTile(QFrame):
    """A focusable frame that shows a rendered plot.

    Args:
        method: The method whose results are shown.
    """

    selected = Signal()
    double_clicked = Signal()
    view_changed = Signal()
    """The user zoomed or panned."""
    point_hovered = Signal(int)
    """The index of the point under the cursor, or -1."""

    def __init__(self, method: ClusteringMethod) -> None:
        super().__init__()
        configure_widget(
            self, objectName="tile", accessibleName=method.label, focusPolicy=Qt.FocusPolicy.StrongFocus
        )
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        title_label = configure_widget(create_label(method.label, "heading"), method.help)
        axes = {side: NumberAxis(side) for side in ("left", "bottom")}
        self.plot_widget = pg.PlotWidget(background=BACKGROUND_COLOR, enableMenu=False, axisItems=axes)
        self.plot_widget.setSizePolicy(self.sizePolicy())
        self.plot_widget.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.plot_widget.setFocusProxy(self)
        self.plot_widget.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.plot_widget.setAcceptDrops(False)
        apply_axis_style(self.plot_widget.getPlotItem())
        self.view_box = self.plot_widget.getViewBox()
        self.view_box.disableAutoRange()
        self._image_item = pg.ImageItem(axisOrder="row-major")
        self.plot_widget.addItem(self._image_item)
        self._rendered_plot: RenderedPlot | None = None
        self.time_label = create_label(role="quiet")
        self.scores_label = create_label(wrap=True)
        self.scores_label.setToolTip(
            "".join(
                format_tooltip(f"{name}: {description}") for name, description in SCORE_DESCRIPTIONS.values()
            )
        )
        self.scores_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.message_label = create_label(role="badge", wrap=True)
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.plot_widget.setLayout(create_column(None, create_row(None, self.message_label, None), None))
        title_row = create_row(title_label, None, self.time_label)
        layout = create_column(title_row, self.plot_widget, self.scores_label, spacing=2)
        layout.setContentsMargins(8, 4, 8, 4)
        self.setLayout(layout)
        self.view_box.sigRangeChangedManually.connect(lambda: self.view_changed.emit())
        self.plot_widget.scene().sigMouseMoved.connect(self._handle_hover)
        self.plot_widget.scene().sigMouseClicked.connect(self._handle_click)

    @property
    def view_bounds(self) -> PlotBounds:
        """The visible rectangle."""
        (left, right), (bottom, top) = self.view_box.viewRange()
        return left, right, bottom, top

    def set_view_bounds(self, bounds: PlotBounds) -> None:
        """Set the visible rectangle without emitting `view_changed`.

        Args:
            bounds: Left, right, bottom and top, in plot coordinates.
        """
        self.view_box.setRange(xRange=bounds[:2], yRange=bounds[2:], padding=0)

    def set_selected(self, is_selected: bool) -> None:
        """Update the border color.

        Args:
            is_selected: Whether this tile shows the selected method.
        """
        if self.property("selected_tile") != is_selected:
            self.setProperty("selected_tile", is_selected)
            self.style().polish(self)
            self.update()

    def show_entry(self, entry: ComparisonEntry | None, is_pending: bool, default_message: str = "") -> None:
        """Show the elapsed time, the scores and any message.

        Args:
            entry: The method's latest run, if any.
            is_pending: Whether a newer run is queued or in progress.
            default_message: Shown over the plot if `entry` has no message.
        """
        result = entry.result if entry else None
        duration = _format_duration(result.elapsed_seconds) if result else ""
        self.time_label.setText("working…" if is_pending else duration)
        # No-break characters keep each score with its name when the line wraps.
        parts = [result.count, *result.format_scores(abbreviate=False)] if result else []
        self.scores_label.setText(" · ".join(part.translate(NO_BREAK_CHARACTERS) for part in parts))
        self.message_label.setText((entry.message or default_message) if entry and not is_pending else "")
        self.message_label.setVisible(bool(self.message_label.text()))

    def show_plot(self, viewport: PlotViewport, plot: RenderedPlot) -> None:
        """Display a rendered plot.

        Args:
            viewport: The viewport for which `plot` was rendered.
            plot: Image and point indices.
        """
        left, right, bottom, top = viewport.bounds
        self._rendered_plot = plot
        self._image_item.setImage(plot.pixels, autoLevels=False)
        self._image_item.setRect(QRectF(left, top, right - left, bottom - top))

    def clear_plot(self) -> None:
        """Remove the displayed plot."""
        self._rendered_plot = None
        self._image_item.clear()

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() == Qt.FocusReason.MouseFocusReason:  # Tabbing past a tile must not select it.
            self.selected.emit()
        super().focusInEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if direction := PAN_DIRECTIONS.get(Qt.Key(event.key())):
            left, right, bottom, top = self.view_bounds
            self.view_box.translateBy(
                x=direction[0] * (right - left) / 8, y=direction[1] * (top - bottom) / 8
            )
            self.view_changed.emit()
        elif event.key() == Qt.Key.Key_Space:
            self.selected.emit()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        # The label's height does not depend on its text, so that all plots have the same size.
        metrics = self.scores_label.fontMetrics()
        line_count = 1 + metrics.horizontalAdvance(SCORES_SIZING_TEXT) // max(self.width() - 20, 100)
        self.scores_label.setFixedHeight(min(line_count, 4) * metrics.lineSpacing())
        super().resizeEvent(event)

    def _handle_click(self, event: Any) -> None:
        self.selected.emit()
        if event.double():
            self.double_clicked.emit()

    def _handle_hover(self, scene_position: QPointF) -> None:
        point_index = -1
        if plot := self._rendered_plot:
            position = self._image_item.mapFromScene(scene_position)
            height, width = plot.point_indices.shape
            if 0 <= position.x() < width and 0 <= position.y() < height:
                point_index = int(plot.point_indices[int(position.y()), int(position.x())])
        self.point_hovered.emit(point_index)


def _format_duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
