"""Sample tables: generated shapes, and the pixels of a photo."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray, UInt8Array
from segmentation.base.parameters import Parameter
from segmentation.image.cielab import convert_colors_to_lab
from segmentation.points.estimators.row_operations import sample_row_indices
from segmentation.points.tables.table import Table

POINT_COUNT = Parameter(
    "n_points",
    "Points",
    "",
    limits=(10, 2_000_000),
    slider_range=(100, 1_000_000),
    help="How many points to generate, or to take from the photo.",
    decimals=0,
)
NOISE_SCALE = Parameter(
    "scatter",
    "Scatter",
    "×",
    limits=(0, 20),
    slider_range=(0.2, 5),
    help="How far points stray from their shape. Raise it to blur the gaps between clusters.",
    decimals=2,
)
DEFAULT_POINT_COUNT = 1500
# The L, a and b columns of `sample_photo_pixels`. The other two are the pixel's position.
PHOTO_FEATURE_INDICES = 0, 1, 2

# Maps each point's cluster label k and curve parameter t, from 0 to 1, to the position x + iy.
ParametricCurve = Callable[[IntArray, Float64Array], np.ndarray]

# The cluster count, the standard deviation of the noise, and the curve of each shape.
CLUSTERED_SHAPES: dict[str, tuple[int, float, ParametricCurve]] = {
    "Moons": (2, 0.06, lambda k, t: (1 - 2 * k) * np.exp(1j * np.pi * t) + k * (1 + 0.5j)),
    "Blobs": (4, 0.55, lambda k, _: np.array([0, 5 + 1j, 1.5 + 4.5j, 7 + 5j])[k]),
    "Rings": (2, 0.05, lambda k, t: (1 - 0.55 * k) * np.exp(2j * np.pi * t)),
    "Spirals": (2, 0.02, lambda k, t: (r := np.sqrt(0.03 + 0.97 * t)) * np.exp(1j * np.pi * (3 * r + k))),
}
UNIFORM_SHAPE = "Noise"
SHAPE_NAMES = *CLUSTERED_SHAPES, UNIFORM_SHAPE


def generate_table(
    shape_name: str, point_count: int = DEFAULT_POINT_COUNT, noise_scale: float = 1.0
) -> Table:
    """Return a deterministic table with the columns x, y and, except for uniform noise, truth.

    Args:
        shape_name: One of `SHAPE_NAMES`.
        point_count: Number of rows.
        noise_scale: Multiplier of the shape's Gaussian noise.
    """
    rng = np.random.default_rng(0)
    if shape_name == UNIFORM_SHAPE:
        return Table.from_arrays(
            shape_name.lower(), {"x": rng.random(point_count), "y": rng.random(point_count)}
        )
    cluster_count, noise_sigma, curve = CLUSTERED_SHAPES[shape_name]
    true_labels = np.arange(point_count) % cluster_count
    positions = curve(true_labels, rng.random(point_count))
    x, y = rng.normal([positions.real, positions.imag], noise_sigma * noise_scale)
    return Table.from_arrays(shape_name.lower(), {"x": x, "y": y, "truth": true_labels})


def sample_photo_pixels(path: Path, image: UInt8Array, point_count: int = DEFAULT_POINT_COUNT) -> Table:
    """Return a table with the columns L, a, b, x and y for a sample of a photo's pixels.

    Args:
        path: The photo's file, which names the table.
        image: (height, width, 3) uint8 RGB.
        point_count: Maximum number of rows.
    """
    height, width = image.shape[:2]
    y, x = np.divmod(sample_row_indices(height * width, point_count), width)
    colors = dict(zip("Lab", convert_colors_to_lab(image[y, x]).T, strict=True))
    return Table.from_arrays(str(path), colors | {"x": x, "y": y})
