"""The export actions of the Measure mode."""

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QWidget

from gui.jobs import Job
from gui.photo.measure.controller import ObjectMeasurementController
from gui.photo.session import PhotoSession
from gui.widgets import dialogs
from gui.widgets.factories import create_action
from gui.widgets.status_bar import StatusBar
from gui.workspace.export_queue import TABLE_FILE_TYPES, ExportQueue
from segmentation.annotations.image_collection import ImageCollection
from segmentation.base.bands import Monitor
from segmentation.base.reports import Report
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.exporting import ExportOptions, export_annotations
from segmentation.measurements.options import MeasurementOptions
from segmentation.measurements.tables import create_object_table, write_measurements

# Receives the tables if the user chooses the directory of the images itself.
DEFAULT_DIRECTORY_NAME = "measurements"


class MeasurementExports(QObject):
    """Exports the measurements of the displayed image or of the directory, with the current size filter.

    Args:
        parent: Qt parent, and parent of the menu and the dialogs.
        session: Provides the images and their annotation store.
        controller: Provides the measurements and the size filter.
        export_queue: Writes the table of one image.
        status_bar: Shows progress.
    """

    def __init__(
        self,
        parent: QWidget,
        session: PhotoSession,
        controller: ObjectMeasurementController,
        export_queue: ExportQueue,
        status_bar: StatusBar,
    ) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._controller = controller
        self._export_queue = export_queue
        self.job = Job(self)
        status_bar.watch_job(self.job)
        self.image_action = create_action(
            self, "This &photo's table…", "Save a table with a row for each object.", self._export_image
        )
        self.directory_action = create_action(
            self,
            "Tables for the whole &folder…",
            "Save one table of all objects, and one of each photo's totals.",
            self._export_directory,
        )
        self.menu = QMenu("Export &measurements", parent, toolTipsVisible=True)
        self.menu.addActions([self.image_action, self.directory_action])
        for job in self.job, controller.job:
            job.changed.connect(self._update_actions)
        controller.changed.connect(self._update_actions)
        self._update_actions()

    def _update_actions(self) -> None:
        self.image_action.setEnabled(bool(self._controller.result) and not self._controller.job.is_running)
        self.directory_action.setEnabled(bool(self._session.project_store) and not self.job.is_running)

    def _export_image(self) -> None:
        document, result = self._session.document, self._controller.result
        assert document
        assert result
        page = document.loaded.source_image.page
        images = [(document.path.stem + (f".page{page + 1}" if page else ""), result)]
        class_names = self._controller.class_names
        self._export_queue.export_file(
            "objects",
            TABLE_FILE_TYPES,
            lambda path: write_measurements(path, create_object_table(images, class_names)),
        )

    def _export_directory(self) -> None:
        store = self._session.project_store
        assert store
        title = "Choose a folder for the two tables"
        output_directory = dialogs.ask_directory(self._parent_widget, title, store.source_directory)
        if output_directory is None:
            return
        if output_directory == store.source_directory:
            output_directory /= DEFAULT_DIRECTORY_NAME
        overwrite = any(output_directory.glob("[!.]*"))
        if overwrite and not dialogs.confirm_export_overwrite(self._parent_widget, output_directory):
            return
        options = ExportOptions(
            format=DatasetFormat.CSV,
            overwrite=overwrite,
            measurement=MeasurementOptions(self._controller.size_filter),
        )

        def export_tables(monitor: Monitor) -> Report:
            images = ImageCollection.from_directory(store.source_directory)
            return export_annotations(store, images, output_directory, options, monitor)

        self.job.start(
            "Measuring the folder",
            export_tables,
            lambda report: dialogs.show_report(self._parent_widget, report),
        )
