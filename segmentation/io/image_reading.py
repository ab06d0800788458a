"""Reading of image files, as stored values or as displayed sRGB pixels."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings, render_image
from segmentation.image.image_data import ImageData, ImageMetadata, ValueLayout
from segmentation.io.files import PathLike, open_input
from segmentation.io.image_decoding import decode_image, decode_metadata
from segmentation.io.tiff_layout import check_page_index


def read_image(path: PathLike, *, page: int = 0, display: DisplaySettings = DEFAULT_DISPLAY) -> NDArray[Any]:
    """Read an image file as it is displayed, applying its orientation, color profile and alpha channel.

    Args:
        path: The image file. Its format is detected from the content.
        page: The 0-based index of a slice or time point in a TIFF file.
        display: The channels and their contrast.

    Returns:
        (H, W, 3) sRGB: uint8, or float32 in 0..1 if the values need more than 8 bits.

    Raises:
        InputError: The file is missing, unreadable, damaged, too large or not an image.
    """
    pixels = read_page_rgb(Path(path), page, display)
    return pixels if pixels.dtype == np.uint8 else pixels / np.float32(65535)


def read_image_data(path: PathLike, page: int = 0) -> ImageData:
    """Read the values that an image file stores, upright, with their no-data mask and metadata.

    Args:
        path: The image file. Its format is detected from the content.
        page: The 0-based index of a slice or time point in a TIFF file.

    Raises:
        InputError: The file is missing, unreadable, damaged, too large or not an image.
    """
    with open_input(Path(path)) as stream:
        return decode_image(stream, page)


def read_image_metadata(path: PathLike, page: int = 0) -> ImageMetadata:
    """Return `read_image_data(path, page).metadata` without decoding the pixels.

    Args:
        path: The image file.
        page: The 0-based page index in a TIFF file.
    """
    with open_input(Path(path)) as stream:
        return decode_metadata(stream, page)


def read_rgb(
    path: Path,
    page: int = 0,
    min_side_length: int | None = None,
    display: DisplaySettings = DEFAULT_DISPLAY,
) -> tuple[NDArray[Any], int]:
    """Return one page as (H, W, 3) uint8 or uint16 upright sRGB, and the file's page count.

    Args:
        path: The image file.
        page: The 0-based page index in a TIFF file.
        min_side_length: Allows reduced-size decoding down to this side length, in pixels.
        display: The channels and their contrast.
    """
    with open_input(path) as stream:
        image = decode_image(stream, page, min_side_length)
        return render_image(image, display), image.metadata.page_count


def read_page_rgb(
    path: Path, page: int, display: DisplaySettings, display_layout: ValueLayout | None = None
) -> NDArray[Any]:
    """Return a page that the user asked for by number, as (H, W, 3) uint8 or uint16 upright sRGB.

    Unlike `read_rgb`, this rejects the indices past the page count, which only saved labels refer to.

    Args:
        path: The image file.
        page: The 0-based page index in a TIFF file.
        display: The channels and their contrast.
        display_layout: If given, an image with another `ImageData.layout` gets the default display.
    """
    with open_input(path) as stream:
        image = decode_image(stream, page)
        check_page_index(page, image.metadata.page_count)
        return render_image(image, display if display_layout in (None, image.layout) else DEFAULT_DISPLAY)
