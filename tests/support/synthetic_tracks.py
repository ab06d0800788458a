"""Tracks with known positions."""

import numpy as np

from tests.support.synthetic_videos import compute_ball_box
from tracking.motion.kinematics import TrackMotion
from tracking.motion.scene import SceneCoordinates
from tracking.project.calibration import Calibration
from tracking.project.project import Project, VideoFingerprint
from tracking.project.track import FrameResult, Track, TrackStatus


def create_track_from_centers(centers, track_id=1):
    """Return a track with one tracked box per center.

    Args:
        centers: (N, 2) x and y, in pixels. A NaN row gives a lost frame.
        track_id: Id of the track.
    """
    results = [
        FrameResult(index, TrackStatus.LOST, None, 0.1)
        if np.isnan(center[0])
        else FrameResult(index, TrackStatus.TRACKED, compute_ball_box(center), 0.9)
        for index, center in enumerate(centers)
    ]
    return Track.create_empty(track_id, len(centers)).with_results(results)


def create_project_from_tracks(*tracks, calibration=None):
    """Return a project of a 640 x 480 video that has the length of `tracks`."""
    video = VideoFingerprint(640, 480, len(tracks[0].statuses), "")
    return Project(video, range(video.frame_count), tracks, calibration or Calibration())


def compute_motion(track, times, calibration=None):
    """Return the `TrackMotion` of `track` under a still camera."""
    scene = SceneCoordinates(create_project_from_tracks(track, calibration=calibration))
    return TrackMotion.from_track(track, times, scene)
