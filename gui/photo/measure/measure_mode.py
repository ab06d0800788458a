"""The Measure mode: a canvas and a results table that share one selection."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QHideEvent
from PySide6.QtWidgets import QSplitter, QWidget

from gui.jobs import Job
from gui.photo.measure.canvas import MeasureCanvas, ScaleTool
from gui.photo.measure.columns import create_display_columns
from gui.photo.measure.controller import ObjectMeasurementController
from gui.photo.measure.exports import MeasurementExports
from gui.photo.measure.panel import PhotoMeasurePanel
from gui.photo.measure.results_table import ResultsTable
from gui.photo.measure.scale_editor import ScaleEditor
from gui.photo.session import PhotoSession
from gui.tools.edit_queue import EditQueue
from gui.widgets.factories import create_action, create_row
from gui.widgets.status_bar import StatusBar
from gui.workspace.export_queue import ExportQueue
from segmentation.editing.image_document import ImageDocument
from segmentation.geometry.coordinates import Point
from segmentation.io.tables import format_table
from segmentation.measurements.tables import SIGNIFICANT_DIGITS

USAGE_HINT = (
    "Click an object to find its row; Ctrl+click adds one. Drag along a known length to set the scale."
)
# Relative heights of the canvas and the table.
SPLITTER_SIZES = 7000, 3000


class MeasureMode(QWidget):
    """The canvas, results table and side panel for measuring an image's objects.

    Args:
        session: Provides the document.
        edit_queue: Receives the edits of the scale.
        export_queue: Writes the table.
        status_bar: Shows hints and progress.
    """

    def __init__(
        self,
        session: PhotoSession,
        edit_queue: EditQueue[ImageDocument],
        export_queue: ExportQueue,
        status_bar: StatusBar,
    ) -> None:
        super().__init__()
        self._session = session
        self._status_bar = status_bar
        self.scale_editor = ScaleEditor(session, edit_queue)
        self.controller = ObjectMeasurementController(session, self.scale_editor)
        self.canvas = MeasureCanvas(session, self.scale_editor, self.controller)
        self.table = ResultsTable()
        self._copy_job = Job(self)
        self.exports = MeasurementExports(self, session, self.controller, export_queue, status_bar)
        self.panel = PhotoMeasurePanel(self.scale_editor, self.controller, self.exports.menu)
        self.tool = ScaleTool(
            self.canvas, self.scale_editor, self._select_object_at, self.panel.length_input.focus_length
        )
        self.canvas.tool = self.tool
        self._create_actions()
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        splitter.addWidget(self.canvas)
        splitter.addWidget(self.table)
        splitter.setSizes(list(SPLITTER_SIZES))
        self.setLayout(create_row(splitter, self.panel, spacing=0))
        self._connect_signals()
        status_bar.watch_job(self.controller.job, cancellable=False)

    def activate_mode(self) -> None:
        """Start measuring, and show the usage hint."""
        self._status_bar.hint_label.setText(USAGE_HINT)
        self._status_bar.cursor_label.clear()
        self.controller.set_active(True)

    def cancel_gesture(self) -> None:
        """Discard an unfinished line, and deselect all objects."""
        self.tool.cancel_gesture()
        self.scale_editor.set_line(None)
        self.controller.select_objects(())

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # A minimized window keeps its results.
            self.tool.cancel_gesture()
            self.controller.set_active(False)

    def _create_actions(self) -> None:
        self.numbers_action = create_action(
            self,
            "Object &numbers",
            "Show each measured object's number on the photo.",
            self._update_canvas,
            shortcuts=["H"],
            checkable=True,
        )
        self.numbers_action.setChecked(True)
        self.copy_action = create_action(
            self,
            "&Copy the table",
            "Copy the selected rows, or else all rows, for a spreadsheet.",
            self._copy_rows,
            shortcuts=["Ctrl+C"],
        )

    def _connect_signals(self) -> None:
        controller = self.controller
        self._session.document_changed.connect(self._show_document)
        self._session.labels_changed.connect(self.canvas.schedule_redraw)
        self.canvas.point_picked.connect(self._toggle_object_at)
        self.table.objects_selected.connect(self._select_rows)
        controller.changed.connect(self._show_result)
        controller.selection_changed.connect(lambda: self.table.show_selection(controller.selected_ids))
        for signal in controller.changed, controller.selection_changed, self.scale_editor.changed:
            signal.connect(self._update_canvas)

    def _show_document(self) -> None:
        document = self._session.document
        self.tool.cancel_gesture()
        self.canvas.set_badge_text("")
        self.canvas.show_image(document.loaded.pyramid if document else ())
        self.panel.length_input.setEnabled(document is not None)

    def _show_result(self) -> None:
        document, result = self._session.document, self.controller.result
        columns = {}
        if document and result:
            channel_names = document.loaded.source_image.data.channel_names
            columns = create_display_columns(result, self.controller.class_names, channel_names)
        self.table.show_columns(columns)
        self.panel.histogram.show_columns(columns)

    def _copy_rows(self) -> None:
        if columns := self.table.get_selected_columns():
            self._copy_job.start(
                "Copying",
                lambda _: format_table(columns, separator="\t", min_digits=SIGNIFICANT_DIGITS),
                QGuiApplication.clipboard().setText,
            )

    def _update_canvas(self) -> None:
        self.canvas.shows_numbers = self.numbers_action.isChecked()
        self.canvas.schedule_redraw()

    def _find_objects_at(self, point: Point) -> set[int]:
        """Return the id of the top object at a point, or an empty set."""
        document = self._session.document
        if document is None or not document.bounds.contains_point(*point):
            return set()
        return {int(document.annotation.objects[int(point[1]), int(point[0])])} - {0}

    def _select_object_at(self, point: Point) -> None:
        self.controller.select_objects(self._find_objects_at(point))

    def _toggle_object_at(self, point: Point | None) -> None:
        if point:
            self.controller.select_objects(self.controller.selected_ids ^ self._find_objects_at(point))

    def _select_rows(self, object_ids: list[int]) -> None:
        self.controller.select_objects(object_ids)
        if len(object_ids) == 1 and self.controller.result:
            columns = self.controller.result.objects
            index = np.searchsorted(columns["object"], object_ids[0])
            self.canvas.reveal_point((columns["centroid_x"][index], columns["centroid_y"][index]))
