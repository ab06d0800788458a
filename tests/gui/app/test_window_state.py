"""The zoom readout, and the state that the window keeps between runs."""

import pytest
from PySide6.QtTest import QTest

from tests.support.disc_image import RED_CENTER


def test_zoom_readout_follows_view_and_resets_to_actual_size(user, segment_panel):
    action = user.photo.actual_size_action
    user.scroll_wheel(*RED_CENTER, 3)
    user.wait_until_idle()
    assert action.iconText() == f"{100 * user.canvas.device_zoom:.0f}%" != "100%"
    user.press_keys("Ctrl+0")
    assert (user.map_to_screen(110, 0) - user.map_to_screen(10, 0)).x() == pytest.approx(100, abs=0.5)
    for mode_key in "Ctrl+2", "Ctrl+1":
        user.press_keys(mode_key)
        assert action.iconText() == "100%"


def test_window_restores_size_and_overlay_mode(user, segment_panel, new_window):
    QTest.keyClicks(segment_panel.overlay_combo, "Mean")
    user.window.resize(user.window.width(), 610)
    user.window.close()
    reopened = new_window()
    assert reopened.window.height() == 610
    assert reopened.segment.panel.overlay_combo.currentText() == "Mean colours"
