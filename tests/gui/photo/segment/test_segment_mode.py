"""The Segment mode: controls, overlays and region picking."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gui.photo import region_source
from segmentation import segment
from segmentation.base.parameters import SegmentationMethod
from segmentation.rendering.overlays import BOUNDARY_COLOR
from tests.support.disc_image import BLUE_CENTER, EXPECTED_LABELS, IMAGE, RED_CENTER, RED_DISC
from tests.support.synthetic_images import BLUE, RED, compute_iou, is_same_partition
from tests.support.window_driver import LEFT, MIDDLE


def select_overlay_mode(user, text):
    user.segment.panel.overlay_combo.setFocus()
    QTest.keyClicks(user.segment.panel.overlay_combo, text)
    user.wait_until_idle()


def test_segment_mode_starts_at_default_level(user, segment_panel):
    assert user.window.windowTitle().startswith("discs.png")
    assert is_same_partition(user.region_view.compute_labels(), EXPECTED_LABELS)
    assert "merged to 3 " in user.canvas.badge.text()
    assert segment_panel.color_bandwidth.get_displayed_value() == segment(IMAGE).plan.color_bandwidth


def test_click_selects_object_and_r_picks_region(user, segment_panel):
    QTest.keyClick(segment_panel.detail.slider, Qt.Key.Key_End)
    user.click_canvas(*RED_CENTER)
    assert compute_iou(user.annotation.selection, RED_DISC) > 0.99
    user.press_keys("Esc", "R")
    user.click_canvas(*RED_CENTER)
    labels = user.region_view.compute_labels()
    np.testing.assert_array_equal(user.annotation.selection, labels == labels[RED_CENTER[::-1]])
    user.press_keys("Esc", "S")
    user.click_canvas(*RED_CENTER)
    user.press_keys("Return")
    assert user.photo.current_mode is user.label
    assert compute_iou(user.annotation.objects == 1, RED_DISC) > 0.99


def test_changed_settings_show_fine_regions_until_auto_detail(user, segment_panel):
    for color_bandwidth in 2, 10:
        user.type_into(segment_panel.color_bandwidth.spin_box, str(color_bandwidth))
        expected = segment(IMAGE, color_bandwidth=color_bandwidth)
        np.testing.assert_array_equal(user.region_view.compute_labels(), expected.labels)
        assert segment_panel.detail.get_value() == user.label.panel.detail.get_value() == expected.n_regions
    user.segment.exports.copy_command_action.trigger()
    assert "--regions" not in QApplication.clipboard().text()
    QApplication.clipboard().clear()
    user.click_button(segment_panel.detail.auto_button)
    assert user.region_view.level.region_count == 3
    user.click_button(segment_panel.method_buttons[SegmentationMethod.MEANSHIFT])
    expected = segment(IMAGE, "meanshift", color_bandwidth=10)
    np.testing.assert_array_equal(user.region_view.compute_labels(), expected.labels)


def test_fixed_detail_is_kept_and_fine_boundaries_are_shown_temporarily(user, segment_panel):
    user.type_into(segment_panel.detail.spin_box, "3")
    before = user.grab_canvas()[100:]
    user.type_into(segment_panel.color_bandwidth.spin_box, "3")
    assert user.region_view.level.region_count == 3
    assert (user.grab_canvas()[100:] != before).any(axis=2).mean() > 0.05
    user.wait_until(lambda: (user.grab_canvas()[100:] != before).any(axis=2).mean() < 0.01)


def test_compare_panes_stay_equal_after_resizing_and_switching(user, segment_panel):
    for width, method in zip((2400, 1280, 1900), SegmentationMethod, strict=True):
        user.window.resize(width, 900)
        user.click_button(segment_panel.method_buttons[method])
        user.click_button(segment_panel.compare_checkbox)
        assert np.ptp([canvas.width() for canvas in user.segment.canvases.values()]) <= 1
        user.click_button(segment_panel.compare_checkbox)


def test_spatial_slider_shows_circle_and_resegments(user, segment_panel):
    before = user.region_view.regions.result.n_regions
    slider = segment_panel.spatial_bandwidth.slider
    middle = QPoint(slider.width() // 2, slider.height() // 2)
    QTest.mousePress(slider, LEFT, pos=middle)
    QTest.mouseMove(slider, middle + QPoint(20, 0))
    radius = segment_panel.spatial_bandwidth.get_value()
    assert (user.get_color_at(179.5 + radius, 119.5) > 120).all()
    QTest.mouseRelease(slider, LEFT, pos=middle + QPoint(20, 0))
    assert user.region_view.regions.plan.spatial_bandwidth == radius
    assert user.region_view.regions.result.n_regions < before / 4
    user.click_button(segment_panel.spatial_bandwidth.auto_button)
    assert user.region_view.regions.result.n_regions == before


def test_typed_settings_match_api_result(user, segment_panel):
    user.click_button(segment_panel.method_buttons[SegmentationMethod.MEDOIDSHIFT])
    user.type_into(segment_panel.color_bandwidth.spin_box, "7.5")
    user.type_into(segment_panel.detail.spin_box, "12")
    np.testing.assert_array_equal(
        user.region_view.compute_labels(), segment(IMAGE, "medoidshift", color_bandwidth=7.5).merged(12)
    )


def test_detail_and_grouping_reuse_segmentation(user, segment_panel):
    result = user.region_view.regions.result
    QTest.keyClick(segment_panel.detail.slider, Qt.Key.Key_End)
    assert user.region_view.level.region_count == result.n_regions
    user.type_into(segment_panel.group_count, "3")
    user.click_button(segment_panel.group_checkbox)
    user.type_into(segment_panel.group_count, "3")
    assert is_same_partition(user.region_view.compute_labels(), EXPECTED_LABELS)
    assert user.region_view.regions.result is result


def test_overlay_modes_differ_and_follow_opacity(user, segment_panel):
    image_color = IMAGE[RED_CENTER[::-1]].astype(int)
    select_overlay_mode(user, "Mean")
    assert np.abs(user.get_color_at(*RED_CENTER) - RED).max() <= 1
    colors = [user.get_color_at(*RED_CENTER)]
    for _ in range(2):
        QTest.keyClick(segment_panel.overlay_combo, Qt.Key.Key_Down)
        colors.append(user.get_color_at(*RED_CENTER))
    assert len(np.unique(colors, axis=0)) == 3
    QTest.keyClick(segment_panel.opacity_slider, Qt.Key.Key_Home)
    assert np.abs(user.get_color_at(*RED_CENTER) - image_color).max() < 10


def test_zoom_keeps_cursor_point_and_one_pixel_boundaries(user, segment_panel):
    edge = (160, 120)
    fitted_zoom = user.canvas.zoom
    before = user.map_to_screen(*edge)
    user.scroll_wheel(*edge, 10)
    assert (user.map_to_screen(*edge) - before).manhattanLength() < 1
    assert user.canvas.zoom > 8 * fitted_zoom
    assert (user.grab_canvas()[round(before.y()) + 60] == BOUNDARY_COLOR).all(axis=1).sum() == 1
    user.drag_mouse(edge, (150, 120), button=MIDDLE)
    assert user.map_to_screen(*edge).x() < before.x() - 100
    user.press_keys("Ctrl+F")
    assert user.canvas.zoom == pytest.approx(fitted_zoom)


def test_compare_shows_three_methods_with_linked_zoom(user, segment_panel):
    user.click_button(segment_panel.compare_checkbox)
    user.scroll_wheel(*RED_CENTER, 5)
    for method, canvas in user.segment.canvases.items():
        assert canvas.isVisible()
        assert canvas.badge.text().startswith(method.label)
        assert canvas.badge.text().endswith(" ms")
        assert canvas.zoom == pytest.approx(user.canvas.zoom, 0.01)


def test_hover_highlights_and_describes_region(user, segment_panel):
    user.press_keys("R")
    before = user.get_color_at(*BLUE_CENTER)
    user.move_mouse(*BLUE_CENTER)
    assert (user.get_color_at(*BLUE_CENTER) > before).all()
    assert (
        f"{(EXPECTED_LABELS == 2).sum():,} pixels  ·  RGB {BLUE[0]}"
        in user.window.status_bar.cursor_label.text()
    )


def test_color_plot_shows_modes_at_image_colors(user, segment_panel):
    user.click_button(segment_panel.plot_checkbox)
    a, b = user.segment.color_plot.mode_markers.getData()
    assert user.segment.color_plot.isVisible()
    assert np.hypot(a + 38, b - 36).min() < 5


def test_segment_mode_shows_message_during_compilation(new_window, image_path, monkeypatch):
    release_event = threading.Event()
    warm_up_segmentation = region_source.warm_up_segmentation
    monkeypatch.setattr(
        region_source,
        "warm_up_segmentation",
        lambda method: release_event.wait(60) and warm_up_segmentation(method),
    )
    user = new_window()
    user.window.open_path(image_path)
    user.wait_until(lambda: user.canvas.badge.text().startswith("Preparing"))
    release_event.set()
    user.wait_until_idle()
    assert user.region_view.level.region_count == 3
