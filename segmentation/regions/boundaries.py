"""The probability that a boundary between two regions is an object boundary.

A first logistic model scores local features. The region descriptors are then diffused over the region
adjacency graph, with low conductance across probable boundaries, and a second model also scores the
remaining contrasts. A weak edge that closes a contour keeps its contrast, whereas diffusion bypasses a
strong edge inside a texture.
"""

from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.concurrency import run_concurrently
from segmentation.geometry.label_runs import LabelRuns
from segmentation.numerics.graph.adjacency import build_adjacency_lists
from segmentation.numerics.jit import compile_kernel, to_unsigned
from segmentation.numerics.logistic import Features, LogisticModel, compute_sigmoid, predict_logits
from segmentation.numerics.simd import LANE_COUNT, load_vector, select_lanes, store_vector
from segmentation.regions import descriptors as layout
from segmentation.regions.adjacency_graph import NORMAL_X, NORMAL_Y, RegionAdjacencyGraph, X, Y
from segmentation.regions.descriptors import (
    CONTRAST_NAMES,
    DESCRIPTOR_LENGTH,
    MEANS_OFFSET,
    compute_log_contrasts,
)
from segmentation.regions.feature_maps import CELL_SIZE, DISC_RADII, EDGE_FEATURE_NAMES, FeatureMaps

# Diffusion lengths in the absence of boundaries, in feature-map pixels.
DIFFUSION_LENGTHS = 20, 100
# The edge-stopping function is a sigmoid of the local logit, with this midpoint and slope.
EDGE_STOPPING_LOGIT = -3
EDGE_STOPPING_SLOPE = 2
# Successive over-relaxation. Unlike a sparse factorization, its cost is linear in the boundary count.
SWEEP_COUNT = 12
RELAXATION_FACTOR = 1.4


@dataclass(frozen=True)
class BoundaryFeatures:
    """The features of n regions and their m boundaries. Lengths and areas are in feature-map pixels.

    Attributes:
        pairs: (m, 2) int32 0-based indices of the two regions of each boundary.
        areas: (n,) float32 area of each region.
        descriptors: (n, DESCRIPTOR_LENGTH) float32 descriptor of each region.
        lengths: (m,) float32 length of each boundary.
        local_features: The (m,) inputs of the local model, by name.
    """

    pairs: IntArray
    areas: FloatArray
    descriptors: FloatArray
    lengths: FloatArray
    local_features: Features

    @classmethod
    def from_runs(cls, runs: LabelRuns, feature_maps: FeatureMaps) -> "BoundaryFeatures":
        """Compute the features of a segmentation.

        Args:
            runs: The regions, labeled from 1 in raster order.
            feature_maps: The features of the segmented image.
        """
        scale = feature_maps.scale
        areas = (np.bincount(runs.labels, runs.lengths)[1:] * scale[0] * scale[1]).astype(np.float32)
        disc_descriptors, region_results = run_concurrently(
            feature_maps.compute_disc_descriptors,
            lambda: run_concurrently(
                lambda: _compute_region_descriptors(runs, feature_maps),
                lambda: _measure_boundaries(runs, feature_maps),
            ),
        )
        descriptors, (pairs, lengths, geometry, features) = region_results
        log_areas = np.log(areas[pairs])
        features["log_min_area"] = np.minimum(log_areas[:, 0], log_areas[:, 1])
        features["log_max_area"] = np.maximum(log_areas[:, 0], log_areas[:, 1])
        features |= _compute_contrast_features("region", descriptors, pairs)
        for radius, discs in zip(DISC_RADII, disc_descriptors, strict=True):
            cell_pairs = _find_opposite_cells(geometry, scale, radius, discs.shape[:2])
            features |= _compute_contrast_features(
                f"disc_{radius}", discs.reshape(-1, DESCRIPTOR_LENGTH), cell_pairs
            )
        return cls(pairs, areas, descriptors, lengths, features)

    def compute_diffusion_features(self, local_logits: FloatArray) -> Features:
        """Return the (m,) contrasts between diffused descriptors, by name.

        Args:
            local_logits: (m,) output of the local model for each boundary.
        """
        features: Features = {}
        centroids = self.descriptors[:, [layout.X, layout.Y]]
        distances = np.hypot(*(centroids[self.pairs[:, 0]] - centroids[self.pairs[:, 1]]).T)
        permeability = compute_sigmoid(-EDGE_STOPPING_SLOPE * (local_logits - EDGE_STOPPING_LOGIT))
        conductances = self.lengths / np.maximum(distances, 2) * permeability
        diffused = self.descriptors
        for length in DIFFUSION_LENGTHS:
            edge_weights = conductances * length**2
            diffused = _solve_diffusion(
                self.descriptors, self.areas, self.pairs, edge_weights, diffused.copy()
            )
            features |= _compute_contrast_features(f"diffusion_{length}", diffused, self.pairs)
        return features

    def predict_probabilities(self, local_model: LogisticModel, diffusion_model: LogisticModel) -> FloatArray:
        """Return the (m,) float32 probability that each boundary is an object boundary.

        Args:
            local_model: Weights for `local_features`.
            diffusion_model: Weights for `local_features` and the diffusion features.
        """
        diffusion_features = self.compute_diffusion_features(predict_logits(local_model, self.local_features))
        return compute_sigmoid(predict_logits(diffusion_model, self.local_features | diffusion_features))


def _measure_boundaries(
    runs: LabelRuns, feature_maps: FeatureMaps
) -> tuple[IntArray, FloatArray, FloatArray, Features]:
    """Return the region pairs, lengths, (m, 4) geometry, and edge and shape features of the boundaries."""
    graph = RegionAdjacencyGraph.from_runs(runs)
    pixel_indices = feature_maps.to_flat_indices(graph.segments[:, X], graph.segments[:, Y])
    edge_maps = feature_maps.edge_features.reshape(len(EDGE_FEATURE_NAMES), -1)
    lengths, geometry, edge_means = _average_along_boundaries(
        graph.segments, graph.boundary_indices, len(graph.pairs), pixel_indices, edge_maps
    )
    lengths *= sum(feature_maps.scale) / 2
    features: Features = dict(zip(EDGE_FEATURE_NAMES, np.log(edge_means.T + 0.1), strict=True))
    features["log_length"] = np.log(lengths)
    features["straightness"] = np.hypot(geometry[:, NORMAL_X], geometry[:, NORMAL_Y])
    return graph.pairs, lengths, geometry, features


def _compute_contrast_features(prefix: str, descriptors: FloatArray, pairs: IntArray) -> Features:
    names = (f"{prefix}_{name}_contrast" for name in CONTRAST_NAMES)
    return dict(zip(names, compute_log_contrasts(descriptors, pairs).T, strict=True))


def _compute_region_descriptors(runs: LabelRuns, feature_maps: FeatureMaps) -> FloatArray:
    region_count = runs.max_label
    rows, columns = (
        ((np.arange(side) + 0.5) / scale).astype(np.intp)
        for side, scale in zip(feature_maps.shape, reversed(feature_maps.scale), strict=True)
    )
    grid_labels = runs.sample_grid(rows, columns).ravel() - 1
    # A small region can contain no grid point, so the first pixel of every region is sampled as well.
    first_runs = np.searchsorted(np.maximum.accumulate(runs.labels), np.arange(1, region_count + 1))
    first_pixels = feature_maps.to_flat_indices(runs.starts[first_runs], runs.rows[first_runs])
    pixel_indices = np.concatenate([np.arange(len(grid_labels), dtype=np.int32), first_pixels])
    labels = np.concatenate([grid_labels, np.arange(region_count, dtype=np.int32)])
    return feature_maps.compute_descriptors(pixel_indices, labels, region_count)


def _find_opposite_cells(
    geometry: FloatArray, scale: tuple[float, float], radius: int, grid_shape: tuple[int, ...]
) -> IntArray:
    """Return the (m, 2) flat indices of the cells at -`radius` and +`radius` along each boundary's normal."""
    normal_lengths = np.hypot(geometry[:, NORMAL_X], geometry[:, NORMAL_Y])
    steps = np.array([[-radius], [radius]], np.float32) / (normal_lengths + 1e-6)
    x = geometry[:, X] * scale[0] + steps * geometry[:, NORMAL_X]
    y = geometry[:, Y] * scale[1] + steps * geometry[:, NORMAL_Y]
    columns = (x / CELL_SIZE).clip(0, grid_shape[1] - 1)
    rows = (y / CELL_SIZE).clip(0, grid_shape[0] - 1)
    return np.ascontiguousarray((rows.astype(np.int32) * grid_shape[1] + columns.astype(np.int32)).T)


@compile_kernel
def _average_along_boundaries(
    segments: FloatArray,
    boundary_indices: IntArray,
    boundary_count: int,
    pixel_indices: IntArray,
    maps: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each boundary's length, its (m, 4) centroid and mean unit normal, and its mean of each map."""
    lengths = np.zeros(boundary_count, np.float32)
    geometry = np.zeros((boundary_count, 4), np.float32)
    means = np.zeros((boundary_count, len(maps)), np.float32)
    for segment in range(len(segments)):
        boundary = to_unsigned(boundary_indices[segment])
        pixel = to_unsigned(pixel_indices[segment])
        length = abs(segments[segment, NORMAL_X] + segments[segment, NORMAL_Y])
        lengths[boundary] += length
        geometry[boundary, X] += length * segments[segment, X]
        geometry[boundary, Y] += length * segments[segment, Y]
        geometry[boundary, NORMAL_X] += segments[segment, NORMAL_X]
        geometry[boundary, NORMAL_Y] += segments[segment, NORMAL_Y]
        for channel in range(len(maps)):
            means[boundary, channel] += length * maps[channel, pixel]
    for boundary in range(boundary_count):
        for column in range(4):
            geometry[boundary, column] /= lengths[boundary]
        for channel in range(len(maps)):
            means[boundary, channel] /= lengths[boundary]
    return lengths, geometry, means


@compile_kernel
def _solve_diffusion(
    sources: FloatArray, areas: FloatArray, pairs: IntArray, edge_weights: FloatArray, values: FloatArray
) -> FloatArray:
    """Iterate `values` in place toward the solution of (areas + Laplacian) values = areas * sources."""
    offsets, neighbors, edge_indices = build_adjacency_lists(pairs, len(areas))
    weighted_sums = np.empty(DESCRIPTOR_LENGTH, np.float32)
    for sweep in range(SWEEP_COUNT):
        relaxation = RELAXATION_FACTOR if sweep < SWEEP_COUNT - 2 else 1
        for index in range(len(areas)):
            region = to_unsigned(len(areas) - 1 - index if sweep % 2 else index)
            diagonal = areas[region]
            for column in range(0, DESCRIPTOR_LENGTH, LANE_COUNT):
                store_vector(weighted_sums, (column,), load_vector(sources, (region, column)) * diagonal)
            for entry in range(to_unsigned(offsets[region]), to_unsigned(offsets[region + 1])):
                neighbor, weight = neighbors[entry], edge_weights[edge_indices[entry]]
                diagonal += weight
                for column in range(0, DESCRIPTOR_LENGTH, LANE_COUNT):
                    term = load_vector(values, (neighbor, column)) * weight
                    store_vector(weighted_sums, (column,), load_vector(weighted_sums, (column,)) + term)
            for column in range(0, DESCRIPTOR_LENGTH, LANE_COUNT):
                previous = load_vector(values, (region, column))
                solution = load_vector(weighted_sums, (column,)) * (1 / diagonal)
                updated = previous + (solution - previous) * relaxation
                if column < MEANS_OFFSET:  # Over-relaxation can make a histogram bin negative.
                    updated = select_lanes(updated > 1e-9, updated, 0)
                store_vector(values, (region, column), updated)
    return values
