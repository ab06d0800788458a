"""The parts of the graph-cut backend that `Selector` does not expose."""

import numpy as np
import pytest

from segmentation import Selector
from segmentation.geometry.mask_patch import Box
from segmentation.image.pyramid import build_pyramid
from segmentation.selection.backend import LazyPredictor
from segmentation.selection.graph_cut import boundary_band
from segmentation.selection.graph_cut.similar import select_similar
from tests.support.synthetic_images import (
    BLUE,
    GREEN,
    RED,
    add_noise,
    compute_iou,
    create_disc_mask,
    create_two_disc_image,
)


def test_select_similar_adds_only_objects_of_same_color():
    shape = 200, 300
    red_discs = [create_disc_mask(shape, x, y, 14) for x, y in [(40, 40), (150, 160), (260, 60)]]
    blue_disc = create_disc_mask(shape, 150, 60, 20)
    image = add_noise(np.array([GREEN, RED, BLUE])[sum(red_discs) + 2 * blue_disc])
    added = select_similar(LazyPredictor(build_pyramid(image)), red_discs[0])
    assert compute_iou(added.to_mask(Box.from_shape(shape)), red_discs[1] | red_discs[2]) > 0.98


def test_refinement_rejects_unknown_coarse_feature_name(monkeypatch):
    monkeypatch.setattr(boundary_band, "COARSE_FEATURE_NAMES", ("region_logit", "renamed_feature"))
    image, _ = create_two_disc_image(6)
    with pytest.raises(KeyError, match="renamed_feature"):
        Selector(image).click(300, 360)
