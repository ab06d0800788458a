"""Run-length encoding of label maps along their rows.

A large image has tens of times fewer runs than pixels, so region operations (connected components,
measurements, adjacency, relabeling) work on runs and read each pixel only once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import Float64Array, IntArray, Mask, UInt8Array
from segmentation.base.bands import run_bands
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.numerics.jit import compile_kernel, to_unsigned


@dataclass(frozen=True)
class LabelRuns:
    """The horizontal runs of equal labels in a label map, in raster order.

    Attributes:
        shape: (H, W) of the label map.
        rows: (n,) int32 y of each run.
        starts: (n,) int32 x of each run's first pixel.
        stops: (n,) int32 x after each run's last pixel.
        labels: (n,) int32 label of each run.
    """

    shape: tuple[int, int]
    rows: IntArray
    starts: IntArray
    stops: IntArray
    labels: IntArray

    @classmethod
    def from_label_map(cls, label_map: IntArray) -> "LabelRuns":
        """Encode a label map.

        Args:
            label_map: (H, W) integer labels within the range of int32.
        """
        height, width = label_map.shape
        bands = run_bands(_encode_band, height, label_map, row_cost=8 * width)
        return cls((height, width), *np.concatenate(bands, axis=1))

    def replace_labels(self, labels: IntArray) -> "LabelRuns":
        """Return the same runs with other labels. Consecutive runs with equal labels are not merged.

        Args:
            labels: (n,) int32 label of each run.
        """
        return replace(self, labels=labels)

    @cached_property
    def max_label(self) -> int:
        """The highest label."""
        return int(self.labels.max())

    @cached_property
    def lengths(self) -> IntArray:
        """(n,) length of each run, in pixels."""
        return self.stops - self.starts

    @cached_property
    def row_offsets(self) -> IntArray:
        """(H + 1,) int32. The runs of row y are at `row_offsets[y]:row_offsets[y + 1]`."""
        return np.searchsorted(self.rows, np.arange(self.shape[0] + 1, dtype=np.int32)).astype(np.int32)

    def find_adjacent_pairs(self) -> IntArray:
        """Return the (m, 2) int32 indices of every pair of 4-adjacent runs, the lower index first."""
        return _find_adjacent_pairs(self.row_offsets, self.stops)

    def sample_grid(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> IntArray:
        """Return the (h, w) int32 labels on a grid of pixels.

        Args:
            rows: (h,) y of the grid rows.
            columns: (w,) x of the grid columns, in ascending order.
        """
        return _sample_grid(self.row_offsets, self.stops, self.labels, rows, columns)

    def extract_patch(self, run_indices: NDArray[np.intp]) -> MaskPatch:
        """Return the pixels of some runs, cropped to their bounding box.

        Args:
            run_indices: (k,) indices of the runs, with k >= 1.
        """
        rows, starts, stops = self.rows[run_indices], self.starts[run_indices], self.stops[run_indices]
        box = Box(int(starts.min()), int(rows.min()), int(stops.max()), int(rows.max()) + 1)
        mask = np.zeros(box.shape, bool)
        _fill_runs(mask, rows - np.int32(box.top), starts - np.int32(box.left), stops - np.int32(box.left))
        return MaskPatch(box, mask)

    def to_label_map(self) -> IntArray:
        """Decode the runs to an (H, W) int32 label map."""
        label_map = np.empty(self.shape, np.int32)
        arguments = self.row_offsets, self.starts, self.stops, self.labels, label_map
        run_bands(_decode_band, self.shape[0], *arguments, row_cost=4 * self.shape[1])
        return label_map

    def compute_sizes_and_colors(self, image: UInt8Array) -> tuple[IntArray, Float64Array]:
        """Return the area and the mean color of each label from 0 to `max_label`.

        Args:
            image: (H, W, 3) uint8 RGB.

        Returns:
            (max_label + 1,) int32 areas in pixels, and (max_label + 1, 3) RGB means in 0..255.
        """
        color_sums = np.empty((len(self.rows), 3), np.uint32)
        arguments = self.row_offsets, self.starts, self.stops, image, color_sums
        run_bands(_sum_colors, self.shape[0], *arguments, row_cost=8 * self.shape[1])
        return _average_by_label(color_sums, self.lengths, self.labels, self.max_label + 1)


@compile_kernel
def _encode_band(label_map: IntArray, first_row: int, stop_row: int) -> IntArray:
    """Return the (4, n) rows, starts, stops and labels of the runs in a band."""
    width = label_map.shape[1]
    run_count = stop_row - first_row
    for y in range(first_row, stop_row):
        row = label_map[y]
        for x in range(1, width):
            run_count += row[x] != row[x - 1]
    table = np.empty((4, run_count), np.int32)
    edges = np.zeros(width + 1, np.uint32)
    run = 0
    for y in range(first_row, stop_row):
        row = label_map[y]
        row_run_count = 1
        for x in range(1, width):
            edges[np.uintp(row_run_count)] = x
            row_run_count += row[x] != row[x - 1]
        edges[row_run_count] = width
        for edge in range(row_run_count):
            table[0, run] = y
            table[3, run] = row[edges[edge]]
            table[1, run], table[2, run] = edges[edge], edges[edge + 1]
            run += 1
    return table


@compile_kernel
def _find_adjacent_pairs(row_offsets: IntArray, stops: IntArray) -> IntArray:
    pairs = np.empty((3 * len(stops), 2), np.int32)
    pair_count = 0
    for y in range(len(row_offsets) - 1):
        for run in range(row_offsets[y] + 1, row_offsets[y + 1]):
            pairs[pair_count, 0], pairs[pair_count, 1] = run - 1, run
            pair_count += 1
        if y == 0:
            continue
        above, below = to_unsigned(row_offsets[y - 1]), to_unsigned(row_offsets[y])
        while below < row_offsets[y + 1]:
            pairs[pair_count, 0], pairs[pair_count, 1] = above, below
            pair_count += 1
            stop_difference = stops[above] - stops[below]
            above = to_unsigned(above + (stop_difference <= 0))
            below = to_unsigned(below + (stop_difference >= 0))
    return pairs[:pair_count]


@compile_kernel
def _fill_runs(mask: Mask, rows: IntArray, starts: IntArray, stops: IntArray) -> None:
    for run in range(len(rows)):
        mask[rows[run], starts[run] : stops[run]] = True


@compile_kernel
def _sample_grid(
    row_offsets: IntArray,
    stops: IntArray,
    labels: IntArray,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
) -> IntArray:
    samples = np.empty((len(rows), len(columns)), np.int32)
    for row in range(len(rows)):
        run = row_offsets[rows[row]]
        for column in range(len(columns)):
            while stops[run] <= columns[column]:
                run += 1
            samples[row, column] = labels[run]
    return samples


@compile_kernel
def _decode_band(
    row_offsets: IntArray,
    starts: IntArray,
    stops: IntArray,
    labels: IntArray,
    label_map: IntArray,
    first_row: int,
    stop_row: int,
) -> None:
    for y in range(first_row, stop_row):
        row = label_map[y]
        for run in range(row_offsets[y], row_offsets[y + 1]):
            label = labels[run]
            for x in range(to_unsigned(starts[run]), to_unsigned(stops[run])):
                row[x] = label


@compile_kernel
def _sum_colors(
    row_offsets: IntArray,
    starts: IntArray,
    stops: IntArray,
    image: UInt8Array,
    color_sums: IntArray,
    first_row: int,
    stop_row: int,
) -> None:
    prefix_sums = np.zeros((image.shape[1] + 1, 3), np.uint32)
    for y in range(first_row, stop_row):
        row = image[y]
        red = green = blue = np.uint64(0)
        for x in range(len(row)):
            red, green, blue = red + row[x, 0], green + row[x, 1], blue + row[x, 2]
            prefix_sums[x + 1, 0], prefix_sums[x + 1, 1], prefix_sums[x + 1, 2] = red, green, blue
        for run in range(to_unsigned(row_offsets[y]), to_unsigned(row_offsets[y + 1])):
            start, stop = to_unsigned(starts[run]), to_unsigned(stops[run])
            for channel in range(3):
                color_sums[run, channel] = prefix_sums[stop, channel] - prefix_sums[start, channel]


@compile_kernel
def _average_by_label(
    color_sums: IntArray, lengths: IntArray, labels: IntArray, label_count: int
) -> tuple[IntArray, Float64Array]:
    sizes = np.zeros(label_count, np.int32)
    colors = np.zeros((label_count, 3), np.float64)
    for run in range(len(labels)):
        label = to_unsigned(labels[run])
        sizes[label] += lengths[run]
        for channel in range(3):
            colors[label, channel] += color_sums[run, channel]
    for label in range(label_count):
        for channel in range(3):
            colors[label, channel] /= max(sizes[label], 1)
    return sizes, colors
