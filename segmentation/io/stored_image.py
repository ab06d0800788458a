"""The steps that follow decoding in every format: alpha separation, orientation and the no-data mask."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import Mask
from segmentation.image.image_data import ColorModel, ImageData, ImageMetadata, PixelSize

# EXIF orientation -> (transpose, row step, column step).
ORIENTATION_TRANSFORMS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def split_alpha(samples: NDArray[Any], bit_depth: int | None = None) -> ImageData:
    """Interpret interleaved samples by their number.

    Args:
        samples: (H, W) gray, or (H, W, C): gray and alpha if C is 2, RGB if 3, RGBA if 4, and otherwise
            independent channels.
        bit_depth: The number of significant bits, if the format defines white by it.
    """
    samples = np.atleast_3d(samples)
    color_model = ColorModel.RGB if samples.shape[2] in (3, 4) else ColorModel.INDEPENDENT
    image = ImageData(samples, color_model=color_model, bit_depth=bit_depth)
    if samples.shape[2] not in (2, 4):
        return image
    alpha = samples[..., -1] / np.float32(image.full_scale) if bit_depth else samples[..., -1]
    return replace(image, values=samples[..., :-1], alpha=alpha)


def finalize_image(image: ImageData, orientation: Any = None) -> ImageData:
    """Return a decoded image upright and with its no-data mask.

    Args:
        image: In the stored orientation.
        orientation: The value of the EXIF orientation tag. An invalid value is ignored.
    """
    transpose, row_step, column_step = ORIENTATION_TRANSFORMS.get(orientation, (False, 1, 1))

    def orient_array(array: NDArray[Any]) -> NDArray[Any]:
        return (array.swapaxes(0, 1) if transpose else array)[::row_step, ::column_step]

    values, alpha = orient_array(image.values), None if image.alpha is None else orient_array(image.alpha)
    if image.is_ordinary and image.color_model is ColorModel.RGB:
        values = np.require(values, requirements=["C", "W"])  # The displayed pixels can then be this array.
    image = replace(image, values=values, alpha=alpha, metadata=orient_metadata(image.metadata, orientation))
    return replace(image, no_data=_find_no_data(image))


def orient_metadata(metadata: ImageMetadata, orientation: Any) -> ImageMetadata:
    """Return the metadata of the upright image.

    Args:
        metadata: That of the stored image. Its georeferencing does not apply to a rotated or mirrored one.
        orientation: The value of the EXIF orientation tag.
    """
    if orientation not in ORIENTATION_TRANSFORMS:
        return metadata
    size = metadata.pixel_size
    if size and ORIENTATION_TRANSFORMS[orientation][0]:
        size = PixelSize(size.height, size.width, size.unit)
    return replace(metadata, pixel_size=size, geotiff_tags=())


def _find_no_data(image: ImageData) -> Mask | None:
    values = image.values
    masks = []
    if values.dtype.kind == "f":
        masks.append(~np.isfinite(values))
    if image.metadata.no_data_value is not None:
        with np.errstate(over="ignore"):
            masks.append(values == image.metadata.no_data_value)
    if image.alpha is not None:
        masks.append((image.alpha == 0)[..., np.newaxis])
    no_data = None
    for mask in masks:
        if mask.any():
            no_data = mask if no_data is None else no_data | mask
    return None if no_data is None else np.broadcast_to(no_data, values.shape)
