"""The guarantees of `segment`, for every method."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from segmentation import CancelledError, InputError, segment
from segmentation.base import bands
from segmentation.base.parameters import SegmentationMethod
from tests.support.synthetic_images import (
    BLUE,
    RED,
    add_noise,
    assert_canonical_labels,
    create_disc_mask,
    create_random_image,
    create_two_disc_image,
    is_same_partition,
)

ALL_METHODS = pytest.mark.parametrize("method", list(SegmentationMethod))


@ALL_METHODS
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 2), (20, 20), (333, 517), (1500, 2101)])
def test_segment_returns_one_region_for_uniform_image(method, shape):
    result = segment(np.full((*shape, 3), 90, np.uint8), method)
    assert result.labels.shape == shape
    assert (result.labels == 1).all()
    assert (result.merged() == 1).all()


@ALL_METHODS
@pytest.mark.parametrize("shape", [(1, 70), (20, 20), (60, 61), (333, 517), (1500, 2102)])
@pytest.mark.parametrize("colors", [(RED, BLUE), ((110,) * 3, (135,) * 3)])
def test_segment_returns_two_regions_for_uniform_halves(method, shape, colors):
    halves = np.broadcast_to(np.arange(shape[1]) >= shape[1] // 2, shape).astype(int)
    result = segment(np.array(colors, np.uint8)[halves], method)
    np.testing.assert_array_equal(result.labels, halves + 1)
    np.testing.assert_array_equal(result.merged(), halves + 1)


@given(
    st.sampled_from(SegmentationMethod),
    st.tuples(st.integers(1, 50), st.integers(1, 50)),
    st.sampled_from([0.1, 2, 8, 1000]),
    st.sampled_from([0.5, 2, 7, 30, 5000]),
    st.integers(0, 40),
)
def test_segment_returns_canonical_labels_of_min_size(
    method, shape, color_bandwidth, spatial_bandwidth, min_size
):
    image = create_random_image(*shape)
    result = segment(
        image, method, color_bandwidth=color_bandwidth, spatial_bandwidth=spatial_bandwidth, min_size=min_size
    )
    assert_canonical_labels(result.labels)
    assert result.n_regions == result.labels.max()
    assert np.bincount(result.labels.ravel())[1:].min() >= min(min_size, result.labels.size)


def test_segment_merges_small_region_into_nearest_color():
    image = np.full((20, 20, 3), RED, np.uint8)
    image[:, 10:] = BLUE
    image[5:7, 7:11] = 90, 120, 250
    labels = segment(image, color_bandwidth=3, min_size=20).labels
    assert labels.max() == 2
    assert (labels[5:7, 7:11] == 2).all()


@ALL_METHODS
@pytest.mark.parametrize("spatial_bandwidth", [None, 20])
def test_segment_is_independent_of_thread_count(method, spatial_bandwidth, monkeypatch):
    results = []
    for thread_count in 1, 5:
        with ThreadPoolExecutor(thread_count) as pool:
            monkeypatch.setattr(bands, "_get_thread_pool", lambda pool=pool: pool)
            result = segment(data.chelsea(), method, spatial_bandwidth=spatial_bandwidth)
            results.append([result.labels, result.merged()])
    np.testing.assert_array_equal(*results)


def test_segment_supports_concurrent_calls():
    images = [data.chelsea(), data.coffee()] * 2
    with ThreadPoolExecutor(4) as pool:
        concurrent_results = list(pool.map(segment, images))
    for image, result in zip(images, concurrent_results, strict=True):
        np.testing.assert_array_equal(result.labels, segment(image).labels)


def count_regions():
    return segment(create_random_image(300, 400)).n_regions


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_segment_runs_in_forked_process():
    expected = count_regions()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_regions).get(60) == expected


@ALL_METHODS
def test_segment_reports_monotonic_progress_from_zero_to_one(method):
    fractions = []
    segment(data.coffee(), method, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(set(fractions)) > 4


@ALL_METHODS
def test_segment_stops_early_when_cancelled(method):
    cancel = threading.Event()
    fractions = []

    def cancel_on_first_progress(fraction):
        fractions.append(fraction)
        if fraction > 0:
            cancel.set()

    with pytest.raises(CancelledError):
        segment(
            data.coffee(),
            method,
            spatial_bandwidth=30,
            exact=True,
            progress=cancel_on_first_progress,
            cancel=cancel,
        )
    assert max(fractions) < 0.1


@ALL_METHODS
def test_segment_upsamples_boundaries_exactly(method):
    image, ground_truth = create_two_disc_image(scale=10)
    result = segment(image, method)
    assert result.plan.downsampling_factor > 1
    assert is_same_partition(result.merged(3), ground_truth)


@ALL_METHODS
def test_segment_finds_objects_with_large_bandwidths(method):
    image, ground_truth = create_two_disc_image(scale=3)
    result = segment(image, method, color_bandwidth=20, spatial_bandwidth=40)
    assert result.n_regions < 12
    assert is_same_partition(result.merged(3), ground_truth)


@pytest.mark.parametrize("method", ["meanshift", "medoidshift"])
def test_segment_does_not_chain_across_smooth_gradient(method):
    ramp = np.clip((np.arange(120) - 30) / 60, 0, 1)
    image = add_noise(np.broadcast_to(60 + 140 * ramp[:, np.newaxis], (40, 120, 3)), 1)
    labels = segment(image, method, color_bandwidth=8, spatial_bandwidth=3).labels
    assert labels[20, 5] != labels[20, 115]


@pytest.mark.parametrize(
    "convert_image",
    [
        lambda image: image / 255,
        lambda image: (image / 255).astype(np.float32),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(int),
        lambda image: np.dstack([image, np.full(image.shape[:2], 255, np.uint8)]),
        np.asfortranarray,
    ],
)
def test_segment_is_independent_of_dtype_and_layout(convert_image):
    image = create_random_image(40, 50)
    np.testing.assert_array_equal(segment(convert_image(image)).labels, segment(image).labels)


def test_segment_ignores_color_of_transparent_pixels():
    alpha = create_disc_mask((40, 50), 25, 20, 12) * np.uint8(255)
    labels = segment(np.dstack([create_random_image(40, 50), alpha]), "meanshift").labels
    assert len(np.unique(labels[alpha == 0])) == 1


def test_segment_result_is_unaffected_by_array_mutation():
    image, ground_truth = create_two_disc_image()
    result = segment(image)
    image[:] = 0
    result.labels[:] = -5
    assert is_same_partition(result.merged(3), ground_truth)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color_bandwidth": 0}, "color_bandwidth"),
        ({"color_bandwidth": "5"}, "color_bandwidth"),
        ({"spatial_bandwidth": float("nan")}, "spatial_bandwidth"),
        ({"spatial_bandwidth": float("inf")}, "spatial_bandwidth"),
        ({"min_size": 2.5}, "whole number"),
        ({"max_distance": -1}, "max_distance"),
        ({"method": "slic"}, "quickshift, meanshift, medoidshift"),
        ({"image": np.zeros((0, 5, 3), np.uint8)}, r"\(0, 5, 3\)"),
        ({"image": np.zeros((3, 20, 20), np.uint8)}, r"\(3, 20, 20\)"),
        ({"image": np.full((4, 4, 3), 200.0)}, r"0\.\.1"),
        ({"image": np.full((4, 4, 3), np.nan)}, "nan"),
        ({"image": np.broadcast_to(np.uint8(0), (20_000, 20_000, 3))}, "250 megapixels"),
    ],
)
def test_segment_rejects_invalid_input(options, message):
    with pytest.raises(InputError, match=message):
        segment(**{"image": create_random_image(8, 8)} | options)
