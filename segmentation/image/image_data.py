"""The stored values and the metadata of an image, independent of how it is displayed."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import Mask
from segmentation.image.conversion import convert_to_unsigned

TiffTag = tuple[int, int, int, Any]
"""The code, data type, count and value of a TIFF tag."""
ValueLayout = tuple[str, int]
"""The dtype name and the channel count of an image."""


class ColorModel(Enum):
    """The meaning of the leading channels of an image. Further channels are independent measurements."""

    INDEPENDENT = auto()
    """Gray, or any number of fluorescence channels or spectral bands."""
    INVERTED_GRAY = auto()
    """Gray in which 0 is white."""
    RGB = auto()
    CMYK = auto()


@dataclass(frozen=True)
class PixelSize:
    """The real size of one pixel of the upright image.

    Attributes:
        width: The size along x, in `unit`.
        height: The size along y, in `unit`.
        unit: One of "nm", "um", "mm", "cm", "m", "km", "in" and "ft".
    """

    width: float
    height: float
    unit: str


@dataclass(frozen=True)
class ImageMetadata:
    """What a file states about one of its pages.

    Attributes:
        pixel_size: None if the file states none, or only the nominal dpi of a camera, screen or printer.
        geotiff_tags: The tags that position the upright image on the earth. Empty if there are none.
        channel_names: One name per channel, or empty if the file names none.
        page_count: The number of images in the file. The channels of one image count as one page.
        no_data_value: The value that the file declares as missing data, or None.
    """

    pixel_size: PixelSize | None = None
    geotiff_tags: tuple[TiffTag, ...] = ()
    channel_names: tuple[str, ...] = ()
    page_count: int = 1
    no_data_value: float | None = None


@dataclass(frozen=True)
class ImageData:
    """One page of an image file, without contrast stretching or color conversion.

    The arrays are shared and need not be contiguous. Do not modify them.

    Attributes:
        values: (H, W, C) in the file's dtype. Gray has one channel, and alpha is not a channel.
        metadata: The pixel size, georeferencing, channel names and page count.
        no_data: (H, W, C) bool, True where a value is the declared no-data value, is not finite or is fully
            transparent. None if every value is valid.
        color_model: The meaning of the channels.
        alpha: (H, W) opacity, unsigned or float in 0..1, or None if the file has none.
        is_premultiplied: Whether `values` are stored multiplied by `alpha`.
        icc_profile: The embedded color profile, or None.
        bit_depth: The number of significant bits, if it is less than the size of an unsigned dtype.
    """

    values: NDArray[Any]
    metadata: ImageMetadata = field(default_factory=ImageMetadata)
    no_data: Mask | None = None
    color_model: ColorModel = ColorModel.INDEPENDENT
    alpha: NDArray[Any] | None = None
    is_premultiplied: bool = False
    icc_profile: bytes | None = None
    bit_depth: int | None = None

    @property
    def channel_count(self) -> int:
        """C, the length of the last axis of `values`."""
        return int(self.values.shape[2])

    @property
    def color_channel_count(self) -> int:
        """The number of leading channels that form a color: 3 for RGB, 4 for CMYK, and otherwise 0."""
        return {ColorModel.RGB: 3, ColorModel.CMYK: 4}.get(self.color_model, 0)

    @property
    def layout(self) -> ValueLayout:
        """Equal for the images that can share display settings."""
        return self.values.dtype.name, self.channel_count

    @property
    def is_ordinary(self) -> bool:
        """Whether it is 8-bit gray or color without further channels, which is displayed unstretched."""
        return self.values.dtype == np.uint8 and self.channel_count == max(self.color_channel_count, 1)

    @property
    def full_scale(self) -> int:
        """The nominal value of white: the largest value of up to 16 unsigned bits, and otherwise 1."""
        if self.values.dtype.kind != "u" or self.values.itemsize > 2:
            return 1
        return int(2 ** (self.bit_depth or 8 * self.values.itemsize) - 1)

    @property
    def channel_names(self) -> tuple[str, ...]:
        """One name per channel: that in the file, that of its color, or "Channel N" with N from 1."""
        if len(self.metadata.channel_names) == self.channel_count:
            return self.metadata.channel_names
        color_names = {
            ColorModel.RGB: ("Red", "Green", "Blue"),
            ColorModel.CMYK: ("Cyan", "Magenta", "Yellow", "Black"),
        }.get(self.color_model, ())
        numbers = range(len(color_names) + 1, self.channel_count + 1)
        return (*color_names, *(f"Channel {number}" for number in numbers))


def unpremultiply_alpha(image: ImageData) -> ImageData:
    """Return an image whose values are not multiplied by its alpha, in the same dtype.

    Args:
        image: It is returned itself unless `is_premultiplied`.
    """
    if image.alpha is None or not image.is_premultiplied:
        return image
    alpha = convert_to_unsigned(image.alpha)
    values = image.values / (np.maximum(alpha, 1) / np.float32(np.iinfo(alpha.dtype).max))[..., np.newaxis]
    if image.values.dtype.kind != "f":
        values = np.minimum(np.rint(values), np.iinfo(image.values.dtype).max)
    return replace(image, values=values.astype(image.values.dtype), is_premultiplied=False)
