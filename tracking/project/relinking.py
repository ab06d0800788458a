"""Search for the saved tracks of a video that was renamed or moved."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from segmentation.base.errors import InputError
from segmentation.io.files import open_input
from tracking.project.project import Project, compute_video_digest
from tracking.project.snapshot import read_metadata

# The search covers this many levels of parents, and this many subdirectories and siblings each.
PARENT_LEVEL_COUNT = 3
MAX_NEIGHBOR_COUNT = 1000


def list_nearby_directories(directory: Path) -> Iterator[Path]:
    """Yield the directories from which a video may have been moved: parents, subdirectories and siblings.

    Args:
        directory: The directory that contains the video.
    """
    yield from directory.absolute().parents[:PARENT_LEVEL_COUNT]
    for parent in directory, directory.absolute().parent:
        with contextlib.suppress(OSError):
            yield from itertools.islice(parent.glob("*/"), MAX_NEIGHBOR_COUNT)


def read_saved_digest(project_path: Path) -> str | None:
    """Return the `sha256` of the video of a project file, or None if the file is unreadable.

    Args:
        project_path: A project file of any version.
    """
    # The last record states the digest, and can be read without the rest.
    with contextlib.suppress(InputError), open_input(project_path) as stream, np.load(stream) as arrays:
        return str(read_metadata(arrays)["video"]["sha256"])
    # After an interrupted append, the last record is not at the end of the file.
    with contextlib.suppress(InputError), open_input(project_path) as stream:
        return Project.decode(stream.read()).video.sha256
    return None


def find_detached_record(
    record_paths: Iterable[tuple[str, Path]], directory: Path, digest: str
) -> str | None:
    """Return the name of a record of a video that is no longer under the record's name, or None.

    A copy of a video therefore does not take the tracks of the original.

    Args:
        record_paths: The name and the path of each project file of `directory`.
        directory: The directory of the videos.
        digest: `VideoFingerprint.sha256` of the video.
    """
    for name, path in record_paths:
        video_path = directory / name.removesuffix(path.suffix)
        if not video_path.is_dir() and read_saved_digest(path) == digest:
            with contextlib.suppress(InputError):
                if compute_video_digest([video_path]) == digest:
                    continue
            return name
    return None
