"""Reading of CSV, TSV and NPY files into a `Table`."""

import array
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import chardet
import numpy as np
import polars as pl

from segmentation.base.arrays import IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.io.files import PathLike, open_input, wrap_file_errors
from segmentation.points.tables.layout import Row, TableLayout, detect_layout, iterate_rows
from segmentation.points.tables.number_parsing import (
    infer_column_unit,
    infer_decimal_mark,
    parse_numbers,
    parse_unit,
)
from segmentation.points.tables.summary_rows import find_summary_rows
from segmentation.points.tables.table import MAX_CLASS_COUNT, RawTable, Table, TableColumn

MAX_FILE_BYTES = 2**30
MAX_ROW_COUNT = 20_000_000
MAX_COLUMN_COUNT = 10_000
WORKBOOK_SUFFIXES = ".xlsx", ".xls", ".xlsm", ".ods", ".numbers"
# The encodings that spreadsheets write. Any bytes decode as Latin-1, so other tables still round-trip.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "latin-1", "mac_roman"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", *(f"cp{number}" for number in range(1250, 1258))),
)
# Numbers are most of a table, and would outweigh the few words that identify its code page.
NUMBER_PATTERN = re.compile(rb"[-.\d]{2,}")
# Added to the confidence in the commonest code page, which decides when there are very few words.
ENCODING_PRIORS = {"Windows-1252": 0.005}
# Number of cells split per batch, which bounds memory and lets other threads run.
BATCH_CELL_COUNT = 20_000
# Approximate number of cells sampled to infer column types: per column, and over all columns.
TYPE_SAMPLE_CELLS_PER_COLUMN = 400
TYPE_SAMPLE_CELLS_PER_TABLE = 20_000


def read_table(path: PathLike, *, header: bool | None = None, monitor: Monitor = NULL_MONITOR) -> Table:
    """Read a table, detecting the encoding, separator and number format of a text file.

    Args:
        path: CSV, TSV or NPY file.
        header: Whether a row of a text file names the columns. None detects it.
        monitor: Receives progress, and can cancel.

    Raises:
        InputError: If the file is unreadable, malformed or too large. The message starts with `path`.
    """
    path = Path(path)
    with open_input(path) as stream:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise InputError(f"{path.suffix} workbooks are not supported; save the sheet as CSV")
        if (byte_count := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"the file size must be at most {MAX_FILE_BYTES // 2**30} GiB, got {byte_count:,} bytes"
            )
        if path.suffix.lower() == ".npy":
            return _read_npy_table(path, stream)
        content = stream.read()
        _check_table_size(content.count(b"\n") or 1, 1)
        encoding = _detect_encoding(content)
        text = content.decode(encoding)
        del content
        layout = detect_layout(text, header)
    try:
        return _parse_text_table(path, text, encoding, layout, monitor)
    except InputError as error:
        # Wrapping the parsing itself would report a cancellation as a damaged file.
        with wrap_file_errors(path):
            raise error from None


def _detect_encoding(content: bytes) -> str:
    candidates = chardet.detect_all(
        content if content.isascii() else NUMBER_PATTERN.sub(b"", content),
        ignore_threshold=True,
        max_bytes=MAX_FILE_BYTES,
        include_encodings=ENCODINGS,
        prefer_superset=True,
    )
    best = max(
        candidates, key=lambda item: item["confidence"] + ENCODING_PRIORS.get(item["encoding"] or "", 0)
    )
    if best["encoding"] is None:
        raise InputError("this is not a text file; save the table as CSV")
    return best["encoding"]


def _check_table_size(row_count: int, column_count: int) -> None:
    if not (row_count and column_count):
        raise InputError("the table has no rows")
    if row_count > MAX_ROW_COUNT:
        raise InputError(f"a table may have up to {MAX_ROW_COUNT:,} rows, got at least {row_count:,}")
    if column_count > MAX_COLUMN_COUNT:
        raise InputError(f"a table may have up to {MAX_COLUMN_COUNT:,} columns, got {column_count:,}")


def _read_npy_table(path: Path, stream: io.BufferedReader) -> Table:
    try:
        content = np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "pickle" in str(error):
            raise InputError("the array must hold real numbers, not Python objects") from None
        raise
    field_names = content.dtype.names
    if content.ndim not in ((1,) if field_names else (1, 2)):
        raise InputError(f"the array must have one row per point, got shape {content.shape}")
    row_count = len(content)
    _check_table_size(row_count, len(field_names) if field_names else content.size // max(row_count, 1))
    arrays = (
        [content[name] for name in field_names] if field_names else list(content.reshape(row_count, -1).T)
    )
    if unsupported := [values for values in arrays if values.dtype.kind not in "biuf" or values.ndim > 1]:
        raise InputError(f"the array must hold real numbers, not {unsupported[0].dtype}")
    columns = []
    for name, values in zip(_build_column_names(field_names or [], len(arrays)), arrays, strict=True):
        # Booleans, and float types that polars lacks, are converted to the nearest supported type.
        dtype = {"b": "u1", "f": "f4" if values.itemsize <= 4 else "f8"}.get(values.dtype.kind)
        native_values = values.astype(dtype or values.dtype.newbyteorder("="))
        columns.append(TableColumn.from_values(name, native_values, is_named=bool(field_names)))
    return Table(path, columns, row_count)


def _parse_text_table(path: Path, text: str, encoding: str, layout: TableLayout, monitor: Monitor) -> Table:
    rows = iterate_rows(text, layout.separator, layout.skip_initial_space, strict=True)
    leading_lines = [line_number for line_number, _ in itertools.islice(rows, layout.leading_row_count)]
    line_count = max(text.count("\n"), 1) if "\n" in text else text.count("\r") + 1
    cells, line_numbers = _collect_cells(rows, layout, line_count, monitor.create_subrange(0, 0.7))
    header = [*(layout.header or []), *[""] * layout.column_count][: layout.column_count]
    # A trailing separator on every row produces a column with no name and no values.
    while not header[-1].strip() and (cells[:, -1].str.strip_chars() == "").all():
        header = header[:-1]
        cells = cells[:, :-1]
    line_terminator = "\r\n" if "\r\n" in text[:100_000] else "\n"
    raw_table = RawTable(
        header if layout.header else None, cells, line_numbers, layout.separator, encoding, line_terminator
    )
    columns = _parse_columns(raw_table, header, monitor.create_subrange(0.7, 1))
    notes = []
    if skipped_lines := leading_lines[: -1 if layout.header else None]:
        skipped_count = format_count(len(skipped_lines), "line")
        notes.append(f"Skipped {skipped_count} above the table, up to line {skipped_lines[-1]}.")
    if layout.header and sum(parse_unit(name) == "" for name in header) > 1:
        notes.append(f"Used the numbers on line {leading_lines[-1]} as column names.")
    elif not layout.header:
        notes.append(f"Found no header, so line {line_numbers[0]} is the first row of data.")
    summary_rows = find_summary_rows(raw_table, columns)
    for index, column in enumerate(columns if summary_rows else []):
        if column.values is not None:
            column.values[summary_rows] = np.nan
            columns[index] = TableColumn.from_values(column.name, column.values, is_named=column.is_named)
    return Table(path, columns, len(line_numbers), raw_table, notes, summary_rows)


def _collect_cells(
    rows: Iterator[tuple[int, Row]], layout: TableLayout, line_count: int, monitor: Monitor
) -> tuple[pl.DataFrame, IntArray]:
    """Return the cells as string columns, and the line number of each row."""
    column_count = layout.column_count
    batch_row_count = max(BATCH_CELL_COUNT // column_count, 1)
    batches: list[pl.Series] = []
    line_numbers = array.array("i")
    while not batches or len(batches[-1]):
        cells: Row = []
        for line_number, row in itertools.islice(rows, batch_row_count):
            line_numbers.append(line_number)
            cells += row if len(row) == column_count else _resize_row(line_number, row, layout)
        if not line_numbers:
            raise InputError("there are no rows below the header")
        _check_table_size(len(line_numbers), column_count)
        batches.append(pl.Series(cells, dtype=pl.String))
        monitor.report_progress(min(line_numbers[-1] / line_count, 1))
    flat_cells = pl.concat(batches, rechunk=True)
    columns = {str(index): flat_cells.gather_every(column_count, index) for index in range(column_count)}
    return pl.DataFrame(columns), np.array(line_numbers)


def _resize_row(line_number: int, row: Row, layout: TableLayout) -> Row:
    """Pad or trim `row` to the column count. Non-empty extra cells mean that the row is misaligned."""
    column_count = layout.column_count
    if "".join(row[column_count:]).strip():
        if row[0].startswith("#"):
            return [layout.separator.join(row), *[""] * (column_count - 1)]
        raise InputError(
            f"line {line_number} has {len(row)} cells but the table has "
            f"{format_count(column_count, 'column')}; "
            f"put any cell that contains {layout.separator!r} in quotes"
        )
    return row[:column_count] + [""] * (column_count - len(row))


def _parse_columns(raw_table: RawTable, header: Sequence[str], monitor: Monitor) -> list[TableColumn]:
    cells = raw_table.cells
    sample_size = max(min(TYPE_SAMPLE_CELLS_PER_COLUMN, TYPE_SAMPLE_CELLS_PER_TABLE // cells.width), 10)
    samples = []
    for column in cells:
        filled_cells = column.filter(column != "")
        samples.append(filled_cells.gather_every(len(filled_cells) // sample_size | 1).to_list())
    units = [infer_column_unit(sample) for sample in samples]
    measurement_samples = [
        sample
        for sample, unit in zip(samples, units, strict=True)
        if unit is not None and not _are_identifiers(sample)
    ]
    decimal_mark = infer_decimal_mark(itertools.chain(*measurement_samples), raw_table.separator)
    columns = []
    for index, (name, unit) in enumerate(zip(_build_column_names(header, len(header)), units, strict=True)):
        is_named = bool(header[index].strip())
        if unit is None:
            columns.append(TableColumn(name, None, _encode_classes(cells[:, index]), is_named))
        else:
            try:
                values = parse_numbers(cells[:, index], unit, raw_table.separator, decimal_mark)
            except InputError as error:
                raise InputError(f"in {name!r}, {error}") from None
            columns.append(TableColumn.from_values(name, values, is_named=is_named))
        monitor.report_progress((index + 1) / len(units))
    return columns


def _are_identifiers(cells: Sequence[str]) -> bool:
    """Return whether `cells` are row ids or class ids, which are no evidence for the decimal mark."""
    sort_keys = [(len(cell), cell) for cell in cells]
    return all(map(str.isdecimal, cells)) and (max(sort_keys)[0] == 1 or sort_keys == sorted(sort_keys))


def _encode_classes(cells: pl.Series) -> IntArray | None:
    """Return int16 class ids of a text column, ignoring case and padding, or None if there are too many."""
    distinct_cells = cells.unique()
    if len(distinct_cells) > MAX_CLASS_COUNT:
        return None
    names = {cell: unicodedata.normalize("NFKC", cell).strip().casefold() for cell in distinct_cells}
    ids_by_name = {name: class_id for class_id, name in enumerate(sorted(set(names.values()) - {""}))}
    ids_by_cell = {cell: ids_by_name.get(name, -1) for cell, name in names.items()}
    return cells.replace_strict(ids_by_cell, return_dtype=pl.Int16).to_numpy()


def _build_column_names(header: Sequence[str], column_count: int) -> list[str]:
    """Return `column_count` distinct single-line names."""
    names: dict[str, None] = {}
    duplicate_counts = Counter[str]()
    for column_number, cell in itertools.zip_longest(range(1, column_count + 1), header, fillvalue=""):
        printable = "".join(
            character if character.isprintable() else " " for character in unicodedata.normalize("NFC", cell)
        )
        name = " ".join(printable.split()).removeprefix("# ") or f"column {column_number}"
        while name in names:
            duplicate_counts[name] += 1
            name = f"{name} ({duplicate_counts[name] + 1})"
        names[name] = None
    return list(names)
