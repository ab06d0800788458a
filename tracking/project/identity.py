"""Edits that move frames between tracks: swap, split and join."""

from dataclasses import replace

import numpy as np

from segmentation.base.arrays import Float64Array
from segmentation.base.errors import InputError
from tracking.project.boxes import find_matching_boxes
from tracking.project.project import Project
from tracking.project.track import Track, TrackStatus


def swap_tracks(project: Project, first: Track, second: Track, frame_index: int) -> Project:
    """Exchange the results of two tracks from one frame to the end of the video.

    The first confident frame of each part becomes manual, so that tracking again keeps the correction.

    Args:
        project: Contains both tracks.
        first: One track. It keeps its id, name, color and class.
        second: The other track, likewise.
        frame_index: The first frame to exchange.
    """
    tail = slice(frame_index, None)
    for track, source in (first, second), (second, first):
        swapped = track.with_frames_of(source, tail)
        is_confident = np.isin(swapped.statuses, [TrackStatus.TRACKED, TrackStatus.MANUAL])
        is_confident &= ~swapped.needs_review
        anchor_indices = frame_index + np.flatnonzero(is_confident[tail])[:1]
        swapped.statuses[anchor_indices] = TrackStatus.MANUAL
        swapped.confidences[anchor_indices] = 1
        wants_masks = track.wants_masks or any(source.masks[tail])
        project = project.with_track(replace(swapped, wants_masks=wants_masks))
    return project


def split_track(project: Project, track: Track, frame_index: int) -> Project:
    """Move the results from one frame onward to a new track of the same class, which is appended.

    The rest of each part is erased, so that tracking another target does not extend both onto one object.

    Args:
        project: Contains the track.
        track: The track to split.
        frame_index: The first frame of the new track.

    Raises:
        InputError: One part would have no box, or there are `MAX_TRACK_COUNT` tracks.
    """
    if not (track.has_box[:frame_index].any() and track.has_box[frame_index:].any()):
        raise InputError(
            f"{track.label.name} must have a position both before frame {frame_index} and from it onward"
        )
    erased = replace(
        project.create_track(wants_masks=track.wants_masks),
        object_class=track.object_class,
        is_point=track.is_point,
    )
    erased.statuses[:] = TrackStatus.ERASED
    tail = slice(frame_index, None)
    return project.with_track(track.with_frames_of(erased, tail)).with_track(
        erased.with_frames_of(track, tail)
    )


def join_tracks(project: Project, track: Track, other: Track) -> Project:
    """Merge one track into another. Each frame takes the more reliable of the two results.

    Args:
        project: Contains both tracks.
        track: The track that remains. It takes the class of `other` if it has none.
        other: The track that is removed.

    Raises:
        InputError: In some frame both are confident, but on different objects.
    """
    is_conflict = ~find_matching_boxes(track.boxes, other.boxes)
    for item in track, other:
        is_conflict &= item.has_box & ~item.needs_review & (item.statuses != TrackStatus.INTERPOLATED)
    if len(indices := np.flatnonzero(is_conflict)):
        raise InputError(
            f"{track.label.name} and {other.label.name} are at different positions between frames "
            f"{indices[0]} and {indices[-1]}; erase one of them there before joining"
        )
    joined = replace(
        track.with_frames_of(other, _rank_results(other) > _rank_results(track)),
        wants_masks=track.wants_masks or other.wants_masks,
        object_class=track.object_class or other.object_class,
    )
    return project.without_track(other.id).with_track(joined)


def _rank_results(track: Track) -> Float64Array:
    """Return (N,) ranks: manual, then tracked by confidence, interpolated, lost, untracked and erased."""
    statuses = track.statuses
    return np.select(
        [
            statuses == TrackStatus.MANUAL,
            statuses == TrackStatus.TRACKED,
            statuses == TrackStatus.INTERPOLATED,
            statuses == TrackStatus.LOST,
            statuses == TrackStatus.UNTRACKED,
        ],
        [6.0, 4.0 + np.nan_to_num(track.confidences), 3.0, 2.0, 1.0],
    )
