"""Distinguishes clicks from drags."""

import math

from segmentation.geometry.coordinates import Point

# A press whose pointer stays closer than this to its start, in screen pixels, is a click.
DRAG_THRESHOLD_PIXELS = 5
# Distance in screen pixels within which a press grabs a box corner or a line end.
HANDLE_RADIUS_PIXELS = 7


def is_drag(start: Point, point: Point, zoom: float) -> bool:
    """Return whether the pointer has moved too far for a click.

    Args:
        start: (x, y) of the press, in image pixels.
        point: (x, y) of the pointer, in image pixels.
        zoom: Screen pixels per image pixel.
    """
    return math.dist(start, point) * zoom >= DRAG_THRESHOLD_PIXELS
