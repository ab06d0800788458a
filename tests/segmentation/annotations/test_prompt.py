"""The conversion of a rectangle to a box prompt."""

import pytest

from segmentation.annotations.prompt import Prompt
from segmentation.geometry.mask_patch import Box


@pytest.mark.parametrize(
    ("rectangle", "expected"),
    [
        ((10, 20, 30, 40), Box(10, 20, 40, 60)),
        ((10.9, 20.1, 30.2, 40), Box(10, 20, 42, 61)),
        ((-5, 70, 20, 500), Box(0, 70, 15, 80)),
    ],
)
def test_prompt_from_rectangle_covers_overlapped_pixels(rectangle, expected):
    assert Prompt.from_rectangle(rectangle, Box(0, 0, 100, 80)).box == expected
