"""Holes, connected components, offsets and overlap of masks."""

import cv2
import numpy as np

from segmentation.base.arrays import IntArray, Mask
from segmentation.geometry.mask_patch import Box, MaskPatch

# A component is small if its area is below this fraction of the largest component's area.
SMALL_COMPONENT_FRACTION = 0.02


def find_holes(patch: MaskPatch) -> MaskPatch:
    """Return the background pixels that are not 4-connected to the outside of the mask.

    Args:
        patch: The mask and its position.
    """
    filled = np.pad(patch.mask, 1).view(np.uint8)
    cv2.floodFill(filled, None, (0, 0), (1,))
    return MaskPatch.from_mask(filled[1:-1, 1:-1] == 0, *patch.box[:2])


def find_small_components(patch: MaskPatch) -> MaskPatch:
    """Return the components whose area is below `SMALL_COMPONENT_FRACTION` of the largest one's.

    Args:
        patch: The mask and its position.
    """
    labels = label_components(patch)
    areas = np.bincount(labels, minlength=1)
    mask = patch.mask.copy()
    mask[patch.mask] = (areas < SMALL_COMPONENT_FRACTION * areas.max())[labels]
    return MaskPatch.from_mask(mask, *patch.box[:2])


def offset_mask(mask: Mask, distance: int) -> Mask:
    """Dilate or erode a mask by a disc. The image's border does not erode it.

    Args:
        mask: (H, W) bool. It is returned as is for a distance of 0.
        distance: Radius of the disc in pixels: positive to dilate, negative to erode.
    """
    if distance == 0 or not mask.any() or mask.all():
        return mask
    slices = Box.from_mask(mask).add_margin(max(distance, 1)).intersect_box(Box.from_shape(mask.shape)).slices
    source = ~mask[slices] if distance > 0 else np.ascontiguousarray(mask[slices])
    distances = cv2.distanceTransform(source.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    result = np.zeros(mask.shape, bool)
    result[slices] = distances <= distance if distance > 0 else distances > -distance
    return result


def label_components(patch: MaskPatch) -> IntArray:
    """Label the 8-connected components of a mask.

    Args:
        patch: A mask with N true pixels.

    Returns:
        (N,) int32: the component of each true pixel in row-major order, from 1.
    """
    if not patch.box.area:
        return np.empty(0, np.int32)
    _, labels = cv2.connectedComponents(np.ascontiguousarray(patch.mask).view(np.uint8), connectivity=8)
    return np.asarray(labels[patch.mask], np.int32)


def keep_overlapping_components(mask: Mask, marker: Mask) -> Mask:
    """Return the 8-connected components of a mask that overlap a marker.

    Args:
        mask: (h, w) bool.
        marker: (h, w) bool.
    """
    if not mask.size:  # OpenCV does not accept an empty array.
        return mask
    label_count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=8)
    components = np.asarray(labels, np.int32)
    is_kept = np.zeros(label_count, bool)
    is_kept[components[mask & marker]] = True
    return np.asarray(is_kept.take(components))


def compute_iou(first: Mask, second: Mask) -> float:
    """Return the intersection over union of two masks, or 0 if both are empty.

    Args:
        first: (h, w) bool.
        second: (h, w) bool.
    """
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)
