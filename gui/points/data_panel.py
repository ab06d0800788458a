"""Controls for the data source and the column selection."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from gui.points.table_loader import TableLoader
from gui.widgets import dialogs
from gui.widgets.controls import CollapsibleSection, ParameterControl, create_combo_box
from gui.widgets.factories import configure_widget, create_button, create_column, create_label, create_row
from segmentation.base.arrays import UInt8Array
from segmentation.points import sample_tables
from segmentation.points.dataset import STANDARDISE_HELP
from segmentation.points.loaded_table import FILE_SOURCE, PHOTO_SOURCE

COLUMN_INDEX_ROLE = Qt.ItemDataRole.UserRole
MAX_VISIBLE_LIST_ROWS = 7


class DataPanel(QWidget):
    """The Data section of the side panel.

    Args:
        loader: Holds the open table.
        show_open_dialog: Lets the user choose a file to open.
        get_current_photo: Returns the path and the (height, width, 3) RGB pixels of the open photo, or None.
    """

    def __init__(
        self,
        loader: TableLoader,
        show_open_dialog: Callable[[], None],
        get_current_photo: Callable[[], tuple[Path, UInt8Array] | None],
    ) -> None:
        super().__init__()
        self._loader = loader
        self._get_current_photo = get_current_photo
        self._file_path: Path | None = None
        self._standardise_override: bool | None = None
        """None until the user clicks the check box."""
        self.source_combo = create_combo_box(
            "Data", "Cluster generated points, pixels of the open photo, or your table."
        )
        for shape_name in sample_tables.SHAPE_NAMES:
            self.source_combo.addItem(shape_name, shape_name)
        self.source_combo.addItem("Pixels of the open photo", PHOTO_SOURCE)
        self.open_button = create_button(
            "Open…", "Open a CSV, TSV or NPY file, with a row for each point.", show_open_dialog
        )
        self.point_count_control = ParameterControl(
            sample_tables.POINT_COUNT, sample_tables.DEFAULT_POINT_COUNT
        )
        self.noise_control = ParameterControl(sample_tables.NOISE_SCALE, 1)
        self.column_list = configure_widget(
            QListWidget(), "Tick the columns to cluster.", accessibleName="Columns", uniformItemSizes=True
        )
        self.column_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.check_all_button = create_button(
            "All", "Tick every column of numbers.", lambda: self._set_all_checked(True)
        )
        self.uncheck_all_button = create_button(
            "None", "Untick every column.", lambda: self._set_all_checked(False)
        )
        self.truth_combo = create_combo_box(
            "True labels", "A column of known groups, which each method is scored against."
        )
        self.header_checkbox = configure_widget(
            QCheckBox("The file has a header"), "Whether a row names the columns."
        )
        self.column_section = CollapsibleSection(
            "Columns",
            "Choose the columns and the true labels, or how many points are made.",
            self.column_list,
            create_row(self.check_all_button, self.uncheck_all_button),
            create_row(create_label("True labels"), self.truth_combo),
            self.header_checkbox,
            self.point_count_control,
            self.noise_control,
        )
        self.standardise_checkbox = configure_widget(QCheckBox("Standardise"), STANDARDISE_HELP)
        self.excluded_columns_label = create_label(role="quiet", wrap=True)
        self.excluded_columns_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setLayout(
            create_column(
                create_row(self.source_combo, self.open_button),
                create_row(self.column_section, None, self.standardise_checkbox),
                self.column_section.content,
                self.excluded_columns_label,
            )
        )
        self.source_combo.activated.connect(self._load_source)
        self.point_count_control.changed.connect(self._load_source)
        self.noise_control.changed.connect(self._load_source)
        self.header_checkbox.clicked.connect(
            lambda has_header: loader.open_file(loader.loaded_table.table.path, has_header)
        )
        self.column_list.itemChanged.connect(self._apply_selection)
        self.truth_combo.activated.connect(self._apply_truth_column)
        self.standardise_checkbox.clicked.connect(self._apply_standardise)
        loader.table_opened.connect(self.show_table)
        loader.dataset_changed.connect(self._show_selection)
        loader.load_job.changed.connect(lambda: None if loader.load_job.is_running else self._show_source())

    def show_table(self) -> None:
        """Fill the controls from the open table."""
        loaded_table = self._loader.loaded_table
        table = loaded_table.table
        self._standardise_override = None
        if loaded_table.source == FILE_SOURCE:
            self._file_path = table.path
            self.source_combo.removeItem(self.source_combo.findData(FILE_SOURCE))
            self.source_combo.insertItem(0, table.path.name, FILE_SOURCE)
        self._show_source()
        self.point_count_control.setVisible(loaded_table.source != FILE_SOURCE)
        self.noise_control.setVisible(loaded_table.source in sample_tables.CLUSTERED_SHAPES)
        self.header_checkbox.setVisible(table.raw_table is not None)
        self.truth_combo.clear()
        self.truth_combo.addItem("None", None)
        feature_indices = set(loaded_table.feature_indices)
        with QSignalBlocker(self.column_list):
            self.column_list.clear()
            for index, column in enumerate(table.columns):
                if column.class_ids is not None:
                    self.truth_combo.addItem(column.name, index)
                if column.values is not None:
                    item = QListWidgetItem(column.name, self.column_list)
                    item.setData(COLUMN_INDEX_ROLE, index)
                    _set_checked(item, index in feature_indices)
        self.truth_combo.setCurrentIndex(max(self.truth_combo.findData(loaded_table.truth_index), 0))
        visible_row_count = min(max(self.column_list.count(), 1), MAX_VISIBLE_LIST_ROWS)
        self.column_list.setFixedHeight(visible_row_count * max(self.column_list.sizeHintForRow(0), 16) + 6)

    def _show_selection(self) -> None:
        loaded_table = self._loader.loaded_table
        dataset = loaded_table.dataset
        is_file = loaded_table.source == FILE_SOURCE
        counts = f"Columns: {len(loaded_table.feature_indices):,} of {len(loaded_table.table.columns):,}"
        self.column_section.setText(counts if is_file else "Size and columns")
        self.standardise_checkbox.setChecked(
            dataset.is_standardised if dataset else bool(self._standardise_override)
        )
        excluded_columns = (
            dataset.describe_excluded_columns(loaded_table.roles) if dataset and is_file else ""
        )
        self.excluded_columns_label.setText(excluded_columns)
        self.excluded_columns_label.setVisible(bool(excluded_columns))
        if dataset is None:
            self.column_section.set_expanded(True)

    def _show_source(self) -> None:
        loaded_table = self._loader.loaded_table
        raw_table = loaded_table.table.raw_table
        self.source_combo.setCurrentIndex(self.source_combo.findData(loaded_table.source))
        self.header_checkbox.setChecked(bool(raw_table and raw_table.header))

    def _load_source(self) -> None:
        source = self.source_combo.currentData()
        point_count = int(self.point_count_control.get_displayed_value())
        if source == FILE_SOURCE and self._file_path:
            self._loader.open_file(self._file_path)
        elif source != PHOTO_SOURCE:
            self._loader.generate_shape(source, point_count, self.noise_control.get_displayed_value())
        elif photo := self._get_current_photo():
            self._loader.sample_photo(*photo, point_count)
        else:
            self._show_source()
            dialogs.show_message(
                self, "No photo is open. Open one in the Photo workspace first.", is_warning=False
            )

    def _get_items_by_column(self) -> dict[int, QListWidgetItem]:
        items = map(self.column_list.item, range(self.column_list.count()))
        return {item.data(COLUMN_INDEX_ROLE): item for item in items}

    def _set_all_checked(self, is_checked: bool) -> None:
        truth_index = self.truth_combo.currentData()
        with QSignalBlocker(self.column_list):
            for index, item in self._get_items_by_column().items():
                _set_checked(item, is_checked and index != truth_index)
        self._apply_selection()

    def _apply_truth_column(self) -> None:
        """Uncheck the ground-truth column, which must not also be a feature."""
        if (item := self._get_items_by_column().get(self.truth_combo.currentData())) is not None:
            with QSignalBlocker(self.column_list):
                _set_checked(item, False)
        self._apply_selection()

    def _apply_standardise(self, standardise: bool) -> None:
        self._standardise_override = standardise
        self._apply_selection()

    def _apply_selection(self) -> None:
        feature_indices = tuple(
            index
            for index, item in self._get_items_by_column().items()
            if item.checkState() == Qt.CheckState.Checked
        )
        self._loader.select_columns(
            feature_indices, self.truth_combo.currentData(), self._standardise_override
        )


def _set_checked(item: QListWidgetItem, is_checked: bool) -> None:
    item.setCheckState(Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked)
