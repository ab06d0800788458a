"""Physical length units, and the line of known length that calibrates a photo or a video."""

from enum import StrEnum

from segmentation.base.parameters import Parameter
from segmentation.geometry.coordinates import Point

Line = tuple[Point, Point]
"""Two endpoints, in pixels."""


class LengthUnit(StrEnum):
    """The values are the symbols used in options, saved files and CSV column names."""

    METRE = "m"
    CENTIMETRE = "cm"
    MILLIMETRE = "mm"
    MICROMETRE = "um"
    NANOMETRE = "nm"
    KILOMETRE = "km"
    INCH = "in"
    FOOT = "ft"


METERS_PER_UNIT = {
    "nm": 1e-9,
    "um": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "m": 1.0,
    "km": 1e3,
    "in": 0.0254,
    "ft": 0.3048,
}

LENGTH = Parameter(
    "length",
    "Length",
    "",
    limits=(0.0001, 10**6),
    slider_range=(0.1, 10),
    help="The true length of the line.",
    decimals=4,
)


def get_conversion_factor(source_unit: str, target_unit: str) -> float:
    """Return the number of target units in one source unit.

    Args:
        source_unit: A `LengthUnit` symbol.
        target_unit: A `LengthUnit` symbol.
    """
    return METERS_PER_UNIT[source_unit] / METERS_PER_UNIT[target_unit]


def format_unit(unit: str) -> str:
    """Return a unit symbol for display, with the micro sign.

    Args:
        unit: A `LengthUnit` symbol, or "px".
    """
    return "µm" if unit == LengthUnit.MICROMETRE else unit
