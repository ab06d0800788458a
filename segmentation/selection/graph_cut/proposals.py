"""`MaskProposals`: nested candidate masks for a prompt, each a prefix of one ranking of the regions."""

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.numerics.jit import compile_kernel
from segmentation.numerics.logistic import Features
from segmentation.numerics.simd import LANE_COUNT, load_vector, store_vector
from segmentation.regions.descriptors import (
    CONTRAST_NAMES,
    DESCRIPTOR_LENGTH,
    MEANS_OFFSET,
    compute_log_contrasts,
)
from segmentation.selection.graph_cut.prompt_features import PromptFeatures

# The approximate area ratio of consecutive proposals of one ranking.
GROWTH_FACTOR = 1.25
# The region features whose area-weighted mean is also a proposal feature.
POOLED_FEATURE_NAMES = (
    "geodesic_to_border",
    "labeled_color_likelihood_ratio",
    "labeled_texture_likelihood_ratio",
    "prompt_color_likelihood_ratio",
    "local_walk_from_opposite_prompts",
    "texture_energy",
    "color_spatial_variance",
    "clearance_over_prompt_clearance",
)
# The leading entries of `CONTRAST_NAMES` that compare appearance and not position.
APPEARANCE_CONTRAST_COUNT = 6


class MaskProposals:
    """The p proposals of all rankings, concatenated.

    Args:
        prompt_features: The prompt, with its rankings of the n regions.

    Attributes:
        features: (p,) values by feature name.
    """

    def __init__(self, prompt_features: PromptFeatures) -> None:
        # For each ranking, the index of the first proposal that contains each region.
        self._entry_steps = [_compute_entry_steps(prompt_features, keys) for keys in prompt_features.rankings]
        self._proposal_counts = [
            int(steps[prompt_features.candidates].max()) + 1 for steps in self._entry_steps
        ]
        self.features = self._compute_features(prompt_features)

    def sum_over_regions(self, values: FloatArray) -> FloatArray:
        """Return the (p,) sum over each proposal's regions.

        Args:
            values: (n,) value of each region.
        """
        return np.concatenate(
            [
                np.bincount(steps, values)[:count].cumsum()
                for steps, count in zip(self._entry_steps, self._proposal_counts, strict=True)
            ]
        )

    def compute_region_marginals(self, probabilities: FloatArray) -> FloatArray:
        """Return the (n,) total probability of the proposals that contain each region.

        Args:
            probabilities: (p,) probability of each proposal.
        """
        by_ranking = np.split(probabilities, np.cumsum(self._proposal_counts)[:-1])
        suffix_sums = (np.append(values[::-1].cumsum()[::-1], 0) for values in by_ranking)
        return np.asarray(
            np.sum([sums[steps] for sums, steps in zip(suffix_sums, self._entry_steps, strict=True)], axis=0)
        )

    def _compute_excluded_minima(self, values: FloatArray) -> FloatArray:
        """Return, for each proposal, the minimum of `values` over the regions that it excludes."""
        by_ranking = []
        for steps, count in zip(self._entry_steps, self._proposal_counts, strict=True):
            minima = np.full(count + 1, np.inf, np.float32)
            np.minimum.at(minima, steps, values)
            by_ranking.append(np.minimum.accumulate(minima[:0:-1])[::-1])
        return np.concatenate(by_ranking)

    def _measure_contours(self, prompt_features: PromptFeatures) -> tuple[FloatArray, FloatArray]:
        """Return (p, 5) sums along each contour, and the log contrasts between each proposal and its ring.

        The contour has a free part, and a part in contact with regions that have the prompt's label. The
        sums are the free part's length, boundary probability and log probability, then the length and
        boundary probability of the contact.
        """
        graph = prompt_features.graph
        probabilities = graph.boundary_probabilities
        has_label = prompt_features.has_prompt_label
        is_contact = has_label[graph.pairs[:, 0]] | has_label[graph.pairs[:, 1]]
        is_free = ~is_contact
        columns = [is_free, is_free * probabilities, is_free * np.log(probabilities + 0.01)]
        columns += [is_contact, is_contact * probabilities]
        edge_values = (np.stack(columns, 1) * graph.boundary_lengths[:, np.newaxis]).astype(np.float32)
        by_ranking = [
            _accumulate_contours(steps, count, graph.pairs, edge_values, graph.areas, graph.descriptors)
            for steps, count in zip(self._entry_steps, self._proposal_counts, strict=True)
        ]
        contour_sums, descriptors = map(np.concatenate, zip(*by_ranking, strict=True))
        interior_ring_pairs = np.arange(2 * len(descriptors), dtype=np.int32).reshape(-1, 2)
        contrasts = compute_log_contrasts(descriptors.reshape(-1, DESCRIPTOR_LENGTH), interior_ring_pairs)
        return np.maximum(contour_sums, [0, 0, -np.inf, 0, 0]), contrasts

    def _compute_features(self, prompt_features: PromptFeatures) -> Features:
        graph = prompt_features.graph
        region_areas = graph.areas
        area = self.sum_over_regions(region_areas)
        log_area = np.log(area / region_areas.sum())
        log_relative_area = np.log(area / (prompt_features.reference_area or region_areas.sum()))

        x, y = (graph.centers - prompt_features.center).T
        mean_x = self.sum_over_regions(region_areas * x) / area
        mean_y = self.sum_over_regions(region_areas * y) / area
        second_moment = self.sum_over_regions(region_areas * (x * x + y * y + region_areas / 6)) / area
        variance = second_moment - mean_x**2 - mean_y**2
        centroid_offset = np.sqrt((mean_x**2 + mean_y**2) / np.maximum(variance, 1))

        contour_sums, contrasts = self._measure_contours(prompt_features)
        free_length, strength, log_strength, contact_length, contact_strength = contour_sums.T
        border_length = self.sum_over_regions(graph.border_lengths)
        perimeter = free_length + contact_length + border_length + 1
        mean_strength = (strength + 1) / (free_length + 4)

        # The distance from the prompt to the proposal's contour.
        clearance = self._compute_excluded_minima(
            np.maximum(prompt_features.center_distances - np.sqrt(region_areas) / 2, 0)
        )
        clearance = np.minimum(clearance, prompt_features.clearance) + 3
        centrality = np.log(clearance / (2 * area / perimeter + 3))
        relative_clearance = np.log(clearance / prompt_features.clearance)

        features = {
            "log_area": log_area,
            "log_area_squared": log_area**2,
            "log_relative_area": log_relative_area,
            "log_relative_area_squared": log_relative_area**2,
            "contour_strength": mean_strength,
            "contour_strength_times_log_area": mean_strength * log_area,
            "contour_log_strength": (log_strength - 4) / (free_length + 4),
            "weak_contour_length": np.log((free_length - strength).clip(0) / np.sqrt(area) + 0.1),
            "border_fraction": border_length / perimeter,
            "log_border_length": np.log(border_length + 3),
            "contact_fraction": contact_length / perimeter,
            "log_contact_length": np.log(contact_length + 3),
            "contact_strength": (contact_strength + 1) / (contact_length + 4),
            "perimeter_over_root_area": np.log(perimeter / np.sqrt(area)),
            "variance_over_area": np.log(np.maximum(variance, 1) / area),
            "centrality": centrality,
            "centrality_squared": centrality**2,
            "relative_clearance": relative_clearance,
            "relative_clearance_squared": relative_clearance**2,
            "area_over_prompt_clearance_squared": np.log(area / prompt_features.clearance**2) ** 2,
            "centroid_offset": centroid_offset,
            "centroid_offset_squared": centroid_offset**2,
        }
        for index, name in enumerate(CONTRAST_NAMES[:APPEARANCE_CONTRAST_COUNT]):
            features[f"ring_contrast_{name}"] = contrasts[:, index]
        for name in POOLED_FEATURE_NAMES:
            features[name] = self.sum_over_regions(region_areas * prompt_features.features[name]) / area
        return features | self._compute_ranking_features(prompt_features)

    def _compute_ranking_features(self, prompt_features: PromptFeatures) -> Features:
        rankings = zip(self._entry_steps, self._proposal_counts, prompt_features.rankings, strict=True)
        stability = np.concatenate(
            [_compute_stability(*ranking, prompt_features.graph.areas) for ranking in rankings]
        )
        ranking_count = len(self._entry_steps)
        ranking_indices = np.arange(ranking_count).repeat(self._proposal_counts)
        # Rankings 0 and 1 are geodesic, and the others are random walks.
        features = {"stability": stability, "walk_stability": stability * (ranking_indices >= 2)}
        return features | {
            f"is_ranking_{index}": ranking_indices == index for index in range(1, ranking_count)
        }


def _compute_entry_steps(prompt_features: PromptFeatures, sort_keys: FloatArray) -> IntArray:
    """Return the index of the first proposal that contains each region, or else the proposal count."""
    seeds = prompt_features.seeds
    candidates = prompt_features.candidates
    sort_keys = sort_keys.copy()
    sort_keys[seeds] = -np.inf
    ranked = candidates[np.argsort(sort_keys[candidates], kind="stable")]
    cumulative_areas = np.cumsum(prompt_features.graph.areas[ranked])
    growth = np.log(np.maximum(cumulative_areas / cumulative_areas[len(seeds) - 1], 1)) / np.log(
        GROWTH_FACTOR
    )
    ranked_steps = np.concatenate([[0], np.cumsum(np.diff(np.ceil(growth)) > 0)])
    entry_steps = np.full(len(sort_keys), ranked_steps[-1] + 1, np.int32)
    entry_steps[ranked] = ranked_steps
    return entry_steps


def _compute_stability(
    entry_steps: IntArray, proposal_count: int, sort_keys: FloatArray, areas: FloatArray
) -> FloatArray:
    """Return the log increase of the sort key from each proposal to the next. It peaks at object contours."""
    key_sums = np.bincount(entry_steps, sort_keys * areas)[:proposal_count]
    increases = np.diff(key_sums / np.bincount(entry_steps, areas)[:proposal_count])
    increases = np.append(increases, increases[-1] if proposal_count > 1 else 0)
    return np.asarray(np.log(increases.clip(0, 5) + 0.05))


@compile_kernel
def _accumulate_contours(
    entry_steps: IntArray,
    proposal_count: int,
    pairs: IntArray,
    edge_values: FloatArray,
    areas: FloatArray,
    descriptors: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the sums of `edge_values` over each proposal's contour, and two mean descriptors for each.

    The descriptors are those of the proposal (index 0) and of the ring of adjacent regions (index 1).
    An edge is on the contour from the entry step of its first region until that of its second, so the
    sums are prefix sums of a difference array.
    """
    contour_sums = np.zeros((proposal_count + 1, edge_values.shape[1]))
    means = np.zeros((proposal_count + 1, 2, DESCRIPTOR_LENGTH), np.float32)
    weights = np.zeros((proposal_count + 1, 2))
    ring_steps = entry_steps.copy()
    for edge in range(len(pairs)):
        first, second = pairs[edge, 0], pairs[edge, 1]
        start = min(entry_steps[first], entry_steps[second])
        stop = max(entry_steps[first], entry_steps[second])
        if start < stop:
            for column in range(edge_values.shape[1]):
                contour_sums[start, column] += edge_values[edge, column]
                contour_sums[stop, column] -= edge_values[edge, column]
            ring_steps[first] = min(ring_steps[first], start)
            ring_steps[second] = min(ring_steps[second], start)
    for region in range(len(entry_steps)):
        entry_step = entry_steps[region]
        for step, side, sign in (entry_step, 0, 1), (ring_steps[region], 1, 1), (entry_step, 1, -1):
            if step < proposal_count and (side == 0 or ring_steps[region] < entry_step):
                weights[step, side] += sign * areas[region]
                for offset in range(0, DESCRIPTOR_LENGTH, LANE_COUNT):
                    change = load_vector(descriptors, (region, offset)) * (sign * areas[region])
                    store_vector(
                        means, (step, side, offset), load_vector(means, (step, side, offset)) + change
                    )
    for step in range(proposal_count):
        for column in range(edge_values.shape[1]):
            contour_sums[step + 1, column] += contour_sums[step, column]
        for side in range(2):
            weights[step + 1, side] += weights[step, side]
            for column in range(DESCRIPTOR_LENGTH):
                value = means[step, side, column]
                means[step + 1, side, column] += value
                value = max(value, 0) if column < MEANS_OFFSET else value
                means[step, side, column] = value / max(weights[step, side], 1)
    return contour_sums[:proposal_count], means[:proposal_count]
