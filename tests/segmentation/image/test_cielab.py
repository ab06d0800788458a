"""Conversion from sRGB to CIELAB."""

import numpy as np
from skimage.color import rgb2lab

from segmentation.image.cielab import convert_colors_to_lab


def test_convert_colors_to_lab_matches_scikit_image():
    colors = np.random.default_rng(0).integers(0, 256, (20_000, 3), np.uint8)
    np.testing.assert_allclose(convert_colors_to_lab(colors), rgb2lab(colors), atol=1e-3)
