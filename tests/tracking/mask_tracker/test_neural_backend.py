"""`backend="neural"` from the API and the command, on the real weights."""

import csv
import threading

import numpy as np
import pytest

from main import main
from segmentation import InputError, read_labels
from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.network.model_file import MODEL_PATH_VARIABLE
from tests.support.synthetic_images import compute_iou
from tests.support.synthetic_videos import (
    compute_ball_box,
    create_background,
    create_ball_mask,
    create_moving_ball_frames,
    write_test_video,
)
from tracking import MaskTracker, State
from tracking.mask_tracker.neural.backend import NeuralTrackingBackend

FRAMES, CENTERS = create_moving_ball_frames(9)


def run_track(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(["track", *map(str, arguments)])
    return exit_info.value.code


@pytest.fixture
def video_path(tmp_path):
    return write_test_video(tmp_path / "ball.mp4", FRAMES, crf="0")


@pytest.mark.usefixtures("real_model")
def test_mask_tracker_returns_empty_mask_during_occlusion_and_recovers():
    tracker = MaskTracker(FRAMES[0], create_ball_mask(CENTERS[0]), backend="neural")
    assert compute_iou(tracker.update(FRAMES[1]), create_ball_mask(CENTERS[1])) > 0.85
    assert tracker.state.confidence > 0.6
    assert not tracker.update(create_background()).any()
    assert tracker.state.lost
    assert compute_iou(tracker.update(FRAMES[3]), create_ball_mask(CENTERS[3])) > 0.85
    assert tracker.state.center == pytest.approx(CENTERS[3], abs=2)


@pytest.mark.usefixtures("real_model")
def test_track_command_writes_masks_and_positions(video_path, tmp_path):
    outputs = "-o", tmp_path / "masks", "-o", tmp_path / "ball.csv"
    assert not run_track(video_path, "--box", "28,48,24,24", "--backend", "neural", *outputs)
    for path, center in zip(sorted((tmp_path / "masks").rglob("*.png")), CENTERS, strict=True):
        assert compute_iou(read_labels(path) == 1, create_ball_mask(center)) > 0.8
    rows = csv.DictReader((tmp_path / "ball.csv").read_text("utf-8-sig").splitlines())
    assert np.all([float(row["confidence"]) > 0.6 for row in rows])


@pytest.mark.usefixtures("real_model")
def test_propagator_stops_within_a_frame_when_cancelled():
    cancel_event = threading.Event()
    state = State(compute_ball_box(CENTERS[0]), 1.0)
    mask = MaskPatch.from_mask(create_ball_mask(CENTERS[0]))
    propagator = NeuralTrackingBackend().start_track(FRAMES[0], mask, state, Monitor(cancel=cancel_event))
    cancel_event.set()
    with pytest.raises(CancelledError):
        propagator.propagate_mask(FRAMES[1], state, ())


def test_mask_tracker_reports_missing_model(tmp_path, monkeypatch):
    monkeypatch.setenv(MODEL_PATH_VARIABLE, str(tmp_path / "missing.safetensors"))
    with pytest.raises(InputError, match="no such file"):
        MaskTracker(FRAMES[0], create_ball_mask(CENTERS[0]), backend="neural")


@pytest.mark.parametrize(("backend", "message"), [("neural", "no such file"), ("sam", "got 'sam'")])
def test_track_command_writes_nothing_for_unusable_backend(
    backend, message, video_path, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv(MODEL_PATH_VARIABLE, str(tmp_path / "missing.safetensors"))
    assert run_track(video_path, "--box", "28,48,24,24", "--backend", backend, "-o", tmp_path / "a.csv") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "a.csv").exists()
