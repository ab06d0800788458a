"""Reading of Pascal VOC's XML files, which give boxes and class names."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from segmentation.base.errors import InputError
from segmentation.datasets.readers.entries import ImportedShape, TargetImage, sort_by_area
from segmentation.io.files import open_input

# The classes of the Pascal VOC challenge, by id from 1.
VOC_CLASS_NAMES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train"),
    "tvmonitor",
)


def read_voc_boxes(path: Path, target: TargetImage) -> list[ImportedShape]:
    """Read the boxes of one image. Their corners are inclusive, and count from 1.

    Args:
        path: The XML file.
        target: The image that it is for.
    """
    shapes = []
    with open_input(path) as stream:
        root = ElementTree.parse(stream).getroot()
        if root.tag != "annotation":
            raise InputError("this XML file is not supported: it is not a Pascal VOC annotation")
        size = [int(float(root.findtext(f"size/{name}") or 0)) for name in ("width", "height")]
        if all(size):
            target.check_size(*size)
        for element in root.findall("object"):
            left, top, right, bottom = (
                float(element.findtext(f"bndbox/{name}", "")) for name in ("xmin", "ymin", "xmax", "ymax")
            )
            box = left - 1, top - 1, right - left + 1, bottom - top + 1
            shapes.append(ImportedShape((None, element.findtext("name", "").strip() or None), box))
    return sort_by_area(shapes)


def has_standard_classes(root: Path, xml_paths: Iterable[Path]) -> bool:
    """Return whether a dataset in VOC's layout is the challenge's own. Many others copy the layout.

    Args:
        root: The directory that contains SegmentationClass.
        xml_paths: Its XML annotations. If there are none, the name of `root` decides.
    """
    is_named = re.fullmatch(r"VOC20\d\d", root.resolve().name, re.IGNORECASE) is not None
    is_attributed = False
    for path in xml_paths:
        with contextlib.suppress(InputError), open_input(path) as stream:
            annotation = ElementTree.parse(stream)
            if any(name.text not in VOC_CLASS_NAMES for name in annotation.findall("object/name")):
                return False
            is_attributed |= "VOC" in annotation.findtext("source/database", "")
    return is_named or is_attributed
