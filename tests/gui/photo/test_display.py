"""Brightness, contrast and channels; pages of multichannel files; stacks as video."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtTest import QTest

from gui.app.workspace_registry import PHOTO_WORKSPACE, VIDEO_WORKSPACE, WorkspaceSpec
from segmentation.annotations.annotation import Annotation
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.records import AnnotationRecord
from segmentation.annotations.source_image import SourceImage
from segmentation.geometry.mask_patch import MaskPatch
from tests.support.scientific_images import (
    IMAGE_SHAPE,
    create_disc_mask,
    create_disc_plane,
    create_time_series,
    write_hyperstack,
)
from tests.support.synthetic_images import compute_iou
from tests.support.window_driver import LEFT
from tests.support.window_events import send_view_mouse_event

OVERLAPPING_DISCS = np.array([create_disc_plane(30), create_disc_plane(38, 1000)])


@pytest.fixture
def panel(user, tmp_path):
    """The open Display panel, on the first of two two-channel images and one 8-bit photo."""
    for name in "a.tif", "b.tif":
        write_hyperstack(tmp_path / name, OVERLAPPING_DISCS, "CYX")
    Image.new("RGB", (80, 60), (100, 100, 100)).save(tmp_path / "c.png")
    user.open_path(tmp_path, "label")
    user.press_keys("Ctrl+B")
    return user.photo.display_bar.panel


def toggle_channel(user, panel, row):
    panel.channel_list.setCurrentRow(row)
    QTest.keyClick(panel.channel_list, Qt.Key.Key_Space)
    user.wait_until_idle()


def test_selection_uses_the_shown_channel_and_labels_do_not_depend_on_it(user, panel):
    toggle_channel(user, panel, 0)
    user.click_canvas(34, 30)
    assert compute_iou(user.annotation.selection, create_disc_mask(38)) > 0.9
    user.press_keys("Return")
    objects = user.annotation.objects.copy()
    fingerprint = user.session.document.loaded.source_image.fingerprint
    toggle_channel(user, panel, 1)
    assert panel.channel_list.item(1).checkState() == Qt.CheckState.Checked
    user.click_button(panel.reset_button)
    assert user.session.document.loaded.source_image.fingerprint == fingerprint
    np.testing.assert_array_equal(user.annotation.objects, objects)
    user.press_keys("Ctrl+Z")
    assert not user.annotation.objects.any()


def test_limits_are_kept_for_photos_of_the_same_kind(user, panel):
    toggle_channel(user, panel, 1)
    panel.channel_list.setCurrentRow(0)
    user.type_into(panel.low_spin_box, "0")
    user.type_into(panel.high_spin_box, "6060")
    for expected in 127, 127, 100:
        assert user.get_color_at(30, 30) == pytest.approx([expected] * 3, abs=3)
        user.photo.next_action.trigger()
        user.wait_until_idle()


def test_limits_in_the_wrong_order_are_rejected(user, panel):
    low = panel.low_spin_box.value()
    user.type_into(panel.low_spin_box, "50000")
    assert panel.low_spin_box.value() == low


def test_sliders_and_histogram_change_the_pixels_and_keep_the_zoom(user, panel):
    user.session.go_to_image(2)
    user.wait_until_idle()
    user.scroll_wheel(40, 30, 2)
    zoom = user.canvas.zoom
    QTest.keyClick(panel.brightness_slider, Qt.Key.Key_PageUp)
    assert user.get_color_at(40, 30) == pytest.approx([113] * 3, abs=2)
    QTest.keyClick(panel.contrast_slider, Qt.Key.Key_PageUp)
    assert user.get_color_at(40, 30) == pytest.approx([105] * 3, abs=2)
    user.click_button(panel.reset_button)
    plot = panel.histogram_plot
    for event_type, value, button in (
        (QEvent.Type.MouseMove, 255, Qt.MouseButton.NoButton),
        (QEvent.Type.MouseButtonPress, 255, LEFT),
        (QEvent.Type.MouseMove, 220, LEFT),
        (QEvent.Type.MouseMove, 200, LEFT),
        (QEvent.Type.MouseButtonRelease, 200, LEFT),
    ):
        send_view_mouse_event(plot, event_type, plot.getViewBox().mapViewToScene(QPointF(value, 4)), button)
        QTest.qWait(20)
    assert user.get_color_at(40, 30) == pytest.approx([127] * 3, abs=2)
    assert user.canvas.zoom == zoom


def test_labels_saved_per_channel_plane_all_open(user, tmp_path):
    path = write_hyperstack(tmp_path / "a.tif", create_time_series(2, 2), "TCYX")
    fingerprint = replace(SourceImage.from_file(path).fingerprint, file_size=None, pixel_crc32=None)
    masks = {"a.tif.json": create_disc_mask(20), "a.tif.page2.json": create_disc_mask(25)}
    masks["a.tif.page3.json"] = create_disc_mask(50)
    with closing(AnnotationStore(tmp_path)) as store:
        for name, mask in masks.items():
            annotation = Annotation.create_empty(IMAGE_SHAPE)
            annotation.update_selection(MaskPatch.from_mask(mask), True)
            store.autosave.schedule_save(
                name, AnnotationRecord.from_annotation(annotation, fingerprint, store.classes)
            )
    user.open_path(path, "label")
    assert user.photo.page_spin_box.maximum() == 3
    for number, name, disc_x in (
        (1, "a.tif.json", 15),
        (2, "a.tif.page3.json", 19),
        (3, "a.tif.page2.json", 15),
    ):
        user.type_into(user.photo.page_spin_box, str(number))
        assert user.session.conflict_reason is None
        np.testing.assert_array_equal(user.annotation.selection, masks[name])
        np.testing.assert_array_equal(
            user.session.document.loaded.image[..., 1] > 128, create_disc_mask(disc_x)
        )


@pytest.mark.parametrize("ome", [False, True])
def test_only_a_time_axis_opens_as_video(tmp_path, ome):
    for axes, expected in ("TCYX", VIDEO_WORKSPACE), ("ZCYX", PHOTO_WORKSPACE):
        path = write_hyperstack(tmp_path / "a.tif", create_time_series(3, 2), axes, ome=ome)
        assert WorkspaceSpec.from_path(path) is expected


@pytest.mark.parametrize(
    ("metadata", "expected"), [({"finterval": 30}, "30 s apart"), ({}, "no stated rate")]
)
def test_stack_shows_seconds_only_if_it_has_timing(user, tmp_path, metadata, expected):
    user.open_path(write_hyperstack(tmp_path / "a.tif", create_time_series(3, 2), "TCYX", **metadata))
    workspace = user.window.get_workspace(VIDEO_WORKSPACE)
    user.wait_until(lambda: workspace.session.is_ready)
    assert f"3 frames, {expected}" in workspace.caption_label.text()
    assert bool(workspace.playback_controls.time_label.text()) == bool(metadata)
    workspace.session.edit_calibration(capture_rate=2)
    assert workspace.playback_controls.time_label.text()
