"""The Segment mode: live regions for one method, or for all three side by side."""

import weakref
from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QPainterPath
from PySide6.QtWidgets import QSizePolicy, QSplitter, QToolBar, QWidget

from gui.jobs import Job
from gui.photo.region_pick_tool import RegionPickTool
from gui.photo.region_source import RegionSource
from gui.photo.segment.color_plot import ColorPlot
from gui.photo.segment.region_exports import RegionExports
from gui.photo.segment.segment_panel import SegmentPanel
from gui.photo.session import PhotoSession
from gui.tools.edit_queue import EditQueue
from gui.tools.editing_tool import EditingTool
from gui.tools.prompt_tools import SmartSelectTool
from gui.tools.shared_actions import create_tool_actions
from gui.widgets.canvas import Canvas
from gui.widgets.factories import create_container, create_row
from gui.widgets.status_bar import StatusBar
from gui.workspace.export_queue import ExportQueue
from segmentation.base.arrays import UInt8Array
from segmentation.base.parameters import DEFAULT_METHOD, SegmentationMethod
from segmentation.editing.image_document import ImageDocument
from segmentation.rendering.editor_overlays import (
    choose_selection_fill,
    draw_fine_boundaries,
    draw_regions,
    draw_selection,
)
from segmentation.rendering.overlays import IndexArray, OverlayMode

SELECT_HINT = "Click an object to select it; right click removes. C cuts it out. R picks regions instead."
PICK_HINT = "Click or drag to pick regions; right click removes. S selects whole objects instead."
COMPILING_MESSAGE = "Preparing… The first run compiles for this processor, which takes some seconds."
DRAFT_MESSAGE = "QuickShift  ·  draft  ·  The first run compiles for this processor; full quality follows."
# Loading cached kernels takes less than this, so the message appears only during compilation.
COMPILING_MESSAGE_DELAY_MS = 1000
MIN_PANES_SIZE = QSize(360, 160)
BANDWIDTH_CIRCLE_DURATION_MS = 700
# With a fixed Detail, the fine regions of new settings are drawn under the merged ones for this long.
FINE_BOUNDARY_DURATION_MS = 2500


class SegmentMode(QWidget):
    """One canvas per method, the optional color plot, and the side panel.

    Args:
        session: Provides the document.
        edit_queue: Receives the clicks and the picked regions.
        region_source: Computes the regions.
        export_queue: Writes the exports.
        status_bar: Shows hints, progress and notifications.
    """

    def __init__(
        self,
        session: PhotoSession,
        edit_queue: EditQueue[ImageDocument],
        region_source: RegionSource,
        export_queue: ExportQueue,
        status_bar: StatusBar,
    ) -> None:
        super().__init__()
        self._session = session
        self._edit_queue = edit_queue
        self._region_source = region_source
        self._status_bar = status_bar
        self.panel = SegmentPanel()
        self.exports = RegionExports(self, session, region_source, self.panel, export_queue, status_bar)
        self.panel.export_button.setMenu(self.exports.menu)
        self.canvases = {method: Canvas() for method in SegmentationMethod}
        self._select_tools: dict[SegmentationMethod, SmartSelectTool] = {}
        self._pick_tools: dict[SegmentationMethod, RegionPickTool] = {}
        for method, canvas in self.canvases.items():
            self._select_tools[method] = SmartSelectTool(canvas, edit_queue)
            self._pick_tools[method] = RegionPickTool(canvas, edit_queue, region_source, status_bar, method)
            session.labels_changed.connect(self._select_tools[method].clear_preview)
            canvas.tool = self._select_tools[method]
            canvas.render_overlay = partial(self._draw_overlay, method)
            canvas.view_changed.connect(partial(self._synchronize_views, canvas))
            # A canvas's size hint follows its last size, so the panes of Compare must ignore it.
            canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._is_picking = False
        self._warm_up_job = Job(self)
        self._warm_up_key: object = None
        tools: list[EditingTool] = [self._select_tools[DEFAULT_METHOD], self._pick_tools[DEFAULT_METHOD]]
        self.tool_actions = create_tool_actions(self, tools, self._set_tool)
        toolbar = QToolBar(orientation=Qt.Orientation.Vertical, iconSize=QSize(20, 20))
        toolbar.addActions(self.tool_actions)
        self.color_plot: ColorPlot | None = None
        self._splitter = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False)
        panes = create_container(create_row(*self.canvases.values(), spacing=2))
        panes.setMinimumSize(MIN_PANES_SIZE)
        self._splitter.addWidget(panes)
        self.setLayout(create_row(toolbar, self._splitter, self.panel, spacing=0))
        self._circle_timer = QTimer(self, singleShot=True, interval=BANDWIDTH_CIRCLE_DURATION_MS)
        self._fine_boundary_timer = QTimer(self, singleShot=True, interval=FINE_BOUNDARY_DURATION_MS)
        self._shows_fine_boundaries = False
        self._compiling_message_timer = QTimer(self, singleShot=True, interval=COMPILING_MESSAGE_DELAY_MS)
        self._connect_signals()
        self._apply_settings()

    @property
    def canvas(self) -> Canvas:
        """The canvas of the selected method."""
        return self.canvases[self._region_source.settings.method]

    def activate_mode(self) -> None:
        """Resume segmentation and show the usage hint."""
        self._region_source.set_active(True)
        self._apply_tool()

    def cancel_gesture(self) -> bool:
        """Discard an unfinished stroke and deferred picks, and return whether there were any."""
        tools: list[EditingTool] = [*self._select_tools.values(), *self._pick_tools.values()]
        cancelled_tools = [tool for tool in tools if tool.cancel_gesture()]
        return bool(cancelled_tools)

    def _connect_signals(self) -> None:
        panel = self.panel
        self._circle_timer.timeout.connect(self._hide_bandwidth_circle)
        self._compiling_message_timer.timeout.connect(self._update_display)
        self._fine_boundary_timer.timeout.connect(self._hide_fine_boundaries)
        panel.settings_changed.connect(self._show_fine_boundaries)
        panel.settings_changed.connect(self._apply_settings)
        self._edit_queue.backend_changed.connect(self._warm_up_predictor)
        panel.detail_changed.connect(lambda: self._region_source.set_detail(*panel.get_detail()))
        panel.style_changed.connect(self._update_display)
        panel.spatial_bandwidth.changed.connect(self._show_bandwidth_circle)
        panel.spatial_bandwidth.slider.sliderPressed.connect(self._show_bandwidth_circle)
        panel.spatial_bandwidth.slider.sliderReleased.connect(self._circle_timer.start)
        self._region_source.changed.connect(self._update_display)
        self._region_source.warm_up_job.changed.connect(self._compiling_message_timer.start)
        self._session.document_changed.connect(self._show_document)
        self._session.labels_changed.connect(self._redraw_canvases)

    def _set_tool(self, tool: EditingTool) -> None:
        self._edit_queue.commit_gesture()
        for select_tool in self._select_tools.values():
            select_tool.cancel_gesture()
        self._is_picking = isinstance(tool, RegionPickTool)
        self._apply_tool()

    def _apply_tool(self) -> None:
        for method, canvas in self.canvases.items():
            self._pick_tools[method].pointer = None
            canvas.tool = self._pick_tools[method] if self._is_picking else self._select_tools[method]
        self._status_bar.hint_label.setText(PICK_HINT if self._is_picking else SELECT_HINT)
        self._status_bar.cursor_label.clear()
        self._update_display()

    def _warm_up_predictor(self) -> None:
        """Prepare the first click once per image and backend, after the regions, which it would delay."""
        document, backend = self._session.document, self._edit_queue.backend
        key = document and (weakref.ref(document.loaded), backend)
        is_click_likely = self.isVisible() and self._region_source.is_final and not self._is_picking
        if document and is_click_likely and key != self._warm_up_key:
            self._warm_up_key = key
            self._warm_up_job.start("", partial(document.loaded.warm_up_predictor, backend), lambda _: None)

    def _synchronize_views(self, source_canvas: Canvas) -> None:
        for canvas in self.canvases.values():
            if canvas is not source_canvas and source_canvas.isVisible():
                canvas.copy_view_from(source_canvas)

    def _apply_settings(self) -> None:
        settings = self.panel.get_settings()
        compare = self.panel.compare_checkbox.isChecked()
        for method, canvas in self.canvases.items():
            canvas.setVisible(compare or method is settings.method)
        self._splitter.setOrientation(Qt.Orientation.Vertical if compare else Qt.Orientation.Horizontal)
        self._region_source.set_settings(settings, compare)

    def _show_document(self) -> None:
        document = self._session.document
        self.cancel_gesture()
        self._warm_up_job.cancel()
        self._warm_up_key = None
        for canvas in self.canvases.values():
            canvas.show_image(document.loaded.pyramid if document else ())

    def _update_display(self) -> None:
        source = self._region_source
        is_compiling = source.warm_up_job.is_running and not self._compiling_message_timer.isActive()
        placeholder = COMPILING_MESSAGE if is_compiling else ""
        for method, canvas in self.canvases.items():
            view = source.views.get(method)
            has_draft = source.draft and method is SegmentationMethod.QUICKSHIFT
            canvas.set_badge_text(
                view.format_caption() if view else DRAFT_MESSAGE if has_draft else placeholder
            )
        if source.current_view:
            self.panel.show_automatic_values(source.current_view)
        elif source.draft and source.settings.method is SegmentationMethod.QUICKSHIFT:
            self.panel.show_plan(source.draft.plan)
            if self.panel.detail.get_value() is None:
                self.panel.detail.reset_to_auto()
        if self._shows_fine_boundaries and source.is_final:
            self._fine_boundary_timer.start()
        self._update_color_plot()
        self._redraw_canvases()
        self._warm_up_predictor()

    def _update_color_plot(self) -> None:
        is_visible = self.panel.plot_checkbox.isChecked()
        if self.color_plot is None:
            if not is_visible:
                return
            self.color_plot = ColorPlot()
            self._splitter.addWidget(self.color_plot)
            self._splitter.setSizes([3 * self.width(), 2 * self.width()])
        self.color_plot.setVisible(is_visible)
        document = self._session.document
        view = self._region_source.current_view
        if is_visible and document and view:
            self.color_plot.plot_colors(document.loaded.pyramid[-1], view.regions.result)

    def _redraw_canvases(self) -> None:
        for canvas in self.canvases.values():
            canvas.schedule_redraw()

    def _draw_overlay(
        self,
        method: SegmentationMethod,
        frame: UInt8Array,
        rows: IndexArray,
        columns: IndexArray,
    ) -> None:
        document = self._session.document
        if document is None:
            return
        selection = document.annotation.selection
        fill_color = choose_selection_fill(frame, rows, columns, selection)
        if (draft := self._region_source.draft) and method is SegmentationMethod.QUICKSHIFT:
            draft.draw_boundaries(frame, rows, columns)
        if not self._session.can_draw:
            return
        if view := self._region_source.views.get(method):
            mode, opacity = self.panel.get_view_style()
            if self._shows_fine_boundaries and mode is OverlayMode.BOUNDARIES:
                draw_fine_boundaries(frame, rows, columns, view, opacity)
            hovered_label = view.get_label_at(self._pick_tools[method].pointer)
            draw_regions(frame, rows, columns, view, mode, opacity, hovered_label)
        self._select_tools[method].draw_overlay(frame, rows, columns)
        draw_selection(frame, rows, columns, selection, fill_color)

    def _show_fine_boundaries(self) -> None:
        self._fine_boundary_timer.stop()
        self._shows_fine_boundaries = not self.panel.shows_all_regions

    def _hide_fine_boundaries(self) -> None:
        self._shows_fine_boundaries = False
        self._redraw_canvases()

    def _show_bandwidth_circle(self) -> None:
        radius = self.panel.spatial_bandwidth.get_displayed_value()
        for canvas in self.canvases.values():
            circle = QPainterPath()
            circle.addEllipse(canvas.view.viewRect().center(), radius, radius)
            canvas.show_outline(circle)
        self._circle_timer.start()

    def _hide_bandwidth_circle(self) -> None:
        if not self.panel.spatial_bandwidth.slider.isSliderDown():
            for canvas in self.canvases.values():
                canvas.show_outline()
