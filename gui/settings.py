"""Application settings that persist between runs. They hold none of the user's work."""

import hashlib
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths

MAX_RECENT_PATHS = 8


def get_recent_paths() -> list[Path]:
    return [Path(entry) for entry in _open_settings().value("recent", [], list)]  # type: ignore[attr-defined]


def add_recent_path(path: Path) -> None:
    """Move a path to the top of the recent list.

    Args:
        path: File or directory that was opened.
    """
    paths = [path, *(entry for entry in get_recent_paths() if entry != path)]
    _open_settings().setValue("recent", [str(entry) for entry in paths[:MAX_RECENT_PATHS]])


def clear_recent_paths() -> None:
    _open_settings().remove("recent")


def get_last_directory() -> Path:
    """Return the initial directory for file dialogs."""
    return next((entry.parent for entry in get_recent_paths()), Path.home())


def read_setting(directory: Path, name: str) -> str:
    """Return a per-directory setting, or "" if it is unset.

    Args:
        directory: Directory that the setting belongs to.
        name: Setting name.
    """
    return str(_open_settings().value(_get_key(directory, name), ""))


def write_setting(directory: Path, name: str, value: str) -> None:
    """Store a per-directory setting.

    Args:
        directory: Directory that the setting belongs to.
        name: Setting name.
        value: Text to store.
    """
    _open_settings().setValue(_get_key(directory, name), value)


def read_window_state(name: str) -> str:
    """Return a part of the window's state from the last run, or "" if it is unset.

    Args:
        name: Name of the part.
    """
    return str(_open_settings().value(f"window/{name}", ""))


def write_window_state(name: str, value: str) -> None:
    """Store a part of the window's state.

    Args:
        name: Name of the part.
        value: Text to store.
    """
    _open_settings().setValue(f"window/{name}", value)


def get_model_choice() -> bool | None:
    """Return whether the user has turned the neural model on or off, or None if they have not chosen."""
    return {"on": True, "off": False}.get(str(_open_settings().value("neural_model", "")))


def set_model_choice(is_enabled: bool) -> None:
    """Store the choice of backend.

    Args:
        is_enabled: Whether to use the neural model.
    """
    _open_settings().setValue("neural_model", "on" if is_enabled else "off")


def get_data_directory(name: str) -> Path:
    """Return a directory for images that have no file, so that their labels can be saved.

    Args:
        name: Subdirectory of the application's data directory.
    """
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppDataLocation)
    return Path(data) / name


def _get_key(directory: Path, name: str) -> str:
    return f"folders/{hashlib.sha256(bytes(directory)).hexdigest()[:24]}/{name}"


def _open_settings() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "ModeSeek", "ModeSeek")
