"""`Keyframe`: a frame whose mask was given or was predicted by the network."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.geometry.mask_patch import MaskPatch
from tracking.box_tracker.state import State
from tracking.mask_tracker.neural.crop_boxes import compute_extent
from tracking.mask_tracker.neural.segmenter import CropPrediction

# The box tracker is on the target while it is within this fraction of the extent of the mask's box.
TRACKER_TOLERANCE = 0.2


@dataclass(frozen=True)
class Keyframe:
    """One target's result in a frame that is not interpolated.

    Attributes:
        index: The number of frames since the prompted frame, in the direction of tracking.
        pixels: (H, W, 3) uint8 RGB frame.
        state: The box tracker's result.
        mask: The target's pixels, trimmed to their bounding box, which has no area if it is absent.
        confidence: From 0 to 1.
        prediction: The network's output, or None if the frame is not to be stored in its memory.
    """

    index: int
    pixels: UInt8Array
    state: State
    mask: MaskPatch
    confidence: float
    prediction: CropPrediction | None = None

    @property
    def is_visible(self) -> bool:
        """Whether the mask has any pixels."""
        return self.mask.box.area > 0

    @property
    def matches_box_tracker(self) -> bool:
        """Whether the box tracker's position is in or near the mask's bounding box."""
        center, box = self.state.center, self.mask.box
        margin = round(TRACKER_TOLERANCE * compute_extent(box))
        return center is not None and box.add_margin(margin).contains_point(*center)

    @property
    def contains_box_tracker(self) -> bool:
        """Whether the box tracker's position is in the mask's bounding box."""
        return self.state.center is not None and self.mask.box.contains_point(*self.state.center)

    @cached_property
    def centroid(self) -> Float64Array:
        """The mask's mean x and y in pixels. The target must be visible."""
        moments = cv2.moments(self.mask.mask.astype(np.uint8))
        return np.asarray(np.array([moments["m10"], moments["m01"]]) / moments["m00"] + self.mask.box[:2])
