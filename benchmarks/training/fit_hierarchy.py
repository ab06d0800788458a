"""Fit the boundary and merging weights to human segmentations, or cross-validate them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array

from benchmarks.support.common import (
    AnnotatedImage,
    compute_achievable_accuracy,
    compute_contingency_tables,
    compute_covering,
    create_data_parser,
    print_table,
    read_annotated_images,
)
from benchmarks.training.fitting import assign_fold, fit_logistic, write_weights
from segmentation import segment
from segmentation.base.parameters import SegmentationMethod
from segmentation.geometry.label_runs import LabelRuns
from segmentation.numerics.logistic import predict_logits
from segmentation.regions.boundaries import BoundaryFeatures
from segmentation.regions.feature_maps import FeatureMaps
from segmentation.regions.hierarchy import RegionHierarchy
from segmentation.regions.merging import COST_TERM_NAMES

FOLD_COUNT = 4
# The region count at which achievable segmentation accuracy (ASA) is measured.
ASA_REGION_COUNT = 400
# The evolution strategy for the merging weights. The arrays follow the order of `COST_TERM_NAMES`.
INITIAL_WEIGHTS = np.array([0.3, 0, -0.5, 1, 0.5, 0.2])
INITIAL_STEP_SIZES = np.array([0.06, 0.7, 0.3, 0.35, 0.35, 0.2])
GENERATION_COUNT = 8
POPULATION_SIZE = 12
PARENT_COUNT = 4
# The weight of ASA relative to covering in the objective. ASA varies much less.
ASA_WEIGHT = 6
# The region counts at which covering is evaluated.
COVERING_REGION_COUNTS = np.unique(np.geomspace(1, 60, 16).round().astype(int))


@dataclass(frozen=True)
class HierarchyTrainingSample:
    """The fine regions of one image from one method, with their ground truth.

    Attributes:
        name: The image's name.
        method: The method that produced the regions.
        boundaries: The features of the regions and their boundaries.
        tables: For each human segmentation, its contingency table with the fine labels as rows.
    """

    name: str
    method: SegmentationMethod
    boundaries: BoundaryFeatures
    tables: list[np.ndarray]

    @classmethod
    def from_image(cls, annotated: AnnotatedImage, method: SegmentationMethod) -> "HierarchyTrainingSample":
        """Segment an image with default settings.

        Args:
            annotated: The image and its human segmentations.
            method: The mode-seeking method.
        """
        labels = segment(annotated.image, method).labels
        boundaries = BoundaryFeatures.from_runs(
            LabelRuns.from_label_map(labels), FeatureMaps.from_image(annotated.image)
        )
        return cls(
            annotated.name, method, boundaries, compute_contingency_tables(labels, annotated.segmentations)
        )

    def compute_boundary_targets(self) -> np.ndarray:
        """Return, for each boundary, the fraction of human segmentations that separate its two regions."""
        majority_labels = np.array([table[1:].argmax(axis=1)[self.boundaries.pairs] for table in self.tables])
        return np.mean(majority_labels[..., 0] != majority_labels[..., 1], axis=0)

    def merge_tables(self, hierarchy: RegionHierarchy, region_count: int) -> list[np.ndarray]:
        """Return the contingency tables of one cut of a hierarchy.

        Args:
            hierarchy: A hierarchy over this sample's regions.
            region_count: The number of regions in the cut.
        """
        lookup_table = hierarchy.cut_to_count(region_count)
        membership = csr_array((np.ones_like(lookup_table), (lookup_table, np.arange(len(lookup_table)))))
        return [membership @ table for table in self.tables]


def fit_boundaries(samples: Sequence[HierarchyTrainingSample]) -> dict[str, Any]:
    """Return the weights of the local and the diffusion boundary model.

    Args:
        samples: The training set. Each boundary is weighted by its length.
    """
    batches = [sample.boundaries for sample in samples]
    targets = np.concatenate([sample.compute_boundary_targets() for sample in samples])
    lengths = np.concatenate([batch.lengths for batch in batches])
    local_model = fit_logistic([batch.local_features for batch in batches], targets, lengths)
    all_features = [
        batch.local_features
        | batch.compute_diffusion_features(predict_logits(local_model, batch.local_features))
        for batch in batches
    ]
    return {"local": local_model, "diffusion": fit_logistic(all_features, targets, lengths)}


def _evaluate_merging(
    predictions: Sequence[tuple[HierarchyTrainingSample, np.ndarray]], term_weights: np.ndarray
) -> tuple[float, dict[str, Any]]:
    """Return the objective of `term_weights` at their best cut height, and the weights with that height."""
    weights = {"merging": dict(zip(COST_TERM_NAMES, term_weights, strict=True)), "default_cut_height": 0}
    heights = np.linspace(-5, 3, 161)

    def evaluate_sample(
        sample: HierarchyTrainingSample, probabilities: np.ndarray
    ) -> tuple[np.ndarray, float]:
        hierarchy = RegionHierarchy.from_boundaries(sample.boundaries, probabilities, weights)
        coverings = [
            compute_covering(sample.merge_tables(hierarchy, count)) for count in COVERING_REGION_COUNTS
        ]
        region_counts = 1 + len(hierarchy.heights) - np.searchsorted(hierarchy.heights, heights, "right")
        accuracy = compute_achievable_accuracy(sample.merge_tables(hierarchy, ASA_REGION_COUNT))
        return np.interp(region_counts, [*COVERING_REGION_COUNTS, 1000], [*coverings, 0]), accuracy

    with ThreadPoolExecutor(2) as pool:
        curves, accuracies = zip(*pool.map(evaluate_sample, *zip(*predictions, strict=True)), strict=True)
    covering_curve = gaussian_filter1d(np.mean(curves, axis=0), 1.5)
    objective = covering_curve.max() + ASA_WEIGHT * np.mean(accuracies)
    return objective, weights | {"default_cut_height": heights[covering_curve.argmax()]}


def _fit_weights(samples: Sequence[HierarchyTrainingSample]) -> dict[str, Any]:
    """Fit all weights. Greedy merging is not differentiable, so it uses a seeded evolution strategy."""
    models = fit_boundaries(samples)
    predictions = [(sample, sample.boundaries.predict_probabilities(*models.values())) for sample in samples]
    generator = np.random.default_rng(0)
    method_count = len(SegmentationMethod)
    term_weights = INITIAL_WEIGHTS
    for generation in range(GENERATION_COUNT):
        noise = generator.normal(size=(POPULATION_SIZE // 2, len(COST_TERM_NAMES)))
        steps = noise * INITIAL_STEP_SIZES * 0.9**generation
        candidates = term_weights + np.concatenate([steps, -steps])
        # Each generation uses every image once, with the regions of a random method.
        batch = [
            predictions[offset + generator.integers(method_count)]
            for offset in range(0, len(predictions), method_count)
        ]
        objectives = [_evaluate_merging(batch, candidate)[0] for candidate in candidates]
        term_weights = candidates[np.argsort(objectives)[-PARENT_COUNT:]].mean(axis=0)
    return models | _evaluate_merging(predictions, term_weights)[1]


def _score_sample(sample: HierarchyTrainingSample, weights: dict[str, Any]) -> tuple[float, int, float]:
    """Return the covering and the region count of the default level, and the ASA."""
    probabilities = sample.boundaries.predict_probabilities(weights["local"], weights["diffusion"])
    hierarchy = RegionHierarchy.from_boundaries(sample.boundaries, probabilities, weights)
    covering = compute_covering(sample.merge_tables(hierarchy, hierarchy.default_region_count))
    accuracy = compute_achievable_accuracy(sample.merge_tables(hierarchy, ASA_REGION_COUNT))
    return covering, hierarchy.default_region_count, accuracy


def _cross_validate(samples: Sequence[HierarchyTrainingSample]) -> None:
    scores: dict[SegmentationMethod, list[tuple[float, int, float]]] = {
        method: [] for method in SegmentationMethod
    }
    for fold in range(FOLD_COUNT):
        weights = _fit_weights([sample for sample in samples if assign_fold(sample.name, FOLD_COUNT) != fold])
        for sample in samples:
            if assign_fold(sample.name, FOLD_COUNT) == fold:
                scores[sample.method].append(_score_sample(sample, weights))
    means = {method: np.mean(rows, axis=0) for method, rows in scores.items()}
    print_table(
        ["Method", "Covering of `merged()`", "Its regions", f"ASA at {ASA_REGION_COUNT} regions"],
        ([method.label, f"{row[0]:.3f}", f"{row[1]:.0f}", f"{row[2]:.4f}"] for method, row in means.items()),
    )


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="fit to all images and write to resources/")
    options = parser.parse_args()
    samples = [
        HierarchyTrainingSample.from_image(annotated, method)
        for annotated in read_annotated_images(options.data)
        for method in SegmentationMethod
    ]
    if options.write:
        write_weights("hierarchy", _fit_weights(samples))
    else:
        _cross_validate(samples)


if __name__ == "__main__":
    main()
