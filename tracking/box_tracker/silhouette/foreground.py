"""The back-projection that look-alikes share, without static clutter, and its connected components.

The maps are downscaled by an integer stride. In map coordinates, integers are pixel centers.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray, Mask, UInt8Array
from segmentation.geometry.mask_patch import Box
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned

# Only the tiles near a target are computed, so the cost does not depend on the frame size. In map pixels.
TILE_SIDE = 16
# Opacity within this margin of 0 or 1 is noise, and is clipped.
OPACITY_MARGIN = 0.1
MIN_COMPONENT_OPACITY = 0.12
# Over this range of background scores, a pixel's weight falls from 1 to 0: a target is invisible there.
CLUTTER_SCORE_RANGE = 0.5, 0.75
# Learning rates of the background score. It rises slowly, so that a moving object leaves no trace.
BACKGROUND_RISE_RATE = 0.04
BACKGROUND_FALL_RATE = 0.3
# A median opacity in this range is a change of exposure. Less is noise, and more hides the targets.
EXPOSURE_SHIFT_RANGE = 0.06, 0.6


class ColorContrast(NamedTuple):
    """The two colors between which a pixel's score falls from 1 to 0.

    Attributes:
        target: (3,) RGB, from 0 to 255.
        background: (3,) RGB, from 0 to 255.
    """

    target: Float64Array
    background: Float64Array

    @property
    def distance(self) -> float:
        """Euclidean distance between the colors, in 8-bit levels."""
        return float(np.linalg.norm(self.target - self.background))

    def compute_scores(self, frame: UInt8Array, stride: int) -> FloatArray:
        """Return the (H // stride, W // stride) similarity to the target color, from 0 to 1.

        Args:
            frame: (H, W, 3) uint8 RGB.
            stride: Frame pixels per map pixel.
        """
        scores = np.empty((frame.shape[0] // stride, frame.shape[1] // stride), np.float32)
        self.write_scores(frame, stride, np.array([(0, 0, *scores.shape)], np.int64), scores)
        return scores

    def write_scores(self, frame: UInt8Array, stride: int, spans: IntArray, scores: FloatArray) -> None:
        """Compute parts of the result of `compute_scores`.

        Args:
            frame: (H, W, 3) uint8 RGB.
            stride: Frame pixels per map pixel.
            spans: (M, 4) int64 top, left, bottom and right of each part, in map pixels.
            scores: (H // stride, W // stride) float32 output.
        """
        # Any other layout would make Numba compile a second version of the kernel.
        pixels = np.ascontiguousarray(frame).view()
        pixels.flags.writeable = False
        target, background = np.array(self, np.float32)
        _score_spans(pixels, stride, target, background, spans, scores)


@dataclass(frozen=True)
class Components:
    """Opacity-weighted moments of C connected components. Row 0 stands for the background.

    Attributes:
        sums: (C + 1, 8) sums of opacity times 1, x, y, xx, xy and yy, then the number of adjacencies to
            pixels that cannot be observed, and the number of pixels.
    """

    sums: Float64Array

    @classmethod
    def from_opacity(cls, opacity: FloatArray, threshold: float) -> tuple["Components", IntArray]:
        """Return the 8-connected components of a whole map, and its (H, W) int32 component indices.

        Args:
            opacity: (H, W) float32, from 0 to 1.
            threshold: Minimum opacity of a component's pixels.
        """
        labels = np.zeros(opacity.shape, np.int32)
        spans = np.array([(0, 0, *opacity.shape)], np.int64)
        weights = np.ones_like(opacity)
        return cls(_label_components(opacity, weights, threshold, spans, labels)), labels

    @property
    def masses(self) -> Float64Array:
        """(C + 1,) sums of opacity, in map pixels."""
        return self.sums[:, 0]

    @property
    def areas(self) -> Float64Array:
        """(C + 1,) pixel counts."""
        return self.sums[:, 7]

    @cached_property
    def centers(self) -> Float64Array:
        """(C + 1, 2) centroid x and y."""
        return np.asarray(self.sums[:, 1:3] / np.maximum(self.sums[:, :1], 1e-9))

    @cached_property
    def axes(self) -> Float64Array:
        """(C + 1, 3) length, width and angle (radians) of the ellipses with the same second moments."""
        x, y = self.centers.T
        xx, xy, yy = self.sums[:, 3:6].T / np.maximum(self.masses, 1e-9) - [x * x, x * y, y * y]
        # A pixel has a variance of 1 / 12.
        mean_variance = (xx + yy) / 2 + 1 / 12
        deviation = np.hypot((xx - yy) / 2, xy)
        length, width = 4 * np.sqrt(
            np.maximum([mean_variance + deviation, mean_variance - deviation], 1 / 12)
        )
        return np.column_stack([length, width, np.arctan2(2 * xy, xx - yy) / 2])

    @cached_property
    def is_truncated(self) -> Mask:
        """(C + 1,) bool: whether a component touches the frame's edge or static clutter."""
        return np.asarray(self.sums[:, 6] > 0)


class ForegroundModel:
    """The opacity of the targets in each pixel, relative to a running background.

    Args:
        contrast: The colors of the targets and of the background.
        stride: Frame pixels per map pixel.
        background_scores: (H, W) float32 color scores of the scene without targets.

    Attributes:
        opacity: (H, W) float32 from 0 to 1. It is 0 outside the computed tiles.
        weights: (H, W) float32 from 0 to 1: how well each pixel can be observed.
        labels: (H, W) int32 index into `components`.
        components: The connected components of `opacity`.
    """

    def __init__(self, contrast: ColorContrast, stride: int, background_scores: FloatArray) -> None:
        self.contrast = contrast
        self.stride = stride
        self._background_scores = background_scores
        self._scores = np.zeros(background_scores.shape, np.float32)
        self.opacity = np.zeros(background_scores.shape, np.float32)
        self.weights = np.zeros(background_scores.shape, np.float32)
        self.labels = np.zeros(background_scores.shape, np.int32)
        self.components = Components(np.zeros((1, 8)))
        self._spans: IntArray = np.zeros((0, 4), np.int64)

    def clip_bounds(self, bounds: Box) -> Box:
        """Return the part of `bounds` that is inside the maps.

        Args:
            bounds: In map pixels.
        """
        return bounds.intersect_box(Box.from_shape(self.labels.shape))

    def segment_frame(self, frame: UInt8Array, regions: Float64Array) -> None:
        """Recompute all attributes.

        Args:
            frame: (H * stride, W * stride, 3) uint8 RGB, up to a remainder.
            regions: (N, 3) center x, center y and half side of the squares to cover, in map pixels.
        """
        for top, left, bottom, right in self._spans.tolist():
            for values in self.opacity, self.weights, self.labels:
                values[top:bottom, left:right] = 0
        self._spans = _cover_regions(regions, self.opacity.shape)
        self.contrast.write_scores(frame, self.stride, self._spans, self._scores)
        self._compensate_exposure()
        _compute_opacity(self._spans, self._scores, self._background_scores, self.opacity, self.weights)
        self.components = Components(
            _label_components(self.opacity, self.weights, MIN_COMPONENT_OPACITY, self._spans, self.labels)
        )

    def update_background(self, is_occupied: Mask) -> None:
        """Blend the last frame into the background.

        Args:
            is_occupied: (C + 1,) bool: the components that belong to a tracked body, which are left out.
        """
        _blend_background(self._spans, self._scores, self.labels, is_occupied, self._background_scores)

    def clear_background(self, region: tuple[slice, slice], background_scores: FloatArray) -> None:
        """Lower the background scores, to restore a target that had been learned as clutter.

        Args:
            region: Rows and columns of the map.
            background_scores: Upper bound on the scores in `region`.
        """
        np.minimum(self._background_scores[region], background_scores, out=self._background_scores[region])

    def _compensate_exposure(self) -> None:
        """Raise the whole background at once if most of the frame has moved toward the target color."""
        samples = [(top, slice(left, right, TILE_SIDE // 2)) for top, left, _, right in self._spans.tolist()]
        if not samples:
            return
        scores, background = (
            np.concatenate([values[index] for index in samples])
            for values in (self._scores, self._background_scores)
        )
        shift = np.median((scores - background) / np.maximum(1 - background, 0.1))
        if EXPOSURE_SHIFT_RANGE[0] < shift < EXPOSURE_SHIFT_RANGE[1]:
            self._background_scores += np.float32(shift) * (1 - self._background_scores)


def _cover_regions(regions: Float64Array, shape: tuple[int, ...]) -> IntArray:
    """Return (M, 4) top, left, bottom and right of disjoint runs of tiles that cover the squares."""
    # A column of padding on each side ends every run.
    is_active = np.zeros((-(-shape[0] // TILE_SIDE), -(-shape[1] // TILE_SIDE) + 2), np.int8)
    for x, y, radius in (regions / TILE_SIDE).tolist():
        rows = slice(max(int(y - radius), 0), max(int(y + radius) + 1, 0))
        is_active[:, 1:-1][rows, max(int(x - radius), 0) : max(int(x + radius) + 1, 0)] = 1
    run_rows, columns = np.nonzero(np.diff(is_active))
    tile_bounds = np.column_stack([run_rows[::2], columns[::2], run_rows[::2] + 1, columns[1::2]])
    return np.asarray(np.minimum(tile_bounds * TILE_SIDE, shape * 2), np.int64)


@compile_inline
def _score_color(red: float, green: float, blue: float, axis: FloatArray) -> float:
    """Return 1 - distance from the target color / contrast. Beyond the target on `axis`, the distance is 0.

    The color is relative to the target's, in units of the contrast. `axis` is the unit vector from the
    target to the background.
    """
    zero, one = np.float32(0), np.float32(1)
    excess = min(red * axis[0] + green * axis[1] + blue * axis[2], zero)
    squared_distance = red * red + green * green + blue * blue - excess * excess
    return one - np.sqrt(min(max(squared_distance, zero), one))  # type: ignore[no-any-return]


@compile_kernel
def _score_spans(
    frame: UInt8Array,
    stride: int,
    target: FloatArray,
    background: FloatArray,
    spans: IntArray,
    scores: FloatArray,
) -> None:
    """Write the scores of map pixels that each average up to 3 x 3 frame pixels."""
    scale = np.float32(1 / np.sqrt(np.square(background - target).sum()))
    axis, origin = (background - target) * scale, target * scale
    step = (stride + 2) // 3
    first_offset = (stride - 1) % step // 2
    scale /= np.float32(len(range(first_offset, stride, step)) ** 2)
    sums = np.empty((3, scores.shape[1]), np.float32)
    red, green, blue = sums[0], sums[1], sums[2]
    for top, left, bottom, right in spans:
        for y in range(top, bottom):
            for x in range(right - left):
                red[x] = green[x] = blue[x] = 0
            for row in range(y * stride + first_offset, (y + 1) * stride, step):
                for offset in range(first_offset, stride, step):
                    values = frame[row].reshape(-1)[3 * (left * stride + offset) :]
                    for x in range(right - left):
                        red[x] += values[to_unsigned(3 * stride * x)]
                        green[x] += values[to_unsigned(3 * stride * x + 1)]
                        blue[x] += values[to_unsigned(3 * stride * x + 2)]
            row_scores = scores[y, left:right]
            for x in range(right - left):
                row_scores[x] = _score_color(
                    red[x] * scale - origin[0],
                    green[x] * scale - origin[1],
                    blue[x] * scale - origin[2],
                    axis,
                )


@compile_kernel
def _compute_opacity(
    spans: IntArray, scores: FloatArray, background: FloatArray, opacity: FloatArray, weights: FloatArray
) -> None:
    zero, one, margin = np.float32(0), np.float32(1), np.float32(OPACITY_MARGIN)
    low, high = np.float32(CLUTTER_SCORE_RANGE[0]), np.float32(CLUTTER_SCORE_RANGE[1])
    for top, left, bottom, right in spans:
        for y in range(top, bottom):
            row_scores, row_background = scores[y, left:right], background[y, left:right]
            row_opacity, row_weights = opacity[y, left:right], weights[y, left:right]
            for x in range(right - left):
                floor = min(row_background[x], high)
                alpha = ((row_scores[x] - floor) / (one - floor) - margin) / (one - margin - margin)
                row_weights[x] = min((high - floor) / (high - low), one)
                row_opacity[x] = min(max(alpha, zero), one) if floor < high else zero


@compile_kernel
def _blend_background(
    spans: IntArray, scores: FloatArray, labels: IntArray, is_occupied: Mask, background: FloatArray
) -> None:
    zero, rise_rate, fall_rate = (
        np.float32(0),
        np.float32(BACKGROUND_RISE_RATE),
        np.float32(BACKGROUND_FALL_RATE),
    )
    for top, left, bottom, right in spans:
        for y in range(top, bottom):
            row_scores, row_background, row_labels = (
                scores[y, left:right],
                background[y, left:right],
                labels[y, left:right],
            )
            for x in range(right - left):
                difference = row_scores[x] - row_background[x]
                # The dead band keeps the scores from decaying to subnormal numbers, which are slow.
                change = max(difference * rise_rate, zero) + min(
                    (difference + np.float32(1e-3)) * fall_rate, zero
                )
                row_background[x] += zero if is_occupied[to_unsigned(row_labels[x])] else change


@compile_kernel
def _label_components(
    opacity: FloatArray, weights: FloatArray, threshold: float, spans: IntArray, labels: IntArray
) -> Float64Array:
    """Flood-fill `labels`, which must be 0, and return `Components.sums`."""
    height, width = opacity.shape
    sums = np.zeros((64, 8))
    stack = np.empty(opacity.size, np.int32)
    label = 0
    for top, left, bottom, right in spans:
        for seed_y in range(top, bottom):
            for seed_x in range(left, right):
                if opacity[to_unsigned(seed_y), to_unsigned(seed_x)] < threshold or labels[seed_y, seed_x]:
                    continue
                label += 1
                if label == len(sums):
                    sums = np.concatenate((sums, np.zeros_like(sums)))
                labels[seed_y, seed_x] = label
                stack[0], stack_size = seed_y * width + seed_x, 1
                while stack_size:
                    stack_size -= 1
                    y, x = divmod(stack[stack_size], width)
                    sums[label, 7] += 1
                    for index, factor in enumerate((1, x, y, x * x, x * y, y * y)):
                        sums[label, index] += opacity[y, x] * factor
                    for row in range(y - 1, y + 2):
                        for column in range(x - 1, x + 2):
                            if not (0 <= row < height and 0 <= column < width and weights[row, column]):
                                sums[label, 6] += 1
                            elif opacity[row, column] >= threshold and not labels[row, column]:
                                labels[row, column] = label
                                stack[stack_size] = row * width + column
                                stack_size += 1
    return sums[: label + 1]
