"""The box tracker on OTB and VOT clips: accuracy, speed relative to OpenCV's CSRT, and confidence."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support import csrt
from benchmarks.support.common import create_data_parser, print_table
from benchmarks.support.tracking_runs import read_box_clips, summarize_confidences
from segmentation import read_image
from tracking import Tracker
from tracking.video.sample_video import draw_ball

# Offsets of the initial box, as fractions of its size. Averaging over them reduces the variance.
INITIAL_OFFSETS = (0, 0), (0.03, 0.02), (-0.02, 0.03), (-0.03, -0.02), (0.02, -0.03)
OCCLUSION_STARTS = 20, 40
OCCLUSION_FRAME_COUNT = 10
BALL_COLORS = (230, 40, 30), (250, 220, 30), (40, 80, 240), (60, 200, 70), (255, 255, 255)


@dataclass(frozen=True)
class BoxTrackingRun:
    """One pass over a clip.

    Attributes:
        ious: (N,) IoU with the ground truth in each frame.
        is_lost: (N,) bool, whether the tracker reported a loss.
        confidences: (N,) the reported confidences.
        seconds: Total duration of the updates.
    """

    ious: np.ndarray
    is_lost: np.ndarray
    confidences: np.ndarray
    seconds: float

    @property
    def auc(self):
        return np.mean(self.ious[:, None] > np.linspace(0, 1, 21))


def compute_box_iou(first, second):
    """Return the intersection over union of corresponding boxes.

    Args:
        first: (..., 4) x, y, width and height, in pixels.
        second: The same shape as `first`.
    """
    first, second = np.asarray(first, float), np.asarray(second, float)
    starts = np.maximum(first[..., :2], second[..., :2])
    ends = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    intersection = np.maximum(ends - starts, 0).prod(axis=-1)
    return intersection / (first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - intersection)


def _run_tracker(frames, true_boxes, initial_offset, color_only):
    boxes = [true_boxes[0] + np.r_[initial_offset * true_boxes[0, 2:], 0, 0]]
    is_lost = [False]
    confidences = [1.0]
    seconds = 0.0
    tracker = Tracker(frames[0], boxes[0], color_only=color_only)
    for frame in frames[1:]:
        cached_frame = frame.copy()  # In the CPU cache, as it is for CSRT and after decoding.
        start_time = time.perf_counter()
        state = tracker.update(cached_frame)
        seconds += time.perf_counter() - start_time
        boxes.append(state.box or boxes[-1])
        is_lost.append(state.lost)
        confidences.append(state.confidence)
    return BoxTrackingRun(
        compute_box_iou(boxes, true_boxes), np.array(is_lost), np.array(confidences), seconds
    )


def _run_csrt(python_path, frames, true_boxes):
    with tempfile.TemporaryDirectory() as directory:
        frames_path = str(Path(directory, "frames.npy"))
        np.save(frames_path, frames)
        request = json.dumps([frames_path, true_boxes[0].tolist()])
        process = subprocess.run(
            [python_path, csrt.__file__], input=request, capture_output=True, text=True, check=True
        )
    boxes, seconds = json.loads(process.stdout)
    return BoxTrackingRun(
        compute_box_iou(boxes, true_boxes), np.zeros(len(true_boxes), bool), np.ones(len(true_boxes)), seconds
    )


def _recovers_from_occlusion(frames, true_boxes, start, color_only):
    """Cover the target with another part of the frame, then shift the frame by a third of its width."""
    tracker = Tracker(frames[0], true_boxes[0], color_only=color_only)
    width = frames[0].shape[1]
    stop = start + OCCLUSION_FRAME_COUNT
    shift = width // 3 * (1 if true_boxes[stop, 0] + true_boxes[stop, 2] / 2 < width / 2 else -1)
    was_loss_reported = False
    for index in range(1, stop + 5):
        frame = frames[index]
        box = true_boxes[index]
        if start <= index < stop:
            corners = [box[:2] - 0.15 * box[2:], box[:2] + 1.15 * box[2:]]
            (left, top), (right, bottom) = np.maximum(corners, 0).astype(int)
            frame = frame.copy()
            frame[top:bottom, left:right] = np.roll(frame, width // 2, axis=1)[top:bottom, left:right]
        state = tracker.update(np.roll(frame, shift, axis=1) if index >= stop else frame)
        was_loss_reported |= state.lost and start <= index < start + 3
        if index >= stop and state.box and compute_box_iou(state.box, box + np.array([shift, 0, 0, 0])) > 0.3:
            return was_loss_reported
    return False


def _track_fast_ball(image, seed, color_only):
    """Return the RMS error and the false negative and false positive counts at two diameters per frame."""
    rng = np.random.default_rng(seed)
    radius = (8, 12, 16, 24)[seed % 4]
    background = cv2.resize(image, (960, 640))
    angle = rng.uniform(0.2, 1.3)
    extent = np.array([960, 640]) - 2 * radius
    path = rng.uniform(60, 200, 2) + 4 * radius * np.outer(np.arange(40), [np.cos(angle), np.sin(angle)])
    centers = radius + extent - np.abs(path % (2 * extent) - extent)
    noise = rng.normal(0, 5, (680, 960, 3)).astype(np.int16)
    errors = []
    false_negative_count = false_positive_count = 0
    tracker = None
    for index, center in enumerate(centers):
        is_occluded = 20 <= index < 25
        frame = background if is_occluded else draw_ball(background, center, radius, BALL_COLORS[seed % 5])
        frame = cv2.add(frame, noise[index : index + 640], dtype=cv2.CV_8U)
        if tracker is None:
            tracker = Tracker(frame, (*center - radius, 2 * radius, 2 * radius), color_only=color_only)
        elif (state := tracker.update(frame)).lost:
            false_negative_count += not is_occluded
        elif is_occluded:
            false_positive_count += 1
        else:
            errors.append(np.linalg.norm(state.center - center))
    return np.sqrt(np.mean(np.square(errors or [np.inf]))), false_negative_count, false_positive_count


def _summarize_mode(runs_by_clip, recoveries, csrt_runs, images, color_only):
    runs = [run for clip_runs in runs_by_clip for run in clip_runs]
    ious = np.concatenate([run.ious for run in runs])
    is_lost = np.concatenate([run.is_lost for run in runs])
    confident_fraction, off_target_fraction = summarize_confidences(
        ious, np.concatenate([run.confidences for run in runs])
    )
    errors, false_negative_counts, false_positive_counts = np.transpose(
        [_track_fast_ball(image, seed, color_only) for seed, image in enumerate(images)]
    )
    seconds = sum(run.seconds for run in runs)
    csrt_seconds = sum(run.seconds for run in csrt_runs) * len(INITIAL_OFFSETS)
    return {
        "AUC": f"{np.mean([run.auc for run in runs]):.3f}",
        "AUC from the true first box": f"{np.mean([clip_runs[0].auc for clip_runs in runs_by_clip]):.3f}",
        "ms a frame": f"{1000 * seconds / len(ious):.2f}",
        "Speed against CSRT": f"{csrt_seconds / seconds:.1f}x",
        f"Clips that recover, hidden from frame {OCCLUSION_STARTS}": np.sum(recoveries, axis=0).tolist(),
        "Frames with no overlap reported lost": f"{is_lost[ious == 0].mean():.0%}",
        "Frames with IoU over 0.5 reported lost": f"{is_lost[ious > 0.5].mean():.1%}",
        "Frames that are confident": confident_fraction,
        "Confident frames with IoU under 0.1": off_target_fraction,
        "Fast ball: median RMS error, px": f"{np.median(errors):.2f}",
        f"Fast ball: runs of {len(images)} within 0.5 px": int((errors <= 0.5).sum()),
        "Fast ball: runs with a visible frame missed": int((false_negative_counts > 0).sum()),
        "Fast ball: runs with a position while hidden": int((false_positive_counts > 0).sum()),
    }


def main():
    parser = create_data_parser(__doc__)
    parser.add_argument("--csrt", metavar="PYTHON", help="a Python that has opencv-contrib-python-headless")
    options = parser.parse_args()
    # Both are keyed by `color_only`, and have one item per clip.
    runs = {False: [], True: []}
    recoveries = {False: [], True: []}
    csrt_runs = []

    def generate_clip_rows():
        for name, frames, true_boxes in read_box_clips(options.data):
            row = [name, f"{frames[0].shape[1]} x {frames[0].shape[0]}"]
            for color_only in runs:
                recoveries[color_only].append(
                    [
                        _recovers_from_occlusion(frames, true_boxes, start, color_only)
                        for start in OCCLUSION_STARTS
                    ]
                )
                clip_runs = [
                    _run_tracker(frames, true_boxes, np.array(offset), color_only)
                    for offset in INITIAL_OFFSETS
                ]
                runs[color_only].append(clip_runs)
                row.append(f"{np.mean([run.auc for run in clip_runs]):.2f}")
            if options.csrt:
                csrt_run = _run_csrt(options.csrt, frames, true_boxes)
                csrt_runs.append(csrt_run)
                speedup = csrt_run.seconds / np.mean([run.seconds for run in runs[False][-1]])
                row += [f"{csrt_run.auc:.2f}", f"{speedup:.1f}x"]
            yield row

    csrt_headers = ["CSRT", "Speed against CSRT"] if options.csrt else []
    print_table(["Clip", "Size", "AUC", "Colour only", *csrt_headers], generate_clip_rows())
    images = [read_image(path) for path in sorted((options.data / "regions").glob("*.jpg"))[1::2]]
    columns = [
        _summarize_mode(runs[color_only], recoveries[color_only], csrt_runs, images, color_only)
        for color_only in runs
    ]
    print_table(
        ["Measure", "All cues", "Colour only"],
        ([name, *(column[name] for column in columns)] for name in columns[0]),
    )
    if csrt_runs:
        print(f"\nCSRT's AUC: {np.mean([run.auc for run in csrt_runs]):.3f}")


if __name__ == "__main__":
    main()
