"""Opening, closing and saving in the Video workspace."""

import shutil
import threading

import numpy as np
import pytest
from PIL import Image

from main import main
from tests.support.ball_video import CENTERS, FRAMES
from tests.support.synthetic_videos import write_test_video
from tests.support.video_driver import VideoDriver
from tracking.video.indexing import build_video_index


def test_close_during_tracking_saves_results_for_window_and_cli(
    blocked_driver, open_video_window, video_path, tmp_path
):
    assert blocked_driver.window.close()
    assert open_video_window().track.has_box.sum() == 7
    with pytest.raises(SystemExit, match="0"):
        main(["track", str(video_path), "--saved", "-o", str(tmp_path / "out.txt")])
    assert len(np.loadtxt(tmp_path / "out.txt", delimiter=",")) == 7


def test_open_during_tracking_keeps_projects_separate(blocked_driver, video_path):
    driver = blocked_driver
    driver.open_path(shutil.copy(video_path, video_path.with_name("other.mp4")))
    assert (driver.track, driver.session.frame_index) == (None, 0)
    driver.open_path(video_path)
    assert driver.track.has_box.sum() == 7


def test_open_displays_first_frame_before_indexing_ends(new_window, video_path, monkeypatch):
    resume_event = threading.Event()

    def build_index_after_event(*arguments):
        resume_event.wait(10)
        return build_video_index(*arguments)

    monkeypatch.setattr("tracking.video.video_file.build_video_index", build_index_after_event)
    driver = VideoDriver(new_window())
    driver.window.open_path(video_path)
    driver.wait_until(lambda: driver.player.pyramid)
    assert not driver.session.is_ready
    resume_event.set()
    driver.wait_until_idle()
    assert len(driver.session.times) == 30


def test_open_invalid_video_keeps_current_video(tracked_driver, tmp_path):
    (tmp_path / "empty.mov").touch()
    tracked_driver.open_path(tmp_path / "empty.mov")
    assert "empty" in tracked_driver.close_message()
    assert tracked_driver.track.has_box.sum() == 27


def test_open_frames_loads_directory_as_video(driver, tmp_path):
    frame_directory = tmp_path / "frames"
    frame_directory.mkdir()
    for index in range(3):
        Image.fromarray(FRAMES[index]).save(frame_directory / f"{index}.png")
    driver.answer_dialogs(driver.window.open_actions.open_frames_action.trigger, frame_directory)
    assert len(driver.session.times) == 3


@pytest.mark.parametrize("conflict", ["damaged", "changed"])
def test_conflicting_file_is_replaced_only_after_confirmation(tracked_driver, video_path, conflict):
    driver = tracked_driver
    banner = driver.workspace.banner
    project_path = video_path.with_name("modeseek-tracks") / "ball.mp4.npz"
    if conflict == "damaged":
        project_path.write_bytes(project_path.read_bytes()[:500])
    else:
        write_test_video(video_path, FRAMES[:10])
    original_content = project_path.read_bytes()
    driver.open_path(video_path)
    driver.draw_box(CENTERS[0])
    assert conflict in banner.message_label.text()
    assert project_path.read_bytes() == original_content
    driver.click_button(banner.replace_button)
    assert project_path.with_name("ball.mp4.npz.1.bak").read_bytes() == original_content
    assert project_path.read_bytes() != original_content
    assert not banner.isVisible()


def test_relocated_store_is_used_after_reopening(driver, open_video_window, video_path, tmp_path):
    video_path.with_name("modeseek-tracks").touch()
    driver.draw_box(CENTERS[0])
    assert driver.window.status_bar.save_state_label.text() == "Not saved"
    storage_directory = tmp_path / "storage"
    storage_directory.mkdir()
    driver.answer_dialogs(driver.workspace.banner.relocate_button.click, storage_directory)
    assert driver.window.close()
    assert open_video_window().track.centers[0] == pytest.approx(CENTERS[0], abs=0.01)
