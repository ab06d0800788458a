"""Oversegmentation, and distances on the superpixel graph."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from segmentation.regions.adjacency_graph import RegionAdjacencyGraph
from segmentation.regions.superpixel_graph import SuperpixelGraph, compute_superpixels
from tests.support.synthetic_images import create_random_image


def build_graph(image, tile_size):
    runs = compute_superpixels(image, tile_size)
    return SuperpixelGraph(runs, RegionAdjacencyGraph.from_runs(runs).pairs)


def test_superpixels_split_uniform_image_into_tiles():
    graph = build_graph(np.full((60, 60, 3), 128, np.uint8), tile_size=20)
    assert graph.pixel_counts.tolist() == [400] * 9
    assert graph.border_pixel_counts.tolist() == [40, 20, 40, 20, 0, 20, 40, 20, 40]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_geodesic_distances_match_scipy(dtype):
    graph = build_graph(create_random_image(60, 80), tile_size=10)
    costs = np.random.default_rng(0).uniform(0.1, 1, len(graph.pairs)).astype(dtype)
    sources = np.array([0, graph.region_count // 2])
    matrix = coo_array((costs, tuple(graph.pairs.T)), shape=(graph.region_count,) * 2)
    distances = graph.compute_geodesic_distances(sources, costs)
    assert distances.dtype == dtype
    assert distances == pytest.approx(dijkstra(matrix, directed=False, indices=sources, min_only=True))


def test_geodesic_distances_are_infinite_behind_disallowed_regions():
    graph = build_graph(np.full((20, 80, 3), 128, np.uint8), tile_size=20)
    allowed = np.array([True, True, False, True])
    distances = graph.compute_geodesic_distances(np.array([0]), np.ones(3, np.float32), allowed)
    assert distances.tolist() == [0, 1, np.inf, np.inf]
