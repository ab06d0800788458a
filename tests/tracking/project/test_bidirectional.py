"""The combination of two tracking passes between manual frames."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.synthetic_tracks import create_track_from_centers
from tracking.project.bidirectional import is_interval_verified, list_manual_intervals, merge_passes
from tracking.project.track import TrackStatus

NAN = np.nan
TRUE_X = [10, 14, 18, 22, 26, 30, 34, 38]


def create_pass(x_coordinates):
    return create_track_from_centers([(x, 50) for x in x_coordinates])


def merge_coordinates(first_x, second_x):
    first = create_pass(first_x)
    return first.with_results(merge_passes(first, create_pass(second_x), range(len(first_x))))


@pytest.mark.parametrize(
    ("first_x", "second_x"),
    [
        ([10, 14, 200, 200, 200, 200, 200, 38], TRUE_X),
        (TRUE_X, [10, 200, 200, 200, 200, 200, 34, 38]),
        ([10, 14, 18, 100, 140, 180, 220, 38], [10, 90, 18, 22, 26, 30, 34, 38]),
        ([10, NAN, 18, 22, 26, 30, 34, 38], [10, 14, 18, 22, 26, 30, NAN, 38]),
    ],
)
def test_merge_switches_where_passes_meet(first_x, second_x):
    merged = merge_coordinates(first_x, second_x)
    assert merged.centers[:, 0].tolist() == TRUE_X
    assert not merged.needs_review.any()


def test_merge_takes_each_side_of_occlusion_from_its_own_end():
    merged = merge_coordinates([10, 14, NAN, NAN, NAN, NAN, NAN, 38], [10, NAN, NAN, 22, 26, 30, 34, 38])
    np.testing.assert_equal(merged.centers[:, 0], [10, 14, NAN, 22, 26, 30, 34, 38])
    assert np.flatnonzero(merged.needs_review).tolist() == [2]


@pytest.mark.parametrize("wants_masks", [False, True])
def test_merge_spreads_drift_between_passes_over_interval(wants_masks):
    first = replace(create_pass([10] * 8 + [18]), wants_masks=wants_masks)
    merged = first.with_results(merge_passes(first, create_pass([10] + [18] * 8), range(9)))
    assert merged.centers[:, 0] == pytest.approx(range(10, 19))


def test_merge_flags_passes_that_never_meet():
    merged = merge_coordinates([10] * 7 + [200], [10] + [200] * 7)
    assert merged.needs_review.tolist() == [False] + [True] * 6 + [False]


def test_manual_intervals_follow_direction_and_are_verified_at_their_end():
    track = create_pass([10, 14, 18, 22, 26, 200, 200, 38])
    track.statuses[[0, 3, 4, 7]] = TrackStatus.MANUAL
    intervals = list_manual_intervals(track, range(8))
    assert intervals == [range(4), range(4, 8)]
    assert [is_interval_verified(track, interval) for interval in intervals] == [True, False]
    assert list_manual_intervals(track, range(6, -1, -1)) == [range(3, -1, -1)]
