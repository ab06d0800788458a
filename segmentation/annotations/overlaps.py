"""Edits of a stack of overlapping objects, which keep the object raster and the hidden parts consistent."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from segmentation.annotations.objects import LabelPatches
from segmentation.base.arrays import IntArray, Mask
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.packed_mask import PackedMask

HiddenParts = dict[int, PackedMask]


def add_hidden_pixels(hidden_parts: HiddenParts, object_id: int, patch: MaskPatch) -> None:
    """Add pixels to the hidden part of an object.

    Args:
        hidden_parts: By object id. It is edited in place.
        object_id: The covered object.
        patch: The pixels, cropped to their bounding box. It may be empty.
    """
    if patch.box.area:
        if object_id in hidden_parts:
            patch = patch.union_patch(hidden_parts[object_id].to_patch())
        hidden_parts[object_id] = PackedMask.from_patch(patch, compression_level=1)


def hide_covered_pixels(hidden_parts: HiddenParts, window: IntArray, patch: MaskPatch) -> None:
    """Add the visible pixels that are about to be covered to the hidden parts of their objects.

    Args:
        hidden_parts: By object id. It is edited in place.
        window: Int32 of shape `patch.box.shape`: the id of the top object at each pixel, or 0.
        patch: The pixels that other objects will take.
    """
    covered = MaskPatch.from_mask((window != 0) & patch.mask)
    if covered.box.area:
        left, top = covered.box.translate_by(*patch.box[:2])[:2]
        parts = LabelPatches(window[covered.box.slices] * covered.mask)
        for object_id in parts.run_indices:
            part = parts.extract_patch(object_id)
            add_hidden_pixels(hidden_parts, object_id, MaskPatch(part.box.translate_by(left, top), part.mask))


def take_hidden_pixels(hidden_parts: HiddenParts, object_id: int, patch: MaskPatch) -> MaskPatch | None:
    """Remove pixels from the hidden part of an object, and return those that it had, or None.

    Args:
        hidden_parts: By object id. It is edited in place.
        object_id: The object, which need not have a hidden part.
        patch: The pixels to remove. The box of the result lies within its box.
    """
    packed = hidden_parts.get(object_id)
    if packed is None or not _do_boxes_overlap(packed.box, patch.box):
        return None
    part = packed.to_patch()
    is_taken = part.mask & patch.to_mask(part.box)
    if not is_taken.any():
        return None
    del hidden_parts[object_id]
    add_hidden_pixels(hidden_parts, object_id, MaskPatch.from_mask(part.mask & ~is_taken, *part.box[:2]))
    return MaskPatch.from_mask(is_taken, *part.box[:2])


def reveal_hidden_pixels(hidden_parts: HiddenParts, order: Iterable[int], patch: MaskPatch) -> IntArray | int:
    """Find the objects that become visible where the top object is removed.

    Args:
        hidden_parts: By object id. The revealed pixels are removed from it in place.
        order: The remaining object ids, from the top to the bottom.
        patch: The N pixels that lose their top object.

    Returns:
        (N,) int32 new top ids in row-major order, with 0 for the background; or 0 if nothing is revealed.
    """
    if not any(_do_boxes_overlap(part.box, patch.box) for part in hidden_parts.values()):
        return 0
    vacant = MaskPatch(patch.box, patch.mask.copy())
    top_ids = np.zeros(patch.box.shape, np.int32)
    for object_id in order:
        if revealed := take_hidden_pixels(hidden_parts, object_id, vacant):
            slices = revealed.box.translate_by(-patch.box.left, -patch.box.top).slices
            top_ids[slices][revealed.mask] = object_id
            vacant.mask[slices] &= ~revealed.mask
    return top_ids[patch.mask]


def flatten_patches(
    hidden_parts: HiddenParts, patches: Mapping[int, MaskPatch]
) -> tuple[MaskPatch, IntArray]:
    """Stack new objects on each other.

    They are drawn from the top down, so that each hidden part is compressed once.

    Args:
        hidden_parts: By object id. It receives the covered pixels of the new objects.
        patches: At least one whole mask by new object id, from the bottom to the top.

    Returns:
        The N pixels of their union, and the (N,) int32 top id of each in row-major order.
    """
    lefts, tops, rights, bottoms = zip(*(patch.box for patch in patches.values()), strict=True)
    box = Box(min(lefts), min(tops), max(rights), max(bottoms))
    top_ids = np.zeros(box.shape, np.int32)
    for object_id, patch in reversed(list(patches.items())):
        window = top_ids[patch.box.translate_by(-box.left, -box.top).slices]
        is_hidden = patch.mask & (window != 0)
        window[patch.mask & ~is_hidden] = object_id
        add_hidden_pixels(hidden_parts, object_id, MaskPatch.from_mask(is_hidden, *patch.box[:2]))
    union = MaskPatch(box, top_ids != 0)
    return union, top_ids[union.mask]


def find_object_pixels(top_ids: IntArray, object_ids: Collection[int]) -> Mask:
    """Return a bool array that is true where one of some objects is on top.

    Args:
        top_ids: The object raster, or a window of it.
        object_ids: The objects to find.
    """
    ids = list(object_ids)
    return top_ids == ids[0] if len(ids) == 1 else np.isin(top_ids, ids)


def _do_boxes_overlap(first: Box, second: Box) -> bool:
    return (
        first.left < second.right
        and second.left < first.right
        and first.top < second.bottom
        and second.top < first.bottom
    )
