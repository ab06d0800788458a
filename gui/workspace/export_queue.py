"""Single-file exports: the save dialog, the background write and the notification."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from gui.jobs import Job
from gui.widgets import dialogs
from gui.widgets.status_bar import StatusBar
from segmentation.base.bands import Monitor
from segmentation.io.files import check_not_input

LABEL_MAP_FILE_TYPES = {"PNG": ".png", "TIFF": ".tif", "NumPy array": ".npy"}
IMAGE_FILE_TYPES = {"PNG": ".png", "JPEG": ".jpg", "TIFF": ".tif"}
LOSSLESS_FILE_TYPES = {"PNG": ".png", "TIFF": ".tif"}
TABLE_FILE_TYPES = {"CSV": ".csv"}

FileWriter = Callable[[Path], None]


@dataclass(frozen=True)
class _ExportTask:
    """A queued call of `write(output_path)`, which must not overwrite `source_path`."""

    output_path: Path
    source_path: Path
    write: FileWriter

    def write_file(self, _: Monitor) -> None:
        check_not_input([self.output_path], [self.source_path])
        self.write(self.output_path)


class ExportQueue(QObject):
    """Writes files in request order. A bare `Job` would cancel one export when the next starts.

    Args:
        parent: Qt parent, and parent of the dialogs.
        get_source_path: Returns the open file. Outputs are named after it and may not overwrite it.
        status_bar: Shows progress and completion.
    """

    def __init__(self, parent: QWidget, get_source_path: Callable[[], Path], status_bar: StatusBar) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._get_source_path = get_source_path
        self._status_bar = status_bar
        self._pending_tasks: deque[_ExportTask] = deque()
        self._last_output_directory: Path | None = None
        self.job = Job(self)
        self.job.changed.connect(self._start_next_task)
        status_bar.watch_job(self.job, cancellable=False)

    def confirm_close(self) -> bool:
        """Return True if no export is queued or the user discards them. A running write always completes."""
        if self._pending_tasks and not dialogs.ask_confirmation(
            self._parent_widget, "Some files are still waiting to be written.", "Quit anyway"
        ):
            return False
        self._pending_tasks.clear()
        self.job.wait_until_finished()
        return True

    def export_file(self, content_name: str, file_types: Mapping[str, str], write: FileWriter) -> None:
        """Ask for an output path, and queue the write unless the user cancels.

        Args:
            content_name: Noun for the dialog title and the suggested file name, such as "mask".
            file_types: File suffix by format name. The first is the default.
            write: Writes the file at the given path. It runs in a worker thread.
        """
        source_path = self._get_source_path()
        if output_path := self.ask_output_path(content_name, file_types):
            self._pending_tasks.append(_ExportTask(output_path, source_path, write))
            self._start_next_task()

    def ask_output_path(self, content_name: str, file_types: Mapping[str, str]) -> Path | None:
        """Show the save dialog. Return the selected path, or None if the user cancels.

        Args:
            content_name: Noun for the dialog title and the suggested file name.
            file_types: File suffix by format name. The first is the default.
        """
        source_path = self._get_source_path()
        stem = (self._last_output_directory or source_path.parent) / f"{source_path.stem}-{content_name}"
        output_path = dialogs.ask_save_path(self._parent_widget, f"Save the {content_name}", stem, file_types)
        if output_path:
            self._last_output_directory = output_path.parent
        return output_path

    def _start_next_task(self) -> None:
        if self._pending_tasks and not self.job.is_running:
            task = self._pending_tasks.popleft()
            self.job.start(
                f"Saving {task.output_path.name}",
                task.write_file,
                lambda _: self._status_bar.show_notification(f"Saved {task.output_path}"),
            )
