"""Validation and geometry of boxes that are given as x, y, width and height."""

import numpy as np
from numpy.typing import ArrayLike

from segmentation.base.arrays import Float64Array, Mask
from segmentation.base.errors import InputError
from segmentation.geometry.coordinates import Point, Rectangle
from segmentation.geometry.mask_patch import Box

# Two boxes show the same object if their intersection covers this fraction of the smaller one.
MIN_MATCHING_OVERLAP = 0.5


def validate_box(box: ArrayLike, frame_shape: tuple[int, ...]) -> Rectangle:
    """Return `box` as floats. It is clipped to the frame if its center is outside, or if it is oversized.

    Args:
        box: x, y, width and height, in pixels.
        frame_shape: (H, W, ...).

    Raises:
        InputError: `box` is not four finite numbers, or has no area inside the frame.
    """
    frame_height, frame_width = frame_shape[:2]
    try:
        x, y, width, height = np.asarray(box, float).tolist()
        text = f"{x:g},{y:g},{width:g},{height:g}"
    except (TypeError, ValueError):
        raise InputError(f"box must be four numbers (x, y, width, height), got {box!r}") from None
    if not (np.isfinite(x + y + width + height) and width > 0 and height > 0):
        raise InputError(f"box must be finite, with a width and a height above 0, got {text}")
    if x >= frame_width or y >= frame_height or x + width <= 0 or y + height <= 0:
        raise InputError(f"box {text} is outside the {frame_width} x {frame_height} frame")
    is_center_inside = 0 <= x + width / 2 <= frame_width and 0 <= y + height / 2 <= frame_height
    if not is_center_inside or max(width, height) > 2 * max(frame_shape):
        left, top = max(x, 0), max(y, 0)
        return left, top, min(x + width, frame_width) - left, min(y + height, frame_height) - top
    return x, y, width, height


def box_to_rectangle(box: Box) -> Rectangle:
    """Return x, y, width and height, in pixels.

    Args:
        box: Left, top, right and bottom pixel bounds.
    """
    return box.left, box.top, box.right - box.left, box.bottom - box.top


def get_box_center(box: Rectangle) -> Point:
    """Return x and y of the center, in pixels.

    Args:
        box: x, y, width and height, in pixels.
    """
    x, y, width, height = box
    return x + width / 2, y + height / 2


def contains_point(box: Rectangle, point: Point) -> bool:
    """Return whether a point is inside a box or on its edge.

    Args:
        box: x, y, width and height, in pixels.
        point: x and y, in pixels.
    """
    x, y, width, height = box
    return 0 <= point[0] - x <= width and 0 <= point[1] - y <= height


def compute_centers(boxes: Float64Array) -> Float64Array:
    """Return the (N, 2) x and y of the box centers.

    Args:
        boxes: (N, 4) x, y, width and height, in pixels.
    """
    return boxes[:, :2] + boxes[:, 2:] / 2


def compute_intersection_areas(first: Float64Array, second: Float64Array) -> Float64Array:
    """Return the (N,) area that each pair of boxes shares, in pixels.

    Args:
        first: (N, 4) x, y, width and height in pixels. A NaN row gives NaN.
        second: (N, 4) likewise.
    """
    ends = np.minimum(first[:, :2] + first[:, 2:], second[:, :2] + second[:, 2:])
    return np.asarray(np.maximum(ends - np.maximum(first[:, :2], second[:, :2]), 0).prod(axis=1))


def find_matching_boxes(first: Float64Array, second: Float64Array) -> Mask:
    """Return (N,) bool: whether each pair of boxes overlaps by at least `MIN_MATCHING_OVERLAP`.

    Args:
        first: (N, 4) x, y, width and height in pixels. A NaN row matches nothing.
        second: (N, 4) likewise.
    """
    smaller_areas = np.minimum(first[:, 2:].prod(axis=1), second[:, 2:].prod(axis=1))
    return np.asarray(compute_intersection_areas(first, second) >= MIN_MATCHING_OVERLAP * smaller_areas)
