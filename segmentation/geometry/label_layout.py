"""Placement of text labels beside boxes, without overlap."""

from collections.abc import Sequence

import numpy as np

from segmentation.geometry.coordinates import Point, Rectangle

# Distance between a label and its box, in pixels.
LABEL_GAP = 3
# A label may be this many rows above or below its box.
MAX_ROW_OFFSET = 3


def arrange_labels(
    boxes: Sequence[Rectangle], sizes: Sequence[Point], viewport_size: Point
) -> list[Rectangle | None]:
    """Return a rectangle inside the viewport for each label, or None where every candidate is occupied.

    Labels never overlap each other, and cover as few other boxes as possible. Above the box is preferred.

    Args:
        boxes: x, y, width and height of each labelled box, in pixels, by descending priority.
        sizes: Width and height of each label, in pixels.
        viewport_size: Width and height in pixels. A box outside it gets no label.
    """
    box_bounds = np.array([(x, y, x + width, y + height) for x, y, width, height in boxes]).reshape(-1, 4)
    is_visible = _find_intersections(box_bounds, np.array([(0, 0, *viewport_size)]))[:, 0]
    label_bounds = np.empty((0, 4))
    rectangles: list[Rectangle | None] = [None] * len(boxes)
    for index in np.flatnonzero(is_visible).tolist():
        left, top, right, bottom = box_bounds[index].tolist()
        width, height = sizes[index]
        above, below = top - LABEL_GAP - height, bottom + LABEL_GAP
        origins = [(x, y) for x in (left, right - width) for y in (above, below)]
        origins += [(right + LABEL_GAP, top), (left - LABEL_GAP - width, top)]
        for row in range(1, MAX_ROW_OFFSET):
            origins += [(left, above - row * height), (left, below + row * height)]
        corners = np.maximum(np.minimum(origins, np.subtract(viewport_size, (width, height))), 0)
        candidates = np.hstack([corners, np.add(corners, (width, height))])
        is_free = ~_find_intersections(candidates, label_bounds).any(axis=1)
        if is_free.any():
            covered_counts = _find_intersections(candidates, box_bounds).sum(axis=1)
            bounds = candidates[np.where(is_free, covered_counts, np.inf).argmin()]
            label_bounds = np.vstack([label_bounds, bounds])
            rectangles[index] = float(bounds[0]), float(bounds[1]), width, height
    return rectangles


def _find_intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (N, M) bool for (N, 4) and (M, 4) left, top, right and bottom bounds."""
    left, top, right, bottom = first.T[:, :, None]
    return np.asarray(
        (left < second[:, 2]) & (second[:, 0] < right) & (top < second[:, 3]) & (second[:, 1] < bottom)
    )
