"""Statistics of the values that the file stores, for each object and channel."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import Float64Array, IntArray, Mask
from segmentation.base.bands import run_bands
from segmentation.image.cielab import convert_colors_to_lab
from segmentation.image.display import DisplaySettings, render_image
from segmentation.image.image_data import ColorModel, ImageData
from segmentation.io.tables import Columns
from segmentation.measurements.object_runs import ObjectRuns
from segmentation.numerics.jit import compile_kernel, to_unsigned

STATISTICS = "mean", "min", "max", "sum"
# The work of the kernel per value, in the unit of `run_bands`.
VALUE_COST = 4


def measure_intensities(objects: ObjectRuns, image: ImageData) -> Columns:
    """Return the mean color, and `intensity_mean_N`, `_min_`, `_max_` and `_sum_` for each channel N from 1.

    No-data values are left out. The statistics of an object with no valid value are NaN.

    Args:
        objects: Masks within the image.
        image: The stored values.
    """
    statistics = np.full((image.channel_count, len(STATISTICS), len(objects.ids)), np.nan)
    if len(objects.ids):
        no_data = np.empty((0, 0, 0), bool) if image.no_data is None else image.no_data
        arguments = objects.offsets, objects.runs, _prepare_array(image.values), _prepare_array(no_data)
        cost = VALUE_COST * image.channel_count * objects.areas.mean()
        run_bands(_reduce_band, len(objects.ids), *arguments, statistics, row_cost=cost)
    columns = _compute_color_columns(statistics[:, 0].T, image)
    for number, channel_statistics in enumerate(statistics, 1):
        for name, values in zip(STATISTICS, channel_statistics, strict=True):
            columns[f"intensity_{name}_{number}"] = values
    return columns


def _prepare_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous, read-only array of a dtype that Numba supports, so each dtype compiles once."""
    is_half_precision = array.dtype.kind == "f" and array.itemsize == 2
    dtype = np.float32 if is_half_precision else array.dtype.newbyteorder("=")
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@compile_kernel
def _reduce_band(
    offsets: IntArray,
    runs: IntArray,
    values: NDArray[Any],
    no_data: Mask,
    statistics: Float64Array,
    first_index: int,
    stop_index: int,
) -> None:
    """Fill the (C, 4, N) `statistics`. An empty `no_data` means that all values are valid."""
    has_no_data = no_data.size > 0
    for index in range(first_index, stop_index):
        for channel in range(values.shape[2]):
            count, total, minimum, maximum = 0, 0.0, np.inf, -np.inf
            for run in range(offsets[index], offsets[index + 1]):
                y = to_unsigned(runs[run, 0])
                for x in range(to_unsigned(runs[run, 1]), to_unsigned(runs[run, 2])):
                    if not (has_no_data and no_data[y, x, channel]):
                        value = float(np.float64(values[y, x, channel]))
                        count += 1
                        total += value
                        minimum, maximum = min(minimum, value), max(maximum, value)
            if count:
                statistics[channel, 0, index], statistics[channel, 3, index] = total / count, total
                statistics[channel, 1, index], statistics[channel, 2, index] = minimum, maximum


def _compute_color_columns(means: Float64Array, image: ImageData) -> Columns:
    """Return the mean RGB on the file's scale and its Lab value, or NaN where the file defines none."""
    is_unsigned = image.values.dtype.kind == "u" and image.values.itemsize <= 2
    if image.color_model is ColorModel.RGB:
        rgb = means[:, :3]
    elif image.color_model is ColorModel.CMYK and is_unsigned:
        rgb = _convert_to_srgb(means, image) * image.full_scale
    elif image.channel_count == 1:
        is_inverted = image.color_model is ColorModel.INVERTED_GRAY and is_unsigned
        rgb = np.repeat(image.full_scale - means if is_inverted else means, 3, axis=1)
    else:
        rgb = np.full((len(means), 3), np.nan)
    srgb = _convert_to_srgb(means, image) if image.icc_profile and is_unsigned else rgb / image.full_scale
    has_color = ~np.isnan(rgb).any(axis=1) & ((srgb >= 0) & (srgb <= 1)).all(axis=1)
    lab = np.full_like(rgb, np.nan)
    # Signed and 32-bit integers have no nominal white.
    if has_color.any() and (is_unsigned or image.values.dtype.kind in "bf"):
        lab[has_color] = convert_colors_to_lab(srgb[has_color] * 255).astype(float).round(2)
    names = "red", "green", "blue", "lab_l", "lab_a", "lab_b"
    return dict(zip(names, np.hstack([rgb, lab]).T, strict=True))


def _convert_to_srgb(means: Float64Array, image: ImageData) -> Float64Array:
    """Return (N, 3) sRGB in 0..1 for (N, C) unsigned values, by the color model and profile of the file."""
    if not len(means):
        return np.empty((0, 3))
    values = np.rint(np.nan_to_num(means)).astype(image.values.dtype)[np.newaxis]
    full_range = DisplaySettings(limits=dict.fromkeys(range(image.channel_count), (0, image.full_scale)))
    pixels = render_image(replace(image, values=values, no_data=None, alpha=None), full_range)[0]
    return np.where(np.isnan(means).any(axis=1, keepdims=True), np.nan, pixels / np.iinfo(pixels.dtype).max)
