"""Fit the trackers' confidence models, and cross-validate each by leaving out one clip at a time."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.ndimage import maximum_filter1d

import resources
from benchmarks.accuracy.box_tracker import compute_box_iou
from benchmarks.support.common import create_data_parser, print_table
from benchmarks.support.crowd_scenes import CrowdScene
from benchmarks.support.mask_clips import read_clips, score_frame
from benchmarks.support.tracking_runs import (
    OFF_TARGET_IOU,
    CrowdClip,
    JointRun,
    count_flagged_errors,
    read_box_clips,
    read_crowd_clips,
    run_joint_tracker,
    summarize_confidences,
)
from benchmarks.training.fitting import fit_logistic, write_weights
from segmentation.numerics.logistic import BIAS, LogisticModel, compute_sigmoid, predict_logits
from tracking import MaskTracker
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD

# In fitting order: box runs also pass through the silhouette model.
MODEL_NAMES = "silhouette", "appearance", "color_only", "mask"
# The weight of a wrong sample relative to a right one. A missed error costs more than a needless review.
ERROR_WEIGHTS = {"appearance": 3.0, "color_only": 2.0, "silhouette": 80.0, "mask": 1.0}
PENALTY_WEIGHT = 100
# The label of a box rises from 0 to 1 over this range of IoU, and that of a mask over the second.
BOX_IOU_RANGE = OFF_TARGET_IOU, 0.3
MASK_IOU_RANGE = 0.4, 0.6
# A silhouette's frames count as wrong this close to the start of an identity error.
ERROR_RADIUS = 2
# Scenes that are crowded and fast enough for identity errors, and calm ones. No benchmark uses these seeds.
TRAINING_SCENES = [
    CrowdScene(100, "plain", "erratic", (20, 20), body_count=10, frame_count=100, speed=8),
    CrowdScene(101, "brick", "erratic", (24, 16), body_count=10, frame_count=100, speed=8),
    CrowdScene(102, "gradient", "erratic", (16, 16), body_count=10, frame_count=100, speed=8),
    CrowdScene(103, "plain", "erratic", (30, 8), body_count=10, frame_count=100, speed=8),
    CrowdScene(104, "brick"),
    CrowdScene(105, "gravel"),
]


@dataclass(frozen=True)
class ConfidenceRecording:
    """One run, with the fitted models replaced by a constant 1, so that only the rules lower a confidence.

    Attributes:
        clip_name: Runs on one clip are left out together.
        run: The results for T targets in N frames.
        labels: (N, T) from 0 for wrong to 1 for right, or NaN for a frame that is not trained on.
        ious: (N, T) IoU with the ground truth, if this run is scored by IoU.
        error_starts: Frame and target index of each identity error, if this run is scored by those.
    """

    clip_name: str
    run: JointRun
    labels: np.ndarray
    ious: np.ndarray | None = None
    error_starts: Sequence[tuple[int, int]] = ()

    def list_samples(self, model_name: str) -> tuple[tuple[np.ndarray, ...], dict[str, np.ndarray]]:
        """Return the frame and target indices at which a model was applied, and its inputs there."""
        samples = {key: inputs for key, (name, inputs) in self.run.features.items() if name == model_name}
        names = next(iter(samples.values()), {})
        features = {name: np.array([inputs[name] for inputs in samples.values()]) for name in names}
        return tuple(np.array(list(samples), int).reshape(-1, 2).T), features

    def predict_confidences(self, models: dict[str, LogisticModel]) -> np.ndarray:
        """Return the (N, T) confidences that the tracker reports with these models."""
        confidences = self.run.confidences.copy()
        for name, model in models.items():
            indices, features = self.list_samples(name)
            if features:
                confidences[indices] = np.minimum(
                    confidences[indices], compute_sigmoid(predict_logits(model, features))
                )
        return confidences


def _record_boxes(data_directory: Path, color_only: bool) -> Iterator[ConfidenceRecording]:
    """Run forward, which is scored, and backward and at a third of the frame rate, which add failures."""
    for name, frames, true_boxes in read_box_clips(data_directory):
        for step in 1, -1, 3:
            run = run_joint_tracker(frames[::step], true_boxes[::step][:1], color_only=color_only)
            ious = np.nan_to_num(compute_box_iou(run.boxes, true_boxes[::step, np.newaxis]))
            yield ConfidenceRecording(
                name, run, np.interp(ious, BOX_IOU_RANGE, (0, 1)), ious if step == 1 else None
            )


def _record_crowds(data_directory: Path) -> Iterator[ConfidenceRecording]:
    scenes = [CrowdClip.from_scene(f"seed {scene.seed}", scene) for scene in TRAINING_SCENES]
    for clip in *read_crowd_clips(data_directory), *scenes:
        run = run_joint_tracker(clip.read_frames(), clip.boxes)
        is_known, is_wrong = clip.find_errors(run)
        error_starts = clip.find_error_starts(run)
        is_start = np.zeros_like(is_wrong)
        for index in error_starts:
            is_start[index] = True
        # After an exchange, the track of the wrong body looks as good as any other.
        labels = np.where(is_known & ~is_wrong, 1, np.nan)
        labels[maximum_filter1d(is_start, 2 * ERROR_RADIUS + 1, axis=0)] = 0
        yield ConfidenceRecording(clip.name, run, labels, error_starts=error_starts)


def _record_masks(data_directory: Path) -> Iterator[ConfidenceRecording]:
    for clip in read_clips(data_directory):
        tracker = MaskTracker(clip.frames[0], clip.masks[0])
        ious, confidences, features = [1.0], [1.0], {}
        for index in range(1, len(clip.frames)):
            ious.append(score_frame(tracker.update(clip.frames[index]), clip.masks[index]))
            confidences.append(tracker.state.confidence)
            if inputs := tracker._target.confidence_features:
                features[index, 0] = "mask", inputs
        run = JointRun(np.zeros(0), np.c_[confidences], features, np.zeros(0))
        yield ConfidenceRecording(clip.name, run, np.interp(np.c_[ious], MASK_IOU_RANGE, (0, 1)), np.c_[ious])


RECORDERS: dict[str, Callable[[Path], Iterator[ConfidenceRecording]]] = {
    "appearance": lambda directory: _record_boxes(directory, color_only=False),
    "color_only": lambda directory: _record_boxes(directory, color_only=True),
    "silhouette": _record_crowds,
    "mask": _record_masks,
}


def _load_recordings(
    name: str, data_directory: Path, cache_directory: Path | None
) -> list[ConfidenceRecording]:
    path = cache_directory and cache_directory / f"{name}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    with mock.patch.dict(
        resources.load_weights("confidence"),
        {model_name: defaultdict(float, {BIAS: 30}) for model_name in MODEL_NAMES},
    ):
        recordings = list(RECORDERS[name](data_directory))
    if path:
        path.write_bytes(pickle.dumps(recordings))
    return recordings


def _fit_model(name: str, recordings: Sequence[ConfidenceRecording]) -> LogisticModel:
    batches, labels, weights = [], [], []
    for recording in recordings:
        indices, features = recording.list_samples(name)
        is_labelled = ~np.isnan(recording.labels[indices])
        if is_labelled.any():
            batches.append({key: values[is_labelled] for key, values in features.items()})
            labels.append(recording.labels[indices][is_labelled])
            # Consecutive frames are not independent, so a long run counts less than in proportion.
            weights.append((1 + (ERROR_WEIGHTS[name] - 1) * (1 - labels[-1])) / np.sqrt(len(labels[-1])))
    return fit_logistic(batches, np.concatenate(labels), np.concatenate(weights), PENALTY_WEIGHT)


def _summarize_model(
    name: str, recordings: Sequence[ConfidenceRecording], confidences: Sequence[np.ndarray]
) -> str:
    pairs = list(zip(recordings, confidences, strict=True))
    if name == "silhouette":
        flagged_count = sum(
            count_flagged_errors(recording.error_starts, values) for recording, values in pairs
        )
        is_flagged = np.concatenate([values.ravel() for values in confidences]) < LOW_CONFIDENCE_THRESHOLD
        error_count = sum(len(recording.error_starts) for recording in recordings)
        return f"{flagged_count} of {error_count} errors flagged, with {is_flagged.mean():.1%} of positions"
    ious, values = np.hstack(
        [(recording.ious[1:, 0], values[1:, 0]) for recording, values in pairs if recording.ious is not None]
    )
    if name == "mask":
        is_flagged = values < LOW_CONFIDENCE_THRESHOLD
        recall, false_rate = is_flagged[ious < 0.5].mean(), is_flagged[ious > 0.7].mean()
        return f"flags {recall:.0%} of masks with IoU under 0.5, and {false_rate:.0%} of those over 0.7"
    return "{} confident, of which {} off target".format(*summarize_confidences(ious, values))


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--model", choices=MODEL_NAMES, action="append", help="the default is all models")
    parser.add_argument("--cache", type=Path, metavar="DIRECTORY", help="store the runs here, or reuse them")
    parser.add_argument("--write", action="store_true", help="write the fit to all clips to resources/")
    options = parser.parse_args()
    models = {}
    rows = []
    for name in options.model or MODEL_NAMES:
        recordings = _load_recordings(name, options.data, options.cache)
        models[name] = _fit_model(name, recordings)
        held_out_models = {
            clip_name: _fit_model(
                name, [recording for recording in recordings if recording.clip_name != clip_name]
            )
            for clip_name in {recording.clip_name for recording in recordings}
        }
        cross_validated = [
            recording.predict_confidences(models | {name: held_out_models[recording.clip_name]})
            for recording in recordings
        ]
        fitted = [recording.predict_confidences(models) for recording in recordings]
        rows.append(
            [name, *(_summarize_model(name, recordings, values) for values in (cross_validated, fitted))]
        )
    print_table(["Model", "Cross-validated", "Fitted to all clips"], rows)
    if options.write:
        write_weights("confidence", resources.load_weights("confidence") | models)


if __name__ == "__main__":
    main()
