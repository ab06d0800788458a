"""The names and the splits of the samples in an exported dataset."""

import hashlib
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from segmentation.base.file_names import assign_unique_stems

Split = Literal["train", "val", "test"]

_SPLIT_PATTERN = re.compile(
    r"(?:(?:images?|instances)[-_ ])?(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)"
    r"(?:[-_ ]?(?:\d+|set|data|images?|imgs?|masks?|labels?))?",
    re.IGNORECASE,
)
# Leaves room for a frame number and a suffix within the usual limit of 255 bytes, at 4 bytes per character.
MAX_PREFIX_LENGTH = 40


def parse_split(directory_name: str) -> Split | None:
    """Return the split that a name such as "train2017" or "Validation" stands for, or None.

    Args:
        directory_name: One component of a path.
    """
    match = _SPLIT_PATTERN.fullmatch(directory_name)
    return None if match is None else "train" if match[1] else "val" if match[2] else "test"


def find_split(directory_names: Sequence[str]) -> Split | None:
    """Return the split of the outermost directory that is named after one, or None.

    Args:
        directory_names: The components of a relative directory path.
    """
    return next(filter(None, map(parse_split, directory_names)), None)


def assign_splits(split_keys: Iterable[str], validation_fraction: float) -> dict[str, Split]:
    """Assign each source file to a split. One in a train, val or test directory keeps that split.

    The others are ranked by the SHA-256 of their path, which is reproducible and stable as files are added.

    Args:
        split_keys: The `Sample.split_key` values. Duplicates count once.
        validation_fraction: The fraction of the ranked keys in "val", from 0 to 1. The count is rounded up,
            but at least one key stays in "train".
    """
    keys = set(split_keys)
    splits = {key: split for key in keys if (split := find_split(key.split("/")[:-1]))}
    ranked_keys = sorted(keys - splits.keys(), key=lambda key: hashlib.sha256(os.fsencode(key)).digest())
    validation_count = min(math.ceil(validation_fraction * len(ranked_keys) - 1e-9), len(ranked_keys) - 1)
    for rank, key in enumerate(ranked_keys):
        splits[key] = "val" if rank < validation_count else "train"
    return splits


def assign_sample_names(relative_paths: Iterable[str], *, keep_directories: bool) -> dict[str, str]:
    """Return a name without a suffix for each source file, unique even on a case-insensitive file system.

    Args:
        relative_paths: Relative to the root of the sources, with forward slashes.
        keep_directories: Whether a name includes the directories of its file, with forward slashes. If not,
            they become a prefix where files in different directories have equal stems.
    """
    paths = [PurePosixPath(relative_path) for relative_path in relative_paths]
    groups = defaultdict(list)
    for path in paths:
        groups[(str(path.parent) if keep_directories else path.stem).casefold()].append(path)
    if keep_directories:
        return {
            path.as_posix(): (path.parent / stem).as_posix()
            for group in groups.values()
            for path, stem in assign_unique_stems([Path(path) for path in group]).items()
        }
    prefixed_paths = {}
    for group in groups.values():
        needs_prefix = len({path.parent for path in group}) > 1
        for path in group:
            prefix = "".join(f"{part}_" for part in path.parent.parts) if needs_prefix else ""
            # The parent keeps the keys distinct where two prefixed names are equal.
            prefixed_paths[Path(path.parent, prefix[-MAX_PREFIX_LENGTH:] + path.name)] = str(path)
    return {prefixed_paths[path]: stem for path, stem in assign_unique_stems(list(prefixed_paths)).items()}
