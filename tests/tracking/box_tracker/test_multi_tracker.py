"""`MultiTracker`, and `Tracker` among look-alikes, on synthetic frames with known ground truth."""

import cv2
import numpy as np
import pytest

from segmentation import InputError
from tests.support.crowds import PATCH_SIDE, compute_boxes, create_paths, draw_discs, draw_patches
from tests.support.synthetic_videos import RED, create_background, draw_ball
from tracking import MultiTracker, Tracker

# Two bodies that meet head-on in frame 15, and overlap almost wholly.
CROSSING_PATHS = create_paths([(85, 118), (235, 122)], [(5, 0), (-5, 0)], 30)
parametrize_bodies = pytest.mark.parametrize(
    ("draw_frames", "side"), [(draw_discs, 20), (draw_patches, PATCH_SIDE)], ids=["discs", "patches"]
)


def run_tracker(frames, boxes):
    """Return (frames, targets, 2) centers, with NaN while lost, and (frames, targets) confidences."""
    tracker = MultiTracker(frames[0], boxes)
    rows = [tracker.states, *(tracker.update(frame) for frame in frames[1:])]
    centers = np.array([[state.center or (np.nan, np.nan) for state in row] for row in rows])
    return centers, np.array([[state.confidence for state in row] for row in rows])


@parametrize_bodies
def test_identities_survive_a_crossing_which_is_flagged(draw_frames, side):
    centers, confidences = run_tracker(draw_frames(CROSSING_PATHS), compute_boxes(CROSSING_PATHS[0], side))
    np.testing.assert_allclose(centers, CROSSING_PATHS, atol=side / 3)
    np.testing.assert_allclose(centers[-5:], CROSSING_PATHS[-5:], atol=1)
    assert (confidences[14:17].min(axis=0) < 0.6).all()
    assert confidences[:10].min() > 0.6
    assert confidences[-3:].min() > 0.6


def test_single_target_keeps_identity_through_crossing_with_unmarked_look_alike():
    centers, _ = run_tracker(draw_discs(CROSSING_PATHS), compute_boxes(CROSSING_PATHS[0, :1]))
    np.testing.assert_allclose(centers[:, 0], CROSSING_PATHS[:, 0], atol=2)


def test_single_target_keeps_identity_when_look_alike_enters_later():
    paths = create_paths([(60, 118), (350, 122)], [(3, 0), (-4, 0)], 60)
    centers, _ = run_tracker(draw_discs(paths), compute_boxes(paths[0, :1]))
    np.testing.assert_allclose(centers[:, 0], paths[:, 0], atol=2)


@parametrize_bodies
@pytest.mark.parametrize("marked_count", [1, 2])
def test_vanished_target_is_not_redetected_on_a_look_alike(draw_frames, side, marked_count):
    paths = create_paths([(100, 100), (100, 160)], [(3, 0), (3, 0)], 25)
    paths[8:, 0] = np.nan
    centers, confidences = run_tracker(draw_frames(paths), compute_boxes(paths[0, :marked_count], side))
    np.testing.assert_allclose(centers, paths[:, :marked_count], atol=1)
    assert confidences[8:, 0].max() < 0.6


def test_target_is_not_redetected_further_than_it_could_have_moved():
    paths = create_paths([(30, 30)], [(1, 0)], 10)
    paths[6:] = 290, 210
    centers, _ = run_tracker(draw_discs(paths), compute_boxes(paths[0]))
    assert np.isnan(centers[6:]).all()


def test_confidence_stays_low_after_redetection_that_could_be_another_target():
    paths = create_paths([(100, 100), (100, 140)], [(2, 0), (2, 0)], 40)
    paths[8:20] = np.nan
    centers, confidences = run_tracker(draw_discs(paths), compute_boxes(paths[0]))
    np.testing.assert_allclose(centers[22:], paths[22:], atol=1)
    assert confidences[8:].max() < 0.6


def test_confidence_recovers_after_redetection_of_a_unique_target_is_verified():
    paths = create_paths([(100, 100)], [(2, 0)], 30)
    paths[8:20] = np.nan
    centers, confidences = run_tracker(draw_discs(paths), compute_boxes(paths[0]))
    np.testing.assert_allclose(centers[20:], paths[20:], atol=1)
    assert confidences[20:22].max() < 0.6 < confidences[26:].min()


def test_sizes_decide_a_crossing_in_which_both_targets_turn_back():
    approach = create_paths([(100, 120), (220, 120)], [(4, 0), (-4, 0)], 16)
    paths = np.concatenate([approach, approach[-2::-1]])
    radii = np.array([10, 11])
    centers, _ = run_tracker(draw_discs(paths, radii), compute_boxes(paths[0], 2 * radii))
    np.testing.assert_allclose(centers[-5:], paths[-5:], atol=1)


def test_rotating_bodies_are_tracked_along_a_wall_of_their_own_color():
    paths = create_paths([(45, 60), (200, 200)], [(0, 4), (2, -4)], 30)
    frames = []
    for index, centers in enumerate(paths):
        frames.append(np.full((240, 320, 3), 190, np.uint8))
        frames[-1][:, :32] = 40
        for x, y in centers - 0.5:
            cv2.ellipse(frames[-1], ((x, y), (36, 10), 8 * index), (40, 40, 40), -1, cv2.LINE_AA)
    centers, _ = run_tracker(frames, [(27, 55, 36, 10), (182, 195, 36, 10)])
    np.testing.assert_allclose(centers, paths, atol=2.5)


def test_targets_that_touch_in_the_first_frame_are_separated():
    paths = create_paths([(150, 120), (167, 120), (60, 40)], [(-3, 1), (3, -1), (1, 0)], 15)
    centers, _ = run_tracker(draw_discs(paths), compute_boxes(paths[0]))
    np.testing.assert_allclose(centers, paths, atol=1.5)


def test_look_alikes_are_tracked_through_a_sudden_change_of_exposure():
    paths = create_paths([(80, 80), (80, 170)], [(3, 0), (3, 0)], 20)
    levels = [210] * 8 + [140] * 6 + [210] * 6
    frames = []
    for level, centers in zip(levels, paths, strict=True):
        frames.append(np.full((240, 320, 3), level, np.uint8))
        for center in centers:
            frames[-1] = draw_ball(frames[-1], center, 10, (level // 4,) * 3)
    centers, _ = run_tracker(frames, compute_boxes(paths[0]))
    np.testing.assert_allclose(centers, paths, atol=0.5)


def test_look_alikes_that_change_color_are_handed_over_to_appearance_trackers():
    paths = create_paths([(60, 80), (60, 170)], [(3, 0), (3, 0)], 60)
    frames = []
    for index, centers in enumerate(paths):
        frames.append(np.full((240, 320, 3), 150, np.uint8))
        for center in centers:
            frames[-1] = draw_ball(frames[-1], center, 10, (20 + 3 * index, 30, 230 - 3 * index))
    centers, _ = run_tracker(frames, compute_boxes(paths[0]))
    np.testing.assert_allclose(centers[-8:], paths[-8:], atol=1.5)


def test_off_center_box_keeps_its_offset_from_the_silhouette():
    centers, _ = run_tracker(draw_discs(CROSSING_PATHS[:8]), compute_boxes(CROSSING_PATHS[0] + (2, -1), 24))
    np.testing.assert_allclose(centers, CROSSING_PATHS[:8] + np.array([2, -1]), atol=0.3)


def test_differently_colored_targets_get_the_results_of_single_trackers():
    paths = CROSSING_PATHS[:10]
    frames = [
        draw_ball(frame, path[1], 10, RED)
        for frame, path in zip(draw_discs(paths[:, :1]), paths, strict=True)
    ]
    centers, _ = run_tracker(frames, compute_boxes(paths[0]))
    for index, box in enumerate(compute_boxes(paths[0])):
        tracker = Tracker(frames[0], box)
        assert [tracker.update(frame).center for frame in frames[1:]] == list(map(tuple, centers[1:, index]))


def test_object_that_is_marked_twice_is_tracked_twice():
    centers, _ = run_tracker(draw_discs(CROSSING_PATHS[:8]), compute_boxes(CROSSING_PATHS[0, [0, 0, 1]]))
    np.testing.assert_allclose(centers, CROSSING_PATHS[:8, [0, 0, 1]], atol=0.5)


@parametrize_bodies
@pytest.mark.parametrize("body_count", [1, 2])
def test_target_leaving_the_frame_is_measured_accurately_or_not_at_all(draw_frames, side, body_count):
    paths = create_paths([(250, 60), (60, 180)], [(4, 0), (2, 0)], 40)[:, :body_count]
    centers, _ = run_tracker(draw_frames(paths), compute_boxes(paths[0], side))
    errors = np.linalg.norm(centers - paths, axis=2)[:, 0]
    assert np.nanmax(errors) < 0.7
    assert np.isfinite(errors[:13]).all()
    assert np.isnan(errors[22:]).all()


def test_target_that_left_the_frame_is_found_when_it_returns():
    outward = create_paths([(250, 100)], [(8, 1)], 16)
    paths = np.concatenate([outward, outward[::-1] + np.array([0, 10])])
    centers, confidences = run_tracker(draw_discs(paths), compute_boxes(paths[0]))
    np.testing.assert_allclose(centers[-6:], paths[-6:], atol=1)
    assert confidences[-1, 0] > 0.6


def test_look_alikes_survive_blank_and_random_frames():
    rng = np.random.default_rng(0)
    frames = draw_discs(CROSSING_PATHS[:3])
    noise = rng.integers(0, 256, frames[0].shape, np.uint8)
    blue = np.full_like(noise, (30, 60, 230))
    centers, confidences = run_tracker(
        [*frames, noise * 0, blue, noise, *frames], compute_boxes(CROSSING_PATHS[0])
    )
    assert confidences[3:6].max() < 0.6
    np.testing.assert_allclose(centers[-1], CROSSING_PATHS[2], atol=1)


def test_search_result_of_a_look_alike_is_centered_on_it():
    frames = draw_discs(CROSSING_PATHS[:2])
    tracker = MultiTracker(frames[0], compute_boxes(CROSSING_PATHS[0]))
    tracker.update(frames[1])
    assert tracker.get_search_result(1).pose[:2] == pytest.approx(CROSSING_PATHS[1, 1], abs=1)


@pytest.mark.parametrize(
    ("boxes", "expected_message"),
    [
        ([], "at least one box"),
        (None, "list of boxes"),
        ((5, 5, 9, 9), "four numbers"),
        ([(400, 5, 9, 9)], "outside"),
    ],
)
def test_multi_tracker_rejects_invalid_boxes(boxes, expected_message):
    with pytest.raises(InputError, match=expected_message):
        MultiTracker(create_background(), boxes)


def test_look_alikes_on_uneven_lighting_keep_their_identities():
    paths = create_paths([(30, 40), (60, 200), (250, 118), (290, 30)], [(1, 0), (1, 0), (-2, 0), (0, 3)], 20)
    background = np.tile(np.linspace(10, 140, 320).astype(np.uint8)[:, None], (240, 1, 3))
    frames = [background] * len(paths)
    for index, center in ((index, center) for index, centers in enumerate(paths) for center in centers):
        frames[index] = draw_ball(frames[index], center, 10, (235, 235, 235))
    centers, _ = run_tracker(frames, compute_boxes(paths[0]))
    np.testing.assert_allclose(centers, paths, atol=0.5)
