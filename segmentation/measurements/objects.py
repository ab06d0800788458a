"""The measurement table of the regions or objects in one image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import IntArray
from segmentation.base.errors import InputError
from segmentation.image.image_data import ColorModel, ImageData, PixelSize
from segmentation.io.tables import Columns
from segmentation.measurements.intensities import measure_intensities
from segmentation.measurements.object_runs import ObjectRuns
from segmentation.measurements.shapes import measure_shapes

# Programs may read these columns by position, so they come first and in this order.
LEADING_COLUMNS = (
    *("area", "centroid_x", "centroid_y", "box_x", "box_y", "box_width", "box_height"),
    *("major_axis", "minor_axis", "red", "green", "blue", "lab_l", "lab_a", "lab_b"),
)
MAX_LABEL = 2**31 - 1


def measure_regions(
    labels: IntArray, image: ImageData | NDArray[Any], pixel_size: PixelSize | None = None
) -> Columns:
    """Return a table with a row for each nonzero label that occurs. docs/measurements.md lists the columns.

    Args:
        labels: (H, W) non-negative integer labels, or a bool mask.
        image: The result of `read_image_data`, or an (H, W) or (H, W, C) array of numbers. In an array,
            three channels are RGB, and values that are not finite are left out.
        pixel_size: The scale of the calibrated columns. The default is the file's, if it states one.

    Raises:
        InputError: `labels` is not a label map of the size of `image`.
    """
    image = image if isinstance(image, ImageData) else _wrap_array(np.asarray(image))
    labels = np.asarray(labels)
    if labels.shape != image.values.shape[:2] or labels.dtype.kind not in "biu":
        raise InputError(
            f"labels must be integers of shape {image.values.shape[:2]}, "
            f"got {labels.dtype} of shape {labels.shape}"
        )
    if labels.min() < 0 or int(labels.max()) > MAX_LABEL:
        raise InputError(f"labels must be from 0 to {MAX_LABEL}, got {labels.min()} to {labels.max()}")
    objects = ObjectRuns.from_label_map(np.ascontiguousarray(labels, np.int32))
    return {"label": objects.ids, **measure_objects(objects, image, pixel_size or image.metadata.pixel_size)}


def measure_objects(objects: ObjectRuns, image: ImageData, pixel_size: PixelSize | None) -> Columns:
    """Return the shape and intensity columns, with a row for each of `objects.ids`.

    Args:
        objects: The whole mask of each object.
        image: The stored values.
        pixel_size: The scale of the calibrated columns, or None to omit them.

    Raises:
        InputError: A mask extends beyond the image.
    """
    height, width = image.values.shape[:2]
    if (
        objects.runs.min(initial=0) < 0
        or (objects.runs.max(axis=0, initial=0)[::2] > (height - 1, width)).any()
    ):
        raise InputError(f"the masks must lie within the image of {width} x {height} pixels")
    columns = measure_shapes(objects, pixel_size) | measure_intensities(objects, image)
    return {name: columns[name] for name in LEADING_COLUMNS} | columns


def _wrap_array(array: NDArray[Any]) -> ImageData:
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"image must be a nonempty (H, W) or (H, W, C) array of numbers, "
            f"got {array.dtype} of shape {array.shape}"
        )
    values = np.atleast_3d(array)
    return ImageData(
        values,
        no_data=~np.isfinite(values) if values.dtype.kind == "f" else None,
        color_model=ColorModel.RGB if values.shape[2] == 3 else ColorModel.INDEPENDENT,
    )
