"""Parameter definitions, shared by the API, the commands and the window's controls."""

from dataclasses import dataclass
from enum import StrEnum
from numbers import Real
from typing import Any

from segmentation.base.errors import InputError


class SegmentationMethod(StrEnum):
    """The mode-seeking methods for images."""

    QUICKSHIFT = "quickshift"
    MEANSHIFT = "meanshift"
    MEDOIDSHIFT = "medoidshift"

    @property
    def label(self) -> str:
        """The display name, such as "QuickShift"."""
        return self.capitalize().replace("shift", "Shift")

    @classmethod
    def from_name(cls, name: str) -> "SegmentationMethod":
        """Return the method with a name, or raise `InputError`.

        Args:
            name: A member's value, in any letter case.
        """
        try:
            return cls(str(name).lower())
        except ValueError:
            raise InputError(f"method must be one of {', '.join(cls)}, not {name!r}") from None


METHOD_HELP = {
    SegmentationMethod.QUICKSHIFT: "Links each pixel to its nearest denser neighbour. Fastest; even regions.",
    SegmentationMethod.MEANSHIFT: "Climbs to the mean of similar pixels nearby. Keeps smooth areas whole.",
    SegmentationMethod.MEDOIDSHIFT: (
        "Climbs like MeanShift, but steps only on real pixels. Keeps fine detail."
    ),
}


@dataclass(frozen=True)
class Parameter:
    """A numeric parameter that the user can set.

    Attributes:
        name: The keyword argument and settings field that it corresponds to.
        label: The label in the window.
        unit: The unit displayed after the value; may be empty.
        limits: The minimum and maximum valid value, inclusive.
        slider_range: The subrange of `limits` that a slider covers.
        help: The tooltip and command-line help.
        decimals: The number of decimal places displayed. With 0, only integers are valid.
    """

    name: str
    label: str
    unit: str
    limits: tuple[float, float]
    slider_range: tuple[float, float]
    help: str
    decimals: int = 1

    def check_value(self, value: Any, display_name: str | None = None) -> None:
        """Raise `InputError` unless a value has the right type and is within `limits`.

        Args:
            value: The value to check.
            display_name: The name to use in the error message, such as an option. None uses `name`.
        """
        low, high = self.limits
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and low <= value <= high and (self.decimals or value == int(value))):
            expected_type = "a number" if self.decimals else "a whole number"
            raise InputError(
                f"{display_name or self.name} must be {expected_type} from {low:,} to {high:,}, not {value}"
            )


COLOR_BANDWIDTH = Parameter(
    "color_bandwidth",
    "Colour bandwidth",
    "",
    limits=(0.1, 1000),
    slider_range=(1, 40),
    help="How different two colours may be and still attract each other, as a distance in the Lab colour "
    "space, where black to white is 100. Raise it to join more shades into one region; "
    "lower it to keep faint edges.",
)
SPATIAL_BANDWIDTH = Parameter(
    "spatial_bandwidth",
    "Spatial bandwidth",
    "px",
    limits=(0.5, 5000),
    slider_range=(1, 200),
    help="How far each pixel looks around itself, in pixels of the full image. "
    "Raise it for fewer, larger regions; lower it to keep small things apart.",
)
MAX_DISTANCE = Parameter(
    "max_distance",
    "Longest link",
    "bandwidths",
    limits=(0, 1_000_000),
    slider_range=(0.5, 6),
    help="QuickShift only: the longest link from a pixel to its parent, in bandwidths. "
    "Raise it for fewer, larger regions.",
    decimals=2,
)
MIN_SIZE = Parameter(
    "min_size",
    "Smallest region",
    "px",
    limits=(0, 1_000_000_000),
    slider_range=(1, 5000),
    help="Regions of fewer pixels join the neighbour that is nearest in colour. Raise it to remove specks.",
    decimals=0,
)
REGION_COUNT = Parameter(
    "n_regions",
    "Detail",
    "regions",
    limits=(1, 1_000_000_000),
    slider_range=(1, 5000),
    help="How many regions are left after merging across the weakest boundaries. "
    "Raise it for fine regions; lower it for a few whole objects.",
    decimals=0,
)
GROUP_COUNT = Parameter(
    "n_groups",
    "Groups",
    "colours",
    limits=(1, 256),
    slider_range=(2, 32),
    help="Gives regions of like colour one label, even where they do not touch. "
    "Raise it to tell more colours apart.",
    decimals=0,
)

BRUSH_SIZE = Parameter(
    "brush_size",
    "Brush size",
    "px",
    limits=(1, 2000),
    slider_range=(1, 500),
    help="The brush's width, in pixels of the full image.",
    decimals=0,
)
CUTOUT_GROW = Parameter(
    "grow",
    "Grow or shrink",
    "px",
    limits=(-1000, 1000),
    slider_range=(-50, 50),
    help="Moves the cut-out's edge outwards by this many pixels. A negative value moves it inwards.",
    decimals=0,
)
CUTOUT_FEATHER = Parameter(
    "feather",
    "Feather",
    "px",
    limits=(0, 1000),
    slider_range=(1, 100),
    help="Fades the cut-out over this many pixels on each side of its edge.",
    decimals=0,
)
CUTOUT_INVERT_HELP = "Keep the background, and make the selection transparent."
CUTOUT_CROP_HELP = "Remove the transparent margins."
VALIDATION_FRACTION = Parameter(
    "validation",
    "Share for validation",
    "",
    limits=(0, 0.9),
    slider_range=(0.02, 0.5),
    help="The share of a data set's photos that is held out for validation. The split is repeatable.",
    decimals=2,
)
POLYGON_TOLERANCE = Parameter(
    "tolerance",
    "Polygon tolerance",
    "px",
    limits=(0, 100),
    slider_range=(0.1, 10),
    help="How far a polygon may deviate from its mask, in pixels. At 0 it follows every pixel. "
    "Raise it for fewer vertices and smaller files.",
)
FRAME_STEP = Parameter(
    "every",
    "Every Nth frame",
    "",
    limits=(1, 1_000_000),
    slider_range=(1, 100),
    help="Put every Nth frame of a video into a data set. Raise it to leave out near-duplicates.",
    decimals=0,
)
EXACT_HELP = "Run the method as published, at full size. Slow with a large spatial bandwidth."

DEFAULT_VALIDATION_FRACTION = 0.2
DEFAULT_METHOD = SegmentationMethod.QUICKSHIFT
DEFAULT_MAX_DISTANCE = 1.25


@dataclass(frozen=True, kw_only=True)
class SegmentationSettings:
    """The validated options of `segment`. The field names are keys in the batch journal.

    Attributes:
        method: The mode-seeking method.
        color_bandwidth: In Lab units. None estimates it from the image.
        spatial_bandwidth: In pixels. None derives it from the image size.
        max_distance: QuickShift's maximum parent distance, in bandwidths.
        min_size: The minimum region area, in pixels. None derives it from the image size.
        exact: Run the method as published, at full resolution.
        connected: Split each basin into its 4-connected components.
    """

    method: SegmentationMethod = DEFAULT_METHOD
    color_bandwidth: float | None = None
    spatial_bandwidth: float | None = None
    max_distance: float = DEFAULT_MAX_DISTANCE
    min_size: int | None = None
    exact: bool = False
    connected: bool = True

    def __post_init__(self) -> None:
        MAX_DISTANCE.check_value(self.max_distance)
        for parameter in COLOR_BANDWIDTH, SPATIAL_BANDWIDTH, MIN_SIZE:
            if (value := getattr(self, parameter.name)) is not None:
                parameter.check_value(value)
