"""`Segmentation.merged` and `Segmentation.grouped`."""

import numpy as np
import pytest
from skimage import data

from segmentation import InputError, segment
from segmentation.base.parameters import SegmentationMethod
from tests.support.synthetic_images import (
    GREEN,
    RED,
    add_noise,
    assert_canonical_labels,
    create_disc_mask,
    create_random_image,
    create_two_disc_image,
    is_same_partition,
)


@pytest.mark.parametrize("method", list(SegmentationMethod))
def test_merged_default_level_matches_ground_truth(method):
    image, ground_truth = create_two_disc_image(scale=2)
    assert is_same_partition(segment(image, method).merged(), ground_truth)


def test_merged_levels_are_nested_and_have_requested_count():
    result = segment(data.chelsea())
    finer_labels = result.labels
    for region_count in 400, 40, 2, 1:
        labels = result.merged(n_regions=region_count)
        assert_canonical_labels(labels)
        assert labels.max() == region_count
        assert len(np.unique(finer_labels * 1000 + labels)) == finer_labels.max()
        finer_labels = labels


def test_merged_returns_fine_regions_when_count_exceeds_them():
    result = segment(create_random_image(30, 30))
    np.testing.assert_array_equal(result.merged(10**6), result.labels)


def test_merged_separates_regions_by_texture_alone():
    image = add_noise(np.full((200, 300, 1), 128), 30)
    image[:, :150] = add_noise(np.full((200, 150, 1), 128), 2)
    labels = segment(image).merged(2)
    assert (labels[:, :140] == 1).all()
    assert (labels[:, 160:] == 2).all()


@pytest.mark.parametrize("region_count", [0, -3, 2.5])
def test_merged_rejects_invalid_count(region_count):
    with pytest.raises(InputError, match="n_regions"):
        segment(create_random_image(8, 8)).merged(region_count)


def test_grouped_does_not_build_hierarchy(monkeypatch):
    monkeypatch.setattr("segmentation.regions.hierarchy.RegionHierarchy.from_runs", None)
    result = segment(create_random_image(30, 30))
    assert result.grouped(2).max() == 2


def test_grouped_gives_disconnected_regions_of_one_color_one_label():
    shape = 150, 220
    discs = (
        create_disc_mask(shape, 30, 40, 9)
        | create_disc_mask(shape, 120, 100, 14)
        | create_disc_mask(shape, 190, 30, 6)
    )
    labels = segment(add_noise(np.array([GREEN, RED])[discs * 1])).grouped(2)
    np.testing.assert_array_equal(labels, discs + 1)
