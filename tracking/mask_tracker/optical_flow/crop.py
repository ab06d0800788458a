"""`FrameCrop`: the part of a frame around a mask, resampled to a bounded pixel count."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, Mask, UInt8Array
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.numerics.jit import compile_kernel, to_unsigned

# Larger crops are downsampled, so that the time for one frame is nearly independent of the mask's size.
MAX_CROP_PIXEL_COUNT = 90_000
# DIS optical flow needs several patches along each axis.
MIN_CROP_SIDE = 48
# The margin around the mask's box: this fraction of the square root of its area, plus this many pixels.
MARGIN_FRACTION = 0.3
MARGIN_PIXELS = 20
# The guided filter's window radius in crop pixels, and its regularization in squared 8-bit RGB units.
GUIDED_FILTER_RADIUS = 2
GUIDED_FILTER_EPSILON = 60.0


@dataclass(frozen=True)
class FrameCrop:
    """A resampled part of a frame.

    Attributes:
        box: The part of the frame, in frame pixels.
        pixels: (h, w, 3) uint8 RGB contents of `box`, resampled.
    """

    box: Box
    pixels: UInt8Array

    @classmethod
    def from_frame(cls, frame: UInt8Array, object_box: Box) -> "FrameCrop":
        """Crop an object with a margin.

        Args:
            frame: (H, W, 3) uint8 RGB.
            object_box: The object's bounding box, inside the frame.
        """
        margin = round(MARGIN_FRACTION * math.sqrt(object_box.area)) + MARGIN_PIXELS
        box = object_box.add_margin(margin).intersect_box(Box.from_shape(frame.shape))
        scale = min(math.sqrt(MAX_CROP_PIXEL_COUNT / box.area), 1)
        height, width = (max(round(side * scale), MIN_CROP_SIDE) for side in box.shape)
        return cls(box, _resize_image(frame[box.slices], (width, height)))

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of `pixels`."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def matrix(self) -> Float64Array:
        """The (3, 3) homogeneous transform from the crop's column and row to the frame's x and y."""
        scale_y, scale_x = np.divide(self.box.shape, self.shape)
        return np.array(
            [[scale_x, 0, self.box.left + scale_x / 2], [0, scale_y, self.box.top + scale_y / 2], [0, 0, 1]]
        )

    @cached_property
    def coordinates(self) -> FloatArray:
        """The (h, w, 2) float32 column and row of each pixel."""
        rows, columns = np.indices(self.shape, np.float32)
        return np.dstack([columns, rows])

    def downsample_mask(self, mask: MaskPatch) -> FloatArray:
        """Return the (h, w) float32 fraction of each crop pixel that a mask covers.

        Args:
            mask: A mask in frame coordinates.
        """
        coverage = _resize_image(mask.to_mask(self.box) * np.uint8(255), self.shape[::-1])
        return np.asarray(coverage / np.float32(255))

    def upsample_mask(self, probabilities: FloatArray, frame: UInt8Array) -> MaskPatch:
        """Return the frame's pixels of probability above 0.5, by the fast guided filter (He and Sun 2015).

        In each window, the probability is fitted as a linear function of the color. The coefficients are
        upsampled and applied to the frame, so the contour follows the frame's full-resolution edges.

        Args:
            probabilities: (h, w) float32 foreground probability of each crop pixel.
            frame: The (H, W, 3) uint8 RGB frame that the crop was taken from.
        """
        window = Box.from_mask(probabilities > 0.5)
        if not window.area:
            return EMPTY_PATCH
        window = window.add_margin(2 * GUIDED_FILTER_RADIUS).intersect_box(Box.from_shape(self.shape))
        coefficients = _fit_guided_filter(
            self.pixels[window.slices].astype(np.float32), probabilities[window.slices][..., np.newaxis]
        )
        scale_y, scale_x = np.divide(self.box.shape, self.shape)
        box = Box(*(round(edge * scale) for edge, scale in zip(window, (scale_x, scale_y) * 2, strict=True)))
        origin = (box.left + 0.5) / scale_x - 0.5 - window.left, (box.top + 0.5) / scale_y - 0.5 - window.top
        box = box.translate_by(self.box.left, self.box.top)
        mask = np.empty(box.shape, bool)
        _apply_guided_filter(coefficients, origin, (1 / scale_x, 1 / scale_y), frame, box.left, box.top, mask)
        return MaskPatch.from_mask(mask, box.left, box.top)


def _fit_guided_filter(colors: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Return the (h, w, 4) RGB slopes and offset of a local linear model of `probabilities` - 0.5."""
    mean_color = _apply_box_filter(colors)
    mean_probability = _apply_box_filter(probabilities)
    variance = (_apply_box_filter(colors * colors) - mean_color * mean_color).sum(axis=2, keepdims=True)
    covariance = _apply_box_filter(colors * probabilities) - mean_color * mean_probability
    # The colors near an edge are nearly collinear, so their total variance replaces the covariance matrix.
    slopes = covariance / (variance + GUIDED_FILTER_EPSILON)
    offsets = mean_probability - 0.5 - (slopes * mean_color).sum(axis=2, keepdims=True)
    return _apply_box_filter(np.concatenate([slopes, offsets], axis=2))


def _apply_box_filter(values: FloatArray) -> FloatArray:
    means = cv2.blur(values, (2 * GUIDED_FILTER_RADIUS + 1,) * 2)
    return np.asarray(means, np.float32).reshape(values.shape)


@compile_kernel
def _apply_guided_filter(
    coefficients: FloatArray,
    origin: tuple[float, float],
    steps: tuple[float, float],
    frame: UInt8Array,
    left: int,
    top: int,
    mask: Mask,
) -> None:
    """Set `mask` where the bilinearly interpolated model of the frame's color is positive.

    Pixel x, y of `mask` is at `left` + x, `top` + y in `frame`, and at `origin` + (x, y) * `steps` in
    `coefficients`.
    """
    last_row, last_column = coefficients.shape[0] - 1, coefficients.shape[1] - 1
    for y in range(mask.shape[0]):
        source_y = min(max(origin[1] + y * steps[1], 0), last_row)
        upper_row = coefficients[int(source_y)]
        lower_row = coefficients[min(int(source_y) + 1, last_row)]
        row = upper_row + np.float32(source_y - int(source_y)) * (lower_row - upper_row)
        colors = frame[top + y, left:]
        for x in range(mask.shape[1]):
            source_x = min(max(origin[0] + x * steps[0], 0), last_column)
            first = row[to_unsigned(source_x)]
            second = row[to_unsigned(min(source_x + 1, last_column))]
            red, green, blue = colors[x, 0], colors[x, 1], colors[x, 2]
            first_value = first[0] * red + first[1] * green + first[2] * blue + first[3]
            second_value = second[0] * red + second[1] * green + second[2] * blue + second[3]
            mask[y, x] = first_value + (source_x - int(source_x)) * (second_value - first_value) > 0


def _resize_image(pixels: UInt8Array, size: tuple[int, int]) -> UInt8Array:
    # Repeated halving is much faster than area interpolation by a large factor.
    while pixels.shape[1] >= 4 * size[0] and pixels.shape[0] >= 4 * size[1]:
        pixels = np.asarray(cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2)))
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
