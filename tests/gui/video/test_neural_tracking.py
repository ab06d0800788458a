"""Mask tracking follows the window's neural model switch."""

from tests.support.ball_video import CENTERS, OCCLUDED_FRAMES
from tests.support.color_segmenter import replace_neural_backend
from tracking.project.track import TrackStatus


def test_switch_selects_neural_backend_for_next_run(fake_model, driver, monkeypatch):
    segmenters = replace_neural_backend(monkeypatch)
    switch = driver.window.backend_switch
    driver.click_canvas(*CENTERS[0])
    assert not switch.offer_button.isVisible()
    driver.press_keys("T")
    assert switch.offer_button.isVisible()
    assert not segmenters
    switch.action.trigger()
    driver.wait_until(lambda: switch.is_neural)
    driver.press_keys("Home", "T")
    assert len(segmenters) == 1
    for index, center in enumerate(CENTERS):
        if index in OCCLUDED_FRAMES:
            assert driver.track.statuses[index] == TrackStatus.LOST
            assert driver.track.get_mask(index) is None
        else:
            assert driver.track.get_mask(index).box.contains_point(*center)


def test_tracking_boxes_does_not_offer_model(tracked_driver):
    assert not tracked_driver.window.backend_switch.offer_button.isVisible()
