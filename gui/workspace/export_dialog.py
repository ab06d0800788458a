"""The dialog for the options of a dataset export."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from gui.widgets import dialogs
from gui.widgets.controls import ParameterControl
from gui.widgets.factories import configure_widget, create_button, create_row
from segmentation.base.parameters import DEFAULT_VALIDATION_FRACTION, POLYGON_TOLERANCE, VALIDATION_FRACTION
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.exporting import ExportOptions
from segmentation.io.label_maps import FILE_TYPE_HELP, LabelFileType


class DatasetExportDialog(QDialog):
    """Asks for the sources, the format and the output directory.

    Args:
        parent: Qt parent.
        source_noun: What one source is called: "photo" or "video".
        work_adjective: Describes a source that has something to export, such as "labelled".
        extra_widgets: Further options, shown above the output directory.
    """

    def __init__(
        self, parent: QWidget, source_noun: str, work_adjective: str, extra_widgets: Sequence[QWidget]
    ) -> None:
        super().__init__(parent)
        self.setMinimumWidth(520)
        self._root = Path()
        self._source_path = Path()
        scope_label = f"{source_noun.capitalize()}s"
        self.scope_combo = configure_widget(
            QComboBox(), f"{scope_label} that you have not {work_adjective} are never exported."
        )
        self.scope_combo.addItems(
            [f"Every {work_adjective} {source_noun} in the folder", f"This {source_noun}"]
        )
        self.format_combo = configure_widget(
            QComboBox(), "The format of the export.", maxVisibleItems=len(DatasetFormat)
        )
        self.format_combo.addItems([dataset_format.label for dataset_format in DatasetFormat])
        self.file_type_combo = configure_widget(QComboBox(), FILE_TYPE_HELP)
        self.file_type_combo.addItems([file_type.label for file_type in LabelFileType])
        self.validation_control = ParameterControl(VALIDATION_FRACTION, DEFAULT_VALIDATION_FRACTION)
        self.tolerance_control = ParameterControl(POLYGON_TOLERANCE, 0)
        self.output_edit = configure_widget(
            QLineEdit(), "The folder to write into. It is created if it does not exist."
        )
        browse_button = create_button("Choose…", "Choose the folder.", self._browse_output_directory)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Export", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        self._form = QFormLayout(self)
        self._form.addRow(scope_label, self.scope_combo)
        self._form.addRow("Format", self.format_combo)
        self._form.addRow("File type", self.file_type_combo)
        for widget in self.validation_control, self.tolerance_control, *extra_widgets:
            self._form.addRow("", widget)
        self._form.addRow("Into", create_row(self.output_edit, browse_button))
        self._form.addRow(buttons)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.format_combo.currentIndexChanged.connect(self._update_fields)
        self.scope_combo.currentIndexChanged.connect(self._update_fields)

    @property
    def exports_all_sources(self) -> bool:
        """Whether the scope is the whole directory, not only the displayed photo or video."""
        return self.scope_combo.currentIndex() == 0

    def open_for_source(self, root: Path, source_path: Path, select_all_sources: bool) -> None:
        """Show the dialog, window-modal.

        Args:
            root: The open directory, which contains the default output directory.
            source_path: The displayed photo or video.
            select_all_sources: Preselect the whole directory as the scope.
        """
        if root != self._root:
            self.output_edit.setModified(False)
        self._root = root
        self._source_path = source_path
        self.scope_combo.setCurrentIndex(0 if select_all_sources else 1)
        self._update_fields()
        self.format_combo.setFocus()
        self.open()

    def get_output_directory(self) -> Path:
        """Return the entered directory. A relative path is resolved against the open directory."""
        return self._root / Path(self.output_edit.text().strip()).expanduser()

    def get_options(self, overwrite: bool = False) -> ExportOptions:
        """Return the entered options.

        Args:
            overwrite: Allow the export to replace existing files.
        """
        return ExportOptions(
            format=list(DatasetFormat)[self.format_combo.currentIndex()],
            file_type=list(LabelFileType)[self.file_type_combo.currentIndex()],
            validation=self.validation_control.get_displayed_value(),
            tolerance=self.tolerance_control.get_displayed_value(),
            overwrite=overwrite,
        )

    def _update_fields(self) -> None:
        dataset_format = self.get_options().format
        self._form.setRowVisible(self.file_type_combo, dataset_format.has_file_types)
        self._form.setRowVisible(self.validation_control, dataset_format.has_splits)
        self._form.setRowVisible(self.tolerance_control, dataset_format.has_polygons)
        if not self.output_edit.isModified():
            suffix = "" if self.exports_all_sources else f"-{self._source_path.stem}"
            self.output_edit.setText(str(self._root / f"export-{dataset_format}{suffix}"))
        self.resize(self.width(), self.sizeHint().height())

    def _browse_output_directory(self) -> None:
        if directory := dialogs.ask_directory(self, "Export into", self._root):
            self.output_edit.setText(str(directory))
            self.output_edit.setModified(True)
