"""`NeuralPropagator`: decides which frames are keyframes, and interpolates the others."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segmentation.base.arrays import UInt8Array
from segmentation.geometry.mask_patch import EMPTY_PATCH, MaskPatch
from tracking.box_tracker.state import FLAGGED_CONFIDENCE, State
from tracking.mask_tracker.backend import MaskEstimate
from tracking.mask_tracker.neural.detector import KeyframeDetector, SegmenterFactory
from tracking.mask_tracker.neural.interpolation import interpolate_masks
from tracking.mask_tracker.neural.keyframe import Keyframe
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD

# The planned number of frames from one keyframe to the next, and the step by which it adapts.
MIN_KEYFRAME_INTERVAL = 4
MAX_KEYFRAME_INTERVAL = 8
INTERVAL_STEP = 2
# The interval shrinks if the mean agreement of the warped masks is below the first, and grows if it is above
# the second.
LOW_AGREEMENT = 0.65
HIGH_AGREEMENT = 0.8
# An interpolated mask is rejected if a smaller fraction of it matches the keyframes' colors.
MIN_MATCHED_FRACTION = 0.6
# An interpolated mask's confidence is lower than the keyframes' by this much times its disagreement.
DISAGREEMENT_PENALTY = 0.3
# The look-ahead is shortened for frames so large that it would hold more than this.
MAX_LOOKAHEAD_BYTES = 256 << 20


class NeuralPropagator:
    """The `MaskPropagator` of the neural backend.

    The network runs on the furthest available frame of the planned interval. If the frames before that one
    cannot be interpolated, the interval is bisected, down to single frames. An object therefore disappears
    and reappears in the exact frame. Without upcoming frames, every frame is a keyframe.

    Args:
        frame: (H, W, 3) uint8 RGB first frame.
        mask: The target's pixels, not empty and trimmed to their bounding box.
        state: The box tracker's initial state.
        create_segmenter: As for `KeyframeDetector`.

    Attributes:
        lookahead_frame_count: As for `MaskPropagator`.
    """

    def __init__(
        self, frame: UInt8Array, mask: MaskPatch, state: State, create_segmenter: SegmenterFactory
    ) -> None:
        self.lookahead_frame_count = min(MAX_KEYFRAME_INTERVAL - 1, MAX_LOOKAHEAD_BYTES // frame.nbytes)
        self._keyframe = Keyframe(0, frame, state, mask, 1.0)
        self._detector = KeyframeDetector(self._keyframe, create_segmenter)
        self._interval = MIN_KEYFRAME_INTERVAL
        # The results that have not been returned. The last one is that of `_keyframe`.
        self._pending_estimates: deque[MaskEstimate] = deque()
        # The ends of bisected intervals, the nearest last.
        self._later_keyframes: list[Keyframe] = []

    def propagate_mask(
        self, frame: UInt8Array, state: State, upcoming: Sequence[tuple[UInt8Array, State]]
    ) -> MaskEstimate:
        """Segment the target in the next frame.

        Args:
            frame: (H, W, 3) uint8 RGB, of the same size as the first frame.
            state: The box tracker's result in `frame`.
            upcoming: The frames that the next calls will receive, and their states. It may be empty.
        """
        if not self._pending_estimates:
            # Accepting is deferred until here so that the memory has the mask after `restrict_mask`.
            if self._keyframe.index:
                self._detector.accept_keyframe(self._keyframe)
            self._segment_interval([(frame, state), *upcoming])
        return self._pending_estimates.popleft()

    def restrict_mask(self, mask: MaskPatch) -> None:
        """Keep pixels that other targets won out of the memory.

        Args:
            mask: The pixels of the latest mask that remain.
        """
        if not self._pending_estimates:
            self._keyframe = replace(self._keyframe, mask=mask)

    def _segment_interval(self, frames: Sequence[tuple[UInt8Array, State]]) -> None:
        """Advance `_keyframe` to one of `frames`, and queue the results up to it."""
        start = self._keyframe
        end = self._later_keyframes.pop() if self._later_keyframes else None
        if end is None:
            end = self._detect_keyframe(
                frames[: self._interval if start.is_visible else MIN_KEYFRAME_INTERVAL]
            )
        elif start.is_visible and _is_suspect(start, end):
            # The crop and the memory come from a nearer frame than they did in the first attempt.
            end = self._detect_keyframe(frames[: end.index - start.index], end)
        while (
            estimates := self._interpolate_masks(start, frames[: end.index - start.index - 1], end)
        ) is None:
            self._later_keyframes.append(end)
            end = self._detect_keyframe(frames[: (end.index - start.index) // 2], end)
        # The network cannot always tell a returning target from another object of its kind.
        if not start.is_visible or _is_suspect(start, end):
            end = replace(end, confidence=min(end.confidence, FLAGGED_CONFIDENCE))
        self._pending_estimates.extend([*estimates, MaskEstimate(end.mask, end.confidence)])
        self._keyframe = end

    def _detect_keyframe(
        self, frames: Sequence[tuple[UInt8Array, State]], later: Keyframe | None = None
    ) -> Keyframe:
        """Run the network on the last of `frames`, which follow `_keyframe`."""
        return self._detector.detect_target(self._keyframe.index + len(frames), *frames[-1], later)

    def _interpolate_masks(
        self, start: Keyframe, frames: Sequence[tuple[UInt8Array, State]], end: Keyframe
    ) -> list[MaskEstimate] | None:
        """Return the results between two keyframes, or None if the network must see one of those frames."""
        if not frames or not (start.is_visible or end.is_visible):
            return [MaskEstimate(EMPTY_PATCH, 0.0)] * len(frames)
        if not start.is_visible or _is_suspect(start, end):
            return None
        results = interpolate_masks(start, frames, end)
        if any(
            result.matched_fraction < MIN_MATCHED_FRACTION or not result.mask.box.area for result in results
        ):
            return None
        agreement = np.mean([result.agreement for result in results])
        if agreement < LOW_AGREEMENT:
            self._interval = max(self._interval - INTERVAL_STEP, MIN_KEYFRAME_INTERVAL)
        elif agreement > HIGH_AGREEMENT:
            self._interval = min(self._interval + INTERVAL_STEP, MAX_KEYFRAME_INTERVAL)
        confidences = np.linspace(start.confidence, end.confidence, len(frames) + 2)[1:-1].tolist()
        return [
            MaskEstimate(result.mask, max(confidence - DISAGREEMENT_PENALTY * (1 - result.agreement), 0))
            for result, confidence in zip(results, confidences, strict=True)
        ]


def _is_suspect(start: Keyframe, end: Keyframe) -> bool:
    """Return whether the network lost the target, or left a confident box tracker, after `start`."""
    is_tracker_confident = start.contains_box_tracker and end.state.confidence >= LOW_CONFIDENCE_THRESHOLD
    return not end.is_visible or (is_tracker_confident and not end.matches_box_tracker)
