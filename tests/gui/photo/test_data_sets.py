"""Labelling a directory tree: filtering, merging classes, overlapping objects and safe editing."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support.annotated_directories import (
    DISC,
    create_image_file,
    create_labeled_directory,
    list_classes,
    load_annotation,
    read_class_names,
)

CLASS_NAMES = {"train/a.png": "puppy", "train/b.png": "dog", "val/a.png": "puppy"}
# Corners, on pixel boundaries, of a rectangle of 12 x 8 pixels that partly covers `DISC`.
RECTANGLE = (8, 8), (20, 8), (20, 16), (8, 16)


@pytest.fixture
def root(user, tmp_path):
    path = create_labeled_directory(tmp_path / "set", CLASS_NAMES)
    create_image_file(path / "val", "b.png")
    user.open_path(path)
    return path


def draw_polygon(user, *corners):
    user.press_keys("P")
    for corner in corners:
        user.click_canvas(*corner)
    user.press_keys("Return")


def get_areas(annotation):
    return {instance.id: instance.patch.mask.sum() for instance in annotation.iterate_instances()}


def get_status_message(user):
    return user.window.statusBar().currentMessage()


def test_filter_limits_filmstrip_and_navigation(user, root):
    filter_bar = user.photo.filter_bar
    assert not filter_bar.isVisible()
    user.press_keys("Ctrl+L")
    QTest.keyClicks(QApplication.focusWidget(), "b.png")
    user.wait_until_idle()
    user.press_keys("Return")
    assert (user.photo.filmstrip.model().rowCount(), filter_bar.count_label.text()) == (2, "2 of 4 photos")
    assert user.session.document.path == root / "train/b.png"
    user.press_keys("D")
    assert user.session.document.path == root / "val/b.png"
    filter_bar.name_edit.clear()
    filter_bar.class_box.setCurrentText("puppy")
    user.wait_until_idle()
    assert user.session.visible_indices == [0, 2]
    filter_bar.status_box.setCurrentText("Done")
    user.wait_until_idle()
    assert user.photo.filmstrip.model().rowCount() == 0
    user.press_keys("Ctrl+L", "Esc")
    assert (user.photo.filmstrip.model().rowCount(), filter_bar.isVisible()) == (4, False)


def test_merge_reaches_cached_photos_and_undoes(user, root):
    user.press_keys("D", "D", "1")
    menu = user.photo.label_mode.class_list.merge_menu
    menu.aboutToShow.emit()
    user.answer_dialogs(menu.actions()[0].trigger, "Merge")
    assert list_classes(user.session.project_store) == [(2, "dog")]
    user.press_keys("A", "A")
    assert user.annotation.metadata.class_ids == {1: 2}
    user.press_keys("D", "D", "Ctrl+Z", "A", "A")
    assert user.annotation.metadata.class_ids == {1: 1}
    assert read_class_names(root) == {path: [name] for path, name in CLASS_NAMES.items()}


def test_rename_to_existing_name_offers_merge(user, root):
    def rename_class():
        user.photo.label_mode.class_list.list_widget.item(0).setText("dog")
        user.wait_until(lambda: len(user.session.project_store.classes) == 1)

    user.answer_dialogs(rename_class, "Merge")
    assert read_class_names(root) == {path: ["dog"] for path in CLASS_NAMES}


def test_overlapping_objects_keep_masks_through_reordering_and_deletion(user, root):
    label_mode = user.photo.label_mode
    user.click_button(label_mode.panel.protect_checkbox)
    draw_polygon(user, *RECTANGLE)
    user.press_keys("Return")
    assert (get_areas(user.annotation), user.annotation.objects[12, 10]) == ({1: DISC.sum(), 2: 96}, 2)
    user.click_canvas(4, 12, modifiers=Qt.KeyboardModifier.ControlModifier)
    label_mode.object_list.crowd_action.trigger()
    user.press_keys("Ctrl+]")
    saved = load_annotation(root / "train/a.png")
    assert (saved.objects[12, 10], saved.metadata.crowd_ids) == (1, {1})
    assert label_mode.object_list.list_view.model().index(1).data() == "puppy  #1  (crowd)"
    user.click_canvas(10, 12, modifiers=Qt.KeyboardModifier.ControlModifier)
    user.press_keys("Del")
    assert (user.annotation.objects == 2).sum() == 96


def test_edited_object_survives_leaving_and_escape(user, root):
    object_list = user.photo.label_mode.object_list
    object_list.select_object(1)
    object_list.edit_action.trigger()
    draw_polygon(user, *RECTANGLE)
    user.press_keys("D")
    np.testing.assert_array_equal(load_annotation(root / "train/a.png").objects, DISC)
    user.press_keys("A", "Esc")
    np.testing.assert_array_equal(user.annotation.objects, DISC)
    assert not user.annotation.selection.any()
    user.press_keys("Ctrl+Z", "Return")
    assert get_areas(user.annotation) == {1: DISC.sum() + 96 - DISC[8:16, 8:20].sum()}


@pytest.mark.parametrize(
    ("corners", "expected_message"),
    [
        (RECTANGLE[:2], "at least 3 corners"),
        ([(2, 2), (12, 2), (22, 2)], "encloses no pixel"),
        ([(6, 10), (10, 10), (10, 14)], "finished objects"),
    ],
)
def test_refused_polygon_gives_reason(user, root, corners, expected_message):
    draw_polygon(user, *corners)
    assert expected_message in get_status_message(user)
    assert not user.annotation.can_undo


def test_renamed_photo_opens_with_its_labels_and_a_notice(user, tmp_path):
    root = create_labeled_directory(tmp_path / "set", {"a.png": "cat", "z.png": "dog"})
    (root / "a.png").rename(root / "b.png")
    user.open_path(root / "b.png", "label")
    np.testing.assert_array_equal(user.annotation.objects, DISC)
    assert "a.png followed it to b.png" in get_status_message(user)


def test_import_beside_open_window_keeps_chosen_class(user, tmp_path):
    user.open_path(create_image_file(tmp_path / "set", "a.png"), "label")
    create_labeled_directory(tmp_path / "set", {"b.png": "dog"})
    draw_polygon(user, *RECTANGLE)
    user.press_keys("Return")
    assert not user.photo.banner.isVisible()
    assert read_class_names(tmp_path / "set") == {"a.png": ["object"], "b.png": ["dog"]}


def test_activated_window_shows_labels_imported_meanwhile(user, tmp_path, qapp):
    path = create_labeled_directory(tmp_path / "set", {"a.png": "dog"})
    (path / "modeseek-labels").rename(tmp_path / "imported")
    user.open_path(path, "label")
    (tmp_path / "imported").rename(path / "modeseek-labels")
    qapp.applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    np.testing.assert_array_equal(user.annotation.objects, DISC)
    assert user.photo.label_mode.class_list.selected_class.name == "dog"
