"""A decoded image together with the fingerprint that links it to its saved annotation."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.annotations.records import ImageFingerprint
from segmentation.image.contrast import ContrastLimits, estimate_limits
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings, DisplayTable, render_image
from segmentation.image.image_data import ImageData
from segmentation.io.files import open_input, wrap_file_errors
from segmentation.io.image_reading import read_image_data


@dataclass(frozen=True)
class SourceImage:
    """One decoded page of an image file."""

    path: Path
    """The image file."""
    page: int
    """The page index, from 0."""
    page_count: int
    """The number of pages in the file."""
    pixels: NDArray[Any]
    """(H, W, 3) upright RGB, as displayed. Selection and segmentation use these, and measurements never."""
    fingerprint: ImageFingerprint
    """The size of `pixels` and the checksums of the file and of its values."""
    data: ImageData
    """The file's own values, no-data mask and metadata."""
    estimated_limits: Sequence[ContrastLimits]
    """The default contrast limits of each channel."""
    display: DisplaySettings
    """The settings that `pixels` was rendered with."""

    @classmethod
    def from_file(cls, path: Path, page: int = 0, displays: DisplayTable | None = None) -> "SourceImage":
        """Decode an image and compute its fingerprint.

        Args:
            path: The image file.
            page: The page index in a TIFF, from 0.
            displays: The settings to render it with. An image without an entry gets the default ones.
        """
        data = read_image_data(path, page)
        display = (displays or {}).get(data.layout, DEFAULT_DISPLAY)
        estimated_limits = estimate_limits([data])
        pixels = render_image(data, display, estimated_limits)
        fingerprint = compute_fingerprint(path, data.values)
        return cls(path, page, data.metadata.page_count, pixels, fingerprint, data, estimated_limits, display)

    def with_display(self, display: DisplaySettings) -> "SourceImage":
        """Return the same image with other displayed pixels. The fingerprint does not change.

        Args:
            display: The channels and their contrast.
        """
        return replace(self, pixels=render_image(self.data, display, self.estimated_limits), display=display)


def compute_fingerprint(path: Path, values: NDArray[Any]) -> ImageFingerprint:
    """Return the fingerprint of one page of an image.

    Args:
        path: The image file.
        values: (H, W, ...) upright values of the page. They must not depend on display settings.
    """
    height, width = values.shape[:2]
    with wrap_file_errors(path):
        file_size = path.stat().st_size
    pixel_crc32 = zlib.crc32(np.ascontiguousarray(values).data)
    return ImageFingerprint(width, height, compute_checksum(path), file_size, pixel_crc32)


def compute_checksum(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of a file.

    Args:
        path: A nonempty file.
    """
    with open_input(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
