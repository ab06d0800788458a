"""Seeking and playback in the Video workspace, through mouse and key events."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.support.ball_video import CENTERS
from tests.support.synthetic_videos import RED


def test_player_displays_requested_frame_after_step_seek_and_playback(driver):
    assert driver.window.windowTitle() == "ball.mp4 — ModeSeek"
    for keys, expected_index in (["Right"] * 3, 3), (["End", "Left", "Left"], 27), (["Shift+Left"], 17):
        driver.press_keys(*keys)
        assert driver.session.frame_index == expected_index
        assert driver.get_color_at(*CENTERS[expected_index]) == pytest.approx(RED, abs=15)
    driver.press_keys("I", "Right", "Right", "O", "Home")
    assert (driver.session.project.frames, driver.session.frame_index) == (range(17, 20), 17)
    QTest.keyClick(driver.canvas, Qt.Key.Key_Space)
    assert driver.player.is_playing
    driver.wait_until(lambda: driver.player.is_idle)
    assert driver.session.frame_index == 19


def test_send_frame_opens_photo_workspace_and_switches_shortcuts(tracked_driver):
    driver = tracked_driver
    driver.press_keys("Ctrl+P")
    photo_workspace = driver.window.photo_workspace
    assert driver.window.current_workspace is photo_workspace
    assert np.array_equal(photo_workspace.get_current_photo()[1], driver.session.video[29])
    driver.press_keys("Ctrl+Z", "Left")
    assert (driver.track.has_box.sum(), driver.session.frame_index) == (27, 29)
    driver.press_keys("Ctrl+Shift+V", "Left")
    assert driver.session.frame_index == 28
