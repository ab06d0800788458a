"""`KeyframeDetector`: selects the crops that the network sees, and decides whether the target is visible."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from segmentation.base.arrays import UInt8Array
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.geometry.morphology import keep_overlapping_components
from segmentation.numerics.logistic import compute_sigmoid
from tracking.box_tracker.state import State
from tracking.mask_tracker.neural.crop_boxes import (
    compute_extent,
    fit_crop_box,
    is_cut_by_crop,
    list_search_tiles,
)
from tracking.mask_tracker.neural.keyframe import Keyframe
from tracking.mask_tracker.neural.segmenter import CropPrediction, MemorySegmenter

# Object scores, in logits. A visible target stays visible down to the first. A frame enters the memory
# only above the second, since the memory would otherwise learn the occluder. The third ends an absence.
MIN_VISIBLE_SCORE = -1.0
MIN_MEMORY_SCORE = 2.0
MIN_REDETECTION_SCORE = 2.0
# The confidence rises linearly from 0 at this predicted IoU to 1 at a predicted IoU of 1.
ZERO_CONFIDENCE_IOU = 0.5
# The extent that sets the crop's margin shrinks at most by this factor in a frame, so that a partly hidden
# target stays inside the crop.
MIN_EXTENT_RATIO = 0.9
# Parts of a mask are discarded if they are further than this fraction of the extent from the expected box.
MAX_PART_DISTANCE = 0.25

SegmenterFactory = Callable[[UInt8Array, MaskPatch, Box], MemorySegmenter]


class KeyframeDetector:
    """Finds one target in frames after the latest accepted keyframe.

    Args:
        prompt: The first frame, in which the target is visible.
        create_segmenter: Called once, with the frame, mask and crop box of `MemorySegmenter`.
    """

    def __init__(self, prompt: Keyframe, create_segmenter: SegmenterFactory) -> None:
        self._bounds = Box.from_shape(prompt.pixels.shape)
        self._extent = self._prompt_extent = compute_extent(prompt.mask.box)
        self._segmenter = create_segmenter(prompt.pixels, prompt.mask, self._fit_crop(prompt.mask.box))
        self._last_visible = prompt
        self._velocity = np.zeros(2)  # In pixels per frame.
        self._is_absent = False
        self._search_count = 0

    def detect_target(self, index: int, pixels: UInt8Array, state: State, later: Keyframe | None) -> Keyframe:
        """Run the network on one frame, usually once. The memory does not change.

        Args:
            index: As for `Keyframe`.
            pixels: (H, W, 3) uint8 RGB frame.
            state: The box tracker's result in that frame.
            later: A keyframe after this frame, if one has been detected.
        """
        min_score = MIN_REDETECTION_SCORE if self._is_absent else MIN_VISIBLE_SCORE
        for crop_box, region in self._propose_crops(index, state, later):
            prediction = self._predict_mask(pixels, crop_box, region)
            if prediction.object_score < min_score or not prediction.mask.box.area:
                continue
            found_box = prediction.mask.box
            if region is None or is_cut_by_crop(found_box, crop_box, self._bounds):
                prediction = self._predict_mask(pixels, self._fit_crop(found_box), found_box)
            if prediction.object_score >= min_score and prediction.mask.box.area:
                stored = prediction if prediction.object_score >= MIN_MEMORY_SCORE else None
                return Keyframe(
                    index, pixels, state, prediction.mask, _compute_confidence(prediction), stored
                )
        return Keyframe(index, pixels, state, EMPTY_PATCH, 0.0)

    def accept_keyframe(self, keyframe: Keyframe) -> None:
        """Update the memory and the motion model.

        Args:
            keyframe: A result of `detect_target` that is later than all accepted ones. Its mask may have
                been restricted.
        """
        if keyframe.is_visible:
            interval = keyframe.index - self._last_visible.index
            displacement = keyframe.centroid - self._last_visible.centroid
            self._velocity = np.zeros(2) if self._is_absent else displacement / interval
            self._extent = max(compute_extent(keyframe.mask.box), self._extent * MIN_EXTENT_RATIO**interval)
            self._last_visible = keyframe
            self._search_count = 0
            if keyframe.prediction:
                self._segmenter.store_memory(keyframe.prediction, keyframe.mask)
        self._is_absent = not keyframe.is_visible

    def _propose_crops(
        self, index: int, state: State, later: Keyframe | None
    ) -> Iterator[tuple[Box, Box | None]]:
        """Yield crops, the most probable first, each with the target's expected box, or None if unknown."""
        region = None
        if not self._is_absent:
            region = self._predict_region(index, state)
        elif later and later.is_visible:
            region = later.mask.box
        if region:
            yield self._fit_crop(region), region
        if state.box and state.center and not (region and region.contains_point(*state.center)):
            x, y, width, height = state.box
            tracked_box = Box.from_points([(x, y), (x + width, y + height)])
            yield self._fit_crop(tracked_box), tracked_box
        if self._is_absent and not region:
            extent = max(self._extent, self._prompt_extent)
            tiles = list_search_tiles(self._last_visible.mask.box, extent, self._bounds)
            self._search_count += 1
            yield tiles[(self._search_count - 1) % len(tiles)], None

    def _predict_region(self, index: int, state: State) -> Box:
        last = self._last_visible
        displacement = self._velocity * (index - last.index)
        if last.matches_box_tracker and last.state.center and state.center:
            displacement = np.subtract(state.center, last.state.center)
        predicted = last.mask.box.translate_by(*displacement.round().astype(int).tolist())
        # The last box is included in case the prediction is wrong, unless that makes the target too small.
        return predicted.union_box(last.mask.box) if np.hypot(*displacement) < self._extent else predicted

    def _fit_crop(self, region: Box) -> Box:
        return fit_crop_box(region, self._extent, self._bounds)

    def _predict_mask(self, pixels: UInt8Array, crop_box: Box, region: Box | None) -> CropPrediction:
        """Run the network, and discard the parts far from `region`, which belong to similar neighbors."""
        prediction = self._segmenter.predict_mask(pixels, crop_box)
        box = prediction.mask.box
        if region is None or not box.area:
            return prediction
        near = region.add_margin(round(MAX_PART_DISTANCE * self._extent)).intersect_box(box)
        marker = MaskPatch(near, np.ones(near.shape, bool)).to_mask(box)
        kept = keep_overlapping_components(prediction.mask.mask, marker)
        return replace(prediction, mask=MaskPatch.from_mask(kept, *box[:2])) if kept.any() else prediction


def _compute_confidence(prediction: CropPrediction) -> float:
    quality = max(prediction.predicted_iou - ZERO_CONFIDENCE_IOU, 0) / (1 - ZERO_CONFIDENCE_IOU)
    return quality * float(compute_sigmoid(np.array(prediction.object_score - MIN_MEMORY_SCORE)))
