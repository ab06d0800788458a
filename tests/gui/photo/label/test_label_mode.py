"""The Label mode: undo, classes, objects, overlays and cut-outs."""

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from tests.support.annotated_directories import load_annotation
from tests.support.disc_image import BLUE_CENTER, BLUE_DISC, EXPECTED_LABELS, IMAGE, RED_CENTER, RED_DISC
from tests.support.synthetic_images import compute_iou
from tests.support.window_driver import LEFT


def add_class(user, name):
    user.press_keys("N")
    user.type_into(user.label.class_list.findChild(QLineEdit), name)


def get_class_names(user):
    return [label_class.name for label_class in user.session.project_store.classes]


def test_label_mode_saves_after_keep_undo_and_redo(label_driver, image_paths):
    label_driver.click_canvas(*RED_CENTER)
    label_driver.click_canvas(*BLUE_CENTER)
    label_driver.click_canvas(*RED_CENTER, modifiers=Qt.KeyboardModifier.ShiftModifier)
    label_driver.press_keys("Return")
    assert compute_iou(load_annotation(image_paths[0]).objects == 1, BLUE_DISC) > 0.99
    assert not label_driver.annotation.selection.any()
    label_driver.press_keys("Ctrl+Z", "Ctrl+Z")
    assert compute_iou(load_annotation(image_paths[0]).selection, EXPECTED_LABELS > 0) > 0.99
    label_driver.press_keys("Ctrl+Y", "Ctrl+Shift+Z")
    assert label_driver.annotation.metadata.class_ids == {1: 1}


def test_undo_action_is_enabled_only_with_undo_steps(label_driver):
    undo = label_driver.photo.undo_action
    for tool in "P", "B":
        assert not undo.isEnabled()
        label_driver.press_keys(tool)
        label_driver.click_canvas(50, 50)
        assert undo.isEnabled()
        label_driver.press_keys("Ctrl+Z")
    assert not undo.isEnabled()


def test_region_pick_follows_detail_and_preserves_selection(label_driver):
    label_driver.press_keys("R")
    label_driver.click_canvas(*RED_CENTER)
    np.testing.assert_array_equal(label_driver.annotation.selection, RED_DISC)
    label_driver.type_into(label_driver.label.panel.detail.spin_box, "300")
    assert label_driver.segment.panel.detail.get_value() == 300
    label_driver.click_canvas(*BLUE_CENTER)
    assert 0 < label_driver.annotation.selection[BLUE_DISC].mean() < 0.5
    assert label_driver.annotation.selection[RED_DISC].all()


def test_selection_actions_select_similar_and_keep_components(user, tmp_path):
    image = IMAGE.copy()
    image[BLUE_DISC] = np.roll(IMAGE, (-10, 160), (0, 1))[BLUE_DISC]
    Image.fromarray(image).save(tmp_path / "reds.png")
    user.open_path(tmp_path / "reds.png", "label")
    user.click_canvas(*RED_CENTER)
    user.press_keys("M", "Shift+Return")
    assert len(user.annotation.metadata.class_ids) == 2
    assert compute_iou(user.annotation.objects > 0, EXPECTED_LABELS > 0) > 0.99


def test_class_list_is_shared_plain_text_and_undoable(label_driver):
    add_class(label_driver, "<b>a & d")
    assert label_driver.session.image_index == 0, "typed text must not trigger shortcuts"
    label_driver.press_keys("Ctrl+Z")
    assert get_class_names(label_driver) == ["object", "class 2"]
    label_driver.press_keys("Ctrl+Y", "D", "2")
    label_driver.click_canvas(*RED_CENTER)
    label_driver.press_keys("Return")
    assert label_driver.label.object_list.list_view.model().index(0).data() == "<b>a & d  #1"
    label_driver.press_keys("A")
    label_driver.label.class_list.delete_action.trigger()
    assert "2.png has objects" in label_driver.close_message()
    label_driver.press_keys("1")
    label_driver.label.class_list.delete_action.trigger()
    label_driver.wait_until_idle()
    assert get_class_names(label_driver) == ["<b>a & d"]


def test_object_list_reclassifies_reopens_and_deletes(label_driver):
    add_class(label_driver, "ball")
    for point in RED_CENTER, BLUE_CENTER:
        label_driver.click_canvas(*point)
        label_driver.press_keys("Return")
    label_driver.click_canvas(*BLUE_CENTER, modifiers=Qt.KeyboardModifier.ControlModifier)
    label_driver.press_keys("1")
    assert label_driver.annotation.metadata.class_ids == {1: 2, 2: 1}
    list_view = label_driver.label.object_list.list_view
    QTest.mouseClick(
        list_view.viewport(), LEFT, pos=list_view.visualRect(list_view.model().index(0)).center()
    )
    label_driver.label.object_list.edit_action.trigger()
    assert compute_iou(label_driver.annotation.selection, RED_DISC) > 0.99
    label_driver.press_keys("Return")
    assert sorted(label_driver.annotation.metadata.class_ids.values()) == [1, 2]
    label_driver.click_canvas(*BLUE_CENTER, modifiers=Qt.KeyboardModifier.ControlModifier)
    label_driver.press_keys("Del")
    assert compute_iou(label_driver.annotation.objects > 0, RED_DISC) > 0.99


def test_label_mode_hides_overlay_and_exports_cutout(label_driver, tmp_path):
    original_color = label_driver.get_color_at(80, 100)
    label_driver.click_canvas(*RED_CENTER)
    assert (label_driver.get_color_at(80, 100) != original_color).any()
    label_driver.press_keys("H")
    assert (label_driver.get_color_at(80, 100) == original_color).all()
    label_driver.press_keys("C")
    assert len(set(label_driver.get_color_at(*BLUE_CENTER))) == 1
    label_driver.press_keys("Ctrl+C")
    copied = QApplication.clipboard().image()
    QApplication.clipboard().clear()
    assert [copied.pixelColor(*point).alpha() for point in (RED_CENTER, BLUE_CENTER)] == [255, 0]
    label_driver.answer_dialogs(label_driver.photo.cutout_actions.save_action.trigger, tmp_path / "cut")
    with Image.open(tmp_path / "cut.png") as cutout:
        assert compute_iou(np.asarray(cutout)[..., 3] > 127, RED_DISC) > 0.99
