"""Listing of the video files in a directory tree."""

import contextlib
import itertools
from pathlib import Path

from segmentation.base.errors import InputError
from segmentation.io.directory_listing import IMAGE_SUFFIXES, list_images, scan_image_tree
from tracking.video.suffixes import VIDEO_SUFFIXES

# A GIF file is listed as a photo.
LISTED_SUFFIXES = tuple(suffix for suffix in VIDEO_SUFFIXES if suffix not in IMAGE_SUFFIXES)
# `contains_only_videos` inspects this many directories, so that it returns at once for any tree.
INSPECTED_DIRECTORY_COUNT = 20


def list_videos(directory: Path, *, recursive: bool = True) -> list[Path]:
    """Return the video files of a directory in natural order, followed by those of each subdirectory.

    Args:
        directory: The root. See `scan_image_tree` for the entries that are skipped.
        recursive: Include the subdirectories.

    Raises:
        InputError: The directory cannot be read.
    """
    tree = scan_image_tree(directory, recursive=recursive, suffixes=LISTED_SUFFIXES)
    return [directory / prefix / name for prefix, names, _ in tree for name in names]


def is_image_sequence(directory: Path) -> bool:
    """Return whether a directory is one video, because it holds more images than videos.

    Args:
        directory: Its subdirectories are not inspected.
    """
    return len(list_images(directory)) > len(list_videos(directory, recursive=False))


def contains_only_videos(directory: Path) -> bool:
    """Return whether the first `INSPECTED_DIRECTORY_COUNT` directories of a tree hold videos and no photos.

    Args:
        directory: The root. An unreadable one gives False.
    """

    def contains_files(suffixes: tuple[str, ...]) -> bool:
        tree = itertools.islice(scan_image_tree(directory, suffixes=suffixes), INSPECTED_DIRECTORY_COUNT)
        return any(names for _, names, _ in tree)

    with contextlib.suppress(InputError):
        return contains_files(LISTED_SUFFIXES) and not contains_files(IMAGE_SUFFIXES)
    return False
