"""Swapping, splitting and joining tracks, and the order in which doubts are reviewed."""

from dataclasses import replace

import numpy as np
import pytest

from segmentation import InputError
from segmentation.annotations.classes import LabelClass
from tests.support.synthetic_tracks import create_track_from_centers
from tracking.project.identity import join_tracks, split_track, swap_tracks
from tracking.project.project import Project, VideoFingerprint
from tracking.project.review import find_next_review_start, list_review_starts
from tracking.project.track import TrackStatus

NAN = np.nan


def create_project(*x_coordinates):
    """Return a project with one track for each list of x coordinates."""
    tracks = tuple(
        create_track_from_centers([(x, 50) for x in values], track_id)
        for track_id, values in enumerate(x_coordinates, 1)
    )
    frame_count = len(x_coordinates[0])
    return Project(VideoFingerprint(320, 240, frame_count, ""), range(frame_count), tracks)


def test_swap_exchanges_tails_and_anchors_first_confident_frame():
    project = create_project([10, 11, NAN, 93, 94], [90, 91, 12, 13, 14])
    first, second = swap_tracks(project, *project.tracks, 2).tracks
    np.testing.assert_equal(first.centers[:, 0], [10, 11, 12, 13, 14])
    np.testing.assert_equal(second.centers[:, 0], [90, 91, NAN, 93, 94])
    assert (first.statuses.tolist(), second.statuses.tolist()) == ([1, 1, 2, 1, 1], [1, 1, 3, 2, 1])
    assert [track.label for track in project.tracks] == [first.label, second.label]
    assert TrackStatus.MANUAL not in project.tracks[0].statuses


def test_join_reverts_split():
    project = create_project([10, 11, NAN, 13, 14])
    track = replace(project.tracks[0], object_class=LabelClass.from_id(4))
    project = split_track(project.with_track(track), track, 3)
    head, tail = project.tracks
    assert (head.statuses.tolist(), tail.statuses.tolist()) == ([1, 1, 3, 5, 5], [5, 5, 5, 1, 1])
    assert tail.object_class == track.object_class
    (joined,) = join_tracks(project, head, tail).tracks
    np.testing.assert_equal(joined.columns, track.columns)


@pytest.mark.parametrize("frame_index", [0, 2])
def test_split_rejects_empty_part(frame_index):
    project = create_project([10, 11, NAN])
    with pytest.raises(InputError, match=f"both before frame {frame_index}"):
        split_track(project, project.tracks[0], frame_index)


def test_join_rejects_confident_conflict_and_overrides_doubtful_frames():
    project = create_project([10, 11, 200, 200], [NAN, 12, 13, 14])
    with pytest.raises(InputError, match="between frames 2 and 3"):
        join_tracks(project, *project.tracks)
    project.tracks[0].confidences[2:] = 0.3
    assert join_tracks(project, *project.tracks).tracks[0].centers[:, 0].tolist() == [10, 11, 13, 14]


def test_next_review_start_visits_every_track_within_range():
    project = create_project([NAN, NAN, 1, NAN, 1, NAN], [1, 1, 1, NAN, NAN, 1])
    project = replace(project, frames=range(1, 5))
    starts = [(1, 1), (3, 1), (3, 2)]
    assert list_review_starts(project) == starts
    assert [find_next_review_start(project, *start) for start in starts] == [*starts[1:], starts[0]]
    assert find_next_review_start(create_project([1, 1]), 0, 1) is None
