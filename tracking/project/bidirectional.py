"""Combination of a forward and a backward tracking pass between two manual frames."""

import itertools

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray
from tracking.project.boxes import find_matching_boxes
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD, FrameResult, Track, TrackStatus

# Upper bound of the confidence in a frame where the two passes contradict each other.
CONTRADICTED_CONFIDENCE = LOW_CONFIDENCE_THRESHOLD / 2
# Two passes are equally close in all frames where their distance exceeds its minimum by at most this.
CUT_TOLERANCE_PIXELS = 1.0


def list_manual_intervals(track: Track, frame_range: range) -> list[range]:
    """Return each run of frames from one manual frame to the next, both included, with a frame between.

    Args:
        track: Supplies the manual frames.
        frame_range: Contains both ends of every interval. It gives the order and the direction.
    """
    positions = np.flatnonzero(track.statuses[frame_range] == TrackStatus.MANUAL).tolist()
    return [frame_range[start : end + 1] for start, end in itertools.pairwise(positions) if end - start > 1]


def is_interval_verified(track: Track, interval: range) -> bool:
    """Return whether a pass was confident throughout, and arrived at the manual frame at its end.

    Args:
        track: Contains the results of the pass.
        interval: From `list_manual_intervals`, in the direction of the pass.
    """
    has_arrived = find_matching_boxes(track.boxes[[interval[-2]]], track.boxes[[interval[-1]]]).item()
    return has_arrived and not track.needs_review[interval].any()


def merge_passes(first: Track, second: Track, interval: range) -> list[FrameResult]:
    """Return the results between two manual frames: those of `first` up to a cut, then those of `second`.

    The cut maximizes the total reliability. If the passes meet anywhere, it is at a frame where they do,
    and the difference of their positions there is spread over the interval, so that it adds no velocity
    spike. Otherwise it is where one of them is not confident, if there is such a frame, and the frames in
    which they contradict each other need review.

    Args:
        first: Tracked from the start of `interval`.
        second: Tracked from the end of `interval`, in the opposite direction.
        interval: From `list_manual_intervals`.
    """
    passes = first, second
    indices = np.array(interval[1:-1])
    differences = second.centers[indices] - first.centers[indices]
    is_confident = [(track.has_box & ~track.needs_review)[indices] for track in passes]
    is_match = find_matching_boxes(first.boxes[indices], second.boxes[indices])
    do_passes_meet = is_match.any()
    if do_passes_meet and not first.wants_masks:
        # Without masks only the position matters, so the cut is where the passes are closest.
        distances = np.hypot(*differences.T)
        is_match &= distances <= distances[is_match].min() + CUT_TOLERANCE_PIXELS
    # Cut i gives the first i frames to `first`.
    is_allowed = np.append(False, is_match) | np.append(is_match, False)
    if not do_passes_meet:
        is_allowed = np.append(False, ~is_confident[1]) | np.append(~is_confident[0], False)
    advantages = (
        _compute_reliabilities(first.confidences[indices])
        - _compute_reliabilities(second.confidences[indices[::-1]])[::-1]
    )
    scores = np.append(0, np.cumsum(advantages))
    cut = int(np.where(is_allowed | ~is_allowed.any(), scores, -np.inf).argmax())
    offset = np.zeros(2)
    if do_passes_meet:
        offset = differences[cut - 1 if cut and is_match[cut - 1] else cut]
    results = []
    for position, frame_index in enumerate(indices.tolist()):
        chosen = int(position >= cut)
        if do_passes_meet and is_confident[1 - chosen][position] and not passes[chosen].get_box(frame_index):
            chosen = 1 - chosen
        result = passes[chosen].get_result(frame_index)
        if result.center:
            # The shift of each pass is zero at its own manual frame.
            x, y = (result.center + offset * ((position + 1) / (len(indices) + 1) - chosen)).tolist()
            result = result._replace(center=(x, y))
        if not do_passes_meet and is_confident[0][position] and is_confident[1][position]:
            result = result._replace(confidence=CONTRADICTED_CONFIDENCE)
        results.append(result)
    return results


def _compute_reliabilities(confidences: FloatArray) -> Float64Array:
    """Return (N,) weights of a pass, which fall with the distance from its start and after any doubt."""
    confidences = np.nan_to_num(confidences)
    distance_weights = np.linspace(1, 0.5, len(confidences) + 2)[1:-1]
    return np.asarray((confidences + np.minimum.accumulate(confidences)) * distance_weights)
