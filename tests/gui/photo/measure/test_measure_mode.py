"""The Measure mode of the Photo workspace, through mouse and key events."""

import csv

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from gui.photo.measure.canvas import round_down_length
from segmentation.annotations.directory_scale import read_directory_scale
from tests.support.annotated_directories import annotate_image, load_annotation, open_store, set_class_names
from tests.support.window_driver import LEFT

# The x, y, side and value of each square.
SQUARES = (10, 10, 20, 4000), (60, 10, 10, 30_000), (100, 40, 30, 1000)


@pytest.fixture
def directory(tmp_path):
    """Two labelled 16-bit images. Only the second states a pixel size, of 0.5 um."""
    labels, image = np.zeros((2, 100, 160), np.uint16)
    for label, (x, y, side, value) in enumerate(SQUARES, 1):
        labels[y : y + side, x : x + side], image[y : y + side, x : x + side] = label, value
    (directory := tmp_path / "cells").mkdir()
    tifffile.imwrite(directory / "a.tif", image)
    tifffile.imwrite(directory / "b.tif", image, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    with open_store(directory) as store:
        set_class_names(store, "cell", "debris")
        for name in "ab":
            annotate_image(store, directory / f"{name}.tif", labels, [1, 2, 1])
    return directory


@pytest.fixture
def mode(user, directory):
    user.open_path(directory, "measure")
    return user.photo.measure_mode


def read_column(table, title):
    model = table.model()
    titles = [model.headerData(index, Qt.Orientation.Horizontal) for index in range(model.columnCount())]
    return [model.index(row, titles.index(title)).data() for row in range(model.rowCount())]


def click_header(table, column_index):
    header = table.horizontalHeader()
    position = QPoint(header.sectionViewportPosition(column_index) + 20, header.height() // 2)
    QTest.mouseClick(header.viewport(), LEFT, pos=position)


def test_table_shows_stored_values_and_follows_the_photo(user, mode):
    assert read_column(mode.table, "Mean") == ["4000", "30000", "1000"]
    assert read_column(mode.table, "Area, px") == ["400", "100", "900"]
    assert read_column(mode.panel.totals_table, "Count") == ["3", "2", "1"]
    assert read_column(mode.panel.totals_table, "Share, %") == ["8.75", "8.125", "0.625"]
    assert mode.panel.histogram.bars.opts["height"].tolist() == [1, 1, 0, 0, 1]
    user.press_keys("D")
    assert read_column(mode.table, "Area, µm²") == ["100", "25", "225"]
    assert "from the file" in mode.panel.scale_label.text()


def test_table_follows_edits(user, mode):
    user.press_keys("Ctrl+2")
    user.session.apply_edit(lambda annotation: annotation.delete_objects([1]))
    user.press_keys("Ctrl+3")
    assert read_column(mode.table, "Object") == ["2", "3"]
    user.press_keys("Ctrl+Z")
    assert read_column(mode.table, "Object") == ["1", "2", "3"]


def test_selection_is_shared_by_the_sorted_table_and_the_canvas(user, mode):
    table = mode.table
    user.click_canvas(65, 15)
    click_header(table, 2)
    assert read_column(table, "Object") == ["2", "1", "3"]
    assert [index.row() for index in table.selectionModel().selectedRows()] == [0]
    click_header(table, 2)
    assert [index.row() for index in table.selectionModel().selectedRows()] == [2]
    user.scroll_wheel(15, 15, 10)
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(0, 1)).center())
    assert mode.controller.selected_ids == {3}
    assert mode.canvas.view.viewRect().contains(115, 55)
    user.press_keys("Ctrl+C")
    _, row = QGuiApplication.clipboard().text().splitlines()
    assert row.split("\t")[:3] == ["3", "cell", "900"]
    user.press_keys("Esc")
    assert not table.selectionModel().hasSelection()


def test_line_calibrates_only_once_its_length_is_typed(user, mode, directory):
    user.drag_mouse((20, 80), (60, 80), (120, 80))
    assert read_column(mode.table, "Area, px")
    assert mode.panel.length_input.spin_box.hasFocus()
    user.type_into(mode.panel.length_input.spin_box, "10")
    assert read_column(mode.table, "Area, mm²") == ["4", "1", "9"]
    user.drag_mouse((120, 80), (90, 80), (70, 80))
    assert read_column(mode.table, "Area, mm²") == ["16", "4", "36"]
    assert load_annotation(directory / "a.tif").metadata.scale == mode.scale_editor.scale
    user.press_keys("Ctrl+Z", "Ctrl+Z")
    assert read_column(mode.table, "Area, px")
    assert load_annotation(directory / "a.tif").metadata.scale is None


def test_directory_scale_applies_to_other_photos_and_undoes(user, mode, directory):
    user.type_into(mode.panel.length_input.spin_box, "2")
    user.click_button(mode.panel.share_checkbox)
    user.press_keys("D")
    assert read_column(mode.table, "Area, mm²") == ["1600", "400", "3600"]
    with open_store(directory) as store:
        assert read_directory_scale(store, directory / "b.tif").length == 2
    user.press_keys("A", "Ctrl+Z", "D")
    assert read_column(mode.table, "Area, µm²") == ["100", "25", "225"]
    with open_store(directory) as store:
        assert read_directory_scale(store, directory / "b.tif") is None


def test_size_filter_applies_to_the_canvas_and_the_exports(user, mode, directory):
    user.press_keys("H")
    assert not mode.canvas.shows_numbers
    tinted_color = user.get_color_at(65, 15)
    user.click_button(mode.panel.filter_section)
    user.type_into(mode.panel.min_area_spin_box, "400")
    assert read_column(mode.table, "Object") == ["1", "3"]
    assert np.ptp(user.get_color_at(65, 15)) == 0 < np.ptp(tinted_color)
    user.answer_dialogs(mode.exports.image_action.trigger, directory.parent / "one.csv")
    user.answer_dialogs(mode.exports.directory_action.trigger, directory.parent / "cells")
    assert "2 photos" in user.close_message()
    for path, expected_photos in ("one.csv", "aa"), ("cells/measurements/objects.csv", "aabb"):
        rows = csv.DictReader((directory.parent / path).read_text().splitlines())
        assert [row["photo"] for row in rows] == list(expected_photos)


def test_calibrated_filter_is_not_reinterpreted_without_a_scale(user, mode):
    user.press_keys("D")
    user.click_button(mode.panel.filter_section)
    user.type_into(mode.panel.max_area_spin_box, "100")
    assert read_column(mode.table, "Object") == ["1", "2"]
    user.press_keys("A")
    assert mode.table.model().rowCount() == 0
    assert "no scale" in mode.panel.count_label.text()


@pytest.mark.parametrize(("length", "expected"), [(1, 1), (0.049, 0.02), (730, 500), (19, 10)])
def test_scale_bar_has_a_round_length(length, expected):
    assert round_down_length(length) == pytest.approx(expected)


def test_region_table_holds_stored_values_in_the_scale_of_the_photo(user, mode, directory):
    user.type_into(mode.panel.length_input.spin_box, "2")
    user.press_keys("Ctrl+1")
    user.answer_dialogs(user.segment.exports.table_action.trigger, directory.parent / "regions.csv")
    rows = list(csv.DictReader((directory.parent / "regions.csv").read_text().splitlines()))
    assert sum(float(row["area_mm2"]) for row in rows) == 4 * 100 * 160
    expected_sum = sum(side**2 * value for _, _, side, value in SQUARES)
    assert sum(float(row["intensity_sum_1"]) for row in rows) == expected_sum
    assert sum(float(row["red"]) * int(row["area"]) for row in rows) == pytest.approx(expected_sum)


def test_scale_of_a_subdirectory_is_saved_in_it(user, directory):
    user.open_path(directory.parent, "measure")
    panel = user.photo.measure_mode.panel
    user.type_into(panel.length_input.spin_box, "3")
    user.click_button(panel.share_checkbox)
    with open_store(directory) as store:
        assert read_directory_scale(store, directory / "b.tif").length == 3


def test_unconfirmed_length_is_not_applied_to_the_next_photo(user, mode, directory):
    tifffile.imwrite(directory / "c.tif", np.zeros((8, 8), np.uint8))
    user.drag_mouse((20, 80), (60, 80), (120, 80))
    QTest.keyClicks(mode.panel.length_input.spin_box, "12")
    user.open_path(directory / "c.tif")
    mode.canvas.setFocus()
    user.wait_until_idle()
    assert user.annotation.metadata.scale is None
