"""Changes of scale, aspect ratio and angle, each estimated by a one-dimensional correlation filter.

Each is the scale filter of Danelljan et al. (2014). All samples are interpolated from one feature map,
which is much cheaper than resampling the frame for each.
"""

import math

import numpy as np

from segmentation.base.arrays import ComplexArray, Float64Array, FloatArray
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.simd import LANE_COUNT, broadcast_scalar, load_vector, reduce_sum, store_vector
from tracking.box_tracker.window import WindowLayout

# Poses sampled along each axis, and their spacing in log size and in radians.
SAMPLE_COUNT = 11
LOG_SIZE_STEP = 0.04
ANGLE_STEP = 0.1
# Each sample is a square grid of feature vectors that spans this multiple of the target's size.
GRID_SIDE = 8
GRID_SCALE = 1.1
# In window pixels.
WINDOW_SIDE = 96
TARGET_SIDE = 48
CELL_SIZE = 4
# Standard deviation of the desired Gaussian response, in samples.
LABEL_SIGMA = 1.0
# Ridge regularization, relative to the mean spectral power.
RIDGE_WEIGHT = 0.01

_SAMPLE_OFFSETS = np.arange(SAMPLE_COUNT) - SAMPLE_COUNT // 2
_FREQUENCIES = 2j * np.pi * np.arange(SAMPLE_COUNT // 2 + 1) / SAMPLE_COUNT
_WINDOWED_DFT = (
    np.exp(-np.outer(_FREQUENCIES, _SAMPLE_OFFSETS)) * np.hanning(SAMPLE_COUNT + 2)[1:-1]
).astype(np.complex64)
# The response is interpolated at these offsets, in samples.
_RESPONSE_OFFSETS = np.linspace(-3, 3, 121)
_INVERSE_DFT = np.exp(np.outer(_RESPONSE_OFFSETS, _FREQUENCIES)) * np.where(_FREQUENCIES == 0, 1, 2)


def create_shape_layout(aspect_ratio: float) -> WindowLayout:
    """Return the layout of the window from which the shape filters read their features.

    Args:
        aspect_ratio: The target's width divided by its height.
    """
    stretch = min(max(math.sqrt(aspect_ratio), 0.7), 1.4)
    return WindowLayout.from_target_side(WINDOW_SIDE, TARGET_SIDE, stretch)


class ShapeFilters:
    """The scale, aspect and angle filters of one target.

    Args:
        features: (24, 24, 16) float32 features of the first window, centered on the target.
        layout: Geometry of that window, from `create_shape_layout`.
    """

    def __init__(self, features: FloatArray, layout: WindowLayout) -> None:
        target_width, target_height = layout.target_size
        self._grid_extent = target_width * GRID_SCALE / CELL_SIZE, target_height * GRID_SCALE / CELL_SIZE
        self._label_spectrum = np.exp(0.5 * (_FREQUENCIES * LABEL_SIGMA) ** 2).real
        # One row per filter: its step in log width, log height and angle.
        self._axes = np.array(
            [[LOG_SIZE_STEP, LOG_SIZE_STEP, 0], [LOG_SIZE_STEP, -LOG_SIZE_STEP, 0], [0, 0, ANGLE_STEP]]
        )
        self._samples = self._axes[:, np.newaxis] * _SAMPLE_OFFSETS[:, np.newaxis]
        self._template = np.zeros((3, len(_FREQUENCIES), GRID_SIDE * GRID_SIDE, 2, LANE_COUNT), np.float32)
        self._powers = np.zeros((3, len(_FREQUENCIES)))
        self.update_templates(features, np.zeros(3), 1.0)

    def estimate_changes(self, features: FloatArray) -> Float64Array:
        """Return (3, 3): for each filter, the change of log width, log height and angle (radians).

        Args:
            features: (24, 24, 16) float32 features of a window centered on the target.
        """
        spectra = _compute_spectra(features, self._grid_extent, self._samples, _WINDOWED_DFT)
        cross_powers = _compute_cross_powers(spectra, self._template)
        ridge = RIDGE_WEIGHT * self._powers.mean(axis=1, keepdims=True) + 1e-9
        responses = ((cross_powers * self._label_spectrum / (self._powers + ridge)) @ _INVERSE_DFT.T).real
        peak_offsets = np.where(responses.any(axis=1), _RESPONSE_OFFSETS[responses.argmax(axis=1)], 0)
        return np.asarray(peak_offsets[:, np.newaxis] * self._axes)

    def update_templates(self, features: FloatArray, change: Float64Array, rate: float) -> None:
        """Blend one window into the filters.

        Args:
            features: (24, 24, 16) float32 features of a window centered on the target.
            change: (3,) log width, log height and angle (radians) of the target, relative to the window's.
            rate: Learning rate, from 0 to 1.
        """
        spectra = _compute_spectra(features, self._grid_extent, self._samples + change, _WINDOWED_DFT)
        self._powers += rate * (_compute_cross_powers(spectra, spectra).real - self._powers)
        self._template += np.float32(rate) * (spectra - self._template)


@compile_kernel
def _compute_spectra(
    features: FloatArray, grid_extent: tuple[float, float], samples: Float64Array, dft: ComplexArray
) -> FloatArray:
    """Interpolate the grid at every sampled pose, and transform each grid point along the sample axis."""
    center = (len(features) - 1) / 2
    max_coordinate = len(features) - 1.001
    spectra = np.empty((len(samples), len(dft), GRID_SIDE * GRID_SIDE, 2, LANE_COUNT), np.float32)
    values = np.empty((GRID_SIDE * GRID_SIDE, SAMPLE_COUNT, LANE_COUNT), np.float32)
    for axis in range(len(samples)):
        for sample in range(SAMPLE_COUNT):
            log_width, log_height, angle = samples[axis, sample]
            spacing_x = grid_extent[0] * math.exp(log_width) / GRID_SIDE
            spacing_y = grid_extent[1] * math.exp(log_height) / GRID_SIDE
            cos, sin = math.cos(angle), math.sin(angle)
            for point in range(GRID_SIDE * GRID_SIDE):
                u = (point % GRID_SIDE - (GRID_SIDE - 1) / 2) * spacing_x
                v = (point // GRID_SIDE - (GRID_SIDE - 1) / 2) * spacing_y
                x = min(max(center + cos * u - sin * v, 0), max_coordinate)
                y = min(max(center + sin * u + cos * v, 0), max_coordinate)
                column, row = int(x), int(y)
                upper = load_vector(features, (row, column, 0))
                lower = load_vector(features, (row + 1, column, 0))
                upper += (load_vector(features, (row, column + 1, 0)) - upper) * (x - column)
                lower += (load_vector(features, (row + 1, column + 1, 0)) - lower) * (x - column)
                store_vector(values, (point, sample, 0), upper + (lower - upper) * (y - row))
        for frequency in range(len(dft)):
            for point in range(GRID_SIDE * GRID_SIDE):
                real, imaginary = broadcast_scalar(0), broadcast_scalar(0)
                for sample in range(SAMPLE_COUNT):
                    real += load_vector(values, (point, sample, 0)) * dft[frequency, sample].real
                    imaginary += load_vector(values, (point, sample, 0)) * dft[frequency, sample].imag
                store_vector(spectra, (axis, frequency, point, 0, 0), real)
                store_vector(spectra, (axis, frequency, point, 1, 0), imaginary)
    return spectra


@compile_kernel
def _compute_cross_powers(spectra: FloatArray, template: FloatArray) -> ComplexArray:
    """Return the sum of `spectra` * conj(`template`) for each axis and frequency."""
    cross_powers = np.empty(spectra.shape[:2], np.complex128)
    for axis, frequency in np.ndindex(cross_powers.shape):
        real, imaginary = broadcast_scalar(0), broadcast_scalar(0)
        for point in range(spectra.shape[2]):
            spectrum_real = load_vector(spectra, (axis, frequency, point, 0, 0))
            spectrum_imaginary = load_vector(spectra, (axis, frequency, point, 1, 0))
            template_real = load_vector(template, (axis, frequency, point, 0, 0))
            template_imaginary = load_vector(template, (axis, frequency, point, 1, 0))
            real += spectrum_real * template_real + spectrum_imaginary * template_imaginary
            imaginary += spectrum_imaginary * template_real - spectrum_real * template_imaginary
        cross_powers[axis, frequency] = complex(reduce_sum(real), reduce_sum(imaginary))
    return cross_powers
