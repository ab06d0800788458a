"""A read-only table of arrays."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QHeaderView, QTableView

from gui.widgets.factories import configure_widget
from segmentation.io.tables import Columns

ModelIndex = QModelIndex | QPersistentModelIndex
ROOT_INDEX = QModelIndex()
DISPLAYED_DIGITS = 4


def format_number(value: float) -> str:
    """Return all integer digits and at least `DISPLAYED_DIGITS` digits of a number, or "" for NaN.

    Args:
        value: A measurement.
    """
    if np.isnan(value):
        return ""
    return f"{value:.0f}" if abs(value) >= 10**DISPLAYED_DIGITS - 1 else f"{value:.{DISPLAYED_DIGITS}g}"


class ColumnTableModel(QAbstractTableModel):
    """A read-only view of arrays. Cells are formatted on demand, so the row count does not affect speed.

    Attributes:
        columns: (N,) arrays by column title, in the displayed row order.
    """

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Columns = {}
        self._titles: list[str] = []

    def set_columns(self, columns: Columns) -> None:
        """Replace all cells.

        Args:
            columns: (N,) arrays by column title. Text columns have dtype object.
        """
        self.beginResetModel()
        self.columns, self._titles = columns, list(columns)
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:  # noqa: N802
        return len(self.columns[self._titles[0]]) if self._titles and not parent.isValid() else 0

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:  # noqa: N802
        return 0 if parent.isValid() else len(self._titles)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """Return the text or the alignment of a cell.

        Args:
            index: A valid cell.
            role: A `Qt.ItemDataRole`.
        """
        if role == Qt.ItemDataRole.DisplayRole:
            value = self.columns[self._titles[index.column()]][index.row()]
            return value if isinstance(value, str) else format_number(value)
        if role == Qt.ItemDataRole.TextAlignmentRole:
            is_text = self.columns[self._titles[index.column()]].dtype == object
            side = Qt.AlignmentFlag.AlignLeft if is_text else Qt.AlignmentFlag.AlignRight
            return side | Qt.AlignmentFlag.AlignVCenter
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:  # noqa: N802
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self._titles[section] if is_title and section < len(self._titles) else None


class ColumnTable(QTableView):
    """A compact, read-only table of arrays.

    Args:
        name: Accessible name.
        tooltip: Plain text of the tooltip.
    """

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__()
        configure_widget(self, tooltip, accessibleName=name, wordWrap=False, tabKeyNavigation=False)
        self.table_model = ColumnTableModel(self)
        self.setModel(self.table_model)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
