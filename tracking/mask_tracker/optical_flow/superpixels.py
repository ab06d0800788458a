"""`CropSuperpixels`: the regions of a crop, which are the units of the mask tracker's classifier."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from segmentation.base.arrays import FloatArray
from segmentation.image.cielab import LAB_CHANNEL_WEIGHTS, convert_colors_to_lab
from segmentation.regions.adjacency_graph import NORMAL_X, NORMAL_Y, RegionAdjacencyGraph
from segmentation.regions.superpixel_graph import SuperpixelGraph, compute_superpixels
from tracking.mask_tracker.optical_flow.crop import FrameCrop

# The maximum side of a uniform superpixel, in crop pixels.
TILE_SIZE = 24


class CropSuperpixels(SuperpixelGraph):
    """The n regions and m boundaries of an (h, w) crop. Positions and sizes are in crop pixels.

    Args:
        crop: The crop to oversegment.

    Attributes:
        areas: (n,) float32 pixel counts.
        centers: (n, 2) float32 x, y of the centroids.
        colors: (n, 3) float32 Lab of the mean colors, scaled by `LAB_CHANNEL_WEIGHTS`.
        boundary_lengths: (m,) float32 length of each boundary.
    """

    def __init__(self, crop: FrameCrop) -> None:
        runs = compute_superpixels(crop.pixels, TILE_SIZE)
        graph = RegionAdjacencyGraph.from_runs(runs)
        super().__init__(runs, graph.pairs)
        self.crop = crop
        self._flat_region_map = self.region_map.ravel().astype(np.intp)
        self.areas = self.pixel_counts.astype(np.float32)
        segment_lengths = np.abs(graph.segments[:, [NORMAL_X, NORMAL_Y]]).sum(axis=1)
        self.boundary_lengths = np.bincount(graph.boundary_indices, segment_lengths).astype(np.float32)
        mean_colors = np.rint(self.compute_region_means(crop.pixels)).astype(np.uint8)
        self.colors = convert_colors_to_lab(mean_colors) * LAB_CHANNEL_WEIGHTS
        self.centers = self.compute_region_means(crop.coordinates)

    @cached_property
    def texture_energies(self) -> FloatArray:
        """The (n,) logarithm of each region's mean absolute Laplacian."""
        gray = cv2.cvtColor(self.crop.pixels, cv2.COLOR_RGB2GRAY)
        energy = cv2.blur(np.abs(cv2.Laplacian(gray, cv2.CV_32F)), (7, 7))
        return np.asarray(np.log(2 + self.compute_region_means(energy)))

    def compute_region_means(self, image: NDArray[Any]) -> FloatArray:
        """Return the (n,) or (n, c) float32 mean of an image in each region.

        Args:
            image: (h, w) or (h, w, c) values.
        """
        if image.ndim == 3:
            return np.column_stack(
                [self.compute_region_means(image[..., channel]) for channel in range(image.shape[2])]
            )
        return np.asarray(np.bincount(self._flat_region_map, image.ravel()) / self.areas, np.float32)

    def compute_boundary_differences(self, values: FloatArray) -> FloatArray:
        """Return the (m,) Euclidean distance between the values of each boundary's two regions.

        Args:
            values: (n, c) vector of each region.
        """
        return np.asarray(np.linalg.norm(values[self.pairs[:, 0]] - values[self.pairs[:, 1]], axis=1))

    def diffuse_values(self, values: FloatArray, affinities: FloatArray, step_count: int) -> FloatArray:
        """Return (n,) float32 values after repeated weighted averaging with those of adjacent regions.

        Args:
            values: (n,) initial value of each region.
            affinities: (m,) weight of each boundary. A region's own weight is an eighth of its area.
            step_count: The number of averaging steps.
        """
        self_loops = np.arange(self.region_count).repeat(2).reshape(-1, 2)
        edges = np.concatenate([self.pairs, self.pairs[:, ::-1], self_loops])
        weights = coo_array(
            (np.concatenate([affinities, affinities, self.areas / 8]), tuple(edges.T))
        ).tocsr()
        weight_sums = weights.sum(axis=1)
        for _ in range(step_count):
            values = weights @ values / weight_sums
        return np.asarray(values, np.float32)
