"""Overlays of the classifier: its suggestions, and the strokes that teach it."""

import functools

import cv2
import numpy as np

from segmentation.annotations.classes import Classes
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.annotations.training_strokes import REJECTED_ID, get_strokes
from segmentation.base.arrays import IntArray, Mask, UInt8Array
from segmentation.geometry.packed_mask import PackedMask
from segmentation.rendering.overlays import IndexArray, LabelColormap, draw_labels

HATCH_PERIOD_PIXELS = 8
HATCH_WIDTH_PIXELS = 3
HATCH_OPACITY = 0.6
BACKGROUND_STROKE_COLOR = 20, 20, 20
STROKE_ALPHA = 220
REJECTED_ALPHA = 90


def draw_suggestions(
    frame: UInt8Array,
    rows: IndexArray,
    columns: IndexArray,
    labels: IntArray,
    class_ids: IntArray,
    classes: Classes,
) -> None:
    """Draw objects with a hatched fill, which no label has.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, modified in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        labels: (H, W) int32 from 1 to N, or 0.
        class_ids: (N,) the class of each object.
        classes: Source of the colors.
    """
    if len(class_ids):
        colormap = LabelColormap.from_objects(dict(enumerate(class_ids.tolist(), 1)), classes, HATCH_OPACITY)
        filled = frame.copy()
        draw_labels(filled, labels, rows, columns, colormap)
        colormap.fill_colors[:] = 0
        draw_labels(frame, labels, rows, columns, colormap)
        cv2.copyTo(filled, _create_hatch_mask(*frame.shape[:2]), frame)


def draw_training_strokes(
    frame: UInt8Array, rows: IndexArray, columns: IndexArray, metadata: AnnotationMetadata, classes: Classes
) -> None:
    """Draw strokes in the colors of their classes, and the background and rejections in black.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, modified in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        metadata: Source of the strokes.
        classes: Source of the colors.
    """
    colors = {label_class.id: label_class.rgb for label_class in classes}
    for class_id, stroke in get_strokes(metadata).items():
        box = stroke.box.add_margin(1)
        alpha = REJECTED_ALPHA if class_id == REJECTED_ID else STROKE_ALPHA
        color = colors.get(class_id, BACKGROUND_STROKE_COLOR)
        draw_labels(
            frame,
            _unpack_padded_mask(stroke),
            (rows - box.top).clip(0, box.shape[0] - 1),
            (columns - box.left).clip(0, box.shape[1] - 1),
            LabelColormap.from_mask_colors((*color, alpha), (255, 255, 255, alpha)),
        )


@functools.lru_cache(maxsize=1)
def _create_hatch_mask(height: int, width: int) -> UInt8Array:
    diagonals = np.add.outer(np.arange(height), np.arange(width))
    return np.asarray(diagonals % HATCH_PERIOD_PIXELS < HATCH_WIDTH_PIXELS, np.uint8)


@functools.lru_cache(maxsize=6)
def _unpack_padded_mask(stroke: PackedMask) -> Mask:
    return np.pad(stroke.to_patch().mask, 1)
