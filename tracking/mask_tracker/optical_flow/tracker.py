"""The optical-flow backend: the previous mask is warped to the next frame and corrected on superpixels."""

from collections import deque
from collections.abc import Sequence

import numpy as np

import resources
from segmentation.base.arrays import FloatArray, UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.numerics.graph.min_cut import find_min_cut
from segmentation.numerics.logistic import LogisticModel, compute_sigmoid, predict_logits
from tracking.box_tracker.state import State
from tracking.mask_tracker.backend import MaskEstimate
from tracking.mask_tracker.optical_flow.crop import FrameCrop
from tracking.mask_tracker.optical_flow.features import (
    ReferenceFrame,
    SuperpixelFeatures,
    compute_superpixel_features,
)
from tracking.mask_tracker.optical_flow.flow import BackwardFlow
from tracking.mask_tracker.optical_flow.superpixels import CropSuperpixels
from tracking.project.boxes import box_to_rectangle, get_box_center

# The cost of cutting one pixel of boundary between identical regions, in logits times pixels.
SMOOTHNESS = 8.0
# Regions are also compared with those of this many frames earlier, which precede any recent drift.
HISTORY_FRAME_COUNT = 8
# The weight of the classifier's probability, against the graph cut's label, in the propagated soft mask.
# With a lower weight, uncertainty decays in fewer frames.
SOFT_LABEL_WEIGHT = 0.5
# The object is occluded if the box tracker is lost and less than this fraction of the warped mask remains.
MIN_RETAINED_FRACTION = 0.4


class OpticalFlowTracker:
    """The `MaskPropagator` of the optical-flow backend.

    Args:
        frame: (H, W, 3) uint8 RGB first frame.
        mask: The target's pixels, not empty and trimmed to their bounding box.
        state: The box tracker's initial state.
        model: The weights of the region classifier. The default is the packaged weights.
    """

    lookahead_frame_count = 0

    def __init__(
        self, frame: UInt8Array, mask: MaskPatch, state: State, *, model: LogisticModel | None = None
    ) -> None:
        self._bounds = Box.from_shape(frame.shape)
        self._model = resources.load_weights("masks") if model is None else model
        crop = FrameCrop.from_frame(frame, mask.box)
        self._first_reference = ReferenceFrame.from_superpixels(
            CropSuperpixels(crop), crop.downsample_mask(mask)
        )
        self._recent_references = deque([self._first_reference], maxlen=HISTORY_FRAME_COUNT)
        # The bounding box of the last non-empty mask, and the box tracker's center in that frame.
        self._last_box = mask.box
        self._last_center = state.center
        self._last_superpixels: CropSuperpixels | None = None

    def propagate_mask(
        self, frame: UInt8Array, state: State, upcoming: Sequence[tuple[UInt8Array, State]] = ()
    ) -> MaskEstimate:
        dx, dy = (
            np.subtract(state.center, self._last_center) if state.center and self._last_center else (0, 0)
        )
        predicted_box = self._last_box.translate_by(round(dx), round(dy)).intersect_box(self._bounds)
        crop = FrameCrop.from_frame(frame, predicted_box if predicted_box.area else self._last_box)
        superpixels = CropSuperpixels(crop)
        previous = self._recent_references[-1]
        flow = BackwardFlow.from_crops(previous.crop, crop, np.array([[1, 0, -dx], [0, 1, -dy], [0, 0, 1]]))
        features = compute_superpixel_features(
            superpixels, flow, previous, self._recent_references[0], self._first_reference
        )
        probabilities = self._predict_probabilities(superpixels, features)
        if state.lost:
            warped_area = np.count_nonzero(flow.warp_image(previous.probabilities, 0) > 0.5)
            if np.count_nonzero(probabilities > 0.5) < MIN_RETAINED_FRACTION * warped_area:
                probabilities[:] = 0
        mask = crop.upsample_mask(probabilities, frame)
        if mask.box.area:
            self._recent_references.append(ReferenceFrame.from_superpixels(superpixels, probabilities))
            self._last_box = mask.box
            self._last_center = state.center
            self._last_superpixels = superpixels
        elif self._last_center is None:
            self._last_center = get_box_center(box_to_rectangle(self._last_box))
        return MaskEstimate(mask)

    def restrict_mask(self, mask: MaskPatch) -> None:
        # A wholly hidden target keeps its reference, so that it can reappear.
        if mask.box.area and (superpixels := self._last_superpixels):
            probabilities = self._recent_references[-1].probabilities * superpixels.crop.downsample_mask(mask)
            self._recent_references[-1] = ReferenceFrame.from_superpixels(superpixels, probabilities)
            self._last_box = mask.box

    def _predict_probabilities(
        self, superpixels: CropSuperpixels, features: SuperpixelFeatures
    ) -> FloatArray:
        """Return the (h, w) float32 foreground probability of the crop's pixels."""
        logits = predict_logits(self._model, features.region_features)
        is_inside = find_min_cut(
            logits * superpixels.areas, superpixels.pairs, np.float32(SMOOTHNESS) * features.affinities
        )
        probabilities = SOFT_LABEL_WEIGHT * compute_sigmoid(logits) + (1 - SOFT_LABEL_WEIGHT) * is_inside
        return np.asarray(probabilities[superpixels.region_map], np.float32)


class OpticalFlowBackend:
    """The `MaskTrackingBackend` named "optical_flow"."""

    def start_track(
        self, frame: UInt8Array, mask: MaskPatch, state: State, monitor: Monitor
    ) -> OpticalFlowTracker:
        return OpticalFlowTracker(frame, mask, state)
