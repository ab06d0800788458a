"""The tables of objects and of per-image totals, for any number of images."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from segmentation.geometry.lengths import get_conversion_factor
from segmentation.io.tables import Columns, write_table
from segmentation.measurements.summary import ImageMeasurements, ObjectTotals

OBJECTS_FILE = "objects.csv"
TOTALS_FILE = "photos.csv"
# Enough for every digit of a float32, and for areas in a unit much larger than the objects.
SIGNIFICANT_DIGITS = 7
CALIBRATED_LENGTHS = "perimeter", "major_axis", "minor_axis", "centroid_x", "centroid_y"

NamedMeasurements = Sequence[tuple[str, ImageMeasurements]]
"""The name and the measurements of each image."""


def write_measurement_tables(
    directory: Path, images: NamedMeasurements, class_names: Mapping[int, str]
) -> None:
    """Write `OBJECTS_FILE` and `TOTALS_FILE`.

    Args:
        directory: An existing directory.
        images: At least one image.
        class_names: The name of each class id that occurs.
    """
    write_measurements(directory / OBJECTS_FILE, create_object_table(images, class_names))
    write_measurements(directory / TOTALS_FILE, create_totals_table(images, class_names))


def write_measurements(path: Path, columns: Columns) -> None:
    """Write a table as CSV, with `SIGNIFICANT_DIGITS` digits however small the values are.

    Args:
        path: The destination.
        columns: (N,) arrays by column name.
    """
    write_table(path, columns, min_digits=SIGNIFICANT_DIGITS)


def create_object_table(images: NamedMeasurements, class_names: Mapping[int, str]) -> Columns:
    """Return a row per object. A column that an image lacks, such as a further channel, is NaN there.

    Calibrated values are given in every unit that occurs, so that any one column covers all scaled images.

    Args:
        images: At least one image.
        class_names: The name of each class id that occurs.
    """
    units = _list_units(images)
    tables = []
    for name, measurements in images:
        columns = measurements.objects
        table: Columns = {
            "photo": np.full(len(columns["object"]), name, object),
            "object": columns["object"],
            "class_id": columns["class_id"],
            "class": np.array([class_names[class_id] for class_id in columns["class_id"].tolist()], object),
            **columns,
        }
        if pixel_size := measurements.pixel_size:
            for unit in units:
                factor = get_conversion_factor(pixel_size.unit, unit)
                table[f"area_{unit}2"] = columns[f"area_{pixel_size.unit}2"] * factor**2
                for length in CALIBRATED_LENGTHS:
                    table[f"{length}_{unit}"] = columns[f"{length}_{pixel_size.unit}"] * factor
        tables.append(table)
    return {
        name: np.concatenate([table.get(name, np.full(len(table["object"]), np.nan)) for table in tables])
        for name in dict.fromkeys(name for table in tables for name in table)
    }


def create_totals_table(images: NamedMeasurements, class_names: Mapping[int, str]) -> Columns:
    """Return a row per image, with the totals of all objects and, as `count:NAME` etc., of each class.

    Args:
        images: At least one image.
        class_names: The name of each class id that occurs.
    """
    results = [measurements for _, measurements in images]
    valid_areas = np.array([result.valid_area for result in results])
    pixel_sizes = {unit: _convert_pixel_sizes(results, unit) for unit in _list_units(images)}

    def create_columns(totals: list[ObjectTotals], suffix: str = "") -> Columns:
        counts, areas = np.array(totals).T
        return {
            f"count{suffix}": counts,
            f"area{suffix}": areas,
            **{f"area_{unit}2{suffix}": areas * sizes.prod(axis=1) for unit, sizes in pixel_sizes.items()},
            f"area_fraction{suffix}": areas / np.where(valid_areas > 0, valid_areas, np.nan),
        }

    columns: Columns = {
        "photo": np.array([name for name, _ in images], object),
        **create_columns([result.totals for result in results]),
        "photo_area": valid_areas,
        "predicted_count": np.array([result.objects["predicted"].sum(dtype=int) for result in results]),
        "filtered_count": np.array([len(result.filtered_ids) for result in results]),
    }
    for unit, sizes in pixel_sizes.items():
        columns[f"pixel_width_{unit}"], columns[f"pixel_height_{unit}"] = sizes.T
    class_ids = sorted({class_id for result in results for class_id in result.class_totals})
    name_counts = Counter(class_names[class_id] for class_id in class_ids)
    for class_id in class_ids:
        name = class_names[class_id]
        suffix = f":{name}" if name_counts[name] == 1 else f":{name}:{class_id}"
        totals = [result.class_totals.get(class_id, ObjectTotals(0, 0)) for result in results]
        columns |= create_columns(totals, suffix)
    return columns


def _list_units(images: NamedMeasurements) -> list[str]:
    return list(dict.fromkeys(result.pixel_size.unit for _, result in images if result.pixel_size))


def _convert_pixel_sizes(results: Sequence[ImageMeasurements], unit: str) -> np.ndarray:
    """Return the (N, 2) pixel width and height of each image in `unit`, or NaN if it has no scale."""
    sizes = np.full((len(results), 2), np.nan)
    for index, result in enumerate(results):
        if size := result.pixel_size:
            sizes[index] = np.multiply((size.width, size.height), get_conversion_factor(size.unit, unit))
    return sizes
