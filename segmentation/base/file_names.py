"""Names of output files that derive from input files."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

# Tried in order, from the shortest to the most specific.
_STEM_FORMATS: list[Callable[[Path], str]] = [
    lambda path: path.stem,
    lambda path: f"{path.stem}_{path.suffix[1:]}",
    lambda path: f"{path.absolute().parent.name}_{path.stem}_{path.suffix[1:]}",
]


def assign_unique_stems(paths: Sequence[Path]) -> dict[Path, str]:
    """Return a file stem for each path that is unique even on a case-insensitive file system.

    Args:
        paths: Source files.
    """
    stems: dict[Path, str] = {}
    used_stems: set[str] = set()
    for format_stem in _STEM_FORMATS:
        candidates = {path: format_stem(path) for path in paths if path not in stems}
        counts = Counter(stem.casefold() for stem in candidates.values())
        stems |= {
            path: stem
            for path, stem in candidates.items()
            if counts[stem.casefold()] == 1 and stem.casefold() not in used_stems
        }
        used_stems = {stem.casefold() for stem in stems.values()}
    counters: Counter[str] = Counter()
    for path in (path for path in paths if path not in stems):
        stem = path.stem
        while stem.casefold() in used_stems:
            counters[path.stem] += 1
            stem = f"{path.stem}_{counters[path.stem] + 1}"
        stems[path] = stem
        used_stems.add(stem.casefold())
    return stems
