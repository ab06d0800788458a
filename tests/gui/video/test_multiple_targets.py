"""Several targets: separate objects, the timeline rows, doubts, identity edits and labels."""

import itertools

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from tests.support.ball_video import CENTERS, STATIC_CENTER
from tests.support.window_driver import LEFT
from tracking.pipeline import track_targets
from tracking.project.track import FrameResult, TrackStatus


@pytest.fixture
def two_target_driver(driver):
    """The driver, after the red and the blue ball have been tracked. The blue one is selected."""
    driver.draw_box(CENTERS[0])
    driver.press_keys("N")
    driver.draw_box(STATIC_CENTER)
    driver.press_keys("T")
    return driver


def trigger_menu_item(menu, text):
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == text).trigger()


@pytest.mark.parametrize("key", ["Return", "N"])
def test_click_on_second_object_offers_new_target(driver, key):
    driver.click_canvas(*CENTERS[0])
    first_track = driver.track
    driver.click_canvas(*STATIC_CENTER, wait=False)
    driver.press_keys("T")
    assert driver.workspace.offer_bar.isVisible()
    assert driver.session.project.tracks == (first_track,)
    driver.press_keys(key)
    assert not driver.workspace.offer_bar.isVisible()
    assert driver.session.project.tracks == (first_track, driver.track)
    assert driver.track.wants_masks
    assert driver.track.centers[0] == pytest.approx(STATIC_CENTER, abs=1.5)
    driver.press_keys("Ctrl+Z")
    assert driver.session.project.tracks == (first_track,)


def test_offered_object_can_be_dismissed_or_added_to_target(driver):
    driver.click_canvas(*CENTERS[0])
    track = driver.track
    for keys in ["Esc"], ["Ctrl+Z"], ["Right", "Left"]:
        driver.click_canvas(*STATIC_CENTER)
        driver.press_keys(*keys, "Return")
        assert driver.session.project.tracks == (track,)
    driver.click_canvas(*STATIC_CENTER)
    driver.click_button(driver.workspace.offer_bar.add_button)
    assert all(driver.track.get_mask(0).box.contains_point(*point) for point in (CENTERS[0], STATIC_CENTER))


def test_timeline_rows_show_status_and_select_targets(two_target_driver):
    driver = two_target_driver
    timeline = driver.workspace.playback_controls.timeline
    red_point, blue_point = (
        QPoint(round(timeline.map_frame_to_x(13)), int(rect.center().y()))
        for rect in timeline.get_row_rects().values()
    )
    image = timeline.grab().toImage()
    assert [image.pixelColor(point).name() for point in (red_point, blue_point)] == ["#d8433b", "#3f9e63"]
    QTest.mouseClick(timeline, LEFT, pos=red_point)
    driver.wait_until_idle()
    assert (driver.track.id, driver.session.frame_index) == (1, 13)


def test_next_doubt_selects_doubtful_target(two_target_driver):
    two_target_driver.press_keys("D")
    assert (two_target_driver.track.id, two_target_driver.session.frame_index) == (1, 12)


def test_swap_split_and_join_are_undoable_and_saved(two_target_driver, open_video_window):
    driver = two_target_driver
    actions = driver.workspace.track_panel.identity_actions
    original_project = driver.session.project
    driver.seek_frame(20)
    driver.press_keys("Shift+S")
    assert driver.track.centers[19:21] == pytest.approx(np.array([STATIC_CENTER, CENTERS[20]]), abs=1)
    actions.split_action.trigger()
    assert (driver.track.id, np.flatnonzero(driver.track.has_box)[0]) == (3, 20)
    trigger_menu_item(actions.join_menu, "target 1")
    assert "different positions between frames 20 and 29" in driver.close_message()
    trigger_menu_item(actions.join_menu, "target 2")
    assert [(track.id, track.has_box.sum()) for track in driver.session.project.tracks] == [(1, 27), (3, 30)]
    driver.press_keys(*["Ctrl+Z"] * 3)
    assert driver.session.project == original_project
    driver.press_keys("Ctrl+Y")
    assert driver.window.close()
    assert open_video_window().session.project.tracks[0].centers[29] == pytest.approx(STATIC_CENTER, abs=1)


def test_many_targets_have_separate_labels_and_scrolling_rows(driver):
    for index in range(40):
        result = FrameResult.create_manual(0, (40 + 25 * (index % 8), 40 + 30 * (index // 8), 10, 10))
        driver.session.edit_track(
            driver.session.add_track().id, lambda track, item=result: track.with_results([item])
        )
    driver.grab_canvas()
    rects = driver.canvas.label_rects
    assert 40 in rects
    assert len(rects) >= 30
    assert not any(first.intersects(second) for first, second in itertools.combinations(rects.values(), 2))
    timeline = driver.workspace.playback_controls.timeline
    for track_id in 40, 1:
        driver.session.select_track(track_id)
        assert driver.track in timeline.get_row_rects()
    assert timeline.height() < 130


@pytest.mark.parametrize("keys", [["Ctrl+T"], ["Home", "T"]])
def test_frames_between_manual_frames_are_tracked_from_both_ends(driver, monkeypatch, keys):
    driver.draw_box(CENTERS[0])
    driver.seek_frame(29)
    driver.draw_box(CENTERS[29])
    original_track = driver.track
    # No pass finds the ball again after the occlusion, so each end supplies its own side only.
    monkeypatch.setattr("gui.video.track.controller.track_targets", track_until_lost)
    driver.press_keys(*keys)
    is_visible = driver.track.has_box
    assert np.flatnonzero(~is_visible).tolist() == [12, 13, 14]
    assert driver.track.centers[is_visible] == pytest.approx(CENTERS[is_visible], abs=1)
    driver.press_keys("Ctrl+Z")
    assert driver.track is original_track


def track_until_lost(*arguments, **options):
    is_lost = False
    for step in track_targets(*arguments, **options):
        for track_id, result in step.results.items():
            if is_lost := is_lost or result.box is None:
                step.results[track_id] = FrameResult(step.frame_index, TrackStatus.LOST, confidence=0.0)
        yield step
