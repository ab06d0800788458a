"""Helpers for timing features through the window, at two input sizes."""

import abc
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from unittest import mock

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QGraphicsView

from gui.app.main_window import PRELOAD_DELAY_MS, MainWindow
from gui.jobs import Job
from tests.support.window_events import send_mouse_drag, send_view_mouse_event, show_isolated_window

Timing = tuple[str, float, float | None]
"""A feature, its duration, and the longest block of the event loop, in seconds."""
TimingRow = tuple[str, str, float, float, float | None]
"""A feature, an interface, the seconds on the usual and on the tenfold input, and the longer block."""
MOVE = QEvent.Type.MouseMove


class TimedSession(abc.ABC):
    """Drives the window on one file, and exports to a directory beside it."""

    def __init__(self, window: MainWindow, path: Path) -> None:
        self.window, self.path, self.output_directory = window, path, path.parent / "out"
        self.output_directory.mkdir()

    @abc.abstractmethod
    def map_to_screen(self, point: tuple[float, float]) -> tuple[QGraphicsView, QPointF]: ...

    def time_action(
        self, feature: str, action: Callable[[], object], is_finished: Callable[[], object] | None = None
    ) -> Timing:
        return feature, *time_until_idle(self.window, action, is_finished)

    def time_export(self, feature: str, action: QAction, name: str) -> Timing:
        return self.time_action(feature, lambda: save_as(action, self.output_directory / name))

    def send_mouse_event(self, event_type: QEvent.Type, point: tuple[float, float]) -> None:
        view, view_position = self.map_to_screen(point)
        send_view_mouse_event(view, event_type, view_position, Qt.MouseButton.LeftButton)

    def drag_mouse(self, *points: tuple[float, float]) -> None:
        send_mouse_drag(self.send_mouse_event, points)


def time_both_sizes(
    inputs: list[Path], interfaces: dict[str, Callable[[Path], Iterable[Timing]]]
) -> Iterator[TimingRow]:
    for name, run in interfaces.items():
        usual, large = (list(run(path)) for path in inputs)
        for (feature, seconds, block), (_, large_seconds, large_block) in zip(usual, large, strict=True):
            yield feature, name, seconds, large_seconds, None if block is None else max(block, large_block)


@contextlib.contextmanager
def open_window(settings_directory: Path) -> Iterator[MainWindow]:
    window = show_isolated_window(settings_directory)
    time_until_idle(window, lambda: time.sleep(PRELOAD_DELAY_MS / 1000 + 0.2))
    try:
        yield window
    finally:
        window.close()
        window.deleteLater()


def time_until_idle(
    window: MainWindow, action: Callable[[], object], is_finished: Callable[[], object] | None = None
):
    """Return the seconds until no job runs or `is_finished()` holds, and the longest event loop block."""
    start = time.perf_counter()
    action()
    longest_block = time.perf_counter() - start
    idle_count = 0
    jobs = window.findChildren(Job)
    last_time = time.perf_counter()
    while idle_count < 3:
        QApplication.processEvents()
        longest_block = max(longest_block, time.perf_counter() - last_time)
        last_time = time.perf_counter()
        is_done = is_finished() if is_finished else not any(job.is_running for job in jobs)
        idle_count = idle_count + 1 if is_done else 0
        time.sleep(0.001)
    return last_time - start, longest_block


def save_as(action: QAction, path: Path) -> None:
    with (
        mock.patch("gui.widgets.dialogs.ask_save_path", return_value=path),
        mock.patch("gui.widgets.dialogs.ask_directory", return_value=path),
    ):
        action.trigger()
