"""Conversion from sRGB to CIELAB with the D65 white point.

OpenCV's conversion uses a lookup table with errors of up to 0.3, enough to change QuickShift's trees,
and scikit-image's takes longer than a whole segmentation. This one agrees with scikit-image's.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import FloatArray
from segmentation.base.bands import run_bands
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned
from segmentation.numerics.simd import (
    LANE_COUNT,
    SimdVector,
    compute_sqrt,
    load_vector,
    select_lanes,
    store_vector,
)

ColorVectors = tuple[SimdVector, SimdVector, SimdVector]
"""The three channels of `LANE_COUNT` colors."""

# Shading changes the lightness of a surface but not its hue, so a and b get more weight than L.
LAB_CHANNEL_WEIGHTS = np.array([1, 1.5, 1.5], np.float32)


def convert_to_lab_planes(image: NDArray[Any], *, margin: int = 0, padding_value: float = 0.0) -> FloatArray:
    """Return the Lab channels of an image as float32 (3, H, `compute_padded_width(W, margin)`).

    Args:
        image: (H, W, 3) uint8 or uint16 sRGB.
        margin: Padding on the left and right, in pixels. Column x is stored at `margin + x`.
        padding_value: The value in the margins and in the padding to a multiple of `LANE_COUNT`.
    """
    height, width = image.shape[:2]
    planes = np.empty((3, height, compute_padded_width(width, margin)), np.float32)
    linear_table = get_linearization_table(np.iinfo(image.dtype).max)
    run_bands(_convert_band, height, image, linear_table, planes, margin, padding_value, row_cost=12 * width)
    return planes


def convert_colors_to_lab(colors: NDArray[Any]) -> FloatArray:
    """Return the (n, 3) float32 Lab values of a list of colors.

    Args:
        colors: (n, 3) sRGB in 0..255. Values are rounded to integers.
    """
    row = np.rint(colors).astype(np.uint8, order="C")[np.newaxis]
    return np.ascontiguousarray(convert_to_lab_planes(row)[:, 0, : len(colors)].T)


def compute_padded_width(width: int, margin: int = 0) -> int:
    """Return the length of a row that has two margins and can be read in whole SIMD vectors.

    Args:
        width: The image width, in pixels.
        margin: Padding on each side, in pixels.
    """
    return 2 * margin + -(-width // LANE_COUNT) * LANE_COUNT


@functools.cache
def get_linearization_table(max_value: int) -> FloatArray:
    """Return the float32 lookup table from sRGB values to linear intensities in 0..1.

    Args:
        max_value: The sRGB value of white: 255 or 65535.
    """
    encoded = np.arange(max_value + 1) / max_value
    linear = np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)
    return linear.astype(np.float32)


@compile_inline
def _apply_lab_nonlinearity(ratio: SimdVector) -> SimdVector:
    """Return CIELAB's f(t). The cube root is an estimate within 1%, refined by one Halley iteration."""
    square_root = compute_sqrt(ratio)
    root = 0.7568 * compute_sqrt(square_root) + 0.3004 * square_root - 0.0558
    cube = root * root * root
    root = root * (cube + 2 * ratio) / (2 * cube + ratio)
    return select_lanes(ratio > 0.008856, root, 7.787 * ratio + 16 / 116)


@compile_inline
def load_colors(planes: FloatArray, y: int, x: int) -> ColorVectors:
    """Return the colors of `LANE_COUNT` consecutive pixels of a row.

    Args:
        planes: (3, H, padded width) float32 channels.
        y: The row index.
        x: The column index of the first pixel in `planes`.
    """
    return load_vector(planes, (0, y, x)), load_vector(planes, (1, y, x)), load_vector(planes, (2, y, x))


@compile_inline
def convert_row(
    pixels: NDArray[Any], linear_table: FloatArray, planes: FloatArray, y: int, margin: int
) -> None:
    """Convert one row of pixels to Lab.

    Args:
        pixels: (W, 3) uint8 or uint16 sRGB.
        linear_table: The result of `get_linearization_table` for the dtype of `pixels`.
        planes: (3, H, padded width) float32 output.
        y: The row of `planes` to write.
        margin: The column of `planes` that receives the first pixel.
    """
    for x in range(len(pixels)):
        column = to_unsigned(margin + x)
        planes[0, y, column] = linear_table[pixels[x, 0]]
        planes[1, y, column] = linear_table[pixels[x, 1]]
        planes[2, y, column] = linear_table[pixels[x, 2]]
    for x in range(margin, margin + len(pixels), LANE_COUNT):
        red, green, blue = load_colors(planes, y, x)
        f_x = _apply_lab_nonlinearity((0.412453 * red + 0.357580 * green + 0.180423 * blue) * (1 / 0.95047))
        f_y = _apply_lab_nonlinearity(0.212671 * red + 0.715160 * green + 0.072169 * blue)
        f_z = _apply_lab_nonlinearity((0.019334 * red + 0.119193 * green + 0.950227 * blue) * (1 / 1.08883))
        store_vector(planes, (0, y, x), 116 * f_y - 16)
        store_vector(planes, (1, y, x), 500 * (f_x - f_y))
        store_vector(planes, (2, y, x), 200 * (f_y - f_z))


@compile_kernel
def _convert_band(
    image: NDArray[Any],
    linear_table: FloatArray,
    planes: FloatArray,
    margin: int,
    padding_value: float,
    first_row: int,
    stop_row: int,
) -> None:
    for y in range(first_row, stop_row):
        convert_row(image[y], linear_table, planes, y, margin)
        planes[:, y, :margin] = padding_value
        planes[:, y, margin + image.shape[1] :] = padding_value
