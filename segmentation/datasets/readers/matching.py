"""Matching of label entries to images, by file name and directories."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from segmentation.annotations.image_collection import ImageCollection
from segmentation.datasets.layout import Split, find_split, parse_split
from segmentation.datasets.readers.entries import LabelEntry

_MASK_WORDS = (
    r"cp_masks|gtFine_labelIds|gtFine_instanceIds|masks?|labels?|segmentations?|segs?|gt|ground_?truth|"
    r"annotations?|instances?|classes|manual1|L"
)
_IMAGE_WORDS = r"images?|imgs?|photos?|leftImg8bit|rgb|sat"
_MASK_AFFIX = re.compile(rf"[-_. ](?:{_MASK_WORDS})$|^(?:mask|label|seg|gt)[-_. ]?(?=[-_. \d])[-_. ]?", re.I)
_IMAGE_AFFIX = re.compile(rf"[-_. ](?:{_IMAGE_WORDS})$|^(?:image|img)[-_. ]?(?=[-_. \d])[-_. ]?", re.I)
MASK_DIRECTORY = re.compile(rf"(?:\w+[-_ ])?(?:{_MASK_WORDS}|maps?|gtFine)|Segmentation\w+", re.IGNORECASE)
IMAGE_DIRECTORY = re.compile(rf"(?:{_IMAGE_WORDS}|JPEGImages)", re.IGNORECASE)
# More directories than this are never needed to tell two images apart.
MAX_DEPTH = 12

ImagePage = tuple[str, int]
"""The relative path of an image, and a page index from 0."""


@dataclass(frozen=True)
class _MatchKeys:
    names: tuple[str, ...]
    """One key for each way of comparing names, from the strictest to the loosest."""
    directories: tuple[str, ...]
    """The distinctive directories above the file."""
    own_depth: int
    """How many of `directories` are below the root."""
    split: Split | None


def remove_mask_affix(stem: str) -> str:
    """Return a stem without a suffix or prefix such as "_mask" or "_cp_masks".

    Args:
        stem: A file name without its extension.
    """
    return _MASK_AFFIX.sub("", stem, count=1)


def match_entries(
    images: ImageCollection, entries: Sequence[LabelEntry], exported_sources: Mapping[str, str]
) -> tuple[dict[ImagePage, LabelEntry], dict[str, str]]:
    """Pair images and entries. Longer common directory paths win, and then more similar names.

    Args:
        images: The candidates.
        entries: The labels of one source.
        exported_sources: `ExportManifest.samples` if ModeSeek exported the source, or else empty.

    Returns:
        The entry of each matched page, and the reason for each image whose match is ambiguous.
    """
    matches = _match_exported_entries(images, entries, exported_sources)
    root_parts = images.root.absolute().parts
    matched_entries = set(matches.values())
    matched_paths = {relative_path for relative_path, _ in matches}
    image_keys = {
        relative_path: _create_image_keys(root_parts, PurePosixPath(relative_path))
        for relative_path in images.relative_paths
        if relative_path not in matched_paths
    }
    entry_keys = {entry: _create_entry_keys(entry) for entry in entries if entry not in matched_entries}
    ambiguities: dict[str, str] = {}
    is_mirrored = False
    max_depth = min(max((len(keys.directories) for keys in entry_keys.values()), default=0), MAX_DEPTH)
    for depth in range(max_depth, -1, -1):
        for tier in range(6):
            groups: dict[object, tuple[list[str], list[LabelEntry]]] = defaultdict(lambda: ([], []))
            for entry, keys in entry_keys.items():
                groups[keys.names[tier], keys.directories[::-1][:depth]][1].append(entry)
            for relative_path, keys in image_keys.items():
                if group := groups.get((keys.names[tier], keys.directories[::-1][:depth])):
                    group[0].append(relative_path)
            for paths, candidates in groups.values():
                if paths and depth == 0 and not exported_sources:
                    first_keys = image_keys[paths[0]]
                    candidates = [
                        entry
                        for entry in candidates
                        if len(paths) > 1 or not _is_elsewhere(first_keys, entry_keys[entry], is_mirrored)
                    ]
                if not (paths and candidates):
                    continue
                if len(paths) == len(candidates) == 1:
                    matches[paths[0], 0] = candidates[0]
                    is_mirrored |= bool(
                        depth and image_keys[paths[0]].own_depth and entry_keys[candidates[0]].own_depth
                    )
                else:
                    ambiguities |= dict.fromkeys(paths, _describe_ambiguity(paths, candidates))
                for relative_path in paths:
                    del image_keys[relative_path]
                for entry in candidates:
                    del entry_keys[entry]
    return matches, ambiguities


def _match_exported_entries(
    images: ImageCollection, entries: Sequence[LabelEntry], exported_sources: Mapping[str, str]
) -> dict[ImagePage, LabelEntry]:
    relative_paths = set(images.relative_paths)
    matches = {}
    for entry in entries if exported_sources else ():
        parts = PurePosixPath(entry.name).with_suffix("").parts
        names = ("/".join(parts[index:]) for index in range(len(parts)))
        name = next((name for name in names if name in exported_sources), "")
        if (relative_path := exported_sources.get(name)) in relative_paths:
            page_suffix = re.search(r"\.page(\d+)$", name)
            is_page = page_suffix and not PurePosixPath(relative_path).stem.endswith(page_suffix[0])
            matches[relative_path, int(page_suffix[1]) - 1 if page_suffix and is_page else 0] = entry
    return matches


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _normalize_directories(parts: Sequence[str]) -> tuple[str, ...]:
    """Drop names such as "images" and "masks", and unify those of the splits."""
    return tuple(
        parse_split(part) or _normalize_text(part)
        for part in parts
        if parse_split(part) or not (MASK_DIRECTORY.fullmatch(part) or IMAGE_DIRECTORY.fullmatch(part))
    )


def _create_image_keys(root_parts: Sequence[str], path: PurePosixPath) -> _MatchKeys:
    name, stem = _normalize_text(path.name), _normalize_text(path.stem)
    names = path.name, name, f"{stem}_{path.suffix[1:].casefold()}", stem, stem, _IMAGE_AFFIX.sub("", stem)
    own_directories = _normalize_directories(path.parent.parts)
    root_directories = _normalize_directories(root_parts[-3:])
    split = find_split(own_directories) or find_split(root_directories[-1:])
    return _MatchKeys(names, root_directories + own_directories, len(own_directories), split)


def _create_entry_keys(entry: LabelEntry) -> _MatchKeys:
    path = PurePosixPath(entry.name)
    stem = _normalize_text(path.stem)
    base_stem = remove_mask_affix(stem)
    own_directories = _normalize_directories(path.parent.parts)
    directories = own_directories or _normalize_directories(entry.context[-3:])
    names = path.name, stem, stem, stem, base_stem, base_stem
    return _MatchKeys(names, directories, len(own_directories), find_split(own_directories))


def _is_elsewhere(image: _MatchKeys, entry: _MatchKeys, is_mirrored: bool) -> bool:
    """Return whether an entry with a matching name belongs to an image in another directory."""
    if image.split and entry.split:
        return image.split != entry.split
    return is_mirrored and bool(entry.own_depth)


def _describe_ambiguity(paths: Sequence[str], entries: Sequence[LabelEntry]) -> str:
    if len(entries) > 1:
        return f"both {entries[0].name} and {entries[1].name} match the photo {paths[0]}"
    return f"{entries[0].name} matches both {paths[0]} and {paths[1]}"
