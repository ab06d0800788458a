"""Export of one label map per frame, in the directory layout of the DAVIS dataset."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from segmentation.base.bands import Monitor
from segmentation.io.files import make_directory, write_bytes
from segmentation.io.image_writing import write_image
from segmentation.io.label_maps import write_labels
from segmentation.io.outputs import create_staging_directory
from segmentation.io.tables import write_table
from tracking.export.sequences import TARGETS_DIRECTORY, choose_sequence_name, publish_sequence
from tracking.project.project import Project
from tracking.project.track import Track, build_label_map
from tracking.video.base import Video

RESOLUTION_DIRECTORY_NAME = "Full-Resolution"
SEQUENCE_LIST_PATH = "ImageSets/2017/val.txt"


def list_davis_paths(output_directory: Path, name: str) -> list[Path]:
    """Return the label map directory, the target table and the frame directory of a sequence.

    An export replaces only these paths, so several videos can be sequences of one dataset.

    Args:
        output_directory: Root of the dataset.
        name: The name of the sequence.
    """
    return [
        output_directory / "Annotations" / RESOLUTION_DIRECTORY_NAME / name,
        output_directory / TARGETS_DIRECTORY / f"{name}.csv",
        output_directory / "JPEGImages" / RESOLUTION_DIRECTORY_NAME / name,
    ]


def write_davis(
    output_directory: Path, video: Video, project: Project, monitor: Monitor, *, with_frames: bool
) -> None:
    """Write `project.frames` as one sequence, and add it to the dataset's sequence list.

    Args:
        output_directory: Root of the dataset.
        video: Supplies the frames and their names.
        project: Tracks without masks are omitted.
        monitor: Receives progress, and can cancel the export.
        with_frames: Also write the frames as JPEG files.
    """
    frame_range = project.frames
    tracks = [track for track in project.tracks if track.has_masks_in(frame_range)]
    name = choose_sequence_name(output_directory, video)
    frame_names = video.frame_names
    frames = video.frames(frame_range)
    with create_staging_directory(output_directory) as staging_directory, contextlib.closing(frames):
        label_directory, table_path, frame_directory = paths = list_davis_paths(staging_directory, name)
        list_path = staging_directory / SEQUENCE_LIST_PATH
        for directory in (
            label_directory,
            table_path.parent,
            list_path.parent,
            *[frame_directory] * with_frames,
        ):
            make_directory(directory)
        for written_count, frame_index in enumerate(frame_range):
            monitor.report_progress(written_count / len(frame_range))
            label_map = build_label_map(tracks, frame_index, video.shape)
            write_labels(label_directory / f"{frame_names[frame_index]}.png", label_map, palette=True)
            if with_frames:
                write_image(frame_directory / f"{frame_names[frame_index]}.jpg", next(frames))
        _write_target_table(table_path, tracks)
        previous_path = output_directory / SEQUENCE_LIST_PATH
        lines = previous_path.read_bytes().splitlines() if previous_path.exists() else []
        write_bytes(list_path, b"".join(line + b"\n" for line in dict.fromkeys([*lines, bytes(Path(name))])))
        publish_sequence(staging_directory, output_directory, name, video, [list_path, *paths])


def _write_target_table(path: Path, tracks: Sequence[Track]) -> None:
    columns = {
        "value": np.array([track.id for track in tracks]),
        "target": np.array([track.label.name for track in tracks], object),
    }
    class_names = [track.object_class.name if track.object_class else "" for track in tracks]
    if any(class_names):
        columns["class"] = np.array(class_names, object)
    write_table(path, columns)
