"""The region adjacency graph."""

import numpy as np

from segmentation import segment
from segmentation.geometry.label_runs import LabelRuns
from segmentation.regions.adjacency_graph import NORMAL_X, NORMAL_Y, RegionAdjacencyGraph
from tests.support.synthetic_images import create_random_image


def test_adjacency_graph_contains_every_pixel_edge_between_regions():
    labels = segment(create_random_image(30, 45), min_size=0).labels
    graph = RegionAdjacencyGraph.from_runs(LabelRuns.from_label_map(labels))
    horizontal = np.stack([labels[:, :-1].ravel(), labels[:, 1:].ravel()], axis=1)
    vertical = np.stack([labels[:-1].ravel(), labels[1:].ravel()], axis=1)
    edges = np.sort(np.concatenate([horizontal, vertical])) - 1
    expected_pairs, expected_lengths = np.unique(
        edges[edges[:, 0] != edges[:, 1]], axis=0, return_counts=True
    )
    lengths = np.bincount(graph.boundary_indices, abs(graph.segments[:, [NORMAL_X, NORMAL_Y]]).sum(axis=1))
    order = np.lexsort(graph.pairs.T[::-1])
    np.testing.assert_array_equal(graph.pairs[order], expected_pairs)
    np.testing.assert_array_equal(lengths[order], expected_lengths)
