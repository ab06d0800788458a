"""`track_targets`: tracking several targets around their manual frames."""

import numpy as np
import pytest

from tests.support.synthetic_tracks import create_track_from_centers
from tests.support.synthetic_videos import (
    BLUE,
    compute_ball_box,
    create_moving_ball_frames,
    draw_ball,
    write_test_video,
)
from tracking import open_video
from tracking.pipeline import track_targets
from tracking.project.track import FrameResult, Track, TrackStatus


@pytest.fixture
def two_ball_video(tmp_path):
    frames, red_centers = create_moving_ball_frames(20)
    blue_centers = red_centers * (-1, 1) + (320, 80)
    frames = [
        draw_ball(frame, center, color=BLUE) for frame, center in zip(frames, blue_centers, strict=True)
    ]
    return open_video(write_test_video(tmp_path / "two.mp4", frames, crf="12")), red_centers, blue_centers


def add_manual_box(track, frame_index, centers):
    box = compute_ball_box(centers[frame_index])
    return track.with_results([FrameResult.create_manual(frame_index, box)])


@pytest.mark.parametrize(
    ("frame_range", "expected_ranges"),
    [
        (range(20), {1: range(4, 20), 2: range(13, 20)}),
        (range(19, -1, -1), {1: range(2, -1, -1), 2: range(11, -1, -1)}),
    ],
    ids=["forward", "backward"],
)
def test_track_targets_starts_each_track_at_its_manual_frame(two_ball_video, frame_range, expected_ranges):
    video, red_centers, blue_centers = two_ball_video
    tracks = [
        add_manual_box(Track.create_empty(1, 20), 3, red_centers),
        add_manual_box(Track.create_empty(2, 20), 12, blue_centers),
    ]
    steps = list(track_targets(video, tracks, frame_range))
    for track_id, true_centers in (1, red_centers), (2, blue_centers):
        results = [step.results[track_id] for step in steps if track_id in step.results]
        assert [result.frame_index for result in results] == list(expected_ranges[track_id])
        centers = np.array([result.box[:2] for result in results]) + 12
        assert centers == pytest.approx(true_centers[expected_ranges[track_id]], abs=1)


def test_track_targets_retracking_keeps_manual_frames_and_other_tracks(two_ball_video):
    video, red_centers, blue_centers = two_ball_video
    tracks = [
        add_manual_box(create_track_from_centers(red_centers), 10, blue_centers),
        create_track_from_centers(blue_centers, 2),
    ]
    steps = list(track_targets(video, tracks, range(20), retrack_ids=[1]))
    assert [step.frame_index for step in steps if not step.results] == [0, 10]
    assert not any(2 in step.results for step in steps)
    assert steps[-1].results[1].box[:2] == pytest.approx(blue_centers[-1] - 12, abs=1)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("was_lost", [True, False])
def test_resuming_does_not_verify_doubtful_redetection(two_ball_video, direction, was_lost):
    video, centers, _ = two_ball_video
    indices = range(20)[::direction]
    results = [
        FrameResult(index, TrackStatus.TRACKED, compute_ball_box(centers[index]), 0.45)
        for index in indices[1:4]
    ]
    results += [FrameResult(indices[1], TrackStatus.LOST, None, 0.0)] * was_lost
    track = add_manual_box(Track.create_empty(1, 20), indices[0], centers).with_results(results)
    track = add_manual_box(track, indices[10], centers)
    steps = track_targets(video, [track], indices[3:], retrack_ids=[1])
    track = track.with_results([step.results[1] for step in steps if step.results])
    assert track.needs_review[indices[4:]].tolist() == [was_lost] * 6 + [False] * 10
