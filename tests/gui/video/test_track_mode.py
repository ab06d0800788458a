"""Track mode, through mouse and key events."""

import numpy as np
import pytest
from PIL import Image

from tests.support.ball_video import CENTERS, OCCLUDED_FRAMES, STATIC_CENTER
from tests.support.window_driver import RIGHT
from tracking.export.formats import TrackExportFormat
from tracking.project.track import TrackStatus


def test_tracking_supports_gap_filling_correction_undo_and_redo(tracked_driver):
    driver = tracked_driver
    panel = driver.workspace.track_panel
    assert driver.session.frame_index == 29
    assert driver.track.centers[15:] == pytest.approx(CENTERS[15:], abs=0.7)
    assert panel.diagnostics_view.search_result.projection.max() > 0.9
    driver.press_keys("D")
    assert (driver.session.frame_index, driver.canvas.badge.text()) == (12, "target 1 is lost in this frame")
    panel.fill_gaps_action.trigger()
    assert driver.track.statuses[11:16].tolist() == [1, 4, 4, 4, 1]
    driver.seek_frame(20)
    driver.drag_mouse(CENTERS[20], (200, 150), STATIC_CENTER)
    driver.press_keys("T")
    assert driver.track.centers[29] == pytest.approx(STATIC_CENTER, abs=1)
    driver.press_keys("Home", "T")
    assert driver.track.statuses[20] == TrackStatus.MANUAL
    assert driver.track.centers[[11, 29]] == pytest.approx(np.array([CENTERS[11], STATIC_CENTER]), abs=1)
    # The two manual frames are on different balls, so the passes from them contradict each other.
    assert driver.track.needs_review[1:12].all()
    driver.press_keys(*["Ctrl+Z"] * 3)
    assert driver.session.frame_index == 20
    assert driver.track.statuses[20] == TrackStatus.TRACKED
    assert driver.track.statuses[13] == TrackStatus.INTERPOLATED
    driver.press_keys(*["Ctrl+Z"] * 3)
    assert driver.track is None
    driver.press_keys("Ctrl+Y", "Ctrl+Y")
    assert driver.track.has_box.sum() == 27


def test_tracking_preserves_erased_frames_of_other_targets(tracked_driver):
    driver = tracked_driver
    driver.seek_frame(20)
    driver.press_keys("Shift+Del", "Home", "N")
    driver.draw_box(STATIC_CENTER)
    driver.press_keys("T")
    assert [int(track.has_box[20:].sum()) for track in driver.session.project.tracks] == [0, 10]


def test_interpolated_boxes_update_when_endpoint_changes(tracked_driver):
    driver = tracked_driver
    driver.workspace.track_panel.fill_gaps_action.trigger()
    driver.seek_frame(15)
    driver.drag_mouse(CENTERS[15], (200, 150), STATIC_CENTER)
    assert driver.track.centers[13] == pytest.approx((CENTERS[11] + STATIC_CENTER) / 2, abs=1)
    driver.press_keys("Shift+Del", "Del")
    assert not driver.track.has_box[12:].any()


def test_tracking_does_not_start_outside_frame_range(tracked_driver):
    driver = tracked_driver
    driver.press_keys("Shift+Left", "I")
    driver.seek_frame(3)
    original_track = driver.track
    driver.press_keys("T")
    assert driver.track is original_track


def test_pause_keeps_tracked_frames(blocked_driver):
    blocked_driver.press_keys("Esc")
    assert blocked_driver.track.has_box.tolist() == [True] * 7 + [False] * 23


def test_pending_click_is_cancelled_by_undo_and_applied_on_close(tracked_driver, open_video_window):
    driver = tracked_driver
    driver.press_keys("Backspace")
    original_track = driver.track
    driver.click_canvas(*STATIC_CENTER, wait=False)
    driver.workspace.undo_action.trigger()
    assert driver.track is original_track
    driver.click_canvas(*STATIC_CENTER, wait=False)
    assert driver.window.close()
    assert open_video_window().track.centers[29] == pytest.approx(STATIC_CENTER, abs=1.5)


def test_corner_drag_resizes_box(driver):
    driver.draw_box(CENTERS[0])
    driver.drag_mouse((51.5, 71.5), (60, 80), (69.5, 89.5))
    assert driver.track.get_box(0) == pytest.approx((28, 48, 42, 42), abs=0.01)


def test_backward_tracking_covers_two_named_targets_in_one_run(driver):
    driver.press_keys("End")
    driver.draw_box(CENTERS[29])
    driver.press_keys("N")
    driver.draw_box(STATIC_CENTER)
    driver.workspace.track_panel.target_list.list_widget.item(1).setText("<b>blue</b>")
    driver.press_keys("Shift+T")
    red_track, blue_track = driver.session.project.tracks
    assert blue_track.label.name == "<b>blue</b>"
    assert np.array([red_track.centers[0], blue_track.centers[0]]) == pytest.approx(
        np.array([CENTERS[0], STATIC_CENTER]), abs=0.7
    )
    driver.click_canvas(*CENTERS[0])
    assert driver.track is red_track


def test_target_list_rejects_duplicate_name_and_deletes_selected_target(driver):
    driver.press_keys("N", "N")
    target_list = driver.workspace.track_panel.target_list
    target_list.list_widget.item(1).setText(" target  1 ")
    assert driver.close_message() == "There is already a target named target 1."
    assert target_list.list_widget.item(1).text() == "target 2"
    target_list.list_widget.setCurrentRow(0)
    target_list.delete_action.trigger()
    assert [track.label.name for track in driver.session.project.tracks] == ["target 2"]


def test_mask_tracking_supports_click_correction_and_davis_export(driver, tmp_path):
    driver.click_canvas(*CENTERS[0], wait=False)
    driver.press_keys("T")
    assert driver.track.wants_masks
    assert [mask is None for mask in driver.track.masks] == [index in OCCLUDED_FRAMES for index in range(30)]
    driver.seek_frame(25)
    offer_bar = driver.workspace.offer_bar
    driver.click_canvas(*STATIC_CENTER)
    driver.click_button(offer_bar.move_button)
    assert driver.track.get_mask(25).box.contains_point(*STATIC_CENTER)
    assert not driver.track.get_mask(25).box.contains_point(*CENTERS[25])
    driver.click_canvas(*CENTERS[25])
    driver.click_button(offer_bar.add_button)
    driver.click_canvas(*STATIC_CENTER, button=RIGHT)
    assert driver.track.centers[25] == pytest.approx(CENTERS[25], abs=1.5)
    output_directory = tmp_path / "dataset"
    output_directory.mkdir()
    export_action = driver.workspace.exports.export_actions[TrackExportFormat.DAVIS]
    driver.answer_dialogs(export_action.trigger, output_directory)
    with Image.open(output_directory / "Annotations/Full-Resolution/ball/00029.png") as label_map:
        centroid = np.argwhere(np.array(label_map) == 1).mean(axis=0)[::-1] + 0.5
    assert centroid == pytest.approx(CENTERS[29], abs=1)
