"""Alpha matting: a selection on a transparent background, with the background color removed from its edge."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, Mask, UInt8Array
from segmentation.base.errors import InputError
from segmentation.base.parameters import CUTOUT_FEATHER, CUTOUT_GROW
from segmentation.geometry.mask_patch import Box
from segmentation.geometry.morphology import offset_mask

# The edge radius grows by one pixel for each this many pixels of the image's mean side length.
SIDE_PIXELS_PER_RADIUS = 1200
# Below this foreground-background distance, in 8-bit RGB units, alpha depends more on the mask than on color.
LOW_CONTRAST = 20
# Side of a tile in pixels. Alpha is estimated only in the tiles near the mask's boundary.
TILE_SIZE = 128


@dataclass(frozen=True, kw_only=True)
class CutoutOptions:
    """Adjustments of a cut-out, which are applied in this order.

    Attributes:
        grow: Distance in pixels by which the selection's edge moves outwards. Negative values shrink it.
        invert: Keep the pixels outside the selection instead.
        feather: Half-width in pixels of a gradual transition at the edge.
        crop: Remove the fully transparent rows and columns at the borders.
    """

    grow: int = 0
    invert: bool = False
    feather: int = 0
    crop: bool = False

    def __post_init__(self) -> None:
        CUTOUT_GROW.check_value(self.grow)
        CUTOUT_FEATHER.check_value(self.feather)


class Cutout(NamedTuple):
    """A cut-out and its position.

    Attributes:
        pixels: (h, w, 4) C-contiguous uint8 RGBA.
        box: The part of the image that `pixels` covers.
    """

    pixels: UInt8Array
    box: Box


def create_cutout(image: UInt8Array, mask: Mask, options: CutoutOptions) -> Cutout:
    """Adjust a mask, and render its pixels on a transparent background.

    Args:
        image: (H, W, 3) uint8 RGB.
        mask: (H, W) bool selection.
        options: The adjustments.

    Raises:
        InputError: The options leave no pixel of a nonempty selection, or `crop` has nothing to crop to.
    """
    adjusted_mask = offset_mask(mask, int(options.grow))
    if options.invert:
        adjusted_mask = ~adjusted_mask
    if options.feather:
        pixels = _render_feathered_cutout(image, adjusted_mask, int(options.feather))
    else:
        pixels = render_cutout(image, adjusted_mask)
    box = Box.from_mask(pixels[..., 3] > 0)
    if not box.area and (options.crop or options.invert or mask.any()):
        raise InputError(
            f"the cut-out is empty with grow={options.grow}, feather={options.feather} "
            f"and invert={options.invert}"
        )
    if not options.crop:
        box = Box.from_shape(mask.shape)
    return Cutout(np.ascontiguousarray(pixels[box.slices]), box)


def compute_edge_radius(pixel_count: int) -> int:
    """Return the half-width in pixels of the band of mixed pixels along an object's boundary.

    Args:
        pixel_count: Width times height of the whole image.
    """
    return 2 + math.isqrt(pixel_count) // SIDE_PIXELS_PER_RADIUS


def render_cutout(image: UInt8Array, mask: Mask, radius: int | None = None) -> UInt8Array:
    """Render the masked pixels on a transparent background.

    Args:
        image: (H, W, 3) uint8 RGB.
        mask: (H, W) bool foreground.
        radius: Half-width of the soft edge in pixels. The default is `compute_edge_radius(H * W)`.

    Returns:
        (H, W, 4) uint8 RGBA. Transparent pixels are black, so the background cannot be recovered.
    """
    cutout = np.zeros((*mask.shape, 4), np.uint8)
    cv2.copyTo(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), mask.view(np.uint8), cutout)
    radius = radius or compute_edge_radius(mask.size)
    bounds = Box.from_shape(mask.shape)
    box = Box.from_mask(mask).add_margin(radius).intersect_box(bounds)
    for top, left in itertools.product(
        range(box.top, box.bottom, TILE_SIZE), range(box.left, box.right, TILE_SIZE)
    ):
        tile = Box(left, top, left + TILE_SIZE, top + TILE_SIZE).intersect_box(box)
        context = tile.add_margin(4 * radius).intersect_box(bounds)
        if mask[context.slices].any() and not mask[context.slices].all():
            matte = _estimate_matte(image[context.slices], mask[context.slices], radius)
            cutout[tile.slices] = matte[tile.translate_by(-context.left, -context.top).slices]
    return cutout


def _render_feathered_cutout(image: UInt8Array, mask: Mask, radius: int) -> UInt8Array:
    """Return RGBA whose alpha is `mask` filtered by a triangular kernel that reaches `radius` pixels."""
    height, width = mask.shape
    alpha = np.pad(mask, radius, mode="edge").view(np.uint8) * np.uint8(255)
    # Two box filters cost the same at any radius. Each shifts the image by half of the padding.
    for _ in range(2):
        alpha = np.asarray(cv2.blur(alpha, (radius + 1,) * 2, anchor=(0, 0)), np.uint8)
    alpha = alpha[:height, :width]
    cutout = np.zeros((*mask.shape, 4), np.uint8)
    cv2.copyTo(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), alpha, cutout)
    cutout[..., 3] = alpha
    return cutout


def _estimate_matte(image: UInt8Array, mask: Mask, radius: int) -> UInt8Array:
    """Return RGBA, modeling each pixel near the boundary as a mix of the local foreground and background."""
    pixels = image.astype(np.float32)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    is_foreground = cv2.erode(mask.astype(np.uint8), disc).view(bool)
    is_background = cv2.erode((~mask).astype(np.uint8), disc).view(bool)
    foreground = _compute_local_mean(pixels, is_foreground + np.float32(1e-3) * mask, radius)
    background = _compute_local_mean(pixels, is_background + np.float32(1e-3) * ~mask, radius)
    difference = foreground - background
    squared_contrast = np.sum(difference * difference, axis=2)
    color_alpha = (np.sum((pixels - background) * difference, axis=2) / (squared_contrast + 1e-3)).clip(0, 1)
    mask_alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), radius / 3)
    color_weight = squared_contrast / (squared_contrast + LOW_CONTRAST**2)
    alpha = color_weight * color_alpha + (1 - color_weight) * mask_alpha
    # Color may move the boundary by about one pixel, but must not create holes or isolated pixels.
    alpha = alpha.clip(2.5 * mask_alpha - 1.5, 2.5 * mask_alpha)
    alpha = np.where(is_foreground, 1, np.where(is_background | (alpha < 0.04), 0, alpha.clip(0, 1)))
    alpha = alpha[..., np.newaxis]
    colors = np.where(alpha > 0, pixels + (1 - alpha) * difference, 0)
    return np.asarray(np.rint(np.dstack([colors.clip(0, 255), 255 * alpha])), np.uint8)


def _compute_local_mean(pixels: FloatArray, weights: FloatArray, radius: int) -> FloatArray:
    sums = cv2.GaussianBlur(
        np.dstack([pixels * weights[..., np.newaxis], weights]), (6 * radius + 1,) * 2, radius
    )
    return np.asarray(sums[..., :3] / (sums[..., 3:] + 1e-12), np.float32)
