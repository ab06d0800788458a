"""Small tables and datasets for the tests of `segmentation.points`."""

import numpy as np

from segmentation.points.dataset import Dataset
from segmentation.points.sample_tables import generate_table
from segmentation.points.tables.column_roles import suggest_roles
from segmentation.points.tables.reading import read_table

POINTS = np.random.default_rng(0).normal(0, 900, (12, 2)).round(2)
POINT_CELLS = [[f"{value:.2f}" for value in point] for point in POINTS]


def format_csv(
    separator=",", header=("x", "y"), format_cell=str, edit_row=lambda index, cells: cells, end="\n"
):
    """Return `POINTS` as delimited text.

    Args:
        separator: Cell separator.
        header: Column names, or None for no header.
        format_cell: Rewrites the text of one number.
        edit_row: Maps a row's index and cells to the cells that are written.
        end: Line terminator.
    """
    rows = [edit_row(index, [format_cell(cell) for cell in cells]) for index, cells in enumerate(POINT_CELLS)]
    return "".join(separator.join(row) + end for row in [header] * bool(header) + rows)


def use_decimal_comma(cell):
    return cell.replace(".", ",")


def load_dataset(directory, content, name="table.csv", **options):
    """Write a file, read it back, and return the unstandardised dataset of its suggested columns.

    Args:
        directory: Where the file is written.
        content: Text or bytes.
        name: File name.
        **options: Passed to `read_table`.
    """
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_table(path, **options)
    roles = suggest_roles(table)
    return Dataset.of(table, roles.feature_indices, roles.truth_index, standardise=False)


def generate_dataset(shape_name, point_count):
    """Return a generated shape with its ground-truth labels.

    Args:
        shape_name: Key of `CLUSTERED_SHAPES`.
        point_count: Number of points.
    """
    return Dataset.of(generate_table(shape_name, point_count), [0, 1], 2)
