"""Writing of a table with its cluster labels, and of clustering scores."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from segmentation.base.arrays import IntArray
from segmentation.io.files import PathLike, check_suffix, open_atomic, write_bytes
from segmentation.points.dataset import Dataset
from segmentation.points.tables.table import Table

OUTPUT_SUFFIXES = ".csv", ".tsv", ".txt", ".npy"
BATCH_CELL_COUNT = 200_000


def write_labelled(path: PathLike, dataset: Dataset, labels: Mapping[str, IntArray]) -> None:
    """Write the table's original cells, followed by one column for each entry of `labels`.

    A row that was not clustered has an empty label. An NPY file holds only the labels, with -1 there.

    Args:
        path: Output file with one of `OUTPUT_SUFFIXES`.
        dataset: The clustered points, which give the table and the row of each point.
        labels: (point_count,) cluster labels by column name.
    """
    path = Path(path)
    table = dataset.table
    row_labels = np.full((table.row_count, len(labels)), np.nan)
    row_labels[dataset.row_indices] = np.column_stack(list(labels.values()))
    if check_suffix(path, OUTPUT_SUFFIXES) == ".npy":
        with open_atomic(path) as stream:
            integer_labels = np.nan_to_num(row_labels, nan=-1).astype(np.int32)
            np.save(stream, integer_labels[:, 0] if len(labels) == 1 else integer_labels)
        return
    raw_table = table.raw_table
    if raw_table:
        # polars writes an empty string as "" and null as an empty cell.
        cells = raw_table.cells.select(pl.all().replace("", None))
    else:
        cells = pl.DataFrame({str(index): column.values for index, column in enumerate(table.columns)})
    cells = cells.hstack(
        [
            pl.Series(name, row_labels[:, index], nan_to_null=True).cast(pl.Int32)
            for index, name in enumerate(labels)
        ]
    )
    header = [
        *(raw_table.header if raw_table and raw_table.header else [column.name for column in table.columns]),
        *(find_unused_name(name, table) for name in labels),
    ]
    header_row = pl.DataFrame(
        [pl.Series(str(index), [name or None], pl.String) for index, name in enumerate(header)]
    )
    encoder = codecs.getincrementalencoder(raw_table.encoding if raw_table else "utf_8")()
    csv_options: dict[str, Any] = {
        "separator": _choose_separator(path, table),
        "line_terminator": raw_table.line_terminator if raw_table else "\n",
    }
    with open_atomic(path) as stream:
        for batch in header_row, *cells.iter_slices(max(BATCH_CELL_COUNT // cells.width, 100)):
            stream.write(encoder.encode(batch.write_csv(include_header=False, **csv_options)))


def find_unused_name(name: str, table: Table) -> str:
    """Return the first of `name`, `name_2`, `name_3`, ... that is not a column name.

    Args:
        name: Preferred name, in lower case.
        table: Table whose column names are compared case-insensitively.
    """
    used_names = {column.name.casefold() for column in table.columns}
    candidates = name, *(f"{name}_{suffix}" for suffix in range(2, len(used_names) + 3))
    return next(candidate for candidate in candidates if candidate not in used_names)


def write_scores(path: PathLike, records: Sequence[Mapping[str, Any]]) -> None:
    """Write a table of scores.

    Args:
        path: Output .csv file.
        records: One row per method, from `ClusteringResult.to_record`.
    """
    check_suffix(Path(path), [".csv"])
    write_bytes(Path(path), pl.DataFrame(records, infer_schema_length=None).write_csv().encode())


def _choose_separator(path: Path, table: Table) -> str:
    """Return the source separator, which the user's spreadsheet expects, unless the suffix conflicts."""
    suffix = path.suffix.lower()
    if suffix == ".tsv":
        return "\t"
    source_separator = table.raw_table.separator if table.raw_table else ","
    if source_separator in ",;" or (suffix == table.path.suffix.lower() and source_separator != " "):
        return source_separator
    return "," if suffix == ".csv" else "\t"
