"""The storage directories that this user has chosen, which the window and the commands share.

A read-only source directory cannot take a redirect file, so the choice is kept in the user's configuration.
"""

import contextlib
import json
from pathlib import Path

import platformdirs

from segmentation.base.errors import InputError
from segmentation.io.files import make_directory, write_bytes


def get_locations_path(directory_name: str) -> Path:
    """Return the JSON file that maps source directories to storage directories.

    Args:
        directory_name: The name of the default storage directory, which tells labels from tracks.
    """
    return platformdirs.user_config_path("ModeSeek", appauthor=False) / f"{directory_name}-locations.json"


def read_locations(directory_name: str) -> dict[Path, Path]:
    """Return the chosen storage directory by resolved source directory. A damaged file counts as empty.

    Args:
        directory_name: See `get_locations_path`.
    """
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
        entries = json.loads(get_locations_path(directory_name).read_bytes())
        return {Path(source): Path(storage) for source, storage in entries.items()}
    return {}


def write_location(directory_name: str, source_directory: Path, storage_directory: Path | None) -> bool:
    """Record a choice, and return whether that succeeded.

    Args:
        directory_name: See `get_locations_path`.
        source_directory: The directory of the images or videos.
        storage_directory: Where their records are kept, or None for the default directory.
    """
    locations = read_locations(directory_name)
    locations.pop(source_directory.resolve(), None)
    if storage_directory:
        locations[source_directory.resolve()] = storage_directory.absolute()
    entries = {str(source): str(storage) for source, storage in locations.items()}
    path = get_locations_path(directory_name)
    try:
        make_directory(path.parent)
        write_bytes(path, json.dumps(entries, indent=1).encode())
    except InputError:
        return False
    return True
