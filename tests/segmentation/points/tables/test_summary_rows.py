"""Rows of totals and statistics are excluded from the points."""

import numpy as np
import pytest

from tests.support.point_tables import POINTS, format_csv, load_dataset


@pytest.mark.parametrize("name", ["Total", "Alles"])
def test_summary_rows_include_trailing_sums(tmp_path, name):
    content = format_csv(header=("name", "x", "y"), edit_row=lambda index, cells: [f"p{index}", *cells])
    dataset = load_dataset(tmp_path, content + "{},{:.2f},{:.2f}\n".format(name, *POINTS.sum(axis=0)))
    assert np.array_equal(dataset.points, POINTS)
    assert "line 14 is a summary row" in dataset.gaps()


@pytest.mark.parametrize("has_statistics", [False, True])
def test_summary_rows_require_matching_values(tmp_path, has_statistics):
    rows = [[f"p{index}", *point] for index, point in enumerate(POINTS)]
    if has_statistics:
        rows.insert(4, ["Subtotal", *POINTS[:4].sum(axis=0)])
        rows.insert(0, ["Total", *POINTS.sum(axis=0)])
        rows += [["Avg", *POINTS.mean(axis=0)], ["Max", *POINTS.max(axis=0)]]
    else:
        rows[4][0], rows[10][0], rows[11][0] = "Max", "Somme", "Average"
    dataset = load_dataset(
        tmp_path, "name,x,y\n" + "".join("{},{:.2f},{:.2f}\n".format(*row) for row in rows)
    )
    assert np.array_equal(dataset.points, POINTS)
