"""Labelling videos: mask tools, classes and directories of videos."""

import contextlib

import numpy as np
import pytest
from PySide6.QtWidgets import QInputDialog

from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.classes import LabelClass
from segmentation.geometry.mask_patch import Box
from tests.support.ball_video import CENTERS, FRAMES, write_ball_video
from tests.support.synthetic_videos import write_test_video
from tests.support.video_driver import VideoDriver
from tests.support.window_driver import RIGHT
from tracking.project.track import TrackStatus


def get_mask(driver, frame_index=None):
    patch = driver.track.get_mask(driver.session.frame_index if frame_index is None else frame_index)
    return patch.to_mask(Box(0, 0, 320, 240))


def answer_name(monkeypatch, action, name):
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: (name, True))
    action.trigger()


def test_drawing_tools_edit_mask_with_one_undo_step_each(driver):
    driver.press_keys("P")
    for vertex in (100, 100), (200, 100), (5, 5):
        driver.click_canvas(*vertex)
    driver.press_keys("Ctrl+Z")
    for vertex in (200, 200), (100, 200):
        driver.click_canvas(*vertex)
    driver.press_keys("Return")
    square = get_mask(driver)
    assert square.sum() == pytest.approx(100 * 100, rel=0.03)
    assert driver.track.wants_masks
    driver.press_keys("E")
    driver.drag_mouse((140, 150), (150, 150), (160, 150))
    assert not get_mask(driver)[150, 135:165].any()
    driver.press_keys("F")
    assert np.array_equal(get_mask(driver), square)
    driver.press_keys("B", *"[" * 8)
    driver.click_canvas(20, 20)
    assert 0 < get_mask(driver)[:40, :40].sum() < 20
    driver.press_keys("K")
    assert np.array_equal(get_mask(driver), square)
    driver.click_canvas(150, 150, button=RIGHT)
    assert not get_mask(driver)[150, 150]
    driver.press_keys(*["Ctrl+Z"] * 5)
    assert np.array_equal(get_mask(driver), square)
    driver.press_keys("Ctrl+Z")
    assert driver.track is None


def test_brush_correction_keeps_position_survives_nudge_and_starts_tracking(driver):
    driver.click_canvas(*CENTERS[0])
    driver.seek_frame(8)
    driver.press_keys("O", "Home", "T")
    driver.seek_frame(4)
    center = driver.track.get_center(4)
    driver.press_keys("B")
    driver.drag_mouse(CENTERS[4], CENTERS[4] + (20, 0), CENTERS[4] + (40, 0))
    corrected_mask = get_mask(driver)
    assert driver.track.get_box(4)[2] > 60
    assert driver.track.get_center(4) == center
    driver.press_keys("S")
    driver.drag_mouse(CENTERS[4], CENTERS[4] + (9, 0), CENTERS[4] + (2, 1))
    assert np.array_equal(get_mask(driver), corrected_mask)
    assert driver.track.get_center(4) == pytest.approx(np.add(center, (2, 1)), abs=0.01)
    old_area = get_mask(driver, 5).sum()
    driver.press_keys("T")
    assert driver.track.statuses[4] == TrackStatus.MANUAL
    assert get_mask(driver, 5).sum() > 1.3 * old_area
    assert driver.track.centers[5] == pytest.approx(CENTERS[5], abs=5)


def test_classes_are_shared_with_photos_and_follow_renames(
    driver, video_path, open_video_window, monkeypatch
):
    selector = driver.workspace.track_panel.class_selector
    driver.draw_box(CENTERS[0])
    answer_name(monkeypatch, selector.add_action, " red  ball ")
    driver.press_keys("N")
    answer_name(monkeypatch, selector.add_action, "cube")
    driver.press_keys("N", "1", "9")
    names = ["red ball", "cube", "red ball"]
    assert [track.object_class.name for track in driver.session.project.tracks] == names
    answer_name(monkeypatch, selector.rename_action, "ball")
    driver.press_keys("2", "Ctrl+Z")
    assert selector.button.text() == "Class: ball"
    assert driver.window.close()
    with contextlib.closing(AnnotationStore(video_path.parent)) as store:
        assert [label_class.name for label_class in store.classes] == ["ball", "cube"]
        store.class_registry.replace_class(store.classes[1], LabelClass.from_id(2, "box"))
    tracks = open_video_window().session.project.tracks
    assert [track.object_class.name for track in tracks] == ["ball", "box", "ball"]


def test_directory_of_videos_steps_past_damaged_file_and_resumes(new_window, tmp_path, monkeypatch):
    directory = tmp_path / "clips"
    for name in "clip2", "clip3", "clip10":
        (directory / name).mkdir(parents=True)
    write_ball_video(directory / "clip2" / "video.mp4")
    (directory / "clip3" / "video.mp4").write_bytes(b"damaged")
    write_test_video(directory / "clip10" / "video.mp4", FRAMES[:3])
    driver = VideoDriver(new_window())
    driver.open_path(directory)
    assert "clip2/video.mp4 (1 of 3)" in driver.workspace.caption_label.text()
    driver.draw_box(CENTERS[0])
    answer_name(monkeypatch, driver.workspace.track_panel.class_selector.add_action, "ball")
    driver.press_keys("PgDown")
    assert "clip3" in driver.close_message()
    driver.press_keys("PgDown", "PgDown")
    assert (driver.session.path.parent.name, driver.track) == ("clip10", None)
    driver.press_keys("N", "1")
    assert driver.window.close()
    driver = VideoDriver(new_window())
    driver.open_path(directory)
    assert (driver.session.path.parent.name, driver.track.object_class.name) == ("clip10", "ball")


def test_tracks_follow_renamed_video(tracked_driver, video_path):
    driver = tracked_driver
    driver.open_path(write_test_video(video_path.with_name("other.mp4"), FRAMES[:3]))
    driver.open_path(video_path.rename(video_path.with_name("renamed.mp4")))
    assert driver.track.has_box.sum() == 27
    assert driver.window.status_bar.currentMessage() == "The tracks of ball.mp4 followed it to renamed.mp4."
    driver.press_keys("PgUp")
    assert driver.session.path.name == "other.mp4"


def test_adding_and_renaming_class_are_undo_steps(driver, video_path, monkeypatch):
    selector = driver.workspace.track_panel.class_selector

    def read_class_names():
        driver.session.about_to_close.emit()
        with contextlib.closing(AnnotationStore(video_path.parent, exclusive=False)) as store:
            return selector.button.text(), [label_class.name for label_class in store.classes]

    driver.draw_box(CENTERS[0])
    states = [("Class: none", ["object"])]
    for action, name in (
        (selector.add_action, "ball"),
        (selector.add_action, "cbue"),
        (selector.rename_action, "cube"),
    ):
        answer_name(monkeypatch, action, name)
        states.append(read_class_names())
    assert states[-1] == ("Class: cube", ["ball", "cube"])
    for expected_state in states[-2::-1]:
        driver.press_keys("Ctrl+Z")
        assert read_class_names() == expected_state
    for expected_state in states[1:]:
        driver.session.redo_edit()
        assert read_class_names() == expected_state
