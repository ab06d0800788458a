"""`SelectionGraph`: the superpixels of one crop, with their geodesic and random-walk distances."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

import resources
from segmentation.base.arrays import FloatArray, IntArray, Mask, UInt8Array
from segmentation.base.concurrency import run_concurrently
from segmentation.image.cielab import LAB_CHANNEL_WEIGHTS
from segmentation.mode_seeking.plan import REFERENCE_PIXEL_COUNT
from segmentation.numerics.graph.laplacian import LaplacianSolver
from segmentation.numerics.jit import compile_kernel, to_unsigned
from segmentation.regions.boundaries import BoundaryFeatures
from segmentation.regions.descriptors import COLOR_BIN_COUNT, LIGHTNESS, A, B, X, Y
from segmentation.regions.feature_maps import FeatureMaps
from segmentation.regions.superpixel_graph import SuperpixelGraph, compute_superpixels

# The maximum side of a uniform superpixel, in pixels of an image of the reference size.
TILE_SIZE = 20
# An edge's path cost is its boundary probability to this power, plus a cost for each pixel of its length.
PATH_COST_EXPONENT = 1.5
PATH_COST_PER_PIXEL = 0.00005
# Absorption rates of a random walk: for each pixel of the image border, and for each pixel of area.
BORDER_ABSORPTION = 0.3
AREA_ABSORPTION = 1e-6
# An edge's conductance is proportional to (odds against a boundary / TYPICAL_ODDS) to this power.
CONDUCTANCE_EXPONENT = 2.5
TYPICAL_ODDS = 30
# The nonlocal walk also has edges to the nearest neighbors in color and position, which lets it cross
# stripes and reach thin parts.
NONLOCAL_EDGE_COUNT = 5
NONLOCAL_CONDUCTANCE = 0.1
# The number of nearest neighbors in color and position, and the exchange rate between the two.
NEAREST_NEIGHBOR_COUNT = 16
PIXELS_PER_LAB_UNIT = 10.0
# The number of spatially nearest regions in a color vote, and the bandwidth of its kernel in Lab units.
VOTER_COUNT = 25
VOTE_BANDWIDTH = 4.0


class SelectionGraph(SuperpixelGraph):
    """Everything about one crop that does not depend on the prompts.

    Positions, lengths and areas are in pixels of `feature_maps`. There are n regions and m boundaries.

    Args:
        image: (H, W, 3) uint8 RGB, C-contiguous.
        boundary_weights: The "local" and "diffusion" boundary models. The default is the packaged weights.

    Attributes:
        areas: (n,) float32 area of each region.
        descriptors: (n, DESCRIPTOR_LENGTH) float32 histograms and means.
        centers: (n, 2) float32 x, y of the centroids.
        colors: (n, 3) float32 mean Lab colors.
        color_spatial_variances: (n,) spatial variance over the image of each region's colors.
        nearest_neighbors: (n, k) indices of the nearest regions in color and position, itself first.
        border_lengths: (n,) length of each region's contact with the image border.
        border_distances: (n,) float32 geodesic distance to the image border.
        boundary_lengths: (m,) float32 length of each boundary.
        boundary_probabilities: (m,) float32 probability that each boundary is an object contour.
    """

    def __init__(self, image: UInt8Array, boundary_weights: dict[str, Any] | None = None) -> None:
        weights = boundary_weights or resources.load_weights("hierarchy")
        scale = max(image.size / 3 / REFERENCE_PIXEL_COUNT, 1) ** 0.5
        self.image = image
        runs, self.feature_maps = run_concurrently(
            lambda: compute_superpixels(image, round(TILE_SIZE * scale), scale),
            lambda: FeatureMaps.from_image(image),
        )
        boundaries = BoundaryFeatures.from_runs(runs, self.feature_maps)
        super().__init__(runs, boundaries.pairs)
        self.areas = boundaries.areas
        self.descriptors = boundaries.descriptors
        self.centers: FloatArray = self.descriptors[:, [X, Y]]
        self.colors: FloatArray = self.descriptors[:, [LIGHTNESS, A, B]].copy()
        self.color_spatial_variances = self._compute_color_spatial_variances()
        self.boundary_lengths = boundaries.lengths
        embedding = np.hstack([self.colors * LAB_CHANNEL_WEIGHTS, self.centers / PIXELS_PER_LAB_UNIT])
        self.boundary_probabilities, neighbors = run_concurrently(
            lambda: boundaries.predict_probabilities(weights["local"], weights["diffusion"]),
            lambda: _find_nearest_neighbors(embedding, NEAREST_NEIGHBOR_COUNT),
        )
        neighbor_distances, self.nearest_neighbors = neighbors

        edge_lengths = np.linalg.norm(np.subtract(*self.centers[self.pairs.T]), axis=1)
        self._path_costs = (
            self.boundary_probabilities**PATH_COST_EXPONENT + PATH_COST_PER_PIXEL * edge_lengths
        )
        self.border_lengths = self.border_pixel_counts * self.feature_maps.scale[0]
        self.border_distances = self.compute_path_distances(np.flatnonzero(self.border_lengths))

        local_edges = self._build_local_edges()
        nonlocal_solver, local_results = run_concurrently(
            lambda: self._factorize_laplacian(local_edges, self._build_nonlocal_edges(neighbor_distances)),
            lambda: (
                self._factorize_laplacian(local_edges),
                _find_nearest_neighbors(self.centers, VOTER_COUNT)[1],
            ),
        )
        local_solver, self._voters = local_results
        self._walk_solvers = local_solver, nonlocal_solver

    def compute_path_distances(self, sources: IntArray, allowed: Mask | None = None) -> FloatArray:
        """Return (n,) float32 geodesic distances under the boundary probabilities, or infinity.

        Args:
            sources: (k,) indices of the regions at distance 0.
            allowed: (n,) bool regions that a path may enter. The default is all.
        """
        return self.compute_geodesic_distances(sources, self._path_costs, allowed)

    def compute_walk_potentials(self, sources: FloatArray) -> list[FloatArray]:
        """Return the (n, k) positive potentials of the local and of the nonlocal random walk.

        A region's potential is proportional to the expected time that an absorbing walk spends in it.

        Args:
            sources: (n, k) start distribution of each of k walks.
        """
        return [np.maximum(solver.solve_system(sources), 1e-12) for solver in self._walk_solvers]

    def compute_color_votes(
        self, colors: FloatArray, regions: IntArray, probabilities: FloatArray
    ) -> FloatArray:
        """Return, for each query, the mean probability of nearby regions weighted by color similarity.

        Args:
            colors: (q, 3) float32 Lab color of each query.
            regions: (q,) int32 index of the region that contains each query.
            probabilities: (n,) value of each region.
        """
        return _compute_color_votes(
            colors * LAB_CHANNEL_WEIGHTS,
            regions,
            self.colors * LAB_CHANNEL_WEIGHTS,
            self._voters,
            probabilities.astype(np.float32),
        )

    def _build_local_edges(self) -> tuple[IntArray, FloatArray]:
        odds = (1 - self.boundary_probabilities) / (self.boundary_probabilities + 1e-3)
        conductances = self.boundary_lengths * np.minimum(odds / TYPICAL_ODDS, 3) ** CONDUCTANCE_EXPONENT
        return self.pairs, conductances + 1e-6

    def _build_nonlocal_edges(self, neighbor_distances: FloatArray) -> tuple[IntArray, FloatArray]:
        ranks = slice(1, NONLOCAL_EDGE_COUNT + 1)
        neighbors = self.nearest_neighbors[:, ranks]
        pairs = np.stack([np.arange(self.region_count).repeat(neighbors.shape[1]), neighbors.ravel()], axis=1)
        return pairs, NONLOCAL_CONDUCTANCE * np.exp(-neighbor_distances[:, ranks].ravel() / 5)

    def _factorize_laplacian(self, *edge_sets: tuple[IntArray, FloatArray]) -> LaplacianSolver:
        pairs, conductances = map(np.concatenate, zip(*edge_sets, strict=True))
        absorption = BORDER_ABSORPTION * self.border_lengths + AREA_ABSORPTION * self.areas
        return LaplacianSolver(pairs, conductances, absorption)

    def _compute_color_spatial_variances(self) -> FloatArray:
        """A saliency feature: the colors of an object are usually concentrated in one part of the image."""
        histograms = self.descriptors[:, :COLOR_BIN_COUNT]
        positions = self.centers / self.feature_maps.shape[::-1]
        moments = np.column_stack([np.ones(len(positions)), positions, np.sum(positions**2, axis=1)])
        mass, x, y, squares = np.einsum(
            "rm,rb->mb", (moments * self.areas[:, np.newaxis]).astype(np.float32), histograms
        )
        variances = (squares - (x**2 + y**2) / (mass + 1e-3)) / (mass + 1e-3)
        return np.asarray(np.einsum("rb,b", histograms, variances.clip(0)))


def _find_nearest_neighbors(points: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
    """Return the distances and indices of each point's `count` nearest points, itself first."""
    distances, indices = KDTree(points, leafsize=32).query(points, range(1, min(count, len(points)) + 1))
    return distances, indices


@compile_kernel
def _compute_color_votes(
    colors: FloatArray,
    regions: IntArray,
    region_colors: FloatArray,
    voters: IntArray,
    probabilities: FloatArray,
) -> FloatArray:
    means = np.empty(len(colors), np.float32)
    for index in range(len(colors)):
        weight_sum = vote_sum = np.float32(0)
        for voter in voters[regions[index]]:
            region = to_unsigned(voter)
            squared_distance = np.float32(VOTE_BANDWIDTH**2)
            for channel in range(3):
                squared_distance += (colors[index, channel] - region_colors[region, channel]) ** 2
            weight = np.float32(1) / (squared_distance * squared_distance)
            weight_sum += weight
            vote_sum += weight * probabilities[region]
        means[index] = vote_sum / weight_sum
    return means
