"""Joint tracking of look-alikes: identities, flagged errors, and speed relative to independent trackers."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.support.common import create_data_parser, print_table
from benchmarks.support.crowd_scenes import BACKGROUND_NAMES, CrowdScene
from benchmarks.support.tracking_runs import (
    CrowdClip,
    JointRun,
    count_flagged_errors,
    read_crowd_clips,
    run_joint_tracker,
)
from tracking import State
from tracking.box_tracker.appearance_tracker import AppearanceTracker
from tracking.project.track import LOW_CONFIDENCE_THRESHOLD


def _list_scene_clips(seed: int) -> list[CrowdClip]:
    scenes = {f"ellipses on {name}": {"background": name} for name in BACKGROUND_NAMES} | {
        "ellipses, erratic": {"motion": "erratic"},
        "ellipses on a panning photo": {"background": "coffee", "pan_speed": 2.0},
        "discs": {"axes": (22, 22)},
        "photo patches": {"axes": (32, 32), "background": "brick", "is_textured": True, "body_count": 4},
    }
    return [
        CrowdClip.from_scene(name, CrowdScene(seed + index, **options))
        for index, (name, options) in enumerate(scenes.items())
    ]


def _run_independent_trackers(clip: CrowdClip) -> JointRun:
    """Run one appearance tracker per target, with no knowledge of the others."""
    frames = clip.read_frames()
    first_frame = next(frames)
    rows = [[State(tuple(box), 1.0) for box in clip.boxes.tolist()]]
    trackers = [AppearanceTracker(first_frame, state, color_only=False) for state in rows[0]]
    frame_seconds = []
    for frame in frames:
        start_time = time.thread_time()
        for tracker in trackers:
            tracker.predict_pose(1.0)
        rows.append([tracker.update_state(frame, []) for tracker in trackers])
        frame_seconds.append(time.thread_time() - start_time)
    return JointRun.from_states(rows, {}, frame_seconds)


def _compute_correct_fraction(clip: CrowdClip, run: JointRun) -> float:
    is_known, is_wrong = clip.find_errors(run)
    return 1 - is_wrong.sum() / is_known.sum()


def _generate_rows(clips: list[CrowdClip], with_peers: bool) -> Iterator[list[str]]:
    for clip in clips:
        run = run_joint_tracker(clip.read_frames(), clip.boxes)
        starts = clip.find_error_starts(run)
        row = [
            clip.name,
            f"{_compute_correct_fraction(clip, run):.3f}",
            f"{count_flagged_errors(starts, run.confidences)} of {len(starts)}",
            f"{np.mean(run.confidences < LOW_CONFIDENCE_THRESHOLD):.0%}",
            f"{1000 * run.frame_seconds.mean():.1f}",
        ]
        if with_peers:
            peer_run = _run_independent_trackers(clip)
            single_clips = [clip.select_targets([index]) for index in range(len(clip.boxes))]
            single_fractions = [
                _compute_correct_fraction(
                    single_clip, run_joint_tracker(single_clip.read_frames(), single_clip.boxes)
                )
                for single_clip in single_clips
            ]
            row += [
                f"{np.mean(single_fractions):.3f}",
                f"{_compute_correct_fraction(clip, peer_run):.3f}",
                f"{run.frame_seconds.sum() / peer_run.frame_seconds.sum():.2f}",
            ]
        yield row


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--seed", type=int, default=2000, help="the first seed of the generated clips")
    parser.add_argument("--only", choices=["recorded", "generated"], help="print one of the two tables")
    options = parser.parse_args()
    warm_up = CrowdClip.from_scene("", CrowdScene(0, frame_count=40))
    run_joint_tracker(warm_up.read_frames(), warm_up.boxes)
    _run_independent_trackers(warm_up.select_targets([0]))
    headers = ["Clip", "Positions correct", "Errors flagged", "Positions flagged", "ms a frame"]
    if options.only != "generated":
        peer_headers = ["Correct, each marked alone", "Correct, independent trackers", "Time against those"]
        print_table(headers + peer_headers, _generate_rows(read_crowd_clips(options.data), with_peers=True))
    if options.only != "recorded":
        print_table(headers, _generate_rows(_list_scene_clips(options.seed), with_peers=False))


if __name__ == "__main__":
    main()
