"""Automatic contrast limits and histograms of the channels of an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segmentation.image.image_data import ImageData, unpremultiply_alpha

# Values that span less than this fraction of their nominal range (14 of 16 bits) are stretched.
MIN_RANGE_FRACTION = 0.26
# The percentage of values clipped at each end by the stretch, so that hot pixels do not determine it.
SATURATED_PERCENT = 0.1
# The channels of a color image share their limits, which preserves hues. Many programs tag any three
# channels as RGB, so the channels get separate limits if their spans differ by more than this factor.
MAX_COLOR_SPAN_RATIO = 6
# Larger images are subsampled to between a quarter of this number of values and this number.
MAX_SAMPLE_SIZE = 2000**2
HISTOGRAM_BIN_COUNT = 256

ContrastLimits = tuple[float, float]
"""The stored values that are displayed as black and as full brightness."""


@dataclass(frozen=True)
class Histogram:
    """The distribution of the valid values of some channels.

    Attributes:
        edges: (N + 1,) increasing bin edges, in stored values.
        counts: (N,) numbers of sampled values.
        stretch_limits: The result of `compute_percentile_limits`.
    """

    edges: NDArray[np.float64]
    counts: NDArray[np.intp]
    stretch_limits: ContrastLimits

    @property
    def value_range(self) -> ContrastLimits:
        """The first and the last edge."""
        return float(self.edges[0]), float(self.edges[-1])


def compute_histogram(image: ImageData, channels: Sequence[int]) -> Histogram:
    """Return a histogram over 0..255 for 8-bit values, and otherwise over the values that occur.

    Args:
        image: The stored values. No-data values are left out.
        channels: The indices of the channels to pool, from 0.
    """
    sample = np.concatenate([sample_channel(image, channel) for channel in channels])
    low, high = (sample.min(), sample.max()) if sample.size and image.values.dtype != np.uint8 else (0, 255)
    if image.values.dtype.kind == "f":
        bin_width = (high - low or abs(low) or 1) / HISTOGRAM_BIN_COUNT
    else:  # With a fractional width, some bins would hold more integers than others.
        bin_width = np.ceil((high - low + 1) / HISTOGRAM_BIN_COUNT)
    counts = np.bincount(
        ((sample - low) / bin_width).astype(np.intp), minlength=int((high - low) / bin_width) + 1
    )
    edges = low + bin_width * np.arange(len(counts) + 1, dtype=np.float64)
    return Histogram(edges, counts, compute_percentile_limits(sample))


def estimate_limits(images: Sequence[ImageData]) -> list[ContrastLimits]:
    """Return the default contrast limits of each channel. No-data values are left out.

    Args:
        images: One image, or several with equal dtype and channels that are to share their limits.
    """
    image = images[0]
    color_count = image.color_channel_count
    nominal_limits = 0.0, float(image.full_scale)
    if image.is_ordinary:
        return [nominal_limits] * image.channel_count
    images = [unpremultiply_alpha(image) for image in images]
    samples = [
        np.concatenate([sample_channel(image, channel) for image in images])
        for channel in range(image.channel_count)
    ]
    limits = [_choose_limits(sample, image) for sample in samples[color_count:]]
    color_samples = samples[:color_count]
    if not color_samples or image.values.dtype == np.uint8:
        return [nominal_limits] * color_count + limits
    spans = [high - low for low, high in map(compute_percentile_limits, color_samples) if high > low]
    if spans and max(spans) > MAX_COLOR_SPAN_RATIO * min(spans) and not image.icc_profile:
        return [_choose_limits(sample, image) for sample in color_samples] + limits
    return [_choose_limits(np.concatenate(color_samples), image)] * color_count + limits


def sample_channel(image: ImageData, channel: int) -> NDArray[np.float64]:
    """Return the valid values of a channel on a regular grid, as a 1-D array.

    Args:
        image: The image to sample.
        channel: The channel index, from 0.
    """
    stride = 1 + int((image.values.size / MAX_SAMPLE_SIZE) ** 0.5)
    grid = np.s_[::stride, ::stride, channel]
    sample = image.values[grid] if image.no_data is None else image.values[grid][~image.no_data[grid]]
    return sample.astype(np.float64).ravel()


def compute_percentile_limits(sample: NDArray[np.float64]) -> ContrastLimits:
    """Return the limits that saturate `SATURATED_PERCENT` of the values at each end.

    Args:
        sample: 1-D finite values. If it is empty, the limits are 0 and 1.
    """
    if sample.size == 0:
        return 0.0, 1.0
    low, high = np.percentile(sample, [SATURATED_PERCENT, 100 - SATURATED_PERCENT])
    return (float(low), float(high)) if low < high else (float(sample.min()), float(sample.max()))


def _choose_limits(sample: NDArray[np.float64], image: ImageData) -> ContrastLimits:
    """Return the nominal range, or percentiles if the values exceed it or use little of it."""
    low, high = compute_percentile_limits(sample)
    full_scale = image.full_scale
    if low >= 0 and high <= full_scale * 1.01 and image.values.dtype.kind != "i":
        if high == low or high - low >= MIN_RANGE_FRACTION * full_scale:
            return 0.0, float(full_scale)
        scaled_to_255 = sample * (255 / full_scale)
        if full_scale != 255 and np.allclose(scaled_to_255, np.rint(scaled_to_255), rtol=0, atol=1e-4):
            return 0.0, float(full_scale)  # 8-bit data in a wider dtype looks like the 8-bit original.
    return low, high
