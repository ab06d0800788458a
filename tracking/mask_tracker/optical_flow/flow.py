"""`BackwardFlow`: dense optical flow from a crop to the crop of the previous frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, UInt8Array
from tracking.mask_tracker.optical_flow.crop import FrameCrop

# Iterations of reweighted least squares in the robust fit of the affine background motion.
AFFINE_FIT_ITERATION_COUNT = 4


@dataclass(frozen=True)
class BackwardFlow:
    """The position in the previous crop of each pixel of an (h, w) crop.

    Attributes:
        crop: The current crop.
        source_coordinates: (h, w, 2) float32 column and row in the previous crop.
        vectors: (h, w, 2) float32 flow in crop pixels that remains after the predicted motion.
    """

    crop: FrameCrop
    source_coordinates: FloatArray
    vectors: FloatArray

    @classmethod
    def from_crops(cls, previous_crop: FrameCrop, crop: FrameCrop, motion: Float64Array) -> "BackwardFlow":
        """Compensate the predicted motion, then estimate the remainder with DIS optical flow.

        Args:
            previous_crop: The crop of the previous frame.
            crop: The crop of the current frame.
            motion: (3, 3) predicted affine transform from the current frame's x, y to the previous frame's.
        """
        matrix = (np.linalg.inv(previous_crop.matrix) @ motion @ crop.matrix)[:2]
        aligned_previous = cv2.warpAffine(
            _convert_to_gray(previous_crop.pixels),
            matrix,
            crop.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        flow = solver.calc(_convert_to_gray(crop.pixels), aligned_previous, None)  # type: ignore[call-overload]
        vectors = np.asarray(flow, np.float32)
        return cls(crop, np.asarray(cv2.transform(crop.coordinates + vectors, matrix), np.float32), vectors)

    def warp_image(self, image: FloatArray | UInt8Array, fill_value: float | None = None) -> FloatArray:
        """Warp an image from the previous crop to the current one, as float32.

        Args:
            image: An array with the height and width of the previous crop, and optional channels.
            fill_value: The value outside `image`. None replicates its border.
        """
        warped = cv2.remap(
            image,
            self.source_coordinates,
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE if fill_value is None else cv2.BORDER_CONSTANT,
            borderValue=fill_value or 0,
        )
        return np.asarray(warped, np.float32)

    def subtract_affine_motion(self, weights: FloatArray) -> FloatArray:
        """Return the (h, w, 2) float32 residuals of `vectors` after a robust affine fit.

        Args:
            weights: (h, w) weight of each pixel in the fit, such as its background probability.
        """
        coordinates = self.crop.coordinates / np.float32(max(weights.shape))
        design_matrix = np.dstack([coordinates[::4, ::4], np.ones_like(weights[::4, ::4])]).reshape(-1, 3)
        vectors = self.vectors[::4, ::4].reshape(-1, 2)
        prior_weights = weights[::4, ::4].reshape(-1, 1)
        robust_weights = prior_weights
        for _ in range(AFFINE_FIT_ITERATION_COUNT):
            weighted = (design_matrix * robust_weights).T
            affine = np.linalg.solve(weighted @ design_matrix + 1e-3 * np.eye(3), weighted @ vectors)
            squared_residuals = np.square(vectors - design_matrix @ affine).sum(axis=1, keepdims=True)
            robust_weights = prior_weights / (1 + squared_residuals)
        return np.asarray(self.vectors - cv2.transform(coordinates, affine.T), np.float32)


def _convert_to_gray(pixels: UInt8Array) -> UInt8Array:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
