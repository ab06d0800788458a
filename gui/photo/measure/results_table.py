"""The sortable table of objects."""

from collections.abc import Collection

import numpy as np
from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    Qt,
    Signal,
)
from PySide6.QtWidgets import QHeaderView, QTableView

from gui.photo.measure.columns import OBJECT_COLUMN
from gui.widgets.column_table import ColumnTable
from segmentation.base.arrays import IntArray
from segmentation.io.tables import Columns

# In logical pixels. It leaves room for the sort indicator.
HEADER_PADDING = 28
MIN_COLUMN_DIGITS = 8


class ResultsTable(ColumnTable):
    """A row per object. A click on a header sorts by that column."""

    objects_selected = Signal(object)
    """The user selected the rows of this list of object ids."""

    def __init__(self) -> None:
        super().__init__("Results", "Click a heading to sort, and a row to find its object.")
        self._columns: Columns = {}
        self._selected_ids: Collection[int] = ()
        self._is_updating = False
        header = _ResultsHeader(self)
        self.setHorizontalHeader(header)
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._sort_rows)
        self.selectionModel().selectionChanged.connect(self._report_selection)

    @property
    def object_ids(self) -> IntArray:
        """(N,) the object id of each row."""
        return self.table_model.columns.get(OBJECT_COLUMN, np.empty(0, int))

    def show_columns(self, columns: Columns) -> None:
        """Replace the rows, and keep the sort order and the selection.

        Args:
            columns: The result of `create_display_columns`, or empty.
        """
        has_new_titles = list(columns) != list(self._columns)
        self._columns = columns
        self._sort_rows()
        if has_new_titles:
            metrics = self.fontMetrics()
            min_width = metrics.horizontalAdvance("0" * MIN_COLUMN_DIGITS)
            for index, (title, values) in enumerate(columns.items()):
                content_width = min_width * (2 if values.dtype == object else 1)
                self.setColumnWidth(
                    index, max(metrics.horizontalAdvance(title) + HEADER_PADDING, content_width)
                )

    def show_selection(self, object_ids: Collection[int]) -> None:
        """Select the rows of some objects and scroll to the first, without emitting `objects_selected`.

        Args:
            object_ids: Ids that have no row are ignored.
        """
        self._selected_ids = object_ids
        is_selected = np.isin(self.object_ids, list(object_ids))
        if np.array_equal(is_selected, self._get_selected_rows()):
            return
        model = self.table_model
        selection = QItemSelection()
        row_ranges = np.flatnonzero(np.diff(is_selected, prepend=False, append=False)).reshape(-1, 2)
        for first_row, stop_row in row_ranges.tolist():
            selection.select(model.index(first_row, 0), model.index(stop_row - 1, model.columnCount() - 1))
        self._is_updating = True
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._is_updating = False
        if len(row_ranges):
            self.scrollTo(model.index(int(row_ranges[0, 0]), max(self.columnAt(0), 0)))

    def get_selected_columns(self) -> Columns:
        """Return the selected rows in their displayed order, or all rows if none is selected."""
        is_selected = self._get_selected_rows()
        rows = is_selected if is_selected.any() else slice(None)
        return {title: values[rows] for title, values in self.table_model.columns.items()}

    def _get_selected_rows(self) -> np.ndarray:
        is_selected = np.zeros(len(self.object_ids), bool)
        selection = self.selectionModel().selection()
        for row_range in map(selection.at, range(selection.count())):
            is_selected[row_range.top() : row_range.bottom() + 1] = True
        return is_selected

    def _sort_rows(self) -> None:
        header = self.horizontalHeader()
        columns = self._columns
        if 0 <= (column_index := header.sortIndicatorSection()) < len(columns):
            keys = list(columns.values())[column_index]
            if keys.dtype == object:
                keys = np.unique(np.char.lower(keys.astype(str)), return_inverse=True)[1]
            # Negating keeps ties in the order of their ids, and NaN last.
            sign = 1.0 if header.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder else -1.0
            order = np.argsort(sign * keys, kind="stable")
            columns = {title: values[order] for title, values in columns.items()}
        self.table_model.set_columns(columns)
        self.show_selection(self._selected_ids)

    def _report_selection(self) -> None:
        if not self._is_updating:
            self.objects_selected.emit(self.object_ids[self._get_selected_rows()].tolist())


class _ResultsHeader(QHeaderView):
    """A header that ignores the selection. Qt would query every selected cell on each repaint."""

    def __init__(self, table: QTableView) -> None:
        super().__init__(Qt.Orientation.Horizontal, table)

    def setSelectionModel(self, _: QItemSelectionModel) -> None:  # noqa: N802
        super().setSelectionModel(QItemSelectionModel(self.model(), self))
