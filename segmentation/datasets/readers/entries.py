"""What the readers of all formats return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.base.errors import InputError
from segmentation.geometry.coordinates import Rectangle
from segmentation.geometry.mask_patch import MaskPatch

# A dataset with more class values contains object or region ids.
MAX_CLASS_COUNT = 2000

ClassKey = tuple[int | None, str | None]
"""The id and the name of a class, where the source gives them."""
DEFAULT_CLASS_KEY: ClassKey = None, None
IGNORE_CLASS_KEY: ClassKey = IGNORE_CLASS.id, None


@dataclass(frozen=True)
class ImportedShape:
    """One object of a label file."""

    class_key: ClassKey
    """Its class."""
    region: MaskPatch | Rectangle
    """Its whole mask, which may be empty, or its box if the file gives no mask."""
    is_crowd: bool = False
    """Whether it stands for a group of objects."""
    is_predicted: bool = False
    """Whether a model made the mask."""


@dataclass(frozen=True)
class TargetImage:
    """The image for which labels are read."""

    name: str
    """The name to use in messages."""
    shape: tuple[int, int]
    """Height and width of the upright image, in pixels."""

    def check_size(self, width: int, height: int) -> None:
        """Raise `InputError` unless labels have the size of the image.

        Args:
            width: The width of the labels, in pixels.
            height: Their height.
        """
        if (height, width) != self.shape:
            raise InputError(
                f"its labels are {width} x {height} pixels, but {self.name} is "
                f"{self.shape[1]} x {self.shape[0]}"
            )


@dataclass(frozen=True, eq=False)
class LabelEntry:
    """The labels of one image, not yet read."""

    name: str
    """A relative path with forward slashes: that of the label file, or the image's own in a COCO file."""
    path: Path
    """The file that contains the labels."""
    read_shapes: Callable[[TargetImage], list[ImportedShape]]
    """Returns the objects from the bottom to the top, or raises an `InputError` that names the file."""
    context: tuple[str, ...] = ()
    """The names of the directories above `name`. They only decide between images with equal names."""


@dataclass(frozen=True)
class LabelSource:
    """The content of a file or directory, interpreted as one format."""

    entries: list[LabelEntry]
    """One for each image."""
    class_keys: list[ClassKey] = field(default_factory=list)
    """The classes that the source declares, used or not."""
    list_notes: Callable[[], list[str]] = list
    """Returns the decisions that reading the entries involved, for the report."""
    uses_options: bool = False
    """Whether the entries are label maps whose meaning depends on `ImportOptions`."""


def sort_by_area(shapes: list[ImportedShape]) -> list[ImportedShape]:
    """Return shapes with the largest at the bottom, so that all stay visible.

    Args:
        shapes: From a format that defines no stacking order.
    """

    def compute_area(shape: ImportedShape) -> float:
        region = shape.region
        return int(region.mask.sum()) if isinstance(region, MaskPatch) else region[2] * region[3]

    return sorted(shapes, key=compute_area, reverse=True)
