"""Random action sequences in the Video workspace."""

import functools
from unittest import mock

import numpy as np

from gui.app.workspace_registry import PHOTO_WORKSPACE, VIDEO_WORKSPACE
from tests.support.ball_video import CENTERS, FRAMES, OCCLUDED_FRAMES
from tests.support.gui_fuzzer import choose_random, create_common_actions, create_key_action, run_fuzzer
from tests.support.synthetic_videos import create_background, write_test_video
from tests.support.video_driver import VideoDriver
from tests.support.window_driver import LEFT, RIGHT
from tracking.project.project import Project
from tracking.project.track import TrackStatus

EDITING_KEYS = [
    *"TTTNIOXWSSSBEPFK12[]",
    "Return",
    "Ctrl+T",
    "Shift+S",
    "Shift+N",
    "Shift+T",
    "Del",
    "Shift+Del",
    "Ctrl+Z",
    "Ctrl+Z",
    "Ctrl+Y",
]
VIEWING_KEYS = [
    *"LDH,.",
    *("Left", "Right", "Home", "End", "Esc", "PgUp"),
    *("Ctrl+1", "Ctrl+1", "Ctrl+2", "Ctrl+C", "Ctrl++", "Ctrl+F"),
]
STATUSES_WITHOUT_BOX = [TrackStatus.UNTRACKED, TrackStatus.LOST, TrackStatus.ERASED]


def test_random_actions_raise_no_errors_and_edit_only_the_open_video(new_window, tmp_path):
    frames = [
        create_background() if index in OCCLUDED_FRAMES else frame for index, frame in enumerate(FRAMES)
    ]
    edited_path = write_test_video(tmp_path / "a.mp4", frames, g="10")
    # This video is opened but never edited. Its size and length equal the edited video's, so
    # results that are applied to the wrong project would be saved instead of raising an error.
    control_path = write_test_video(tmp_path / "control.mp4", frames[::-1])
    single_frame_path = write_test_video(tmp_path / "b.mkv", [create_background(64, 48)])
    video_paths = [edited_path, single_frame_path, control_path, tmp_path / "missing.mp4"]
    driver = VideoDriver(new_window())
    driver.open_path(edited_path)

    def skip_on_control_video(action):
        @functools.wraps(action)
        def run_action(random):
            is_current = driver.window.current_workspace is driver.workspace
            return action(random) if is_current and driver.session.path != control_path else None

        return run_action

    def open_random_video(random):
        driver.window.open_path(path := choose_random(random, video_paths, [0.6, 0.1, 0.2, 0.1]))
        return path

    def switch_workspace_and_return(random):
        driver.window.switch_workspace(choose_random(random, [PHOTO_WORKSPACE, VIDEO_WORKSPACE]))
        driver.window.switch_workspace(VIDEO_WORKSPACE)

    def click_or_drag(random):
        points = random.uniform(-20, 330, (choose_random(random, [1, 3]), 2))
        driver.drag_mouse(*points, button=choose_random(random, [LEFT, LEFT, LEFT, RIGHT]), wait=False)
        return points.tolist()

    def edit_identity(random):
        actions = driver.workspace.track_panel.identity_actions
        menu = choose_random(random, [actions.swap_menu, actions.join_menu])
        menu.aboutToShow.emit()
        action = choose_random(random, [actions.split_action, *menu.actions()])
        text = action.text()
        action.trigger()
        return text

    def edit_measurement(random):
        panel = driver.workspace.measure_panel
        scene, analysis = panel.scene_options, panel.analysis_options
        buttons = [scene.plane_button, scene.estimate_button, analysis.distance_button, analysis.angle_button]
        combo_boxes = [scene.camera_combo_box, scene.origin_combo_box, analysis.fit_combo_box]
        driver.workspace.measure_action.trigger()
        widget = choose_random(random, [*buttons, analysis.table_checkbox, *combo_boxes])
        if widget not in combo_boxes:
            widget.click()
        elif widget.isEnabled():
            widget.setCurrentIndex(int(random.integers(widget.count())))
            widget.activated.emit(widget.currentIndex())
        return widget.toolTip()

    editing_weights = {create_key_action(driver, EDITING_KEYS): 14, click_or_drag: 10, edit_identity: 2}
    mot_path = tmp_path / "gt.txt"
    mot_path.write_text("1,1,31,41,30,30,1,1,1\n1,4,91,41,30,30,1,1,1\n")

    def import_mot_file(_):
        with mock.patch("gui.widgets.dialogs.ask_open_path", return_value=mot_path):
            driver.workspace.imports.mot_action.trigger()

    editing_weights[import_mot_file] = 0.5
    editing_weights |= {edit_measurement: 4} | create_common_actions(driver)
    weights = {skip_on_control_video(action): weight for action, weight in editing_weights.items()}
    weights |= {
        open_random_video: 1.5,
        switch_workspace_and_return: 0.5,
        create_key_action(driver, VIEWING_KEYS): 8,
    }
    run_fuzzer(driver, weights)

    # The random actions may end with every track undone or deleted, so one more is tracked.
    driver.open_path(edited_path)
    driver.press_keys("Ctrl+1", "S", "X", "Home", "N")
    driver.draw_box(CENTERS[0])
    driver.press_keys("T")
    displayed_project = driver.session.project
    assert driver.window.close()
    storage_directory = tmp_path / "modeseek-tracks"
    assert list(storage_directory.glob("control*")) == []
    saved_project = Project.decode((storage_directory / "a.mp4.npz").read_bytes())
    assert any((track.statuses == TrackStatus.TRACKED).any() for track in displayed_project.tracks)
    for track, saved_track in zip(displayed_project.tracks, saved_project.tracks, strict=True):
        assert np.array_equal(track.boxes, saved_track.boxes, equal_nan=True)
        assert np.array_equal(track.has_box, ~np.isin(track.statuses, STATUSES_WITHOUT_BOX))
