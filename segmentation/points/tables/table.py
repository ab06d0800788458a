"""An in-memory table, independent of its source format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import IntArray
from segmentation.base.errors import InputError

if TYPE_CHECKING:
    import polars as pl

# A column with more distinct values than this cannot hold ground-truth labels.
MAX_CLASS_COUNT = 1000
MAX_LISTED_NAMES = 8


@dataclass(frozen=True, eq=False)
class TableColumn:
    """One column, as numbers, as class ids, or as both.

    Attributes:
        name: Single-line name, unique within the table.
        values: (row_count,) numbers, non-finite where a cell holds none. None for a text column.
        class_ids: (row_count,) int16, equal for equal cells and -1 for empty ones. None if the column
            is fractional or has more than `MAX_CLASS_COUNT` distinct values.
        is_named: Whether `name` comes from the file rather than from the column's position.
    """

    name: str
    values: NDArray[Any] | None
    class_ids: IntArray | None = None
    is_named: bool = True

    @classmethod
    def from_values(cls, name: str, values: NDArray[Any], *, is_named: bool = True) -> "TableColumn":
        """Create a numeric column, with class ids if it holds few distinct integers.

        Args:
            name: Column name.
            values: (row_count,) array of any real dtype.
            is_named: Whether `name` comes from the file.
        """
        is_finite = np.isfinite(values)
        class_ids = None
        sample = values[is_finite][: 4 * MAX_CLASS_COUNT]
        if np.all(sample == np.round(sample)) and len(np.unique(sample)) <= MAX_CLASS_COUNT:
            distinct_values = np.unique(values[is_finite])
            if len(distinct_values) <= MAX_CLASS_COUNT:
                class_ids = np.where(is_finite, np.searchsorted(distinct_values, values), -1).astype(np.int16)
        return cls(name, values, class_ids, is_named)


@dataclass(frozen=True, eq=False)
class RawTable:
    """The unparsed cells of a text file, and the format needed to write them back unchanged.

    Attributes:
        header: Header cells, or None if the file has no header.
        cells: (row_count, column_count) strings.
        line_numbers: (row_count,) 1-based line on which each row starts.
        separator: Cell separator.
        encoding: Python codec name.
        line_terminator: LF or CRLF.
    """

    header: Sequence[str] | None
    cells: "pl.DataFrame"
    line_numbers: IntArray
    separator: str
    encoding: str
    line_terminator: str


@dataclass(frozen=True, eq=False)
class Table:
    """Parsed columns of equal length.

    Attributes:
        path: Source file, or the default output name of a generated table.
        columns: Columns in file order.
        row_count: Number of data rows.
        raw_table: Unparsed cells, if the source is a text file.
        notes: Messages for the user about skipped lines and the detected header.
        summary_rows: Indices of rows that aggregate the others. Their values are set to NaN.
    """

    path: Path
    columns: Sequence[TableColumn]
    row_count: int
    raw_table: RawTable | None = None
    notes: Sequence[str] = ()
    summary_rows: Sequence[int] = ()

    @classmethod
    def from_arrays(cls, name: str, arrays: dict[str, NDArray[Any]]) -> "Table":
        """Create a table of numeric columns.

        Args:
            name: Becomes `path`.
            arrays: (row_count,) values by column name.
        """
        columns = [TableColumn.from_values(column_name, values) for column_name, values in arrays.items()]
        return cls(Path(name), columns, len(next(iter(arrays.values()))))

    def find(self, name: str) -> int:
        """Return the 0-based index of a column.

        Args:
            name: Matched exactly, then case-insensitively, then as a 1-based column number.

        Raises:
            InputError: If no column matches.
        """
        names = [column.name for column in self.columns]
        for query, candidates in (
            (name.strip(), names),
            (name.strip().casefold(), [column_name.casefold() for column_name in names]),
            (name.strip(), [str(index + 1) for index in range(len(names))]),
        ):
            if query in candidates:
                return candidates.index(query)
        raise InputError(f"{self.path}: there is no column {name!r}, only {format_name_list(names)}")

    def format_row_location(self, row_index: int) -> str:
        """Return "line N" for a text file and "row N" otherwise, with N from 1.

        Args:
            row_index: 0-based data row.
        """
        return f"line {self.raw_table.line_numbers[row_index]}" if self.raw_table else f"row {row_index + 1}"

    def format_cell(self, row_index: int, column_index: int) -> str:
        """Return a cell as a single line of text.

        Args:
            row_index: 0-based data row.
            column_index: 0-based column.
        """
        if self.raw_table:
            return " ".join(str(self.raw_table.cells[row_index, column_index]).split())
        values = self.columns[column_index].values
        assert values is not None
        return f"{values[row_index]:.6g}"


def format_name_list(names: Sequence[str]) -> str:
    """Join names with commas.

    Args:
        names: The first `MAX_LISTED_NAMES` are listed and the rest are counted.
    """
    omitted_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + f" and {omitted_count:,} more" * (omitted_count > 0)
