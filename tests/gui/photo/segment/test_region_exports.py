"""The exports of the Segment mode."""

import csv
import threading

import numpy as np
from PIL import Image
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gui.photo import region_source
from segmentation import read_image, read_labels, segment
from tests.support.annotated_directories import create_image_file
from tests.support.disc_image import BLUE_CENTER, EXPECTED_LABELS, IMAGE, RED_CENTER
from tests.support.synthetic_images import create_two_disc_image, is_same_partition
from tests.support.window_driver import RIGHT


def test_mask_export_keeps_picked_regions_after_resegmentation(user, segment_panel, tmp_path):
    user.press_keys("R")
    user.drag_mouse(RED_CENTER, BLUE_CENTER)
    user.click_canvas(5, 5, button=RIGHT)
    user.type_into(segment_panel.color_bandwidth.spin_box, "30")
    user.answer_dialogs(user.segment.exports.mask_action.trigger, tmp_path / "mask")
    np.testing.assert_array_equal(read_labels(tmp_path / "mask.png"), 255 * (EXPECTED_LABELS > 0))


def test_exports_write_label_maps_table_and_rendering(user, segment_panel, tmp_path):
    exports = user.segment.exports
    for name in "l.png", "l.tif", "l.npy":
        user.answer_dialogs(exports.label_map_action.trigger, tmp_path / name)
        assert is_same_partition(read_labels(tmp_path / name), EXPECTED_LABELS)
    user.answer_dialogs(exports.table_action.trigger, tmp_path / "t.csv")
    areas = [int(row["area"]) for row in csv.DictReader((tmp_path / "t.csv").read_text().splitlines())]
    assert sorted(areas) == sorted(np.bincount(EXPECTED_LABELS.ravel()))
    QTest.keyClicks(segment_panel.overlay_combo, "Mean")
    user.wait_until_idle()
    user.answer_dialogs(exports.picture_action.trigger, tmp_path / "p.png")
    assert len(np.unique(read_image(tmp_path / "p.png").reshape(-1, 3), axis=0)) == 3


def test_export_does_not_overwrite_input(user, segment_panel, image_path, monkeypatch):
    monkeypatch.setattr("gui.widgets.dialogs.ask_save_path", lambda *_: image_path)
    user.segment.exports.label_map_action.trigger()
    assert "one of the inputs" in user.close_message()
    np.testing.assert_array_equal(read_image(image_path), IMAGE)


def test_batch_and_command_line_use_current_settings(user, segment_panel, tmp_path):
    other_path = create_image_file(tmp_path / "more", "a.png")
    user.type_into(segment_panel.detail.spin_box, "5")
    user.answer_dialogs(user.segment.exports.batch_action.trigger, other_path.parent)
    assert "Wrote 1 label map" in user.close_message()
    np.testing.assert_array_equal(
        read_labels(other_path.parent / "regions" / "a.png"), segment(read_image(other_path)).merged(5)
    )
    user.segment.exports.copy_command_action.trigger()
    assert QApplication.clipboard().text().endswith("discs-regions.png --regions 5")
    QApplication.clipboard().clear()


def test_export_is_full_resolution_after_cancelled_run(user, tmp_path, monkeypatch):
    image, expected_labels = create_two_disc_image(6)
    Image.fromarray(image).save(tmp_path / "large.bmp")
    release_event = threading.Event()
    compute_regions = region_source.compute_final_regions
    monkeypatch.setattr(
        region_source,
        "compute_final_regions",
        lambda *arguments: release_event.wait(60) and compute_regions(*arguments),
    )
    user.window.open_path(tmp_path / "large.bmp")
    user.wait_until(
        lambda: "preview" in user.canvas.badge.text() and user.window.status_bar.cancel_button.isVisible()
    )
    user.click_button(user.window.status_bar.cancel_button)
    release_event.set()
    assert not user.region_view.regions.is_final
    user.answer_dialogs(user.segment.exports.label_map_action.trigger, tmp_path / "l.png")
    assert is_same_partition(read_labels(tmp_path / "l.png"), expected_labels)
    user.press_keys("R")
    user.click_canvas(300, 360)
    np.testing.assert_array_equal(user.annotation.selection, expected_labels == 1)
