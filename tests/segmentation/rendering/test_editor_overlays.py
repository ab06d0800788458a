"""Overlays stay visible on images of their own color."""

from dataclasses import replace

import numpy as np
import pytest

from segmentation.rendering.editor_overlays import draw_selection
from segmentation.rendering.overlays import LabelColormap, draw_labels

INDICES = np.arange(40)


@pytest.mark.parametrize(
    "color", [(40, 130, 255), (135, 190, 235), (255, 140, 20), (255, 60, 170), (255, 255, 255), (0, 0, 0)]
)
def test_selection_contrasts_with_any_color(color):
    frame = np.full((40, 40, 3), color, np.uint8)
    selection = np.zeros((40, 40), bool)
    selection[10:30, 10:30] = True
    draw_selection(frame, INDICES, INDICES, selection)
    assert np.abs(frame[20, 20].astype(int) - color).sum() > 100
    for edge in frame[20, 8:12], frame[20, 28:32], frame[8:12, 20], frame[28:32, 20]:
        assert np.ptp(edge.mean(axis=1)) > 150
    assert (frame[:8] == color).all()


def test_fill_is_dotted_only_on_its_own_color():
    orange = 255, 150, 30
    frame = np.full((40, 40, 3), orange, np.uint8)
    frame[20:] = 30, 60, 200
    colormap = replace(LabelColormap.from_mask_colors((*orange, 100), (*orange, 255)), shadow_opacity=0.5)
    draw_labels(frame, np.ones((40, 40), bool), INDICES, INDICES, colormap)
    assert np.ptp(frame[:20, :, 0]) > 80
    assert np.ptp(frame[20:, :, 0]) == 0
