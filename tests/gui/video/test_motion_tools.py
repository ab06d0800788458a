"""The camera, plane, axes, points, relations, fits, table and playback, through real events."""

import time
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtTest import QTest

from tests.support.ball_video import CENTERS, STATIC_CENTER
from tests.support.camera_scenes import create_view, project_point, render_view
from tests.support.synthetic_videos import BLUE, draw_ball, write_test_video
from tests.support.video_driver import VideoDriver
from tests.support.window_driver import LEFT
from tests.support.window_events import send_view_mouse_event
from tracking.motion.calibration_view import CalibrationView
from tracking.project.analysis import FitModel, FitSettings
from tracking.project.track import TrackStatus


def choose_item(driver, combo_box, text):
    combo_box.setCurrentText(text)
    combo_box.activated.emit(combo_box.currentIndex())
    driver.wait_until_idle()


def open_options(driver):
    driver.press_keys("Ctrl+2")
    panel = driver.workspace.measure_panel
    driver.click_button(panel.options_section)
    return panel


def test_camera_motion_is_removed_and_the_line_follows_the_scene(new_window, tmp_path):
    views = [create_view((3 * index, -2 * index), index / 2) for index in range(12)]
    frames = [draw_ball(render_view(view), project_point(view, (200, 200)), 12, BLUE) for view in views]
    driver = VideoDriver(new_window())
    driver.open_path(write_test_video(tmp_path / "pan.mp4", frames, crf="12"))
    controller = driver.workspace.measurement_controller
    driver.draw_box((200, 200))
    driver.press_keys("T", "Home")
    panel = open_options(driver)
    driver.drag_mouse((99.5, 99.5), (150, 100), (199.5, 99.5))
    assert controller.result.motion.distance[-1] < 0.03
    assert "motion is removed" in panel.camera_label.text()
    expected_line = project_point(views[-1], [(100, 100), (200, 100)])
    assert CalibrationView(controller.get_scene(), 11).line == pytest.approx(expected_line, abs=1)

    choose_item(driver, panel.scene_options.camera_combo_box, "fixed")
    assert controller.result.motion.distance[-1] > 0.35
    driver.canvas.setFocus()
    driver.press_keys("Ctrl+Z")
    old_path = driver.session.project.camera
    driver.click_button(panel.scene_options.estimate_button)
    assert driver.session.project.camera is not old_path
    assert controller.result.motion.distance[-1] < 0.03
    assert driver.session.editor.history.can_redo


def test_dragging_an_axis_rotates_it_and_keeps_the_line(tracked_driver):
    driver = tracked_driver
    driver.press_keys("Ctrl+2")
    driver.drag_mouse((20, 20), (70, 20), (120, 20))
    driver.click_canvas(100, 150)
    calibration = driver.session.project.calibration
    driver.drag_mouse((100 + 30 / driver.canvas.zoom, 150), (140, 130), (160, 90))
    rotated = driver.session.project.calibration
    assert rotated.axis_angle == pytest.approx(45, abs=1)
    assert replace(rotated, axis_angle=0) == calibration
    driver.drag_mouse((100, 150), (120, 150), (140, 160))
    assert driver.session.project.calibration.origin == pytest.approx((140.5, 160.5), abs=0.6)


def test_plane_is_drawn_sized_edited_and_saved(tracked_driver, open_video_window):
    driver = tracked_driver
    panel = open_options(driver)
    driver.click_button(panel.scene_options.plane_button)
    for corner in [(20, 220), (300, 220), (20, 20), (300, 20)]:
        driver.click_canvas(*corner)
    assert driver.session.project.calibration.plane is None
    for corner in [(20, 220), (300, 220), (300, 20), (60, 20)]:
        driver.click_canvas(*corner)
    driver.type_into(driver.window.focusWidget(), "2.8")
    driver.type_into(panel.height_spin_box, "4")
    driver.drag_mouse((60, 20), (40, 20), (20, 20))
    velocity = driver.workspace.measurement_controller.result.motion.smoothed.velocity[5]
    assert velocity == pytest.approx((1.25, -1.25), rel=0.03)
    calibration = driver.session.project.calibration
    assert driver.window.close()
    assert open_video_window().session.project.calibration == calibration


def test_points_are_placed_and_tracked_and_give_a_distance(driver):
    driver.press_keys("Shift+N")
    for center in CENTERS[:3]:
        driver.click_canvas(*center - 0.5)
    assert driver.session.frame_index == 3
    assert driver.track.statuses[:4].tolist() == [TrackStatus.MANUAL] * 3 + [TrackStatus.UNTRACKED]
    driver.press_keys("Home", "Shift+N")
    driver.click_canvas(STATIC_CENTER[0] - 8.5, STATIC_CENTER[1] - 8.5)
    driver.press_keys("T")
    options = open_options(driver).analysis_options
    assert not options.angle_button.isEnabled()
    driver.click_button(options.distance_button)
    expected = np.hypot(*(CENTERS[:3] - np.subtract(STATIC_CENTER, 8)).T)
    assert driver.workspace.plots.plots["distance_1_2"].points[:3, 1] == pytest.approx(expected, abs=0.6)
    menu = options.remove_button.menu()
    menu.aboutToShow.emit()
    menu.actions()[0].trigger()
    driver.wait_until_idle()
    assert list(driver.workspace.plots.plots) == ["x", "y", "speed", "path"]


def test_shift_drag_on_a_plot_fits_that_range(tracked_driver):
    driver = tracked_driver
    panel = open_options(driver)
    plots = driver.workspace.plots
    plot = plots.plots["x"]
    events = QEvent.Type
    for event_type, index in (
        (events.MouseButtonPress, 2),
        (events.MouseMove, 6),
        (events.MouseMove, 9),
        (events.MouseButtonRelease, 9),
    ):
        position = plot.item.vb.mapViewToScene(QPointF(*plot.points[index]))
        send_view_mouse_event(plots, event_type, position, LEFT, Qt.KeyboardModifier.ShiftModifier)
        QTest.qWait(20)  # pyqtgraph limits the rate of mouse moves.
    driver.wait_until_idle()
    choose_item(driver, panel.analysis_options.model_combo_box, "line")
    assert driver.session.project.analysis.fit == FitSettings("x", FitModel.LINE, 2, 9)
    assert driver.workspace.measurement_controller.result.fit.derivatives[1] == pytest.approx(125, rel=0.02)
    assert "±" in panel.fit_label.text()
    driver.press_keys("Ctrl+Z", "Ctrl+Z")
    assert not plot.fit_region.isVisible()


def test_table_row_and_frame_follow_each_other(tracked_driver):
    driver = tracked_driver
    panel = open_options(driver)
    driver.click_button(panel.analysis_options.table_checkbox)
    table = driver.workspace.frame_table
    driver.seek_frame(5)
    assert table.currentIndex().row() == 5
    assert "over 9 frames, 1 to 9" in panel.smoothing_label.text()
    table.scrollToTop()
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(2, 0)).center())
    driver.wait_until_idle()
    assert driver.session.frame_index == 2


def test_h_hides_the_overlay(driver):
    plain = driver.grab_canvas()
    driver.draw_box(CENTERS[0])
    assert not np.array_equal(driver.grab_canvas(), plain)
    driver.press_keys("H")
    assert np.array_equal(driver.grab_canvas(), plain)


def test_slow_playback_takes_longer(driver):
    driver.press_keys(",", ",", ",", ",", ".")
    assert "1/8 speed" in driver.workspace.playback_controls.time_label.text()
    start = time.perf_counter()
    driver.press_keys("L", wait=False)
    driver.wait_until(lambda: driver.session.frame_index >= 2)
    assert time.perf_counter() - start >= 8 * 2 / 25 - 0.01
