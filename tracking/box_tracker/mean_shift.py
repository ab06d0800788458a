"""Mean Shift on a weight image, with subpixel precision."""

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray
from segmentation.numerics.jit import compile_kernel

MAX_STEP_COUNT = 30
# The iteration stops after a step whose L1 length, in pixels, is below this.
CONVERGENCE_TOLERANCE = 0.004


@compile_kernel
def compute_mean_shift_path(
    weights: FloatArray, x: float, y: float, radius: float, threshold: float
) -> Float64Array:
    """Run Mean Shift from (`x`, `y`) to a mode.

    Each step moves to the mean position of the pixels, weighted by `max(weights - threshold, 0)` and by an
    Epanechnikov kernel. The kernel is continuous at its boundary, which permits subpixel steps.

    Args:
        weights: (H, W) float32 weight image.
        x: Start column.
        y: Start row.
        radius: Kernel radius, in pixels.
        threshold: Subtracted from `weights`.

    Returns:
        (N, 2) column and row of the start and of each step.
    """
    path = np.empty((MAX_STEP_COUNT + 1, 2))
    path[0] = x, y
    for step in range(1, MAX_STEP_COUNT + 1):
        mass = shift_x = shift_y = 0.0
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, weights.shape[0])):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, weights.shape[1])):
                kernel_value = 1 - ((column - x) ** 2 + (row - y) ** 2) / radius**2
                weight = max(kernel_value, 0) * max(weights[row, column] - threshold, 0)
                mass += weight
                shift_x += weight * (column - x)
                shift_y += weight * (row - y)
        if mass <= 0:
            return path[:step]
        x, y = x + shift_x / mass, y + shift_y / mass
        path[step] = x, y
        if abs(shift_x) + abs(shift_y) < CONVERGENCE_TOLERANCE * mass:
            return path[: step + 1]
    return path
