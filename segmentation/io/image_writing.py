"""Writing of 8-bit images: overlays, masks and cut-outs."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segmentation.base.arrays import Mask, UInt8Array
from segmentation.image.image_data import ImageMetadata
from segmentation.io.files import check_suffix, open_atomic
from segmentation.io.tiff_writing import write_label_tiff

FORMAT_BY_SUFFIX = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
LOSSLESS_SUFFIXES = ".png", ".tif", ".tiff"
ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 1},
    "JPEG": {"quality": 95, "subsampling": 0},
    "TIFF": {"compression": "tiff_lzw"},
}


def write_image(path: Path, pixels: UInt8Array) -> None:
    """Write an image atomically, without metadata.

    Args:
        path: The output file. Its suffix selects the format; JPEG is allowed only for RGB.
        pixels: uint8 (H, W) gray, (H, W, 3) RGB or (H, W, 4) RGBA.
    """
    is_rgb = pixels.shape[2:] == (3,)
    format_name = FORMAT_BY_SUFFIX[check_suffix(path, FORMAT_BY_SUFFIX if is_rgb else LOSSLESS_SUFFIXES)]
    with open_atomic(path) as stream:
        Image.fromarray(pixels).save(stream, format_name, **ENCODER_OPTIONS[format_name])


def write_mask(path: Path, mask: Mask, metadata: ImageMetadata | None = None) -> None:
    """Write a gray image that is 255 inside a mask and 0 outside.

    Args:
        path: The output file, with one of `LOSSLESS_SUFFIXES`.
        mask: (H, W) bool.
        metadata: That of the source image. A TIFF keeps its pixel size and georeferencing.
    """
    if FORMAT_BY_SUFFIX[check_suffix(path, LOSSLESS_SUFFIXES)] == "TIFF":
        with open_atomic(path) as stream:
            write_label_tiff(stream, mask * np.uint8(255), metadata)
    else:
        write_image(path, mask * np.uint8(255))
