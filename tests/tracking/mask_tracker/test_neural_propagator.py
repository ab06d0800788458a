"""The neural backend's keyframes, crops, interpolation and confidence, with a stand-in for the network."""

import gc
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segmentation.geometry.mask_patch import Box, MaskPatch
from tests.support.color_segmenter import ColorSegmenter, replace_neural_backend
from tests.support.synthetic_images import compute_iou
from tests.support.synthetic_videos import (
    BLUE,
    compute_ball_box,
    create_background,
    create_ball_mask,
    draw_ball,
    write_test_video,
)
from tracking import MaskTracker, State, open_video
from tracking.mask_tracker.neural.crop_boxes import fit_crop_box, list_search_tiles
from tracking.mask_tracker.neural.propagator import NeuralPropagator
from tracking.pipeline import track_targets
from tracking.project.boxes import box_to_rectangle
from tracking.project.track import FrameResult, Track, TrackStatus

GREEN = 20, 220, 60
LOST = State(None, 0.0)


class BallRun:
    """A propagator on a ball at the given centers. None hides the ball."""

    def __init__(self, centers, *, has_box_tracker=True, size=(320, 240), radii=None):
        background = create_background(*size)
        balls = list(zip(centers, radii or [12] * len(centers), strict=True))
        self.frames = [draw_ball(background, *ball, GREEN) if ball[0] else background for ball in balls]
        self.masks = [ball[0] and create_ball_mask(*ball, size[::-1]) for ball in balls]
        self.states = [
            State(compute_ball_box(*ball), 0.9) if ball[0] and has_box_tracker else LOST for ball in balls
        ]
        mask = MaskPatch.from_mask(self.masks[0])
        self.segmenter = ColorSegmenter(self.frames[0], mask, mask.box)
        self.propagator = NeuralPropagator(self.frames[0], mask, self.states[0], lambda *_: self.segmenter)

    def propagate_frame(self, index, lookahead=7):
        upcoming = list(zip(self.frames, self.states, strict=True))[index + 1 :][:lookahead]
        return self.propagator.propagate_mask(self.frames[index], self.states[index], upcoming)

    def check_masks(self, lookahead=7):
        """Assert that every mask is right, and return the confidences by frame index."""
        confidences = [1.0]
        for index, expected in enumerate(self.masks[1:], start=1):
            mask, confidence = self.propagate_frame(index, lookahead)
            if expected is None:
                assert not mask.box.area, index
            else:
                assert compute_iou(mask.to_mask(Box.from_shape(expected.shape)), expected) > 0.8, index
            confidences.append(confidence)
        return confidences


def create_line(frame_count):
    return [(30 + 6 * index, 60 + 3 * index) for index in range(frame_count)]


def test_propagator_interpolates_most_frames_of_steady_motion():
    run = BallRun(create_line(35))
    assert min(run.check_masks()) > 0.8
    assert run.segmenter.run_count <= 6


def test_propagator_runs_network_on_every_frame_without_lookahead():
    run = BallRun(create_line(6))
    run.check_masks(lookahead=0)
    assert run.segmenter.run_count == 5


@pytest.mark.parametrize("has_box_tracker", [True, False])
def test_propagator_follows_bounce_between_keyframes(has_box_tracker):
    centers = [(40 + 8 * index, 200 - 22 * abs(index - 6)) for index in range(13)]
    BallRun(centers, has_box_tracker=has_box_tracker).check_masks()


@pytest.mark.parametrize("has_box_tracker", [True, False])
@pytest.mark.parametrize("hidden", [range(1, 3), range(6, 7), range(7, 9), range(5, 16), range(17, 24)])
def test_propagator_returns_empty_masks_in_exactly_the_hidden_frames(hidden, has_box_tracker):
    centers = [None if index in hidden else center for index, center in enumerate(create_line(24))]
    run = BallRun(centers, has_box_tracker=has_box_tracker)
    confidences = run.check_masks()
    assert max(confidences[hidden.start : hidden.stop + 1]) < 0.6
    assert all(mask.box.area for mask in run.segmenter.stored_masks)


def test_propagator_finds_target_that_returns_elsewhere_without_box_tracker():
    run = BallRun([(30, 30), None, *[(600, 330)] * 14], has_box_tracker=False, size=(640, 360))
    estimates = [run.propagate_frame(index, lookahead=0) for index in range(1, 16)]
    assert estimates[-1].mask.box.contains_point(600, 330)
    assert next(estimate for estimate in estimates if estimate.mask.box.area).confidence < 0.6
    assert estimates[-1].confidence > 0.8


def test_propagator_enlarges_crop_that_cuts_the_mask():
    BallRun([(160, 120)] * 2, radii=[30, 75]).check_masks()


def test_propagator_discards_similar_neighbor_in_crop():
    run = BallRun([(100, 100), (102, 100)])
    run.frames[1] = draw_ball(run.frames[1], (142, 100), color=GREEN)
    run.check_masks()


def test_propagator_flags_frame_in_which_box_tracker_leaves_the_mask():
    run = BallRun(create_line(12))
    run.states[6:] = [State(compute_ball_box((80, 120)), 0.9)] * 6
    assert [index for index, confidence in enumerate(run.check_masks()) if confidence < 0.6] == [6]


@pytest.mark.parametrize(("attribute", "value"), [("predicted_iou", 0.7), ("object_score", 0.5)])
def test_propagator_flags_weak_predictions(attribute, value):
    run = BallRun(create_line(10))
    setattr(run.segmenter, attribute, value)
    assert max(run.check_masks()[4:]) < 0.6
    assert bool(run.segmenter.stored_masks) == (attribute != "object_score")


def test_propagator_stores_restricted_mask():
    run = BallRun(create_line(3))
    mask = run.propagate_frame(1, lookahead=0).mask
    upper_half = MaskPatch.from_mask(mask.mask[:12], *mask.box[:2])
    run.propagator.restrict_mask(upper_half)
    run.propagate_frame(2, lookahead=0)
    assert [stored.box for stored in run.segmenter.stored_masks] == [upper_half.box]


def test_propagator_releases_earlier_frames():
    run = BallRun(create_line(35))
    run.check_masks()
    references = [weakref.ref(frame) for frame in run.frames]
    run.frames.clear()
    gc.collect()
    assert sum(reference() is not None for reference in references) <= 2


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 4000), st.integers(1, 4000), st.integers(-500, 4500), st.integers(1, 900))
def test_crops_stay_inside_frame_and_tiles_cover_it(width, height, position, side):
    bounds = Box(0, 0, width, height)
    region = Box(position, position, position + side, position + side)
    tiles = list_search_tiles(region, side, bounds)
    is_covered = np.zeros(bounds.shape, bool)
    for box in fit_crop_box(region, side, bounds), *tiles:
        assert box.area > 0
        assert box.intersect_box(bounds) == box
    for tile in tiles:
        is_covered[tile.slices] = True
    assert is_covered.all()
    assert len(tiles) <= 32


@pytest.mark.parametrize("mask_slices", [np.s_[:], np.s_[:1, :1], np.s_[100], np.s_[:, -2:]])
def test_mask_tracker_accepts_degenerate_masks(mask_slices, monkeypatch):
    replace_neural_backend(monkeypatch)
    mask = np.zeros((240, 320), bool)
    mask[mask_slices] = True
    frame = np.where(mask[..., None], np.uint8(GREEN), create_background())
    tracker = MaskTracker(frame, mask, backend="neural")
    assert not tracker.update(frame * 0).any()
    assert tracker.state.lost
    patch = MaskPatch.from_mask(mask)
    propagator = NeuralPropagator(frame, patch, LOST, ColorSegmenter)
    assert propagator.propagate_mask(frame, LOST, [(frame, LOST)] * 3).mask.box.intersect_box(patch.box).area


@pytest.mark.parametrize("frame_range", [range(20), range(19, -1, -1)], ids=["forward", "backward"])
def test_track_targets_keeps_corrections_of_several_targets(frame_range, tmp_path, monkeypatch):
    replace_neural_backend(monkeypatch)
    centers = {1: create_line(20), 2: [(320 - x, y + 90) for x, y in create_line(20)]}
    frames = [
        draw_ball(draw_ball(create_background(), first, color=GREEN), second, color=BLUE)
        for first, second in zip(*centers.values(), strict=True)
    ]

    def create_manual_result(track_id, index):
        patch = MaskPatch.from_mask(create_ball_mask(centers[track_id][index]))
        return FrameResult.create_manual(index, box_to_rectangle(patch.box), patch)

    manual_indices = {1: [frame_range[0], 10], 2: [frame_range[0]]}
    tracks = [
        Track.create_empty(track_id, 20, wants_masks=True).with_results(
            [create_manual_result(track_id, index) for index in indices]
        )
        for track_id, indices in manual_indices.items()
    ]
    with open_video(write_test_video(tmp_path / "two.mp4", frames, crf="0")) as video:
        steps = list(track_targets(video, tracks, frame_range, backend="neural"))
    for track in tracks:
        results = [step.results[track.id] for step in steps if track.id in step.results]
        expected_indices = [index for index in frame_range if index not in manual_indices[track.id]]
        assert [result.frame_index for result in results] == expected_indices
        tracked = track.with_results(results)
        for index in expected_indices:
            assert tracked.statuses[index] == TrackStatus.TRACKED
            mask = tracked.get_mask(index).to_mask(Box(0, 0, 320, 240))
            assert compute_iou(mask, create_ball_mask(centers[track.id][index])) > 0.8
