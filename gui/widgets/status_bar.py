"""The status bar: mouse hint, cursor readout, progress and save state."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar

from gui.jobs import Job
from gui.widgets.factories import create_action, create_label, create_tool_button

# A task that ends sooner than this shows no progress bar, which would only flicker.
PROGRESS_DELAY_MS = 150
MESSAGE_DURATION_MS = 5000


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self.hint_label, self.cursor_label, self.save_state_label, self._job_label = (
            create_label() for _ in range(4)
        )
        self.hint_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setFixedSize(110, 8)
        cancel_action = create_action(
            self, "Cancel", "Cancel this task.", self._cancel_job, icon_name="close"
        )
        self.cancel_button = create_tool_button(cancel_action, show_text=False)
        self.addWidget(self.hint_label, 1)
        for widget in (
            self.cursor_label,
            self._job_label,
            self._progress_bar,
            self.cancel_button,
            self.save_state_label,
        ):
            self.addPermanentWidget(widget)
        self.setFixedHeight(self.cancel_button.sizeHint().height() + 4)
        self._jobs: dict[Job, Callable[[], object] | None] = {}
        self._delay_timer = QTimer(self, singleShot=True, interval=PROGRESS_DELAY_MS)
        self._delay_timer.timeout.connect(self._show_progress)
        self._show_progress()

    def watch_job(
        self, job: Job, cancel: Callable[[], object] | None = None, *, cancellable: bool = True
    ) -> None:
        """Show a job's progress. Of several running jobs, the first one registered is shown.

        Args:
            job: Job to watch.
            cancel: Called by the cancel button. The default is `job.cancel`.
            cancellable: Whether to show the cancel button.
        """
        self._jobs[job] = (cancel or job.cancel) if cancellable else None
        job.changed.connect(self._handle_job_change)

    def reset_labels(self, hint: str) -> None:
        """Clear the texts of the previous workspace.

        Args:
            hint: New description of the mouse actions.
        """
        self.hint_label.setText(hint)
        self.cursor_label.clear()
        self.save_state_label.clear()

    def show_notification(self, text: str) -> None:
        """Show a temporary message.

        Args:
            text: Plain text of the message.
        """
        self.showMessage(text, MESSAGE_DURATION_MS)

    def _find_running_job(self) -> Job | None:
        return next((job for job in self._jobs if job.is_running), None)

    def _handle_job_change(self) -> None:
        if not self._find_running_job():
            self._delay_timer.stop()
        if self._progress_bar.isVisible():
            self._show_progress()
        elif self._find_running_job() and not self._delay_timer.isActive():
            self._delay_timer.start()

    def _show_progress(self) -> None:
        job = self._find_running_job()
        for widget in self._job_label, self._progress_bar:
            widget.setVisible(job is not None)
        self.cancel_button.setVisible(bool(job and self._jobs[job]))
        if job:
            self._job_label.setText(job.title)
            self._progress_bar.setRange(0, 100 if job.progress else 0)
            self._progress_bar.setValue(round(100 * job.progress))

    def _cancel_job(self) -> None:
        if (job := self._find_running_job()) and (cancel := self._jobs[job]):
            cancel()
