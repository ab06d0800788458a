"""Teaching the classifier in Label mode, and applying it to a directory."""

import numpy as np
import polars as pl
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from scipy import ndimage
from skimage import data, filters, segmentation

from segmentation.annotations.annotation_store import AnnotationStatus
from segmentation.classification import suggester
from tests.support.annotated_directories import load_annotation
from tests.support.cell_images import DISCS, create_cell_directory
from tests.support.window_driver import RIGHT


@pytest.fixture
def cell_paths(tmp_path):
    return create_cell_directory(tmp_path / "cells")


@pytest.fixture
def teacher(user, cell_paths):
    """The window after three strokes on the first image."""
    user.open_path(cell_paths[0].parent, "label")
    user.press_keys("T")
    user.drag_mouse((17, 25), (33, 25))
    assert "background has no example" in get_status_text(user)
    user.drag_mouse((70, 21), (70, 39))
    user.drag_mouse((150, 56), (10, 56), (40, 45), (40, 10), button=RIGHT)
    return user


def get_status_text(user):
    return user.label.suggestion_panel.status_label.text()


def test_suggestions_are_drawn_but_are_no_labels_until_accepted(teacher, cell_paths):
    assert get_status_text(teacher) == "6 suggestions"
    assert not load_annotation(cell_paths[0]).objects.any()
    hatched = teacher.grab_canvas()
    teacher.press_keys("Y")
    assert len(load_annotation(cell_paths[0]).metadata.class_ids) == 6
    assert get_status_text(teacher) == "0 suggestions"
    assert (teacher.grab_canvas() != hatched).any()
    teacher.press_keys("Ctrl+Z")
    assert get_status_text(teacher) == "6 suggestions"
    teacher.press_keys("Ctrl+Z")
    assert "background has no example" in get_status_text(teacher)


def test_click_accepts_and_right_click_rejects_one(teacher):
    teacher.click_canvas(*DISCS[2][:2])
    teacher.click_canvas(*DISCS[3][:2], button=RIGHT)
    assert [bool(teacher.annotation.objects[y, x]) for x, y, _ in DISCS[1:4]] == [False, True, False]
    labels = teacher.label.suggestion_controller.suggestions.labels
    assert [bool(labels[y, x]) for x, y, _ in DISCS[1:4]] == [True, False, False]


def test_accepting_keeps_an_existing_object(teacher):
    teacher.press_keys("B")
    teacher.click_canvas(*DISCS[3][:2])
    teacher.press_keys("Return")
    expected_mask = teacher.annotation.objects == 1
    teacher.press_keys("Y")
    assert np.array_equal(teacher.annotation.objects == 1, expected_mask)
    assert len(teacher.annotation.metadata.class_ids) == 6


def test_ignore_class_erases_strokes(teacher):
    teacher.press_keys("0")
    teacher.drag_mouse((14, 25), (36, 25), (70, 18), (70, 42))
    assert not teacher.annotation.metadata.strokes


def test_next_image_is_predicted_in_advance(teacher, monkeypatch):
    find_objects, images = suggester.find_objects, []

    def record_image(model, features, *arguments):
        images.append(features.image)
        return find_objects(model, features, *arguments)

    monkeypatch.setattr(suggester, "find_objects", record_image)
    teacher.press_keys("D")
    assert get_status_text(teacher) == "3 suggestions"
    assert not any(image is teacher.session.document.loaded.source_image.data for image in images)


def test_directory_goes_from_strokes_to_counts(teacher, cell_paths):
    panel, session = teacher.label.suggestion_panel, teacher.session
    panel.apply_action.trigger()
    assert "Predicted 9 objects in 3 photos" in teacher.close_message()
    assert {session.project_store.get_status(path) for path in cell_paths} == {AnnotationStatus.PREDICTED}
    certainties = [load_annotation(cell_paths[index]).metadata.certainty for index in session.visible_indices]
    assert certainties == sorted(certainties)
    assert session.image_index == session.visible_indices[0]
    teacher.press_keys("D")
    assert session.image_index == session.visible_indices[1]
    panel.export_action.trigger()
    QTest.keyClick(teacher.label.dataset_actions.dialog, Qt.Key.Key_Return)
    assert "Exported 3 photos" in teacher.close_message()
    assert len(pl.read_csv(cell_paths[0].parent / "export-csv" / "objects.csv")) == 9
    teacher.answer_dialogs(panel.accept_directory_action.trigger, "Accept all")
    assert "Accepted 9 objects" in teacher.close_message()
    assert {session.project_store.get_status(path) for path in cell_paths} == {AnnotationStatus.DONE}


def test_saved_classifier_suggests_in_another_directory(teacher, tmp_path):
    panel = teacher.label.suggestion_panel
    teacher.answer_dialogs(panel.save_action.trigger, tmp_path / "cells.json")
    teacher.open_path(create_cell_directory(tmp_path / "other")[1], "label")
    assert "No class has an example" in get_status_text(teacher)
    teacher.answer_dialogs(panel.load_action.trigger, tmp_path / "cells.json")
    assert get_status_text(teacher) == "3 suggestions from the loaded classifier"


def test_few_strokes_give_24_coins_with_areas(user, tmp_path):
    Image.fromarray(data.coins()).save(tmp_path / "coins.png")
    user.open_path(tmp_path / "coins.png", "label")
    user.press_keys("T")
    for stroke in [(315, 44), (355, 44)], [(28, 125), (62, 125)], [(222, 263), (264, 263)]:
        user.drag_mouse(*stroke)
    for stroke in [(10, 15), (290, 15)], [(10, 90), (370, 90)], [(10, 228), (370, 228)]:
        user.drag_mouse(*stroke, button=RIGHT)
    user.press_keys("Y", "Ctrl+3")
    areas = np.bincount(user.annotation.objects.ravel())[1:]
    assert len(areas) == user.photo.measure_mode.table.model().rowCount() == 24
    # Sobel edges and a watershed, as in scikit-image's tutorial, are an independent reference.
    markers = np.select([data.coins() < 30, data.coins() > 150], [1, 2])
    expected_mask = ndimage.binary_fill_holes(
        segmentation.watershed(filters.sobel(data.coins()), markers) == 2
    )
    assert areas.sum() == pytest.approx(expected_mask.sum(), rel=0.08)
