"""The neural mask tracker on DAVIS 2016 clips: IoU, confidence, speed against stock SAM 2.1, and memory."""

import resource
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.support.common import create_data_parser, print_table
from benchmarks.support.mask_clips import score_frame
from benchmarks.support.sam_peer import SamPeer
from segmentation import read_labels
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.network.model_file import find_verified_model
from tracking import open_video
from tracking.mask_tracker.neural.memory_attention import MAX_POINTER_COUNT
from tracking.pipeline import track_targets
from tracking.project.boxes import box_to_rectangle
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD, FrameResult, Track

PEER_FRAME_COUNT = 2
WRONG_MASK_IOU = 0.5


class ClipResult(NamedTuple):
    """The IoU and confidence of every frame but the first, and the times of the whole run."""

    ious: np.ndarray
    confidences: np.ndarray
    wall_seconds: float
    cpu_seconds: float


def _read_mask(directory: Path, index: int) -> np.ndarray:
    return read_labels(sorted(directory.glob("masks/*"))[index]) > 0


def _track_clip(directory: Path, frame_count: int | None = None) -> ClipResult:
    """Track as the window and the command do. The times include decoding and the box tracker."""
    patch = MaskPatch.from_mask(_read_mask(directory, 0))
    with open_video(directory / "video.mp4") as video:
        frame_range, bounds = range(len(video))[:frame_count], Box.from_shape(video.shape)
        track = Track.create_empty(1, len(video), wants_masks=True)
        track = track.with_results([FrameResult.create_manual(0, box_to_rectangle(patch.box), patch)])
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        steps = track_targets(video, [track], frame_range, backend="neural")
        results = [result for step in steps for result in step.results.values()]
        times = time.perf_counter() - wall_start, time.process_time() - cpu_start
    track = track.with_results(results)
    ious = [
        score_frame((track.get_mask(index) or EMPTY_PATCH).to_mask(bounds), _read_mask(directory, index))
        for index in frame_range[1:]
    ]
    return ClipResult(np.array(ious), track.confidences[frame_range[1:]], *times)


def _time_peer(interpreter: Path, directory: Path) -> np.ndarray:
    """Return stock SAM 2.1's wall and CPU seconds per frame. They do not depend on the frames' content."""
    with (
        SamPeer(interpreter, find_verified_model(), video=True) as peer,
        open_video(directory / "video.mp4") as video,
    ):
        peer.call_method("start_track", video[0], _read_mask(directory, 0))
        peer.call_method("repeat_prompt", MAX_POINTER_COUNT - 1)
        times = [
            peer.call_method("track_frame", MAX_POINTER_COUNT + index, video[1 + index])[1:]
            for index in range(PEER_FRAME_COUNT)
        ]
    return np.mean(times, axis=0)


def _format_row(name: str, results: list[ClipResult]) -> list[str]:
    confidences = np.concatenate([result.confidences for result in results])
    return [
        name,
        f"{np.mean([result.ious.mean() for result in results]):.3f}",
        f"{np.mean(confidences < LOW_CONFIDENCE_THRESHOLD):.0%}",
        f"{len(confidences) / sum(result.wall_seconds for result in results):.1f}",
        f"{1000 * sum(result.cpu_seconds for result in results) / len(confidences):.0f}",
    ]


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--peer", type=Path, help="a Python interpreter that has torch and transformers")
    parser.add_argument("--clips", nargs="+", help="the names of the clips; the default is all")
    arguments = parser.parse_args()
    root = arguments.data / "video-masks"
    directories = [root / name for name in arguments.clips] if arguments.clips else sorted(root.iterdir())
    _track_clip(directories[0], 3)  # Load the graphs and the kernels before timing.
    results = {directory.name: _track_clip(directory) for directory in directories}
    print_table(
        ["Clip", "Mean IoU", "Flagged frames", "Frames a second", "CPU ms a frame"],
        [
            *(_format_row(name, [result]) for name, result in results.items()),
            _format_row("All", [*results.values()]),
        ],
    )
    ious, confidences, wall_seconds, cpu_seconds = map(np.hstack, zip(*results.values(), strict=True))
    is_flagged, is_wrong = confidences < LOW_CONFIDENCE_THRESHOLD, ious < WRONG_MASK_IOU
    print(f"\nFlagged: {(is_flagged & is_wrong).sum()} of {is_wrong.sum()} frames under IoU {WRONG_MASK_IOU}")
    for label, selection in ("flagged", is_flagged), ("other", ~is_flagged):
        if selection.any():
            print(f"Mean IoU of the {selection.sum()} {label} frames: {ious[selection].mean():.3f}")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")
    if arguments.peer:
        peer_times = _time_peer(arguments.peer, directories[0])
        ratios = peer_times * len(ious) / (wall_seconds.sum(), cpu_seconds.sum())
        for label, seconds, ratio in zip(("wall", "CPU"), peer_times, ratios, strict=True):
            print(f"Stock SAM 2.1, {label} time: {seconds:.1f} s a frame, {ratio:.0f}x ours")


if __name__ == "__main__":
    main()
