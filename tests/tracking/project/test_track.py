"""`Track`: interpolation of gaps."""

import numpy as np
import pytest

from tests.support.synthetic_tracks import create_track_from_centers
from tracking.project.track import TrackStatus


def test_fill_gaps_interpolates_in_time_without_extrapolating():
    times = np.array([0, 1, 2, 5, 6, 7.0])
    centers = np.column_stack([10 * times, times])
    centers[[0, 2, 3, 5]] = np.nan
    track = create_track_from_centers(centers).fill_gaps(range(6), times)
    status_names = [TrackStatus(status).name for status in track.statuses]
    assert status_names == ["LOST", "TRACKED", "INTERPOLATED", "INTERPOLATED", "TRACKED", "LOST"]
    assert track.centers[2:4] == pytest.approx(np.array([(20, 2), (50, 5)]))
    assert np.flatnonzero(track.needs_review).tolist() == [0, 5]
