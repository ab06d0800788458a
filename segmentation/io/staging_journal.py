"""The journal that makes a sequence of renames reversible.

This file is also run as a script, in a watchdog process that cleans up if its parent is killed. It therefore
imports only the standard library.
"""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

JOURNAL_FILE = ".renames.json"


def apply_renames(staging_directory: Path, renames: Sequence[tuple[Path, Path]]) -> None:
    """Rename files and directories. If this is interrupted, `discard_staging_directory` reverts it.

    Args:
        staging_directory: Receives the journal. Its parent is the output directory.
        renames: Source and destination paths in the output directory, in order. No destination may exist
            when its turn comes.
    """
    output_directory = staging_directory.parent
    entries = [[path.relative_to(output_directory).as_posix() for path in rename] for rename in renames]
    journal_path = staging_directory / JOURNAL_FILE
    with journal_path.open("w", encoding="ascii") as stream:
        json.dump(entries, stream)
        stream.flush()
        os.fsync(stream.fileno())
    for source, destination in renames:
        # On a case-insensitive file system, a previous rename can have moved the source under another name.
        if os.path.lexists(source):
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
    journal_path.unlink()
    for directory in {source.parent for source, _ in renames if not source.is_relative_to(staging_directory)}:
        _remove_empty_directories(directory, output_directory)


def discard_staging_directory(staging_directory: Path) -> None:
    """Revert an unfinished `apply_renames`, and delete the staging directory.

    Args:
        staging_directory: It need not exist. No other process may be using it.

    Raises:
        OSError: A rename could not be reverted. The staging directory is then kept for another attempt.
    """
    output_directory = staging_directory.parent.resolve()
    try:
        entries = json.loads((staging_directory / JOURNAL_FILE).read_bytes())
    except (FileNotFoundError, ValueError):  # Renaming starts only after the journal is complete.
        entries = []
    for names in reversed(entries):
        source, destination = paths = [output_directory / name for name in names]
        is_inside = all(path.parent.resolve().is_relative_to(output_directory) for path in paths)
        if is_inside and os.path.lexists(destination) and not os.path.lexists(source):
            source.parent.mkdir(parents=True, exist_ok=True)
            destination.replace(source)
            _remove_empty_directories(destination.parent, output_directory)
    # The journal is deleted first: without the staged files, it would revert the previous output as well.
    (staging_directory / JOURNAL_FILE).unlink(missing_ok=True)
    shutil.rmtree(staging_directory, ignore_errors=True)


def _remove_empty_directories(directory: Path, root: Path) -> None:
    """Remove `directory` and its ancestors below `root`, up to the first one that is not empty."""
    with contextlib.suppress(OSError):
        while directory != root:
            directory.rmdir()
            directory = directory.parent


if __name__ == "__main__":
    sys.stdin.buffer.read()  # Returns when the parent process exits.
    discard_staging_directory(Path(sys.argv[1]))
