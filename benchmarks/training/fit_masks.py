"""Fit the optical-flow backend's weights to DAVIS 2016 clips, or cross-validate the fit."""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from benchmarks.support.common import create_data_parser
from benchmarks.support.mask_clips import (
    AnnotatedClip,
    create_static_clips,
    print_scores,
    read_clips,
    score_clip,
    score_frame,
)
from benchmarks.training.fitting import fit_logistic, write_weights
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.numerics.logistic import Features, LogisticModel
from tracking import Tracker
from tracking.mask_tracker.optical_flow.tracker import OpticalFlowTracker
from tracking.project.boxes import box_to_rectangle

ROUND_COUNT = 3
FOLD_COUNT = 2
PENALTY_WEIGHT = 1000
# During sampling, the tracker restarts from the ground truth below this IoU, which simulates a correction.
RESTART_IOU = 0.5
INITIAL_WEIGHTS = {"warped_label": 2.0, "previous_frame_vote": 0.5, "first_frame_vote": 0.5}

# The features, ground-truth foreground fractions and sample weights of one frame's regions.
FrameTrainingSample = tuple[Features, np.ndarray, np.ndarray]


class FeatureRecordingTracker(OpticalFlowTracker):
    """Runs its own box tracker, and exposes the last frame's `superpixels` and `region_features`."""

    def __init__(self, frame: np.ndarray, mask: MaskPatch, model: LogisticModel) -> None:
        self.box_tracker = Tracker(frame, box_to_rectangle(mask.box))
        super().__init__(frame, mask, self.box_tracker.state, model=model)

    def _predict_probabilities(self, superpixels, features):
        self.superpixels = superpixels
        self.region_features = features.region_features
        return super()._predict_probabilities(superpixels, features)


def _track_frame(tracker: FeatureRecordingTracker, frame: np.ndarray) -> np.ndarray:
    estimate = tracker.propagate_mask(frame, tracker.box_tracker.update(frame))
    return estimate.mask.to_mask(Box.from_shape(frame.shape))


def _propagate_mask(clip: AnnotatedClip, model: LogisticModel) -> list[np.ndarray]:
    tracker = FeatureRecordingTracker(clip.frames[0], MaskPatch.from_mask(clip.masks[0]), model=model)
    return [_track_frame(tracker, frame) for frame in clip.frames[1:]]


def _collect_samples(clip: AnnotatedClip, model: LogisticModel) -> list[FrameTrainingSample]:
    """Return one sample for each frame that a tracker with the weights `model` processes."""
    tracker = None
    samples = []
    for frame, expected in zip(clip.frames, clip.masks, strict=True):
        expected_patch = MaskPatch.from_mask(expected)
        iou = 0
        if tracker:
            iou = score_frame(_track_frame(tracker, frame), expected)
            superpixels = tracker.superpixels
            fractions = superpixels.compute_region_means(superpixels.crop.downsample_mask(expected_patch))
            weights = superpixels.areas / (superpixels.areas @ fractions + 2000)
            samples.append((tracker.region_features, fractions, weights))
        if iou < RESTART_IOU and expected.mean() > 0.002:
            tracker = FeatureRecordingTracker(frame, expected_patch, model=model)
    return samples


def _fit_weights(clips: Sequence[AnnotatedClip], static_clips: Sequence[AnnotatedClip]) -> LogisticModel:
    """Fit by dataset aggregation: each round adds the states that arise with the previous round's weights."""
    model = defaultdict(float, INITIAL_WEIGHTS)
    samples = []
    for round_index in range(ROUND_COUNT):
        for clip in *clips, *static_clips[round_index::ROUND_COUNT]:
            samples += _collect_samples(clip.reverse_time() if round_index % 2 else clip, model)
        batches, fractions, weights = zip(*samples, strict=True)
        model = fit_logistic(batches, np.concatenate(fractions), np.concatenate(weights), PENALTY_WEIGHT)
    return model


def _cross_validate(clips: Sequence[AnnotatedClip], static_clips: Sequence[AnnotatedClip]) -> None:
    models = [
        _fit_weights([clip for index, clip in enumerate(clips) if index % FOLD_COUNT != fold], static_clips)
        for fold in range(FOLD_COUNT)
    ]
    scores = [
        score_clip(clip, functools.partial(_propagate_mask, model=models[index % FOLD_COUNT]))
        for index, clip in enumerate(clips)
    ]
    print_scores(clips, {"Cross-validated": scores})


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="fit to all clips and write to resources/")
    options = parser.parse_args()
    clips = read_clips(options.data)
    static_clips = create_static_clips(options.data, step=6)
    if options.write:
        write_weights("masks", _fit_weights(clips, static_clips))
    else:
        _cross_validate(clips, static_clips)


if __name__ == "__main__":
    main()
