"""The backend switch, the model's download, and neural selection in the Photo and Video workspaces."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support.annotated_directories import load_annotation
from tests.support.mock_hub import FAKE_WEIGHTS
from tests.support.synthetic_images import GREEN, RED, compute_iou, create_disc_mask, create_two_part_image
from tests.support.synthetic_videos import write_test_video
from tests.support.video_driver import VideoDriver
from tests.support.window_driver import LEFT

IMAGE, LABELS = create_two_part_image()


@pytest.fixture
def image_path(tmp_path):
    (tmp_path / "images").mkdir()
    Image.fromarray(IMAGE).save(path := tmp_path / "images" / "0.png")
    return path


@pytest.fixture
def neural_user(fake_model, user):
    user.window.backend_switch.action.trigger()
    user.wait_until_idle()
    yield user
    fake_model.may_encode.set()


def toggle_switch(user, *answers):
    def trigger_and_wait():
        user.window.backend_switch.action.trigger()
        user.wait_until(
            lambda: not (user.window.backend_switch.job.is_running or QApplication.activeModalWidget())
        )

    user.answer_dialogs(trigger_and_wait, *answers)


def test_model_is_offered_after_several_clicks_until_declined(user, image_path, mock_hub):
    offer_button = user.window.backend_switch.offer_button
    user.open_path(image_path, "label")
    for x in 60, 100, 140, 180:
        assert not offer_button.isVisible()
        user.click_canvas(x, 80)
    assert offer_button.isVisible()
    assert "MB, Apache-2.0" in offer_button.text()
    user.answer_dialogs(lambda: user.click_button(offer_button), "Cancel")
    user.click_canvas(10, 10)
    assert not offer_button.isVisible()
    assert not mock_hub.requests


def test_download_turns_model_on_and_choice_is_remembered(fake_network, mock_hub, new_window, image_path):
    user = new_window()
    toggle_switch(user, "Download")
    user.window.close()
    user = new_window()
    assert user.window.backend_switch.action.isChecked()
    user.open_path(image_path, "label")
    user.click_canvas(80, 80)
    assert compute_iou(user.annotation.selection, LABELS > 0) > 0.99
    toggle_switch(user)
    user.press_keys("Esc")
    user.click_canvas(80, 80)
    assert not new_window().window.backend_switch.is_neural
    assert (len(mock_hub.requests), len(fake_network.encoded_images)) == (1, 1)


def test_failed_download_is_reported_and_local_file_is_accepted(mock_hub, user, tmp_path):
    mock_hub.status = 503
    toggle_switch(user, "Download", "OK")
    assert not user.window.backend_switch.action.isChecked()
    (tmp_path / "copy.safetensors").write_bytes(FAKE_WEIGHTS)
    toggle_switch(user, "Use a local file…", tmp_path / "copy.safetensors")
    assert user.window.backend_switch.action.isChecked()


def test_download_shows_progress_and_can_be_cancelled(mock_hub, user, model_path):
    mock_hub.stall_response()
    switch, cancel_button = user.window.backend_switch, user.window.status_bar.cancel_button

    def download_and_cancel():
        switch.action.trigger()
        user.wait_until(lambda: switch.job.progress > 0.4 and cancel_button.isVisible())
        QTest.mouseClick(cancel_button, LEFT)

    user.answer_dialogs(download_and_cancel, "Download")
    user.wait_until(lambda: not list(model_path.parent.iterdir()))
    assert not switch.is_neural


def test_removed_model_gives_one_message_and_returns_to_mode_seeking(neural_user, model_path, image_path):
    model_path.unlink()
    neural_user.open_path(image_path, "label")
    assert "not installed" in neural_user.close_message()
    assert not neural_user.window.backend_switch.action.isChecked()
    neural_user.click_canvas(80, 80)
    assert neural_user.annotation.selection[LABELS == 1].mean() > 0.99


def test_early_click_and_keys_wait_for_encoding(neural_user, fake_model, image_path):
    user = neural_user
    fake_model.may_encode.clear()  # Before opening, since Segment mode also prepares the photo for clicks.
    user.window.open_path(image_path)
    user.wait_until(lambda: user.session.document)
    user.press_keys("Ctrl+2", wait=False)
    user.click_canvas(80, 80, wait=False)
    user.press_keys("W", "Return", wait=False)
    QTest.qWait(50)
    assert not user.annotation.can_undo
    fake_model.may_encode.set()
    user.wait_until_idle()
    assert compute_iou(load_annotation(image_path).objects > 0, LABELS == 1) > 0.97
    assert len(fake_model.encoded_images) == 1


def test_whole_or_part_key_is_undone_and_needs_a_fresh_click(neural_user, image_path):
    user = neural_user
    user.open_path(image_path, "label")
    user.move_mouse(80, 80)
    user.wait_until(lambda: user.label.tool.preview)
    assert user.label.tool.preview.patch.mask.sum() == pytest.approx((LABELS > 0).sum(), rel=0.02)
    user.click_canvas(80, 80)
    whole = user.annotation.selection.copy()
    user.press_keys("W")
    assert compute_iou(user.annotation.selection, LABELS == 1) > 0.97
    user.press_keys("Ctrl+Z", "W")
    np.testing.assert_array_equal(user.annotation.selection, whole)
    assert "right after a click" in user.window.status_bar.currentMessage()


def test_next_images_are_encoded_ahead_in_order_and_once(neural_user, fake_model, image_path):
    for index in range(5):
        Image.fromarray(np.full_like(IMAGE, index)).save(image_path.with_stem(str(index)))
    neural_user.open_path(image_path.parent)
    assert [image[0, 0, 0] for image in fake_model.encoded_images] == [0, 1, 2]
    fake_model.may_encode.clear()
    neural_user.press_keys("D", "D", "D", wait=False)
    fake_model.may_encode.set()
    neural_user.wait_until_idle()
    assert [image[0, 0, 0] for image in fake_model.encoded_images] == [0, 1, 2, 3, 4]


def test_coarse_mask_is_shown_while_crop_is_encoded(neural_user, fake_model, image_path):
    user, disc = neural_user, create_disc_mask((900, 1200), 600, 450, 50)
    Image.fromarray(np.where(disc[..., None], RED, GREEN).astype(np.uint8)).save(image_path)
    user.open_path(image_path, "label")
    plain_canvas = user.canvas.grab().toImage()
    fake_model.may_encode.clear()
    user.click_canvas(600, 450, wait=False)
    user.wait_until(lambda: user.photo.edit_queue.provisional_change)
    user.wait_until(lambda: user.canvas.grab().toImage() != plain_canvas)
    assert not user.annotation.selection.any()
    fake_model.may_encode.set()
    user.wait_until_idle()
    assert compute_iou(user.annotation.selection, disc) > 0.99
    assert user.photo.edit_queue.provisional_change is None


def test_click_and_whole_or_part_key_in_video_use_model(neural_user, tmp_path):
    driver = VideoDriver(neural_user)
    driver.open_path(write_test_video(tmp_path / "parts.mp4", [IMAGE] * 3))
    bounds = driver.workspace.target_editor._get_frame().bounds
    driver.click_canvas(80, 80)
    assert compute_iou(driver.track.get_mask(0).to_mask(bounds), LABELS > 0) > 0.95
    driver.press_keys("W")
    assert compute_iou(driver.track.get_mask(0).to_mask(bounds), LABELS == 1) > 0.93
    driver.press_keys("Ctrl+Z")
    assert compute_iou(driver.track.get_mask(0).to_mask(bounds), LABELS > 0) > 0.95
