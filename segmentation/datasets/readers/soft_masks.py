"""Recovery of the labels of a mask that was anti-aliased, resized or compressed as JPEG."""

import cv2
import numpy as np

from segmentation.base.arrays import IntArray, Mask, UInt8Array

# Colors that differ by at most this in every channel are one color with noise.
NOISE_LEVEL = 24
# JPEG's artifacts reach this many pixels from an edge.
EDGE_REACH = 16
MAX_PLATEAU_COUNT = 64
# A 3 x 3 neighborhood of a JPEG file counts as flat up to this range of values.
JPEG_FLATNESS = 4
NEIGHBORHOOD = np.ones((3, 3), np.uint8)


def pack_colors(pixels: UInt8Array) -> IntArray:
    """Return colors as int32 0xRRGGBB.

    Args:
        pixels: (..., 3) RGB.
    """
    channels = pixels.astype(np.int32)
    return channels[..., 0] << 16 | channels[..., 1] << 8 | channels[..., 2]


def unpack_colors(codes: IntArray) -> UInt8Array:
    """Return (..., 3) RGB.

    Args:
        codes: Colors as 0xRRGGBB.
    """
    return np.asarray(codes[..., np.newaxis] >> np.array([16, 8, 0]) & 255, np.uint8)


def compute_color_distances(pixels: UInt8Array, color: UInt8Array) -> IntArray:
    """Return the largest difference of any channel, for each pixel.

    Args:
        pixels: (..., 3) RGB.
        color: (3,) RGB, or one color per pixel.
    """
    return np.asarray(np.abs(pixels.astype(np.int16) - color).max(axis=-1), np.int32)


def harden_mask(pixels: UInt8Array, is_jpeg: bool) -> UInt8Array | None:
    """Replace each pixel of a soft mask by one of its plateaus, the colors that fill areas.

    Args:
        pixels: (H, W, 3) RGB, with equal channels for a gray mask.
        is_jpeg: Whether the values are known to have noise.

    Returns:
        (H, W, 3) RGB, or None if the image is not a soft mask: its values are exact labels, or it is a photo.
    """
    codes = pack_colors(pixels)
    is_flat = _compute_spread(pixels, 3) <= (JPEG_FLATNESS if is_jpeg else 0)
    is_steady = _compute_spread(pixels, 5) <= NOISE_LEVEL
    plateaus = _find_plateaus(pixels, codes[is_flat], pixels[is_steady & ~is_flat], is_jpeg)
    if not 0 < len(plateaus) <= MAX_PLATEAU_COUNT:
        return None
    is_mixed = ~np.isin(codes, pack_colors(plateaus))
    if not is_jpeg and (len(np.unique(codes[is_mixed])) < 3 or is_flat[is_mixed].mean() > 0.25):
        return None  # Values that fill areas of their own are labels, however close they are to each other.
    labels = _assign_plateaus(pixels, plateaus, is_flat | is_steady)
    hardened = plateaus[labels]
    errors = compute_color_distances(pixels, hardened)
    is_close = errors <= NOISE_LEVEL
    is_edge = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, NEIGHBORHOOD) > 0
    is_far_from_edges = ~_dilate_mask(is_edge, EDGE_REACH)
    if is_jpeg:
        is_mask = (is_far_from_edges & (errors > JPEG_FLATNESS)).mean() < 0.01 and is_close.mean() > 0.75
    else:
        is_midway = errors > 3 * NOISE_LEVEL
        is_mask = (
            is_mixed[is_edge].sum() > 0.2 * is_edge.sum()
            and (is_far_from_edges & is_mixed).sum() <= 0.1 * is_mixed.sum()
            and is_close[labels > 0].mean() > 0.3
            # A soft edge is a slope, whereas small objects with exact labels are peaks and pits.
            and (_find_extrema(pixels) & is_midway).sum() <= 0.1 * is_midway.sum()
        )
    return hardened if is_mask else None


def _compute_spread(pixels: UInt8Array, window_size: int) -> UInt8Array:
    """Return (H, W): the largest range of any channel in a square window around each pixel."""
    spread = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((window_size, window_size), np.uint8))
    return np.asarray(np.maximum.reduce(cv2.split(spread)), np.uint8)


def _find_extrema(pixels: UInt8Array) -> Mask:
    """Return where every channel has the lowest or the highest value of its neighborhood."""
    is_extreme = (pixels == cv2.dilate(pixels, NEIGHBORHOOD)) | (pixels == cv2.erode(pixels, NEIGHBORHOOD))
    return np.asarray(is_extreme.all(axis=2))


def _find_plateaus(
    pixels: UInt8Array, flat_codes: IntArray, steady_colors: UInt8Array, is_jpeg: bool
) -> UInt8Array:
    """Return (N, 3) RGB that differ by more than `NOISE_LEVEL`, the most frequent first."""
    values, counts = np.unique(flat_codes, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    # JPEG's ringing has small flat spots of its own.
    candidates = unpack_colors(values[order][counts[order] >= (4 if is_jpeg else 1)])
    plateaus: list[UInt8Array] = []
    while len(candidates) and len(plateaus) <= MAX_PLATEAU_COUNT:
        plateaus.append(candidates[0])
        candidates = candidates[compute_color_distances(candidates, candidates[0]) > NOISE_LEVEL]
    # In a small object, JPEG's noise can leave no pixel flat.
    for color in plateaus:
        steady_colors = steady_colors[compute_color_distances(steady_colors, color) > 2 * NOISE_LEVEL]
    while len(steady_colors) and 0 < len(plateaus) <= MAX_PLATEAU_COUNT:
        is_similar = compute_color_distances(steady_colors, steady_colors[0]) <= 2 * NOISE_LEVEL
        plateaus.append(np.median(steady_colors[is_similar], axis=0).astype(np.uint8))
        steady_colors = steady_colors[~is_similar]
    if len(plateaus) == 1:  # Thin lines have no flat pixel.
        distances = compute_color_distances(pixels, plateaus[0])
        if distances.max() > 4 * NOISE_LEVEL:
            plateaus.append(pixels.reshape(-1, 3)[distances.argmax()])
    return np.array(plateaus, np.uint8).reshape(-1, 3)


def _assign_plateaus(pixels: UInt8Array, plateaus: UInt8Array, is_flat: Mask) -> UInt8Array:
    """Return (H, W) indices of the nearest plateaus.

    The edge between two plateaus can pass through the color of a third. So a plateau competes only near its
    own flat pixels, or where fewer than two others do.
    """
    is_nearby = []
    for color in plateaus:
        is_core = is_flat & (compute_color_distances(pixels, color) <= NOISE_LEVEL)
        is_nearby.append(_dilate_mask(is_core, EDGE_REACH // 2))
    is_unconstrained = np.sum(is_nearby, axis=0, dtype=np.uint8) < 2
    labels = np.zeros(is_flat.shape, np.uint8)
    best_distances = np.full(is_flat.shape, np.inf, np.float32)
    for index, color in enumerate(plateaus):
        distances = np.square(pixels - color.astype(np.float32)).sum(axis=2)
        is_better = (distances < best_distances) & (is_nearby[index] | is_unconstrained)
        labels[is_better] = index
        best_distances[is_better] = distances[is_better]
    return labels


def _dilate_mask(mask: Mask, radius: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)) > 0)
