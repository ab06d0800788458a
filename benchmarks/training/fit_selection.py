"""Fit the graph-cut backend's weights to simulated clicks, or cross-validate the fit."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage

from benchmarks.support.click_simulation import (
    TARGET_IOU,
    MaskedObject,
    create_composite_objects,
    read_objects,
    simulate_clicks,
)
from benchmarks.support.common import create_data_parser, print_table, read_annotated_images
from benchmarks.training.fit_hierarchy import HierarchyTrainingSample, fit_boundaries
from benchmarks.training.fitting import assign_fold, fit_logistic, fit_softmax, write_weights
from segmentation.annotations.prompt import Prompt
from segmentation.base.parameters import DEFAULT_METHOD
from segmentation.geometry.mask_patch import Box
from segmentation.numerics.logistic import BIAS, Features
from segmentation.selection.backend import SelectionRequest
from segmentation.selection.graph_cut.prompt_features import PROMPT_KINDS, PromptFeatures
from segmentation.selection.graph_cut.proposals import MaskProposals
from segmentation.selection.graph_cut.region_labeling import compute_region_features
from segmentation.selection.graph_cut.scale_predictor import COARSE_BAND_RADIUS, CoarseMask, ScalePredictor
from segmentation.selection.graph_cut.selection_graph import SelectionGraph

FOLD_COUNT = 4
ROUND_COUNT = 3
COMPOSITE_COUNT = 30
# Training episodes continue past the benchmark's target IoU, as users do. The click limit prevents
# objects that never reach it from dominating the samples.
TRAINING_TARGET_IOU = 0.94
MAX_TRAINING_CLICK_COUNT = 8
REGIONS_PER_SAMPLE = 300
PIXELS_PER_SAMPLE = 200
# The temperature of the softmax that turns the proposals' IoUs into target probabilities.
IOU_TEMPERATURE = 0.025
# The ridge penalties of the proposal model and of the region model.
PROPOSAL_PENALTY_WEIGHT = 2
REGION_PENALTY_WEIGHT = 10

Weights = dict[str, Any]
# The features of some band pixels, and whether each pixel should have the prompt's label.
PixelTrainingSample = tuple[Features, np.ndarray]


@dataclass
class RegionTrainingSample:
    """One prompt with its ground truth.

    Attributes:
        prompt_features: The prompt, in terms of n regions.
        proposals: Its proposals.
        target_fractions: (n,) fraction of each region that should change.
        error_fraction: The area that should change, over the area of the object.
    """

    prompt_features: PromptFeatures
    proposals: MaskProposals
    target_fractions: np.ndarray
    error_fraction: float


@dataclass
class SelectionEpisode:
    """The selection of one object, which optionally records training samples.

    Attributes:
        target: The object to select.
        predictor: A full-resolution predictor for `target.image`.
        region_samples: Receives one sample for each prompt. None disables recording.
        pixel_samples: Receives one sample for each prompt, if `region_samples` is given.
        prompts: The prompts so far.
    """

    target: MaskedObject
    predictor: ScalePredictor
    region_samples: list[RegionTrainingSample] | None = None
    pixel_samples: list[PixelTrainingSample] | None = None
    prompts: list[Prompt] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.mask = np.zeros_like(self.target.mask)

    def apply_prompt(self, prompt: Prompt) -> np.ndarray:
        """Return the (H, W) bool selection after one more prompt.

        Args:
            prompt: A click or a box.
        """
        request = SelectionRequest(prompt, self.mask, tuple(self.prompts))
        coarse_mask = self.predictor.predict_coarse_mask(request)
        if self.region_samples is not None:
            self.region_samples.append(self._create_region_sample(request))
            self.pixel_samples.append(self._create_pixel_sample(request, coarse_mask))
        change = self.predictor.refine_mask(request, coarse_mask)
        self.mask = self.mask ^ change.to_mask(self.predictor.window)
        self.prompts.append(prompt)
        return self.mask

    def _create_region_sample(self, request: SelectionRequest) -> RegionTrainingSample:
        prompt = request.prompt
        graph = self.predictor.graph
        may_change = self.target.valid_mask & (self.mask != prompt.positive)
        error = may_change & (self.target.mask == prompt.positive)
        if not prompt.box:  # A click refers only to the connected component of the error that contains it.
            components, _ = ndimage.label(error, np.ones((3, 3)))
            error = components == components[prompt.pixels[0, 1], prompt.pixels[0, 0]]
        error_counts = np.bincount(graph.region_map[error], minlength=graph.region_count)
        changeable_counts = np.bincount(graph.region_map[may_change], minlength=graph.region_count)
        prompt_features = self.predictor.compute_prompt_features(request)
        return RegionTrainingSample(
            prompt_features,
            MaskProposals(prompt_features),
            error_counts / np.maximum(changeable_counts, 1),
            error.sum() / self.target.mask.sum(),
        )

    def _create_pixel_sample(self, request: SelectionRequest, coarse_mask: CoarseMask) -> PixelTrainingSample:
        band, features = self.predictor.create_band(request, coarse_mask, COARSE_BAND_RADIUS)
        indices = np.flatnonzero(self.target.valid_mask[band.box.slices][band.rows, band.columns])
        indices = indices[:: 1 + len(indices) // PIXELS_PER_SAMPLE]
        labels = self.target.mask[band.box.slices][band.rows, band.columns] == request.prompt.positive
        return {name: values[indices] for name, values in features.items()}, labels[indices]


def _create_initial_weights() -> Weights:
    """Prefer centered proposals with strong contours, and make regions and pixels follow them."""
    proposal_model = defaultdict(float, {"contour_strength": 12, "centroid_offset": -2, "log_area": 0.3})
    models = {"proposals": proposal_model, "regions": defaultdict(float, {"consensus_logit": 1})}
    return dict.fromkeys(PROMPT_KINDS, models) | {"pixels": defaultdict(float, {"wide_label_mean": 2})}


def _create_predictor(graph: SelectionGraph, weights: Weights) -> ScalePredictor:
    return ScalePredictor([graph.image], 0, Box.from_shape(graph.image.shape), graph, weights)


def _sample_box_prompt(target: MaskedObject, rng: np.random.Generator) -> Prompt:
    """Return the object's bounding box with a random margin of up to 10% on each side."""
    tight_box = Box.from_mask(target.mask)
    margins = rng.uniform(0, 0.1, 4) * np.tile(tight_box.shape[::-1], 2) * [-1, -1, 1, 1]
    box = Box(*(tight_box + margins).astype(int).tolist())
    return Prompt.from_box(box.intersect_box(Box.from_shape(target.mask.shape)))


def _fit_proposal_model(samples: Sequence[RegionTrainingSample]) -> dict[str, float]:
    target_weights = []
    for sample in samples:
        areas = sample.prompt_features.graph.areas
        intersections = sample.proposals.sum_over_regions(areas * sample.target_fractions)
        unions = sample.proposals.sum_over_regions(areas) + areas @ sample.target_fractions - intersections
        ious = intersections / unions
        target_weights.append(np.exp((ious - ious.max()) / IOU_TEMPERATURE))
    batches = [sample.proposals.features for sample in samples]
    return fit_softmax(batches, target_weights, PROPOSAL_PENALTY_WEIGHT)


def _fit_region_models(samples: Sequence[RegionTrainingSample], rng: np.random.Generator) -> Weights:
    """Fit the proposal model and the region model of one prompt kind."""
    proposal_model = _fit_proposal_model(samples)
    batches = []
    targets = []
    weights = []
    for sample in samples:
        prompt_features = sample.prompt_features
        features = compute_region_features(prompt_features, sample.proposals, proposal_model)
        areas = prompt_features.graph.areas[prompt_features.candidates]
        fractions = sample.target_fractions[prompt_features.candidates]
        # Importance sampling: distant regions are numerous and easy, so they get a low sampling rate.
        rates = np.minimum(features["consensus_probability"] + fractions + 0.03, 1)
        rates = np.minimum(rates * REGIONS_PER_SAMPLE / rates.sum(), 1)
        is_sampled = rng.random(len(rates)) < rates
        batches.append({name: values[is_sampled] for name, values in features.items()})
        targets.append(fractions[is_sampled])
        weights.append((areas / rates)[is_sampled] / (areas @ fractions + 50) * sample.error_fraction**0.5)
    region_model = fit_logistic(
        batches, np.concatenate(targets), np.concatenate(weights), REGION_PENALTY_WEIGHT
    )
    return {"proposals": proposal_model, "regions": region_model}


def _fit_pixel_model(samples: Sequence[PixelTrainingSample]) -> dict[str, float]:
    """Add each pixel with negated features and label, which prevents a dilation or erosion bias."""
    batches, label_arrays = zip(*samples, strict=True)
    negated_batches = [{name: -values for name, values in batch.items()} for batch in batches]
    labels = np.concatenate(label_arrays).astype(float)
    model = fit_logistic(
        [*batches, *negated_batches], np.append(labels, 1 - labels), np.ones(2 * len(labels))
    )
    return {name: weight for name, weight in model.items() if name != BIAS}


def _fit_weights(objects: Sequence[MaskedObject], boundary_weights: Weights | None = None) -> Weights:
    """Fit by dataset aggregation: each round adds the prompts that arise with the previous weights."""
    rng = np.random.default_rng(0)
    objects = [*objects, *create_composite_objects(objects, COMPOSITE_COUNT, rng)]
    graphs = [SelectionGraph(target.image, boundary_weights) for target in objects]
    weights = _create_initial_weights()
    region_samples = []
    for round_index in range(ROUND_COUNT):
        pixel_samples = []
        if round_index == 1:  # Corrections of the initial weights are not representative of later ones.
            region_samples = [
                sample for sample in region_samples if sample.prompt_features.kind in ("first", "box")
            ]
        for index, (target, graph) in enumerate(zip(objects, graphs, strict=True)):
            predictor = _create_predictor(graph, weights)
            jitter_rng = rng if (index + round_index) % 2 or round_index == 0 else None
            click_episode = SelectionEpisode(target, predictor, region_samples, pixel_samples)
            ious = simulate_clicks(target, click_episode.apply_prompt, jitter_rng, TRAINING_TARGET_IOU)
            list(itertools.islice(ious, MAX_TRAINING_CLICK_COUNT if round_index else 3))
            box_episode = SelectionEpisode(target, predictor, region_samples, pixel_samples)
            box_episode.apply_prompt(_sample_box_prompt(target, rng))
        weights = {
            kind: _fit_region_models(
                [sample for sample in region_samples if sample.prompt_features.kind == kind], rng
            )
            for kind in PROMPT_KINDS
        }
        weights["pixels"] = _fit_pixel_model(pixel_samples)
    return weights


def _evaluate_object(target: MaskedObject, predictor: ScalePredictor) -> dict[str, Any]:
    rng = np.random.default_rng(list(target.name.encode()))
    centered_ious, *jittered_ious = (
        list(simulate_clicks(target, SelectionEpisode(target, predictor).apply_prompt, jitter_rng))
        for jitter_rng in (None, rng, rng)
    )
    box_mask = SelectionEpisode(target, predictor).apply_prompt(_sample_box_prompt(target, rng))
    return {"centered": centered_ious, "jittered": jittered_ious, "box": target.compute_iou(box_mask)}


def _format_row(name: str, episodes: Sequence[list[float]]) -> list[str]:
    is_regression = np.concatenate([np.diff(ious) for ious in episodes]) < -0.02
    click_count, first_iou, failure_rate = np.mean(
        [[len(ious), ious[0], ious[-1] < TARGET_IOU] for ious in episodes], axis=0
    )
    return [
        name,
        f"{click_count:.2f}",
        f"{first_iou:.3f}",
        f"{failure_rate:.1%}",
        f"{is_regression.mean():.1%}",
    ]


def _print_results(results: Sequence[dict[str, Any]]) -> None:
    print_table(
        ["Clicks", "NoC@90", "IoU after one", "Not done in 20", "Corrections that lose over 0.02"],
        [
            _format_row("At the deepest point of the error", [result["centered"] for result in results]),
            _format_row(
                "Anywhere in its inner half", [ious for result in results for ious in result["jittered"]]
            ),
        ],
    )
    print(f"\nIoU from a loose box alone: {np.mean([result['box'] for result in results]):.3f}")


def _cross_validate(
    objects: Sequence[MaskedObject], boundary_samples: Sequence[HierarchyTrainingSample]
) -> None:
    """The boundary weights are also refitted in each fold, because the two data sets share images."""
    results = []
    for fold in range(FOLD_COUNT):
        boundary_weights = fit_boundaries(
            [sample for sample in boundary_samples if assign_fold(sample.name, FOLD_COUNT) != fold]
        )
        training_objects = [
            target for target in objects if assign_fold(target.image_name, FOLD_COUNT) != fold
        ]
        test_objects = [target for target in objects if assign_fold(target.image_name, FOLD_COUNT) == fold]
        weights = _fit_weights(training_objects, boundary_weights)
        for target in test_objects:
            graph = SelectionGraph(target.image, boundary_weights)
            results.append(_evaluate_object(target, _create_predictor(graph, weights)))
    _print_results(results)


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="fit to all objects and write to resources/")
    options = parser.parse_args()
    objects = read_objects(options.data)
    if options.write:
        write_weights("selection", _fit_weights(objects))
    else:
        images = read_annotated_images(options.data)
        _cross_validate(
            objects, [HierarchyTrainingSample.from_image(image, DEFAULT_METHOD) for image in images]
        )


if __name__ == "__main__":
    main()
