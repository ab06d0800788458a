"""The regions that are shown before the kernels are compiled."""

import numpy as np
import pytest

from segmentation.base.parameters import SegmentationSettings
from segmentation.mode_seeking.plan import create_plan
from segmentation.rendering.draft_regions import compute_draft_regions
from tests.support.synthetic_images import create_two_disc_image


def test_draft_follows_object_boundaries_without_kernels(monkeypatch):
    image, expected_labels = create_two_disc_image(1)
    expected_plan = create_plan(image, SegmentationSettings())
    monkeypatch.setattr("segmentation.image.cielab._convert_band", None)
    draft = compute_draft_regions(image, SegmentationSettings())
    assert draft.plan.color_bandwidth == pytest.approx(expected_plan.color_bandwidth, abs=0.3)
    counts = np.zeros((draft.labels.max() + 1, 3))
    np.add.at(counts, (draft.labels, expected_labels), 1)
    assert counts.max(axis=1).sum() > 0.99 * counts.sum()


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (700, 2)])
@pytest.mark.parametrize("options", [{}, {"spatial_bandwidth": 5000, "min_size": 10**9}, {"max_distance": 0}])
def test_draft_accepts_extreme_shapes_and_settings(shape, options):
    frame = np.zeros((*shape, 3), np.uint8)
    draft = compute_draft_regions(frame, SegmentationSettings(**options))
    draft.draw_boundaries(frame, *map(np.arange, shape))
    assert draft.image_shape == shape
    assert draft.labels.size
