"""Rasterization of brush strokes and polygons. A pixel is inside a shape if its center is."""

import math
from collections.abc import Sequence

import numpy as np

from segmentation.base.arrays import Mask
from segmentation.geometry.coordinates import Point
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.numerics.jit import compile_kernel


def rasterize_stroke(start: Point, end: Point, diameter: float, bounds: Box) -> MaskPatch:
    """Return the pixels within `diameter / 2` of a line segment.

    Args:
        start: x, y of the first end, in pixels.
        end: x, y of the second end. If it equals `start`, the result is a disc.
        diameter: Brush diameter in pixels. At 1 or less the ends snap to pixel centers, so that a
            click always covers one pixel.
        bounds: The result is clipped to this box.
    """
    if diameter <= 1:
        start, end = ((math.floor(x) + 0.5, math.floor(y) + 0.5) for x, y in (start, end))
    box = Box.from_points([start, end]).add_margin(math.ceil(diameter / 2)).intersect_box(bounds)
    mask = np.empty(box.shape, bool)
    x, y = np.subtract(start, box[:2]) - 0.5
    dx, dy = np.subtract(end, start, dtype=float)
    _fill_capsule(mask, x, y, dx, dy, diameter / 2)
    return MaskPatch(box, mask)


def rasterize_polygon(vertices: Sequence[Point], bounds: Box) -> MaskPatch:
    """Return the pixels inside a polygon, by the even-odd rule.

    OpenCV's fill is not used because it includes every pixel that an edge touches, which enlarges shapes.

    Args:
        vertices: x, y in pixels. The last vertex is connected to the first.
        bounds: The result is clipped to this box.
    """
    box = Box.from_points(vertices).intersect_box(bounds)
    edge_starts = np.array(vertices, float) - box[:2] - 0.5
    edge_ends = np.roll(edge_starts, -1, axis=0)
    y_ranges = np.sort([edge_starts[:, 1], edge_ends[:, 1]], axis=0)
    first_rows, stop_rows = np.ceil(y_ranges).clip(0, box.shape[0]).astype(int)
    row_counts = stop_rows - first_rows
    # One element for each crossing of an edge with a row of pixel centers.
    edges = np.arange(len(row_counts)).repeat(row_counts)
    rows = np.arange(len(edges)) + (stop_rows - row_counts.cumsum())[edges]
    x0, y0 = edge_starts[edges].T
    x1, y1 = edge_ends[edges].T
    columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, box.shape[1]).astype(int)
    crossings = np.zeros((box.shape[0], box.shape[1] + 1), np.uint8)
    np.bitwise_xor.at(crossings, (rows, columns), 1)
    return MaskPatch(box, np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1].view(bool))


@compile_kernel
def _fill_capsule(mask: Mask, x: float, y: float, dx: float, dy: float, radius: float) -> None:
    """Set each pixel to whether it is within `radius` of the segment from (x, y) to (x + dx, y + dy).

    OpenCV's thick lines have odd widths only, and do not match the brush cursor.
    """
    inverse_squared_length = 1 / max(dx * dx + dy * dy, 1e-12)
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            fraction = min(max(((column - x) * dx + (row - y) * dy) * inverse_squared_length, 0.0), 1.0)
            squared_distance = (column - x - fraction * dx) ** 2 + (row - y - fraction * dy) ** 2
            mask[row, column] = squared_distance <= radius**2
