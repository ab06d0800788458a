"""Conversion of stored values to the sRGB pixels that are displayed, segmented and selected on."""

import contextlib
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageCms

from segmentation.base.errors import InputError
from segmentation.image.contrast import ContrastLimits, estimate_limits
from segmentation.image.conversion import convert_to_rgb, convert_to_unsigned
from segmentation.image.image_data import ColorModel, ImageData, ValueLayout, unpremultiply_alpha

Color = tuple[int, int, int]
"""The contribution of a channel to red, green and blue: 0 or 1 each."""

RED, GREEN, BLUE, WHITE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)
MAGENTA, CYAN, YELLOW = (1, 0, 1), (0, 1, 1), (1, 1, 0)
COMPOSITE_COLORS = RED, GREEN, BLUE, MAGENTA, CYAN, YELLOW
COLOR_SPACE_BY_CHANNEL_COUNT = {1: "gray", 3: "rgb", 4: "cmyk"}


@dataclass(frozen=True)
class DisplaySettings:
    """The choice of channels and their contrast.

    Attributes:
        channels: The indices, from 0, of the channels to show. One is shown in gray, and three as red, green
            and blue in the given order. None shows the color channels, or all if the image has no color.
        limits: The stored values shown as black and as full brightness, by channel index.
        default_limits: The limits of the other channels. None estimates them from each image.
    """

    channels: tuple[int, ...] | None = None
    limits: Mapping[int, ContrastLimits] = field(default_factory=dict, hash=False)
    default_limits: ContrastLimits | None = None

    def __post_init__(self) -> None:
        if self.channels is not None and not 0 < len(self.channels) == len(set(self.channels)):
            raise InputError("channels must list at least one channel, and none twice")
        for low, high in (*self.limits.values(), self.default_limits or (0, 1)):
            if not (low < high and math.isfinite(high - low)):
                raise InputError(f"contrast limits must be finite with low < high, got {low:g} and {high:g}")

    def get_channels(self, image: ImageData) -> tuple[int, ...]:
        """Return the indices of the channels that are shown.

        Args:
            image: The image to show.

        Raises:
            InputError: The settings refer to a channel that the image does not have.
        """
        for channel in (*(self.channels or ()), *self.limits):
            if not 0 <= channel < image.channel_count:
                raise InputError(f"there is no channel {channel + 1}; the image has {image.channel_count}")
        return self.channels or tuple(range(image.color_channel_count or image.channel_count))

    def get_limits(self, estimated_limits: Sequence[ContrastLimits]) -> list[ContrastLimits]:
        """Return the contrast limits of every channel.

        Args:
            estimated_limits: The result of `estimate_limits`, for the channels without set limits.
        """
        return [
            self.limits.get(channel) or self.default_limits or limits
            for channel, limits in enumerate(estimated_limits)
        ]

    def with_shared_limits(self, images: Sequence[ImageData]) -> "DisplaySettings":
        """Return a copy with fixed limits, so that a value has the same brightness in all frames.

        Args:
            images: Frames of a sequence. Those that differ from the first in dtype or channels are ignored.
        """
        if self.default_limits:
            return self
        estimated = estimate_limits([image for image in images if image.layout == images[0].layout])
        limits = {
            channel: (low, high if low < high else low + 1) for channel, (low, high) in enumerate(estimated)
        }
        return replace(self, limits=limits | dict(self.limits))

    def format_options(self) -> list[str]:
        """Return the equivalent command-line arguments."""
        arguments = (
            ["--channels", ",".join(str(index + 1) for index in self.channels)] if self.channels else []
        )
        contrasts = [("", self.default_limits)] if self.default_limits else []
        contrasts += [(f"{channel + 1}:", limits) for channel, limits in sorted(self.limits.items())]
        return arguments + [f"--contrast={prefix}{low:.17g},{high:.17g}" for prefix, (low, high) in contrasts]


DEFAULT_DISPLAY = DisplaySettings()
DisplayTable = Mapping[ValueLayout, DisplaySettings]
"""Settings by `ImageData.layout`, so that the limits of a 16-bit image are not applied to an 8-bit one."""


def render_image(
    image: ImageData,
    display: DisplaySettings = DEFAULT_DISPLAY,
    estimated_limits: Sequence[ContrastLimits] | None = None,
) -> NDArray[Any]:
    """Return (H, W, 3) sRGB: uint8, or uint16 if the result needs more than 8 bits.

    Args:
        image: The stored values. No-data values are shown as black.
        display: The channels and their contrast.
        estimated_limits: The result of `estimate_limits` for `image`, if the caller has it.
    """
    channels = display.get_channels(image)
    image = unpremultiply_alpha(image)
    if estimated_limits is None:
        is_complete = display.default_limits or display.limits.keys() >= set(channels)
        estimated_limits = [(0, 1)] * image.channel_count if is_complete else estimate_limits([image])
    colors = convert_to_unsigned(_apply_limits(image, channels, display.get_limits(estimated_limits)))
    if image.color_model is ColorModel.INVERTED_GRAY:
        colors = ~colors
    if channels == tuple(range(image.color_channel_count)) or image.channel_count == 1:
        colors = _convert_to_srgb(colors, image.icc_profile)
    elif len(channels) > 1:
        colors = _blend_channels(colors, get_channel_colors(image, channels))
    return convert_to_rgb(_append_alpha(colors, image.alpha))


def get_channel_colors(image: ImageData, channels: Sequence[int]) -> list[Color]:
    """Return the color in which each shown channel appears.

    Args:
        image: The image to show.
        channels: The indices of the shown channels.
    """
    if len(channels) == 1:
        return [WHITE]
    if len(channels) == 2:
        return (
            [COMPOSITE_COLORS[index] for index in channels] if image.channel_count == 3 else [MAGENTA, GREEN]
        )
    return [COMPOSITE_COLORS[index % len(COMPOSITE_COLORS)] for index in range(len(channels))]


def _apply_limits(image: ImageData, channels: Sequence[int], limits: list[ContrastLimits]) -> NDArray[Any]:
    """Return (H, W, len(channels)) uint8 or uint16, in which the limits span the range of the dtype."""
    no_data = image.no_data if image.metadata.no_data_value is not None else None
    if image.values.dtype == np.uint8:
        scaled = _apply_8_bit_limits(image.values, channels, limits)
        # One saturated channel of a color photo can equal the no-data value, and keeps its brightness.
        return scaled if no_data is None else scaled * ~no_data.all(axis=2, keepdims=True)
    scaled = np.empty((*image.values.shape[:2], len(channels)), np.uint16)
    for index, channel in enumerate(channels):
        values = image.values[..., channel]
        if values.dtype == np.uint16:
            scaled[..., index] = _scale_values(np.arange(2**16), limits[channel], np.uint16)[values]
        else:
            scaled[..., index] = _scale_values(values, limits[channel], np.uint16)
    return scaled if no_data is None else scaled * ~no_data[..., channels]


def _apply_8_bit_limits(
    values: NDArray[Any], channels: Sequence[int], limits: list[ContrastLimits]
) -> NDArray[Any]:
    is_whole_image = list(channels) == list(range(values.shape[2]))
    if is_whole_image and all(limits[channel] == (0, 255) for channel in channels):
        return values
    import cv2  # Slow to import, and not needed for the default display of a photo.

    tables = [_scale_values(np.arange(256), limits[channel], np.uint8) for channel in channels]
    if is_whole_image and len(channels) == 3:
        return cv2.LUT(values, np.dstack(tables))
    return np.dstack(
        [cv2.LUT(values[..., channel], table) for channel, table in zip(channels, tables, strict=True)]
    )


def _scale_values(
    values: NDArray[Any], limits: ContrastLimits, dtype: type[np.unsignedinteger[Any]]
) -> NDArray[Any]:
    low, high = limits
    scaled = np.subtract(values, low, dtype=np.float64)
    with np.errstate(over="ignore"):
        scaled /= high - low or 1
    fractions = np.nan_to_num(scaled.clip(0, 1, out=scaled).astype(np.float32), copy=False)
    fractions *= np.iinfo(dtype).max
    return np.asarray(np.rint(fractions, out=fractions), dtype)


def _blend_channels(layers: NDArray[Any], colors: list[Color]) -> NDArray[Any]:
    """Average the channels that contribute to each primary. A clipped sum would hide some of them."""
    blended = np.zeros((*layers.shape[:2], 3), layers.dtype)
    for primary in range(3):
        indices = [index for index, color in enumerate(colors) if color[primary]]
        if len(indices) == 1:
            blended[..., primary] = layers[..., indices[0]]
        elif indices:
            total = np.zeros(layers.shape[:2], np.uint32)
            for index in indices:
                total += layers[..., index]
            blended[..., primary] = total // len(indices)
    return blended


def _convert_to_srgb(colors: NDArray[Any], icc_profile: bytes | None) -> NDArray[Any]:
    # As in image viewers, a profile that is corrupt or does not match the channels is ignored.
    with contextlib.suppress(OSError, RuntimeError, ValueError, ImageCms.PyCMSError):
        if icc_profile and not _is_srgb(icc_profile):
            import imagecodecs

            return imagecodecs.cms_transform(
                np.ascontiguousarray(colors[..., 0] if colors.shape[2] == 1 else colors),
                icc_profile,
                imagecodecs.cms_profile("srgb"),
                colorspace=COLOR_SPACE_BY_CHANNEL_COUNT[colors.shape[2]],
                outcolorspace="rgb",
            )
    if colors.shape[2] == 4:
        max_value = np.iinfo(colors.dtype).max
        black_complement = (max_value - colors[..., 3:]) / np.float32(max_value)
        return np.asarray(np.rint((max_value - colors[..., :3]) * black_complement), colors.dtype)
    return colors


def _is_srgb(icc_profile: bytes) -> bool:
    description = ImageCms.getProfileDescription(ImageCms.ImageCmsProfile(io.BytesIO(icc_profile)))
    return description.startswith("sRGB IEC61966-2") and "linear" not in description.lower()


def _append_alpha(colors: NDArray[Any], alpha: NDArray[Any] | None) -> NDArray[Any]:
    if alpha is None:
        return colors
    layers = [colors, convert_to_unsigned(alpha)]
    if layers[0].dtype != layers[1].dtype:
        layers = [layer * np.uint16(257) if layer.dtype == np.uint8 else layer for layer in layers]
    return np.dstack(layers)
