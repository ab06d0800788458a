"""Oversegmentation into superpixels and their adjacency graph, for selection and mask tracking."""

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, Mask, UInt8Array
from segmentation.base.bands import NULL_MONITOR
from segmentation.base.parameters import SegmentationSettings
from segmentation.geometry.label_runs import LabelRuns
from segmentation.numerics.graph.adjacency import build_adjacency_lists
from segmentation.numerics.graph.dijkstra import compute_shortest_distances
from segmentation.regions.cleanup import clean_up_regions
from segmentation.regions.pipeline import run_segmentation

# QuickShift parameters. They are finer than the defaults of `segment`, because a graph cut over
# regions cannot separate the pixels of one region.
COLOR_BANDWIDTH = 3.0
SPATIAL_BANDWIDTH = 1.7
MAX_DISTANCE = 1.5
MIN_REGION_SIZE = 9


def compute_superpixels(image: UInt8Array, tile_size: int, scale: float = 1) -> LabelRuns:
    """Oversegment an image into connected regions of bounded size, labeled from 1.

    Args:
        image: (H, W, 3) uint8 RGB.
        tile_size: Side in pixels of the grid that splits each region larger than one tile, so that a
            uniform area can be partly selected.
        scale: Factor on the linear size of the QuickShift regions.
    """
    settings = SegmentationSettings(
        color_bandwidth=COLOR_BANDWIDTH,
        spatial_bandwidth=SPATIAL_BANDWIDTH * scale,
        max_distance=MAX_DISTANCE,
        min_size=round(MIN_REGION_SIZE * scale**2),
    )
    labels = run_segmentation(image, settings, NULL_MONITOR).labels
    y, x = np.ogrid[: len(labels), : labels.shape[1]]
    tile_parities = (y // tile_size % 2 * 2 + x // tile_size % 2).astype(np.int32)
    is_large = np.bincount(labels.ravel()) > tile_size**2
    runs = LabelRuns.from_label_map(4 * labels + tile_parities * is_large.take(labels))
    return clean_up_regions(runs, image, min_size=MIN_REGION_SIZE, connected=True)


class SuperpixelGraph:
    """A graph with one node for each superpixel and one edge for each shared boundary.

    Args:
        runs: The result of `compute_superpixels`.
        pairs: (m, 2) int32 region indices of each boundary, from 0.

    Attributes:
        region_map: (H, W) int32 region index of each pixel, from 0.
        region_count: The number of regions, n.
        pixel_counts: (n,) number of pixels of each region.
        border_pixel_counts: (n,) number of pixels on the image border. Corners count twice.
        pairs: As given.
        adjacency: The result of `build_adjacency_lists` for `pairs`.
    """

    def __init__(self, runs: LabelRuns, pairs: IntArray) -> None:
        self.region_map: IntArray = runs.to_label_map() - 1
        self.pixel_counts = np.bincount(runs.labels, runs.lengths)[1:].astype(np.intp)
        self.region_count = len(self.pixel_counts)
        border = [self.region_map[0], self.region_map[-1], self.region_map[:, 0], self.region_map[:, -1]]
        self.border_pixel_counts = np.bincount(np.concatenate(border), minlength=self.region_count)
        self.pairs = pairs
        self.adjacency = build_adjacency_lists(pairs, self.region_count)

    def compute_geodesic_distances(
        self, sources: IntArray, edge_costs: FloatArray, allowed: Mask | None = None
    ) -> FloatArray:
        """Return the (n,) cost of the shortest path from any source to each region, or infinity.

        Args:
            sources: (k,) region indices.
            edge_costs: (m,) non-negative cost of crossing each boundary. Its dtype is that of the result.
            allowed: (n,) bool regions that a path may enter. The default is all.
        """
        if allowed is None:
            allowed = np.ones(self.region_count, bool)
        return compute_shortest_distances(*self.adjacency, edge_costs, sources.astype(np.int64), allowed)
