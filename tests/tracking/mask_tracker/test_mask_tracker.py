"""`MaskTracker` on synthetic videos."""

import cv2
import numpy as np
import pytest
from skimage import data

from segmentation import InputError
from tests.support.synthetic_images import compute_iou
from tests.support.synthetic_videos import (
    RED,
    create_background,
    create_ball_mask,
    create_moving_ball_frames,
)
from tracking import MaskTracker, State
from tracking.mask_tracker.backend import MASK_TRACKING_BACKENDS, MaskEstimate
from tracking.mask_tracker.optical_flow.features import compute_vote_logits


class StaticMaskBackend:
    """A backend, and its tracker, that returns the first mask in every frame."""

    lookahead_frame_count = 0

    def start_track(self, frame, mask, state, monitor):
        self._mask = mask
        return self

    def propagate_mask(self, frame, state, upcoming):
        return MaskEstimate(self._mask, 0.25)


@pytest.mark.parametrize("scale", [1, 5])
def test_mask_tracker_follows_translation_rotation_and_scaling(scale):
    size = 320 * scale, 240 * scale
    background = create_background(*size, data.rocket)
    texture = create_background(*size, data.coffee)
    polygon = np.array([(60, 70), (130, 60), (105, 105), (135, 150), (55, 140)]) * scale
    first_mask = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [polygon], 1)
    frames = []
    masks = []
    for index in range(12):
        motion = cv2.getRotationMatrix2D((95 * scale, 105 * scale), 2 * index, 1.02**index)
        motion[:, 2] += 8 * index * scale, index * scale
        masks.append(cv2.warpAffine(first_mask, motion, size) > 0)
        frames.append(np.where(masks[-1][..., None], cv2.warpAffine(texture, motion, size), background))
    tracker = MaskTracker(frames[0], masks[0])
    for frame, expected in zip(frames[1:], masks[1:], strict=True):
        assert compute_iou(tracker.update(frame), expected) > 0.93


def test_mask_tracker_returns_empty_mask_during_occlusion_and_recovers():
    frames, centers = create_moving_ball_frames(20, step=(9, 4))
    frames[7:13] = [create_background()] * 6
    tracker = MaskTracker(frames[0], create_ball_mask(centers[0]) * 255)
    for index in range(1, 20):
        mask = tracker.update(frames[index])
        assert (mask.dtype, mask.shape) == (bool, (240, 320))
        if 7 <= index < 13:
            assert tracker.state.lost
            assert not mask.any()
        else:
            assert compute_iou(mask, create_ball_mask(centers[index])) > 0.85


def test_mask_tracker_box_follows_deforming_mask_unless_box_is_given():
    frames = [
        cv2.ellipse(create_background(), ((160, 120), (40 + 8 * index, 40), 0), RED, -1)
        for index in range(12)
    ]
    first_mask = create_ball_mask((160, 120), 20)
    without_box = MaskTracker(frames[0], first_mask)
    with_box = MaskTracker(frames[0], first_mask, box=(130, 90, 60, 60))
    for frame in frames[1:]:
        mask = without_box.update(frame)
        with_box.update(frame)
    assert without_box.state.box[2] == pytest.approx(mask.any(axis=0).sum(), rel=0.2)
    assert without_box.state.box[2] > 100
    assert with_box.state.box[3] > 50 > without_box.state.box[3]


@pytest.mark.parametrize("mask_slices", [np.s_[:], np.s_[:1, :1], np.s_[100], np.s_[:, -2:]])
def test_mask_tracker_accepts_degenerate_masks_and_black_frames(mask_slices):
    mask = np.zeros((240, 320), bool)
    mask[mask_slices] = True
    tracker = MaskTracker(create_background(), mask)
    for frame in create_background(), create_background() * 0, create_background():
        assert tracker.update(frame).shape == mask.shape
        assert tracker.state.lost or np.isfinite(tracker.state.box).all()


@pytest.mark.parametrize(("mask", "message"), [(np.zeros((240, 320)), "empty"), (np.ones((5, 5)), "shape")])
def test_mask_tracker_rejects_invalid_mask(mask, message):
    with pytest.raises(InputError, match=message):
        MaskTracker(create_background(), mask)


def test_mask_tracker_rejects_unknown_backend():
    with pytest.raises(InputError, match=r"backend must be 'optical_flow'.*, got 'flow'"):
        MaskTracker(create_background(), create_ball_mask((50, 50)), backend="flow")


def test_mask_tracker_delegates_to_named_backend(monkeypatch):
    monkeypatch.setitem(MASK_TRACKING_BACKENDS, "static", f"{__name__}:StaticMaskBackend")
    mask = create_ball_mask((50, 50))
    tracker = MaskTracker(create_background(), mask, box=np.array([1, 2, 3, 4]), backend="static")
    assert tracker.state == State((1, 2, 3, 4), 1.0)
    np.testing.assert_array_equal(tracker.update(create_background()), mask)
    assert (tracker.state.box, tracker.state.confidence) == ((38, 38, 24, 24), 0.25)


def test_vote_logits_match_brute_force():
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(9, 6))
    references = rng.normal(size=(21, 6))
    areas = rng.random(21) + 1
    probabilities = rng.random(21)
    weights = np.sqrt(areas) / (1 + np.square(queries[:, None] - references).sum(axis=2)) ** 3
    means = weights @ probabilities / weights.sum(axis=1)
    expected = np.log((means + 0.02) / (1.02 - means))
    assert compute_vote_logits(queries, references, areas, probabilities) == pytest.approx(expected, abs=1e-4)
