"""Opening from menus, drops, the clipboard, recent files and samples. Each yields a path."""

import functools
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData, QObject, Signal
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMenu, QWidget

import resources
from gui import settings
from gui.app.workspace_registry import PHOTO_WORKSPACE, VIDEO_WORKSPACE, WORKSPACE_SPECS, WorkspaceSpec
from gui.jobs import Job
from gui.widgets import dialogs
from gui.widgets.factories import create_action
from segmentation.base.arrays import UInt8Array
from segmentation.base.errors import InputError
from segmentation.io.files import make_directory, write_bytes
from tracking.video.suffixes import STACK_SUFFIXES

SAMPLE_VIDEO_TITLE = "Thrown ball"


class OpenActions(QObject):
    path_selected = Signal(Path, object)
    """The path and its `WorkspaceSpec`, or None to choose the workspace from the path."""

    def __init__(self, window: QWidget) -> None:
        """Create the actions and menus.

        Args:
            window: Parent of the dialogs.
        """
        super().__init__(window)
        self._window = window
        self.job = Job(self)
        self.open_file_action = create_action(
            self,
            "&Open…",
            "Open a photo, a video or a table.",
            self._ask_file,
            shortcuts=["Ctrl+O"],
            icon_name="file-outline",
        )
        self.open_frames_action = create_action(
            self,
            "Open frames as a &video…",
            "Open a folder of numbered frames.",
            lambda: self._ask_video_directory("Open a folder of numbered frames"),
        )
        self.open_videos_action = create_action(
            self,
            "Open a folder of v&ideos…",
            "Open the videos of a folder and its subfolders, whatever else it holds.",
            lambda: self._ask_video_directory("Open a folder of videos"),
        )
        self.open_directory_action = create_action(
            self,
            "Open &folder…",
            "Open a folder of photos or videos.",
            self._ask_directory,
            shortcuts=["Ctrl+Shift+O"],
            icon_name="folder-open-outline",
        )
        self.paste_action = create_action(
            self,
            "&Paste photo",
            "Open the photo on the clipboard.",
            self._paste_clipboard,
            shortcuts=["Ctrl+V"],
        )
        self.stack_menu = QMenu("Open a TIFF s&tack as", window)
        for title, spec in ("&Video…", VIDEO_WORKSPACE), ("&Pages of a photo…", PHOTO_WORKSPACE):
            self.stack_menu.addAction(title, functools.partial(self._ask_stack, spec))
        self.recent_menu, self.sample_menu = QMenu("Open &recent", window), QMenu("Open &sample", window)
        self.recent_menu.aboutToShow.connect(self._update_recent_menu)
        for title in *resources.SAMPLES, SAMPLE_VIDEO_TITLE:
            self.sample_menu.addAction(title, functools.partial(self.open_sample, title))

    @staticmethod
    def accepts_mime_data(data: QMimeData) -> bool:
        """Return whether dropped or pasted data holds an image or a local file.

        Args:
            data: Drop or clipboard data.
        """
        return data.hasImage() or any(url.isLocalFile() for url in data.urls())

    def open_mime_data(self, data: QMimeData) -> None:
        """Open the first local file in the data, or else its image.

        Args:
            data: Drop or clipboard data.
        """
        if files := [url.toLocalFile() for url in data.urls() if url.isLocalFile()]:
            self.open_path(Path(files[0]))
        else:
            image = QImage(data.imageData())
            self._store_and_open(
                "Pasted",
                f"{time.strftime('%Y-%m-%d %H.%M.%S')} {image.cacheKey():x}.png",
                lambda: _encode_png(image),
            )

    def open_path(self, path: Path) -> None:
        """Open a path. A directory or a stack opens in the workspace that was last chosen for it.

        Args:
            path: File or directory.
        """
        name = settings.read_setting(path, "opened as")
        self.path_selected.emit(path, next((spec for spec in WORKSPACE_SPECS if spec.name == name), None))

    def open_image(self, name: str, pixels: UInt8Array) -> None:
        """Store an image in the data directory and open it.

        Args:
            name: Prefix of the file name.
            pixels: (H, W, 3) uint8 RGB.
        """

        def encode_image() -> bytes:
            height, width = pixels.shape[:2]
            return _encode_png(
                QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
            )

        # Frames of two videos with one name must not share their labels.
        self._store_and_open("Frames", f"{name} {zlib.crc32(pixels.tobytes()):08x}.png", encode_image)

    def open_sample(self, title: str) -> None:
        """Copy a sample to the data directory and open it.

        Args:
            title: A key of `resources.SAMPLES`, or `SAMPLE_VIDEO_TITLE`.
        """
        if title == SAMPLE_VIDEO_TITLE:
            self._store_and_open("Samples", f"{title}.mp4", _encode_sample_video)
            return
        sample = resources.get_sample_path(title)
        self._store_and_open("Samples", title + sample.suffix, sample.read_bytes)

    def _store_and_open(self, directory_name: str, name: str, get_content: Callable[[], bytes]) -> None:
        path = settings.get_data_directory(directory_name) / name

        def store_file(_: object) -> Path:
            if not path.exists():
                write_bytes(make_directory(path.parent) / name, get_content())
            return path

        self.job.start("Opening", store_file, self.open_path)

    def _ask_file(self) -> None:
        suffixes = [suffix for spec in WORKSPACE_SPECS for suffix in spec.suffixes]
        if path := dialogs.ask_open_path(
            self._window, "Open", settings.get_last_directory(), "Photos, videos and tables", suffixes
        ):
            self.open_path(path)

    def _ask_directory(self) -> None:
        if path := dialogs.ask_directory(
            self._window, "Open a folder of photos or videos", settings.get_last_directory()
        ):
            self._open_path_as(path, WorkspaceSpec.from_path(path))

    def _ask_video_directory(self, title: str) -> None:
        if path := dialogs.ask_directory(self._window, title, settings.get_last_directory()):
            self._open_path_as(path, VIDEO_WORKSPACE)

    def _ask_stack(self, spec: WorkspaceSpec) -> None:
        if path := dialogs.ask_open_path(
            self._window, "Open a TIFF stack", settings.get_last_directory(), "TIFF stacks", STACK_SUFFIXES
        ):
            self._open_path_as(path, spec)

    def _open_path_as(self, path: Path, spec: WorkspaceSpec) -> None:
        settings.write_setting(path, "opened as", spec.name)
        self.open_path(path)

    def _paste_clipboard(self) -> None:
        data = QGuiApplication.clipboard().mimeData()
        if data and self.accepts_mime_data(data):
            self.open_mime_data(data)
        else:
            dialogs.show_message(self._window, "The clipboard holds no photo.")

    def _update_recent_menu(self) -> None:
        self.recent_menu.clear()
        for path in settings.get_recent_paths():
            self.recent_menu.addAction(str(path).replace("&", "&&"), functools.partial(self.open_path, path))
        self.recent_menu.addSeparator()
        self.recent_menu.addAction("Clear this list", settings.clear_recent_paths)


def _encode_sample_video() -> bytes:
    from tracking.video.sample_video import encode_sample_video  # The decoder is slow to load.

    return encode_sample_video()


def _encode_png(image: QImage) -> bytes:
    buffer = QBuffer()
    if not image.save(buffer, "PNG", 80):  # type: ignore[call-overload]
        raise InputError("The picture on the clipboard cannot be read.")
    return bytes(buffer.data().data())
