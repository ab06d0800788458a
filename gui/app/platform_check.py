"""Finds what would make Qt abort at start-up on Linux, so that the user gets a message instead."""

import ctypes
import os
import sys
from pathlib import Path

from PySide6.QtCore import QLibraryInfo

from segmentation.base.errors import InputError

DEBIAN_PACKAGES = (
    "libegl1 libgl1 libdbus-1-3 libfontconfig1 libxkbcommon0 "
    "libxcb-cursor0 libxkbcommon-x11-0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)


def check_window_system() -> None:
    """Raise `InputError` if Qt would use X11, and there is no display or a system library is missing."""
    default_platform = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    if sys.platform != "linux" or (os.environ.get("QT_QPA_PLATFORM") or default_platform) != "xcb":
        return
    if not os.environ.get("DISPLAY"):
        raise InputError(
            "the window needs a display, and DISPLAY is not set; see 'modeseek --help' for commands"
        )
    plugin_directory = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    try:
        ctypes.CDLL(str(plugin_directory / "platforms" / "libqxcb.so"))
    except OSError as error:
        raise InputError(
            f"the window needs a system library ({error}). "
            f"On Debian or Ubuntu, run: sudo apt install {DEBIAN_PACKAGES}"
        ) from None
