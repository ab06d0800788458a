"""`Project`: merging of results, and the saved file format."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from segmentation import InputError
from tracking.project.calibration import Calibration
from tracking.project.project import Project, VideoFingerprint
from tracking.project.track import FrameResult, Track, TrackStatus

VERSION_1_PATH = Path(__file__).parents[2] / "data" / "version_1" / "modeseek-tracks" / "ball.mp4.npz"


def test_with_results_merges_by_track_id_and_shares_unchanged_tracks():
    tracks = Track.create_empty(1, 3), Track.create_empty(2, 3)
    project = Project(VideoFingerprint(64, 48, 3, ""), range(3), tracks)
    tracked = FrameResult(1, TrackStatus.TRACKED, (1, 2, 3, 4), 0.9)
    merged = project.with_results([{2: tracked, 9: tracked}, {2: FrameResult(2, TrackStatus.LOST)}])
    assert [track.id for track in merged.tracks] == [1, 2]
    assert merged.tracks[0] is tracks[0]
    assert merged.tracks[1].statuses.tolist() == [
        TrackStatus.UNTRACKED,
        TrackStatus.TRACKED,
        TrackStatus.LOST,
    ]
    assert project.with_results([{}]) == project


def test_decode_reads_version_1_before_and_after_encoding():
    stored_project = Project.decode(VERSION_1_PATH.read_bytes())
    for project in stored_project, Project.decode(stored_project.encode()):
        ball, other = project.tracks
        assert (project.video.frame_count, project.frames) == (6, range(1, 6))
        assert project.calibration == Calibration(((1, 2), (31, 42)), 25, "cm", (5.5, 6), 240, 3)
        assert (ball.label.name, ball.label.color, ball.wants_masks) == ("Bäll", "#ff9f1c", True)
        assert (other.id, other.wants_masks) == (3, False)
        assert ball.statuses.tolist() == [2, 1, 4, 1, 3, 0]
        assert (ball.get_box(1), ball.confidences[1], ball.get_box(4)) == ((2.25, 3.5, 4, 5), 0.75, None)
        assert ball.get_mask(0).box == (1, 2, 4, 4)
        assert ball.get_mask(0).mask.tolist() == [[True, False, True], [False, True, False]]
        assert ball.get_mask(1) is None


def test_decode_rejects_newer_version():
    arrays = dict(np.load(io.BytesIO(VERSION_1_PATH.read_bytes())))
    arrays["about"] = json.dumps(json.loads(str(arrays["about"])) | {"version": 3})
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    with pytest.raises(InputError, match="newer ModeSeek"):
        Project.decode(stream.getvalue())


def test_decode_rejects_track_with_wrong_frame_count():
    project = Project.decode(VERSION_1_PATH.read_bytes())
    content = replace(project, video=replace(project.video, frame_count=7)).encode()
    with pytest.raises(ValueError, match="must have 7 rows"):
        Project.decode(content)
