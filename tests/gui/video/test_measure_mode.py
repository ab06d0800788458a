"""Measure mode, through mouse and key events."""

import csv

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from tests.support.video_driver import VideoDriver
from tests.support.window_driver import LEFT
from tracking.export.formats import TrackExportFormat
from tracking.video import sample_video


def test_calibration_measures_gravity_and_exports_calibrated_units(new_window, tmp_path):
    driver = VideoDriver(new_window())
    workspace = driver.workspace
    panel = workspace.measure_panel
    driver.click_button(driver.window.welcome_page.sample_buttons[-1])
    driver.draw_box(sample_video.START_POSITION, sample_video.BALL_RADIUS)
    driver.press_keys("T", "Ctrl+2")
    driver.drag_mouse((689.5, 59.5), (750, 60), (839.5, 59.5))
    driver.type_into(driver.window.focusWidget(), "100")
    panel.length_input.unit_combo_box.textActivated.emit("cm")
    driver.click_canvas(69.5, 449.5)
    fits = workspace.measurement_controller.result.trajectory_fits
    assert [fit.derivatives[2] for fit in fits] == pytest.approx((0, -981), abs=2)
    assert "cm/s²" in panel.acceleration_label.text()

    x_plot = workspace.plots.plots["x"]
    position = x_plot.item.vb.mapViewToScene(QPointF(*x_plot.points[30]))
    QTest.mouseClick(workspace.plots.viewport(), LEFT, pos=position.toPoint())
    driver.wait_until_idle()
    assert driver.session.frame_index == 30

    driver.type_into(panel.rate_spin_box, "240")
    output_path = tmp_path / "out.csv"
    driver.answer_dialogs(workspace.exports.export_actions[TrackExportFormat.CSV].trigger, output_path)
    rows = list(csv.reader(output_path.read_text().splitlines()))
    record = dict(zip(rows[0], rows[2], strict=True))
    assert (float(record["t_s"]), float(record["x_cm"])) == pytest.approx((1 / 240, 370 / 60), rel=0.06)
    driver.press_keys("Ctrl+C")
    assert [line.split("\t") for line in QGuiApplication.clipboard().text().splitlines()] == rows
