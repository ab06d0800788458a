"""Runs a task that writes the labels of many images."""

import threading
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QProgressDialog, QWidget

from gui.jobs import Job
from gui.photo.session import PhotoSession
from gui.widgets import dialogs
from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError
from segmentation.base.reports import Report


def run_modal_batch(
    parent: QWidget,
    session: PhotoSession,
    job: Job,
    title: str,
    task: Callable[[Monitor], Report],
    on_success: Callable[[], object] = lambda: None,
) -> None:
    """Run a task behind a modal dialog, because its worker writes to the store and edits would race it.

    Args:
        parent: Parent of the dialogs.
        session: Reads its annotations again afterwards.
        job: Runs the task.
        title: Describes the work, such as "Importing".
        task: Called in a worker thread. The Stop button cancels its monitor.
        on_success: Called before the report is shown, unless the task has raised `InputError`.
    """
    session.about_to_close.emit()  # Finishes the pending edits.
    cancel_event = threading.Event()
    progress_dialog = QProgressDialog(f"{title}…", "Stop", 0, 100, parent)
    # `QProgressDialog.setValue` would process events, and so deliver the result in the middle of an update.
    progress_bar = QProgressBar()
    progress_dialog.setBar(progress_bar)
    progress_dialog.setWindowModality(Qt.WindowModality.WindowModal)
    progress_dialog.canceled.disconnect(progress_dialog.cancel)
    progress_dialog.canceled.connect(cancel_event.set)
    progress_dialog.rejected.connect(cancel_event.set)

    def run_task(monitor: Monitor) -> Report:
        try:
            # `monitor.report_progress` raises `CancelledError` if the window is closing.
            return task(Monitor(monitor.report_progress, cancel_event))
        except CancelledError:
            return Report("Stopped. The photos that were finished so far keep their labels.")

    def show_progress() -> None:
        progress_bar.setValue(round(100 * job.progress))

    def finish_batch(report: Report, is_success: bool = True) -> None:
        job.changed.disconnect(show_progress)
        progress_dialog.deleteLater()
        session.reload_annotations()
        if is_success:
            on_success()
        dialogs.show_report(parent, report)

    job.changed.connect(show_progress)
    progress_dialog.show()
    job.start(
        title,
        run_task,
        finish_batch,
        lambda message: finish_batch(Report(f"{title} failed.", failures=[message]), False),
    )
