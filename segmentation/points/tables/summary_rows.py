"""Detection of rows that aggregate the others, such as totals, subtotals and means."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from segmentation.base.arrays import Float64Array, IntArray, Mask
from segmentation.points.tables.table import RawTable, TableColumn

_TOTAL_PATTERN = r"(grand |sub-?)?(totals?|totale|totaal|gesamt|summe|sum)"
_STATISTIC_PATTERN = (
    r"somme|suma|mean|average|avg|mittelwert|moyenne|median|min(imum)?|max(imum)?|count|"
    r"sd|st(d|d?\.? ?dev)|standard deviation"
)
# A row named as a total within this many rows of the end is accepted even if its sums are stale.
FOOTER_ROW_COUNT = 8
# Statistics in a file are rounded, so they are compared with this tolerance.
RELATIVE_TOLERANCE = 0.02


def find_summary_rows(raw_table: RawTable, columns: Sequence[TableColumn]) -> list[int]:
    """Return the indices of the summary rows.

    A row's name is checked against its values, because "Average" may be a rating and "Somme" a location.

    Args:
        raw_table: Unparsed cells, searched for names such as "Total".
        columns: The parsed columns of `raw_table`.
    """
    row_count = len(raw_table.line_numbers)
    numeric_columns = [column.values for column in columns if column.values is not None]
    candidate_rows = _find_rows_named(raw_table, columns, f"{_TOTAL_PATTERN}|{_STATISTIC_PATTERN}")
    if not (len(candidate_rows) and numeric_columns) or 2 * len(candidate_rows) > row_count:
        return [row_count - 1] if _ends_with_sums(numeric_columns) else []
    filled_counts = np.sum([np.isfinite(values[candidate_rows]) for values in numeric_columns], axis=0)
    match_counts = np.sum([_match_statistics(values, candidate_rows) for values in numeric_columns], axis=0)
    is_summary = 2 * match_counts.max(axis=1) > filled_counts
    total_rows = _find_rows_named(raw_table, columns, _TOTAL_PATTERN)
    if len(total_rows) == 1 and total_rows[0] >= max(row_count - FOOTER_ROW_COUNT, 1):
        is_summary |= candidate_rows >= total_rows[0]
    return list(candidate_rows[is_summary].tolist())


def _find_rows_named(raw_table: RawTable, columns: Sequence[TableColumn], pattern: str) -> IntArray:
    matches = [
        raw_table.cells[:, index].str.contains(rf"(?i)^\s*({pattern}):?\s*$")
        for index, column in enumerate(columns)
        if column.values is None or np.isnan(column.values).any()
    ]
    return np.flatnonzero(pl.select(pl.any_horizontal(False, *matches)).to_series().to_numpy())


def _match_statistics(values: Float64Array, candidate_rows: IntArray) -> Mask:
    """Return (candidate_count, statistic_count): whether a candidate equals a statistic of the other rows."""
    other_values = values.copy()
    other_values[candidate_rows] = np.nan
    candidates = values[candidate_rows]
    finite = other_values[np.isfinite(other_values)]
    finite = finite if len(finite) > 1 else np.full(2, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        subtotals = np.diff(np.nancumsum(other_values)[candidate_rows], prepend=0)
        rounded = finite.sum(), finite.mean(), np.median(finite), finite.std(), finite.std(ddof=1), subtotals
        exact = finite.min(), finite.max(), len(finite)
        absolute_tolerance = np.nan_to_num(finite.std() / 100)
        return np.column_stack(
            [
                *(np.isclose(candidates, value, RELATIVE_TOLERANCE, absolute_tolerance) for value in rounded),
                *(candidates == value for value in exact),
            ]
        )


def _ends_with_sums(numeric_columns: Sequence[Float64Array]) -> bool:
    """Return whether every filled cell of the last row is the sum of its column."""
    filled_columns = [values for values in numeric_columns if np.isfinite(values[-1])]
    return any(np.count_nonzero(values) > FOOTER_ROW_COUNT for values in filled_columns) and all(
        np.isclose(np.sum(values[:-1], where=np.isfinite(values[:-1])), values[-1], 1e-4, 0)
        for values in filled_columns
    )
