"""The frames that the user should check, over all tracks of a project."""

import bisect

import numpy as np

from tracking.project.project import Project
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD, Track, TrackStatus

_STATUS_TEXTS = {TrackStatus.UNTRACKED: "not tracked"}


def list_review_starts(project: Project) -> list[tuple[int, int]]:
    """Return the sorted frame index and track id at which each run of frames that need review starts.

    Args:
        project: Only `project.frames` is searched.
    """
    start, stop = project.frames.start, project.frames.stop
    return sorted(
        (start + offset, track.id)
        for track in project.tracks
        for offset in np.flatnonzero(np.diff(track.needs_review[start:stop], prepend=0) > 0).tolist()
    )


def find_next_review_start(project: Project, frame_index: int, track_id: int) -> tuple[int, int] | None:
    """Return the entry of `list_review_starts` after a position, wrapping around, or None if it is empty.

    Args:
        project: Supplies the tracks.
        frame_index: The current frame.
        track_id: The current track. Runs that start in one frame are visited in the order of their ids.
    """
    starts = list_review_starts(project)
    return starts[bisect.bisect(starts, (frame_index, track_id)) % len(starts)] if starts else None


def describe_status(track: Track, frame_index: int) -> str:
    """Return the status of one frame for the user: that of `TrackStatus` in lower case, or "doubtful".

    Args:
        track: The track to describe.
        frame_index: 0-based index in the video.
    """
    status = TrackStatus(track.statuses[frame_index])
    if status is TrackStatus.TRACKED and track.confidences[frame_index] < LOW_CONFIDENCE_THRESHOLD:
        return "doubtful"
    return _STATUS_TEXTS.get(status, status.name.lower())
