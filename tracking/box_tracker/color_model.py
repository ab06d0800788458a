"""RGB histograms of the target and of its background, and their back-projection."""

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray, UInt8Array
from segmentation.numerics.jit import compile_kernel, to_unsigned
from tracking.box_tracker.window import Offset, Pose, WindowLayout

# With 32 bins per channel, a small target's histogram is too sparse to tolerate an illumination change.
BINS_PER_CHANNEL = 16
# The bin of pixels outside the frame, and its fixed back-projection value.
OUTSIDE_BIN = BINS_PER_CHANNEL**3
OUTSIDE_PROBABILITY = 0.08
# Background pixels have weight 1 out to twice the target's size, and this weight in the rest of the window.
FAR_BACKGROUND_WEIGHT = 0.2
# Regularizes the histogram ratio: a bin with less target mass than this is treated as noise.
MASS_EPSILON = 1e-6
# A color signature samples the central 80% of the target, and has 8 bins per channel.
SIGNATURE_LAYOUT = WindowLayout(16, (20.0, 20.0))


class ColorHistogramModel:
    """Running histograms of the target and of the background.

    Args:
        layout: Geometry of the windows that update the histograms.
        background_mass: Total weight of the background pixels. That of the target pixels is 1.

    Attributes:
        histogram: (16, 16, 16) float32 target histogram, set by `update_histograms`.
    """

    def __init__(self, layout: WindowLayout, background_mass: float) -> None:
        offsets = np.arange(layout.side) - (layout.side - 1) / 2
        distances_x, distances_y = (np.abs(offsets) / (extent / 2) for extent in layout.target_size)
        chebyshev_distances = np.maximum(distances_x, distances_y[:, np.newaxis])
        target = np.maximum(1 - distances_x**2 - distances_y[:, np.newaxis] ** 2, 0)
        background = np.select(
            [chebyshev_distances <= 1.1, chebyshev_distances <= 2], [0, 1], FAR_BACKGROUND_WEIGHT
        )
        weights = target / target.sum(), background_mass * background / background.sum()
        # The last axis of both arrays is (target, background).
        self._pixel_weights = np.stack(weights, axis=-1).astype(np.float32)
        self._histograms = np.zeros((OUTSIDE_BIN + 1, 2), np.float32)
        self._probabilities: FloatArray = np.zeros(OUTSIDE_BIN + 1, np.float32)

    def back_project(self, bins: IntArray) -> FloatArray:
        """Return the (H, W) probability that each pixel belongs to the target, given its color.

        Args:
            bins: (H, W) uint16, from `compute_bin_indices`.
        """
        return _look_up_probabilities(self._probabilities, bins)

    def update_histograms(self, bins: IntArray, offset: Offset, rates: tuple[float, float]) -> None:
        """Blend one window into both histograms.

        Args:
            bins: (S, S) uint16 bin indices of the window.
            offset: Target center relative to the window center, in window pixels.
            rates: Learning rates of the target and of the background, from 0 to 1.
        """
        _accumulate_histograms(
            self._histograms,
            bins,
            self._pixel_weights,
            round(offset[0]),
            round(offset[1]),
            np.array(rates, np.float32),
        )
        target, background = self._histograms.T
        self.histogram = target[:OUTSIDE_BIN].reshape((BINS_PER_CHANNEL,) * 3).copy()
        self._probabilities = target / (target + background + np.float32(MASS_EPSILON))
        self._probabilities[OUTSIDE_BIN] = OUTSIDE_PROBABILITY


def compute_color_signature(frame: UInt8Array, pose: Pose) -> FloatArray:
    """Return the (512,) square root of a target's histogram. A dot product is a Bhattacharyya coefficient.

    Args:
        frame: (H, W, 3) uint8 RGB.
        pose: The target's pose in `frame`.
    """
    bins = (SIGNATURE_LAYOUT.sample_window(frame, pose).reshape(-1, 3) >> 5) @ np.array([64, 8, 1])
    return np.sqrt(np.bincount(bins, minlength=512) / len(bins), dtype=np.float32)


def compute_bin_colors() -> UInt8Array:
    """Return the (4096, 3) RGB color at the center of each bin."""
    levels = np.indices((BINS_PER_CHANNEL,) * 3).reshape(3, -1).T
    return np.asarray((levels + 0.5) * 256 / BINS_PER_CHANNEL, np.uint8)


@compile_kernel
def compute_bin_indices(pixels: UInt8Array, matrix: Float64Array, frame_shape: tuple[int, int]) -> IntArray:
    """Return the (H, W) uint16 histogram bin of each pixel, or `OUTSIDE_BIN` outside the frame.

    Args:
        pixels: (H, W, 3) uint8 RGB, C-contiguous.
        matrix: (2, 3) affine transform from (column, row, 1) in `pixels` to frame (x, y).
        frame_shape: Frame height and width, in pixels.
    """
    height, width = pixels.shape[:2]
    bins = np.empty((height, width), np.uint16)
    values = pixels.reshape(-1)
    bin_width = 256 // BINS_PER_CHANNEL
    for row in range(height):
        x0, y0 = matrix[0, 1] * row + matrix[0, 2], matrix[1, 1] * row + matrix[1, 2]
        for column in range(width):
            index = 3 * (row * width + column)
            red = values[to_unsigned(index)] // bin_width
            green = values[to_unsigned(index + 1)] // bin_width
            blue = values[to_unsigned(index + 2)] // bin_width
            x, y = x0 + matrix[0, 0] * column, y0 + matrix[1, 0] * column
            is_inside = (x >= 0) & (x < frame_shape[1]) & (y >= 0) & (y < frame_shape[0])
            bins[row, column] = (
                (red * BINS_PER_CHANNEL + green) * BINS_PER_CHANNEL + blue if is_inside else OUTSIDE_BIN
            )
    return bins


@compile_kernel
def _look_up_probabilities(probabilities: FloatArray, bins: IntArray) -> FloatArray:
    projection = np.empty(bins.shape, np.float32)
    flat_projection = projection.reshape(-1)
    for pixel_index, bin_index in enumerate(bins.reshape(-1)):
        # Never true. The branch stops LLVM from emitting vector gathers, which are five times slower.
        if bin_index > OUTSIDE_BIN:
            break
        flat_projection[pixel_index] = probabilities[bin_index]
    return projection


@compile_kernel
def _accumulate_histograms(
    histograms: FloatArray,
    bins: IntArray,
    pixel_weights: FloatArray,
    shift_x: int,
    shift_y: int,
    rates: FloatArray,
) -> None:
    for index in range(len(histograms)):
        for column in range(2):
            decayed = histograms[index, column] * (np.float32(1) - rates[column])
            histograms[index, column] = decayed if decayed > 1e-20 else 0  # Subnormal numbers are slow.
    target_rate, background_rate = rates[0], rates[1]
    for y in range(max(shift_y, 0), len(bins) + min(shift_y, 0)):
        row_bins = bins[y]
        row_weights = pixel_weights[y - shift_y]
        for x in range(max(shift_x, 0), len(bins) + min(shift_x, 0)):
            bin_index = row_bins[to_unsigned(x)]
            weight_index = to_unsigned(x - shift_x)
            histograms[bin_index, 0] += row_weights[weight_index, 0] * target_rate
            histograms[bin_index, 1] += row_weights[weight_index, 1] * background_rate


@compile_kernel
def compute_color_scores(
    projection: FloatArray, target_size: tuple[float, float], stride: int, penalty: float
) -> FloatArray:
    """Return center-surround scores: the mean over the box, minus `penalty` times that at twice its size.

    Args:
        projection: (H, W) float32 back-projection.
        target_size: Box width and height, in pixels of `projection`.
        stride: Spacing of the box positions, in pixels.
        penalty: Weight of the mean over the doubled box.

    Returns:
        (H // stride, W // stride) float32.
    """
    height, width = projection.shape[0] // stride, projection.shape[1] // stride
    integral = np.zeros((height + 1, width + 1), np.float32)
    for y in range(height):
        row_sum = np.float32(0)
        for x in range(width):
            for row in range(y * stride, (y + 1) * stride):
                for column in range(x * stride, (x + 1) * stride):
                    row_sum += projection[to_unsigned(row), to_unsigned(column)]
            integral[y + 1, x + 1] = integral[y, x + 1] + row_sum
    scores = np.zeros((height, width), np.float32)
    for scale, weight in ((1.0, 1.0), (2.0, -penalty)):
        radius_x = int(scale * target_size[0] / stride / 2)
        radius_y = int(scale * target_size[1] / stride / 2)
        factor = np.float32(weight / ((2 * radius_x + 1) * (2 * radius_y + 1) * stride * stride))
        for y in range(height):
            top, bottom = integral[max(y - radius_y, 0)], integral[min(y + radius_y + 1, height)]
            for x in range(width):
                left, right = to_unsigned(max(x - radius_x, 0)), to_unsigned(min(x + radius_x + 1, width))
                scores[y, x] += factor * (bottom[right] - bottom[left] - top[right] + top[left])
    return scores
