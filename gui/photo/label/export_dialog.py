"""The dialog for the options of a dataset of photos."""

from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QWidget

from gui.widgets.factories import configure_widget
from gui.workspace.export_dialog import DatasetExportDialog
from segmentation.datasets.exporting import ExportOptions


class PhotoDatasetDialog(DatasetExportDialog):
    """Also asks which photos and objects are finished enough to export.

    Args:
        parent: Qt parent.
    """

    def __init__(self, parent: QWidget) -> None:
        self.only_done_checkbox = configure_widget(
            QCheckBox("Only photos marked as done"), "Leave out photos that are still being labelled."
        )
        self.predicted_checkbox = configure_widget(
            QCheckBox("Include predicted objects"), "Also export the predictions that you have not accepted."
        )
        super().__init__(parent, "photo", "labelled", [self.only_done_checkbox, self.predicted_checkbox])
        self.setWindowTitle("Export my labels")

    def get_options(self, overwrite: bool = False) -> ExportOptions:
        return replace(
            super().get_options(overwrite),
            only_done=self.only_done_checkbox.isChecked(),
            include_predicted=self.predicted_checkbox.isChecked(),
        )
