"""The cost of saving five masked targets over 20,000 frames, against rewriting the whole file."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.support.common import print_table
from segmentation.geometry.mask_patch import Box
from segmentation.geometry.packed_mask import PackedMask
from tracking.project.identity import swap_tracks
from tracking.project.project import Project, VideoFingerprint
from tracking.project.store import TrackStore
from tracking.project.track import FrameResult, TrackStatus

TARGET_COUNT = 5
FRAME_COUNT = 20_000
# The compressed size of a detailed mask in 1080p video. Saving never decompresses it.
MASK_BYTES = 2560
# The frames that a mask tracker adds between two saves.
FRAMES_PER_SAVE = 15
SAVE_COUNT = 200


def add_results(project: Project, frame_range: range, target_count: int = TARGET_COUNT) -> Project:
    """Return `project` with new results in `frame_range` for its first `target_count` tracks."""
    random = np.random.default_rng(frame_range.stop)
    return project.with_results(
        {
            track.id: FrameResult(
                index,
                TrackStatus.TRACKED,
                (random.random(), 0, 400, 400),
                0.9,
                PackedMask(Box(0, 0, 400, 400), random.bytes(MASK_BYTES)),
            )
            for track in project.tracks[:target_count]
        }
        for index in frame_range
    )


def measure_operations(video_path: Path) -> Iterator[tuple[str, float, float]]:
    """Yield the name, the bytes written and the CPU seconds of each operation."""
    fingerprint = VideoFingerprint(1920, 1080, FRAME_COUNT, "")
    project = Project.create_empty(fingerprint)
    for _ in range(TARGET_COUNT):
        project = project.with_track(project.create_track(wants_masks=True))
    first_index = FRAME_COUNT - SAVE_COUNT * FRAMES_PER_SAVE
    project = add_results(project, range(first_index))
    with contextlib.closing(TrackStore(video_path.parent)) as store:
        path = store.file_store.get_path(store.get_file_name(video_path))

        def measure_save(edited: Project) -> tuple[float, float]:
            old_status = path.stat() if path.exists() else None
            start = time.process_time()
            store.save_project(video_path, edited)
            assert store.autosave.flush()
            seconds = time.process_time() - start
            is_appended = old_status is not None and old_status.st_ino == path.stat().st_ino
            return path.stat().st_size - (old_status.st_size if is_appended else 0), seconds

        measure_save(project)
        costs = []
        for start_index in range(first_index, FRAME_COUNT, FRAMES_PER_SAVE):
            project = add_results(project, range(start_index, start_index + FRAMES_PER_SAVE))
            costs.append(measure_save(project))
        yield f"While tracking, {FRAMES_PER_SAVE} frames (mean of {SAVE_COUNT})", *np.mean(costs, axis=0)
        project = add_results(project, range(100, 101), target_count=1)
        yield "Correct one mask", *measure_save(project)
        project = replace(project, frames=range(5, FRAME_COUNT))
        yield "Set the range", *measure_save(project)
        project = swap_tracks(project, *project.tracks[:2], FRAME_COUNT // 2)
        yield "Swap two targets over 10,000 frames", *measure_save(project)
        start = time.process_time()
        store.read_project(video_path)
        yield "Open", 0, time.process_time() - start
        path.unlink()
        yield "Rewrite the whole file (peer)", *measure_save(project)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        rows = list(measure_operations(Path(directory) / "video.mp4"))
    peer_seconds = rows[-1][2]
    print_table(
        ["Operation", "Written (kB)", "CPU (ms)", "CPU / peer"],
        (
            (name, f"{size / 1000:,.1f}", f"{1000 * seconds:,.1f}", f"{seconds / peer_seconds:.3f}")
            for name, size, seconds in rows
        ),
    )


if __name__ == "__main__":
    main()
