"""Area, position, axes, perimeter and circularity, defined as in `skimage.measure.regionprops`."""

import math

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.bands import run_bands
from segmentation.image.image_data import PixelSize
from segmentation.io.tables import Columns
from segmentation.measurements.object_runs import ObjectRuns
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned

# The work of the perimeter kernel per object pixel, in the unit of `run_bands`.
PERIMETER_COST = 8


def measure_shapes(objects: ObjectRuns, pixel_size: PixelSize | None = None) -> Columns:
    """Return the shape columns. Positions are pixel indices.

    Args:
        objects: The masks.
        pixel_size: If given, calibrated columns such as `area_um2` are added, and `circularity` is that
            of the real shape, which differs if the pixels are not square.
    """
    areas = objects.areas
    first_runs = objects.offsets[:-1]
    rows, starts, stops = objects.runs.T
    left, top = np.minimum.reduceat(starts, first_runs), rows[first_runs]
    moments = _compute_moments(objects.offsets, objects.runs)
    step_counts = _count_boundary_steps(objects)
    major_axis, minor_axis = _compute_axes(moments, 1, 1)
    width, height = (pixel_size.width, pixel_size.height) if pixel_size else (1, 1)
    real_areas = areas * (width * height)
    real_perimeters = step_counts @ (width, height, math.hypot(width, height))
    circularity = 4 * np.pi * real_areas / np.where(real_perimeters > 0, real_perimeters, np.nan) ** 2
    columns: Columns = {
        "area": areas,
        "centroid_x": moments[:, 0],
        "centroid_y": moments[:, 1],
        "box_x": left,
        "box_y": top,
        "box_width": np.maximum.reduceat(stops, first_runs) - left,
        "box_height": rows[objects.offsets[1:] - 1] + 1 - top,
        "major_axis": major_axis,
        "minor_axis": minor_axis,
        "perimeter": step_counts @ (1, 1, math.sqrt(2)),
        # The perimeter runs through pixel centers, so the ratio exceeds 1 for objects of a few pixels.
        "circularity": np.minimum(circularity, 1),
    }
    if pixel_size:
        unit = pixel_size.unit
        columns[f"area_{unit}2"] = real_areas
        columns[f"perimeter_{unit}"] = real_perimeters
        columns[f"major_axis_{unit}"], columns[f"minor_axis_{unit}"] = _compute_axes(moments, width, height)
        columns[f"centroid_x_{unit}"] = moments[:, 0] * width
        columns[f"centroid_y_{unit}"] = moments[:, 1] * height
    return columns


def _compute_axes(moments: Float64Array, width: float, height: float) -> tuple[Float64Array, Float64Array]:
    """Return the axis lengths of the ellipses with the same second moments, for a given pixel size."""
    variance_x, variance_y, covariance = (moments[:, 2:] * (width**2, height**2, width * height)).T
    # The eigenvalues of the covariance matrix are `mean_variance` plus and minus `half_gap`.
    mean_variance = (variance_x + variance_y) / 2
    half_gap = np.hypot((variance_x - variance_y) / 2, covariance)
    return 4 * np.sqrt(mean_variance + half_gap), 4 * np.sqrt(np.maximum(mean_variance - half_gap, 0))


@compile_kernel
def _compute_moments(offsets: IntArray, runs: IntArray) -> Float64Array:
    """Return the (N, 5) mean x, mean y, variance of x, variance of y and covariance, in pixels."""
    moments = np.empty((len(offsets) - 1, 5))
    for index in range(len(moments)):
        object_runs = runs[offsets[index] : offsets[index + 1]]
        area = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
        for y, start, stop in object_runs:
            length = float(stop - start)
            area += length
            sum_x += length * (start + stop - 1) / 2
            sum_y += length * y
        mean_x, mean_y = sum_x / area, sum_y / area
        for y, start, stop in object_runs:
            length = float(stop - start)
            dx, dy = (start + stop - 1) / 2 - mean_x, y - mean_y
            # The pixels of a run of length n have a variance of (n^2 - 1) / 12 about its center.
            sum_xx += length * (dx**2 + (length**2 - 1) / 12)
            sum_yy += length * dy**2
            sum_xy += length * dx * dy
        moments[index, 0], moments[index, 1] = mean_x, mean_y
        moments[index, 2], moments[index, 3], moments[index, 4] = sum_xx / area, sum_yy / area, sum_xy / area
    return moments


def _count_boundary_steps(objects: ObjectRuns) -> Float64Array:
    """Return the (N, 3) numbers of horizontal, vertical and diagonal steps along each boundary."""
    step_counts = np.zeros((len(objects.ids), 3))
    if len(step_counts):
        arguments = objects.offsets, objects.runs, int(objects.runs[:, 2].max()), step_counts
        run_bands(_count_band, len(step_counts), *arguments, row_cost=PERIMETER_COST * objects.areas.mean())
    return step_counts


@compile_kernel
def _count_band(
    offsets: IntArray,
    runs: IntArray,
    width: int,
    step_counts: Float64Array,
    first_index: int,
    stop_index: int,
) -> None:
    """Scan each object from top to bottom, in time proportional to its area and not to its box.

    `inside` and `boundary` are ring buffers of four rows, with a margin of one column. A pixel is set
    if it equals the serial number of its row, so the buffers are never cleared.
    """
    inside = np.zeros((4, width + 2), np.uint32)
    boundary = np.zeros((4, width + 2), np.uint32)
    serial = 4
    for index in range(first_index, stop_index):
        stop_run = offsets[index + 1]
        inside_run = boundary_run = counted_run = offsets[index]
        for y in range(runs[inside_run, 0], runs[stop_run - 1, 0] + 3):
            serial += 1
            while inside_run < stop_run and runs[inside_run, 0] == y:
                inside[serial & 3, runs[inside_run, 1] + 1 : runs[inside_run, 2] + 1] = serial
                inside_run += 1
            while boundary_run < stop_run and runs[boundary_run, 0] == y - 1:
                _mark_boundary(inside, boundary, serial - 1, runs[boundary_run, 1], runs[boundary_run, 2])
                boundary_run += 1
            while counted_run < stop_run and runs[counted_run, 0] == y - 2:
                for x in range(runs[counted_run, 1] + 1, runs[counted_run, 2] + 1):
                    if _is_set(boundary, serial - 2, x):
                        _add_steps(boundary, serial - 2, x, step_counts, index)
                counted_run += 1


@compile_inline
def _is_set(ring_buffer: IntArray, serial: int, x: int) -> int:
    return int(ring_buffer[to_unsigned(serial & 3), to_unsigned(x)] == serial)


@compile_inline
def _mark_boundary(inside: IntArray, boundary: IntArray, serial: int, start: int, stop: int) -> None:
    """Mark the pixels of a run that have a 4-neighbor outside the object."""
    for x in range(start + 1, stop + 1):
        is_interior = _is_set(inside, serial, x - 1) & _is_set(inside, serial, x + 1)
        is_interior &= _is_set(inside, serial - 1, x) & _is_set(inside, serial + 1, x)
        boundary[to_unsigned(serial & 3), to_unsigned(x)] = 0 if is_interior else serial


@compile_inline
def _add_steps(boundary: IntArray, serial: int, x: int, step_counts: Float64Array, index: int) -> None:
    """Add the share of one boundary pixel, by the neighborhood classes of `skimage.measure.perimeter`."""
    horizontal = _is_set(boundary, serial, x - 1) + _is_set(boundary, serial, x + 1)
    vertical = _is_set(boundary, serial - 1, x) + _is_set(boundary, serial + 1, x)
    diagonal = _is_set(boundary, serial - 1, x - 1) + _is_set(boundary, serial - 1, x + 1)
    diagonal += _is_set(boundary, serial + 1, x - 1) + _is_set(boundary, serial + 1, x + 1)
    straight = horizontal + vertical
    if 2 <= straight <= 3 and diagonal <= 2:
        step_counts[index, 0] += horizontal / straight
        step_counts[index, 1] += vertical / straight
    elif straight == 1 and 1 <= diagonal <= 2:
        step_counts[index, 0] += horizontal / 2
        step_counts[index, 1] += vertical / 2
        step_counts[index, 2] += 0.5
    elif (straight == 0 and diagonal == 2) or (straight == 1 and diagonal == 3):
        step_counts[index, 2] += 1
