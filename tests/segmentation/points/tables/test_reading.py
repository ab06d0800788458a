"""Tables in common real-world formats give the values of a clean one, or an error that names the cause."""

import io
import threading

import numpy as np
import pytest

from segmentation import CancelledError, InputError
from segmentation.base.bands import Monitor
from tests.support.point_tables import POINT_CELLS, POINTS, format_csv, load_dataset, use_decimal_comma


def format_grouped(cell, group_mark, decimal_mark):
    return f"{float(cell):,.2f}".translate({ord(","): group_mark, ord("."): decimal_mark})


EQUIVALENT_TABLES = {
    "clean": format_csv(),
    "tabs": format_csv("\t"),
    "bars": format_csv("|"),
    "aligned by spaces": format_csv("   ", edit_row=lambda _, cells: ["", *cells], header=("", "x", "y")),
    "numpy's header": "# " + format_csv(" "),
    "decimal commas": format_csv(";", format_cell=use_decimal_comma),
    "decimal commas and tabs": format_csv("\t", format_cell=use_decimal_comma),
    "quoted decimal commas": format_csv(format_cell=lambda cell: f'"{use_decimal_comma(cell)}"'),
    "thousands points": format_csv(";", format_cell=lambda cell: format_grouped(cell, ".", ",")),
    "thousands spaces": format_csv(";", format_cell=lambda cell: format_grouped(cell, "\u202f", ",")),
    "thousands commas": format_csv(format_cell=lambda cell: f'"{format_grouped(cell, ",", ".")}"'),
    "one cell with the other mark": format_csv(
        ";", format_cell=lambda cell: cell if cell == POINT_CELLS[3][0] else use_decimal_comma(cell)
    ),
    "typographic minus": format_csv(format_cell=lambda cell: cell.replace("-", "\u2212")),
    "accountants' brackets": format_csv(format_cell=lambda cell: f"({cell[1:]})" if "-" in cell else cell),
    "units": format_csv(format_cell=lambda cell: f"{cell} kg"),
    "euros": format_csv(";", format_cell=lambda cell: f"{use_decimal_comma(cell)}\u00a0€").encode("cp1252"),
    "dollars": format_csv(format_cell=lambda cell: f"${cell}".replace("$-", "-$")),
    "byte-order mark": format_csv(end="\r\n").encode("utf-8-sig"),
    "utf-16": format_csv("\t", end="\r\n").encode("utf-16"),
    "old line ends": format_csv(end="\r"),
    "spaces after separators": format_csv(", "),
    "trailing separators": format_csv(end=",\n"),
    "empty rows": format_csv(end="\n,\n\n"),
    "title": "Survey, 2024\n\n" + format_csv(),
    "wordy title": "Results of the survey, final version, do not edit\n" + format_csv(),
    "numbers in a text": format_csv(
        ";",
        header=("address", "x", "y"),
        edit_row=lambda index, cells: [f"Main St,{10**14 + index},Town", *cells],
    ),
    "padded title": "Survey;\n;\n" + format_csv(";", format_cell=use_decimal_comma),
    "details above": "Operator:,Ann\nSamples:,12\n\n" + format_csv(),
    "separator hint": "sep=;\n" + format_csv(";"),
    "text and ids": format_csv(
        header=("ID", "name", "x", "y"),
        edit_row=lambda index, cells: [str(7 * index + 100), f'"Room {index}, b;c"', *cells],
    ),
    "inches in text": format_csv(
        header=("disk", "x", "y"), edit_row=lambda index, cells: [f'a {index}" one', *cells]
    ),
    "pandas' index": format_csv(header=("", "x", "y"), edit_row=lambda index, cells: [str(index), *cells]),
    "R's row names": format_csv(" ", edit_row=lambda index, cells: [f'"{index + 1}"', *cells]),
    "dates": format_csv(
        header=("when", "x", "y"), edit_row=lambda index, cells: [f"{index + 1:02}.03.2024 10:00", *cells]
    ),
    "days and months": format_csv(
        header=("day", "x", "y"), edit_row=lambda index, cells: [f"{index + 1}-Jan", *cells]
    ),
    "a spreadsheet's times": format_csv(
        header=("Date", "x", "y"), edit_row=lambda index, cells: [f"4500{index}.37", *cells]
    ),
    "addresses": format_csv(
        header=("at", "x", "y"), edit_row=lambda index, cells: [f"{index * index} Main St", *cells]
    ),
    "details without colons": "Operator,Ann\nPlace,Rome\n\n" + format_csv(),
    "details as wide as the table": "Station,Oslo\n" + format_csv(),
    "units like months": format_csv(format_cell=lambda cell: f"{cell} marks"),
    "ids in one word": format_csv(
        header=("storeid", "x", "y"), edit_row=lambda index, cells: [str(index * index), *cells]
    ),
    "constant column": format_csv(header=("x", "y", "year"), edit_row=lambda _, cells: [*cells, "2024"]),
    "a remark in one row": format_csv(
        header=("x", "y", "remark"), edit_row=lambda index, cells: cells + ["odd"] * (index == 4)
    ),
}


@pytest.mark.parametrize("name", EQUIVALENT_TABLES)
def test_read_table_gives_same_points_for_equivalent_formats(tmp_path, name):
    dataset = load_dataset(tmp_path, EQUIVALENT_TABLES[name])
    assert dataset.feature_names == ["x", "y"]
    assert np.array_equal(dataset.points, POINTS)
    assert not dataset.gaps()


@pytest.mark.parametrize(
    "content",
    [
        format_csv(header=None),
        format_csv(";", header=None, format_cell=use_decimal_comma),
        format_csv(" ", header=None),
        "My points\n" + format_csv(header=None),
        format_csv(header=None, edit_row=lambda index, cells: [f"p{index}", *cells]),
        format_csv(header=None, edit_row=lambda index, cells: [*cells, str(index % 2)]),
        format_csv(header=("0", "1")),
        format_csv(header=("2019", "2020")),
        format_csv(header=("country", "2019", "2020"), edit_row=lambda index, cells: [f"c{index}", *cells]),
    ],
)
def test_read_table_detects_missing_or_numeric_header(tmp_path, content):
    assert np.array_equal(load_dataset(tmp_path, content).points, POINTS)


def test_read_table_obeys_header_override(tmp_path):
    assert len(load_dataset(tmp_path, format_csv(header=None), header=True).points) == len(POINTS) - 1
    assert len(load_dataset(tmp_path, format_csv(header=("0", "1")), header=False).points) == len(POINTS) + 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,25\n3\n", [[1.5], [2.25], [3]]),
        ("1,5\n2,05\n", [[1.5], [2.05]]),
        ("id;a\n1;5.092\n2;3.511\n", [[5.092], [3.511]]),
        (
            "n,{}\na,{}\nb,{}\n".format(
                ",".join(f"{400.5 + 9.9 * index:.1f}" for index in range(8)),
                ",".join("12" * 4),
                ",".join("21" * 4),
            ),
            [[1, 2] * 4, [2, 1] * 4],
        ),
        ("1,5\n2,25\n3,7\n", [[1, 5], [2, 25], [3, 7]]),
        ("a,b\n1,234\n2,345\n", [[1, 234], [2, 345]]),
        ("a;b\n1.234;0,5\n950;1,5\n", [[1234, 0.5], [950, 1.5]]),
        ("a;b\n1.234;2.000\n3.456;4.100\n", [[1.234, 2], [3.456, 4.1]]),
        ('a,b\n"45,000",1.5\n950,2.5\n', [[45000, 1.5], [950, 2.5]]),
        ("a\n1.234\n2.345\n3.456\n10\n".replace("\n", "\tx\n"), [[1.234], [2.345], [3.456], [10]]),
        ("a;b\n1,5E-3;10 %\n2E2;12,5 %\n", [[0.0015, 10], [200, 12.5]]),
    ],
)
def test_read_table_infers_decimal_mark(tmp_path, content, expected):
    assert load_dataset(tmp_path, content).points.tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n,,\n", "empty"),
        ("x,y\n", "no rows"),
        ("a,b\nred,green\nblue,pink\n", "no column holds numbers"),
        ("a;b\n1.234;5\n950;7\n", r"in 'a', 1\.234 could have a decimal mark or a thousands"),
        ("a\tb\n1.234\t5\n950\t7\n", "thousands"),
        ("a;b\n1,234;5\n950;7\n", "thousands"),
        pytest.param(format_csv() + "1," + "2" * 200_000, "line 14 has a cell that is too long", id="long"),
        (format_csv(format_cell=use_decimal_comma), "the header has 2 cells but the rows have 4"),
        (format_csv() + "1,2,3\n", "line 14 has 3 cells"),
        (format_csv() + '"1,2\n3,4\n', "line 14 has a quotation mark"),
        ("x,y\n1,2\n", "two rows"),
        (format_csv() + "1e200,1\n", "1e200 on line 14 is beyond"),
        (bytes(range(256)) * 20, "not a text file|no column holds numbers"),
    ],
)
def test_read_table_reports_cause_of_malformed_text(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*({message})"):
        load_dataset(tmp_path, content)


@pytest.mark.parametrize("cells", [("1.8K", "650", "5K"), ("37%", "0.58", "49%"), ("$23", "¥11", "$50")])
def test_read_table_excludes_value_on_another_scale(tmp_path, cells):
    dataset = load_dataset(
        tmp_path, "a,b\n" + "".join(f"{cell},{index}.5\n" for index, cell in enumerate(cells))
    )
    assert f"line 3 has {cells[1]!r}" in dataset.gaps()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 3, 4)), "shape"),
        (np.zeros((0, 3)), "no rows"),
        (np.array([{}, {}]), "Python objects"),
        (np.array(["a", "b"]), "real numbers"),
        (np.zeros((2, 10_001)), "10,000 columns"),
    ],
)
def test_read_table_rejects_unsupported_array(tmp_path, array, message):
    np.save(stream := io.BytesIO(), array)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path, stream.getvalue(), "points.npy")


def test_read_table_can_be_cancelled(tmp_path):
    cancel_event = threading.Event()
    cancel_event.set()
    with pytest.raises(CancelledError):
        load_dataset(tmp_path, format_csv(), monitor=Monitor(cancel=cancel_event))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Größe", "Temp (°C)"]),
        ("cp1252", ["µm", "année"]),
        ("cp1250", ["długość", "szerokość"]),
        ("cp1251", ["вес", "рост"]),
        ("cp1253", ["βάρος", "ύψος"]),
        ("cp932", ["身長", "体重"]),
        ("cp949", ["온도", "압력"]),
        ("gbk", ["温度", "压力"]),
        ("mac_roman", ["länge", "größe"]),
        ("utf-16-le", ["länge", "рост"]),
        ("utf-16-be", ["length", "width"]),
    ],
)
def test_read_table_decodes_column_names(tmp_path, encoding, names):
    assert load_dataset(tmp_path, format_csv(header=names).encode(encoding)).feature_names == names


def test_read_table_skips_numeric_details_above_narrow_header(tmp_path):
    rows = "".join(f"s{index},{index / 4}\n" for index in range(16))
    dataset = load_dataset(tmp_path, f"Samples,16\nYear,2024\nname,value\n{rows}")
    assert dataset.feature_names == ["value"]
    assert dataset.points[:, 0].tolist() == [index / 4 for index in range(16)]


def test_read_table_refuses_too_many_rows_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr("segmentation.points.tables.reading.MAX_ROW_COUNT", 5)
    monkeypatch.delattr("segmentation.points.tables.reading.detect_layout")
    with pytest.raises(InputError, match="up to 5 rows"):
        load_dataset(tmp_path, format_csv())
