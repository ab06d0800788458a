"""A correlation filter that is trained to respond with 1 at the target and 0 elsewhere.

It is the spatially regularized filter of Danelljan et al. (2015). The normal equations of all past windows
are stored per frequency, as a running covariance of the channels. The spatial penalty on weights far from
the center is a sum of squared sines, which is a five-point stencil in the frequency domain, so the solver
needs no Fourier transform.

A spectrum of (C, C) cells is (C, C / 2 + 1, 2, 16) float32: the real and imaginary parts of 16 channels.
In the kernels, a + bi and c + di are the factors of a complex product.
"""

import numpy as np
import scipy.fft

from segmentation.base.arrays import ComplexArray, FloatArray
from segmentation.numerics.jit import compile_inline, compile_kernel
from segmentation.numerics.simd import LANE_COUNT, broadcast_scalar, load_vector, reduce_sum, store_vector

# Standard deviation of the desired Gaussian response, in multiples of the target's size.
LABEL_SIGMA = 0.09
# The spatial penalty at the target's center, and its increase from there to the target's edge.
CENTER_PENALTY = 0.5
EDGE_PENALTY = 2.5
# Conjugate gradient iterations in the first frame, and in each later one.
INITIAL_ITERATION_COUNT = 40
UPDATE_ITERATION_COUNT = 2
# The features are multiplied by a Hann window raised to this power.
TAPER_EXPONENT = 0.25


class CorrelationFilter:
    """The translation filter of one target.

    Args:
        features: (C, C, 16) float32 features of the first window, centered on the target.
        target_size: Target width and height, in cells.
    """

    def __init__(self, features: FloatArray, target_size: tuple[float, float]) -> None:
        side = len(features)
        offsets = np.arange(side) - (side - 1) / 2
        taper = np.cos(np.pi * offsets / side) ** (2 * TAPER_EXPONENT)
        self._taper = np.outer(taper, taper)[..., np.newaxis].repeat(LANE_COUNT, axis=2).astype(np.float32)
        frequencies_y = np.fft.fftfreq(side)[:, np.newaxis]
        frequencies_x = np.fft.rfftfreq(side)
        self._frequencies = frequencies_y, frequencies_x
        sigma = LABEL_SIGMA * np.sqrt(target_size[0] * target_size[1])
        gaussian = np.exp(-2 * (np.pi * sigma) ** 2 * (frequencies_y**2 + frequencies_x**2))
        self._label_spectrum = (2 * np.pi * sigma**2 * gaussian).astype(np.float32)
        # Shifts the window center to index 0. The Nyquist frequency cannot be shifted by half a cell.
        frequency_sums = frequencies_y + frequencies_x
        self._centering_phase = np.exp(2j * np.pi * frequency_sums * (side - 1) / 2).astype(np.complex64)
        self._centering_phase[side // 2] = self._centering_phase[:, -1] = 0
        slopes = [EDGE_PENALTY / np.sin(np.pi * extent / 2 / side) ** 2 for extent in target_size]
        self._stencil = np.array(
            [CENTER_PENALTY + sum(slopes) / 2, -slopes[0] / 4, -slopes[1] / 4], np.float32
        )
        self._upsampling_phase = (
            np.exp(-2j * np.pi * frequency_sums * (side - 0.5) / 2).astype(np.complex64) * 4
        )
        self._upsampling_phase[side // 2] = self._upsampling_phase[:, -1] = 0
        shape = side, side // 2 + 1, 2, LANE_COUNT
        self._covariance = np.zeros((*shape[:2], LANE_COUNT, 2, LANE_COUNT), np.float32)
        self._powers = np.zeros((*shape[:2], LANE_COUNT), np.float32)
        self._right_side = np.zeros(shape, np.float32)
        self._weights = np.zeros(shape, np.float32)
        self.update_weights(self.compute_spectrum(features), (0, 0), 1.0, INITIAL_ITERATION_COUNT)

    def compute_spectrum(self, features: FloatArray) -> FloatArray:
        """Return the (C, C / 2 + 1, 2, 16) spectrum of the tapered features.

        Args:
            features: (C, C, 16) float32, from `compute_hog_features`.
        """
        transform = scipy.fft.rfft2(features * self._taper, axes=(0, 1))
        return _shift_and_split(transform, self._centering_phase)

    def compute_response(self, spectrum: FloatArray) -> FloatArray:
        """Return the (2 C, 2 C) filter response, upsampled by 2 along each axis.

        Args:
            spectrum: (C, C / 2 + 1, 2, 16) float32, from `compute_spectrum`.
        """
        response = _compute_padded_response(spectrum, self._weights, self._upsampling_phase)
        return np.asarray(scipy.fft.irfft2(response))

    def update_weights(
        self,
        spectrum: FloatArray,
        offset: tuple[float, float],
        rate: float,
        iteration_count: int = UPDATE_ITERATION_COUNT,
    ) -> None:
        """Blend one window into the normal equations, and refine their solution.

        Args:
            spectrum: (C, C / 2 + 1, 2, 16) float32, from `compute_spectrum`.
            offset: Target x and y relative to the window center, in cells.
            rate: Learning rate, from 0 to 1.
            iteration_count: Number of conjugate gradient iterations.
        """
        frequencies_y, frequencies_x = self._frequencies
        label = (
            self._label_spectrum
            * np.exp(2j * np.pi * frequencies_y * offset[1])
            * np.exp(2j * np.pi * frequencies_x * offset[0])
        )
        _update_normal_equations(
            self._covariance, self._right_side, self._powers, spectrum, label.astype(np.complex64), rate
        )
        _solve_normal_equations(
            self._covariance, self._right_side, self._powers, self._stencil, self._weights, iteration_count
        )


@compile_kernel
def _shift_and_split(transform: ComplexArray, phase: ComplexArray) -> FloatArray:
    """Return `transform` * `phase`, with the real and imaginary parts in separate vectors."""
    spectrum = np.empty((transform.shape[0], transform.shape[1], 2, LANE_COUNT), np.float32)
    for y in range(transform.shape[0]):
        for x in range(transform.shape[1]):
            for lane in range(LANE_COUNT):
                value = transform[y, x, lane] * phase[y, x]
                spectrum[y, x, 0, lane], spectrum[y, x, 1, lane] = value.real, value.imag
    return spectrum


@compile_kernel
def _compute_padded_response(spectrum: FloatArray, weights: FloatArray, phase: ComplexArray) -> ComplexArray:
    side = len(spectrum)
    response = np.zeros((2 * side, side + 1), np.complex64)
    for y in range(side):
        for x in range(spectrum.shape[1]):
            a, b = load_vector(spectrum, (y, x, 0, 0)), load_vector(spectrum, (y, x, 1, 0))
            c, d = load_vector(weights, (y, x, 0, 0)), load_vector(weights, (y, x, 1, 0))
            product = complex(reduce_sum(a * c + b * d), reduce_sum(b * c - a * d))
            response[y if y < side // 2 else y + side, x] = product * phase[y, x]
    return response


@compile_kernel
def _update_normal_equations(
    covariance: FloatArray,
    right_side: FloatArray,
    powers: FloatArray,
    spectrum: FloatArray,
    label: ComplexArray,
    rate: float,
) -> None:
    decay = 1 - rate
    for y in range(spectrum.shape[0]):
        for x in range(spectrum.shape[1]):
            real, imaginary = load_vector(spectrum, (y, x, 0, 0)), load_vector(spectrum, (y, x, 1, 0))
            a, b = real * rate, imaginary * rate
            c, d = label[y, x].real, label[y, x].imag
            store_vector(
                right_side, (y, x, 0, 0), load_vector(right_side, (y, x, 0, 0)) * decay + a * c - b * d
            )
            store_vector(
                right_side, (y, x, 1, 0), load_vector(right_side, (y, x, 1, 0)) * decay + b * c + a * d
            )
            store_vector(powers, (y, x, 0), load_vector(powers, (y, x, 0)) * decay + a * real + b * imaginary)
            for lane in range(LANE_COUNT):
                c, d = spectrum[y, x, 0, lane], spectrum[y, x, 1, lane]
                index = y, x, lane, 0, 0
                store_vector(covariance, index, load_vector(covariance, index) * decay + a * c + b * d)
                index = y, x, lane, 1, 0
                store_vector(covariance, index, load_vector(covariance, index) * decay + b * c - a * d)


@compile_kernel
def _apply_stencil(source: FloatArray, stencil: FloatArray, result: FloatArray) -> None:
    """Multiply by the spatial penalty. Columns outside the half spectrum follow from Hermitian symmetry."""
    side = source.shape[0]
    last_column = source.shape[1] - 1
    for y in range(side):
        above, below = (y - 1) % side, (y + 1) % side
        mirrored = -y % side
        for x in range(last_column + 1):
            for part in range(2):
                sign = 1 - 2 * part
                left = (
                    load_vector(source, (y, x - 1, part, 0))
                    if x
                    else load_vector(source, (mirrored, 1, part, 0)) * sign
                )
                right = (
                    load_vector(source, (y, x + 1, part, 0))
                    if x < last_column
                    else load_vector(source, (mirrored, last_column - 1, part, 0)) * sign
                )
                vertical = load_vector(source, (above, x, part, 0)) + load_vector(source, (below, x, part, 0))
                center = load_vector(source, (y, x, part, 0)) * stencil[0]
                store_vector(
                    result, (y, x, part, 0), center + (left + right) * stencil[1] + vertical * stencil[2]
                )


@compile_kernel
def _apply_normal_matrix(
    covariance: FloatArray,
    stencil: FloatArray,
    weights: FloatArray,
    scratch: FloatArray,
    result: FloatArray,
) -> None:
    """Write the left side of the normal equations for `weights` to `result`."""
    _apply_stencil(weights, stencil, scratch)
    _apply_stencil(scratch, stencil, result)
    for y in range(weights.shape[0]):
        for x in range(weights.shape[1]):
            real, imaginary = load_vector(result, (y, x, 0, 0)), load_vector(result, (y, x, 1, 0))
            for lane in range(LANE_COUNT):
                a = load_vector(covariance, (y, x, lane, 0, 0))
                b = load_vector(covariance, (y, x, lane, 1, 0))
                c, d = weights[y, x, 0, lane], weights[y, x, 1, lane]
                real += a * c - b * d
                imaginary += a * d + b * c
            store_vector(result, (y, x, 0, 0), real)
            store_vector(result, (y, x, 1, 0), imaginary)


@compile_kernel
def _compute_inner_product(first: FloatArray, second: FloatArray) -> float:
    """Sum over the full spectrum: each interior column of the half spectrum counts twice."""
    last_column = first.shape[1] - 1
    sums = broadcast_scalar(0)
    for y in range(first.shape[0]):
        for x in range(last_column + 1):
            real_product = load_vector(first, (y, x, 0, 0)) * load_vector(second, (y, x, 0, 0))
            product = real_product + load_vector(first, (y, x, 1, 0)) * load_vector(second, (y, x, 1, 0))
            sums += product * (1 + (0 < x < last_column))
    return reduce_sum(sums)


@compile_inline
def _scale_and_add(target: FloatArray, target_scale: float, source: FloatArray, scale: float) -> None:
    """Set `target` to `target_scale` * `target` + `scale` * `source`."""
    flat_target, flat_source = target.reshape(-1), source.reshape(-1)
    for start in range(0, len(flat_target), LANE_COUNT):
        index = (start,)
        store_vector(
            flat_target,
            index,
            load_vector(flat_target, index) * target_scale + load_vector(flat_source, index) * scale,
        )


@compile_kernel
def _solve_normal_equations(
    covariance: FloatArray,
    right_side: FloatArray,
    powers: FloatArray,
    stencil: FloatArray,
    weights: FloatArray,
    iteration_count: int,
) -> None:
    """Refine `weights` in place by conjugate gradients with a Jacobi preconditioner."""
    residual = np.empty_like(weights)
    preconditioned = np.empty_like(weights)
    product = np.empty_like(weights)
    direction = np.zeros_like(weights)
    previous_squared_norm = np.inf
    penalty_diagonal = stencil[0] ** 2 + 2 * stencil[1] ** 2 + 2 * stencil[2] ** 2
    _apply_normal_matrix(covariance, stencil, weights, preconditioned, residual)
    _scale_and_add(residual, -1.0, right_side, 1.0)
    for _ in range(iteration_count):
        for y in range(weights.shape[0]):
            for x in range(weights.shape[1]):
                scale = broadcast_scalar(1) / (load_vector(powers, (y, x, 0)) + penalty_diagonal)
                for part in range(2):
                    store_vector(
                        preconditioned, (y, x, part, 0), load_vector(residual, (y, x, part, 0)) * scale
                    )
        squared_norm = _compute_inner_product(residual, preconditioned)
        if squared_norm < 1e-20:  # Converged, or the window is uniform.
            return
        _scale_and_add(direction, squared_norm / previous_squared_norm, preconditioned, 1.0)
        _apply_normal_matrix(covariance, stencil, direction, preconditioned, product)
        step_size = squared_norm / _compute_inner_product(direction, product)
        previous_squared_norm = squared_norm
        _scale_and_add(weights, 1.0, direction, step_size)
        _scale_and_add(residual, 1.0, product, -step_size)
