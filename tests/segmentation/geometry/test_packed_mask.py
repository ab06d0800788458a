"""The compressed form of a mask."""

import numpy as np

from segmentation.geometry.mask_patch import MaskPatch
from segmentation.geometry.packed_mask import PackedMask
from tests.support.synthetic_videos import draw_ball


def test_packed_mask_is_small_and_lossless():
    image = draw_ball(np.zeros((1080, 1920, 3), np.uint8), (700.2, 500.7), 300, (255,) * 3)
    patch = MaskPatch.from_mask(image[..., 0] > 127)
    packed = PackedMask.from_patch(patch)
    assert len(packed.bits) < 3000
    assert packed.to_patch().box == patch.box
    assert np.array_equal(packed.to_patch().mask, patch.mask)
