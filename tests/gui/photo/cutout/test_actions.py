"""The Cut out action and its options, in every mode."""

import numpy as np
import pytest
from PIL import Image

from segmentation.geometry.mask_patch import Box
from tests.support.disc_image import BLUE_CENTER, BLUE_DISC, RED_CENTER, RED_DISC
from tests.support.synthetic_images import compute_iou


def is_gray(color):
    return len(set(color)) == 1


def save_alpha(user, path):
    user.answer_dialogs(user.photo.cutout_actions.save_action.trigger, path)
    with Image.open(path) as image:
        return np.asarray(image)[..., 3]


@pytest.mark.parametrize("mode_key", ["Ctrl+1", "Ctrl+2", "Ctrl+3"])
def test_cutout_is_previewed_and_saved_in_every_mode(user, segment_panel, tmp_path, mode_key):
    bar = user.photo.cutout_actions.bar
    user.click_canvas(*RED_CENTER)
    user.press_keys(mode_key, "C")
    assert is_gray(user.get_color_at(*BLUE_CENTER))
    assert not is_gray(user.get_color_at(*RED_CENTER))
    user.answer_dialogs(bar.save_button.click, tmp_path / "cut.png")
    with Image.open(tmp_path / "cut.png") as image:
        assert compute_iou(np.asarray(image)[..., 3] > 127, RED_DISC) > 0.99
    user.press_keys("C")
    assert not bar.isVisible()
    assert not is_gray(user.get_color_at(*BLUE_CENTER))


def test_options_apply_only_while_visible_and_keep_selection(user, segment_panel, tmp_path):
    bar = user.photo.cutout_actions.bar
    user.click_canvas(*RED_CENTER)
    selection = user.annotation.selection.copy()
    user.press_keys("C")
    user.click_button(bar.invert_checkbox)
    assert is_gray(user.get_color_at(*RED_CENTER))
    user.click_button(bar.invert_checkbox)
    user.click_button(bar.crop_checkbox)
    user.type_into(bar.grow_spin_box, "-10")
    user.type_into(bar.feather_spin_box, "3")
    expected_shape = Box.from_mask(selection).add_margin(-7).shape
    assert np.abs(np.subtract(save_alpha(user, tmp_path / "a.png").shape, expected_shape)).max() <= 2
    user.press_keys("C")
    assert save_alpha(user, tmp_path / "b.png").shape == selection.shape
    np.testing.assert_array_equal(user.annotation.selection, selection)


def test_empty_cutout_shows_photo_and_reason(user, segment_panel):
    bar = user.photo.cutout_actions.bar
    user.press_keys("C")
    assert "Nothing is selected" in bar.summary_label.text()
    user.click_canvas(*RED_CENTER)
    assert is_gray(user.get_color_at(*BLUE_CENTER))
    user.type_into(bar.grow_spin_box, "-500")
    assert "grow=-500" in bar.summary_label.text()
    assert not is_gray(user.get_color_at(*BLUE_CENTER))


def test_measure_mode_cuts_out_selected_object(user, segment_panel, tmp_path):
    for point in RED_CENTER, BLUE_CENTER:
        user.click_canvas(*point)
        user.press_keys("Return")
    user.press_keys("Ctrl+3", "C")
    user.click_canvas(*BLUE_CENTER)
    assert is_gray(user.get_color_at(*RED_CENTER))
    assert compute_iou(save_alpha(user, tmp_path / "a.png") > 127, BLUE_DISC) > 0.99
