"""The box tracker's kernels against reference implementations in NumPy."""

import numpy as np
import pytest
from scipy import ndimage

from tracking.box_tracker.color_model import OUTSIDE_BIN, compute_bin_indices, compute_color_scores
from tracking.box_tracker.correlation_filter import CENTER_PENALTY, EDGE_PENALTY, CorrelationFilter
from tracking.box_tracker.hog_features import CHANNEL_MATRIX, _pool_cells
from tracking.box_tracker.mean_shift import compute_mean_shift_path


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_mean_shift_converges_to_subpixel_mode():
    ys, xs = np.indices((40, 40))
    weights = np.exp(-((xs - 21.37) ** 2 + (ys - 17.81) ** 2) / 30).astype(np.float32)
    path = compute_mean_shift_path(weights, 15.0, 22.0, 6.0, 0.1)
    assert path[-1] == pytest.approx((21.37, 17.81), abs=0.02)
    assert (np.diff(np.linalg.norm(path - (21.37, 17.81), axis=1))[:6] < 0).all()


def test_compute_bin_indices_marks_pixels_outside_frame(rng):
    pixels = rng.integers(0, 256, (8, 8, 3), np.uint8)
    expected = (pixels // 16).astype(int) @ [256, 16, 1]
    expected[:, :2] = expected[5:] = OUTSIDE_BIN
    matrix = np.array([[1, 0, -1.5], [0, 1, 0.5]])
    assert np.array_equal(compute_bin_indices(pixels, matrix, (5, 50)), expected)


def test_compute_color_scores_equals_difference_of_box_means(rng):
    projection = rng.random((32, 32), np.float32)
    inner, outer = (ndimage.uniform_filter(projection, size, mode="constant") for size in ((5, 7), (9, 13)))
    expected = inner - 0.4 * outer
    assert compute_color_scores(projection, (6.0, 4.0), 1, 0.4) == pytest.approx(expected, abs=1e-4)


def test_pool_cells_uses_gradient_of_strongest_channel(rng):
    pixels = rng.integers(0, 256, (16, 16, 3), np.uint8)
    projection = rng.random((16, 16), np.float32)
    padded = np.pad(pixels.astype(float), ((1, 1), (1, 1), (0, 0)), "edge")
    gradients = np.stack(
        [padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]], axis=-1
    )
    strongest_channels = np.square(gradients).sum(axis=-1).argmax(axis=-1)
    gradient = np.take_along_axis(gradients, strongest_channels[..., None, None], axis=2)[:, :, 0]
    magnitude = np.linalg.norm(gradient, axis=-1, keepdims=True)
    cutoff = np.cos(2 * np.pi / 12)
    values = np.maximum(gradient @ CHANNEL_MATRIX[:2] - cutoff * magnitude, 0) / (1 - cutoff)
    values += np.dstack([pixels, projection]) @ CHANNEL_MATRIX[2:]
    bilinear_weights = np.maximum(1 - np.abs((np.arange(16) + 0.5) / 4 + 0.5 - np.arange(6)[:, None]), 0) / 4
    expected = np.einsum("ry,cx,yxl->rcl", bilinear_weights, bilinear_weights, values)
    assert _pool_cells(pixels, projection, CHANNEL_MATRIX, 4) == pytest.approx(expected, abs=1e-2)


def test_correlation_filter_solves_regularized_least_squares(rng):
    side = 8
    target_size = 3.0, 2.0
    features = rng.normal(0, 0.3, (side, side, 16)).astype(np.float32)
    correlation_filter = CorrelationFilter(features, target_size)
    spectrum = correlation_filter.compute_spectrum(features)
    correlation_filter.update_weights(spectrum, (0, 0), 1.0, iteration_count=300)

    def invert_spectrum(spectrum):
        return np.fft.irfft2(spectrum[:, :, 0] + 1j * spectrum[:, :, 1], axes=(0, 1))

    sample = invert_spectrum(spectrum)
    label = np.fft.irfft2(correlation_filter._label_spectrum)
    shifts = np.array([np.roll(sample, (-y, -x), (0, 1)).ravel() for y, x in np.ndindex(side, side)])
    profile_x, profile_y = (
        (np.sin(np.pi * np.arange(side) / side) / np.sin(np.pi * extent / 2 / side)) ** 2
        for extent in target_size
    )
    penalty = CENTER_PENALTY + EDGE_PENALTY * (profile_x + profile_y[:, None])
    expected = np.linalg.solve(shifts.T @ shifts + np.diag(penalty.repeat(16) ** 2), shifts.T @ label.ravel())
    actual = invert_spectrum(correlation_filter._weights).ravel()
    assert actual == pytest.approx(expected, abs=0.02 * np.abs(expected).max())
