"""Combines a target's propagated mask with its box tracker's state."""

import math
from collections.abc import Sequence

import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.geometry.mask_patch import Box, MaskPatch
from tracking.box_tracker.confidence import ConfidenceFeatures, predict_confidence
from tracking.box_tracker.state import FLAGGED_CONFIDENCE, State
from tracking.mask_tracker.backend import MaskEstimate, MaskTrackingBackend
from tracking.mask_tracker.competition import MaskClaim, count_shared_pixels
from tracking.project.boxes import box_to_rectangle

# A mask has collapsed or spilled if its area differs by more than this factor from the reference, both
# in pixels and relative to the tracked box. The reference follows plausible masks at this rate.
MAX_AREA_RATIO = 1.8
REFERENCE_AREA_RATE = 0.05
# A mask that loses more than this fraction of its pixels to other targets needs review.
MAX_CONTESTED_FRACTION = 0.25
INSTABILITY_RATE = 0.15
# The tracked position may be this many pixels outside the mask's bounding box.
POSITION_TOLERANCE = 2


class MaskedTarget:
    """One target's mask and state. For each frame, call `propose_mask`, then `accept_mask`.

    The box is the mask's bounding box. The position is the box tracker's, which has subpixel precision and
    does not move when a part of the mask appears or disappears.

    Args:
        backend: Propagates the mask.
        frame: (H, W, 3) uint8 RGB first frame.
        mask: The target's pixels, not empty and trimmed to their bounding box.
        state: The box tracker's initial state, which is not lost.
        monitor: Can cancel a slow backend within a frame.

    Attributes:
        propagator: The backend's propagator.
        confidence_features: The inputs of the latest mask's confidence.
    """

    def __init__(
        self,
        backend: MaskTrackingBackend,
        frame: UInt8Array,
        mask: MaskPatch,
        state: State,
        monitor: Monitor = NULL_MONITOR,
    ) -> None:
        assert state.center
        self.propagator = backend.start_track(frame, mask, state, monitor)
        self.confidence_features: ConfidenceFeatures = {}
        self._box_state = state
        self._estimate = MaskEstimate(mask)
        self._frame_bounds = Box.from_shape(frame.shape)
        # The last non-empty mask, and the box tracker's and the reported position in that frame.
        self._last_mask = self._predicted_mask = mask
        self._last_center: tuple[float, float] | None = state.center
        self._last_position = state.center
        self._initial_log_areas = self._reference_log_areas = _compute_log_areas(mask, state)
        self._instability = 0.0

    def propose_mask(
        self, frame: UInt8Array, state: State, upcoming: Sequence[tuple[UInt8Array, State]] = ()
    ) -> MaskClaim:
        """Propagate the mask to the next frame, regardless of other targets.

        Args:
            frame: (H, W, 3) uint8 RGB.
            state: The box tracker's result in `frame`.
            upcoming: As for `MaskPropagator.propagate_mask`.
        """
        self._box_state = state
        self._estimate = self.propagator.propagate_mask(frame, state, upcoming)
        dx, dy = (
            np.subtract(state.center, self._last_center) if state.center and self._last_center else (0, 0)
        )
        self._predicted_mask = MaskPatch(
            self._last_mask.box.translate_by(round(dx), round(dy)), self._last_mask.mask
        )
        return MaskClaim(self._estimate.mask, self._predicted_mask)

    def accept_mask(self, mask: MaskPatch) -> State:
        """Return the target's state in the latest frame.

        Args:
            mask: The part of the proposed mask that no other target won.
        """
        state, (proposed, mask_confidence) = self._box_state, self._estimate
        area, proposed_area = np.count_nonzero(mask.mask), np.count_nonzero(proposed.mask)
        if area < proposed_area:
            self.propagator.restrict_mask(mask)
        if not area:
            self.confidence_features = {}
            if mask_confidence is not None and not proposed_area:
                return State(None, min(mask_confidence, FLAGGED_CONFIDENCE))
            return State(
                state.box, min(state.confidence, FLAGGED_CONFIDENCE), state.position, state.is_ambiguous
            )
        box = box_to_rectangle(mask.box)
        is_on_mask = bool(
            state.center and mask.box.add_margin(POSITION_TOLERANCE).contains_point(*state.center)
        )
        center = state.center if state.center and is_on_mask else self._move_position_with(mask.box)
        is_plausible = self._measure_mask(mask, state)
        if mask_confidence is None:
            mask_confidence = min(state.confidence, predict_confidence("mask", self.confidence_features))
            is_plausible &= is_on_mask
        # A backend's own confidence rates the outline, and is equally high on a look-alike.
        is_ambiguous = state.is_ambiguous and is_on_mask
        if is_ambiguous or not is_plausible or area < (1 - MAX_CONTESTED_FRACTION) * proposed_area:
            mask_confidence = min(mask_confidence, FLAGGED_CONFIDENCE)
        self._last_mask, self._last_center, self._last_position = mask, state.center, center
        return State(box, mask_confidence, center, is_ambiguous)

    def _move_position_with(self, box: Box) -> tuple[float, float]:
        """Return the last position, moved with those sides of the mask that the frame's edge does not cut."""
        sides, last_sides, frame_sides = np.reshape([box, self._last_mask.box, self._frame_bounds], (3, 2, 2))
        is_free = (sides != frame_sides) & (last_sides != frame_sides)
        shift = ((sides - last_sides) * is_free).sum(axis=0) / np.maximum(is_free.sum(axis=0), 1)
        low, high = np.where(sides == frame_sides, [[-np.inf], [np.inf]], sides)
        x, y = np.clip(self._last_position + shift, low, high).tolist()
        return x, y

    def _measure_mask(self, mask: MaskPatch, state: State) -> bool:
        """Set `confidence_features`, and return whether the mask's area is plausible."""
        log_areas = _compute_log_areas(mask, state)
        area_change = float(np.nanmin(np.abs(log_areas - self._reference_log_areas)))
        is_plausible = area_change < math.log(MAX_AREA_RATIO)
        # A lasting change is eventually accepted from a backend that vouches for its masks.
        if is_plausible or self._estimate.confidence is not None:
            change = np.nan_to_num(log_areas - self._reference_log_areas)
            self._reference_log_areas = self._reference_log_areas + REFERENCE_AREA_RATE * change
        shared_area = count_shared_pixels(mask, self._predicted_mask)
        union_area = np.count_nonzero(mask.mask) + np.count_nonzero(self._predicted_mask.mask) - shared_area
        self._instability += INSTABILITY_RATE * (1 - shared_area / union_area - self._instability)
        self.confidence_features = {
            "area_change": min(area_change, 1),
            "total_area_change": min(float(np.nanmin(np.abs(log_areas - self._initial_log_areas))), 1.5),
            "instability": self._instability,
        }
        return is_plausible


def _compute_log_areas(mask: MaskPatch, state: State) -> Float64Array:
    """Return the log of the mask's area in pixels, and of its fraction of the tracked box, or NaN."""
    box_area = state.box[2] * state.box[3] if state.box else math.nan
    return np.asarray(np.log(np.count_nonzero(mask.mask) / np.array([1, box_area])))
