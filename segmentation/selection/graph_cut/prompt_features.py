"""`PromptFeatures`: the regions that one prompt may change, and the features of every region.

The constant that is added before each logarithm is about the noise level of that feature.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import FloatArray, IntArray, Mask
from segmentation.numerics.logistic import Features
from segmentation.regions.descriptors import COLOR_BIN_COUNT, MEANS_OFFSET, TEXTURE_ENERGY
from segmentation.selection.graph_cut.selection_graph import SelectionGraph

# Each kind of prompt has its own models in the weights file.
PROMPT_KINDS = "first", "add", "remove", "box"
# Geodesic distances are clipped at this value, the cost of crossing several certain boundaries.
MAX_GEODESIC_DISTANCE = 4.0


class PromptFeatures:
    """One prompt in terms of the n regions of a graph. Only regions connected to the prompt may change.

    Args:
        graph: The regions of an (H, W) crop.
        mask: (H, W) bool selection before the prompt.
        protected_mask: (H, W) bool pixels that must not change, or None.
        prompt: The new prompt, in the crop's coordinates.
        previous_prompts: The earlier prompts, in the crop's coordinates.

    Attributes:
        kind: One of `PROMPT_KINDS`.
        has_prompt_label: (n,) bool regions that already have the prompt's label, apart from the seeds.
        seeds: Indices of the regions under the prompt. A box has one, near its center.
        candidates: int32 indices of the regions that may change.
        center: (2,) float32 x, y of the prompt's centroid, in feature-map pixels.
        center_distances: (n,) Euclidean distance from `center` to each region's centroid.
        clearance: Distance from `center` to the image border or the nearest pixel with the prompt's label.
        reference_area: The area of the box, or else of the selection.
        rankings: Several (n,) sort keys. The lower a region's key, the more likely it is to change.
        features: (n,) values by feature name.
    """

    def __init__(
        self,
        graph: SelectionGraph,
        mask: Mask,
        protected_mask: Mask | None,
        prompt: Prompt,
        previous_prompts: Sequence[Prompt],
    ) -> None:
        self.graph = graph
        selected_fractions = self._compute_coverage(mask)
        is_selected = selected_fractions > 0.5
        self.kind = _classify_prompt(prompt, bool(is_selected.any()))
        self.has_prompt_label = is_selected == prompt.positive
        self.reference_area = float(selected_fractions @ graph.areas)
        same_label_regions = self._find_prompted_regions(
            [previous for previous in previous_prompts if previous.positive == prompt.positive]
        )
        opposite_label_regions = self._find_prompted_regions(
            [previous for previous in previous_prompts if previous.positive != prompt.positive]
        )
        may_change = ~self.has_prompt_label
        if protected_mask is not None:
            may_change &= self._compute_coverage(protected_mask) < 0.5
        if prompt.box:
            may_change, opposite_label_regions = self._seed_from_box(prompt, may_change)
        else:
            self.seeds = self._find_prompted_regions([prompt])
            self.center = (prompt.pixels.mean(axis=0) * graph.feature_maps.scale).astype(np.float32)
        opposite_label_regions = np.setdiff1d(opposite_label_regions, self.seeds)
        may_change[opposite_label_regions] = False
        self.has_prompt_label[self.seeds] = False
        seed_distances = graph.compute_path_distances(self.seeds, may_change)
        self.candidates: IntArray = np.flatnonzero(np.isfinite(seed_distances)).astype(np.int32)
        self.rankings: list[FloatArray] = []
        self.features: Features = {}
        self._add_geodesic_features(
            np.minimum(seed_distances, 10 * MAX_GEODESIC_DISTANCE), opposite_label_regions, prompt.positive
        )
        self._add_walk_features(same_label_regions, opposite_label_regions)
        self._add_appearance_features(opposite_label_regions)
        self._add_distance_features(prompt, mask)

    def _compute_coverage(self, mask: Mask) -> FloatArray:
        """Return the fraction of each region's pixels that is in `mask`."""
        counts = np.bincount(self.graph.region_map[mask], minlength=self.graph.region_count)
        return np.asarray(counts / self.graph.pixel_counts, np.float32)

    def _find_prompted_regions(self, prompts: Sequence[Prompt]) -> IntArray:
        x, y = np.concatenate([np.empty((0, 2), np.int32), *(prompt.pixels for prompt in prompts)]).T
        return np.unique(self.graph.region_map[y, x])

    def _seed_from_box(self, prompt: Prompt, may_change: Mask) -> tuple[Mask, IntArray]:
        """Seed the central region that is geodesically farthest from the outside of the box.

        Returns `may_change` restricted to the box, and the regions outside, which act as opposite prompts.
        """
        assert prompt.box
        graph = self.graph
        box_mask = np.zeros(graph.region_map.shape, bool)
        box_mask[prompt.box.slices] = True
        coverage = self._compute_coverage(box_mask)
        is_inside = coverage >= min(0.5, coverage.max())
        outside_regions = np.flatnonzero(~is_inside).astype(np.int32)
        corners = np.reshape(prompt.box, (2, 2)) * graph.feature_maps.scale
        self.center = corners.mean(axis=0).astype(np.float32)
        self.reference_area = float(coverage @ graph.areas)
        offsets = (graph.centers - self.center) / (corners[1] - corners[0])
        distances = np.minimum(graph.compute_path_distances(outside_regions), graph.border_distances + 0.2)
        scores = (
            (distances + 0.01) * np.exp(-8 * np.sum(offsets**2, axis=1)) * is_inside * (may_change + 1e-3)
        )
        self.seeds = np.array([scores.argmax()], np.int32)
        return may_change & is_inside, outside_regions

    def _add_geodesic_features(
        self, seed_distances: FloatArray, opposite_label_regions: IntArray, positive: bool
    ) -> None:
        graph = self.graph
        opposite_distances = graph.compute_path_distances(opposite_label_regions)
        opposite_distances = np.minimum(opposite_distances, MAX_GEODESIC_DISTANCE)
        # For a positive prompt, the image border acts as a weak negative prompt.
        competing_distances = (
            np.minimum(opposite_distances, graph.border_distances + 0.05) if positive else opposite_distances
        )
        self.rankings += [
            np.log(seed_distances + 0.01),
            np.log((seed_distances + 0.003) / (competing_distances + 0.01)),
        ]
        labeled_distances = graph.compute_path_distances(np.flatnonzero(self.has_prompt_label))
        self.features |= {
            "geodesic_to_prompt": np.log(seed_distances + 0.02),
            "geodesic_to_opposite_prompts": np.log(opposite_distances + 0.02),
            "geodesic_to_border": np.log(graph.border_distances + 0.02),
            "geodesic_to_labeled": np.log(np.minimum(labeled_distances, MAX_GEODESIC_DISTANCE) + 0.02),
        }

    def _add_walk_features(self, same_label_regions: IntArray, opposite_label_regions: IntArray) -> None:
        sources = np.zeros((self.graph.region_count, 3))
        for column, regions in enumerate([self.seeds, same_label_regions, opposite_label_regions]):
            sources[regions, column] = 1
        walks = zip(("local_walk", "nonlocal_walk"), self.graph.compute_walk_potentials(sources), strict=True)
        for name, potentials in walks:
            from_prompt, from_same, from_opposite = (
                potentials / potentials.max(axis=0) * sources.any(axis=0)
            ).T
            self.rankings.append(-np.log((from_prompt + 1e-9) / (from_opposite + 0.1)))
            self.features |= {
                f"{name}_from_prompt": np.log(from_prompt + 1e-3),
                f"{name}_from_prompt_linear": from_prompt,
                f"{name}_from_same_label_prompts": np.log(from_same + 0.02),
                f"{name}_from_opposite_prompts": np.log(from_opposite + 0.02),
            }

    def _add_appearance_features(self, opposite_label_regions: IntArray) -> None:
        graph = self.graph
        areas = graph.areas
        seed_weights = np.zeros(graph.region_count, np.float32)
        seed_weights[self.seeds] = 1
        # Without a selection, the inside of the box or of the image stands for the labeled regions.
        if self.kind == "box":
            is_labeled = np.ones(graph.region_count, bool)
            is_labeled[opposite_label_regions] = False
        elif self.kind == "first":
            is_labeled = graph.border_lengths == 0
        else:
            is_labeled = self.has_prompt_label
        self.features |= compute_likelihood_ratios(graph, "labeled", areas * is_labeled, areas * ~is_labeled)
        self.features |= compute_likelihood_ratios(graph, "prompt", seed_weights, areas)
        texture_energy = graph.descriptors[:, TEXTURE_ENERGY]
        self.features["texture_energy"] = texture_energy - np.average(texture_energy, weights=areas)
        self.features["color_spatial_variance"] = np.log(graph.color_spatial_variances + 0.005)

    def _add_distance_features(self, prompt: Prompt, mask: Mask) -> None:
        """Users click near the center of an error, so the prompt's clearance predicts the error's size."""
        graph = self.graph
        scale = graph.feature_maps.scale
        self.center_distances = np.linalg.norm(graph.centers - self.center, axis=1)
        has_opposite_label = np.pad(mask != prompt.positive, 1)
        distance_map = cv2.distanceTransform(has_opposite_label.view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        x, y = (np.vstack([self.center, graph.centers]) / scale).astype(int).T
        clearances = distance_map[y, x] * scale[0] + 2
        self.clearance = float(clearances[0])
        relative_distances = self.center_distances / self.clearance
        self.features |= {
            "distance_to_prompt": np.log(self.center_distances + 5),
            "distance_over_prompt_clearance": np.log(relative_distances + 0.3),
            "prompt_clearance_gaussian": np.exp(-(relative_distances**2)),
            "clearance_over_prompt_clearance": np.log(clearances[1:] / self.clearance).clip(0),
        }


def compute_likelihood_ratios(
    graph: SelectionGraph, name: str, numerator_weights: FloatArray, denominator_weights: FloatArray
) -> Features:
    """Return each region's mean log-likelihood ratio of color and of texture between two histogram models.

    Args:
        graph: The n regions.
        name: The prefix of the two feature names.
        numerator_weights: (n,) weight of each region's histograms in the first model.
        denominator_weights: (n,) weight of each region's histograms in the second model.
    """
    descriptors = graph.descriptors
    numerator, denominator = (
        np.einsum("r,rb", weights / (weights.sum() + 1e-6), descriptors)[:MEANS_OFFSET]
        for weights in (numerator_weights, denominator_weights)
    )
    log_ratios = np.log((numerator + 1e-3) / (denominator + 1e-3)).astype(np.float32)
    histogram_bins = {"color": slice(COLOR_BIN_COUNT), "texture": slice(COLOR_BIN_COUNT, MEANS_OFFSET)}
    return {
        f"{name}_{histogram}_likelihood_ratio": np.einsum("rb,b", descriptors[:, bins], log_ratios[bins])
        for histogram, bins in histogram_bins.items()
    }


def _classify_prompt(prompt: Prompt, has_selection: bool) -> str:
    if prompt.box:
        return "box"
    if not prompt.positive:
        return "remove"
    return "add" if has_selection else "first"
