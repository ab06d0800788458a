"""Reading of labelme files. The pixels are those that labelme's own converter paints with Pillow."""

import base64
import functools
import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from segmentation.base.errors import InputError
from segmentation.datasets.formats.labelme import IGNORE_LABEL
from segmentation.datasets.readers.entries import IGNORE_CLASS_KEY, ImportedShape, TargetImage
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.io.files import open_input
from segmentation.io.pillow_decoding import open_with_pillow

UNSUPPORTED_JSON_MESSAGE = "this JSON file is not supported: it is neither a COCO nor a labelme file"
BACKGROUND_LABEL = "_background_"
# The converter's defaults, in pixels.
LINE_WIDTH = 10
POINT_RADIUS = 5


def read_labelme_file(path: Path, target: TargetImage) -> list[ImportedShape]:
    """Rasterize a labelme file. Shapes with the same "label" and "group_id" form one object.

    Args:
        path: The JSON file.
        target: The image that it is for.
    """
    with open_input(path) as stream:
        content = json.load(stream)
        if not (isinstance(content, dict) and "shapes" in content):
            raise InputError(UNSUPPORTED_JSON_MESSAGE)
        height, width = target.shape
        target.check_size(int(content.get("imageWidth") or width), int(content.get("imageHeight") or height))
        return _paint_shapes(content["shapes"], target.shape)


def _paint_shapes(shapes: list[dict[str, Any]], image_shape: tuple[int, int]) -> list[ImportedShape]:
    canvas = Image.new("1", image_shape[::-1])
    groups: dict[object, list[int]] = {}
    for index, shape in enumerate(shapes):
        key = index if shape.get("group_id") is None else (shape["label"], shape["group_id"])
        groups[key] = [*groups.pop(key, []), index]  # The objects are ordered by their last shapes.
    ranks = {index: rank for rank, indices in enumerate(groups.values()) for index in indices}
    patches = [_rasterize_shape(shape, canvas) for shape in shapes]
    top_ranks = np.zeros(image_shape, np.int32)
    last_erasures = np.full(image_shape, -1, np.int32)
    for index, (shape, patch) in enumerate(zip(shapes, patches, strict=True)):
        top_ranks[patch.box.slices][patch.mask] = ranks[index]
        if shape["label"] == BACKGROUND_LABEL:
            last_erasures[patch.box.slices][patch.mask] = index

    def clip_patch(index: int) -> MaskPatch:
        """Remove what was erased, and what a later shape of a lower object covers."""
        box = patches[index].box
        is_kept = (last_erasures[box.slices] < index) & (top_ranks[box.slices] >= ranks[index])
        return MaskPatch.from_mask(patches[index].mask & is_kept, box.left, box.top)

    objects = []
    for indices in groups.values():
        label = str(shapes[indices[0]]["label"])
        flags = shapes[indices[0]].get("flags") or {}
        if label != BACKGROUND_LABEL:
            patch = functools.reduce(MaskPatch.union_patch, map(clip_patch, indices))
            class_key = IGNORE_CLASS_KEY if label == IGNORE_LABEL else (None, label)
            objects.append(
                ImportedShape(class_key, patch, bool(flags.get("iscrowd")), bool(flags.get("predicted")))
            )
    return objects


def _rasterize_shape(shape: dict[str, Any], canvas: Image.Image) -> MaskPatch:
    """Draw one shape. `canvas` has the size of the image, and is blank before and after the call."""
    points = [(float(x), float(y)) for x, y in shape["points"]]
    bounds = Box(0, 0, *canvas.size)
    shape_type = shape.get("shape_type") or "polygon"
    if not points:
        return EMPTY_PATCH
    draw = ImageDraw.Draw(canvas)
    x, y = points[0]
    margin = float(LINE_WIDTH)
    match shape_type:
        case "mask":
            mask = np.asarray(open_with_pillow(io.BytesIO(base64.b64decode(shape["mask"])))) > 0
            patch = MaskPatch(Box.from_shape(mask.shape).translate_by(round(x), round(y)), mask)
            clipped_box = patch.box.intersect_box(bounds)
            return MaskPatch(clipped_box, patch.to_mask(clipped_box))
        case "polygon" | "oriented_rectangle" | "rotation":
            if len(points) > 2:
                draw.polygon(points, fill=1, outline=1)
        case "rectangle":
            draw.rectangle([*np.min(points, axis=0), *np.max(points, axis=0)], fill=1, outline=1)
        case "circle" | "point":
            radius = math.dist(*points) if shape_type == "circle" else POINT_RADIUS
            draw.ellipse([x - radius, y - radius, x + radius, y + radius], fill=1, outline=1)
            margin += radius
        case "line" | "linestrip":
            draw.line(points, fill=1, width=LINE_WIDTH)
        case _:
            raise InputError(f"the shape type {shape_type!r} is not supported")
    box = Box.from_points(points).add_margin(math.ceil(margin)).intersect_box(bounds)
    if not box.area:
        return EMPTY_PATCH
    mask = np.asarray(canvas.crop(box).convert("L")) > 0
    canvas.paste(0, box)
    return MaskPatch.from_mask(mask, box.left, box.top)
