"""The graph cut over regions that determines which of them take a prompt's label."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from segmentation.base.arrays import FloatArray, Mask
from segmentation.numerics.graph.min_cut import find_min_cut
from segmentation.numerics.logistic import Features, LogisticModel, compute_logit, predict_logits
from segmentation.regions.descriptors import COLOR_BIN_COUNT
from segmentation.selection.graph_cut.prompt_features import PromptFeatures, compute_likelihood_ratios
from segmentation.selection.graph_cut.proposals import MaskProposals
from segmentation.selection.graph_cut.selection_graph import SelectionGraph

# The unary term that fixes a node's label.
HARD_CONSTRAINT_WEIGHT = 1e6
# The cost of cutting one pixel of a boundary of probability 0, in pixels times logits.
REGION_SMOOTHNESS = 25.0
# Added to each region's logit, by prompt kind. Once a mask is nearly correct, changing too few regions
# costs fewer clicks than changing too many.
LOGIT_BIAS = {"first": 1.0, "add": 0.8, "remove": 0.1, "box": 0.9}


@dataclass(frozen=True)
class RegionLabeling:
    """A binary labeling of the n regions of a graph.

    Attributes:
        graph: The regions.
        is_inside: (n,) bool regions that have the prompt's label.
        logits: (n,) float32 logit of having the prompt's label.
    """

    graph: SelectionGraph
    is_inside: Mask
    logits: FloatArray

    @cached_property
    def color_log_likelihood_ratio(self) -> FloatArray:
        """For each color code, inside over outside. Regions on the contour dominate both histograms."""
        graph = self.graph
        is_on_contour = np.zeros(graph.region_count, bool)
        is_on_contour[graph.pairs[np.not_equal(*self.is_inside[graph.pairs.T])]] = True
        histograms = graph.descriptors[:, :COLOR_BIN_COUNT]
        region_weights = graph.areas * (is_on_contour + 0.02)
        inside, outside = (
            np.einsum("r,rb", weights / (weights.sum() + 1e-6), histograms)
            for weights in (region_weights * self.is_inside, region_weights * ~self.is_inside)
        )
        log_ratios = np.log((inside + 1e-3) / (outside + 1e-3))
        return np.asarray(graph.feature_maps.color_codebook.soft_assignments @ log_ratios)


def label_regions(prompt_features: PromptFeatures, weights: dict[str, Any]) -> tuple[Mask, RegionLabeling]:
    """Classify the candidate regions, and regularize the result with a graph cut.

    Args:
        prompt_features: The prompt, in terms of n regions.
        weights: The "proposals" and "regions" models of each prompt kind.

    Returns:
        The (n,) bool regions that change, all connected to the seeds, and the resulting labeling.
    """
    graph = prompt_features.graph
    seeds = prompt_features.seeds
    candidates = prompt_features.candidates
    has_prompt_label = prompt_features.has_prompt_label
    models = weights[prompt_features.kind]
    features = compute_region_features(prompt_features, MaskProposals(prompt_features), models["proposals"])
    logits = np.where(has_prompt_label, 3, -3).astype(np.float32)
    logits[candidates] = predict_logits(models["regions"], features) + LOGIT_BIAS[prompt_features.kind]
    logits[seeds] = np.maximum(logits[seeds], 1.5)
    gains = np.where(has_prompt_label, HARD_CONSTRAINT_WEIGHT, -HARD_CONSTRAINT_WEIGHT).astype(np.float32)
    gains[candidates] = (logits * graph.areas)[candidates]
    gains[seeds] = HARD_CONSTRAINT_WEIGHT
    costs = REGION_SMOOTHNESS * graph.boundary_lengths * (1 - graph.boundary_probabilities) ** 4
    is_relabeled = find_min_cut(gains, graph.pairs, costs) & ~has_prompt_label
    is_changed = np.isfinite(graph.compute_path_distances(seeds, is_relabeled))
    return is_changed, RegionLabeling(graph, is_changed | has_prompt_label, logits)


def compute_region_features(
    prompt_features: PromptFeatures, proposals: MaskProposals, proposal_model: LogisticModel
) -> Features:
    """Return the input of the region model, with one value for each of `prompt_features.candidates`.

    It extends the prompt's features with features of the consensus: the soft mask in which each region
    has the total probability of the proposals that contain it.

    Args:
        prompt_features: The prompt, in terms of regions.
        proposals: The proposals for that prompt.
        proposal_model: The weights of the softmax over proposals.
    """
    graph = prompt_features.graph
    areas = graph.areas
    has_prompt_label = prompt_features.has_prompt_label
    distances = prompt_features.center_distances
    proposal_probabilities = softmax(predict_logits(proposal_model, proposals.features))
    consensus = proposals.compute_region_marginals(proposal_probabilities).clip(0, 1)
    radius = np.sqrt(consensus @ areas) + 1
    surround = areas * (1 - consensus) * ~has_prompt_label * np.exp(-distances / (2 * radius))
    features = prompt_features.features | compute_likelihood_ratios(
        graph, "consensus", areas * consensus, surround
    )
    features |= _compute_context_features(graph, np.maximum(consensus, has_prompt_label), has_prompt_label)
    features |= {
        "consensus_logit": compute_logit(consensus, 0.003),
        "consensus_probability": consensus,
        "distance_over_consensus_radius": np.log(distances / radius + 0.2),
        "log_consensus_radius": np.full(len(areas), np.log(radius)),
    }
    return {name: values[prompt_features.candidates] for name, values in features.items()}


def _compute_context_features(
    graph: SelectionGraph, probabilities: FloatArray, has_prompt_label: Mask
) -> Features:
    """Average the predicted and the current labels over each region's similar and adjacent regions."""
    features = compute_likelihood_ratios(
        graph, "predicted", graph.areas * probabilities, graph.areas * (1 - probabilities)
    )
    features["log_area"] = np.log(graph.areas)
    all_regions = np.arange(graph.region_count, dtype=np.int32)
    for name, values in ("predicted", probabilities), ("labeled", has_prompt_label.astype(np.float32)):
        neighbor_means = values[graph.nearest_neighbors].mean(axis=1)
        color_votes = graph.compute_color_votes(graph.colors, all_regions, values)
        features[f"{name}_nearest_neighbor_vote"] = compute_logit(neighbor_means, 0.03)
        features[f"{name}_color_vote"] = compute_logit(color_votes, 0.03)
    endpoints = graph.pairs.ravel()
    adjacent_probabilities = probabilities[graph.pairs[:, ::-1]].ravel()
    affinities = graph.boundary_lengths * (1 - graph.boundary_probabilities) ** 8
    for name, edge_weights in ("length", graph.boundary_lengths), ("affinity", affinities):
        weights = edge_weights.repeat(2)
        sums = np.bincount(endpoints, weights * adjacent_probabilities, graph.region_count)
        weight_sums = np.bincount(endpoints, weights, graph.region_count)
        features[f"adjacent_mean_by_{name}"] = sums / (weight_sums + 1e-3)
    return features
