"""The export actions of the Points workspace."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMenu, QWidget

from gui import settings
from gui.points.comparison import MethodComparison
from gui.points.table_loader import TableLoader
from gui.widgets import dialogs
from gui.widgets.factories import create_action
from gui.widgets.status_bar import StatusBar
from gui.workspace.export_queue import IMAGE_FILE_TYPES, TABLE_FILE_TYPES, ExportQueue
from segmentation.base.arrays import IntArray
from segmentation.cli.cluster import LABEL_COLUMN_NAME, format_command_line
from segmentation.io.image_writing import write_image
from segmentation.points.loaded_table import FILE_SOURCE, PHOTO_SOURCE
from segmentation.points.methods import METHODS
from segmentation.points.results import ClusteringResult

LABELLED_TABLE_FILE_TYPES = {"CSV": ".csv", "TSV": ".tsv", "NumPy array of labels": ".npy"}
# Pixels of an exported image per device-independent screen pixel.
IMAGE_PIXEL_RATIO = 2


class PointsExports(QObject):
    """The Export menu. An action is enabled only while the results that it needs are up to date.

    Args:
        parent: Qt parent, and parent of the file dialogs.
        loader: Holds the open table.
        comparison: Holds the results.
        get_current_page: Returns the visible page of plots.
        status_bar: Shows export progress and notifications.
    """

    def __init__(
        self,
        parent: QWidget,
        loader: TableLoader,
        comparison: MethodComparison,
        get_current_page: Callable[[], QWidget],
        status_bar: StatusBar,
    ) -> None:
        super().__init__(parent)
        self._loader = loader
        self._comparison = comparison
        self._get_current_page = get_current_page
        self._status_bar = status_bar
        self._selected_method = ""
        self.export_queue = ExportQueue(parent, self._get_source_path, status_bar)
        self.table_action = create_action(
            self,
            "",
            "Save the table, with the chosen method's labels in a new column.",
            self._export_selected_labels,
            shortcuts=["Ctrl+E"],
        )
        self.all_labels_action = create_action(
            self,
            "Table with &every method's labels…",
            "Save it with a column for each method.",
            self._export_all_labels,
        )
        self.scores_action = create_action(
            self, "&Scores…", "Save each method's settings, time and scores as a table.", self._export_scores
        )
        self.image_action = create_action(
            self, "&Picture as shown…", "Save the plots on show.", self._export_image
        )
        self.copy_command_action = create_action(
            self,
            "&Copy as a command line",
            "Copy the command that gives the chosen method's labels.",
            self._copy_command,
        )
        self.menu = QMenu("&Export", parent, toolTipsVisible=True)
        self.menu.addActions(
            [self.table_action, self.all_labels_action, self.scores_action, self.image_action]
        )
        self.menu.addSeparator()
        self.menu.addAction(self.copy_command_action)

    def update_actions(self, selected_method: str) -> None:
        """Update the text and the enabled state of the actions.

        Args:
            selected_method: Name of the method whose labels and command line are exported.
        """
        self._selected_method = selected_method
        comparison = self._comparison
        self.table_action.setText(f"&Table with the labels of {METHODS[selected_method].label}…")
        self.table_action.setEnabled(comparison.get_result(selected_method) is not None)
        is_finished = not any(map(comparison.is_pending, comparison.requested_parameters))
        for action in self.all_labels_action, self.scores_action:
            action.setEnabled(is_finished and bool(self._get_results()))
        is_file = self._loader.loaded_table.source == FILE_SOURCE
        self.copy_command_action.setEnabled(is_file and comparison.dataset is not None)

    def _get_source_path(self) -> Path:
        loaded_table = self._loader.loaded_table
        if loaded_table.source in (FILE_SOURCE, PHOTO_SOURCE):
            return loaded_table.table.path
        return settings.get_last_directory() / loaded_table.table.path

    def _get_results(self) -> list[ClusteringResult]:
        return list(filter(None, map(self._comparison.get_result, self._comparison.requested_parameters)))

    def _export_selected_labels(self) -> None:
        if result := self._comparison.get_result(self._selected_method):
            self._export_labels({LABEL_COLUMN_NAME: result.labels})

    def _export_all_labels(self) -> None:
        if self._confirm_missing_results():
            self._export_labels(
                {f"{LABEL_COLUMN_NAME}_{result.method_name}": result.labels for result in self._get_results()}
            )

    def _confirm_missing_results(self) -> bool:
        comparison = self._comparison
        missing_methods = ", ".join(
            METHODS[name].label for name in comparison.requested_parameters if not comparison.get_result(name)
        )
        return not missing_methods or dialogs.ask_confirmation(
            self._get_current_page(), f"There is no result for {missing_methods}.", "Export the others"
        )

    def _export_labels(self, labels: dict[str, IntArray]) -> None:
        dataset = self._comparison.dataset
        assert dataset

        def write_file(path: Path) -> None:
            from segmentation.points.tables.writing import write_labelled  # polars is slow to import.

            write_labelled(path, dataset, labels)

        self.export_queue.export_file("clusters", LABELLED_TABLE_FILE_TYPES, write_file)

    def _export_scores(self) -> None:
        records = [result.to_record() for result in self._get_results()]

        def write_file(path: Path) -> None:
            from segmentation.points.tables.writing import write_scores

            write_scores(path, records)

        if self._confirm_missing_results():
            self.export_queue.export_file("scores", TABLE_FILE_TYPES, write_file)

    def _export_image(self) -> None:
        page = self._get_current_page()
        image = QImage(page.size() * IMAGE_PIXEL_RATIO, QImage.Format.Format_RGBX8888)
        image.setDevicePixelRatio(IMAGE_PIXEL_RATIO)
        page.render(image)
        pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)
        self.export_queue.export_file(
            "comparison", IMAGE_FILE_TYPES, lambda path: write_image(path, pixels[..., :3])
        )

    def _copy_command(self) -> None:
        comparison = self._comparison
        assert comparison.dataset
        command = format_command_line(
            comparison.dataset,
            METHODS[self._selected_method],
            comparison.requested_parameters[self._selected_method],
            self._loader.loaded_table.header_override,
        )
        QGuiApplication.clipboard().setText(command)
        self._status_bar.show_notification(f"Copied: {command}")
