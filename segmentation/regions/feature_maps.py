"""Per-pixel image features: gradients, and quantized color and texture.

The features do not depend on the regions. They are computed at no more than the resolution at which the
boundary models were trained, so the weights apply to any image size and the cost is bounded.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, UInt8Array
from segmentation.base.concurrency import run_concurrently
from segmentation.image.cielab import convert_to_lab_planes
from segmentation.mode_seeking.plan import REFERENCE_PIXEL_COUNT
from segmentation.numerics.jit import compile_kernel, to_unsigned
from segmentation.numerics.simd import LANE_COUNT, load_vector, store_vector
from segmentation.regions.codebook import Codebook
from segmentation.regions.descriptors import (
    COLOR_BIN_COUNT,
    DESCRIPTOR_LENGTH,
    MEANS_OFFSET,
    TEXTURE_BIN_COUNT,
)
from segmentation.regions.resampling import downsample_image

# All lengths are in feature-map pixels.
GRADIENT_SIGMAS = 0.7, 2.0, 5.0
DISC_RADII = 5, 12
CELL_SIZE = 4
# The weight of a and b relative to L in the color codebook.
CHROMA_WEIGHT = 2.0
# These are feature names in resources/hierarchy_weights.json.
EDGE_FEATURE_NAMES = (
    *(f"{channel}_gradient_sigma_{sigma}" for sigma in GRADIENT_SIGMAS for channel in ("lightness", "ab")),
    "lightness_gradient_local_mean",
    "ab_gradient_local_mean",
    "lightness_gradient_normalized",
    "ab_gradient_normalized",
    "lightness",
    "chroma",
)


@dataclass(frozen=True)
class FeatureMaps:
    """The features of an image, at a resolution of h x w.

    Attributes:
        scale: The factors that convert image x and y to feature-map coordinates.
        edge_features: (len(EDGE_FEATURE_NAMES), h, w) float32 maps that are averaged along boundaries.
        descriptor_channels: (8, h * w) float32 values of the descriptor columns `LIGHTNESS` to `BORDER`.
        color_codebook: The quantized color of each pixel.
        texture_codebook: The quantized texture of each pixel.
    """

    scale: tuple[float, float]
    edge_features: FloatArray
    descriptor_channels: FloatArray
    color_codebook: Codebook
    texture_codebook: Codebook

    @classmethod
    def from_image(cls, image: UInt8Array) -> "FeatureMaps":
        """Compute the features of an image.

        Args:
            image: (H, W, 3) uint8 sRGB.
        """
        resized = _resize_to_reference(image)
        height, width = resized.shape[:2]
        # Every map is written into its final array: page faults would cost more than most of the filters.
        channels = np.empty((8, height, width), np.float32)
        lab, (chroma, texture_energy, x, y, border) = channels[:3], channels[3:]
        lab[:] = convert_to_lab_planes(resized)[:, :, :width]
        cv2.magnitude(lab[1], lab[2], chroma)
        x[:], y[:] = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, np.newaxis]
        border[:] = 1
        border[2:-2, 2:-2] = 0
        edge_features, codebooks = run_concurrently(
            lambda: _compute_edge_features(lab, chroma),
            lambda: run_concurrently(lambda: _fit_colors(lab), lambda: _fit_textures(lab[0], texture_energy)),
        )
        scale = width / image.shape[1], height / image.shape[0]
        return cls(scale, edge_features, channels.reshape(8, -1), *codebooks)

    @property
    def shape(self) -> tuple[int, int]:
        """(h, w) of the maps."""
        return self.edge_features.shape[1], self.edge_features.shape[2]

    def to_flat_indices(self, x: FloatArray | IntArray, y: FloatArray | IntArray) -> IntArray:
        """Convert image coordinates to int32 flat indices into the maps.

        Args:
            x: Non-negative x coordinates, in image pixels.
            y: Non-negative y coordinates, broadcastable with `x`.
        """
        height, width = self.shape
        columns = np.minimum((x * np.float32(self.scale[0])).astype(np.int32), width - 1)
        rows = np.minimum((y * np.float32(self.scale[1])).astype(np.int32), height - 1)
        return rows * np.int32(width) + columns

    def compute_descriptors(self, pixel_indices: IntArray, labels: IntArray, label_count: int) -> FloatArray:
        """Return the (label_count, DESCRIPTOR_LENGTH) float32 mean descriptor of each label's pixels.

        Args:
            pixel_indices: (n,) int32 flat indices into the maps.
            labels: (n,) int32 0-based label of each pixel. Every label must occur at least once.
            label_count: The number of labels.
        """
        colors, textures = self.color_codebook, self.texture_codebook
        codebooks = colors.codes, colors.soft_assignments, textures.codes, textures.soft_assignments
        return _average_descriptors(*codebooks, self.descriptor_channels, pixel_indices, labels, label_count)

    def compute_disc_descriptors(self) -> list[FloatArray]:
        """Return, for each of `DISC_RADII`, the (rows, columns, DESCRIPTOR_LENGTH) means around each cell."""
        rows, columns = (np.arange(side, dtype=np.int32) // CELL_SIZE for side in self.shape)
        row_count, column_count = int(rows[-1]) + 1, int(columns[-1]) + 1
        cell_labels = np.add.outer(rows * column_count, columns).ravel()
        cells = self.compute_descriptors(
            np.arange(cell_labels.size, dtype=np.int32), cell_labels, row_count * column_count
        )
        grid = cells.reshape(row_count, column_count, DESCRIPTOR_LENGTH)
        kernel_sizes = (round(1.6 * radius / CELL_SIZE) | 1 for radius in DISC_RADII)
        kernels = (np.full(size, 1 / size, np.float32) for size in kernel_sizes)
        return [np.asarray(cv2.sepFilter2D(grid, -1, kernel, kernel), np.float32) for kernel in kernels]


def _resize_to_reference(image: UInt8Array) -> UInt8Array:
    height, width = image.shape[:2]
    factor = math.sqrt(height * width / REFERENCE_PIXEL_COUNT)
    if factor <= 1:
        return image
    size = math.ceil(width / factor), math.ceil(height / factor)
    intermediate = downsample_image(image, int(factor / 2)) if factor >= 4 else image
    return np.asarray(cv2.resize(intermediate, size, interpolation=cv2.INTER_AREA), np.uint8)


def _blur_plane(plane: FloatArray, sigma: float, output: FloatArray) -> None:
    kernel_size = 2 * math.ceil(2.5 * sigma) + 1
    cv2.GaussianBlur(plane, (kernel_size, kernel_size), sigma, output)


def _compute_derivatives(plane: FloatArray, dx: FloatArray, dy: FloatArray) -> None:
    """Write the central differences of `plane`, which are 0 across its border, to C-contiguous arrays."""
    np.subtract(plane.ravel()[2:], plane.ravel()[:-2], out=dx.ravel()[1:-1])
    np.subtract(plane[2:], plane[:-2], out=dy[1:-1])
    dx[:, 0] = dx[:, -1] = dy[0] = dy[-1] = 0


def _compute_edge_features(lab: FloatArray, chroma: FloatArray) -> FloatArray:
    """Return the maps in the order of `EDGE_FEATURE_NAMES`."""
    maps = np.empty((len(EDGE_FEATURE_NAMES), *chroma.shape), np.float32)
    gradients, local_means, normalized, colors = np.split(maps, [-6, -4, -2])
    # The maps that are computed last serve as scratch space.
    (blurred, a_gradient), (dx, dy) = normalized, colors
    for sigma, gradient_pair in zip(GRADIENT_SIGMAS, np.split(gradients, len(GRADIENT_SIGMAS)), strict=True):
        for plane, magnitude in zip(lab, (gradient_pair[0], a_gradient, blurred), strict=True):
            _blur_plane(plane, sigma, blurred)
            _compute_derivatives(blurred, dx, dy)
            cv2.magnitude(dx, dy, magnitude)
        cv2.magnitude(a_gradient, blurred, gradient_pair[1])
        gradient_pair *= sigma
    for channel in range(2):
        _blur_plane(gradients[channel], 6, local_means[channel])
        _blur_plane(gradients[2 + channel], 2.5, normalized[channel])
    normalized += 0.1
    np.divide(gradients[2:4], normalized, out=normalized)
    colors[0], colors[1] = lab[0], chroma
    return maps


def _fit_colors(lab: FloatArray) -> Codebook:
    weighted_lab = np.empty_like(lab)
    _blur_plane(lab[0], 0.7, weighted_lab[0])
    np.multiply(lab[1:], CHROMA_WEIGHT, out=weighted_lab[1:])
    return Codebook.fit(weighted_lab.reshape(3, -1), COLOR_BIN_COUNT, min_sigma=1.5)


def _fit_textures(lightness: FloatArray, mean_energy: FloatArray) -> Codebook:
    """Quantize the smoothed log energies of four directional derivatives and a high-pass filter.

    Their mean at each pixel is written to `mean_energy`.
    """
    energies = np.empty((5, *lightness.shape), np.float32)
    dx, dy, diagonal, antidiagonal, high_pass = energies
    smoothed = response = mean_energy
    _blur_plane(lightness, 0.8, smoothed)
    _compute_derivatives(smoothed, dx, dy)
    np.add(dx, dy, out=diagonal)
    np.subtract(dx, dy, out=antidiagonal)
    np.subtract(lightness, smoothed, out=high_pass)
    for energy, gain in zip(energies, (1, 1, 0.7, 0.7, 2), strict=True):
        np.abs(energy, out=response)
        response *= gain
        _blur_plane(response, 2, energy)
        energy += 0.3
        np.log(energy, out=energy)
    energies.mean(axis=0, out=mean_energy)
    return Codebook.fit(energies.reshape(len(energies), -1), TEXTURE_BIN_COUNT, min_sigma=0.1)


@compile_kernel
def _average_descriptors(
    color_codes: IntArray,
    color_histograms: FloatArray,
    texture_codes: IntArray,
    texture_histograms: FloatArray,
    channels: FloatArray,
    pixel_indices: IntArray,
    labels: IntArray,
    label_count: int,
) -> FloatArray:
    sums = np.zeros((label_count, DESCRIPTOR_LENGTH), np.float32)
    counts = np.zeros(label_count, np.float32)
    for sample in range(len(pixel_indices)):
        pixel = to_unsigned(pixel_indices[sample])
        label = to_unsigned(labels[sample])
        counts[label] += 1
        for column in range(0, COLOR_BIN_COUNT, LANE_COUNT):
            index = label, column
            bins = load_vector(color_histograms, (color_codes[pixel], column))
            store_vector(sums, index, load_vector(sums, index) + bins)
        for column in range(0, TEXTURE_BIN_COUNT, LANE_COUNT):
            index = label, COLOR_BIN_COUNT + column
            bins = load_vector(texture_histograms, (texture_codes[pixel], column))
            store_vector(sums, index, load_vector(sums, index) + bins)
        for channel in range(len(channels)):
            sums[label, MEANS_OFFSET + channel] += channels[channel, pixel]
    for label in range(label_count):
        for column in range(0, DESCRIPTOR_LENGTH, LANE_COUNT):
            store_vector(sums, (label, column), load_vector(sums, (label, column)) / counts[label])
    return sums
