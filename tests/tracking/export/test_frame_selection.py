"""Which frames of a track are fit for a training set."""

from dataclasses import replace

import numpy as np
import pytest

from segmentation.annotations.classes import LabelClass
from tests.support.synthetic_tracks import create_project_from_tracks, create_track_from_centers
from tracking.export.frame_selection import UNCONFIRMED_CLASS_REASON, select_frames
from tracking.project.identity import swap_tracks
from tracking.project.project import Project, VideoFingerprint
from tracking.project.track import FrameResult, TrackStatus

LOST = [(np.nan, np.nan)]


def select_indices(track, frame_step=1, requires_masks=False):
    frame_count = len(track.statuses)
    project = Project(VideoFingerprint(320, 240, frame_count, ""), range(frame_count), (track,))
    return select_frames(project, frame_step, requires_masks=requires_masks)


@pytest.mark.parametrize(
    ("centers", "expected_indices"),
    [
        # Leaves through the right border. The 24-pixel box is still partly visible in frame 3.
        ([(290, 99), (300, 99), (312, 99), *LOST * 3], [0, 1, 2, 4, 5]),
        # Enters through the top border.
        ([*LOST * 3, (99, 8), (99, 20), (99, 30)], [0, 1, 3, 4, 5]),
        # Is lost in the middle, and while it rests at a border.
        ([(90, 99), (100, 99), (110, 99), *LOST * 3], [0, 1, 2]),
        ([(308, 99)] * 3 + LOST * 3, [0, 1, 2]),
        # Leaves, but is next seen in the middle, so it returned at an unknown time.
        ([(290, 99), (300, 99), (312, 99), *LOST * 3, (99, 99)], [0, 1, 2, 6]),
    ],
)
def test_lost_frame_is_kept_only_if_target_is_out_of_view(centers, expected_indices):
    indices, omitted_counts = select_indices(create_track_from_centers(np.array(centers, float)))
    assert indices == expected_indices
    assert omitted_counts == {"a target is lost while probably in view": len(centers) - len(indices)}


def test_unreliable_frames_are_counted_among_every_nth():
    box = 90, 90, 20, 20
    results = [
        FrameResult(2, TrackStatus.TRACKED, box, 0.59),
        FrameResult(3, TrackStatus.TRACKED, box, 0.1),
        FrameResult(4, TrackStatus.INTERPOLATED, box),
        FrameResult(6, TrackStatus.UNTRACKED),
        FrameResult.create_absent(8),
    ]
    track = create_track_from_centers(np.full((11, 2), 100.0)).with_results(results)
    expected_counts = {"a target is doubtful": 2, "a target is not tracked while probably in view": 1}
    assert select_indices(track, 2) == ([0, 8, 10], expected_counts)
    assert select_indices(track, 2, requires_masks=True)[0] == [8]


def create_crossing_project(class_ids=(1, 2), confidence=0.3, manual_indices=(0,)):
    """Return two tracks of 11 frames that pass each other in frame 5, where they have `confidence`."""
    tracks = []
    for track_id, speed, class_id in zip((1, 2), (15, -15), class_ids, strict=True):
        centers = np.array([(200 + speed * (index - 5), 100 + 10 * track_id) for index in range(11)], float)
        track = create_track_from_centers(centers, track_id)
        results = [FrameResult.create_manual(index, track.get_box(index)) for index in manual_indices]
        track = track.with_results([*results, track.get_result(5)._replace(confidence=confidence)])
        tracks.append(replace(track, object_class=LabelClass.from_id(class_id)))
    return create_project_from_tracks(*tracks)


@pytest.mark.parametrize(
    ("options", "expected_indices"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"manual_indices": [10]}, [6, 7, 8, 9, 10]),
        ({"manual_indices": [0, 8]}, [0, 1, 2, 3, 4, 6, 7, 8, 9, 10]),
        ({"class_ids": [1, 1]}, [0, 1, 2, 3, 4, 6, 7, 8, 9, 10]),
        ({"confidence": 0.9}, list(range(11))),
    ],
)
def test_frames_beyond_doubtful_crossing_of_classes_need_confirmation(options, expected_indices):
    assert select_frames(create_crossing_project(**options), 1, requires_masks=False)[0] == expected_indices


def test_late_swap_confirms_only_frames_from_it_onward():
    project = create_crossing_project()
    indices, omitted_counts = select_frames(swap_tracks(project, *project.tracks, 8), 1, requires_masks=False)
    assert indices == [0, 1, 2, 3, 4, 8, 9, 10]
    assert omitted_counts == {"a target is doubtful": 1, UNCONFIRMED_CLASS_REASON: 2}


def test_frames_with_two_targets_on_one_object_are_omitted():
    first = create_track_from_centers(np.full((3, 2), 100.0), 1)
    second = create_track_from_centers(np.array([(150, 100), (110, 100), (101, 100)], float), 2)
    selection = select_frames(create_project_from_tracks(first, second), 1, requires_masks=False)
    assert selection == ([0, 1], {"two targets are on one object": 1})
