"""Writing tables as CSV."""

import csv
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.io.files import write_bytes

Columns = dict[str, NDArray[Any]]
"""A table: (N,) arrays by column name. Text columns have dtype object."""

# A spreadsheet evaluates a cell that starts with one of these as a formula.
FORMULA_PREFIXES = "=", "+", "-", "@", "\t", "\r"


def format_table(columns: Columns, *, decimals: int = 2, min_digits: int = 0, separator: str = ",") -> str:
    """Return a table as CSV text with a header row. NaN becomes an empty cell.

    Args:
        columns: (N,) arrays by column name.
        decimals: The number of decimal places to which floats are rounded.
        min_digits: If positive, a float gets more decimal places until it has this many significant digits.
        separator: The character between cells.
    """
    text = io.StringIO()
    cells_by_column = (_format_cells(values, decimals, min_digits) for values in columns.values())
    csv.writer(text, delimiter=separator).writerows([list(columns), *zip(*cells_by_column, strict=True)])
    return text.getvalue()


def write_table(path: Path, columns: Columns, *, decimals: int = 2, min_digits: int = 0) -> None:
    """Write a table as a CSV file, atomically.

    Args:
        path: The destination.
        columns: (N,) arrays by column name.
        decimals: The number of decimal places to which floats are rounded.
        min_digits: If positive, a float gets more decimal places until it has this many significant digits.
    """
    text = format_table(columns, decimals=decimals, min_digits=min_digits)
    # Without a byte-order mark, Excel decodes non-ASCII text with the system code page.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    write_bytes(path, text.encode(encoding, "backslashreplace"))


def unescape_formula(text: str) -> str:
    """Remove the apostrophe with which `format_table` escapes text that resembles a formula.

    Args:
        text: The content of one cell.
    """
    return text.removeprefix("'") if text[1:].startswith(FORMULA_PREFIXES) else text


def _format_cells(values: NDArray[Any], decimals: int, min_digits: int) -> list[Any]:
    if values.dtype.kind == "O":
        return ["'" + text if text.startswith(FORMULA_PREFIXES) else text for text in values]
    if values.dtype.kind == "f" and min_digits:
        # From this magnitude on, `decimals` places give at least `min_digits` digits.
        limit = 10.0 ** (min_digits - decimals - 1)
        return [
            None
            if math.isnan(value)
            else round(value, decimals)
            if abs(value) >= limit
            else float(f"{value:z.{min_digits}g}")
            for value in values.tolist()
        ]
    if values.dtype.kind == "f":  # Adding 0.0 converts -0.0 to 0.0.
        values = np.where(np.isnan(values), np.array(None), values.astype(float).round(decimals) + 0.0)
    return list(values.tolist())
