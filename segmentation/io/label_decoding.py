"""Decoding of a label file's pixels, after a check of the size in its header."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, ImageOps

from segmentation.base.arrays import UInt8Array
from segmentation.base.errors import InputError
from segmentation.image.conversion import check_image_size
from segmentation.io.files import open_input
from segmentation.io.pillow_decoding import open_with_pillow

MAX_CHANNEL_COUNT = 4
# The EXIF orientations that exchange the width and the height.
TRANSPOSING_ORIENTATIONS = 5, 6, 7, 8

SizeCheck = Callable[[int, int], None]
"""Receives a width and a height in pixels, and raises `InputError` to reject them."""


class LabelPixels(NamedTuple):
    """The stored values of a label file."""

    pixels: NDArray[Any]
    """(H, W) or (H, W, C) with C from 2 to 4, in the file's dtype."""
    palette: UInt8Array | None = None
    """(N, 3) RGB, if `pixels` are palette indices."""
    is_jpeg: bool = False
    """Whether the values have compression noise."""


def read_label_pixels(path: Path, check_size: SizeCheck = check_image_size) -> LabelPixels:
    """Decode an NPY file, a TIFF with one page, or any other image. Axes of length 1 are dropped.

    Args:
        path: The file. Its suffix selects the decoder.
        check_size: Called before any pixel is decoded.

    Raises:
        InputError: The file cannot be read, or does not have the shape of an image.
    """
    with open_input(path) as stream:
        match path.suffix.lower():
            case ".npy":
                return _read_npy(stream, check_size)
            case ".tif" | ".tiff":
                return _read_tiff(stream, check_size)
        return _read_with_pillow(stream, check_size)


def _check_shape(shape: tuple[int, ...], check_size: SizeCheck) -> tuple[int, ...]:
    """Return the shape without its batch and channel axes of length 1."""
    while len(shape) > 2 and 1 in (shape[0], shape[-1]):
        shape = shape[:-1] if shape[-1] == 1 else shape[1:]
    if len(shape) not in (2, 3) or 0 in shape or shape[2:] > (MAX_CHANNEL_COUNT,):
        raise InputError(f"labels must have one channel and the shape (H, W), got shape {shape}")
    check_image_size(shape[1], shape[0])
    check_size(shape[1], shape[0])
    return shape


def _read_npy(stream: BinaryIO, check_size: SizeCheck) -> LabelPixels:
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise InputError(
            "this file holds pickled Python objects, as Cellpose's _seg.npy does. They are not supported, "
            "since loading them can run code; save the masks as PNG or TIFF"
        )
    if dtype.kind not in "buif":
        raise InputError(f"labels must be whole numbers, got dtype {dtype}")
    shape = _check_shape(shape, check_size)
    stream.seek(0)
    return LabelPixels(np.load(stream).reshape(shape))


def _read_tiff(stream: BinaryIO, check_size: SizeCheck) -> LabelPixels:
    import tifffile

    with tifffile.TiffFile(stream) as tiff:
        page = tiff.pages.first
        if len(tiff.pages) > 1:
            raise InputError(f"a label map must have one page, got {len(tiff.pages)}")
        is_planar = page.axes.startswith("S")
        shape = _check_shape((*page.shape[1:], page.shape[0]) if is_planar else page.shape, check_size)
        pixels = np.moveaxis(page.asarray(), 0, -1) if is_planar else page.asarray()
        return LabelPixels(pixels.reshape(shape), is_jpeg=page.compression == tifffile.COMPRESSION.JPEG)


def _read_with_pillow(stream: BinaryIO, check_size: SizeCheck) -> LabelPixels:
    image = open_with_pillow(stream)
    is_jpeg = image.format in ("JPEG", "MPO")
    is_transposed = is_jpeg and image.getexif().get(ExifTags.Base.Orientation) in TRANSPOSING_ORIENTATIONS
    check_size(*(image.size[::-1] if is_transposed else image.size))
    if is_jpeg:
        return LabelPixels(np.asarray(ImageOps.exif_transpose(image).convert("RGB")), is_jpeg=True)
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3) if image.mode == "P" else None
    return LabelPixels(np.asarray(image), palette)
