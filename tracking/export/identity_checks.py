"""Frames in which a confident target may be on another target's object."""

import itertools
from collections.abc import Sequence

import numpy as np

from segmentation.base.arrays import Float64Array, Mask
from tracking.mask_tracker.competition import count_shared_pixels
from tracking.project.boxes import compute_intersection_areas
from tracking.project.track import Track, TrackStatus

# Two targets can be confused if their box areas are within this factor of each other.
MAX_CONFUSABLE_AREA_RATIO = 2.5
# Two targets are on one object from this IoU of their boxes, and of their masks if both have one.
MIN_DUPLICATE_IOU = 0.8


def find_unconfirmed_frames(tracks: Sequence[Track]) -> list[Mask]:
    """Return (N,) bool for each track that has had a doubtful crossing with a track of another class.

    A frame is true if such a crossing separates it from every manual frame of the track. The confidence
    recovers after a crossing whether or not the identities were swapped, so it cannot confirm the class.

    Args:
        tracks: All targets of a video with N frames.
    """
    is_doubtful = {track: track.has_box & track.needs_review for track in tracks}
    is_crossing = {track: np.zeros_like(mask) for track, mask in is_doubtful.items()}
    for first, second in itertools.combinations(tracks, 2):
        if first.object_class != second.object_class:
            indices = np.flatnonzero(is_doubtful[first] & is_doubtful[second])
            boxes = first.boxes[indices], second.boxes[indices]
            smaller_areas, larger_areas = np.sort([_compute_areas(item) for item in boxes], axis=0)
            is_similar = larger_areas <= MAX_CONFUSABLE_AREA_RATIO * smaller_areas
            indices = indices[is_similar & (compute_intersection_areas(*boxes) > 0)]
            is_crossing[first][indices] = is_crossing[second][indices] = True
    return [_find_unanchored_frames(track, mask) for track, mask in is_crossing.items() if mask.any()]


def find_duplicate_frames(tracks: Sequence[Track]) -> list[Mask]:
    """Return (N,) bool for each pair of tracks that are on one object in some frame.

    That remains when one target of a swapped pair is corrected. Manual and imported labels are accepted.

    Args:
        tracks: All targets of a video with N frames.
    """
    has_box = {track: track.has_box for track in tracks}
    is_estimated = {track: track.confidences < 1 for track in tracks}
    masks = []
    for first, second in itertools.combinations(tracks, 2):
        is_duplicate = has_box[first] & has_box[second] & (is_estimated[first] | is_estimated[second])
        boxes = first.boxes[is_duplicate], second.boxes[is_duplicate]
        shared_areas = compute_intersection_areas(*boxes)
        union_areas = _compute_areas(boxes[0]) + _compute_areas(boxes[1]) - shared_areas
        is_duplicate[is_duplicate.copy()] = shared_areas >= MIN_DUPLICATE_IOU * union_areas
        for index in np.flatnonzero(is_duplicate).tolist():
            if (one := first.get_mask(index)) and (other := second.get_mask(index)):
                shared_area = count_shared_pixels(one, other)
                union_area = np.count_nonzero(one.mask) + np.count_nonzero(other.mask) - shared_area
                is_duplicate[index] = shared_area >= MIN_DUPLICATE_IOU * union_area
        if is_duplicate.any():
            masks.append(is_duplicate)
    return masks


def _find_unanchored_frames(track: Track, is_crossing: Mask) -> Mask:
    """Split a track at its crossings and corrections, and return the parts without a manual frame."""
    is_anchor = track.statuses == TrackStatus.MANUAL
    if not is_anchor.any():
        is_anchor[track.has_box.argmax()] = True
    # A manual frame that moves the target to another object does not confirm the frames across that jump.
    distances = np.hypot(*np.diff(track.centers, axis=0).T)
    finite_distances = distances[np.isfinite(distances)]
    typical_distance = np.median(finite_distances) if len(finite_distances) else 0
    is_jump = distances > track.boxes[1:, 2:].min(axis=1) + 2 * typical_distance
    part_indices = np.cumsum(is_crossing | np.append(False, is_jump & (is_anchor[1:] | is_anchor[:-1])))
    return np.asarray(track.has_box & ~np.isin(part_indices, part_indices[is_anchor]))


def _compute_areas(boxes: Float64Array) -> Float64Array:
    return boxes[:, 2] * boxes[:, 3]
