"""Reading of YOLO label files, with polygons or boxes."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import yaml

from segmentation.base.arrays import Float64Array
from segmentation.base.errors import InputError
from segmentation.datasets.class_table import read_text_lines
from segmentation.datasets.readers.entries import (
    MAX_CLASS_COUNT,
    ClassKey,
    ImportedShape,
    LabelEntry,
    LabelSource,
    TargetImage,
    sort_by_area,
)
from segmentation.geometry.contours import POLYGON_INSET
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.rasterization import rasterize_polygon
from segmentation.io.files import open_input, wrap_file_errors

NAME_LIST_FILES = "classes.txt", "obj.names", "classes.names", "_darknet.labels"
YAML_SUFFIXES = ".yaml", ".yml"
# Normalized coordinates may exceed the range from 0 to 1 by this much. Larger values are pixels.
COORDINATE_MARGIN = 0.5


def read_yolo_files(
    paths: Mapping[str, Path], metadata_directories: Sequence[Path], class_ids: Mapping[str, int]
) -> LabelSource:
    """Index YOLO label files. Class index i gets the id i + 1, so that an export gives the same index.

    Args:
        paths: The text files, by entry name.
        metadata_directories: Searched in order for a YAML file with "names", or one of `NAME_LIST_FILES`.
        class_ids: The ids by class name of a dataset that ModeSeek exported. Empty for other datasets.
    """
    names = next(filter(None, map(_read_class_names, metadata_directories)), {})
    class_count = 1 + max(names or map(_find_max_class_index, paths.values()), default=-1)
    class_keys: list[ClassKey] = [
        (class_ids.get(names[index], index + 1), names[index]) if index in names else (index + 1, None)
        for index in range(min(class_count, MAX_CLASS_COUNT))
    ]
    entries = [
        LabelEntry(name, path, functools.partial(_read_shapes, path, class_keys, bool(class_ids)))
        for name, path in paths.items()
    ]
    notes = [] if names else ["No data.yaml or classes.txt names the classes: YOLO's class 0 has the id 1"]
    return LabelSource(entries, class_keys, notes.copy)


def _read_class_names(directory: Path) -> dict[int, str]:
    for path in sorted(path for suffix in YAML_SUFFIXES for path in directory.glob(f"[!.]*{suffix}")):
        if path.stat().st_size:
            with open_input(path) as stream:
                # This loader returns strings only, so a class named "no" or "010" keeps its name.
                content = yaml.load(stream, yaml.BaseLoader)
                names = content.get("names") if isinstance(content, dict) else None
                if isinstance(names, list | dict):
                    items = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(index): name for index, name in items if isinstance(name, str)}
    for path in filter(Path.is_file, (directory / name for name in NAME_LIST_FILES)):
        return {index: name for index, name in enumerate(read_text_lines(path)) if name}
    return {}


def _find_max_class_index(path: Path) -> int:
    with contextlib.suppress(InputError, ValueError, OverflowError):  # Reading its shapes reports the error.
        indices = (int(float(line.split()[0])) for line in read_text_lines(path) if line)
        return max((index for index in indices if index < MAX_CLASS_COUNT), default=-1)
    return -1


def _read_shapes(
    path: Path, class_keys: list[ClassKey], is_ordered: bool, target: TargetImage
) -> list[ImportedShape]:
    shapes = []
    for line_number, line in enumerate(read_text_lines(path), 1):
        if line:
            with wrap_file_errors(path):
                try:
                    shapes.append(_parse_line(line, class_keys, target.shape))
                except InputError as error:
                    raise InputError(f"line {line_number}: {error}") from None
    return shapes if is_ordered else sort_by_area(shapes)


def _parse_line(line: str, class_keys: list[ClassKey], image_shape: tuple[int, int]) -> ImportedShape:
    try:
        class_index, *numbers = map(float, line.split())
    except ValueError:
        numbers = []
    if len(numbers) < 4:
        raise InputError("this text is not supported: YOLO labels are a class index and at least 4 numbers")
    if not (class_index.is_integer() and 0 <= class_index < len(class_keys)):
        raise InputError(f"the class index must be from 0 to {len(class_keys) - 1}, got {class_index:g}")
    if outliers := [number for number in numbers if not abs(number - 0.5) <= 0.5 + COORDINATE_MARGIN]:
        raise InputError(
            f"coordinates must be from 0 to 1, got {outliers[0]:g}; pixels and keypoints are not supported"
        )
    has_confidence = len(numbers) % 2 == 1  # Ultralytics appends it to its predictions.
    points = np.reshape(numbers[: len(numbers) - has_confidence], (-1, 2)) * image_shape[::-1]
    class_key = class_keys[int(class_index)]
    if len(points) == 2:
        center, size = points
        x, y = center - size / 2
        return ImportedShape(class_key, (x, y, size[0], size[1]))
    patch = _fill_polygon(points, Box.from_shape(image_shape))
    return ImportedShape(class_key, patch, is_predicted=has_confidence)


def _fill_polygon(vertices: Float64Array, bounds: Box) -> MaskPatch:
    """Fill a polygon as Ultralytics does: truncate the vertices, and include the outline."""
    snapped = np.round(vertices / POLYGON_INSET) * POLYGON_INSET
    is_inset = np.isin(snapped % 1, [POLYGON_INSET, 1 - POLYGON_INSET]) & (abs(vertices - snapped) < 0.01)
    if is_inset.all():  # From `trace_inset_polygon`. Sampling gives the same pixels without the bridges.
        patch = rasterize_polygon(snapped.tolist(), bounds)
        return MaskPatch.from_mask(patch.mask, *patch.box[:2])
    # Six decimals put a vertex that was a whole pixel slightly below it.
    pixels = np.floor(vertices + 0.01).astype(np.int32)
    box = Box.from_points(pixels.tolist()).intersect_box(bounds)
    mask = np.zeros(box.shape, np.uint8)
    if box.area:
        cv2.fillPoly(mask, [pixels], (1,), offset=(-box.left, -box.top))
    return MaskPatch.from_mask(mask.view(bool), box.left, box.top)
