"""The objects of an annotation, which may overlap.

A raster holds the id of the top object at each pixel. The pixels of an object that others cover are its
hidden part. Its whole mask is the union of the two, so objects that do not overlap cost nothing extra.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from segmentation.annotations.prompt import Prompt
from segmentation.annotations.scale import ImageScale
from segmentation.base.arrays import IntArray
from segmentation.geometry.label_runs import LabelRuns
from segmentation.geometry.mask_patch import EMPTY_PATCH, MaskPatch
from segmentation.geometry.packed_mask import PackedMask

Value = TypeVar("Value")


@dataclass(frozen=True)
class ObjectInstance:
    """One object with its whole mask."""

    patch: MaskPatch
    """All of its pixels, including those that other objects cover."""
    class_id: int
    """The id of its `LabelClass`."""
    is_crowd: bool = False
    """Whether it stands for a group of objects that are not told apart, as COCO's `iscrowd`."""
    is_predicted: bool = False
    """Whether a model made the mask, and the user has not accepted it."""
    certainty: float | None = None
    """The model's certainty from 0 to 1, if it is predicted and the model gives one."""
    id: int = 0
    """Its value in the object raster. `Annotation.add_instances` ignores it and assigns a new one."""


@dataclass(frozen=True)
class AnnotationMetadata:
    """The undoable state of an annotation, apart from its rasters. Edits replace it and never mutate it."""

    class_ids: Mapping[int, int] = field(default_factory=dict)
    """The class id of each object by object id, in stacking order from the bottom to the top."""
    prompts: tuple[Prompt, ...] = ()
    """The prompts that produced the selection. They constrain later predictions."""
    done: bool = False
    """Whether the user has marked the image as completely annotated."""
    hidden_parts: Mapping[int, PackedMask] = field(default_factory=dict)
    """The pixels that objects higher in the order cover, by object id. No entry is empty."""
    crowd_ids: frozenset[int] = frozenset()
    """The objects that are crowds."""
    predictions: Mapping[int, float | None] = field(default_factory=dict)
    """The certainty from 0 to 1, or None if it is unknown, of each predicted object by object id."""
    edited_ids: tuple[int, ...] = ()
    """The objects that the selection will replace. They stay unchanged until it is converted."""
    is_predicted: bool = False
    """Whether a model has labelled the image, and the user has not accepted the result."""
    certainty: float | None = None
    """The model's certainty for the whole image from 0 to 1, or None."""
    background: PackedMask | None = None
    """The pixels that the user has marked as background for a classifier, or None."""
    rejected: PackedMask | None = None
    """The pixels of the suggestions and predictions that the user has rejected, or None."""
    strokes: Mapping[int, PackedMask] = field(default_factory=dict)
    """The pixels that the user has marked as examples for a classifier, by class id. No entry is empty."""
    classifier_id: str = ""
    """Identifies the classifier and the options that have predicted the image, or is empty."""
    scale: ImageScale | None = None
    """The scale that the user has given this image. It overrides that of the directory and of the file."""

    @property
    def used_class_ids(self) -> set[int]:
        """The classes of the objects and of the strokes."""
        return {*self.class_ids.values(), *self.strokes}

    def without_objects(self, object_ids: Collection[int]) -> "AnnotationMetadata":
        """Return a copy with no entry for some objects.

        Args:
            object_ids: A set. Unknown ids are ignored.
        """
        return replace(
            self,
            class_ids=omit_keys(self.class_ids, object_ids),
            hidden_parts=omit_keys(self.hidden_parts, object_ids),
            crowd_ids=self.crowd_ids.difference(object_ids),
            predictions=omit_keys(self.predictions, object_ids),
            edited_ids=tuple(object_id for object_id in self.edited_ids if object_id not in object_ids),
        )

    def remap_classes(self, new_ids: Mapping[int, int]) -> "AnnotationMetadata":
        """Return the metadata with other class ids, or itself if none changes.

        Args:
            new_ids: The new class id by old class id. Other classes keep their ids.
        """
        if all(old_id == new_id for old_id, new_id in new_ids.items()):
            return self
        class_ids = {key: new_ids.get(class_id, class_id) for key, class_id in self.class_ids.items()}
        strokes: dict[int, PackedMask] = {}
        for old_id, stroke in self.strokes.items():
            new_id = new_ids.get(old_id, old_id)
            merged = strokes.get(new_id)
            strokes[new_id] = (
                PackedMask.from_patch(merged.to_patch().union_patch(stroke.to_patch())) if merged else stroke
            )
        if class_ids == self.class_ids and strokes == self.strokes:
            return self
        return replace(self, class_ids=class_ids, strokes=strokes)


def omit_keys(mapping: Mapping[int, Value], keys: Collection[int]) -> dict[int, Value]:
    """Return a copy of a mapping, in the same order, without some keys.

    Args:
        mapping: Values by object id.
        keys: Unknown keys are ignored.
    """
    remaining = dict(mapping)
    for key in keys:
        remaining.pop(key, None)
    return remaining


class LabelPatches:
    """Extracts the pixels of single labels from a label map, each in time proportional to its box.

    Args:
        label_map: (H, W) nonnegative integers. 0 is the background.

    Attributes:
        run_indices: The indices of the runs of each nonzero label that occurs, by label.
    """

    def __init__(self, label_map: IntArray) -> None:
        self._runs = LabelRuns.from_label_map(label_map)
        indices = np.flatnonzero(self._runs.labels)
        indices = indices[np.argsort(self._runs.labels[indices], kind="stable")]
        labels, starts = np.unique(self._runs.labels[indices], return_index=True)
        self.run_indices = dict(zip(labels.tolist(), np.split(indices, starts)[1:], strict=True))

    def extract_patch(self, label: int) -> MaskPatch:
        """Return the pixels of a label, cropped to their bounding box.

        Args:
            label: One that does not occur gives an empty patch.
        """
        return self._runs.extract_patch(self.run_indices[label]) if label in self.run_indices else EMPTY_PATCH


def iterate_object_instances(objects: IntArray, metadata: AnnotationMetadata) -> Iterator[ObjectInstance]:
    """Yield every object with its whole mask, from the bottom to the top.

    Args:
        objects: (H, W) int32: the id of the top object at each pixel, or 0.
        metadata: That of the same annotation. Objects that it does not list are skipped.
    """
    visible_parts = LabelPatches(objects)
    for object_id, class_id in metadata.class_ids.items():
        patch = visible_parts.extract_patch(object_id)
        if hidden_part := metadata.hidden_parts.get(object_id):
            patch = patch.union_patch(hidden_part.to_patch())
        yield ObjectInstance(
            patch,
            class_id,
            is_crowd=object_id in metadata.crowd_ids,
            is_predicted=object_id in metadata.predictions,
            certainty=metadata.predictions.get(object_id),
            id=object_id,
        )
