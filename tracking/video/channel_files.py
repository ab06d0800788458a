"""Grouping of the frame files that microscopes write once per channel, such as well_t003_ch1.tif."""

import re
from collections import Counter, defaultdict
from pathlib import Path

MAX_CHANNEL_COUNT = 16
# Tried in this order. The first group identifies the channel, and the rest of the name the time point.
CHANNEL_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<![a-z])(?:channel|chan|ch)[ _-]?(\d+)",
        r"(?<![a-z])c(\d+)",
        r"(?<![a-z])w(\d)(?!\d)[^_]*",  # MetaMorph appends the channel's name.
        r"(?<![a-z])(dapi|hoechst|e?[gyrcb]fp|fitc|tritc|cy[357]|m?cherry|txred|phase|dic|bf|brightfield"
        r"|trans|red|green|blue)(?![a-z])",
    )
]
# A last digit that counts through the same few values at every time point, as in img_003_1.tif.
UNNAMED_CHANNEL_PATTERN = re.compile(r"(?<=\d)[_-]([0-4])$")


def group_channel_files(paths: list[Path]) -> dict[str, list[Path]] | None:
    """Return the files of each time point in channel order, or None if the files are not per channel.

    Args:
        paths: The frame files, in natural sort order.

    Returns:
        The groups by the stem that their files share, in order. Time points that lack a channel are left out.
    """
    for pattern in *CHANNEL_PATTERNS, UNNAMED_CHANNEL_PATTERN:
        if groups := _group_by_pattern(paths, pattern):
            return groups
    return None


def _group_by_pattern(paths: list[Path], pattern: re.Pattern[str]) -> dict[str, list[Path]] | None:
    groups: defaultdict[str, dict[str, Path]] = defaultdict(dict)
    for path in paths:
        if match := pattern.search(path.stem):
            stem = (path.stem[: match.start()] + path.stem[match.end() :]).strip(" _-.")
            groups[stem][match[1].zfill(4) if match[1].isdigit() else match[1].casefold()] = path
    if not groups:
        return None
    (channels, frame_count), *_ = Counter(tuple(sorted(group)) for group in groups.values()).most_common(1)
    is_majority = 2 * frame_count * len(channels) > len(paths)
    if not (1 < len(channels) <= MAX_CHANNEL_COUNT and frame_count > 1 and is_majority):
        return None
    return {
        stem: [group[channel] for channel in channels]
        for stem, group in groups.items()
        if group.keys() >= set(channels)
    }
