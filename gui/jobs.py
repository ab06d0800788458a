"""Background tasks, with progress and cancellation."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from PySide6.QtCore import QEventLoop, QObject, Qt, Signal

from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError, InputError

Result = TypeVar("Result")


class Job(QObject):
    """A slot for background tasks, in which a new task supersedes the previous one.

    A task must not touch widgets or documents. Its result is delivered in the GUI thread, unless it has
    been superseded or cancelled.
    """

    changed = Signal()
    """A task has started, ended or made progress."""
    failed = Signal(str)
    _finished = Signal(int, object)
    _progressed = Signal(int, float)

    def __init__(self, parent: QObject) -> None:
        """Create an idle job.

        Args:
            parent: Owner. The main window stops every job among its descendants on closing.
        """
        super().__init__(parent)
        self.is_running = self._is_shut_down = False
        self.title = ""
        self.progress = 0.0
        self._generation = 0
        self._cancel = threading.Event()
        self._on_result: Callable[[Any], None] = lambda _: None
        self._on_error: Callable[[str], None] = self.failed.emit
        # Two threads, so that a task need not wait for its predecessor to reach a cancellation point.
        self._executor = ThreadPoolExecutor(2, thread_name_prefix="job")
        self._futures: list[Future[None]] = []
        self._finished.connect(self._deliver_outcome, Qt.ConnectionType.QueuedConnection)
        self._progressed.connect(self._update_progress, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        title: str,
        task: Callable[[Monitor], Result],
        on_result: Callable[[Result], None],
        on_error: Callable[[str], None] | None = None,
    ) -> None:
        """Cancel the running task and start another.

        Args:
            title: Text beside the progress bar.
            task: Called in a worker thread with a `Monitor`.
            on_result: Called in the GUI thread with the task's return value.
            on_error: Called with the message of an `InputError`. The default emits `failed`.
        """
        if self._is_shut_down:  # A timer may fire after the window has closed.
            return
        self.cancel_silently()
        self.is_running, self.title, self.progress = True, title, 0.0
        self._on_result, self._on_error = on_result, on_error or self.failed.emit
        self._futures = [future for future in self._futures if not future.done()]
        self._futures.append(self._executor.submit(self._run_task, task, self._generation, self._cancel))
        self.changed.emit()

    def cancel(self) -> None:
        self.cancel_silently()
        self.changed.emit()

    def wait_until_finished(self) -> None:
        """Wait for this task and any that it starts. The window repaints but takes no input meanwhile."""
        while self.is_running:
            loop = QEventLoop()
            self.changed.connect(loop.quit)
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    def shut_down(self, timeout_seconds: float | None = None) -> bool:
        """Cancel the task, accept no more, and return whether the worker threads have ended.

        Args:
            timeout_seconds: How long to wait for a task to reach a cancellation point. None is no limit.
        """
        self.cancel_silently()
        self._is_shut_down = True
        self._executor.shutdown(wait=False, cancel_futures=True)
        if wait([future for future in self._futures if not future.done()], timeout_seconds).not_done:
            return False
        self._executor.shutdown()
        return True

    def cancel_silently(self) -> None:
        """Cancel without emitting `changed`."""
        self._cancel.set()
        self._cancel, self.is_running = threading.Event(), False
        self._generation += 1

    def _run_task(self, task: Callable[[Monitor], Any], generation: int, cancel: threading.Event) -> None:
        reported_percent = 0

        def report_progress(fraction: float) -> None:
            nonlocal reported_percent
            if int(100 * fraction) > reported_percent + 2:
                reported_percent = int(100 * fraction)
                self._progressed.emit(generation, fraction)

        monitor = Monitor(report_progress, cancel)
        try:
            monitor.report_progress(0)
            outcome = task(monitor)
        except CancelledError:
            return
        except MemoryError:
            outcome = InputError("There is not enough memory for this.")
        except Exception as error:
            outcome = error
        self._finished.emit(generation, [outcome])  # In a list, since Qt would convert a bare dict.

    def _update_progress(self, generation: int, fraction: float) -> None:
        if generation == self._generation:
            self.progress = fraction
            self.changed.emit()

    def _deliver_outcome(self, generation: int, outcomes: list[Any]) -> None:
        if generation != self._generation:
            return
        self.is_running, outcome = False, outcomes[0]
        try:
            if isinstance(outcome, InputError):
                self._on_error(str(outcome))
            elif isinstance(outcome, Exception):
                raise outcome
            else:
                self._on_result(outcome)
        finally:
            self.changed.emit()
