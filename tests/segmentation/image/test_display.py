"""Rendering with chosen channels and limits, and histograms."""

import numpy as np
import pytest

from segmentation.image.contrast import compute_histogram
from segmentation.image.display import DisplaySettings, render_image
from segmentation.image.image_data import ColorModel, ImageData

VALUES = np.random.default_rng(0).integers(0, 256, (9, 11, 3))
LIMITS = {0: (10, 200), 1: (-50.5, 100), 2: (0, 255)}


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4"])
@pytest.mark.parametrize(
    ("channels", "expected_sources"),
    [(None, [0, 1, 2]), ((2, 0, 1), [2, 0, 1]), ((1,), [1, 1, 1]), ((0, 2), [0, 3, 2])],
)
def test_rendering_is_linear_between_the_limits(dtype, channels, expected_sources):
    image = ImageData(VALUES.astype(dtype), color_model=ColorModel.RGB)
    pixels = render_image(image, DisplaySettings(channels, LIMITS))
    layers = [np.interp(VALUES[..., channel], limits, (0, 1)) for channel, limits in LIMITS.items()]
    expected = np.dstack([*layers, np.zeros((9, 11))])[..., expected_sources]
    np.testing.assert_allclose(pixels / np.iinfo(pixels.dtype).max, expected, atol=0.002)
    np.testing.assert_array_equal(image.values, VALUES)


@pytest.mark.parametrize("values", [VALUES.astype("u1"), VALUES * 100 - 7000, VALUES / 1e9, VALUES * 0.0])
def test_histogram_counts_every_valid_value(values):
    no_data = VALUES % 2 == 0
    histogram = compute_histogram(ImageData(values, no_data=no_data), [0, 2])
    sample = values[..., [0, 2]][~no_data[..., [0, 2]]]
    assert histogram.counts.sum() == sample.size
    assert histogram.edges[0] <= sample.min() <= sample.max() < histogram.edges[-1]
    centers = (histogram.edges[1:] + histogram.edges[:-1]) / 2
    mean = np.average(centers, weights=histogram.counts)
    assert mean == pytest.approx(sample.mean(), abs=np.diff(histogram.edges)[0])
