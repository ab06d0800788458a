"""`EditQueue`: task order, and the binding of tasks to their targets."""

import threading
from unittest import mock

from gui.tools.brush import BrushTool
from gui.widgets.controls import ParameterControl
from segmentation.base.parameters import BRUSH_SIZE
from segmentation.geometry.mask_patch import Box, MaskPatch
from tests.support.annotated_directories import load_annotation
from tests.support.ball_video import write_ball_video
from tests.support.disc_image import BLUE_CENTER, BLUE_DISC, EXPECTED_LABELS, RED_CENTER, RED_DISC
from tests.support.synthetic_images import compute_iou
from tests.support.video_driver import VideoDriver


def test_edit_queue_applies_pending_prompts_to_their_own_image(user, image_paths, predictor_release):
    user.window.open_path(image_paths[0].parent)
    user.wait_until(lambda: user.session.document)
    user.click_canvas(*RED_CENTER, wait=False)
    user.press_keys("Return", "D", wait=False)
    user.wait_until(lambda: user.session.document.path == image_paths[1])
    user.click_canvas(*BLUE_CENTER, wait=False)
    predictor_release.set()
    user.wait_until_idle()
    first, second = map(load_annotation, image_paths[:2])
    assert compute_iou(first.objects == 1, RED_DISC) > 0.99
    assert compute_iou(second.selection, BLUE_DISC) > 0.99
    assert not first.selection.any()
    assert not second.objects.any()


def test_edit_queue_keeps_order_across_navigation_escape_and_close(user, image_paths, predictor_release):
    user.window.open_path(image_paths[0].parent)
    user.wait_until(lambda: user.session.document)
    user.click_canvas(*RED_CENTER, wait=False)
    user.press_keys("Return", "B", wait=False)
    user.click_canvas(*BLUE_CENTER, wait=False)
    user.press_keys("D", wait=False)
    user.wait_until(lambda: user.session.document.path == image_paths[1])
    user.press_keys("Esc", "Ctrl+Z", wait=False)
    threading.Timer(0.1, predictor_release.set).start()
    user.window.close()
    stored = load_annotation(image_paths[0])
    assert compute_iou(stored.objects == 1, RED_DISC) > 0.99
    assert stored.selection[BLUE_CENTER[::-1]]


def test_edit_queue_repeats_prediction_after_mask_change(user, image_paths, predictor_release):
    user.window.open_path(image_paths[0].parent)
    user.wait_until(lambda: user.session.document)
    document = user.session.document
    user.click_canvas(*RED_CENTER, wait=False)
    with mock.patch.object(document, "create_request", wraps=document.create_request) as create_request:
        document.apply_patch(MaskPatch.from_mask(BLUE_DISC), positive=True)
        predictor_release.set()
        user.wait_until_idle()
    create_request.assert_called_once()
    assert compute_iou(user.annotation.selection, EXPECTED_LABELS > 0) > 0.99


def test_edit_queue_applies_brush_drag_to_video_as_one_undo_step(user, tmp_path):
    driver = VideoDriver(user)
    driver.open_path(write_ball_video(tmp_path / "ball.mp4"))
    driver.session.add_track()
    size_control = ParameterControl(BRUSH_SIZE, 10)
    driver.qtbot.addWidget(size_control)
    driver.canvas.tool = BrushTool(driver.canvas, driver.workspace.edit_queue, size_control)
    driver.drag_mouse((20, 20), (60, 20), (60, 60))
    mask = driver.track.get_mask(0).to_mask(Box(0, 0, 100, 100))
    assert mask[[20, 20, 60], [20, 60, 60]].all()
    assert not mask[60, 20]
    driver.press_keys("Ctrl+Z")
    assert driver.track.get_mask(0) is None
