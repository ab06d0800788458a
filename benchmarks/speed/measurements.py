"""Compares `measure_regions` with `skimage.measure.regionprops_table`, on generated cells."""

import time

import numpy as np
from skimage.draw import ellipse
from skimage.measure import regionprops_table

from benchmarks.support.common import print_table
from segmentation import measure_regions

# The side in pixels of the grid cell that holds one object.
CELL_SIZE = 32
# The object count, the channel count and the dtype.
CASES = (5_000, 1, np.uint16), (5_000, 3, np.uint8), (50_000, 1, np.uint16)
# The columns of `regionprops_table` for one channel, by the names that `measure_regions` gives them.
SHAPE_COLUMNS = {
    "area": "area",
    "centroid_y": "centroid-0",
    "centroid_x": "centroid-1",
    "box_y": "bbox-0",
    "box_x": "bbox-1",
    "major_axis": "axis_major_length",
    "minor_axis": "axis_minor_length",
    "perimeter": "perimeter",
}
STATISTICS = "mean", "min", "max"


def create_cells(object_count, channel_count, dtype):
    """Return a label map of random ellipses on a grid, and an image of noise."""
    rng = np.random.default_rng(0)
    column_count = int(np.ceil(np.sqrt(object_count)))
    labels = np.zeros((column_count * CELL_SIZE,) * 2, np.int32)
    for index in range(object_count):
        center = (np.array(divmod(index, column_count)) + 0.5) * CELL_SIZE
        labels[ellipse(*center, *rng.uniform(4, 15, 2), rotation=rng.uniform(0, np.pi))] = index + 1
    return labels, rng.integers(0, np.iinfo(dtype).max, (*labels.shape, channel_count), dtype)


def time_cpu(function, *arguments):
    """Return the result and the CPU seconds of all threads, so that the core count gives no advantage."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compare_implementations(object_count, channel_count, dtype):
    labels, image = create_cells(object_count, channel_count, dtype)
    properties = {name.split("-")[0] for name in SHAPE_COLUMNS.values()}
    properties = sorted(properties | {f"intensity_{name}" for name in STATISTICS})
    for function, options in (measure_regions, ()), (regionprops_table, (properties,)):
        function(labels[:CELL_SIZE], image[:CELL_SIZE], *options)  # Compiles and imports.
    columns, seconds = time_cpu(measure_regions, labels, image)
    expected, peer_seconds = time_cpu(regionprops_table, labels, image, properties)
    names = SHAPE_COLUMNS | {
        f"intensity_{name}_{channel + 1}": f"intensity_{name}-{channel}"
        for name in STATISTICS
        for channel in range(channel_count)
    }
    difference = max(np.abs(columns[name] - expected[peer_name]).max() for name, peer_name in names.items())
    return [
        f"{object_count:,}",
        f"{channel_count} x {np.dtype(dtype)}",
        f"{seconds:.3f}",
        f"{peer_seconds:.2f}",
        f"{peer_seconds / seconds:.0f}",
        f"{difference:.0e}",
    ]


def main():
    print_table(
        ["Objects", "Channels", "ModeSeek, CPU s", "scikit-image, CPU s", "Ratio", "Largest difference"],
        (compare_implementations(*case) for case in CASES),
    )


if __name__ == "__main__":
    main()
