"""Selecting all regions whose color and texture match those of the selection."""

import numpy as np

from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import Mask
from segmentation.geometry.mask_patch import EMPTY_PATCH, MaskPatch
from segmentation.image.cielab import LAB_CHANNEL_WEIGHTS
from segmentation.numerics.kmeans import find_nearest_centers, run_kmeans, select_farthest_seeds
from segmentation.regions.descriptors import TEXTURE_ENERGY
from segmentation.selection.backend import LazyPredictor, SelectionRequest
from segmentation.selection.graph_cut.predictor import GraphCutPredictor
from segmentation.selection.graph_cut.region_labeling import RegionLabeling
from segmentation.selection.graph_cut.scale_predictor import CoarseMask

# The number of k-means clusters that model the selection's appearance.
CLUSTER_COUNT = 6
# A cluster with a smaller fraction of the selection is discarded as background along its contour.
MIN_CLUSTER_FRACTION = 0.08
# The maximum Lab distance to a cluster center, in addition to twice the selection's mean distance.
DISTANCE_TOLERANCE = 9.0
# Lab units for each unit of texture energy.
TEXTURE_WEIGHT = 4.0


def select_similar(predictor: LazyPredictor, mask: Mask, protected_mask: Mask | None = None) -> MaskPatch:
    """Return the full-resolution pixels to add to a selection.

    Args:
        predictor: The image's predictor. Its graph-cut backend is used, whichever backend predicts clicks.
        mask: (H, W) bool selection.
        protected_mask: (H, W) bool pixels that must not be added, or None.
    """
    graph_cut_predictor = predictor.prepare_predictor(backend="graph_cut")
    assert isinstance(graph_cut_predictor, GraphCutPredictor)
    scale_predictor = graph_cut_predictor.global_predictor
    graph = scale_predictor.graph
    level = scale_predictor.level
    y, x = np.divmod(np.flatnonzero(mask)[:: 1 + mask.size // 1_000_000], mask.shape[1])
    selected_counts = np.bincount(graph.region_map[y >> level, x >> level], minlength=graph.region_count)
    if not selected_counts.any():
        return EMPTY_PATCH

    textures = graph.descriptors[:, [TEXTURE_ENERGY]] * TEXTURE_WEIGHT
    appearances = np.hstack([graph.colors * LAB_CHANNEL_WEIGHTS, textures]).T
    samples = appearances[:, selected_counts > 0]
    weights = selected_counts[selected_counts > 0] / selected_counts.sum()
    seeds = select_farthest_seeds(samples, weights, CLUSTER_COUNT)
    centers, assignments = run_kmeans(samples, seeds, weights, 10)
    mean_distance = weights @ np.linalg.norm(samples.T - centers[assignments], axis=1)
    centers = centers[np.bincount(assignments, weights, CLUSTER_COUNT) >= MIN_CLUSTER_FRACTION]

    distances = np.linalg.norm(appearances.T - centers[find_nearest_centers(appearances, centers)], axis=1)
    logits = (3 * (1 - distances / (DISTANCE_TOLERANCE + 2 * mean_distance))).astype(np.float32)
    change = MaskPatch.from_mask((logits > 0).take(graph.region_map))
    if not change.box.area:
        return EMPTY_PATCH
    request = SelectionRequest(Prompt(np.empty((0, 2), np.int32)), mask, (), protected_mask)
    coarse_mask = CoarseMask(change, level, RegionLabeling(graph, logits > 0, logits))
    return scale_predictor.refine_mask(request, coarse_mask)
