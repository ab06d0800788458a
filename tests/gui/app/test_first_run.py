"""The window while kernels are being compiled: draft regions, and closing."""

import threading

import pytest
from PySide6.QtCore import QTimer

from gui.jobs import Job
from gui.photo import region_source
from segmentation.numerics.precompiler import get_precompiler
from segmentation.rendering.overlays import BOUNDARY_COLOR
from tests.support.annotated_directories import load_annotation
from tests.support.disc_image import RED_CENTER, RED_DISC
from tests.support.synthetic_images import compute_iou


@pytest.fixture
def compiler_release(monkeypatch):
    """An event that stands for the end of the first run's compilation of the region kernels."""
    release_event = threading.Event()
    monkeypatch.setattr(region_source, "warm_up_segmentation", lambda _: release_event.wait(60))
    monkeypatch.setattr(get_precompiler(), "is_group_pending", lambda _: not release_event.is_set())
    yield release_event
    release_event.set()


def test_draft_follows_settings_until_regions_replace_it(compiler_release, user, image_path):
    source = user.photo.region_source
    user.window.open_path(image_path)
    user.wait_until(lambda: "draft" in user.canvas.badge.text())
    user.wait_until(lambda: (user.canvas.image_item.image == BOUNDARY_COLOR).all(axis=2).any())
    user.segment.panel.color_bandwidth.set_value(12)
    user.wait_until(lambda: source.draft.plan.color_bandwidth == 12)
    compiler_release.set()
    user.wait_until_idle()
    assert source.draft is None
    assert source.is_final


def test_closing_abandons_task_that_ignores_cancellation(user):
    is_started, release_event = threading.Event(), threading.Event()
    job = Job(user.window)
    job.start("", lambda _: is_started.set() or release_event.wait(60), lambda _: None)
    is_started.wait(60)
    user.window.job_timeout_seconds = 0.01
    assert user.window.close()
    assert user.window.has_abandoned_tasks
    user.window.job_timeout_seconds = None
    release_event.set()


def test_closing_hides_window_and_completes_pending_click(predictor_release, user, image_path):
    user.window.open_path(image_path)
    user.wait_until(lambda: user.region_view)
    user.click_canvas(*RED_CENTER, wait=False)
    timer = QTimer(interval=10)
    timer.timeout.connect(lambda: user.window.isVisible() or predictor_release.set())
    timer.start()
    assert user.window.close()
    timer.stop()
    assert predictor_release.is_set()
    assert compute_iou(load_annotation(image_path).selection, RED_DISC) > 0.99
