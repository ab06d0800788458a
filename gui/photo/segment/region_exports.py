"""The export actions of the Segment mode."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from gui.jobs import Job
from gui.photo.region_source import RegionSource
from gui.photo.segment.segment_panel import SegmentPanel
from gui.photo.session import PhotoSession
from gui.widgets import dialogs
from gui.widgets.factories import create_action
from gui.widgets.status_bar import StatusBar
from gui.workspace.export_queue import (
    IMAGE_FILE_TYPES,
    LABEL_MAP_FILE_TYPES,
    LOSSLESS_FILE_TYPES,
    TABLE_FILE_TYPES,
    ExportQueue,
)
from segmentation.annotations.directory_scale import read_image_scale
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.scale import resolve_pixel_size
from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.base.reports import Report
from segmentation.image.display import DEFAULT_DISPLAY
from segmentation.io.image_writing import write_image, write_mask
from segmentation.io.label_maps import write_labels
from segmentation.io.skipped_files import report_skipped_files
from segmentation.measurements.objects import measure_regions
from segmentation.measurements.tables import write_measurements
from segmentation.regions.batch import BatchOptions, segment_images
from segmentation.rendering.editor_overlays import draw_regions, draw_selection
from segmentation.rendering.region_view import ALL_REGIONS, RegionView

BATCH_DIRECTORY_NAME = "regions"


class RegionExports(QObject):
    """Exports regions for the current settings at full resolution, even while a preview is displayed.

    Args:
        parent: Qt parent, and parent of the menu and the dialogs.
        session: Provides the document.
        region_source: Provides the regions.
        panel: Provides the settings and the drawing style.
        export_queue: Writes the files.
        status_bar: Shows progress and notifications.
    """

    def __init__(
        self,
        parent: QWidget,
        session: PhotoSession,
        region_source: RegionSource,
        panel: SegmentPanel,
        export_queue: ExportQueue,
        status_bar: StatusBar,
    ) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._region_source = region_source
        self._panel = panel
        self._export_queue = export_queue
        self._status_bar = status_bar
        self.batch_job = Job(self)
        status_bar.watch_job(self.batch_job)
        self.label_map_action = create_action(
            self, "&Label map…", "Save each region's number, pixel by pixel.", self._export_label_map
        )
        self.picture_action = create_action(
            self, "&Picture as shown…", "Save the current view, at full size.", self._export_rendering
        )
        self.table_action = create_action(
            self, "&Measurements…", "Save a table with a row for each region.", self._export_measurements
        )
        self.mask_action = create_action(
            self, "Selection as a mas&k…", "Save the selection, white on black.", self._export_mask
        )
        self.batch_action = create_action(
            self,
            "Apply these settings to a &folder…",
            "Write a label map for every photo of a folder.",
            self._segment_directory,
        )
        self.copy_command_action = create_action(
            self, "&Copy as a command line", "Copy the command that gives these regions.", self._copy_command
        )
        self.menu = QMenu("Export &regions", parent, toolTipsVisible=True)
        self.menu.addActions(
            [self.label_map_action, self.picture_action, self.table_action, self.mask_action]
        )
        self.menu.addSeparator()
        self.menu.addActions([self.batch_action, self.copy_command_action])
        self.menu.aboutToShow.connect(self._update_actions)

    def _update_actions(self) -> None:
        document = self._session.document
        for action in self.label_map_action, self.picture_action, self.table_action, self.copy_command_action:
            action.setEnabled(document is not None)
        self.batch_action.setEnabled(not self.batch_job.is_running)
        self.mask_action.setEnabled(bool(document and document.annotation.selection.any()))

    def _export_regions(
        self,
        name_suffix: str,
        file_types: Mapping[str, str],
        write_file: Callable[[Path, RegionView, UInt8Array], None],
    ) -> None:
        """Ask for a path, and call `write_file` with it, the final regions and the image on a worker."""
        if document := self._session.document:
            load_view = self._region_source.create_final_view_loader()
            image = document.loaded.image
            self._export_queue.export_file(
                name_suffix, file_types, lambda path: write_file(path, load_view(), image)
            )

    def _export_label_map(self) -> None:
        assert self._session.document
        metadata = self._session.document.loaded.source_image.data.metadata
        self._export_regions(
            "regions",
            LABEL_MAP_FILE_TYPES,
            lambda path, view, _: write_labels(path, view.compute_labels(), metadata=metadata),
        )

    def _export_measurements(self) -> None:
        document = self._session.document
        assert document
        store, image, metadata = document.store, document.loaded.source_image, document.annotation.metadata

        def write_region_table(path: Path, view: RegionView, _: UInt8Array) -> None:
            scale = read_image_scale(store, image.path, metadata)
            pixel_size = resolve_pixel_size(scale, image.data.metadata.pixel_size)
            write_measurements(path, measure_regions(view.compute_labels(), image.data, pixel_size))

        self._export_regions("measurements", TABLE_FILE_TYPES, write_region_table)

    def _export_rendering(self) -> None:
        assert self._session.document
        selection = self._session.document.get_mask_snapshots().selection
        mode, opacity = self._panel.get_view_style()

        def write_rendering(path: Path, view: RegionView, image: UInt8Array) -> None:
            rendering = image.copy()
            rows, columns = map(np.arange, image.shape[:2])
            draw_regions(rendering, rows, columns, view, mode, opacity)
            draw_selection(rendering, rows, columns, selection)
            write_image(path, rendering)

        self._export_regions("picture", IMAGE_FILE_TYPES, write_rendering)

    def _export_mask(self) -> None:
        assert self._session.document
        selection = self._session.document.get_mask_snapshots().selection
        metadata = self._session.document.loaded.source_image.data.metadata
        self._export_queue.export_file(
            "mask", LOSSLESS_FILE_TYPES, lambda path: write_mask(path, selection, metadata)
        )

    def _get_batch_options(self, page: int = 0) -> BatchOptions:
        region_count, group_count = self._panel.get_detail()
        document = self._session.document
        merges_nothing = region_count == ALL_REGIONS or (group_count and not region_count)
        options = BatchOptions(
            self._panel.get_settings(), None if merges_nothing else region_count or "auto", group_count, page
        )
        if document and (image := document.loaded.source_image).display != DEFAULT_DISPLAY:
            return replace(options, display=image.display, display_layout=image.data.layout)
        return options

    def _copy_command(self) -> None:
        document = self._session.document
        assert document
        if len(self._session.images) > 1:
            directory = self._session.images.root
            command = self._get_batch_options().format_command_line(
                directory, directory / BATCH_DIRECTORY_NAME
            )
        else:
            options = self._get_batch_options(document.loaded.source_image.page)
            output_path = document.path.with_name(f"{document.path.stem}-regions.png")
            command = options.format_command_line(document.path, output_path)
        QGuiApplication.clipboard().setText(command)
        self._status_bar.show_notification(f"Copied: {command}")

    def _segment_directory(self) -> None:
        store = self._session.project_store
        assert store
        title = f'Segment a folder of photos, into "{BATCH_DIRECTORY_NAME}" inside it'
        input_directory = dialogs.ask_directory(self._parent_widget, title, store.source_directory)
        if input_directory is None:
            return
        output_directory = input_directory / BATCH_DIRECTORY_NAME
        options = self._get_batch_options()
        overwrite = any(output_directory.rglob("*.png"))
        question = (
            f"{output_directory} holds label maps. "
            "Those that were not made with these settings will be replaced."
        )
        if overwrite and not dialogs.ask_confirmation(self._parent_widget, question, "Replace"):
            return

        def run_batch(monitor: Monitor) -> Report:
            images = ImageCollection.from_path(input_directory).exclude_directory(output_directory)
            report = segment_images(
                images,
                output_directory,
                options,
                subdirectories=images.get_subdirectories(),
                overwrite=overwrite,
                monitor=monitor,
            )
            report_skipped_files(report, input_directory)
            return report

        self.batch_job.start(
            "Segmenting the folder",
            run_batch,
            lambda report: dialogs.show_report(self._parent_widget, report),
        )
