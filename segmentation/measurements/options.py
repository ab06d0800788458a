"""The user's choices for a measurement. This module is imported at start-up."""

import math
from dataclasses import dataclass

from segmentation.base.errors import InputError
from segmentation.base.parameters import Parameter
from segmentation.geometry.lengths import LengthUnit, get_conversion_factor
from segmentation.image.image_data import PixelSize

AREA_LIMITS = 0, 10**12
MIN_AREA = Parameter(
    "min_area",
    "Area from",
    "",
    limits=AREA_LIMITS,
    slider_range=(1, 10**4),
    help="Leave smaller objects out of the tables. Their labels are kept.",
    decimals=6,
)
MAX_AREA = Parameter(
    "max_area",
    "Area up to",
    "",
    limits=AREA_LIMITS,
    slider_range=(1, 10**4),
    help="Leave larger objects out of the tables. Their labels are kept.",
    decimals=6,
)
PIXEL_SIZE = Parameter(
    "pixel_size",
    "Pixel size",
    "",
    limits=(1e-9, 10**6),
    slider_range=(0.1, 10),
    help="The side of a pixel in every photo, instead of the saved scales and the files' own.",
    decimals=9,
)
# Keeps an object whose area equals a limit, despite the rounding of the unit conversion.
RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class SizeFilter:
    """The inclusive range of the areas of the objects that are measured.

    Attributes:
        min_area: The lower limit, or None.
        max_area: The upper limit, or None.
        unit: The limits are in the square of this unit, or in pixels for None.
    """

    min_area: float | None = None
    max_area: float | None = None
    unit: LengthUnit | None = None

    @property
    def is_active(self) -> bool:
        """Whether there is a limit."""
        return bool(self.min_area) or self.max_area is not None

    def get_pixel_limits(self, pixel_size: PixelSize | None) -> tuple[float, float]:
        """Return the lower and the upper limit as pixel counts.

        Args:
            pixel_size: The scale of the image.

        Raises:
            InputError: The limits have a unit, and the image has no scale.
        """
        pixel_area = 1.0
        if self.unit and self.is_active:
            if pixel_size is None:
                raise InputError(f"the size filter is in {self.unit}2, but the photo has no scale")
            factor = get_conversion_factor(pixel_size.unit, self.unit)
            pixel_area = pixel_size.width * pixel_size.height * factor**2
        max_area = math.inf if self.max_area is None else self.max_area
        return (
            (self.min_area or 0) / pixel_area * (1 - RELATIVE_TOLERANCE),
            max_area / pixel_area * (1 + RELATIVE_TOLERANCE),
        )


NO_SIZE_FILTER = SizeFilter()


@dataclass(frozen=True)
class MeasurementOptions:
    """The options of a measurement export.

    Attributes:
        size_filter: Selects the objects.
        pixel_size: Overrides the scale of every image, if given.
    """

    size_filter: SizeFilter = NO_SIZE_FILTER
    pixel_size: PixelSize | None = None
