"""Gives each pixel that several targets' masks claim to one of them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray
from segmentation.geometry.mask_patch import Box, MaskPatch


class MaskClaim(NamedTuple):
    """One target's bid for pixels.

    Attributes:
        proposed: The mask that its backend found.
        predicted: Its previous mask, moved with the target.
    """

    proposed: MaskPatch
    predicted: MaskPatch


def resolve_claims(claims: Sequence[MaskClaim]) -> list[MaskPatch]:
    """Return disjoint masks, one per claim.

    A contested pixel goes to the target whose predicted mask is nearest. Inside several predicted masks
    it goes to the smallest, as in a label map, so that a part keeps its pixels from the whole.

    Args:
        claims: The claims of all targets in one frame.
    """
    masks = [claim.proposed for claim in claims]
    by_area = sorted(range(len(claims)), key=lambda index: np.count_nonzero(claims[index].predicted.mask))
    for smaller, larger in itertools.combinations(by_area, 2):
        if not count_shared_pixels(masks[smaller], masks[larger]):
            continue
        bounds = masks[smaller].box.union_box(masks[larger].box)
        first, second = masks[smaller].to_mask(bounds), masks[larger].to_mask(bounds)
        distances = [_compute_distances(claims[index].predicted, bounds) for index in (smaller, larger)]
        is_first_nearer = distances[0] <= distances[1]
        masks[smaller] = MaskPatch.from_mask(first & (~second | is_first_nearer), bounds.left, bounds.top)
        masks[larger] = MaskPatch.from_mask(second & ~(first & is_first_nearer), bounds.left, bounds.top)
    return masks


def count_shared_pixels(first: MaskPatch, second: MaskPatch) -> int:
    """Return the area of the intersection of two masks, in pixels.

    Args:
        first: A mask.
        second: Another mask in the same coordinates.
    """
    bounds = first.box.intersect_box(second.box)
    return int(np.count_nonzero(first.to_mask(bounds) & second.to_mask(bounds))) if bounds.area else 0


def _compute_distances(patch: MaskPatch, bounds: Box) -> FloatArray:
    """Return each pixel's distance to `patch`, which is 0 inside it."""
    return np.asarray(cv2.distanceTransform((~patch.to_mask(bounds)).view(np.uint8), cv2.DIST_L2, 3))
