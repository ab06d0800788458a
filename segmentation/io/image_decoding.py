"""Decoding of image files into their stored values. The format is detected from the content."""

import contextlib
import math
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image

from segmentation.base.errors import InputError
from segmentation.image.image_data import ImageData, ImageMetadata
from segmentation.io.deep_decoding import (
    JPEG_SIGNATURE,
    JPEG_XL_SIGNATURES,
    decode_deep_image,
    decode_deep_jpeg,
    decode_jpeg_xl,
)
from segmentation.io.files import get_file_stamp, open_input
from segmentation.io.pillow_decoding import convert_pillow_image, open_with_pillow
from segmentation.io.raw_files import check_not_raw
from segmentation.io.stored_image import finalize_image, orient_metadata
from segmentation.io.tiff_decoding import TiffDecoder
from segmentation.io.tiff_layout import TIFF_SIGNATURES, check_page_index
from segmentation.io.tiff_metadata import convert_resolution


def count_pixels(path: Path) -> int:
    """Return the pixel count in the header, or the file size in bytes if Pillow cannot read the header.

    Args:
        path: An image file. A missing file gives 0.
    """
    with contextlib.suppress(InputError), open_input(path) as stream:
        return math.prod(open_with_pillow(stream).size)
    return (get_file_stamp(path) or (0, 0))[1]


def count_pages(path: Path) -> int:
    """Return the number of pages of a TIFF file, and 1 for any other format.

    Args:
        path: An image file.
    """
    with open_input(path) as stream:
        return (
            len(TiffDecoder(stream).layout.pages) if _read_header(stream).startswith(TIFF_SIGNATURES) else 1
        )


def decode_image(stream: BinaryIO, page: int = 0, min_side_length: int | None = None) -> ImageData:
    """Decode one page of an image file, and rotate it upright.

    Args:
        stream: A seekable stream at the start of the file.
        page: The 0-based page index. Only TIFF files have more than one page; see `TiffLayout`.
        min_side_length: If given, formats that support reduced-size decoding (JPEG) may return a
            smaller image whose sides have at least this many pixels.
    """
    header = _read_header(stream)
    if header.startswith(TIFF_SIGNATURES):
        return TiffDecoder(stream).decode_page(page)
    check_page_index(page, 1)
    if header.startswith(JPEG_XL_SIGNATURES):
        return finalize_image(decode_jpeg_xl(stream))
    if header.startswith(JPEG_SIGNATURE) and (deep_image := decode_deep_jpeg(stream)):
        return finalize_image(deep_image)
    pillow_image = open_with_pillow(stream)
    if min_side_length:
        pillow_image.draft(None, (min_side_length, min_side_length))
    image = decode_deep_image(stream, pillow_image) or convert_pillow_image(pillow_image)
    image = replace(image, metadata=_read_pillow_metadata(pillow_image))
    return finalize_image(image, _get_orientation(pillow_image))


def decode_metadata(stream: BinaryIO, page: int = 0) -> ImageMetadata:
    """Return the metadata of one upright page.

    Args:
        stream: A seekable stream at the start of the file.
        page: The 0-based page index.
    """
    header = _read_header(stream)
    if header.startswith(TIFF_SIGNATURES):
        return TiffDecoder(stream).read_metadata(page)
    check_page_index(page, 1)
    if header.startswith(JPEG_XL_SIGNATURES) or (
        header.startswith(JPEG_SIGNATURE) and decode_deep_jpeg(stream)
    ):
        return ImageMetadata()
    pillow_image = open_with_pillow(stream)
    metadata = _read_pillow_metadata(pillow_image)
    # Reading the orientation of a PNG decodes its pixels.
    return orient_metadata(metadata, _get_orientation(pillow_image)) if metadata.pixel_size else metadata


def _read_header(stream: BinaryIO) -> bytes:
    header = stream.read(32)
    stream.seek(0)
    check_not_raw(header, str(getattr(stream, "name", "")))
    return header


def _get_orientation(image: Image.Image) -> object:
    return image.getexif().get(ExifTags.Base.Orientation)


def _read_pillow_metadata(image: Image.Image) -> ImageMetadata:
    x_dpi, y_dpi = image.info.get("dpi", (0, 0))
    return ImageMetadata(convert_resolution(float(x_dpi), float(y_dpi), "in"))
