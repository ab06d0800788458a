"""Resolution of automatic settings: the bandwidths, the minimum region size and the downsampling factor."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import FloatArray, UInt8Array
from segmentation.base.parameters import SegmentationMethod, SegmentationSettings
from segmentation.image.cielab import convert_colors_to_lab

# The lengths and areas below apply to an image of this size, 481 x 321.
REFERENCE_PIXEL_COUNT = 154_401
# Default lengths scale with the pixel count to this power. At 0.5 the region count would not depend on
# the image size; a lower exponent gives large images more regions, and takes longer.
SCALE_EXPONENT = 0.42
DEFAULT_MIN_SIZE = 12
# The default `min_size` limits an image to this many regions, at any spatial bandwidth.
MAX_REGION_COUNT = 200_000
# In Lab units. A uniform image needs a nonzero bandwidth, and a highly textured one must keep its edges.
CONTRAST_LIMITS = 1.0, 6.0

LabConverter = Callable[[UInt8Array], FloatArray]


@dataclass(frozen=True)
class MethodDefaults:
    """The default bandwidths of one method, and the limits that determine its downsampling factor.

    Attributes:
        spatial_bandwidth: The default at the reference size, in pixels.
        color_bandwidth_ratio: The default color bandwidth divided by the median local contrast.
        min_spatial_bandwidth: The lowest value that gives good regions, in downsampled pixels.
        max_spatial_bandwidth: The highest value that runs without downsampling at the reference size.
    """

    spatial_bandwidth: float
    color_bandwidth_ratio: float
    min_spatial_bandwidth: float
    max_spatial_bandwidth: float


METHOD_DEFAULTS = {
    SegmentationMethod.QUICKSHIFT: MethodDefaults(
        2.0, 1.5, min_spatial_bandwidth=1.5, max_spatial_bandwidth=6.0
    ),
    SegmentationMethod.MEANSHIFT: MethodDefaults(
        5.0, 1.1, min_spatial_bandwidth=3.0, max_spatial_bandwidth=7.5
    ),
    SegmentationMethod.MEDOIDSHIFT: MethodDefaults(
        4.0, 1.0, min_spatial_bandwidth=1.5, max_spatial_bandwidth=3.0
    ),
}


@dataclass(frozen=True)
class SegmentationPlan:
    """The parameter values that a segmentation runs with.

    Attributes:
        color_bandwidth: In Lab units.
        spatial_bandwidth: In full-resolution pixels.
        min_size: The minimum region area, in full-resolution pixels.
        downsampling_factor: Mode seeking runs on an image whose sides are this many times shorter.
    """

    color_bandwidth: float
    spatial_bandwidth: float
    min_size: int
    downsampling_factor: int


def create_plan(
    image: UInt8Array, settings: SegmentationSettings, convert_to_lab: LabConverter = convert_colors_to_lab
) -> SegmentationPlan:
    """Return the parameter values for an image.

    Args:
        image: (H, W, 3) uint8 sRGB.
        settings: The requested options. Values that are None are derived from `image`.
        convert_to_lab: Maps (n, 3) uint8 sRGB colors to Lab.
    """
    defaults = METHOD_DEFAULTS[settings.method]
    pixel_count = image.shape[0] * image.shape[1]
    scale = (pixel_count / REFERENCE_PIXEL_COUNT) ** SCALE_EXPONENT
    color_bandwidth = settings.color_bandwidth
    if color_bandwidth is None:
        color_bandwidth = round(
            defaults.color_bandwidth_ratio * _estimate_contrast(image, scale, convert_to_lab), 1
        )
    spatial_bandwidth = settings.spatial_bandwidth
    if spatial_bandwidth is None:
        spatial_bandwidth = round(max(defaults.spatial_bandwidth * scale, defaults.min_spatial_bandwidth), 1)
    min_size = settings.min_size
    if min_size is None:
        min_size = math.ceil(
            DEFAULT_MIN_SIZE * min(scale, spatial_bandwidth / defaults.spatial_bandwidth) ** 2
        )
        min_size = max(min_size, pixel_count // MAX_REGION_COUNT)
    factor = 1 if settings.exact else _compute_downsampling_factor(pixel_count, spatial_bandwidth, defaults)
    return SegmentationPlan(float(color_bandwidth), float(spatial_bandwidth), int(min_size), factor)


def _estimate_contrast(image: UInt8Array, scale: float, convert_to_lab: LabConverter) -> float:
    """Return the median Lab distance between pixels `scale` apart, sampled on a grid of about 64 x 64."""
    height, width = image.shape[:2]
    rows, columns = (np.arange(0, side, max(side // 64, 1)) for side in (height, width))
    offset = max(round(scale), 1)
    samples = image[np.ix_(rows, columns)]
    neighbors = image[np.ix_(np.minimum(rows + offset, height - 1), np.minimum(columns + offset, width - 1))]
    differences = convert_to_lab(samples.reshape(-1, 3)) - convert_to_lab(neighbors.reshape(-1, 3))
    return float(np.clip(np.median(np.linalg.norm(differences, axis=1)), *CONTRAST_LIMITS))


def _compute_downsampling_factor(pixel_count: int, spatial_bandwidth: float, defaults: MethodDefaults) -> int:
    """Return the lowest factor that costs no more than `max_spatial_bandwidth` at the reference size.

    Downsampling by r divides both the pixel count and the window area by r^2, and so the cost by r^4.
    """
    size_ratio = max(pixel_count / REFERENCE_PIXEL_COUNT, 1)
    cost_ratio = (spatial_bandwidth / defaults.max_spatial_bandwidth) ** 2 * size_ratio
    required_factor = math.ceil(cost_ratio**0.25)
    return max(min(required_factor, int(spatial_bandwidth / defaults.min_spatial_bandwidth)), 1)
