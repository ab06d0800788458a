"""Actions that export and import annotations."""

import functools
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from gui.jobs import Job
from gui.photo.label.export_dialog import PhotoDatasetDialog
from gui.photo.label.import_dialog import ask_import_options
from gui.photo.label.modal_batch import run_modal_batch
from gui.photo.session import PhotoSession
from gui.widgets import dialogs
from gui.widgets.factories import create_action
from gui.widgets.status_bar import StatusBar
from segmentation.annotations.image_collection import ImageCollection
from segmentation.base.reports import format_count
from segmentation.datasets import importing
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.exporting import export_annotations
from segmentation.datasets.readers.sources import SUFFIXES, ImportOptions


class DatasetActions(QObject):
    """Exports datasets, and imports labels for one image or for the directory.

    Args:
        parent: Qt parent, and parent of the dialogs.
        session: Provides the images and their annotation store.
        status_bar: Shows progress and notifications.
        get_class_id: Returns the class for imported objects that have none.
    """

    def __init__(
        self, parent: QWidget, session: PhotoSession, status_bar: StatusBar, get_class_id: Callable[[], int]
    ) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._status_bar = status_bar
        self._get_class_id = get_class_id
        self.export_job = Job(self)
        self.import_job = Job(self)
        self.dialog = PhotoDatasetDialog(parent)
        self.dialog.accepted.connect(self._start_export)
        self.export_action = create_action(
            self,
            "&Label maps or a data set…",
            "Export this photo's objects, or the whole folder's.",
            self._open_export_dialog,
            shortcuts=["Ctrl+E"],
        )
        self.import_actions = [
            create_action(
                self,
                "For this &photo…",
                "Add the objects of a label map, a mask, or a COCO, labelme, YOLO or VOC file.",
                self._import_for_image,
            ),
            create_action(
                self,
                "For the folder, from a &COCO or YOLO file…",
                "Label the photos that have no labels yet.",
                self._import_index_file,
            ),
            create_action(
                self,
                "For the folder, from a folder of label &maps or files…",
                "Label the photos that have no labels yet, from masks, COCO, labelme, YOLO or VOC.",
                self._import_label_directory,
            ),
        ]
        self.export_job.changed.connect(lambda: self.export_action.setEnabled(not self.export_job.is_running))
        status_bar.watch_job(self.export_job)
        status_bar.watch_job(self.import_job)

    def export_predictions(self) -> None:
        """Open the export dialog for the measurement tables, with the predicted objects included."""
        self.dialog.format_combo.setCurrentText(DatasetFormat.CSV.label)
        self._open_export_dialog(include_predicted=True)

    def _open_export_dialog(self, *, include_predicted: bool = False) -> None:
        if self._session.project_store:
            self.dialog.predicted_checkbox.setChecked(include_predicted)
            images = self._session.images
            self.dialog.open_for_source(images.root, self._session.image_path, len(images) > 1)

    def _start_export(self) -> None:
        store = self._session.project_store
        assert store
        images = self._session.images
        if not self.dialog.exports_all_sources:
            images = images.select_image(self._session.image_index)
        output_directory = self.dialog.get_output_directory()
        overwrite = any(output_directory.glob("[!.]*"))
        if overwrite and not dialogs.confirm_export_overwrite(self._parent_widget, output_directory):
            return
        options = self.dialog.get_options(overwrite=overwrite)
        export_images = functools.partial(export_annotations, store, images, output_directory, options)
        self.export_job.start(
            "Exporting", export_images, lambda report: dialogs.show_report(self._parent_widget, report)
        )

    def _ask_options(
        self, source_path: Path, images: ImageCollection, start_import: Callable[[ImportOptions], None]
    ) -> None:
        """Detect the format in a worker, and ask what the values mean only if the source has label maps."""

        def continue_import(requires_options: bool) -> None:
            if options := ask_import_options(self._parent_widget) if requires_options else ImportOptions():
                start_import(options)

        self.import_job.start(
            "Reading labels",
            lambda monitor: importing.requires_options(source_path, images, monitor),
            continue_import,
        )

    def _import_for_image(self) -> None:
        document = self._session.document
        if document is None:
            return
        class_id = self._get_class_id()
        images = self._session.images
        source_image = document.loaded.source_image
        current_image = images.select_image(self._session.image_index)
        source_path = dialogs.ask_open_path(
            self._parent_widget, "Import labels", document.path.parent, "Labels", SUFFIXES
        )
        if source_path is None:
            return

        def add_objects(imported: importing.ImportedObjects) -> None:
            imported.add_to_annotation(document.annotation, document.store, class_id)
            document.commit_edit()
            summary = f"Imported {format_count(len(imported.objects), 'object')}"
            self._status_bar.show_notification(". ".join([summary, *imported.notes]))

        def start_import(options: ImportOptions) -> None:
            read_objects = functools.partial(
                importing.read_image_labels, source_path, source_image, images, options
            )
            self.import_job.start("Importing", read_objects, add_objects)

        self._ask_options(source_path, current_image, start_import)

    def _import_index_file(self) -> None:
        if store := self._session.project_store:
            suffixes = [".json", ".yaml", ".yml"]
            source_path = dialogs.ask_open_path(
                self._parent_widget, "Import a data set", store.source_directory, "COCO or YOLO", suffixes
            )
            if source_path:
                self._import_for_all_images(source_path, ImportOptions())

    def _import_label_directory(self) -> None:
        store = self._session.project_store
        title = "Import a folder of label files"

        def start_import(options: ImportOptions) -> None:
            if directory and store is self._session.project_store:
                self._import_for_all_images(directory, options)

        if store and (directory := dialogs.ask_directory(self._parent_widget, title, store.source_directory)):
            self._ask_options(directory, self._session.images, start_import)

    def _import_for_all_images(self, source_path: Path, options: ImportOptions) -> None:
        store = self._session.project_store
        assert store
        task = functools.partial(importing.import_labels, store, self._session.images, source_path, options)
        run_modal_batch(self._parent_widget, self._session, self.import_job, "Importing", task)
