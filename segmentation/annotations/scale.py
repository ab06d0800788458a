"""The scale that the user gives to one image or to a directory of images."""

import math
from dataclasses import dataclass
from typing import Any

from segmentation.geometry.lengths import LengthUnit, Line
from segmentation.image.image_data import PixelSize
from segmentation.storage.format_checks import check_condition


@dataclass(frozen=True)
class ImageScale:
    """A known length in the image. The field names are keys in saved files.

    Attributes:
        length: The real length of `line`, in `unit`.
        unit: The unit of `length`, and of the calibrated measurements.
        line: Distinct endpoints in pixels. With None, `length` is the width of one pixel.
    """

    length: float
    unit: LengthUnit
    line: Line | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any] | None) -> "ImageScale | None":
        """Parse and validate a saved scale.

        Args:
            fields: The decoded JSON object, or None for no scale.
        """
        if fields is None:
            return None
        length, line = float(fields["length"]), None
        check_condition(0 < length < math.inf, f"scale.length must be positive and finite, got {length}")
        if fields.get("line") is not None:
            (x1, y1), (x2, y2) = fields["line"]
            line = (float(x1), float(y1)), (float(x2), float(y2))
            check_condition(
                0 < math.dist(*line) < math.inf, f"scale.line must have distinct finite ends, got {line}"
            )
        return cls(length, LengthUnit(fields["unit"]), line)


def resolve_pixel_size(scale: ImageScale | None, file_pixel_size: PixelSize | None) -> PixelSize | None:
    """Return the pixel size that a scale implies, or the file's if there is no scale.

    Args:
        scale: The user's scale for the image.
        file_pixel_size: The size that the file states. A scale keeps its ratio of height to width.
    """
    if scale is None:
        return file_pixel_size
    aspect_ratio = file_pixel_size.height / file_pixel_size.width if file_pixel_size else 1.0
    (x1, y1), (x2, y2) = scale.line or ((0, 0), (1, 0))
    width = scale.length / math.hypot(x2 - x1, (y2 - y1) * aspect_ratio)
    return PixelSize(width, width * aspect_ratio, scale.unit.value)
