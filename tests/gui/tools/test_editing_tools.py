"""The editing tools, driven through the Label mode."""

import numpy as np

from tests.support.disc_image import BLUE_DISC, RED_CENTER, RED_DISC
from tests.support.synthetic_images import compute_iou
from tests.support.window_driver import RIGHT


def test_smart_select_hover_previews_without_editing(label_driver):
    before = label_driver.get_color_at(80, 100)
    label_driver.move_mouse(*RED_CENTER)
    label_driver.wait_until(lambda: label_driver.label.tool.preview)
    assert (label_driver.get_color_at(80, 100) > before).all()
    assert not label_driver.annotation.selection.any()


def test_prompt_tools_select_from_stroke_and_box(label_driver):
    label_driver.drag_mouse((80, 110), (100, 130), (120, 110))
    assert compute_iou(label_driver.annotation.selection, RED_DISC) > 0.99
    label_driver.press_keys("Esc", "X")
    label_driver.drag_mouse((205, 55), (315, 165))
    assert compute_iou(label_driver.annotation.selection, BLUE_DISC) > 0.99


def test_brush_drag_is_one_undo_step_and_keys_resize_it(label_driver):
    label_driver.press_keys("B", "]")
    assert label_driver.label.panel.brush_size.get_displayed_value() > 24
    label_driver.drag_mouse((20, 20), (60, 20), (60, 60))
    assert label_driver.annotation.selection[[20, 20, 60], [20, 60, 60]].all()
    label_driver.drag_mouse((60, 60), button=RIGHT)
    assert not label_driver.annotation.selection[60, 60]
    label_driver.press_keys("Ctrl+Z", "Ctrl+Z")
    assert not label_driver.annotation.selection.any()


def test_tools_skip_objects_until_protection_is_disabled(label_driver):
    label_driver.click_canvas(*RED_CENTER)
    label_driver.press_keys("Return")
    expected_objects = label_driver.annotation.objects.copy()
    label_driver.click_canvas(*RED_CENTER)
    assert "finished object" in label_driver.window.status_bar.currentMessage()
    for tool in "BE":
        label_driver.press_keys(tool)
        label_driver.drag_mouse((10, 120), (200, 120))
        assert not (label_driver.annotation.selection & (expected_objects > 0)).any()
    np.testing.assert_array_equal(label_driver.annotation.objects, expected_objects)
    label_driver.click_button(label_driver.label.panel.protect_checkbox)
    label_driver.click_canvas(*RED_CENTER)
    assert label_driver.annotation.objects[RED_CENTER[::-1]] == 0


def test_polygon_selection_supports_hole_speck_and_background_fill(label_driver):
    label_driver.press_keys("P")
    for corner in (19.5, 19.5), (119.5, 19.5), (300, 200), (119.5, 99.5), (19.5, 99.5):
        label_driver.click_canvas(*corner)
        if corner[0] == 300:
            label_driver.press_keys("Ctrl+Z")
    label_driver.press_keys("Return", "B")
    box = label_driver.annotation.selection.copy()
    assert box.sum() == 100 * 80
    label_driver.click_canvas(60, 60, button=RIGHT)
    label_driver.press_keys("[", "[", "[", "[", "[")
    label_driver.click_canvas(300, 200)
    assert (label_driver.annotation.selection != box).sum() > 400
    label_driver.press_keys("F", "K", "Return", "0", "G")
    np.testing.assert_array_equal(label_driver.annotation.objects, 2 - box)
    assert label_driver.annotation.metadata.class_ids == {1: 1, 2: -1}
