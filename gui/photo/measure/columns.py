"""The columns of the results table, as the window presents them."""

from collections.abc import Mapping, Sequence

import numpy as np

from segmentation.geometry.lengths import format_unit
from segmentation.io.tables import Columns
from segmentation.measurements.summary import ImageMeasurements

OBJECT_COLUMN = "Object"


def create_display_columns(
    result: ImageMeasurements, class_names: Mapping[int, str], channel_names: Sequence[str]
) -> Columns:
    """Return the measurements by column title. Lengths are in the unit of the scale, if there is one.

    Args:
        result: The measurements of one image.
        class_names: The name of each class id.
        channel_names: The name of each channel of the image.
    """
    columns = result.objects
    unit = result.pixel_size.unit if result.pixel_size else ""
    suffix, symbol = (f"_{unit}", format_unit(unit)) if unit else ("", "px")
    names = [
        class_names.get(class_id, "") + (" (predicted)" if is_predicted else "")
        for class_id, is_predicted in zip(
            columns["class_id"].tolist(), columns["predicted"].tolist(), strict=True
        )
    ]
    table = {
        OBJECT_COLUMN: columns["object"],
        "Class": np.array(names, object),
        f"Area, {format_area_unit(unit)}": columns[f"area{suffix}2" if unit else "area"],
        f"Perimeter, {symbol}": columns[f"perimeter{suffix}"],
        f"Major axis, {symbol}": columns[f"major_axis{suffix}"],
        f"Minor axis, {symbol}": columns[f"minor_axis{suffix}"],
        "Circularity": columns["circularity"],
    }
    are_names_unique = len(set(channel_names)) == len(channel_names)
    for statistic in "mean", "min", "max", "sum":
        for number, name in enumerate(channel_names, 1):
            channel_text = "" if len(channel_names) == 1 else f", {name if are_names_unique else number}"
            table[statistic.capitalize() + channel_text] = columns[f"intensity_{statistic}_{number}"]
    return table | {f"{axis.upper()}, {symbol}": columns[f"centroid_{axis}{suffix}"] for axis in "xy"}


def format_area_unit(unit: str | None) -> str:
    """Return the symbol of an area unit for display.

    Args:
        unit: The symbol of a length unit. Without one, areas are pixel counts.
    """
    return f"{format_unit(unit)}²" if unit else "px"
