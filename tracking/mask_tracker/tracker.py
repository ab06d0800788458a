"""`MaskTracker`: an object's mask in every frame, from its mask in one frame."""

import numpy as np
from numpy.typing import ArrayLike

from segmentation.base.arrays import Mask
from segmentation.base.backends import load_backend
from segmentation.base.errors import InputError
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.image.conversion import convert_to_rgb, convert_to_uint8
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.state import State
from tracking.box_tracker.tracker import Tracker
from tracking.mask_tracker.backend import (
    DEFAULT_MASK_TRACKING_BACKEND,
    MASK_TRACKING_BACKENDS,
)
from tracking.mask_tracker.masked_target import MaskedTarget
from tracking.project.boxes import box_to_rectangle


class MaskTracker:
    """Propagates a mask through a video, forwards or backwards. To correct the mask, create a new tracker.

    Args:
        frame: (H, W, 3) RGB or (H, W) grayscale. Every later frame must have the same size.
        mask: (H, W), nonzero on the object.
        box: x, y, width and height in pixels for the box tracker that estimates the object's motion.
            The default is the mask's bounding box.
        color_only: As for `Tracker`.
        time: The frame's timestamp in seconds.
        backend: The mask tracking algorithm: "optical_flow", or "neural", which is more accurate and
            slower, and needs the model from `modeseek model download`.

    Attributes:
        state: The latest result, as from `Tracker`. Its box is the mask's bounding box unless `box` was
            given. Its center is the box tracker's. Its confidence is low if the mask collapses or spills.
    """

    def __init__(
        self,
        frame: ArrayLike,
        mask: ArrayLike,
        *,
        box: ArrayLike | None = None,
        color_only: bool = False,
        time: float | None = None,
        backend: str = DEFAULT_MASK_TRACKING_BACKEND,
    ) -> None:
        pixels = convert_to_uint8(convert_to_rgb(frame))
        binary_mask = np.asarray(mask) != 0
        if binary_mask.shape != pixels.shape[:2]:
            raise InputError(f"mask must have the frame's shape {pixels.shape[:2]}, got {binary_mask.shape}")
        patch = MaskPatch.from_mask(binary_mask)
        if not patch.box.area:
            raise InputError("mask must have at least one nonzero pixel, got an empty mask")
        self._bounds = Box.from_shape(binary_mask.shape)
        self._has_own_box = box is not None
        self._box_tracker = Tracker(
            pixels, box_to_rectangle(patch.box) if box is None else box, color_only=color_only, time=time
        )
        self.state = self._box_tracker.state
        self._target = MaskedTarget(load_backend(backend, MASK_TRACKING_BACKENDS), pixels, patch, self.state)

    @property
    def sight(self) -> SearchResult:
        """The box tracker's latest diagnostics, as from `Tracker`."""
        return self._box_tracker.sight

    def update(self, frame: ArrayLike, time: float | None = None) -> Mask:
        """Return the (H, W) bool mask in the next frame. It is empty while the object is lost.

        Args:
            frame: (H, W, 3) RGB or (H, W) grayscale.
            time: The frame's timestamp in seconds. Without timestamps, frames are taken as evenly spaced.
        """
        pixels = convert_to_uint8(convert_to_rgb(frame))
        box_state = self._box_tracker.update(pixels, time)
        mask = self._target.propose_mask(pixels, box_state).proposed
        self.state = self._target.accept_mask(mask)
        if self._has_own_box and self.state.center == box_state.center:
            self.state = State(box_state.box, self.state.confidence)
        return mask.to_mask(self._bounds)
