"""The feature space of mode seeking: (L, a, b) / color_bandwidth and (x, y) / spatial_bandwidth."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.image.cielab import ColorVectors, convert_to_lab_planes
from segmentation.numerics.jit import compile_inline
from segmentation.numerics.simd import SimdVector, broadcast_scalar, compute_exp2, round_down, select_lanes

# The Lab value of the padding. Its kernel weight for any real color is zero, so windows need no clipping.
PADDING_VALUE = 1e7


@dataclass(frozen=True)
class PixelFeatures:
    """The color features of an image, padded for kernels that read a window around each pixel.

    Attributes:
        planes: (3, H, padded width) float32 Lab divided by the color bandwidth.
        width: The image width, in pixels.
        margin: Padding on each side, in pixels. Column x is stored at `margin + x`.
    """

    planes: FloatArray
    width: int
    margin: int

    @classmethod
    def from_image(cls, image: NDArray[Any], color_bandwidth: float, margin: int = 0) -> "PixelFeatures":
        """Convert an image to features.

        Args:
            image: (H, W, 3) uint8 or uint16 sRGB.
            color_bandwidth: The color bandwidth, in Lab units.
            margin: Padding on each side, in pixels.
        """
        planes = convert_to_lab_planes(image, margin=margin, padding_value=PADDING_VALUE)
        planes /= color_bandwidth
        return cls(planes, image.shape[1], margin)

    @property
    def height(self) -> int:
        """The image height, in pixels."""
        return int(self.planes.shape[1])

    @property
    def colors(self) -> FloatArray:
        """A (3, H, W) view of `planes` without the padding."""
        return self.planes[:, :, self.margin : self.margin + self.width]


@dataclass(frozen=True)
class Basins:
    """The basins of attraction that a mode-seeking method found.

    Attributes:
        roots: (H, W) int32. For each pixel, the flat index of the pixel that represents its basin.
        mode_colors: (3, H, W) Lab in color bandwidths. At a root, the color of the basin's mode.
        density: (H, W) the method's density estimate at each pixel.
    """

    roots: IntArray
    mode_colors: FloatArray
    density: FloatArray

    def get_mode_colors(self, roots: IntArray) -> FloatArray:
        """Return the (3, n) Lab colors of some basins' modes, in color bandwidths.

        Args:
            roots: (n,) flat pixel indices that occur in `self.roots`.
        """
        rows, columns = np.divmod(roots, self.roots.shape[1])
        return np.stack([plane[rows, columns] for plane in self.mode_colors])


def compute_window_radius(spatial_bandwidth: float, image: NDArray[Any]) -> int:
    """Return the radius of a Gaussian window in pixels: three bandwidths, limited to the image size.

    Args:
        spatial_bandwidth: The standard deviation of the Gaussian, in pixels.
        image: An (H, W, ...) array. Only its shape is used.
    """
    return min(math.ceil(3 * spatial_bandwidth), int(max(image.shape[:2])) - 1)


@compile_inline
def add_squared_distance(initial: SimdVector, first: ColorVectors, second: ColorVectors) -> SimdVector:
    """Return `initial` plus the squared Euclidean distance between two colors, in each lane.

    Args:
        initial: A float32 vector, such as the squared spatial distance.
        first: L, a and b vectors.
        second: L, a and b vectors in the same unit.
    """
    lightness, a, b = first[0] - second[0], first[1] - second[1], first[2] - second[2]
    distance: SimdVector = initial + lightness * lightness + a * a + b * b
    return distance


@compile_inline
def broadcast_color(lightness: float, a: float, b: float) -> ColorVectors:
    """Return vectors that have the same color in every lane.

    Args:
        lightness: The L channel.
        a: The a channel.
        b: The b channel.
    """
    return broadcast_scalar(lightness), broadcast_scalar(a), broadcast_scalar(b)


@compile_inline
def compute_gaussian(squared_distance: SimdVector) -> SimdVector:
    """Return exp(-squared_distance / 2), with a relative error below 1e-5.

    Args:
        squared_distance: A float32 vector, in squared bandwidths. Values above 110 are clamped.
    """
    # Clamping prevents products of the result from becoming subnormal numbers, which are very slow.
    exponent = select_lanes(squared_distance < 110, squared_distance, 110) * (-0.5 / math.log(2))
    integer_part = round_down(exponent)
    fraction = exponent - integer_part
    polynomial = 1 + fraction * (
        0.69304485 + fraction * (0.24128020 + fraction * (0.05224247 + fraction * 0.01342668))
    )
    return polynomial * compute_exp2(integer_part)
