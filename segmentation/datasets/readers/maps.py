"""Reading of label maps and color masks as classes or objects, and of Pascal VOC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from segmentation.annotations.objects import LabelPatches
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.datasets.catalog import WhiteMeaning
from segmentation.datasets.class_table import ClassNames, ObjectRow
from segmentation.datasets.readers.entries import (
    DEFAULT_CLASS_KEY,
    IGNORE_CLASS_KEY,
    MAX_CLASS_COUNT,
    ClassKey,
    ImportedShape,
    TargetImage,
)
from segmentation.datasets.readers.map_encoding import (
    MAXIMUM_VALUES,
    MIN_GRAY_LEVEL_GAP,
    MapEncoding,
    infer_encoding,
    iterate_readable_maps,
)
from segmentation.datasets.readers.map_values import IGNORED_VALUE, MapValues, read_map_values
from segmentation.geometry.mask_patch import EMPTY_PATCH, MaskPatch
from segmentation.geometry.morphology import label_components

MAX_CLASS_VALUE = 65_535
IGNORE_NAMES = "ignore", "__ignore__", "void"


@dataclass
class LabelMapSet:
    """The maps of one dataset, which share an encoding."""

    paths: Sequence[Path] = ()
    """All of the maps. They are read in advance only if some map's values are ambiguous."""
    as_objects: bool = False
    """Whether the values are object ids instead of class ids."""
    white: WhiteMeaning = WhiteMeaning.AUTO
    """The meaning of 255."""
    class_names: ClassNames = field(default_factory=ClassNames)
    """The class list that comes with the maps."""
    monitor: Monitor = NULL_MONITOR
    """Can cancel reading all maps."""
    _notes: list[str] = field(default_factory=list)

    def list_notes(self) -> list[str]:
        """Return the decisions that the maps read so far have required."""
        return [*self._notes, *(() if self.as_objects else self.class_names.notes)]

    def list_class_keys(self) -> list[ClassKey]:
        """Return the classes that `class_names` declares."""
        keys = [self._get_class_key(value, False) for value in self.class_names.by_value if value > 0]
        return [] if self.as_objects else [key for key in keys if key != IGNORE_CLASS_KEY]

    def read_shapes(self, path: Path, target: TargetImage) -> list[ImportedShape]:
        """Return an object for each label of a map. As objects, a binary mask gives one per component.

        Args:
            path: One of `paths`.
            target: The image that it is for.
        """
        decoded = read_map_values(path, target.check_size)
        encoding = self._get_encoding(decoded)
        labels = [value for value in decoded.distinct_values if value not in MAXIMUM_VALUES]
        max_label = 0 if decoded.is_color else max(labels, default=0)
        if not self.as_objects and (len(labels) > MAX_CLASS_COUNT + 1 or max_label > MAX_CLASS_VALUE):
            raise InputError(
                f"{path}: a class map has at most {MAX_CLASS_COUNT:,} values up to {MAX_CLASS_VALUE:,}, "
                f"got {len(labels):,} up to {max(labels):,}; import them as objects"
            )
        shapes = []
        for label, patch in encoding.extract_patches(decoded):
            if label == IGNORED_VALUE:
                shapes.append(ImportedShape(IGNORE_CLASS_KEY, patch))
            elif encoding.is_color and self.class_names.by_color.get(label) == 0:
                continue  # The class list names this color as the background.
            elif self.as_objects:
                parts = _split_components(patch) if encoding.is_binary else [patch]
                shapes += [ImportedShape(DEFAULT_CLASS_KEY, part) for part in parts]
            else:
                class_key = self._get_class_key(label, encoding.is_color)
                if encoding.is_binary and label in MAXIMUM_VALUES and class_key == (label, None):
                    names = [name for value, name in self.class_names.by_value.items() if value > 0]
                    class_key = (None, names[0]) if len(names) == 1 else DEFAULT_CLASS_KEY
                shapes.append(ImportedShape(class_key, patch))
        return shapes

    def read_instance_shapes(self, path: Path, object_path: Path, target: TargetImage) -> list[ImportedShape]:
        """Divide the classes of a map among the objects of a second map, as Pascal VOC stores them.

        Args:
            path: The class map, one of `paths`.
            object_path: The object map. Each object gets the class that most of its pixels have.
            target: The image that they are for.
        """
        class_shapes = self.read_shapes(path, target)
        class_numbers = np.zeros(target.shape, np.int32)
        for number, shape in enumerate(class_shapes, 1):
            assert isinstance(shape.region, MaskPatch)
            if shape.class_key != IGNORE_CLASS_KEY:
                class_numbers[shape.region.box.slices][shape.region.mask] = number
        decoded = read_map_values(object_path, target.check_size)
        shapes = []
        for label, patch in infer_encoding(iter([decoded]), WhiteMeaning.IGNORE).extract_patches(decoded):
            window = class_numbers[patch.box.slices]
            counts = np.bincount(window[patch.mask], minlength=2)[1:]
            if label != IGNORED_VALUE and counts.any():
                is_member = patch.mask & (window == counts.argmax() + 1)
                window[is_member] = 0
                region = MaskPatch.from_mask(is_member, *patch.box[:2])
                shapes.append(ImportedShape(class_shapes[counts.argmax()].class_key, region))
        remainders = LabelPatches(class_numbers)
        for number in remainders.run_indices:
            shapes.append(ImportedShape(class_shapes[number - 1].class_key, remainders.extract_patch(number)))
        return shapes + [shape for shape in class_shapes if shape.class_key == IGNORE_CLASS_KEY]

    @cached_property
    def _shared_encoding(self) -> MapEncoding:
        maps = iterate_readable_maps(self.paths, self.monitor)
        encoding = infer_encoding(maps, self.white, list(self.class_names.by_color))
        self._notes += encoding.notes
        if self.as_objects and encoding.is_binary:
            self._notes.append("The masks are binary, so each connected part is an object")
        return encoding

    def _get_encoding(self, decoded: MapValues) -> MapEncoding:
        labels = [value for value in decoded.distinct_values if value > 0]
        named_maxima = [value for value in MAXIMUM_VALUES if value in self.class_names.by_value]
        if named_maxima and self.white is WhiteMeaning.AUTO and not (decoded.is_color or decoded.is_soft):
            name = self.class_names.by_value[named_maxima[-1]]
            note = f"The value {named_maxima[-1]} is {name}, as the class list says"
            if named_maxima[-1] in labels and note not in self._notes:
                self._notes.append(note)
            return MapEncoding(labels={named_maxima[-1]: IGNORED_VALUE} if name in IGNORE_NAMES else {})
        is_plain = not (decoded.is_color or decoded.is_soft or set(labels) & set(MAXIMUM_VALUES))
        is_plain &= decoded.has_palette or max(labels, default=0) < MIN_GRAY_LEVEL_GAP
        if is_plain and not (self.as_objects and len(labels) == 1):
            return MapEncoding()
        return self._shared_encoding

    def _get_class_key(self, label: int, is_color: bool) -> ClassKey:
        if is_color:
            if label not in self.class_names.by_color:
                return None, f"#{label:06x}"
            label = self.class_names.by_color[label]
        name = self.class_names.by_value.get(label)
        is_forced = self.white is WhiteMeaning.LABEL and label in MAXIMUM_VALUES
        if name and name.casefold() in IGNORE_NAMES:
            return (label, None) if is_forced else IGNORE_CLASS_KEY
        return label, name


def read_listed_objects(path: Path, rows: Sequence[ObjectRow], target: TargetImage) -> list[ImportedShape]:
    """Read the objects of one image of an "object-map" or "object-masks" export.

    Args:
        path: The object map, or the directory with one mask per object.
        rows: The rows of the object table for this image.
        target: The image that the objects are for.
    """

    def read_patches(map_path: Path) -> Mapping[int, MaskPatch]:
        return dict(
            MapEncoding().extract_patches(read_map_values(map_path, target.check_size, is_exact=True))
        )

    if not path.is_file():
        patches = {row.id: read_patches(path / f"{row.id}.png").get(255, EMPTY_PATCH) for row in rows}
    else:
        patches = dict(read_patches(path))
    shapes = [
        ImportedShape((row.class_id, row.class_name), patches.pop(row.id, EMPTY_PATCH), row.is_crowd)
        for row in rows
    ]
    return shapes + [ImportedShape(DEFAULT_CLASS_KEY, patch) for patch in patches.values()]


def _split_components(patch: MaskPatch) -> list[MaskPatch]:
    labels = np.zeros(patch.box.shape, np.int32)
    labels[patch.mask] = label_components(patch)
    components = LabelPatches(labels)
    parts = map(components.extract_patch, components.run_indices)
    return [MaskPatch(part.box.translate_by(*patch.box[:2]), part.mask) for part in parts]
