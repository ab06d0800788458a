"""Import of tracks, and export of a dataset, from the window."""

from pycocotools.coco import COCO
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.support.ball_video import CENTERS


def test_mot_import_adds_targets_as_one_undo_step(driver, tmp_path):
    driver.draw_box(CENTERS[0])
    (tmp_path / "gt.txt").write_text("1,1,11,21,30,40,1,1,1\n2,5,11,21,30,40,1,1,1\n")
    driver.answer_dialogs(driver.workspace.imports.mot_action.trigger, tmp_path / "gt.txt")
    assert [track.id for track in driver.session.project.tracks] == [1, 2, 5]
    assert driver.session.project.get_track(2).get_box(0) == (10, 20, 30, 40)
    driver.press_keys("Ctrl+Z")
    assert len(driver.session.project.tracks) == 1


def test_dataset_export_includes_the_latest_edit_and_counts_omitted_frames(driver, tmp_path):
    driver.draw_box(CENTERS[0])
    driver.press_keys("Ctrl+E")
    dialog = driver.workspace.exports.dataset_dialog
    dialog.scope_combo.setCurrentIndex(0)
    dialog.frame_step_control.set_value(10)
    QTest.keyClick(dialog, Qt.Key.Key_Return)
    message = driver.close_message()
    assert "Exported 1 frame of 1 video" in message
    assert "not tracked while probably in view: 2" in message
    coco = COCO(tmp_path / "export-coco" / "annotations" / "instances_train.json")
    assert [annotation["bbox"] for annotation in coco.anns.values()] == [[28, 48, 24, 24]]
