"""The files that name the values of label maps: ModeSeek's own tables, and other programs' class lists."""

import codecs
import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segmentation.annotations.classes import IGNORE_CLASS, Classes
from segmentation.base.errors import InputError
from segmentation.io.files import wrap_file_errors
from segmentation.io.tables import unescape_formula, write_table

CLASS_TABLE_FILE = "classes.csv"
OBJECT_TABLE_FILE = "objects.csv"
BACKGROUND_NAMES = "background", "_background_", "__background__", "unlabeled", "unlabelled"
# These name the value 0 only on the first line of a list without colors. Elsewhere they can be classes.
_FIRST_LINE_BACKGROUND_NAMES = "bg", "_background", "__background", "back_ground", "void", "none", "unknown"
# The lines of a list with colors, by file name: CVAT's, CamVid's, and a form that is common on Kaggle.
_COLOR_LIST_PATTERNS = {
    "labelmap.txt": r"(?P<name>[^#].*?):(?P<r>\d+),(?P<g>\d+),(?P<b>\d+)(:.*)?",
    "label_colors.txt": r"(?P<r>\d+)\s+(?P<g>\d+)\s+(?P<b>\d+)\s+(?P<name>.+)",
    "class_dict.csv": r"(?P<name>.+?)\s*,\s*(?P<r>\d+)\s*,\s*(?P<g>\d+)\s*,\s*(?P<b>\d+)",
}
# Lists with one name per line, in the order of the values. The first three are labelme's.
_NAME_LIST_FILES = "class_names.txt", "label_names.txt", "labels.txt", "classes.txt"


@dataclass(frozen=True)
class ClassNames:
    """The class list of a set of label maps."""

    by_value: dict[int, str] = field(default_factory=dict)
    """The name of each value."""
    by_color: dict[int, int] = field(default_factory=dict)
    """The value of each color, as 0xRRGGBB. 0 is the background."""
    notes: Sequence[str] = ()
    """The assumptions that numbering the names required, for the report."""


class ObjectRow(NamedTuple):
    """One row of `OBJECT_TABLE_FILE`."""

    id: int
    class_id: int
    class_name: str
    is_crowd: bool


def write_class_table(directory: Path, classes: Classes, ignore_value: int) -> None:
    """Write `CLASS_TABLE_FILE` with rows for the background, each class and the ignore class.

    Args:
        directory: The root of the dataset.
        classes: The id of each is its value in the class maps.
        ignore_value: The value of `IGNORE_CLASS` in the class maps.
    """
    values = np.array([0, *(label_class.id for label_class in classes), ignore_value])
    names = np.array(
        ["background", *(label_class.name for label_class in classes), IGNORE_CLASS.name], object
    )
    write_table(directory / CLASS_TABLE_FILE, {"value": values, "class": names})


def read_class_names(directories: Iterable[Path]) -> ClassNames:
    """Return the first class list in some directories, or an empty one.

    Args:
        directories: Searched in order, without their subdirectories.
    """
    for directory in directories:
        path = directory / CLASS_TABLE_FILE
        if path.is_file() and (rows := read_table_rows(path)) and list(rows[0]) == ["value", "class"]:
            with wrap_file_errors(path):
                return ClassNames({int(row["value"]): unescape_formula(row["class"]) for row in rows})
        for file_name, pattern in _COLOR_LIST_PATTERNS.items():
            if (path := directory / file_name).is_file():
                matches = [match for line in read_text_lines(path) if (match := re.fullmatch(pattern, line))]
                colors = [int(match["r"]) << 16 | int(match["g"]) << 8 | int(match["b"]) for match in matches]
                return _number_classes([match["name"] for match in matches], colors)
        for path in filter(Path.is_file, (directory / name for name in _NAME_LIST_FILES)):
            names = [name for name in read_text_lines(path) if name and name != "__ignore__"]
            return _number_lines(names, path.name)
    return ClassNames()


def read_object_table(directory: Path) -> dict[str, list[ObjectRow]]:
    """Return the rows of an exported `OBJECT_TABLE_FILE` by sample name. A missing name has no rows.

    Args:
        directory: The root of the export.
    """
    path = directory / OBJECT_TABLE_FILE
    rows_by_name = defaultdict(list)
    for row in read_table_rows(path):
        with wrap_file_errors(path):
            class_name = unescape_formula(row["class"])
            rows_by_name[unescape_formula(row["photo"])].append(
                ObjectRow(int(row["object"]), int(row["class_id"]), class_name, row.get("crowd") == "1")
            )
    return rows_by_name


def read_text_lines(path: Path) -> list[str]:
    """Return the lines of a text file, without surrounding white space.

    Args:
        path: UTF-8, or UTF-16 with a byte-order mark. It may be empty.
    """
    return [line.strip() for line in _read_text(path).splitlines()]


def _read_text(path: Path) -> str:
    with wrap_file_errors(path):
        content = path.read_bytes()
        try:
            is_utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            return content.decode("utf-16" if is_utf_16 else "utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"byte {error.start} is not UTF-8; save the file as UTF-8") from None


def read_table_rows(path: Path) -> list[dict[str, str]]:
    """Return the cells of each row of a CSV file by column name.

    Args:
        path: A file with a header row.
    """
    text = _read_text(path)
    with wrap_file_errors(path):
        return list(csv.DictReader(io.StringIO(text, newline="")))


def _number_lines(names: list[str], file_name: str) -> ClassNames:
    """Number the lines of a list without colors from 0 if the first is the background, and else from 1."""
    if names and names[0].casefold() in (*BACKGROUND_NAMES, *_FIRST_LINE_BACKGROUND_NAMES):
        return ClassNames(dict(enumerate(names[1:], 1)))
    notes = [
        f"{file_name} does not start with the background, so {name} is the value 1, and 0 is unlabelled"
        for name in names[:1]
    ]
    return replace(_number_classes(names, [None] * len(names)), notes=notes)


def _number_classes(names: list[str], colors: Sequence[int | None]) -> ClassNames:
    """Give the background the value 0, and the other names the values from 1 in order."""
    class_names = ClassNames()
    for name, color in zip(names, colors, strict=True):
        is_background = name.casefold() in BACKGROUND_NAMES or color == 0
        value = 0 if is_background else len(class_names.by_value) + 1
        if value:
            class_names.by_value[value] = name
        if color is not None:
            class_names.by_color[color] = value
    return class_names
