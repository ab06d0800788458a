"""`Tracker` on synthetic frames with known ground truth."""

import cv2
import numpy as np
import pytest
from skimage import data

from segmentation import InputError
from tests.support.synthetic_videos import (
    BLUE,
    RED,
    compute_ball_box,
    create_background,
    create_moving_ball_frames,
    draw_ball,
)
from tracking import Tracker

parametrize_color_only = pytest.mark.parametrize("color_only", [False, True])


def run_tracker(frames, box, **options):
    tracker = Tracker(frames[0], box, **options)
    return [tracker.state, *(tracker.update(frame) for frame in frames[1:])]


def compute_rms_error(states, expected_centers):
    centers = np.array([state.center for state in states])
    return np.sqrt(np.mean(np.sum((centers - expected_centers) ** 2, axis=1)))


def add_noise(frames):
    rng = np.random.default_rng(0)
    return [np.clip(frame + rng.normal(0, 4, frame.shape), 0, 255).astype(np.uint8) for frame in frames]


@parametrize_color_only
def test_tracker_handles_initial_speed_of_two_diameters_per_frame(color_only):
    centers = np.array([30.3, 40.6]) + np.outer(np.arange(14), [37.7, 13.4])
    background = create_background(600, 400)
    frames = add_noise([draw_ball(background, center, 10, BLUE) for center in centers])
    states = run_tracker(frames, compute_ball_box(centers[0], 10), color_only=color_only)
    assert compute_rms_error(states, centers) < 0.3


@parametrize_color_only
def test_tracker_reports_occluded_target_as_lost_and_redetects_it(color_only):
    frames, centers = create_moving_ball_frames(10)
    later_frames, later_centers = create_moving_ball_frames(6, start=(260, 200), step=(-3, 0))
    frames = [*frames, *[create_background()] * 10, *later_frames]
    states = run_tracker(frames, compute_ball_box(centers[0]), color_only=color_only)
    assert [state.lost for state in states] == [False] * 10 + [True] * 10 + [False] * 6
    for state in states[10:20]:
        assert state.box is None
        assert state.center is None
        assert state.confidence < 0.3
    assert compute_rms_error(states[20:], later_centers) < 0.5


@parametrize_color_only
def test_tracker_rejects_identical_distractor_during_occlusion(color_only):
    frames, centers = create_moving_ball_frames(24)
    frames[8:16] = [create_background()] * 8
    frames = [draw_ball(frame, (250, 190 - 2 * index)) for index, frame in enumerate(frames)]
    states = run_tracker(frames, compute_ball_box(centers[0]), color_only=color_only)
    assert all(state.lost for state in states[8:16])
    assert compute_rms_error(states[17:], centers[17:]) < 0.5


def test_tracker_rejects_nan_initial_time():
    with pytest.raises(InputError, match="time must be"):
        Tracker(create_background(), (9, 9, 9, 9), time=np.nan)


def test_tracker_predicts_position_from_timestamps():
    times = np.cumsum([0, *[0.01] * 8, 0.05, 0.01, 0.05])
    centers = np.array([30, 100]) + np.outer(times, [2000, 0])
    background = create_background(480, 200)
    tracker = Tracker(draw_ball(background, centers[0]), compute_ball_box(centers[0]), time=0)
    for center, time in zip(centers[1:], times[1:], strict=True):
        state = tracker.update(draw_ball(background, center), time=time)
        assert state.center == pytest.approx(center, abs=0.5)
    predicted_center = tracker.sight.matrix @ [*tracker.sight.steps[0], 1]
    assert np.linalg.norm(predicted_center - centers[-1]) < 30  # The last displacement is 100 pixels.


@parametrize_color_only
@pytest.mark.parametrize(
    ("background_level", "target_level", "radius"), [(40, 255, 9), (200, 0, 9), (110, 255, 1.5)]
)
def test_tracker_handles_white_black_and_tiny_grayscale_targets(
    background_level, target_level, radius, color_only
):
    centers = np.array([30.0, 30.0]) + np.outer(np.arange(20), [2.3, 1.1])
    background = np.full((90, 120, 3), background_level, np.uint8)
    frames = [draw_ball(background, center, radius, (target_level,) * 3)[..., 0] for center in centers]
    states = run_tracker(add_noise(frames), compute_ball_box(centers[0], radius), color_only=color_only)
    assert compute_rms_error(states, centers) < 0.5
    assert states[-1].box[2:] == pytest.approx((2 * radius,) * 2, rel=0.3)


@parametrize_color_only
def test_tracker_handles_target_entering_and_leaving_frame(color_only):
    frames, centers = create_moving_ball_frames(48, start=(2, 3), step=(8, 2))
    states = run_tracker(frames, compute_ball_box(centers[0]), color_only=color_only)
    assert compute_rms_error(states[10:38], centers[10:38]) < 6
    assert all(state.lost for state in states[43:])


def test_tracker_estimates_scale_and_angle_from_texture():
    image = data.camera()
    frames = [
        cv2.warpAffine(image, cv2.getRotationMatrix2D((230, 140), index, 1.015**index), (512, 512))
        for index in range(25)
    ]
    last_state = run_tracker(frames, (190.5, 100.5, 80, 80))[-1]
    assert last_state.center == pytest.approx((230.5, 140.5), abs=2)
    assert last_state.box[2:] == pytest.approx((80 * 1.015**24,) * 2, rel=0.1)


@parametrize_color_only
def test_tracker_handles_fast_rotation_of_thin_target(color_only):
    background = np.full((200, 200, 3), 170, np.uint8)
    frames = [
        cv2.ellipse(background.copy(), (100, 100), (36, 6), angle, 0, 360, RED, -1, cv2.LINE_AA)
        for angle in (0, 0, 0, 30, 60, 90, 90, 90, 90)
    ]
    _, _, width, height = run_tracker(frames, (64, 94, 73, 13), color_only=color_only)[-1].box
    assert height > 2.5 * width


@parametrize_color_only
@pytest.mark.parametrize(
    "box", [(0, 0, 64, 48), (10, 10, 0.5, 0.5), (-20, -20, 25, 25), (0, 20, 500, 1), (63, 47, 1, 1)]
)
def test_tracker_returns_finite_nonempty_boxes_for_uniform_and_random_frames(box, color_only):
    rng = np.random.default_rng(0)
    images = (
        np.zeros((48, 64, 3), np.uint8),
        np.full((48, 64, 3), 255, np.uint8),
        rng.integers(0, 256, (48, 64, 3), np.uint8),
    )
    for first_frame in images:
        frames = [first_frame] * 3 + [images[index] for index in rng.integers(0, 3, 12)]
        for state in run_tracker(frames, box, color_only=color_only):
            assert 0 <= state.confidence <= 1
            assert state.lost or (np.isfinite(state.box).all() and min(state.box[2:]) > 0)


@pytest.mark.parametrize(
    ("box", "expected_message"),
    [
        ((400, 10, 20, 20), "outside the 320 x 240 frame"),
        ((5, 5, 0, 9), "above 0"),
        ((5, np.nan, 9, 9), "above 0"),
        ((1, 2, 3), "four numbers"),
    ],
)
def test_tracker_rejects_invalid_box(box, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Tracker(create_background(), box)


def test_tracker_rejects_frame_of_different_size():
    with pytest.raises(InputError, match="100 x 80") as error:
        Tracker(create_background(), (5, 5, 20, 20)).update(create_background(100, 80))
    assert "320 x 240" in str(error.value)


def test_tracker_exposes_back_projection_steps_and_histogram():
    frames, centers = create_moving_ball_frames(2)
    tracker = Tracker(frames[0], compute_ball_box(centers[0]))
    state = tracker.update(frames[1])
    result = tracker.sight
    column, row = np.rint(result.steps[-1]).astype(int)
    assert result.projection[row, column] > 0.9 > 0.05 > np.median(result.projection)
    assert result.matrix @ [*result.steps[-1], 1] == pytest.approx(state.center)
    assert np.unravel_index(result.histogram.argmax(), (16, 16, 16)) == tuple(level // 16 for level in RED)
