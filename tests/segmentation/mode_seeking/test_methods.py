"""The mode-seeking kernels against reference implementations."""

import numpy as np
import pytest
from skimage import data
from skimage.segmentation import quickshift
from sklearn.metrics import adjusted_rand_score

from segmentation import segment
from tests.support import reference_implementations
from tests.support.synthetic_images import create_random_image, is_same_partition

# Rows that are shorter and longer than a SIMD vector, and windows that are narrower and wider than both.
SHAPES_AND_BANDWIDTHS = pytest.mark.parametrize(
    ("shape", "color_bandwidth", "spatial_bandwidth"),
    [((18, 21), 8, 3.1), ((9, 37), 12, 3.3), ((24, 13), 6, 4.2), ((14, 40), 10, 9.4), ((1, 50), 15, 3.1)],
)


def segment_exactly(image, method, color_bandwidth, spatial_bandwidth, **options):
    bandwidths = {"color_bandwidth": color_bandwidth, "spatial_bandwidth": spatial_bandwidth}
    return segment(image, method, exact=True, min_size=0, connected=False, **bandwidths, **options)


@SHAPES_AND_BANDWIDTHS
@pytest.mark.parametrize("max_distance", [0.8, 2, 50])
def test_quickshift_matches_reference(shape, color_bandwidth, spatial_bandwidth, max_distance):
    image = create_random_image(*shape)
    bandwidths = color_bandwidth, spatial_bandwidth
    expected_labels, expected_density = reference_implementations.run_quickshift(
        image, *bandwidths, max_distance
    )
    result = segment_exactly(image, "quickshift", *bandwidths, max_distance=max_distance)
    np.testing.assert_allclose(result.density.ravel(), expected_density, rtol=1e-4)
    assert is_same_partition(result.labels, expected_labels)


@SHAPES_AND_BANDWIDTHS
def test_meanshift_matches_reference(shape, color_bandwidth, spatial_bandwidth):
    image = create_random_image(*shape)
    bandwidths = color_bandwidth, spatial_bandwidth
    expected = reference_implementations.run_meanshift(image, *bandwidths)
    assert is_same_partition(segment_exactly(image, "meanshift", *bandwidths).labels, expected)


@SHAPES_AND_BANDWIDTHS
def test_medoidshift_matches_reference(shape, color_bandwidth, spatial_bandwidth):
    image = create_random_image(*shape)
    bandwidths = color_bandwidth / 2, spatial_bandwidth
    expected = reference_implementations.run_medoidshift(image, *bandwidths)
    assert is_same_partition(segment_exactly(image, "medoidshift", *bandwidths).labels, expected)


def test_quickshift_preserves_16_bit_precision():
    image = np.random.default_rng(0).integers(30_000, 30_400, (12, 20, 3), np.uint16)
    expected, _ = reference_implementations.run_quickshift(image, 0.3, 2, 1.5)
    assert is_same_partition(segment_exactly(image, "quickshift", 0.3, 2, max_distance=1.5).labels, expected)


def test_quickshift_matches_scikit_image():
    image = data.chelsea()[60:220, 120:320]
    expected = quickshift(image, ratio=3 / 6, kernel_size=3, max_dist=2 * 3)
    actual = segment_exactly(image, "quickshift", 6, 3, max_distance=2).labels
    assert adjusted_rand_score(actual.ravel(), expected.ravel()) > 0.99
