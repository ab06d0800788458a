"""Strokes that teach the classifier. They are saved with the labels, but are no objects."""

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.geometry.mask_patch import EMPTY_PATCH, MaskPatch
from segmentation.geometry.packed_mask import PackedMask

BACKGROUND_ID = 0
REJECTED_ID = -2


def get_strokes(metadata: AnnotationMetadata) -> dict[int, PackedMask]:
    """Return the stroke pixels by class id, including `BACKGROUND_ID` and `REJECTED_ID`.

    Args:
        metadata: That of an annotation.
    """
    masks = {REJECTED_ID: metadata.rejected, BACKGROUND_ID: metadata.background, **metadata.strokes}
    return {class_id: mask for class_id, mask in masks.items() if mask}


def paint_stroke(annotation: Annotation, patch: MaskPatch, class_id: int | None) -> None:
    """Give pixels to the strokes of one class, and remove them from all others. The caller commits.

    Args:
        annotation: Its objects do not change.
        patch: The pixels, within the image.
        class_id: A class, `BACKGROUND_ID`, `REJECTED_ID`, or None to only erase.
    """
    strokes = get_strokes(annotation.metadata)
    for other_id, packed in list(strokes.items()):
        if other_id != class_id and packed.box.intersect_box(patch.box).area:
            mask = packed.to_patch().mask & ~patch.to_mask(packed.box)
            strokes[other_id] = PackedMask.from_patch(MaskPatch.from_mask(mask, *packed.box[:2]))
    if class_id is not None and patch.mask.any():
        previous = strokes[class_id].to_patch() if class_id in strokes else EMPTY_PATCH
        strokes[class_id] = PackedMask.from_patch(previous.union_patch(patch))
    strokes = {key: packed for key, packed in strokes.items() if packed.box.area}
    background, rejected = strokes.pop(BACKGROUND_ID, None), strokes.pop(REJECTED_ID, None)
    annotation.update_metadata(background=background, rejected=rejected, strokes=strokes)
