"""Rendering of label overlays on an image, for display and for export."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segmentation.annotations.classes import IGNORE_CLASS, Classes
from segmentation.base.arrays import FloatArray, IntArray, Mask, UInt8Array
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned
from segmentation.regions.levels import RegionLevel

IndexArray = NDArray[np.intp]

BOUNDARY_COLOR = 255, 232, 60
# The `LabelColormap.shadow_opacity` of objects and selections.
MASK_SHADOW_OPACITY = 0.75
# In frame pixels.
DOT_SPACING, DOT_SIZE = 7, 2
# A fill is hard to see on a pixel whose RGB values differ from its own by less than this sum.
MIN_FILL_CONTRAST = 170
GOLDEN_RATIO_CONJUGATE = 0.6180339887


class OverlayMode(Enum):
    """How regions are displayed. The values are the labels in the window."""

    BOUNDARIES = "Boundaries"
    MEAN_COLORS = "Mean colours"
    DISTINCT_COLORS = "Distinct colours"
    DENSITY = "Density"


@dataclass(frozen=True)
class LabelColormap:
    """The fill and outline colors of labels. Outlines are drawn between different color indices.

    Attributes:
        lookup_table: int32 color index of each label.
        fill_colors: (k, 4) uint8 RGBA fill of each color index.
        outline_colors: (k, 4) uint8 RGBA outline of each color index.
        shadow_opacity: Opacity of a black line beside each outline, relative to the outline's, from 0 to 1.
            One of the two lines contrasts with any image. Above 0, an outlined fill is also dotted where
            the image has nearly the fill's color.
    """

    lookup_table: IntArray
    fill_colors: UInt8Array
    outline_colors: UInt8Array
    shadow_opacity: float = 0.0

    @classmethod
    def create_transparent(cls, lookup_table: IntArray) -> "LabelColormap":
        """Return a colormap whose colors are all transparent.

        Args:
            lookup_table: int32 color index of each label.
        """
        return cls(lookup_table, *np.zeros((2, int(lookup_table.max()) + 1, 4), np.uint8))

    @classmethod
    def from_level(cls, level: RegionLevel, mode: OverlayMode, opacity: float) -> "LabelColormap":
        """Return a colormap that displays a map of fine labels at a coarser level.

        Args:
            level: The partition to display.
            mode: The display mode. `DENSITY` gives a transparent colormap.
            opacity: From 0 to 1.
        """
        colormap = cls.create_transparent(level.lookup_table)
        alpha = round(255 * opacity)
        if mode is OverlayMode.BOUNDARIES:
            colormap.outline_colors[:] = *BOUNDARY_COLOR, alpha
        elif mode is not OverlayMode.DENSITY:
            is_mean = mode is OverlayMode.MEAN_COLORS
            colormap.fill_colors[:, :3] = (
                np.rint(level.colors) if is_mean else generate_distinct_colors(len(level.sizes))
            )
            colormap.fill_colors[:, 3] = alpha
        return colormap

    @classmethod
    def from_objects(cls, class_ids: Mapping[int, int], classes: Classes, opacity: float) -> "LabelColormap":
        """Return a colormap that displays each object in the color of its class.

        Args:
            class_ids: The class id of each object id.
            classes: The classes that the ids refer to, apart from `IGNORE_CLASS`.
            opacity: The opacity of the fills, from 0 to 1. Outlines are opaque.
        """
        class_colors = {label_class.id: label_class.rgb for label_class in (*classes, IGNORE_CLASS)}
        colormap = cls.create_transparent(np.arange(max(class_ids, default=0) + 1, dtype=np.int32))
        object_ids = list(class_ids)
        object_colors = np.reshape([class_colors[class_id] for class_id in class_ids.values()], (-1, 3))
        colormap.fill_colors[object_ids, :3] = colormap.outline_colors[object_ids, :3] = object_colors
        colormap.fill_colors[object_ids, 3] = round(255 * opacity)
        colormap.outline_colors[object_ids, 3] = 255
        return colormap

    @classmethod
    def from_mask_colors(cls, fill_color: tuple[int, ...], outline_color: tuple[int, ...]) -> "LabelColormap":
        """Return a colormap for a boolean mask.

        Args:
            fill_color: RGBA in 0..255.
            outline_color: RGBA in 0..255.
        """
        colormap = cls.create_transparent(np.arange(2, dtype=np.int32))
        colormap.fill_colors[1] = fill_color
        colormap.outline_colors[1] = outline_color
        return colormap


def generate_distinct_colors(count: int) -> UInt8Array:
    """Return (count, 3) uint8 RGB colors in which nearby indices have distant hues.

    Args:
        count: The number of colors, at least 1.
    """
    index = np.arange(count)
    hsv = [
        index * GOLDEN_RATIO_CONJUGATE % 1 * 360,
        0.75 - 0.15 * (index % 3),
        0.98 - 0.12 * (index // 2 % 3),
    ]
    rgb = cv2.cvtColor(np.dstack(hsv).astype(np.float32), cv2.COLOR_HSV2RGB)[0]
    return np.asarray(np.rint(rgb * 255), np.uint8)


def render_density(density: FloatArray) -> UInt8Array:
    """Return an (H, W, 3) uint8 RGB heat map, scaled from the 0.5th to the 99.5th percentile.

    Args:
        density: (H, W) values in any unit.
    """
    low, high = np.percentile(density[::3, ::3], [0.5, 99.5])
    scaled = ((density - low) * (255 / max(high - low, 1e-6))).clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(scaled, cv2.COLORMAP_MAGMA)[..., ::-1], np.uint8)


def blend_image(
    frame: UInt8Array, image: UInt8Array, rows: IndexArray, columns: IndexArray, opacity: float
) -> None:
    """Alpha-blend a resampled image over a frame.

    Args:
        frame: (h, w, 3) uint8 RGB, modified in place.
        image: (H, W, 3) uint8 RGB.
        rows: (h,) row of `image` for each row of `frame`.
        columns: (w,) column of `image` for each column of `frame`.
        opacity: The opacity of `image`, from 0 to 1.
    """
    cv2.addWeighted(frame, 1 - opacity, image[rows].take(columns, axis=1), opacity, 0, dst=frame)


def draw_labels(
    frame: UInt8Array, labels: IntArray | Mask, rows: IndexArray, columns: IndexArray, colormap: LabelColormap
) -> None:
    """Draw label fills and outlines. Outlines are one frame pixel wide at any zoom.

    Args:
        frame: (h, w, 3) uint8 RGB, modified in place.
        labels: (H, W) int32 labels, or a bool mask.
        rows: (h,) row of `labels` for each row of `frame`.
        columns: (w,) column of `labels` for each column of `frame`.
        colormap: The colors. Its lookup table must cover every label.
    """
    integer_labels: NDArray[Any] = labels.view(np.uint8) if labels.dtype == bool else labels
    shadow_colors, dot_colors = np.zeros((2, *colormap.outline_colors.shape), np.uint8)
    dot_colors[:, 3] = colormap.fill_colors[:, 3]
    shadow_colors[:, 3] = colormap.outline_colors[:, 3] * colormap.shadow_opacity
    tables = colormap.lookup_table, colormap.fill_colors, colormap.outline_colors, shadow_colors, dot_colors
    _draw_labels(frame, integer_labels, rows.view(np.uintp), columns.view(np.uintp), *tables)


@compile_kernel
def _draw_labels(
    frame: UInt8Array,
    labels: IntArray,
    rows: IndexArray,
    columns: IndexArray,
    lookup_table: IntArray,
    fill_colors: UInt8Array,
    outline_colors: UInt8Array,
    shadow_colors: UInt8Array,
    dot_colors: UInt8Array,
) -> None:
    height, width = frame.shape[:2]
    previous_row = np.empty(width + 1, np.uint32)
    current_row, next_row = np.empty(width + 1, np.uint32), np.empty(width + 1, np.uint32)
    _look_up_row(labels[rows[0]], columns, lookup_table, current_row)
    _look_up_row(labels[rows[0]], columns, lookup_table, next_row)
    for y in range(height):
        previous_row, current_row, next_row = current_row, next_row, previous_row
        _look_up_row(labels[rows[min(y + 1, height - 1)]], columns, lookup_table, next_row)
        center = current_row[0]
        for x in range(width):
            left, center = center, current_row[x]
            neighbor = current_row[x + 1] if current_row[x + 1] != center else next_row[x]
            outline = center if outline_colors[center, 3] >= outline_colors[neighbor, 3] else neighbor
            if neighbor != center and outline_colors[outline, 3]:
                _blend_pixel(frame, y, x, outline_colors, outline)
                continue
            if fill_colors[center, 3]:
                is_on_dot = max(x % DOT_SPACING, y % DOT_SPACING) < DOT_SIZE and shadow_colors[center, 3] > 0
                if is_on_dot and _is_similar_color(frame, y, x, fill_colors, center):
                    _blend_pixel(frame, y, x, dot_colors, center)
                else:
                    _blend_pixel(frame, y, x, fill_colors, center)
            neighbor = left if left != center else previous_row[x]
            if neighbor != center:
                shadow = center if shadow_colors[center, 3] >= shadow_colors[neighbor, 3] else neighbor
                _blend_pixel(frame, y, x, shadow_colors, shadow)


@compile_inline
def _look_up_row(
    labels: IntArray, columns: IndexArray, lookup_table: IntArray, color_indices: IntArray
) -> None:
    for x in range(len(columns)):
        color_indices[x] = lookup_table[to_unsigned(labels[columns[x]])]
    color_indices[-1] = color_indices[-2]


@compile_inline
def _is_similar_color(frame: UInt8Array, y: int, x: int, colors: UInt8Array, color_index: int) -> bool:
    distance = np.int64(0)
    for channel in range(3):
        distance += abs(np.int64(frame[y, x, channel]) - np.int64(colors[color_index, channel]))
    return bool(distance < MIN_FILL_CONTRAST)


@compile_inline
def _blend_pixel(frame: UInt8Array, y: int, x: int, colors: UInt8Array, color_index: int) -> None:
    alpha = np.int64(colors[color_index, 3])
    for channel in range(3):
        weighted_sum = frame[y, x, channel] * (255 - alpha) + colors[color_index, channel] * alpha
        frame[y, x, channel] = (weighted_sum * 257 + 32896) >> 16  # Rounded division by 255.
