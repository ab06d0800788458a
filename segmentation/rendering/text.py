"""Rendering of names in any script, without Qt and independently of the installed fonts."""

import functools
import io
import lzma
import unicodedata

import cv2
import numpy as np
from PIL import ImageFont

import resources
from segmentation.base.arrays import UInt8Array
from segmentation.geometry.mask_patch import Box

# The fallback font is drawn on a grid of this many pixels per em, and is sharp at its multiples.
FALLBACK_GRID_SIZE = 16
FONT_WEIGHT = 500


def render_text(text: str, size: int) -> UInt8Array:
    """Return the coverage of one line of text as (h, w) uint8, cropped. It is empty for blank text.

    OpenCV's built-in font has Latin, Cyrillic, Arabic and Hebrew. Other text is set in GNU Unifont.

    Args:
        text: Line breaks and control characters become spaces.
        size: The font size in pixels.
    """
    characters = unicodedata.normalize("NFC", text)
    line = "".join(
        " " if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char for char in characters
    )
    if all(map(_has_builtin_glyph, line)):
        return _render_with_builtin_font(line, size)
    mask = _load_fallback_font(FALLBACK_GRID_SIZE * max(round(size / FALLBACK_GRID_SIZE), 1)).getmask(
        line, "L"
    )
    return _crop_coverage(np.array(mask, np.uint8).reshape(mask.size[::-1]))


@functools.cache
def _has_builtin_glyph(character: str) -> bool:
    """OpenCV draws a question mark for a character that it lacks."""
    return character == "?" or not np.array_equal(
        _render_with_builtin_font(character, 16), _render_with_builtin_font("?", 16)
    )


def _render_with_builtin_font(line: str, size: int) -> UInt8Array:
    canvas = np.zeros((3 * size, (2 * len(line) + 2) * size), np.uint8)
    origin = size, 2 * size
    cv2.putText(
        canvas, line, origin, (255,), cv2.FontFace("sans"), size, FONT_WEIGHT, cv2.PUT_TEXT_ALIGN_LEFT
    )
    return _crop_coverage(canvas)


@functools.cache
def _load_fallback_font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(lzma.decompress(resources.FALLBACK_FONT.read_bytes())), size)


def _crop_coverage(coverage: UInt8Array) -> UInt8Array:
    return coverage[Box.from_mask(coverage > 0).slices].copy()
