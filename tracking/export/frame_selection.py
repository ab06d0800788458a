"""The choice of the frames whose tracks are reliable enough to train on."""

import itertools
from collections import Counter

import numpy as np

from segmentation.base.arrays import Float64Array, Mask
from tracking.export.identity_checks import find_duplicate_frames, find_unconfirmed_frames
from tracking.project.project import Project
from tracking.project.track import Track, TrackStatus

DEEP_FRAMES_NOTE = "The frames are reduced to 8 bits, with the displayed contrast"
UNCONFIRMED_CLASS_REASON = (
    "targets of different classes may have swapped in a doubtful crossing (mark each again beyond it)"
)
# A target's velocity at the end of its track is estimated over this many frames.
VELOCITY_FRAME_COUNT = 5
# A target is leaving the frame if its leading edge is within this many frames of travel from the border,
MAX_BORDER_FRAME_COUNT = 3
# and its trailing edge within this many. Higher values also accept large targets that merely drift there.
MAX_EXIT_FRAME_COUNT = 30


def select_frames(
    project: Project, frame_step: int, *, requires_masks: bool
) -> tuple[list[int], Counter[str]]:
    """Return the frames in which every target is either reliably labelled or out of view.

    Args:
        project: The tracks and the frame range.
        frame_step: Only every Nth frame of the range is considered.
        requires_masks: Whether a target that has only a box makes its frame unusable.

    Returns:
        The frame indices, and the number of omitted frames by reason.
    """
    tracks = [track for track in project.tracks if track.has_box.any()]
    indices = np.array(project.frames[::frame_step] if tracks else [], int)
    size = project.video.width, project.video.height
    is_missing = [~track.has_box & ~find_absent_frames(track, size) for track in tracks]
    conditions = {
        "a target is doubtful": [_find_doubtful_frames(track) for track in tracks],
        "a target is lost while probably in view": [
            mask & (track.statuses == TrackStatus.LOST)
            for track, mask in zip(tracks, is_missing, strict=True)
        ],
        "a target is not tracked while probably in view": is_missing,
        "two targets are on one object": find_duplicate_frames(tracks),
        UNCONFIRMED_CLASS_REASON: find_unconfirmed_frames(tracks),
        "a target has only a box, which needs coco, labelme or yolo-boxes": [
            track.has_box & np.array([mask is None for mask in track.masks])
            for track in tracks
            if requires_masks
        ],
    }
    omitted_counts: Counter[str] = Counter()
    for reason, masks in conditions.items():
        if masks and (is_omitted := np.any(masks, axis=0)[indices]).any():
            omitted_counts[reason] = int(is_omitted.sum())
            indices = indices[~is_omitted]
    return indices.tolist(), omitted_counts


def find_absent_frames(track: Track, frame_size: tuple[int, int]) -> Mask:
    """Return (N,) bool: the frames in which a target is probably outside the picture, or known to be absent.

    A frame between two reliable boxes counts only if the target has both left and not yet returned.

    Args:
        track: The target.
        frame_size: Width and height in pixels.
    """
    reliable_indices = np.flatnonzero(track.has_box & ~_find_doubtful_frames(track))
    frame_count = len(track.statuses)
    is_absent = np.zeros(frame_count, bool)
    bounds = [-1, *reliable_indices.tolist(), frame_count] if len(reliable_indices) else []
    for position, (last, following) in enumerate(itertools.pairwise(bounds)):
        if following - last > 1:
            before = reliable_indices[:position][-VELOCITY_FRAME_COUNT:]
            after = reliable_indices[position:][:VELOCITY_FRAME_COUNT][::-1]
            exit_delay, entry_delay = (
                _estimate_exit_delay(track.boxes[indices], indices, frame_size) if len(indices) else 0
                for indices in (before, after)
            )
            gap = np.arange(last + 1, following)
            is_absent[gap] = (gap - last >= exit_delay) & (following - gap >= entry_delay)
    return (is_absent & ~track.has_box) | track.is_known_absent


def _find_doubtful_frames(track: Track) -> Mask:
    return np.asarray(track.has_box & (track.needs_review | (track.statuses == TrackStatus.INTERPOLATED)))


def _estimate_exit_delay(boxes: Float64Array, indices: np.ndarray, frame_size: tuple[int, int]) -> float:
    """Return the frames after the last box until the target is completely outside, or infinity."""
    if len(boxes) < 2:
        return np.inf
    starts, stops = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    # Distances to the left, top, right and bottom borders. Clipping does not affect the trailing edge.
    leading_distances = np.concatenate([starts[-1], frame_size - stops[-1]])
    trailing_distances = np.hstack([stops, frame_size - starts])
    speeds = (trailing_distances[0] - trailing_distances[-1]) / abs(indices[-1] - indices[0])
    is_leaving = (
        (speeds > 0)
        & (leading_distances <= 1 + MAX_BORDER_FRAME_COUNT * speeds)
        & (trailing_distances[-1] <= MAX_EXIT_FRAME_COUNT * speeds)
    )
    return float(np.min(trailing_distances[-1][is_leaving] / speeds[is_leaving], initial=np.inf))
