"""Converts clicks, strokes and boxes to the network's labelled points."""

import numpy as np

from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import FloatArray, IntArray
from segmentation.geometry.mask_patch import Box
from segmentation.network.mask_decoder import PointLabel
from segmentation.selection.backend import SelectionRequest

# The network was trained on a few points, and a dense row of them degrades its masks.
MAX_STROKE_POINT_COUNT = 8
STROKE_POINT_SPACING = 0.04  # As a fraction of the longer side of the view.
MAX_PREVIOUS_POINT_COUNT = 32


def compute_prompt_points(
    request: SelectionRequest, view_box: Box, object_box: Box | None = None
) -> tuple[FloatArray, IntArray]:
    """Return (n, 2) x, y as fractions of a view, and their (n,) `PointLabel` values.

    Previous prompts are left out where they are outside the view or a later edit has overruled them.

    Args:
        request: Its prompt overlaps the view.
        view_box: The encoded part of the image, at full resolution.
        object_box: A box prompt to add if the user has given none, at full resolution.
    """
    rows = [row for prompt in request.previous_prompts for row in _sample_pixels(prompt, view_box)]
    rows = [(x, y, label) for x, y, label in rows if request.mask[int(y), int(x)] == label]
    rows = rows[-MAX_PREVIOUS_POINT_COUNT:] + _sample_pixels(request.prompt, view_box)
    if box := _find_object_box(request, view_box) or object_box:
        rows.append((box.left, box.top, PointLabel.BOX_TOP_LEFT))
        rows.append((box.right, box.bottom, PointLabel.BOX_BOTTOM_RIGHT))
    table = np.array(rows, float).reshape(-1, 3)
    return (table[:, :2] - view_box[:2]) / view_box.shape[::-1], table[:, 2].astype(int)


def _sample_pixels(prompt: Prompt, view_box: Box) -> list[tuple[float, float, int]]:
    """Return x, y and label of evenly spaced pixel centers of a click or stroke."""
    pixels = prompt.crop_to(view_box).pixels + np.add(view_box[:2], 0.5)
    point_count = np.ceil(len(pixels) / max(STROKE_POINT_SPACING * max(view_box.shape), 1))
    indices = np.linspace(0, len(pixels) - 1, int(min(point_count, MAX_STROKE_POINT_COUNT))).astype(int)
    return [(x, y, int(prompt.positive)) for x, y in pixels[indices]]


def _find_object_box(request: SelectionRequest, view_box: Box) -> Box | None:
    """Return the latest box, unless a later positive prompt or the view's edge contradicts it."""
    positive_box = Box(0, 0, 0, 0)
    for prompt in reversed([*request.previous_prompts, request.prompt]):
        if prompt.box:
            box = prompt.box.intersect_box(view_box)
            is_valid = prompt is request.prompt or box == prompt.box == box.union_box(positive_box)
            return box if is_valid else None
        if prompt.positive and len(prompt.pixels):
            positive_box = positive_box.union_box(prompt.bounding_box)
    return None
