"""Header parsing and 8-bit decoding with Pillow."""

from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from segmentation.base.errors import InputError
from segmentation.image.conversion import MAX_PIXEL_COUNT, check_image_size
from segmentation.image.image_data import ColorModel, ImageData

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's default limit rejects 200-megapixel phone photos.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXEL_COUNT)

# An allowlist, because some of Pillow's other decoders start external programs.
PILLOW_FORMATS = "JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000"
COLOR_MODEL_BY_MODE = {"RGB": ColorModel.RGB, "CMYK": ColorModel.CMYK}


def open_with_pillow(stream: BinaryIO) -> ImageFile:
    """Read an image header without decoding the pixels.

    Args:
        stream: A seekable stream, which must stay open until the pixels are loaded.

    Raises:
        InputError: The format is not in `PILLOW_FORMATS`, or the image exceeds `MAX_PIXEL_COUNT`.
    """
    try:
        image = Image.open(stream, formats=PILLOW_FORMATS)
    except UnidentifiedImageError:
        raise InputError("this is not an image in a supported format, or its header is damaged") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"the image exceeds the limit of {MAX_PIXEL_COUNT // 10**6} megapixels") from None
    check_image_size(*image.size)
    return image


def convert_pillow_image(image: Image.Image) -> ImageData:
    """Decode the pixels as gray, RGB or CMYK, in the orientation that Pillow returns.

    Args:
        image: A result of `open_with_pillow`.
    """
    image.load()
    alpha = np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
    icc_profile = None if image.mode == "LAB" else image.info.get("icc_profile")
    if image.mode in ("1", "LA"):
        image = image.convert("L")
    elif image.mode not in ("L", "RGB", "CMYK", "I", "F") and not image.mode.startswith("I;16"):
        image = image.convert("RGB" if alpha is None else "RGBA").convert("RGB")
    values = np.atleast_3d(np.asarray(image))
    return ImageData(
        values.astype(values.dtype.newbyteorder("="), copy=False),
        color_model=COLOR_MODEL_BY_MODE.get(image.mode, ColorModel.INDEPENDENT),
        alpha=alpha,
        icc_profile=icc_profile,
    )
