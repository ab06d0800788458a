"""Image downsampling, and edge-aware upsampling of the regions found in the downsampled image."""

import math

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, UInt8Array
from segmentation.base.bands import Monitor, run_bands
from segmentation.geometry.label_runs import LabelRuns
from segmentation.image.cielab import (
    compute_padded_width,
    convert_colors_to_lab,
    convert_row,
    get_linearization_table,
    load_colors,
)
from segmentation.mode_seeking.features import add_squared_distance
from segmentation.numerics.jit import compile_inline, compile_kernel
from segmentation.numerics.simd import (
    LANE_COUNT,
    broadcast_scalar,
    load_vector,
    reduce_any,
    select_lanes,
    store_vector,
)

# The width of the color kernel, in color bandwidths. Where color differences are much smaller, the
# spatial weights alone position the boundary. Lower values follow weaker edges, but also noise.
COLOR_KERNEL_WIDTH = 1.0


def downsample_image(image: UInt8Array, factor: int) -> UInt8Array:
    """Return the mean of each `factor` x `factor` cell. Cells at the right and bottom may be partial.

    Args:
        image: (H, W, 3) C-contiguous uint8.
        factor: The side length of a cell, in pixels.
    """
    height, width = image.shape[:2]
    downsampled = np.empty((math.ceil(height / factor), math.ceil(width / factor), 3), np.uint8)
    run_bands(_downsample_band, len(downsampled), image, factor, downsampled, row_cost=4 * width * factor)
    return downsampled


def upsample_regions(
    runs: LabelRuns,
    downsampled: UInt8Array,
    image: UInt8Array,
    factor: int,
    color_bandwidth: float,
    monitor: Monitor,
) -> LabelRuns:
    """Transfer regions to full resolution by joint bilateral voting.

    The 3 x 3 cells around a pixel vote for their regions with B-spline weights. Each region's total is
    then weighted by the similarity between its mean color and the pixel's color.

    Args:
        runs: The regions of `downsampled`.
        downsampled: The result of `downsample_image(image, factor)`.
        image: (H, W, 3) uint8 sRGB at full resolution.
        factor: The side length of a cell, in pixels.
        color_bandwidth: The color bandwidth, in Lab units.
        monitor: Receives progress and signals cancellation.
    """
    labels = runs.to_label_map()
    colors = convert_colors_to_lab(runs.compute_sizes_and_colors(downsampled)[1])
    upsampled = np.empty(image.shape[:2], np.int32)
    color_variance = (COLOR_KERNEL_WIDTH * color_bandwidth) ** 2
    spline_weights = _compute_spline_weights(factor, compute_padded_width(max(image.shape[1], factor)))
    linear_table = get_linearization_table(255)
    arguments = labels, colors, image, linear_table, factor, spline_weights, color_variance, upsampled
    row_cost = 30 * image.shape[1] * factor / 4
    run_bands(_upsample_band, len(labels), *arguments, row_cost=row_cost, monitor=monitor)
    return LabelRuns.from_label_map(upsampled)


def _compute_spline_weights(factor: int, length: int) -> FloatArray:
    """Return the (3, length) quadratic B-spline weights of each pixel's previous, own and next cell."""
    offset = (np.arange(length) % factor + 0.5) / factor - 0.5
    return np.array([(0.5 - offset) ** 2 / 2, 0.75 - offset**2, (0.5 + offset) ** 2 / 2], np.float32)


@compile_kernel
def _downsample_band(
    image: UInt8Array, factor: int, downsampled: UInt8Array, first_row: int, stop_row: int
) -> None:
    height, width = image.shape[:2]
    column_sums = np.empty(3 * width, np.uint32)
    for cell_y in range(first_row, stop_row):
        top, bottom = cell_y * factor, min((cell_y + 1) * factor, height)
        column_sums[:] = 0
        for y in range(top, bottom):
            row = image[y].reshape(-1)
            for index in range(len(row)):
                column_sums[index] += row[index]
        for cell_x in range(downsampled.shape[1]):
            left, right = cell_x * factor, min((cell_x + 1) * factor, width)
            inverse_area = 1 / ((bottom - top) * (right - left))
            for channel in range(3):
                cell_sum = 0
                for x in range(left, right):
                    cell_sum += column_sums[np.uintp(3 * x + channel)]
                downsampled[cell_y, cell_x, channel] = cell_sum * inverse_area + 0.5


@compile_kernel
def _upsample_band(
    labels: IntArray,
    colors: FloatArray,
    image: UInt8Array,
    linear_table: FloatArray,
    factor: int,
    spline_weights: FloatArray,
    color_variance: float,
    upsampled: IntArray,
    first_row: int,
    stop_row: int,
) -> None:
    height, width = upsampled.shape
    # Ring buffers of three rows of cells, repeated to full resolution and padded by one cell on each side.
    buffer_width = (labels.shape[1] + 2) * factor + LANE_COUNT
    cell_labels = np.zeros((3, buffer_width), np.int32)
    cell_colors = np.zeros((3, 3, buffer_width), np.float32)
    lab_row = np.zeros((3, 1, buffer_width), np.float32)
    label_row = np.empty(buffer_width, np.int32)
    cell_weights = np.empty((9, LANE_COUNT), np.float32)
    for cell_y in range(first_row - 2, stop_row):
        _expand_cell_row(labels, colors, cell_y + 1, factor, cell_labels, cell_colors)
        if cell_y < first_row:
            continue
        for y in range(cell_y * factor, min((cell_y + 1) * factor, height)):
            convert_row(image[y], linear_table, lab_row, 0, 0)
            for x in range(0, width, LANE_COUNT):
                for cell in range(9):
                    weight_y = spline_weights[(cell // 3 - cell_y + 1) % 3, y - cell_y * factor]
                    store_vector(
                        cell_weights, (cell, 0), load_vector(spline_weights, (cell % 3, x)) * weight_y
                    )
                _select_labels(
                    cell_labels, cell_colors, cell_weights, lab_row, factor, color_variance, x, label_row
                )
            for x in range(width):
                upsampled[y, x] = label_row[x]


@compile_inline
def _expand_cell_row(
    labels: IntArray,
    colors: FloatArray,
    cell_y: int,
    factor: int,
    cell_labels: IntArray,
    cell_colors: FloatArray,
) -> None:
    """Write one row of cells to slot `cell_y % 3` of the ring buffers."""
    slot = cell_y % 3
    row = labels[min(max(cell_y, 0), len(labels) - 1)]
    for cell in range(len(row) + 2):
        label = row[min(max(cell - 1, 0), len(row) - 1)]
        for x in range(cell * factor, (cell + 1) * factor, LANE_COUNT):
            store_vector(cell_labels, (slot, x), load_vector(cell_labels, (slot, x)) * 0 + label)
            for channel in range(3):
                store_vector(cell_colors, (channel, slot, x), broadcast_scalar(colors[label, channel]))


@compile_inline
def _select_labels(
    cell_labels: IntArray,
    cell_colors: FloatArray,
    cell_weights: FloatArray,
    lab_row: FloatArray,
    factor: int,
    color_variance: float,
    x: int,
    label_row: IntArray,
) -> None:
    """Write the highest-scoring labels of `LANE_COUNT` pixels, starting at `x`, to `label_row`."""
    color = load_colors(lab_row, 0, x)
    best_label = load_vector(cell_labels, (0, x))
    best_score = broadcast_scalar(0)
    for candidate in range(9):
        slot, column = candidate // 3, x + candidate % 3 * factor
        label = load_vector(cell_labels, (slot, column))
        weight_sum = broadcast_scalar(0)
        for cell in range(9):
            has_label = load_vector(cell_labels, (cell // 3, x + cell % 3 * factor)) == label
            weight_sum = select_lanes(
                has_label, weight_sum + load_vector(cell_weights, (cell, 0)), weight_sum
            )
        region_color = load_colors(cell_colors, slot, column)
        distance = add_squared_distance(broadcast_scalar(color_variance), color, region_color)
        score = weight_sum / (distance * distance)
        best_label = select_lanes(score > best_score, label, best_label)
        best_score = select_lanes(score > best_score, score, best_score)
        if not reduce_any(weight_sum < 0.9999):  # All nine cells have this label, in every lane.
            break
    store_vector(label_row, (x,), best_label)
