"""`PhotoSession`: navigation, storage locations and save errors."""

import errno
import json
import os

from PIL import Image

from tests.support.annotated_directories import load_annotation
from tests.support.disc_image import BLUE_CENTER, IMAGE, RED_CENTER, RED_DISC
from tests.support.synthetic_images import compute_iou


def test_session_finds_relocated_store_after_directory_move(label_driver, image_paths, new_window, tmp_path):
    label_driver.session.relocate_store(tmp_path / "safe")
    label_driver.click_canvas(*RED_CENTER)
    label_driver.window.close()
    reopened = new_window()
    reopened.open_path(image_paths[0].parent.rename(tmp_path / "moved"))
    assert "safe" in reopened.photo.banner.message_label.text()
    reopened.answer_dialogs(reopened.photo.banner.switch_store_button.click, tmp_path / "safe")
    assert compute_iou(reopened.annotation.selection, RED_DISC) > 0.99
    assert not reopened.photo.banner.isVisible()


def test_session_resumes_and_shows_statuses_after_directory_move(user, image_paths, new_window, tmp_path):
    image_paths[1].with_name("2b.png").write_text("no")
    user.open_path(image_paths[0].parent)
    user.press_keys("Ctrl+Return", "D", "D")
    assert "not an image" in user.canvas.badge.text()
    user.press_keys("D")
    user.click_canvas(*RED_CENTER)
    user.window.close()
    reopened = new_window()
    reopened.open_path(image_paths[0].parent.rename(tmp_path / "moved"))
    assert reopened.session.document.path.name == "3.png"
    assert compute_iou(reopened.annotation.selection, RED_DISC) > 0.99
    statuses = reopened.photo.filmstrip.thumbnail_model.statuses
    reopened.wait_until(lambda: len(statuses) == 4)
    assert [statuses[path] for path in reopened.session.images] == [
        "done",
        "untouched",
        "unreadable",
        "started",
    ]


def test_filmstrip_reads_only_visible_images_and_writes_nothing(user, image_paths):
    for index in range(4, 3000):
        os.link(image_paths[0], image_paths[0].with_name(f"{index}.png"))
    user.open_path(image_paths[0].parent)
    user.press_keys("D")
    assert 0 < len(user.photo.filmstrip.thumbnail_model.statuses) < 40
    assert not (image_paths[0].parent / "modeseek-labels").exists()


def test_session_reports_full_disk_and_offers_relocation(label_driver, image_paths, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    banner = label_driver.photo.banner
    (tmp_path / "safe").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", raise_disk_full)
        label_driver.click_canvas(*RED_CENTER)
        label_driver.press_keys("Return", "D")
        assert "No space left" in banner.message_label.text()
        assert label_driver.window.status_bar.save_state_label.text() == "Not saved"
        label_driver.answer_dialogs(label_driver.window.close, "Cancel")
        assert label_driver.window.isVisible()
        label_driver.answer_dialogs(lambda: (banner.relocate_button.click(), patch.undo()), tmp_path / "safe")
    label_driver.wait_until_idle()
    assert not banner.isVisible()
    (record,) = (tmp_path / "safe").rglob("1.png.json")
    assert json.loads(record.read_bytes())["objects"] == [{"id": 1, "class": 1}]


def test_session_in_second_window_does_not_overwrite(label_driver, image_paths, new_window):
    second_window = new_window()
    second_window.open_path(image_paths[0].parent)
    label_driver.click_canvas(*RED_CENTER)
    second_window.click_canvas(*BLUE_CENTER)
    assert "another window" in second_window.photo.banner.message_label.text()
    assert compute_iou(load_annotation(image_paths[0]).selection, RED_DISC) > 0.99


def test_session_backs_up_corrupt_record_on_request(user, image_paths):
    record = image_paths[0].parent / "modeseek-labels" / "1.png.json"
    record.parent.mkdir()
    record.write_text("{oops")
    user.open_path(image_paths[0].parent)
    assert "damaged" in user.photo.banner.message_label.text()
    user.click_canvas(*RED_CENTER)
    assert record.read_text() == "{oops"
    user.click_button(user.photo.banner.replace_button)
    assert not user.photo.banner.isVisible()
    assert record.with_suffix(".json.1.bak").read_text() == "{oops"
    assert compute_iou(load_annotation(image_paths[0]).selection, RED_DISC) > 0.99


def test_session_keeps_separate_annotations_per_tiff_page(user, tmp_path):
    Image.fromarray(IMAGE).save(
        tmp_path / "a.tif", save_all=True, append_images=[Image.fromarray(IMAGE[:100])]
    )
    user.open_path(tmp_path / "a.tif")
    user.click_canvas(*RED_CENTER)
    assert user.photo.page_spin_box.text() == "Page 1 of 2"
    user.type_into(user.photo.page_spin_box, "2")
    assert (user.annotation.selection.shape, user.annotation.selection.any()) == ((100, 360), False)
    user.type_into(user.photo.page_spin_box, "1")
    assert user.annotation.selection.any()
