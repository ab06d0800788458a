"""Image pyramids: an image at full size, half size, quarter size and so on."""

from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.base.arrays import UInt8Array

# The last level is the first one that has at most this many pixels.
MAX_LAST_LEVEL_PIXEL_COUNT = 100_000


def build_pyramid(image: UInt8Array) -> list[UInt8Array]:
    """Return the levels. Pixel (x, y) of level k is the mean of the block at (x * 2^k, y * 2^k).

    Args:
        image: (H, W, 3) uint8 RGB. It becomes level 0 without being copied.
    """
    levels = [image]
    while levels[-1].size > 3 * MAX_LAST_LEVEL_PIXEL_COUNT:
        level = levels[-1]
        padding = len(level) % 2, level.shape[1] % 2
        if any(padding):
            level = np.pad(level, [(0, padding[0]), (0, padding[1]), (0, 0)], "edge")
        halved = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        levels.append(np.asarray(halved, np.uint8))
    return levels


def find_pyramid_level(pyramid: Sequence[UInt8Array], max_pixel_count: int) -> int:
    """Return the index of the largest level that has at most `max_pixel_count` pixels.

    Args:
        pyramid: The result of `build_pyramid`.
        max_pixel_count: The size limit, at least `MAX_LAST_LEVEL_PIXEL_COUNT`.
    """
    return next(level for level, image in enumerate(pyramid) if image.size <= 3 * max_pixel_count)
