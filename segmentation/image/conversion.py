"""Size checks, and conversion of image arrays to the RGB layout and dtypes that the kernels accept."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segmentation.base.arrays import UInt8Array
from segmentation.base.errors import InputError

MAX_PIXEL_COUNT = 250_000_000
# Resampling and sharpening move floats slightly outside 0..1. A larger excess indicates another scale.
MAX_FLOAT_OVERSHOOT = 0.5
# Transparent pixels are composited over white. If the mean intensity (0..1) of the visible pixels is
# above the threshold, they would be invisible on white, so the dark background is used.
LIGHT_IMAGE_THRESHOLD = 0.85
DARK_BACKGROUND_INTENSITY = 0.2


def convert_to_rgb(image: ArrayLike, *, copy: bool = False) -> NDArray[Any]:
    """Return a C-contiguous (H, W, 3) array: uint8, or uint16 if the values need more than 8 bits.

    Equal images therefore give equal arrays, whatever their input dtype.

    Args:
        image: (H, W) or (H, W, C) gray, gray and alpha, RGB or RGBA. See `convert_to_unsigned` for dtypes.
        copy: Never share memory with `image`. Needed if the result is kept after the caller regains control.

    Raises:
        InputError: The shape, size, dtype or value range is not supported.
    """
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[..., np.newaxis]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0:
        raise InputError(f"image must have shape (H, W) or (H, W, 1 to 4 channels), not {np.shape(image)}")
    check_image_size(pixels.shape[1], pixels.shape[0])
    pixels = convert_to_unsigned(pixels)
    if pixels.shape[2] in (2, 4):
        pixels = _composite_alpha(pixels)
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    if copy:
        return np.array(pixels, order="C")
    # Numba treats a read-only array as a distinct type, and would compile every kernel again for it.
    return np.require(pixels, requirements=["C", "W"])


def convert_to_uint8(image: NDArray[Any]) -> UInt8Array:
    """Return the 8 most significant bits of each value.

    Args:
        image: A uint16 array, or a uint8 array, which is returned without copying.
    """
    return image if image.dtype == np.uint8 else (image >> 8).astype(np.uint8)


def convert_to_unsigned(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return pixel values as uint8 if that is lossless, and otherwise as uint16.

    Args:
        pixels: An array of any shape: bool, uint8, uint16, other integers in 0..255, or floats in 0..1.

    Raises:
        InputError: The dtype is not numeric, or the values are out of range.
    """
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind not in "buif":
        raise InputError(f"image must have a bool, integer or float dtype, not {pixels.dtype}")
    if pixels.dtype.kind == "b":
        return np.asarray(pixels * np.uint8(255))
    low, high = pixels.min(), pixels.max()
    if pixels.dtype.kind == "f":
        if not -MAX_FLOAT_OVERSHOOT <= low <= high <= 1 + MAX_FLOAT_OVERSHOOT:
            raise InputError(f"image values of dtype {pixels.dtype} must be in 0..1, not {low}..{high}")
        scaled = pixels.clip(0, 1, dtype=np.float32)
        scaled *= 65535
        pixels = np.rint(scaled, out=scaled)
    elif pixels.dtype.name != "uint16":
        if not 0 <= low <= high <= 255:
            raise InputError(f"image values of dtype {pixels.dtype} must be in 0..255, not {low}..{high}")
        return pixels.astype(np.uint8)
    pixels_uint16 = pixels.astype(np.uint16, copy=False)
    pixels_uint8 = convert_to_uint8(pixels_uint16)
    return pixels_uint8 if np.array_equal(pixels_uint8 * np.uint16(257), pixels_uint16) else pixels_uint16


def check_image_size(width: int, height: int) -> None:
    """Raise `InputError` if an image has more than `MAX_PIXEL_COUNT` pixels.

    Args:
        width: The image width, in pixels.
        height: The image height, in pixels.
    """
    if width * height > MAX_PIXEL_COUNT:
        raise InputError(
            f"the image is {width} x {height} pixels; the limit is {MAX_PIXEL_COUNT // 10**6} megapixels"
        )


def check_same_size(shape: tuple[int, ...], expected_shape: tuple[int, ...]) -> None:
    """Raise `InputError` if a frame differs in size from the first frame of its sequence.

    Args:
        shape: (H, W, ...) of the frame. Further axes are ignored.
        expected_shape: (H, W, ...) of the first frame.
    """
    if shape[:2] != expected_shape[:2]:
        raise InputError(
            f"this frame is {shape[1]} x {shape[0]}, "
            f"but the first one was {expected_shape[1]} x {expected_shape[0]}"
        )


def _composite_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    """Composite the color channels over a uniform background, and drop the last (alpha) channel."""
    max_value = np.iinfo(pixels.dtype).max
    colors, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == max_value:
        return colors
    opacity = alpha / np.float32(max_value)
    composite = colors * opacity
    is_light = composite.mean() > LIGHT_IMAGE_THRESHOLD * max_value * opacity.mean()
    composite += (1 - opacity) * (max_value * DARK_BACKGROUND_INTENSITY if is_light else max_value)
    return np.asarray(np.rint(composite, out=composite).astype(pixels.dtype))
