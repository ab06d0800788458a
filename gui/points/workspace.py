"""The Points workspace, which connects the table loader, the panels, the comparison and its three views."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType

from PySide6.QtCore import Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QFrame, QLayout, QScrollArea, QSizePolicy, QStackedWidget, QWidget

from gui.points.comparison import MethodComparison
from gui.points.data_panel import DataPanel
from gui.points.exports import PointsExports
from gui.points.method_panel import MethodPanel
from gui.points.plot_grid import PlotGrid
from gui.points.sweep_page import SweepPage
from gui.points.table_loader import TableLoader
from gui.points.view_panel import ViewPanel
from gui.widgets.factories import (
    SidePanel,
    configure_widget,
    create_action,
    create_button,
    create_column,
    create_container,
    create_label,
    create_row,
)
from gui.widgets.zoom_actions import create_view_actions
from gui.workspace.base import Workspace, WorkspaceContext
from segmentation.base.reports import format_count
from segmentation.points.loaded_table import FILE_SOURCE
from segmentation.points.methods import DEFAULT_METHOD_NAME
from segmentation.points.plotting import SilhouetteRenderer
from segmentation.points.tables.table import Table

GRID_HINT = "Click a plot to choose its method; double-click enlarges it. Wheel zooms, drag pans."
SWEEP_HINT = "Click in a plot to use that value."
# The action text, the tooltip and the icon name of each view.
VIEW_DESCRIPTIONS = (
    ("&Compare", "Show each method's clusters, side by side.", "view-grid-outline"),
    (
        "&Sweep",
        "Plot one method's results over a range of its bandwidth or its k.",
        "chart-bell-curve-cumulative",
    ),
    ("Sil&houettes", "Show how well each point fits its cluster.", "chart-histogram"),
)


class PointsWorkspace(Workspace):
    """Clusters one table with several methods.

    Args:
        context: Services of the main window.
    """

    mouse_bindings = MappingProxyType(
        {
            "Click": "Choose a method, or a value in the sweep",
            "Double click": "Enlarge a plot, or show all again",
            "Wheel": "Zoom at the cursor",
            "Drag, arrow keys": "Pan",
        }
    )

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context)
        self.selected_method = DEFAULT_METHOD_NAME
        """The name of the method that is swept and exported."""
        self.loader = TableLoader(self)
        self.comparison = MethodComparison(self)
        self.grid = PlotGrid(self.comparison)
        self.sweep_page = SweepPage(self.comparison)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.grid)
        self._pages.addWidget(self.sweep_page)
        self.data_panel = DataPanel(self.loader, context.open_actions[0].trigger, context.get_current_photo)
        self.method_panel = MethodPanel()
        self.view_panel = ViewPanel()
        self.exports = PointsExports(
            self, self.loader, self.comparison, self._get_current_page, context.status_bar
        )
        self._create_actions()
        self._create_layout()
        self._connect_signals()
        self._last_clustered_table: Table | None = None
        self.data_panel.show_table()
        self.loader.dataset_changed.emit()
        self.title = self.loader.loaded_table.title

    def open_path(self, path: Path) -> None:
        """Start loading a table.

        Args:
            path: CSV, TSV or NPY file.
        """
        self.loader.open_file(path)

    def activate_workspace(self) -> None:
        """Show the current view's hint in the status bar, and focus that view."""
        self.context.status_bar.hint_label.setText(SWEEP_HINT if self.sweep_action.isChecked() else GRID_HINT)
        self.focus_main_view()

    def focus_main_view(self) -> None:
        """Give keyboard focus to the visible page."""
        if self.sweep_action.isChecked():
            self.sweep_page.method_combo.setFocus()
        else:
            self.grid.focus_selected_tile()

    def confirm_close(self) -> bool:
        """Return whether the window may close, asking the user if exports are still queued."""
        return self.exports.export_queue.confirm_close()

    def shut_down(self) -> None:
        """Kill the worker process."""
        self.comparison.worker.kill_process()

    def _get_current_page(self) -> QWidget:
        return self.sweep_page if self.sweep_action.isChecked() else self.grid

    def _create_actions(self) -> None:
        self._view_group = QActionGroup(self)
        for digit, (text, tooltip, icon_name) in enumerate(VIEW_DESCRIPTIONS, 1):
            self._view_group.addAction(
                create_action(
                    self,
                    text,
                    tooltip,
                    self._switch_view,
                    shortcuts=[f"Ctrl+{digit}"],
                    icon_name=icon_name,
                    checkable=True,
                )
            )
        self.compare_action, self.sweep_action, self.silhouette_action = self._view_group.actions()
        self.compare_action.setChecked(True)
        grid = self.grid
        self.fit_action, *zoom_actions = create_view_actions(self, lambda: grid)
        self.enlarge_action = create_action(
            self,
            "&Enlarge",
            "Show the chosen method alone.",
            self._update_views,
            shortcuts=["E"],
            icon_name="arrow-expand",
            checkable=True,
        )
        cycle_actions = [
            create_action(
                self,
                "&Previous method",
                "Choose the previous method.",
                lambda: self._cycle_method(-1),
                shortcuts=["A"],
            ),
            create_action(
                self,
                "&Next method",
                "Choose the next method.",
                lambda: self._cycle_method(1),
                shortcuts=["D"],
            ),
        ]
        self._grid_actions = [self.fit_action, self.enlarge_action, *zoom_actions]
        method_menu = self.method_panel.menu
        method_menu.addSeparator()
        method_menu.addActions(
            [
                create_action(self, "&Stop", "Stop clustering.", self._stop_clustering, shortcuts=["Esc"]),
                create_action(
                    self,
                    "&Go on",
                    "Run the methods that were stopped.",
                    self._resume_clustering,
                    shortcuts=["F5"],
                ),
            ]
        )
        view_menu = self.create_menu("&View", self._view_group.actions(), self._grid_actions, cycle_actions)
        self.menus = [method_menu, view_menu]
        self.file_menus = [self.exports.menu]

    def _create_layout(self) -> None:
        self.caption_label = create_label(role="quiet")
        self.notice_label = create_label(wrap=True)
        self.notice_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._banner = configure_widget(QFrame(), objectName="banner")
        banner_layout = create_row(self.notice_label)
        self._banner.setLayout(banner_layout)
        banner_layout.setContentsMargins(10, 6, 10, 6)
        self.export_button = create_button(
            "Export", "Save the labels, the scores or the picture.", lambda: None, primary=True
        )
        self.export_button.setMenu(self.exports.menu)
        self._side_panel = SidePanel()
        self._side_panel.set_contents(
            create_label("Data", "heading"),
            self.data_panel,
            create_label("View", "heading"),
            self.view_panel,
            create_row(create_label("Methods", "heading"), None, self.method_panel.menu_button),
            self.method_panel,
            footer=self.export_button,
        )
        toolbar = self.create_toolbar(
            [self.fit_action, self.enlarge_action],
            leading_actions=self._view_group.actions(),
            stretch_widget=create_container(create_row(self.caption_label, None)),
        )
        plot_layout = create_column(self._banner, self._pages, spacing=0)
        plot_layout.setStretch(1, 1)
        self.setLayout(
            create_column(toolbar, create_row(plot_layout, self._side_panel, spacing=0), spacing=0)
        )

    def _connect_signals(self) -> None:
        self.loader.table_opened.connect(self._update_title)
        self.loader.dataset_changed.connect(self._show_dataset)
        self.method_panel.changed.connect(self._request_results)
        self.method_panel.method_edited.connect(self._select_method)
        self.comparison.changed.connect(self._update_views)
        self.view_panel.axes_changed.connect(self._update_renderer)
        self.view_panel.overlays_changed.connect(
            lambda: self.grid.set_overlays(self.view_panel.get_overlays())
        )
        self.grid.method_selected.connect(self._select_method)
        self.grid.tile_added.connect(self._update_tab_order)
        self.grid.enlarge_requested.connect(self.enlarge_action.trigger)
        self.grid.point_hovered.connect(self._describe_point)
        self.sweep_page.method_selected.connect(self._select_method)
        self.sweep_page.value_selected.connect(
            lambda value: self.method_panel.cards[self.selected_method].set_primary_value(value)
        )
        status_bar = self.context.status_bar
        status_bar.watch_job(self.loader.load_job)
        status_bar.watch_job(self.loader.selection_job, cancellable=False)
        status_bar.watch_job(self.comparison.job, self._stop_clustering)
        status_bar.watch_job(self.sweep_page.job, self._stop_clustering)

    def _update_title(self) -> None:
        loaded_table = self.loader.loaded_table
        self.title = loaded_table.title
        if loaded_table.source == FILE_SOURCE or self.isVisible():
            self.set_title(loaded_table.title)

    def _show_dataset(self) -> None:
        loaded_table = self.loader.loaded_table
        table = loaded_table.table
        dataset = loaded_table.dataset
        previous_dataset = self.comparison.dataset
        self.caption_label.setText(f"  {loaded_table.title}   {format_count(table.row_count, 'row')}")
        message = loaded_table.message[:1].upper() + loaded_table.message[1:]
        self.notice_label.setText(" ".join([message, *table.notes]).strip())
        self._banner.setVisible(bool(self.notice_label.text()))
        if dataset and not (previous_dataset and previous_dataset.has_same_points(dataset)):
            self.method_panel.reset_for_dataset(dataset.spread, table is not self._last_clustered_table)
            self._last_clustered_table = table
        self.view_panel.update_axis_options(loaded_table)
        self._update_renderer()
        self._request_results()

    def _update_renderer(self) -> None:
        loaded_table = self.loader.loaded_table
        if self.silhouette_action.isChecked() and loaded_table.dataset:
            self.grid.load_renderer(SilhouetteRenderer)
        else:
            self.grid.load_renderer(self.view_panel.create_renderer_factory(loaded_table))

    def _request_results(self) -> None:
        parameters = self.method_panel.get_requested_parameters()
        if self.selected_method not in parameters:
            self.selected_method = next(iter(parameters))
        self.comparison.request_results(self.loader.loaded_table.dataset, parameters)

    def _update_views(self) -> None:
        self.grid.update_tiles(self.selected_method, self.enlarge_action.isChecked())
        self.exports.update_actions(self.selected_method)
        for name in self.comparison.requested_parameters:
            if result := self.comparison.get_result(name):
                self.method_panel.cards[name].show_auto_value(result)
        if self.sweep_action.isChecked():
            self.sweep_page.update_sweep(self.selected_method)

    def _select_method(self, method_name: str) -> None:
        if method_name != self.selected_method:
            self.selected_method = method_name
            self._update_views()

    def _cycle_method(self, offset: int) -> None:
        names = list(self.comparison.requested_parameters)
        self._select_method(names[(names.index(self.selected_method) + offset) % len(names)])
        self.focus_main_view()

    def _switch_view(self) -> None:
        self._pages.setCurrentWidget(self._get_current_page())
        self.view_panel.setEnabled(self.compare_action.isChecked())
        for action in self._grid_actions:
            action.setEnabled(not self.sweep_action.isChecked())
        self.sweep_page.discard_unfinished()
        self._update_renderer()
        self._update_views()
        self.context.status_bar.cursor_label.clear()
        self.activate_workspace()

    def _stop_clustering(self) -> None:
        self.comparison.stop_clustering()
        if self.sweep_page.job.is_running:
            self.sweep_page.stop_sweep()

    def _resume_clustering(self) -> None:
        self.sweep_page.discard_unfinished()
        self.comparison.resume_clustering()

    def _describe_point(self, method_name: str, point_index: int) -> None:
        dataset = self.comparison.dataset
        entry = self.comparison.entries.get(method_name)
        parts = []
        if dataset and point_index >= 0:
            row_index = int(dataset.row_indices[point_index])
            parts.append(dataset.table.format_row_location(row_index).capitalize())
            if dataset.truth_index is not None:
                parts.append(f"truly {dataset.table.format_cell(row_index, dataset.truth_index)[:30]}")
            if entry and entry.result:
                parts.append(entry.result.describe_point(point_index))
        self.context.status_bar.cursor_label.setText("  ·  ".join(parts))

    def _update_tab_order(self) -> None:
        """Make the tab order follow the layout rather than the order of construction."""
        for widget, next_widget in pairwise(_iterate_focusable_widgets(self.layout())):
            QWidget.setTabOrder(widget, next_widget)


def _iterate_focusable_widgets(layout: QLayout | None) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))) if layout else ():
        widget = item.widget()
        if isinstance(widget, QScrollArea):
            widget = widget.widget()
        if widget and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            yield widget
        else:
            yield from _iterate_focusable_widgets(widget.layout() if widget else item.layout())
