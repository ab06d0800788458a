"""Listing of the image files in a directory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from segmentation.base.errors import InputError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"),
    *(".bmp", ".gif", ".ppm", ".pgm", ".jp2", ".jxl"),
)
# A subdirectory with one of these files is the output of an export or of a batch, not a part of the input.
OUTPUT_MARKER_FILES = frozenset({"modeseek-export.json", "modeseek-segment.jsonl"})
# Saved work, and the thumbnails and deleted files that archivers, file servers and Windows keep.
SKIPPED_DIRECTORIES = frozenset(
    {"modeseek-labels", "modeseek-tracks", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
)
# Bounds the time spent on a tree that was opened by mistake, such as a whole disk.
MAX_TREE_ENTRY_COUNT = 2_000_000
_DIGITS = re.compile(r"\d+")


def list_images(directory: Path, *, require_nonempty: bool = False) -> list[Path]:
    """Return the image files of a directory in natural sort order (2.jpg before 10.jpg).

    Args:
        directory: The directory to list. Subdirectories and hidden files are skipped.
        require_nonempty: Raise `InputError` if there is no image.

    Raises:
        InputError: The directory cannot be read, or is required to contain images and does not.
    """
    _, image_names, _ = next(scan_image_tree(directory, recursive=False))
    if require_nonempty and not image_names:
        raise InputError(f"{directory}: this folder contains no photos")
    return [directory / name for name in image_names]


def scan_image_tree(
    root: Path, *, recursive: bool = True, suffixes: tuple[str, ...] = IMAGE_SUFFIXES
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Walk a directory tree depth first, in natural sort order.

    Hidden entries, `SKIPPED_DIRECTORIES`, ModeSeek's own outputs and unreadable subdirectories are skipped.
    A symbolic link is followed unless it leads into, or above, a tree that is walked anyway.

    Args:
        root: The top directory.
        recursive: False yields `root` only.
        suffixes: The lower-case suffixes of the files that count as images.

    Yields:
        For each directory: its path relative to `root` with a trailing slash ("" for `root`), the sorted
        names of its images, and the names of all its subdirectories.

    Raises:
        InputError: `root` cannot be read, or the tree has more than `MAX_TREE_ENTRY_COUNT` entries.
    """
    pending_prefixes = [""]
    walked_trees = [root.resolve()]
    entry_count = 0
    while pending_prefixes:
        prefix = pending_prefixes.pop()
        try:
            with os.scandir(f"{root}/{prefix}") as iterator:
                entries = [entry for entry in iterator if not entry.name.startswith(".")]
        except OSError as error:
            if prefix:
                continue
            raise InputError(f"{root}: {error.strerror}") from error
        entry_count += len(entries)
        if entry_count > MAX_TREE_ENTRY_COUNT:
            raise InputError(
                f"{root}: this folder contains more than {MAX_TREE_ENTRY_COUNT:,} files; open a subfolder"
            )
        directories = {entry.name: entry for entry in entries if _is_directory(entry)}
        file_names = [entry.name for entry in entries if entry.name not in directories]
        if prefix and not OUTPUT_MARKER_FILES.isdisjoint(file_names) and "modeseek-labels" not in directories:
            continue
        image_names = [name for name in file_names if name.lower().endswith(suffixes)]
        yield prefix, sorted(image_names, key=_get_natural_sort_key), list(directories)
        if not recursive:
            return
        for name in sorted(directories.keys() - SKIPPED_DIRECTORIES, key=_get_natural_sort_key, reverse=True):
            if directories[name].is_symlink():
                target = Path(directories[name].path).resolve()
                if any(target.is_relative_to(tree) or tree.is_relative_to(target) for tree in walked_trees):
                    continue
                walked_trees.append(target)
            pending_prefixes.append(f"{prefix}{name}/")


def _is_directory(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A symbolic link that is circular, or whose target cannot be accessed.
        return False


def _get_natural_sort_key(name: str) -> tuple[str, str]:
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name.casefold()), name
