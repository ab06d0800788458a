"""The Label mode: tools build a selection, which becomes an object of a class."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolBar, QWidget

from gui.jobs import Job
from gui.photo.label.class_list import ClassList
from gui.photo.label.dataset_actions import DatasetActions
from gui.photo.label.label_panel import LabelPanel
from gui.photo.label.object_list import ObjectList
from gui.photo.label.selection_actions import SelectionActions
from gui.photo.label.suggestions.controller import SuggestionController
from gui.photo.label.suggestions.panel import SuggestionPanel
from gui.photo.label.suggestions.teach_tool import TeachTool
from gui.photo.region_pick_tool import RegionPickTool
from gui.photo.region_source import RegionSource
from gui.photo.session import PhotoSession
from gui.tools.brush import BrushTool, EraserTool
from gui.tools.edit_queue import EditQueue
from gui.tools.editing_tool import NEGATIVE_COLOR, POSITIVE_COLOR, EditingTool
from gui.tools.polygon import PolygonTool
from gui.tools.prompt_tools import BoxSelectTool, SmartSelectTool
from gui.tools.shared_actions import create_brush_size_actions, create_tool_actions
from gui.widgets.canvas import Canvas
from gui.widgets.factories import create_action, create_row
from gui.widgets.status_bar import StatusBar
from segmentation.base.arrays import UInt8Array
from segmentation.editing.image_document import ImageDocument
from segmentation.geometry.coordinates import Point
from segmentation.rendering.editor_overlays import draw_objects, draw_selection
from segmentation.rendering.overlays import IndexArray
from segmentation.rendering.suggestion_overlays import draw_suggestions, draw_training_strokes

PROTECTED_OBJECT_MESSAGE = "That is a finished object. To edit it, double click it in Label mode's list."


class LabelMode(QWidget):
    """The toolbar, canvas and side panel for annotating an image.

    Args:
        session: Provides the document.
        edit_queue: Receives the edits.
        region_source: Provides the regions for the region pick tool.
        status_bar: Shows hints, progress and notifications.
        clear_action: Clears the selection; shared with the Segment mode.

    Attributes:
        tool: The active tool.
    """

    def __init__(
        self,
        session: PhotoSession,
        edit_queue: EditQueue[ImageDocument],
        region_source: RegionSource,
        status_bar: StatusBar,
        clear_action: QAction,
    ) -> None:
        super().__init__()
        self._session = session
        self._edit_queue = edit_queue
        self._region_source = region_source
        self._status_bar = status_bar
        self.canvas = Canvas()
        self.canvas.render_overlay = self._draw_overlay
        self.warm_up_job = Job(self)
        self.class_list = ClassList(session)
        self.object_list = ObjectList(session, edit_queue)
        self.export_menu = QMenu("Export my &labels", self, toolTipsVisible=True)
        self._create_actions()
        self.dataset_actions = DatasetActions(self, session, status_bar, self._get_class_id)
        self.suggestion_controller = SuggestionController(self, session, edit_queue)
        self.suggestion_panel = SuggestionPanel(
            self, session, self.suggestion_controller, status_bar, self.dataset_actions.export_predictions
        )
        self.panel = LabelPanel(
            self.class_list,
            self.object_list,
            self.keep_action,
            clear_action,
            self.export_menu,
            self.suggestion_panel,
        )
        self.selection_actions = SelectionActions(self, edit_queue, self._get_class_id)
        self.export_menu.addAction(self.dataset_actions.export_action)
        self.tools = self._create_tools()
        self.tool = self.tools[0]
        self.canvas.tool = self.tool
        self.tool_actions = create_tool_actions(self, self.tools, self._set_tool)
        self._add_shortcuts()
        self.setLayout(create_row(self._create_toolbar(), self.canvas, self.panel, spacing=0))
        self._connect_signals()

    def activate_mode(self) -> None:
        """Restore the active tool, and prepare the predictor of the displayed image."""
        self._set_tool(self.tool)
        self._warm_up_predictor()

    def _create_actions(self) -> None:
        self.keep_action = create_action(
            self,
            "&Keep as object",
            "Make the selection an object of the chosen class.",
            self._handle_enter,
            shortcuts=["Return", "Enter"],
            icon_name="check",
        )
        self.hide_overlay_action = create_action(
            self,
            "&Hide the overlay",
            "Show the photo alone.",
            self._update_display,
            shortcuts=["H"],
            icon_name="eye-off-outline",
            checkable=True,
        )
        self.mark_done_action = create_action(
            self,
            "Mark the photo &done",
            "Mark the photo as fully labelled, or not.",
            lambda: self.panel.done_checkbox.click(),
            shortcuts=["Ctrl+Return", "Ctrl+Enter"],
        )

    def _create_tools(self) -> list[EditingTool]:
        canvas = self.canvas
        edit_queue = self._edit_queue
        smart_select_tool = SmartSelectTool(canvas, edit_queue)
        region_pick_tool = RegionPickTool(canvas, edit_queue, self._region_source, self._status_bar)
        self._session.labels_changed.connect(smart_select_tool.clear_preview)
        self._session.document_changed.connect(region_pick_tool.cancel_gesture)
        return [
            smart_select_tool,
            BoxSelectTool(canvas, edit_queue),
            region_pick_tool,
            BrushTool(canvas, edit_queue, self.panel.brush_size),
            EraserTool(canvas, edit_queue, self.panel.brush_size),
            PolygonTool(canvas, edit_queue),
            TeachTool(canvas, edit_queue, self.suggestion_controller, self._get_class_id),
        ]

    def _create_toolbar(self) -> QToolBar:
        toolbar = QToolBar(orientation=Qt.Orientation.Vertical, iconSize=QSize(20, 20))
        toolbar.addActions(self.tool_actions)
        toolbar.addSeparator()
        toolbar.addAction(self.selection_actions.fill_holes_action)
        toolbar.addAction(self.selection_actions.remove_specks_action)
        toolbar.addAction(self.selection_actions.select_similar_action)
        toolbar.addSeparator()
        toolbar.addAction(self.hide_overlay_action)
        return toolbar

    def _add_shortcuts(self) -> None:
        bindings = [(f"Class {digit}", str(digit), partial(self._select_class, digit)) for digit in range(10)]
        self.addActions(create_brush_size_actions(self, self.panel.brush_size))
        for text, shortcut, slot in bindings:
            self.addAction(create_action(self, text, "", slot, shortcuts=[shortcut]))

    def handle_pixel_change(self) -> None:
        """Update what depends on the displayed pixels. An unfinished polygon is kept."""
        if self.isVisible():
            self._warm_up_predictor()

    def _connect_signals(self) -> None:
        session = self._session
        edit_queue = self._edit_queue
        self.canvas.point_picked.connect(self._select_object_at)
        self.panel.protect_checkbox.toggled.connect(
            lambda checked: setattr(edit_queue, "protects_objects", checked)
        )
        self.panel.done_checkbox.clicked.connect(self._set_done)
        self.object_list.reopened.connect(self.class_list.select_class)
        edit_queue.backend_changed.connect(lambda: self._warm_up_predictor() if self.isVisible() else None)
        edit_queue.prompt_rejected.connect(
            lambda: self._status_bar.show_notification(PROTECTED_OBJECT_MESSAGE)
        )
        edit_queue.gesture_rejected.connect(self._status_bar.show_notification)
        for signal in (
            self.panel.opacity_slider.valueChanged,
            self.object_list.selection_changed,
            session.labels_changed,
            self._region_source.changed,
            self.suggestion_controller.changed,
        ):
            signal.connect(self.canvas.schedule_redraw)
        session.committed.connect(self._update_display)
        session.document_changed.connect(self._show_document)

    def _get_class_id(self) -> int:
        return self.class_list.selected_class.id

    def _set_tool(self, tool: EditingTool) -> None:
        self._edit_queue.commit_gesture()
        self.tool.cancel_gesture()
        self.canvas.show_outline()
        self.tool = tool
        self.canvas.tool = tool
        self.panel.brush_size.setVisible(isinstance(tool, BrushTool))
        self.panel.detail.setVisible(isinstance(tool, RegionPickTool))
        self._region_source.set_active(isinstance(tool, RegionPickTool))
        if isinstance(tool, TeachTool):
            self.suggestion_controller.set_active(True)
        self._status_bar.hint_label.setText(tool.hint)
        self._status_bar.cursor_label.clear()
        self._update_display()

    def _handle_enter(self) -> None:
        if not self.tool.finish_gesture():
            self.selection_actions.keep_selection()

    def _set_done(self, is_done: bool) -> None:
        self._edit_queue.submit_edit(lambda document: document.annotation.update_metadata(done=is_done))

    def _select_class(self, digit: int) -> None:
        if self.class_list.select_class_by_digit(digit):
            self.object_list.assign_class(self._get_class_id())

    def _select_object_at(self, point: Point | None) -> None:
        document = self._session.document
        object_id = 0
        if point and document and document.bounds.contains_point(*point):
            x, y = point
            object_id = int(document.annotation.objects[int(y), int(x)])
        self.object_list.select_object(object_id)

    def _show_document(self) -> None:
        document = self._session.document
        self.tool.cancel_gesture()
        self.canvas.show_image(document.loaded.pyramid if document else ())
        self._update_display()
        if self.isVisible():
            self._warm_up_predictor()

    def _warm_up_predictor(self) -> None:
        if document := self._session.document:
            warm_up = partial(document.loaded.warm_up_predictor, self._edit_queue.backend)
            self.warm_up_job.start("Preparing smart select", warm_up, lambda _: None)

    def _update_display(self) -> None:
        document = self._session.document
        metadata = document.annotation.metadata if document else None
        self.panel.done_checkbox.setChecked(bool(metadata and metadata.done))
        hides_markers = self.hide_overlay_action.isChecked()
        prompts = metadata.prompts if metadata and not hides_markers else ()
        clicks = [prompt for prompt in prompts if len(prompt.pixels) == 1]
        self.canvas.show_markers(
            [click.pixels[0] + 0.5 for click in clicks],
            [POSITIVE_COLOR if click.positive else NEGATIVE_COLOR for click in clicks],
        )
        self.canvas.schedule_redraw()

    def _draw_overlay(self, frame: UInt8Array, rows: IndexArray, columns: IndexArray) -> None:
        document = self._session.document
        if document and self._session.can_draw and not self.hide_overlay_action.isChecked():
            annotation = document.annotation
            opacity = self.panel.opacity_slider.value() / 100
            selected_ids = self.object_list.selected_ids
            draw_objects(frame, rows, columns, annotation, document.store.classes, opacity, selected_ids)
            if self.suggestion_controller.is_active:
                classes = document.store.classes
                if objects := self.suggestion_controller.suggestions:
                    draw_suggestions(frame, rows, columns, objects.labels, objects.class_ids, classes)
                draw_training_strokes(frame, rows, columns, annotation.metadata, classes)
            self.tool.draw_overlay(frame, rows, columns)
            draw_selection(frame, rows, columns, annotation.selection)
