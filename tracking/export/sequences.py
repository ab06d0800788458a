"""The names of the videos in an output directory that holds several, one export at a time."""

import contextlib
import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

from segmentation.io.files import make_directory, write_bytes
from segmentation.io.outputs import publish_staged_paths
from tracking.project.project import compute_video_digest
from tracking.video.base import Video

# Holds NAME.json for each sequence, which identifies its video without revealing its path.
SOURCES_DIRECTORY = ".modeseek-sources"
TARGETS_DIRECTORY = "Targets"


def get_video_stem(video_path: Path) -> str:
    """Return the name of a video without its suffix.

    Args:
        video_path: A video file or a directory of frames.
    """
    return video_path.resolve().name if video_path.is_dir() else video_path.stem


def choose_sequence_name(output_directory: Path, video: Video) -> str:
    """Return the video's stem, with its parent's name and a number if another video has taken that.

    Args:
        output_directory: The root of the dataset. It need not exist.
        video: It gets the same name again if it has the same path or the same content.
    """
    stem = get_video_stem(video.path)
    long_name = f"{video.path.resolve().parent.name}_{stem}"
    names = itertools.chain([stem, long_name], (f"{long_name}_{number}" for number in itertools.count(2)))
    digests = _compute_digests(video)

    def is_available(name: str) -> bool:
        previous_digests = _read_source(output_directory, name).get("digests", digests)
        return not set(digests).isdisjoint(previous_digests)

    return next(filter(is_available, names))


def list_stale_frames(output_directory: Path, name: str, frame_directory: Path, video: Video) -> list[Path]:
    """Return `frame_directory` if a previous export of a sequence wrote it, or else nothing.

    Args:
        output_directory: The root of the dataset.
        name: The result of `choose_sequence_name`.
        frame_directory: Where the format keeps the frames of the sequence.
        video: If this is `frame_directory` itself, its frames are not stale.
    """
    # A DAVIS export of release 0.2 has a table of targets, but no record of its source.
    has_target_table = (output_directory / TARGETS_DIRECTORY / f"{name}.csv").exists()
    frame_directories = _read_source(output_directory, name).get("frames")
    relative_path = frame_directory.relative_to(output_directory).as_posix()
    was_written = has_target_table if frame_directories is None else relative_path in frame_directories
    is_stale = was_written and frame_directory.exists() and frame_directory.resolve() != video.path.resolve()
    return [frame_directory] if is_stale else []


def publish_sequence(
    staging_directory: Path, output_directory: Path, name: str, video: Video, paths: Sequence[Path]
) -> None:
    """Replace one sequence of a dataset, and delete its previous frames if there are no new ones.

    Args:
        staging_directory: A result of `create_staging_directory`.
        output_directory: The root of the dataset.
        name: The result of `choose_sequence_name`.
        video: The source.
        paths: Files and directories in `staging_directory`. The last, for the frames, need not exist.
    """
    *relative_paths, frame_path = (path.relative_to(staging_directory) for path in paths)
    has_frames = paths[-1].exists()
    source_path = make_directory(staging_directory / SOURCES_DIRECTORY) / f"{name}.json"
    source = {"digests": _compute_digests(video), "frames": [frame_path.as_posix()] * has_frames}
    write_bytes(source_path, json.dumps(source).encode())
    relative_paths += [source_path.relative_to(staging_directory), *[frame_path] * has_frames]
    stale_paths = list_stale_frames(output_directory, name, output_directory / frame_path, video)
    publish_staged_paths(staging_directory, output_directory, relative_paths, stale_files=stale_paths)


def _read_source(output_directory: Path, name: str) -> dict[str, list[str]]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((output_directory / SOURCES_DIRECTORY / f"{name}.json").read_bytes()))
    return {}


def _compute_digests(video: Video) -> list[str]:
    return [compute_video_digest(video.source_paths), hashlib.sha256(bytes(video.path.resolve())).hexdigest()]
