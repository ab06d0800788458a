"""`arrange_labels`."""

import numpy as np

from segmentation.geometry.label_layout import LABEL_GAP, arrange_labels


def test_isolated_label_is_above_its_box_or_below_at_top_edge():
    boxes = [(20, 100, 30, 30), (150, 0, 30, 30), (400, 0, 30, 30)]
    labels = arrange_labels(boxes, [(50, 10)] * 3, (300, 200))
    assert labels == [(20, 90 - LABEL_GAP, 50, 10), (150, 30 + LABEL_GAP, 50, 10), None]


def test_crowded_labels_stay_inside_viewport_without_overlap():
    boxes = [(x, y, 20, 20) for x, y in np.random.default_rng(0).integers(-10, 190, (120, 2)).tolist()]
    labels = arrange_labels(boxes, [(50, 12)] * len(boxes), (200, 200))
    coverage = np.zeros((200, 200), int)
    for x, y, width, height in (map(int, label) for label in labels if label):
        coverage[y : y + height, x : x + width] += 1
    assert None not in labels[:15]
    assert coverage.max() == 1
    assert coverage.sum() == 50 * 12 * sum(map(bool, labels))
