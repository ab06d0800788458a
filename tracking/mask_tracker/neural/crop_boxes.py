"""The parts of a frame that the network is run on."""

import itertools
import math

import numpy as np

from segmentation.geometry.mask_patch import Box

# The margin around the object, as a fraction of its extent. A wider one tolerates more unpredicted motion,
# and leaves fewer input pixels for the object.
CROP_MARGIN_FRACTION = 0.45
MIN_NETWORK_CROP_SIDE = 128
MAX_CROP_ASPECT_RATIO = 2.0
# A search tile is this many times as wide as the object's extent, at which the network still detects it.
TILE_EXTENT_RATIO = 6.0
# In a frame that would need more tiles along one axis, they are enlarged.
MAX_TILES_PER_AXIS = 4


def compute_extent(box: Box) -> float:
    """Return the square root of a box's area, in pixels.

    Args:
        box: An object's bounding box.
    """
    return math.sqrt(box.area)


def fit_crop_box(region: Box, extent: float, bounds: Box) -> Box:
    """Return a crop that shows a region with a margin, shifted and clipped to lie inside the frame.

    Args:
        region: The box in which the object is expected. It may lie outside the frame.
        extent: The object's size in pixels, as from `compute_extent`.
        bounds: The whole frame.
    """
    sides = np.maximum(np.add(region.shape, 2 * CROP_MARGIN_FRACTION * extent), MIN_NETWORK_CROP_SIDE)
    sides = np.maximum(sides, sides.max() / MAX_CROP_ASPECT_RATIO)
    height, width = np.minimum(sides, bounds.shape).round().astype(int).tolist()
    left = min(max((region.left + region.right - width) // 2, 0), bounds.right - width)
    top = min(max((region.top + region.bottom - height) // 2, 0), bounds.bottom - height)
    return Box(left, top, left + width, top + height)


def is_cut_by_crop(mask_box: Box, crop_box: Box, bounds: Box) -> bool:
    """Return whether a mask reaches an edge of its crop beyond which the frame continues.

    Args:
        mask_box: The mask's bounding box.
        crop_box: The crop in which the mask was predicted.
        bounds: The whole frame.
    """
    reach = mask_box.add_margin(1 + max(crop_box.shape) // 100).intersect_box(bounds)
    return reach.intersect_box(crop_box) != reach


def list_search_tiles(last_box: Box, extent: float, bounds: Box) -> list[Box]:
    """Return overlapping crops that cover the frame, in the order in which to search for a lost object.

    The nearest tiles come first. Every second entry is the tile around `last_box`, where a hidden object
    most often reappears.

    Args:
        last_box: The object's bounding box when it was last visible.
        extent: The object's size in pixels, as from `compute_extent`.
        bounds: The whole frame.
    """
    side = math.ceil(
        max(
            TILE_EXTENT_RATIO * extent,
            2 * MIN_NETWORK_CROP_SIDE,
            max(bounds.shape) / MAX_TILES_PER_AXIS + extent,
        )
    )
    tops, lefts = (
        np.linspace(0, max(length - side, 0), max(math.ceil((length - extent) / (side - extent)), 1))
        .round()
        .astype(int)
        .tolist()
        for length in bounds.shape
    )
    tiles = [Box(left, top, left + side, top + side).intersect_box(bounds) for top in tops for left in lefts]
    x, y = (last_box.left + last_box.right - side) // 2, (last_box.top + last_box.bottom - side) // 2
    local_tile = fit_crop_box(Box(x, y, x + side, y + side), 0, bounds)
    tiles.sort(key=lambda tile: math.dist(tile, local_tile))
    return list(itertools.chain.from_iterable((local_tile, tile) for tile in tiles))
