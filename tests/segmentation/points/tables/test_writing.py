"""A labelled table keeps the cells and the encoding of its source."""

import csv
import io

import numpy as np
import pytest

from segmentation.points.tables.writing import write_labelled
from tests.support.point_tables import POINT_CELLS, POINTS, format_csv, load_dataset, use_decimal_comma


@pytest.mark.parametrize("row_index", [0, 5, 12])
@pytest.mark.parametrize(
    ("line", "message"),
    [("3.5,", "an empty cell in y"), ("about 3,2.5", "'about 3' in x"), ("absent,<LOD", "'absent' in x")],
)
def test_write_labelled_table_keeps_excluded_row(tmp_path, row_index, line, message):
    lines = format_csv().splitlines()
    lines.insert(row_index + 1, line)
    dataset = load_dataset(tmp_path, "\n".join(lines))
    assert np.array_equal(dataset.points, POINTS)
    assert f"line {row_index + 2} has {message}" in dataset.gaps()
    write_labelled(tmp_path / "out.csv", dataset, {"label": np.zeros(len(POINTS), int)})
    expected = ["x,y,label", *(row + ("," if row == line else ",0") for row in lines[1:])]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_write_labelled_table_preserves_cells(tmp_path, encoding):
    notes = ["007", " José ", 'a;"b"', "two\r\nlines", "", "=1+1"] * 2
    rows = [
        ["Größe", "año", "label"],
        *([*map(use_decimal_comma, row), note] for row, note in zip(POINT_CELLS, notes, strict=True)),
    ]
    csv.writer(source := io.StringIO(), delimiter=";").writerows(rows)
    dataset = load_dataset(tmp_path, source.getvalue().encode(encoding))
    assert dataset.feature_names == ["Größe", "año"]
    write_labelled(tmp_path / "out.csv", dataset, {"label": np.arange(12) - 1})
    labelled = [[*row, label] for row, label in zip(rows, ["label_2", *range(-1, 11)], strict=True)]
    csv.writer(expected := io.StringIO(), delimiter=";").writerows(labelled)
    assert (tmp_path / "out.csv").read_bytes() == expected.getvalue().encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "word"), [("utf-8", "é"), ("cp1251", "Москва"), ("cp932", "東京、大阪")]
)
def test_write_labelled_table_preserves_bytes_of_any_code_page(tmp_path, encoding, word):
    content = format_csv(header=("name", "x", "y"), edit_row=lambda index, cells: [word, *cells]).encode(
        encoding
    )
    dataset = load_dataset(tmp_path, content)
    assert np.array_equal(dataset.points, POINTS)
    write_labelled(tmp_path / "out.csv", dataset, {"label": np.zeros(12, int)})
    assert (tmp_path / "out.csv").read_bytes().splitlines()[1:] == [
        line + b",0" for line in content.splitlines()[1:]
    ]


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "i2"])
def test_write_labelled_table_preserves_array_values(tmp_path, dtype):
    np.save(stream := io.BytesIO(), array := POINTS.astype(dtype))
    dataset = load_dataset(tmp_path, stream.getvalue(), "points.NPY")
    write_labelled(tmp_path / "out.tsv", dataset, {"label": np.arange(12)})
    written = np.loadtxt(tmp_path / "out.tsv", delimiter="\t", skiprows=1)
    assert np.array_equal(written[:, :2].astype(dtype), array)
    assert np.array_equal(written[:, 2], np.arange(12))
