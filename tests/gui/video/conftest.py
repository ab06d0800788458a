import threading

import pytest

from tests.support.ball_video import CENTERS, write_ball_video
from tests.support.video_driver import VideoDriver
from tracking.pipeline import track_targets


@pytest.fixture
def video_path(tmp_path):
    return write_ball_video(tmp_path / "ball.mp4")


@pytest.fixture
def open_video_window(new_window, video_path):
    """Return a factory of drivers, each with a new window that has opened `video_path`."""

    def open_window():
        driver = VideoDriver(new_window())
        driver.open_path(video_path)
        return driver

    return open_window


@pytest.fixture
def driver(open_video_window):
    return open_video_window()


@pytest.fixture
def tracked_driver(driver):
    """The driver, after the red ball has been tracked through the whole video."""
    driver.draw_box(CENTERS[0])
    driver.press_keys("T")
    return driver


@pytest.fixture
def blocked_driver(driver, monkeypatch):
    """The driver, with a tracking run that blocks after frame 6 until its job is cancelled."""
    job = driver.workspace.tracking_controller.job

    def track_or_block(*arguments, **options):
        for step in track_targets(*arguments, **options):
            while step.frame_index > 6 and job.is_running:
                threading.Event().wait(0.005)
            yield step

    monkeypatch.setattr("gui.video.track.controller.track_targets", track_or_block)
    driver.draw_box(CENTERS[0])
    driver.press_keys("T", wait=False)
    driver.wait_until(lambda: driver.session.frame_index == 6)
    return driver
