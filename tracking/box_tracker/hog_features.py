"""Per-cell features of a window: 16 channels, which fill one SIMD vector.

Twelve channels are a histogram of signed gradient orientations (HOG, Dalal and Triggs 2005). The others
are brightness, two chroma channels and the back-projection.
"""

import numpy as np

from segmentation.base.arrays import FloatArray, UInt8Array
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned
from segmentation.numerics.simd import (
    LANE_COUNT,
    broadcast_scalar,
    compute_sqrt,
    load_vector,
    reduce_sum,
    select_lanes,
    store_vector,
)

ORIENTATION_COUNT = 12
# Regularizes the block normalization, so that noise in flat areas is not amplified. In 8-bit levels.
NOISE_LEVEL = 4.0
# Normalized orientation channels are clipped to this value.
MAX_ORIENTATION_VALUE = 0.4
BRIGHTNESS_WEIGHT = 0.6
CHROMA_WEIGHT = 1.5
PROJECTION_WEIGHT = 0.4


def _build_channel_matrix() -> FloatArray:
    """Return (6, 16) weights from gradient x and y, red, green, blue and back-projection to the channels."""
    matrix = np.zeros((6, LANE_COUNT), np.float32)
    angles = np.arange(ORIENTATION_COUNT) * 2 * np.pi / ORIENTATION_COUNT
    matrix[:2, :ORIENTATION_COUNT] = np.cos(angles), np.sin(angles)
    matrix[2:5, 12] = BRIGHTNESS_WEIGHT * np.array([1, 1, 1]) / 3 / 255
    matrix[2:5, 13] = CHROMA_WEIGHT * np.array([1, -1, 0]) / 255
    matrix[2:5, 14] = CHROMA_WEIGHT * np.array([0.5, 0.5, -1]) / 255
    matrix[5, 15] = PROJECTION_WEIGHT
    return matrix


CHANNEL_MATRIX = _build_channel_matrix()


def compute_hog_features(pixels: UInt8Array, projection: FloatArray, cell_size: int) -> FloatArray:
    """Return (S / cell_size, S / cell_size, 16) features, with zero mean in each channel.

    Args:
        pixels: (S, S, 3) uint8 RGB window. S is a multiple of 16.
        projection: (S, S) float32 back-projection.
        cell_size: Side of a cell, in pixels.
    """
    cells = _pool_cells(pixels, projection, CHANNEL_MATRIX, cell_size)
    return _normalize_cells(cells, CHANNEL_MATRIX, NOISE_LEVEL, MAX_ORIENTATION_VALUE)


@compile_kernel
def _pool_cells(
    pixels: UInt8Array, projection: FloatArray, channel_matrix: FloatArray, cell_size: int
) -> FloatArray:
    """Distribute each pixel bilinearly over the four nearest cells. The result has a border of one cell."""
    side = len(pixels)
    planes = np.empty((3, side + 2, side + 2), np.float32)
    for y in range(-1, side + 1):
        row = pixels[min(max(y, 0), side - 1)]
        for x in range(side):
            for channel in range(3):
                planes[channel, y + 1, x + 1] = row[x, channel]
        planes[:, y + 1, 0], planes[:, y + 1, -1] = planes[:, y + 1, 1], planes[:, y + 1, -2]
    cell_count = side // cell_size
    cells = np.zeros((cell_count + 2, cell_count + 2, LANE_COUNT), np.float32)
    gradients = np.empty((3, side), np.float32)
    fractions = ((np.arange(cell_size) + 0.5) / cell_size).astype(np.float32)
    cos, sin = load_vector(channel_matrix, (0, 0)), load_vector(channel_matrix, (1, 0))
    red_weights = load_vector(channel_matrix, (2, 0))
    green_weights = load_vector(channel_matrix, (3, 0))
    blue_weights = load_vector(channel_matrix, (4, 0))
    projection_weights = load_vector(channel_matrix, (5, 0))
    # A gradient contributes to the orientations that are less than one bin away from its direction.
    cutoff = channel_matrix[0, 1]
    gain = np.float32(1) / (np.float32(1) - cutoff)
    cos, sin = cos * gain, sin * gain
    for y in range(side):
        _compute_row_gradients(planes, y + 1, gradients, cutoff * gain)
        upper_row = (y + cell_size // 2) // cell_size
        fraction = fractions[(y + cell_size // 2) % cell_size]
        lower_weight = fraction / np.float32(cell_size * cell_size)
        upper_weight = (np.float32(1) - fraction) / np.float32(cell_size * cell_size)
        previous_right_sum = broadcast_scalar(0)
        for column in range(cell_count + 2):
            start_x = column * cell_size - cell_size // 2
            span_sum = broadcast_scalar(0)
            right_sum = broadcast_scalar(0)
            for x in range(max(start_x, 0), min(start_x + cell_size, side)):
                index = to_unsigned(x)
                alignment = cos * gradients[0, index] + sin * gradients[1, index] - gradients[2, index]
                value = select_lanes(alignment > 0, alignment, 0) + projection_weights * projection[y, index]
                padded_index = to_unsigned(x + 1)
                value += (
                    red_weights * planes[0, y + 1, padded_index]
                    + green_weights * planes[1, y + 1, padded_index]
                    + blue_weights * planes[2, y + 1, padded_index]
                )
                span_sum += value
                right_sum += value * fractions[to_unsigned(x - start_x)]
            cell_sum = previous_right_sum + span_sum - right_sum
            previous_right_sum = right_sum
            upper_index = upper_row, column, 0
            lower_index = upper_row + 1, column, 0
            store_vector(cells, upper_index, load_vector(cells, upper_index) + cell_sum * upper_weight)
            store_vector(cells, lower_index, load_vector(cells, lower_index) + cell_sum * lower_weight)
    return cells


@compile_inline
def _compute_row_gradients(planes: FloatArray, y: int, gradients: FloatArray, scale: float) -> None:
    """Write gradient x, y and `scale` * magnitude for row `y`, from the channel of largest magnitude."""
    for x in range(0, gradients.shape[1], LANE_COUNT):
        best_x, best_y = broadcast_scalar(0), broadcast_scalar(0)
        max_squared_norm = broadcast_scalar(0)
        for channel in range(3):
            gradient_x = load_vector(planes, (channel, y, x + 2)) - load_vector(planes, (channel, y, x))
            gradient_y = load_vector(planes, (channel, y + 1, x + 1)) - load_vector(
                planes, (channel, y - 1, x + 1)
            )
            squared_norm = gradient_x * gradient_x + gradient_y * gradient_y
            is_larger = squared_norm > max_squared_norm
            best_x = select_lanes(is_larger, gradient_x, best_x)
            best_y = select_lanes(is_larger, gradient_y, best_y)
            max_squared_norm = select_lanes(is_larger, squared_norm, max_squared_norm)
        store_vector(gradients, (0, x), best_x)
        store_vector(gradients, (1, x), best_y)
        store_vector(gradients, (2, x), compute_sqrt(max_squared_norm) * scale)


@compile_kernel
def _normalize_cells(
    cells: FloatArray, channel_matrix: FloatArray, noise_level: float, max_value: float
) -> FloatArray:
    """Normalize the orientations over 3 x 3 blocks, drop the border, and subtract each channel's mean."""
    cell_count = len(cells) - 2
    cos, sin = load_vector(channel_matrix, (0, 0)), load_vector(channel_matrix, (1, 0))
    is_orientation = cos * cos + sin * sin > 0.5
    energies = np.empty((cell_count + 2, cell_count + 2), np.float32)
    for y in range(cell_count + 2):
        for x in range(cell_count + 2):
            values = load_vector(cells, (y, x, 0))
            energies[y, x] = reduce_sum(select_lanes(is_orientation, values * values, 0))
    features = np.empty((cell_count, cell_count, LANE_COUNT), np.float32)
    mean = broadcast_scalar(0)
    for y in range(cell_count):
        for x in range(cell_count):
            energy = noise_level * noise_level
            for row in range(y, y + 3):
                energy += energies[row, x] + energies[row, x + 1] + energies[row, x + 2]
            values = load_vector(cells, (y + 1, x + 1, 0))
            scaled = values * (np.float32(1.5) / np.sqrt(energy))
            values = select_lanes(is_orientation, select_lanes(scaled < max_value, scaled, max_value), values)
            store_vector(features, (y, x, 0), values)
            mean += values
    mean = mean / np.float32(cell_count * cell_count)
    for y in range(cell_count):
        for x in range(cell_count):
            store_vector(features, (y, x, 0), load_vector(features, (y, x, 0)) - mean)
    return features
