"""`MaskTracker` on DAVIS 2016 clips, against warping the first mask by optical flow alone."""

import itertools

import cv2
import numpy as np

from benchmarks.support.common import create_data_parser
from benchmarks.support.mask_clips import (
    AnnotatedClip,
    create_static_clips,
    print_scores,
    read_clips,
    score_clip,
)
from tracking import MaskTracker


def _propagate_with_tracker(clip: AnnotatedClip) -> list[np.ndarray]:
    tracker = MaskTracker(clip.frames[0], clip.masks[0])
    return [tracker.update(frame) for frame in clip.frames[1:]]


def _propagate_with_flow(clip: AnnotatedClip) -> list[np.ndarray]:
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    gray_frames = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in clip.frames]
    coordinates = np.dstack(np.indices(gray_frames[0].shape, np.float32)[::-1])
    masks = [clip.masks[0].astype(np.float32)]
    for previous, current in itertools.pairwise(gray_frames):
        flow = solver.calc(current, previous, None)
        masks.append(cv2.remap(masks[-1], coordinates + flow, None, cv2.INTER_LINEAR))
    return [mask > 0.5 for mask in masks[1:]]


def main() -> None:
    data_directory = create_data_parser(__doc__).parse_args().data
    clips = read_clips(data_directory)
    # Compile or load the kernels before timing.
    _propagate_with_tracker(AnnotatedClip("", clips[0].frames[:2], clips[0].masks))
    methods = {"MaskTracker": _propagate_with_tracker, "Flow alone": _propagate_with_flow}
    print_scores(
        clips, {name: [score_clip(clip, method) for clip in clips] for name, method in methods.items()}
    )
    static_clips = create_static_clips(data_directory, step=12, start=3)
    mean_iou = np.mean([score_clip(clip, _propagate_with_tracker)[0] for clip in static_clips])
    print(f"\nMean IoU on {len(static_clips)} static objects: {mean_iou:.3f}")


if __name__ == "__main__":
    main()
