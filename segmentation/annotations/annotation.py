"""The editable annotation of one image: its objects, the current selection, and their undo history."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from segmentation.annotations import overlaps
from segmentation.annotations.changes import RasterChange
from segmentation.annotations.edit_history import EditHistory
from segmentation.annotations.objects import (
    AnnotationMetadata,
    ObjectInstance,
    iterate_object_instances,
    omit_keys,
)
from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import IntArray, Mask
from segmentation.geometry.label_runs import LabelRuns
from segmentation.geometry.mask_patch import Box, MaskPatch


class Annotation(EditHistory):
    """The objects and the selection of one image, with the edits that change them.

    Args:
        objects: (H, W) int32: the id of the top object at each pixel, or 0. It is edited in place.
        selection: (H, W) bool: the pixels of the object being created. It is edited in place.
        metadata: Has a class id for each object, and the hidden parts of those that others cover.
    """

    def __init__(self, objects: IntArray, selection: Mask, metadata: AnnotationMetadata) -> None:
        super().__init__(metadata)
        self.objects = objects
        self.selection = selection
        self._erased_ids: set[int] = set()

    @classmethod
    def create_empty(cls, shape: tuple[int, ...]) -> "Annotation":
        """Create an annotation with no objects and no selection.

        Args:
            shape: (H, W, ...) of the image.
        """
        return cls(np.zeros(shape[:2], np.int32), np.zeros(shape[:2], bool), AnnotationMetadata())

    def copy_selection(self) -> MaskPatch:
        """Return a copy of the selection, cropped to its bounding box."""
        patch = MaskPatch.from_mask(self.selection)
        return MaskPatch(patch.box, patch.mask.copy())

    def update_selection(self, patch: MaskPatch, positive: bool = True, *, protect: bool = False) -> None:
        """Add pixels to the selection, or remove them.

        Args:
            patch: The pixels, within the image.
            positive: True adds them, and false removes them.
            protect: Do not add pixels that belong to an object.
        """
        is_changed = patch.mask & (self.selection[patch.box.slices] != positive)
        if protect and positive and self.metadata.class_ids:
            is_changed &= ~self.get_protected_mask(patch.box)
        self._set_selected(MaskPatch.from_mask(is_changed, *patch.box[:2]), positive)

    def get_protected_mask(self, box: Box) -> Mask:
        """Return a new mask of the pixels that belong to an object, except those of the edited objects.

        Args:
            box: The part of the image that the result covers.
        """
        top_ids = self.objects[box.slices]
        is_protected: Mask = top_ids != 0
        if edited_ids := self.metadata.edited_ids:
            is_protected &= ~overlaps.find_object_pixels(top_ids, edited_ids)
            for object_id in self.metadata.hidden_parts.keys() & edited_ids:
                is_protected &= ~self.metadata.hidden_parts[object_id].to_patch().to_mask(box)
        return is_protected

    def clear_selection(self) -> None:
        """Deselect all pixels, and discard the prompts. Objects that were being edited stay as they were."""
        self._set_selected(MaskPatch.from_mask(self.selection), False)
        self.update_metadata(prompts=(), edited_ids=())

    def convert_selection(self, class_id: int, component_labels: IntArray | None = None) -> None:
        """Convert the selection to objects, which replace the edited ones, and clear it.

        The first new object takes the id, the stacking position and the crowd flag of the first edited one.

        Args:
            class_id: The class of the new objects.
            component_labels: (N,) labels from 1, one per selected pixel in row-major order. Each label
                becomes an object. With None, the whole selection becomes one object.
        """
        patch = MaskPatch.from_mask(self.selection)
        object_count = 1 if component_labels is None else int(component_labels.max(initial=0))
        labels = component_labels if component_labels is not None and object_count > 1 else 1
        edited_ids = self.metadata.edited_ids
        if edited_ids and patch.box.area:
            first_mask = patch.mask.copy()
            first_mask[patch.mask] = labels == 1
            self.delete_objects(edited_ids[1:])
            self._replace_mask(edited_ids[0], MaskPatch.from_mask(first_mask, *patch.box[:2]))
            self.set_object_class(edited_ids[:1], class_id)
            self.accept_predictions(edited_ids[:1])
            if not isinstance(labels, int):
                remainder = MaskPatch.from_mask(patch.mask & ~first_mask, *patch.box[:2])
                self.add_objects(remainder, labels[labels > 1] - 1, [class_id] * (object_count - 1))
        else:
            self.delete_objects(edited_ids)
            self.add_objects(patch, labels, [class_id] * object_count)
        self.clear_selection()

    def add_objects(
        self,
        patch: MaskPatch,
        labels: IntArray | int,
        class_ids: Sequence[int],
        *,
        is_predicted: bool = False,
        certainties: Sequence[float] | None = None,
    ) -> list[int]:
        """Add disjoint objects on top of the existing ones, and return their ids.

        Args:
            patch: The N pixels of all new objects.
            labels: (N,) consecutive labels from 1, one per pixel in row-major order, or 1 for one object.
            class_ids: The class of each new object, in the order of the labels.
            is_predicted: Mark the new objects as predicted.
            certainties: From 0 to 1 for each new object. Used if `is_predicted`.
        """
        if not patch.box.area:
            return []
        max_id = max(self.metadata.class_ids, default=0)
        new_class_ids = dict(enumerate(class_ids, max_id + 1))
        self._cover_pixels(patch, max_id + labels, dict(self.metadata.hidden_parts))
        self.update_metadata(class_ids={**self.metadata.class_ids, **new_class_ids})
        if is_predicted:
            values = [None] * len(class_ids) if certainties is None else list(map(float, certainties))
            predictions = dict(zip(new_class_ids, values, strict=True))
            self.update_metadata(predictions={**self.metadata.predictions, **predictions})
        return list(new_class_ids)

    def add_instances(self, instances: Iterable[ObjectInstance]) -> list[int]:
        """Add objects that may overlap on top of the existing ones, and return their ids.

        Args:
            instances: From the bottom to the top, within the image. Those without pixels are skipped.
        """
        metadata = self.metadata
        first_id = max(metadata.class_ids, default=0) + 1
        added = dict(enumerate((item for item in instances if item.patch.mask.any()), first_id))
        if added:
            hidden_parts = dict(metadata.hidden_parts)
            patches = {object_id: item.patch for object_id, item in added.items()}
            self._cover_pixels(*overlaps.flatten_patches(hidden_parts, patches), hidden_parts)
            predictions = {key: item.certainty for key, item in added.items() if item.is_predicted}
            self.update_metadata(
                class_ids={**metadata.class_ids, **{key: item.class_id for key, item in added.items()}},
                crowd_ids=metadata.crowd_ids | {key for key, item in added.items() if item.is_crowd},
                predictions={**metadata.predictions, **predictions},
            )
        return list(added)

    def iterate_instances(self) -> Iterator[ObjectInstance]:
        """Yield every object with its whole mask, from the bottom to the top."""
        return iterate_object_instances(self.objects, self.metadata)

    def reopen_objects(self, object_ids: Iterable[int]) -> None:
        """Add the whole masks of objects to the selection, which replaces them once it is converted.

        An edit of other objects that is in progress is kept first.

        Args:
            object_ids: The objects to edit again. Unknown ids are ignored.
        """
        ids = tuple(
            object_id for object_id in dict.fromkeys(object_ids) if object_id in self.metadata.class_ids
        )
        edited_ids = self.metadata.edited_ids
        if set(ids) <= set(edited_ids):
            return
        if edited_ids:
            self.convert_selection(self.metadata.class_ids[edited_ids[0]])
            ids = tuple(object_id for object_id in ids if object_id in self.metadata.class_ids)
        self.update_selection(self.get_object_patch(ids))
        self.update_metadata(edited_ids=ids)

    def apply_prompt(self, prompt: Prompt, patch: MaskPatch) -> None:
        """Apply a prediction to the selection, record its prompt, and commit.

        Args:
            prompt: The click, stroke or box.
            patch: The pixels to add for a positive prompt, or to remove for a negative one.
        """
        self.update_selection(patch, prompt.positive)
        self.update_metadata(prompts=(*self.metadata.prompts, prompt))
        self.commit_edit()

    def erase_pixels(self, patch: MaskPatch) -> None:
        """Remove pixels from all objects, covered or not, except those that are being edited.

        Args:
            patch: The pixels, within the image.
        """
        edited_ids = self.metadata.edited_ids
        hidden_parts = dict(self.metadata.hidden_parts)
        for object_id in hidden_parts.keys() - edited_ids:
            if overlaps.take_hidden_pixels(hidden_parts, object_id, patch):
                self._erased_ids.add(object_id)
        top_ids = self.objects[patch.box.slices]
        is_changed = patch.mask & (top_ids != 0) & ~overlaps.find_object_pixels(top_ids, edited_ids)
        self._erased_ids.update(np.unique(top_ids[is_changed]).tolist())
        self._uncover_pixels(MaskPatch.from_mask(is_changed, *patch.box[:2]), hidden_parts)

    def get_object_patch(self, object_ids: Iterable[int]) -> MaskPatch:
        """Return the union of the whole masks of some objects.

        Args:
            object_ids: Unknown ids are ignored.
        """
        ids = set(object_ids)
        mask = overlaps.find_object_pixels(self.objects, ids)
        for object_id in self.metadata.hidden_parts.keys() & ids:
            part = self.metadata.hidden_parts[object_id].to_patch()
            mask[part.box.slices] |= part.mask
        return MaskPatch.from_mask(mask)

    def delete_objects(self, object_ids: Iterable[int]) -> None:
        """Delete objects. The objects that they covered become visible.

        Args:
            object_ids: Unknown ids are ignored.
        """
        if ids := self.metadata.class_ids.keys() & object_ids:
            self._remove_masks(ids)
            self.metadata = self.metadata.without_objects(ids)
            self.revision += 1

    def restack_objects(self, object_ids: Iterable[int], *, to_top: bool) -> None:
        """Move objects to one end of the stacking order. Their order among themselves is kept.

        Args:
            object_ids: Unknown ids are ignored.
            to_top: True moves them above all others, and false below.
        """
        ids = set(object_ids)
        class_ids = self.metadata.class_ids
        order = sorted(class_ids, key=lambda object_id: (object_id in ids) == to_top)
        if order == list(class_ids):
            return
        moved = []
        if self.metadata.hidden_parts:  # Otherwise no pixel changes.
            moved = list(
                iterate_object_instances(self.objects, self.metadata.without_objects(class_ids.keys() - ids))
            )
            self._remove_masks(ids)
        self.metadata = replace(self.metadata, class_ids={key: class_ids[key] for key in order})
        self.revision += 1
        if moved:
            self._insert_masks({item.id: item.patch for item in moved})

    def set_crowd(self, object_ids: Iterable[int], is_crowd: bool) -> None:
        """Set the crowd flag of some objects.

        Args:
            object_ids: Unknown ids are ignored.
            is_crowd: The new value.
        """
        ids, crowd_ids = self.metadata.class_ids.keys() & object_ids, self.metadata.crowd_ids
        self.update_metadata(crowd_ids=crowd_ids | ids if is_crowd else crowd_ids - ids)

    def accept_predictions(self, object_ids: Iterable[int] | None = None) -> None:
        """Turn predicted objects into labels.

        Args:
            object_ids: Other ids are ignored. None accepts all, and clears the image's own predicted flag.
        """
        if object_ids is None:
            self.update_metadata(predictions={}, is_predicted=False, certainty=None, classifier_id="")
        else:
            self.update_metadata(predictions=omit_keys(self.metadata.predictions, set(object_ids)))

    def set_object_class(self, object_ids: Iterable[int], class_id: int) -> None:
        """Change the class of some objects.

        Args:
            object_ids: Unknown ids are ignored.
            class_id: The new class.
        """
        existing_ids = self.metadata.class_ids.keys() & object_ids
        self.update_metadata(class_ids={**self.metadata.class_ids, **dict.fromkeys(existing_ids, class_id)})

    def commit_edit(self) -> bool:
        """Record the uncommitted changes as one undo step, and return whether there were any."""
        self._remove_empty_objects()
        return super().commit_edit()

    def _replace_mask(self, object_id: int, patch: MaskPatch) -> None:
        self._remove_masks({object_id})
        self._insert_masks({object_id: patch})

    def _remove_masks(self, object_ids: set[int]) -> None:
        """Remove all pixels of some objects, and keep their other metadata."""
        visible = MaskPatch.from_mask(overlaps.find_object_pixels(self.objects, object_ids))
        self._uncover_pixels(visible, omit_keys(self.metadata.hidden_parts, object_ids))

    def _insert_masks(self, patches: Mapping[int, MaskPatch]) -> None:
        """Give pixels to objects that have none, and that are consecutive in the stacking order."""
        hidden_parts = dict(self.metadata.hidden_parts)
        union, top_ids = overlaps.flatten_patches(hidden_parts, patches)
        order = list(self.metadata.class_ids)
        higher_ids = order[order.index(list(patches)[-1]) + 1 :]
        is_hidden = union.mask & overlaps.find_object_pixels(self.objects[union.box.slices], higher_ids)
        if is_hidden.any():
            new_ids = np.zeros(union.box.shape, np.int32)
            new_ids[union.mask] = top_ids
            overlaps.hide_covered_pixels(hidden_parts, new_ids, MaskPatch(union.box, is_hidden))
            union = MaskPatch(union.box, union.mask & ~is_hidden)
            top_ids = new_ids[union.mask]
        self._cover_pixels(union, top_ids, hidden_parts)

    def _cover_pixels(
        self, patch: MaskPatch, top_ids: IntArray | int, hidden_parts: overlaps.HiddenParts
    ) -> None:
        if patch.mask.any():
            overlaps.hide_covered_pixels(hidden_parts, self.objects[patch.box.slices], patch)
            self.apply_change(RasterChange(self.objects, patch, top_ids))
        self.update_metadata(hidden_parts=hidden_parts)

    def _uncover_pixels(self, patch: MaskPatch, hidden_parts: overlaps.HiddenParts) -> None:
        if patch.box.area:
            order = reversed(list(self.metadata.class_ids))
            top_ids = overlaps.reveal_hidden_pixels(hidden_parts, order, patch)
            self.apply_change(RasterChange(self.objects, patch, top_ids))
        self.update_metadata(hidden_parts=hidden_parts)

    def _set_selected(self, patch: MaskPatch, is_selected: bool) -> None:
        if patch.box.area:
            self.apply_change(RasterChange(self.selection, patch, is_selected))

    def _remove_empty_objects(self) -> None:
        """Remove from the metadata the objects that have lost their last pixel."""
        if (
            candidate_ids := self._erased_ids
            & self.metadata.class_ids.keys() - self.metadata.hidden_parts.keys()
        ):
            remaining_ids = np.unique(LabelRuns.from_label_map(self.objects).labels).tolist()
            if empty_ids := candidate_ids.difference(remaining_ids):
                self.metadata = self.metadata.without_objects(empty_ids)
                self.revision += 1
        self._erased_ids = set()
