"""Multiscale color, edge and texture features of the pixels of an image.

Every feature is proportional to the image's values, so scaling a feature vector simulates another exposure.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, Mask
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.geometry.mask_patch import Box
from segmentation.image.image_data import ColorModel, ImageData
from segmentation.numerics.jit import compile_kernel, to_unsigned

# Changing a feature invalidates saved classifiers, and so needs a new version of their file format.
LEVEL_COUNT = 4
# Standard deviations of Gaussians, in pixels of a pyramid level.
FINE_SIGMA = 0.7
LEVEL_SIGMA = 1.4
TEXTURE_SIGMA = 2.0
# The radii of the level and texture filters together. With it, features do not depend on the tiling.
TILE_MARGIN = 11
# Up to this many independent channels each get edge and texture features. With more, only their mean does.
MAX_DETAILED_CHANNEL_COUNT = 4
MAX_CHANNEL_COUNT = 256
MEDIAN_SAMPLE_COUNT = 65_536
# Rows: intensity, red minus green, and yellow minus blue.
OPPONENT_COLORS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)


@dataclass(frozen=True)
class ChannelLayout:
    """The channels of an image, which determine its features.

    Features are computed on planes, which are linear combinations of the channels. The features of a gray
    image are the leading features of the same image in RGB, and the others are 0.

    Attributes:
        channel_count: The number of channels, without alpha.
        is_rgb: Whether the channels are exactly red, green and blue.
    """

    channel_count: int
    is_rgb: bool

    @classmethod
    def from_image(cls, image: ImageData) -> "ChannelLayout":
        """Return the layout of an image.

        Args:
            image: It has at most `MAX_CHANNEL_COUNT` channels.
        """
        if image.channel_count > MAX_CHANNEL_COUNT:
            raise InputError(f"at most {MAX_CHANNEL_COUNT} channels are supported, got {image.channel_count}")
        return cls(image.channel_count, image.channel_count == 3 and image.color_model is ColorModel.RGB)

    def is_compatible(self, other: "ChannelLayout") -> bool:
        """Return whether one classifier serves both: the channel counts are equal, or they are gray and RGB.

        Args:
            other: The layout of another image.
        """
        return self.channel_count == other.channel_count or {self, other} == {GRAY_LAYOUT, RGB_LAYOUT}

    def get_plane_weights(self, channel_count: int) -> FloatArray:
        """Return (planes, channel_count) float32: the weight of each channel in each plane.

        Args:
            channel_count: That of an image with a compatible layout.
        """
        mean = np.full((1, channel_count), 1 / channel_count, np.float32)
        if self.is_rgb:
            return OPPONENT_COLORS if channel_count == 3 else np.eye(3, 1, dtype=np.float32)
        if self.channel_count == 1:
            return mean
        identity = np.eye(channel_count, dtype=np.float32)
        return identity if channel_count <= MAX_DETAILED_CHANNEL_COUNT else np.vstack([mean, identity])

    @property
    def detailed_plane_count(self) -> int:
        """The number of leading planes that have edge and texture features."""
        return 1 if self.is_rgb or self.channel_count > MAX_DETAILED_CHANNEL_COUNT else self.channel_count

    @property
    def feature_levels(self) -> list[int]:
        """The pyramid level of each feature. The features of the other planes count one level higher."""
        detailed = [0] * 6 + [level for level in range(LEVEL_COUNT) for _ in range(5)]
        return self._repeat_for_planes(detailed, [0, 0, *range(1, LEVEL_COUNT + 1)])

    @property
    def context_indices(self) -> list[int]:
        """The features that describe a pixel's surroundings, as opposed to its own value."""
        is_context = self._repeat_for_planes(
            [0] * 3 + [1] * (3 + 5 * LEVEL_COUNT), [0, 0] + [1] * LEVEL_COUNT
        )
        return [index for index, flag in enumerate(is_context) if flag]

    def _repeat_for_planes(self, detailed: list[int], plain: list[int]) -> list[int]:
        plain_count = len(self.get_plane_weights(self.channel_count)) - self.detailed_plane_count
        return detailed * self.detailed_plane_count + plain * plain_count


GRAY_LAYOUT = ChannelLayout(1, is_rgb=False)
RGB_LAYOUT = ChannelLayout(3, is_rgb=True)


class ImageFeatures:
    """Computes features tile by tile. Only the coarse pyramid levels are stored. Threads may share it.

    Args:
        image: Missing values count as the median of their channel.
        layout: The features to compute. It must be compatible with that of `image`.
        monitor: Can cancel.

    Attributes:
        tiles: Disjoint boxes that cover the image.
    """

    def __init__(self, image: ImageData, layout: ChannelLayout, monitor: Monitor = NULL_MONITOR) -> None:
        if not layout.is_compatible(ChannelLayout.from_image(image)):
            raise InputError(
                f"the classifier needs a channel count of {layout.channel_count}, got {image.channel_count}"
            )
        self.image = image
        self.layout = layout
        self.bounds = Box.from_shape(image.values.shape)
        self._feature_count = len(layout.feature_levels)
        size = 256 if self._feature_count <= 128 else 64  # A multiple of the coarsest level's pixel size.
        self.tiles = [
            Box(left, top, left + size, top + size).intersect_box(self.bounds)
            for top in range(0, self.bounds.bottom, size)
            for left in range(0, self.bounds.right, size)
        ]
        self._plane_weights = layout.get_plane_weights(image.channel_count) / np.float32(image.full_scale)
        self._fill_values, self._medians = self._compute_medians()
        self._coarse_features = self._compute_coarse_features(monitor)

    def get_missing_mask(self) -> Mask | None:
        """Return (H, W) bool, true where no channel has a value; or None if the image lacks no value."""
        return None if self.image.no_data is None else np.asarray(self.image.no_data.all(axis=2))

    def compute_tile(self, tile: Box) -> FloatArray:
        """Return the (h, features, w) float32 features of a tile, in the order of `feature_levels`.

        Args:
            tile: One of `tiles`.
        """
        window = tile.add_margin(TILE_MARGIN).intersect_box(self.bounds)
        crop = tile.translate_by(-window.left, -window.top).slices
        # With rows outermost, the features of a pixel are close in memory.
        features = np.empty((tile.shape[0], self._feature_count, tile.shape[1]), np.float32)
        index = 0
        for plane_index, plane in enumerate(self._read_planes(window)):
            is_detailed = plane_index < self.layout.detailed_plane_count
            smoothed = _blur_plane(plane, FINE_SIGMA)
            fine_index, median = index, self._medians[plane_index]
            maps = [smoothed, smoothed - median]
            if is_detailed:
                maps += [plane - median, *compute_derivatives(smoothed)]
            blurred, *details = _compute_level_features(plane, is_detailed)
            for item in (*maps, blurred - smoothed, *details):
                features[:, index] = item[crop]
                index += 1
            for level, coarse_maps in enumerate(self._coarse_features[plane_index], 1):
                _upsample_maps(coarse_maps, 2**level, tile.left, tile.top, features, index, fine_index)
                index += len(coarse_maps)
        return features

    def _compute_medians(self) -> tuple[FloatArray, FloatArray]:
        """Return the median of the valid values of each channel, and that of each plane."""
        step = max(1, round((self.bounds.area / MEDIAN_SAMPLE_COUNT) ** 0.5))
        values = self.image.values[::step, ::step].reshape(-1, self.image.channel_count)
        is_valid = np.ones(values.shape, bool)
        if self.image.no_data is not None:
            is_valid = ~self.image.no_data[::step, ::step].reshape(values.shape)
        channels = (channel[mask] for channel, mask in zip(values.T, is_valid.T, strict=True))
        fill_values = np.array([np.median(item) if len(item) else 0 for item in channels], np.float32)
        filled = np.where(is_valid, values, fill_values).astype(np.float32)
        return fill_values, np.median(np.einsum("pc,nc->pn", self._plane_weights, filled), axis=1)

    def _read_planes(self, box: Box) -> FloatArray:
        """Return (planes, h, w) float32."""
        values = self.image.values[box.slices]
        if self.image.no_data is not None:
            values = np.where(self.image.no_data[box.slices], self._fill_values, values)
        channels = np.ascontiguousarray(np.moveaxis(values, 2, 0), np.float32)
        return np.asarray(np.einsum("pc,chw->phw", self._plane_weights, channels))

    def _compute_coarse_features(self, monitor: Monitor) -> list[list[FloatArray]]:
        """Return the (maps, h, w) features by plane, and by level from 1."""
        halved = np.empty((len(self._plane_weights), *self.bounds.to_cells(2).shape), np.float32)
        for tile in self.tiles:
            monitor.check_cancelled()
            for output, plane in zip(halved, self._read_planes(tile), strict=True):
                output[tile.to_cells(2).slices] = _halve_plane(plane)
        coarse_features = []
        for index, plane in enumerate(halved):
            levels = []
            for _ in range(1, LEVEL_COUNT):
                monitor.check_cancelled()
                levels.append(
                    np.stack(_compute_level_features(plane, index < self.layout.detailed_plane_count))
                )
                plane = _halve_plane(plane)
            coarse_features.append(levels)
        return coarse_features


def _blur_plane(plane: FloatArray, sigma: float) -> FloatArray:
    size = 2 * int(3 * sigma + 0.5) + 1
    return np.asarray(cv2.GaussianBlur(plane, (size, size), sigma, borderType=cv2.BORDER_REFLECT), np.float32)


def _halve_plane(plane: FloatArray) -> FloatArray:
    height, width = plane.shape
    if height % 2 or width % 2:
        plane = np.pad(plane, [(0, height % 2), (0, width % 2)], "edge")
    return np.asarray(cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.float32)


def _compute_level_features(plane: FloatArray, is_detailed: bool) -> list[FloatArray]:
    """Return the smoothed plane and, if `is_detailed`, its derivatives and the mean absolute residual."""
    smoothed = _blur_plane(plane, LEVEL_SIGMA)
    if not is_detailed:
        return [smoothed]
    return [smoothed, *compute_derivatives(smoothed), _blur_plane(np.abs(plane - smoothed), TEXTURE_SIGMA)]


def compute_derivatives(plane: FloatArray) -> FloatArray:
    """Return (3, h, w) float32: the gradient magnitude, and the larger and smaller Hessian eigenvalue.

    Args:
        plane: (h, w) float32. Its border is replicated for the central differences.
    """
    derivatives = np.empty((3, *plane.shape), np.float32)
    _write_derivatives(np.asarray(cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_REPLICATE)), derivatives)
    return derivatives


@compile_kernel
def _upsample_maps(
    maps: FloatArray,
    factor: int,
    left: int,
    top: int,
    features: FloatArray,
    first_index: int,
    fine_index: int,
) -> None:
    """Interpolate maps bilinearly into a tile's features. The first is relative to `fine_index`."""
    height, _, width = features.shape
    x = np.maximum((np.arange(left, left + width) + 0.5) / factor - 0.5, 0)
    columns = x.astype(np.uint32)
    next_columns = np.minimum(columns + 1, maps.shape[2] - 1).astype(np.uint32)
    weights = (x - columns).astype(np.float32)
    first_row = max(top // factor - 1, 0)
    stretched = np.empty((len(maps), height // factor + 4, width), np.float32)
    for index in range(len(maps)):
        for row in range(stretched.shape[1]):
            source, target = maps[index, min(first_row + row, maps.shape[1] - 1)], stretched[index, row]
            for column in range(width):
                value = source[columns[column]]
                target[column] = value + weights[column] * (source[next_columns[column]] - value)
    for y in range(height):
        position = max((top + y + 0.5) / factor - 0.5, 0) - first_row
        row = to_unsigned(position)
        weight = np.float32(position - row)
        for index in range(len(maps)):
            above, below = stretched[index, row], stretched[index, row + 1]
            target = features[y, first_index + index]
            for column in range(width):
                target[column] = above[column] + weight * (below[column] - above[column])
        target, fine = features[y, first_index], features[y, fine_index]
        for column in range(width):
            target[column] -= fine[column]


@compile_kernel
def _write_derivatives(padded: FloatArray, derivatives: FloatArray) -> None:
    half = np.float32(0.5)
    for y in range(derivatives.shape[1]):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        gradient, larger, smaller = derivatives[0, y], derivatives[1, y], derivatives[2, y]
        for x in range(len(gradient)):
            dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            gradient[x] = half * np.sqrt(dx * dx + dy * dy)
        for x in range(len(gradient)):
            center = row[x + 1] + row[x + 1]
            dxx, dyy = row[x + 2] + row[x] - center, below[x + 1] + above[x + 1] - center
            twice_dxy = half * (below[x + 2] + above[x] - above[x + 2] - below[x])
            root = np.sqrt((dxx - dyy) * (dxx - dyy) + twice_dxy * twice_dxy)
            larger[x] = half * (dxx + dyy + root)
            smaller[x] = half * (dxx + dyy - root)
