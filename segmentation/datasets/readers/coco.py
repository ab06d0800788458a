"""Reading of COCO files: polygons, run-length encoded masks and boxes."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from segmentation.base.errors import InputError
from segmentation.datasets.formats.coco import COCO_DESCRIPTION, JsonObject
from segmentation.datasets.layout import parse_split
from segmentation.datasets.readers.entries import (
    ClassKey,
    ImportedShape,
    LabelEntry,
    LabelSource,
    TargetImage,
    sort_by_area,
)
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.geometry.rasterization import rasterize_polygon
from segmentation.io.files import wrap_file_errors


def is_coco_content(content: Any) -> bool:
    """Return whether a JSON value has the keys of a COCO instances file.

    Args:
        content: A decoded JSON file.
    """
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


def read_coco_files(contents: Mapping[Path, JsonObject]) -> LabelSource:
    """Index COCO files, without rasterizing anything yet.

    Args:
        contents: The decoded JSON object of each file, such as one per split.
    """
    entries = []
    class_keys: list[ClassKey] = []
    for path, content in contents.items():
        with wrap_file_errors(path):
            keys_by_id = {
                item["id"]: (item["id"] if isinstance(item["id"], int) else None, str(item["name"]))
                for item in content["categories"]
            }
            class_keys += keys_by_id.values()
            annotations_by_image = defaultdict(list)
            for annotation in content["annotations"]:
                if "segments_info" in annotation:
                    raise InputError(
                        "COCO panoptic files are not supported; import their PNG files as objects"
                    )
                annotations_by_image[annotation["image_id"]].append(annotation)
            info = content.get("info")
            is_ordered = isinstance(info, dict) and info.get("description") == COCO_DESCRIPTION
            context = (path.stem,) if parse_split(path.stem) else path.absolute().parent.parts
            for image in content["images"]:
                annotations = annotations_by_image[image["id"]]
                reader = functools.partial(_read_shapes, path, image, annotations, keys_by_id, is_ordered)
                entries.append(LabelEntry(str(image["file_name"]).replace("\\", "/"), path, reader, context))
    return LabelSource(entries, class_keys)


def _read_shapes(
    path: Path,
    image: JsonObject,
    annotations: list[JsonObject],
    keys_by_id: Mapping[Any, ClassKey],
    is_ordered: bool,
    target: TargetImage,
) -> list[ImportedShape]:
    shapes = []
    with wrap_file_errors(path):
        target.check_size(int(image["width"]), int(image["height"]))
        for annotation in annotations:
            if (category_id := annotation.get("category_id")) not in keys_by_id:
                raise InputError(f'category_id {category_id!r} in {target.name} is not in "categories"')
            patch = _decode_segmentation(annotation.get("segmentation"), Box.from_shape(target.shape))
            x, y, width, height = map(float, annotation.get("bbox") or (0, 0, 0, 0))
            shapes.append(
                ImportedShape(
                    keys_by_id[category_id],
                    patch if patch.mask.any() else (x, y, width, height),
                    bool(annotation.get("iscrowd")),
                    annotation.get("predicted") is True,
                )
            )
    return shapes if is_ordered else sort_by_area(shapes)


def _decode_segmentation(segmentation: Any, bounds: Box) -> MaskPatch:
    """Decode a list of polygons, an uncompressed or compressed RLE mask, or None."""
    if not isinstance(segmentation, dict):
        patches = (
            rasterize_polygon(np.reshape(coordinates, (-1, 2)).tolist(), bounds)
            for coordinates in segmentation or ()
            if len(coordinates) >= 6
        )
        return functools.reduce(MaskPatch.union_patch, patches, EMPTY_PATCH)
    if tuple(segmentation.get("size", bounds.shape)) != bounds.shape:
        raise InputError(f"segmentation.size must be {list(bounds.shape)}, got {segmentation['size']}")
    counts = segmentation["counts"]
    lengths = _decompress_counts(counts) if isinstance(counts, str) else counts
    if sum(lengths) != bounds.area:
        raise ValueError(
            f"segmentation.counts must sum to width * height = {bounds.area}, got {sum(lengths)}"
        )
    mask = (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(bounds.shape[::-1]).T
    patch = MaskPatch.from_mask(mask)
    return MaskPatch(patch.box, patch.mask.copy())  # The copy releases the full-size mask.


def _decompress_counts(text: str) -> list[int]:
    """Decode COCO's variable-length integers: each character has 5 data bits and a continuation bit.

    From the fourth count on, the stored value is the difference from the count two positions earlier.
    """
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            signed_value = value - (1 << shift) if code & 16 else value
            counts.append(signed_value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
