"""Lossless copies of images whose values do not fit 8-bit gray or RGB."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from segmentation.image.image_data import ColorModel, ImageData, unpremultiply_alpha
from segmentation.io.files import open_atomic, write_bytes
from segmentation.io.tiff_writing import write_tiff


def write_stored_values(directory: Path, stem: str, image: ImageData) -> str:
    """Write the upright values of all channels, without a position, and return the file name.

    Plain 16-bit gray or RGB becomes a PNG. Anything else becomes a TIFF, which also holds the color profile
    and the no-data value. Fully transparent pixels become 0, so that the copy does not reveal them.

    Args:
        directory: An existing directory.
        stem: The file name without a suffix.
        image: The values to write.
    """
    values = unpremultiply_alpha(image).values
    if image.alpha is not None:
        values = values * (image.alpha > 0)[..., np.newaxis]
    is_gray_or_rgb = (image.color_model, image.channel_count) in (
        (ColorModel.INDEPENDENT, 1),
        (ColorModel.RGB, 3),
    )
    needs_tags = image.icc_profile or image.metadata.no_data_value is not None
    if values.dtype == np.uint16 and is_gray_or_rgb and not needs_tags:
        import imagecodecs

        write_bytes(directory / f"{stem}.png", bytes(imagecodecs.png_encode(values.copy(order="C"), level=1)))
        return f"{stem}.png"
    metadata = replace(image.metadata, geotiff_tags=())
    with open_atomic(directory / f"{stem}.tif") as stream:
        write_tiff(stream, values, metadata, color_model=image.color_model, icc_profile=image.icc_profile)
    return f"{stem}.tif"
