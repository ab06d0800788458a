"""The objects of one image with their classes, and their totals."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.base.arrays import IntArray
from segmentation.image.image_data import ImageData, PixelSize
from segmentation.io.tables import Columns
from segmentation.measurements.object_runs import ObjectRuns, count_covered_pixels
from segmentation.measurements.objects import measure_objects
from segmentation.measurements.options import NO_SIZE_FILTER, SizeFilter


class ObjectTotals(NamedTuple):
    """The size of a set of objects."""

    object_count: int
    area: int
    """The pixels that they cover. A pixel in several objects counts once."""


@dataclass(frozen=True)
class ImageMeasurements:
    """The measurements of the objects in one image that pass the size filter.

    Attributes:
        objects: A row per object: `object`, `class_id`, the columns of `measure_objects`, and `predicted`.
        totals: Those of all rows.
        class_totals: The totals by class id, for the classes that occur in the rows.
        valid_area: The denominator of area shares, in pixels: the image without its ignore areas and its
            pixels that have no data in any channel, unless an object covers them.
        filtered_ids: The ids of the objects that the size filter left out.
        pixel_size: The scale of the calibrated columns, or None.
    """

    objects: Columns
    totals: ObjectTotals
    class_totals: Mapping[int, ObjectTotals]
    valid_area: int
    filtered_ids: IntArray
    pixel_size: PixelSize | None

    @property
    def pixel_area(self) -> float:
        """The area of a pixel in the square of `pixel_size.unit`, or 1 without a scale."""
        return self.pixel_size.width * self.pixel_size.height if self.pixel_size else 1.0


def measure_image(
    objects: ObjectRuns,
    class_ids: Mapping[int, int],
    image: ImageData,
    pixel_size: PixelSize | None,
    *,
    size_filter: SizeFilter = NO_SIZE_FILTER,
    predicted_ids: Collection[int] = (),
) -> ImageMeasurements:
    """Measure each object on its whole mask, and total the objects by class.

    Args:
        objects: The masks, including those of `IGNORE_CLASS`, which are not measured.
        class_ids: The class id of each object id.
        image: The stored values.
        pixel_size: The scale, or None to measure in pixels only.
        size_filter: Selects the objects.
        predicted_ids: The objects that are predictions and not accepted labels.

    Raises:
        InputError: `size_filter` has a unit, and `pixel_size` is None.
    """
    classes = np.array([class_ids[object_id] for object_id in objects.ids.tolist()], np.int64)
    min_area, max_area = size_filter.get_pixel_limits(pixel_size)
    is_object = classes != IGNORE_CLASS.id
    is_measured = is_object & (objects.areas >= min_area) & (objects.areas <= max_area)
    measured, classes = objects.select_objects(is_measured), classes[is_measured]
    columns = {
        "object": measured.ids,
        "class_id": classes,
        **measure_objects(measured, image, pixel_size),
        "predicted": np.isin(measured.ids, list(predicted_ids)).astype(np.uint8),
    }
    class_totals = {
        class_id: _compute_totals(measured.select_objects(classes == class_id))
        for class_id in np.unique(classes).tolist()
    }
    masks = [objects]
    if image.no_data is not None:
        masks.append(ObjectRuns.from_label_map(np.asarray(image.no_data.all(axis=2), np.uint8)))
    invalid_area = count_covered_pixels(*masks) - count_covered_pixels(objects.select_objects(is_object))
    return ImageMeasurements(
        columns,
        _compute_totals(measured),
        class_totals,
        image.values.shape[0] * image.values.shape[1] - invalid_area,
        objects.ids[is_object & ~is_measured],
        pixel_size,
    )


def _compute_totals(objects: ObjectRuns) -> ObjectTotals:
    return ObjectTotals(len(objects.ids), count_covered_pixels(objects))
