"""The values of one label map or color mask, before they are given a meaning."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage import measure

from segmentation.base.arrays import IntArray, UInt8Array
from segmentation.base.errors import InputError
from segmentation.datasets.readers.soft_masks import NOISE_LEVEL, harden_mask, pack_colors
from segmentation.geometry.label_runs import LabelRuns
from segmentation.image.conversion import check_image_size
from segmentation.io.files import wrap_file_errors
from segmentation.io.label_decoding import LabelPixels, SizeCheck, read_label_pixels
from segmentation.io.label_maps import collapse_equal_channels, validate_labels

IGNORED_VALUE = -1
# Multiplies a gray level to give its color as 0xRRGGBB.
GRAY_TO_COLOR = 0x010101
# With fewer values, those of a small soft mask can all differ by chance.
MIN_DISTINCTIVE_ID_COUNT = 50


@dataclass(frozen=True)
class MapValues:
    """A decoded label map."""

    values: IntArray
    """(H, W) int32: ids, gray levels or colors as 0xRRGGBB, or `IGNORED_VALUE`."""
    is_color: bool = False
    """Whether `values` are colors."""
    has_palette: bool = False
    """Whether `values` are palette indices, which are never gray levels."""
    is_soft: bool = False
    """Whether `values` were recovered from soft edges or noise, and may be slightly off."""

    @cached_property
    def runs(self) -> LabelRuns:
        """`values`, run-length encoded."""
        return LabelRuns.from_label_map(self.values)

    @cached_property
    def distinct_values(self) -> list[int]:
        """The values that occur, in ascending order."""
        return list(np.unique(self.runs.labels).tolist())


def read_map_values(
    path: Path, check_size: SizeCheck = check_image_size, *, is_exact: bool = False
) -> MapValues:
    """Read a label map, a color mask, a transparency mask or a probability map.

    Args:
        path: An image or an NPY file.
        check_size: Called with the size in the header.
        is_exact: The values are known to be labels, so they are not tested for soft edges.

    Raises:
        InputError: The file cannot be read, or is not a mask.
    """
    stored = read_label_pixels(path, check_size)
    with wrap_file_errors(path):
        pixels, has_palette = _apply_palette(stored)
        pixels = collapse_equal_channels(_apply_alpha(pixels))
        is_fractional = (
            pixels.dtype.kind == "f" and 0 <= pixels.min() <= pixels.max() <= 1 and (pixels % 1).any()
        )
        if is_fractional and pixels.ndim == 2:
            return MapValues(np.where(pixels >= 0.5, 255, 0).astype(np.int32), is_soft=True)
        if pixels.ndim == 3:
            if pixels.dtype != np.uint8:
                raise InputError(f"a color mask must have the dtype uint8, got {pixels.dtype} {pixels.shape}")
            exact = MapValues(pack_colors(pixels), is_color=True)
        else:
            validate_labels(
                np.where(pixels == IGNORED_VALUE, 0, pixels) if pixels.dtype.kind in "if" else pixels
            )
            exact = MapValues(np.array(pixels, np.int32, order="C"), has_palette=has_palette)
        may_be_soft = (
            pixels.dtype == np.uint8 and not (is_exact or has_palette) and pixels.max() > NOISE_LEVEL
        )
        if stored.is_jpeg or (may_be_soft and len(exact.distinct_values) > 4 and not _has_object_ids(exact)):
            return _harden_values(pixels, exact, stored.is_jpeg)
        return exact


def _apply_palette(stored: LabelPixels) -> tuple[NDArray[Any], bool]:
    """Return the pixels, and whether they are indices. A PNG optimizer's indices are replaced by colors."""
    if stored.palette is None:
        return stored.pixels, False
    indices = np.flatnonzero(np.bincount(stored.pixels.ravel())[:255])
    colors = stored.palette.take(indices, axis=0, mode="clip")
    is_black = ~colors.any(axis=1)
    is_reordered = is_black.sum() == 1 and stored.palette[0].any()
    is_gray_ramp = len(colors) > 4 and (colors == colors[:, :1]).all()
    if is_reordered or is_gray_ramp:
        return stored.palette.take(stored.pixels, axis=0, mode="clip"), False
    return stored.pixels, True


def _apply_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    """Remove an alpha channel. Transparent pixels become the background."""
    if pixels.ndim != 3 or pixels.shape[2] % 2 or pixels.dtype != np.uint8:
        return pixels
    colors = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    alpha = pixels[..., -1]
    is_visible = alpha > alpha.max() // 2
    if not colors[is_visible].any() and not is_visible.all():  # Only the alpha channel has the shape.
        return np.asarray(is_visible * np.uint8(255))
    return np.asarray(colors * (is_visible if colors.ndim == 2 else is_visible[..., np.newaxis]))


def _has_object_ids(exact: MapValues) -> bool:
    """Return whether each of many gray values is one connected region. Along a soft edge, values recur."""
    value_count = np.count_nonzero(exact.distinct_values)
    if exact.is_color or value_count < MIN_DISTINCTIVE_ID_COUNT:
        return False
    return bool(measure.label(exact.values).max() == value_count)


def _harden_values(pixels: UInt8Array, exact: MapValues, is_jpeg: bool) -> MapValues:
    colors = np.ascontiguousarray(pixels) if exact.is_color else np.dstack([pixels] * 3)
    if is_jpeg and 0 < colors.max() <= NOISE_LEVEL:
        raise InputError("JPEG compression has mixed up the ids of this label map; save it as PNG")
    hardened = harden_mask(colors, is_jpeg)
    if hardened is not None:
        if np.ptp(hardened, axis=2).max() <= NOISE_LEVEL // 2:
            return MapValues(hardened[..., 1].astype(np.int32), is_soft=True)
        return MapValues(pack_colors(hardened), is_color=True, is_soft=True)
    is_noisy = (
        (exact.values[:, 1:] != exact.values[:, :-1]).mean() > 0.5 if exact.values.shape[1] > 1 else False
    )
    if is_jpeg or (exact.is_color and is_noisy):
        raise InputError("this is not supported as a mask: it has no areas of one color, like a photo")
    return exact
