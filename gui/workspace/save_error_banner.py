"""The banner that reports save failures and conflicts, and offers recovery actions."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QLabel

from gui.widgets import dialogs
from gui.widgets.factories import create_action, create_button, create_label, create_row, format_tooltip
from gui.workspace.document_controller import DocumentController
from segmentation.base.errors import InputError
from segmentation.storage.project_store import ProjectStore

# Interval between automatic retries while a write keeps failing.
RETRY_INTERVAL_MS = 5000


class SaveErrorBanner(QFrame):
    """Visible while a write has failed, a file conflicts, or newer data may be stored elsewhere.

    Args:
        controller: Document controller whose save state is displayed.
        save_state_label: Status bar label that shows "Saved", "Saving" or "Not saved".
    """

    def __init__(self, controller: DocumentController[Any], save_state_label: QLabel) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._controller: DocumentController[ProjectStore] = controller
        self._save_state_label = save_state_label
        content_name = controller.content_name
        self.message_label = create_label(wrap=True)
        self.replace_button = create_button(
            "Keep a backup and save mine",
            f"Rename the file that is in the way to .bak, and save the {content_name} that you see.",
            lambda: self._run_recovery(controller.replace_conflicting_files),
        )
        self.relocate_button = create_button(
            "Save elsewhere…", f"Choose another place for this folder's {content_name}.", self._relocate_store
        )
        self.switch_store_action = create_action(
            self,
            f"&Use {content_name} from another place…",
            f"Choose where this folder's {content_name} are kept.",
            self._switch_store,
        )
        self.switch_store_button = create_button(
            self.switch_store_action.iconText(),
            f"Choose which {content_name} to continue with.",
            self._switch_store,
        )
        layout = create_row(
            self.message_label,
            self.replace_button,
            self.relocate_button,
            self.switch_store_button,
            spacing=10,
        )
        layout.setStretch(0, 1)
        layout.setContentsMargins(12, 6, 12, 6)
        self.setLayout(layout)
        self.hide()
        self._retry_timer = QTimer(self, interval=RETRY_INTERVAL_MS)
        self._retry_timer.timeout.connect(self._retry_writes)
        controller.save_state_changed.connect(self._update_banner)

    def _update_banner(self) -> None:
        store = self._controller.project_store
        if store is None:
            return
        conflict_reason = self._controller.conflict_reason
        write_error = next(iter(store.autosave.failures.values()), None)
        if write_error:
            self.message_label.setText(f"Your work is not saved. {write_error}")
            self._retry_timer.start()
        else:
            conflict_text = f"{conflict_reason}. Nothing is saved over the old file until you say so."
            self.message_label.setText(conflict_text if conflict_reason else f"{store.location_warning}.")
            self._retry_timer.stop()
        self.setVisible(bool(write_error or conflict_reason or store.location_warning))
        self.switch_store_button.setVisible(store.location_warning is not None)
        self.replace_button.setVisible(bool(conflict_reason or store.list_conflicts()))
        self.relocate_button.setVisible(write_error is not None)
        # All workspaces share the label, so only the current one may write to it.
        workspace = self.parentWidget()
        if workspace is not None and not workspace.isHidden():
            self._update_save_state_label(store, has_failed=write_error is not None)

    def _update_save_state_label(self, store: ProjectStore, *, has_failed: bool) -> None:
        directory = store.file_store.directory
        if has_failed:
            text = "Not saved"
        elif store.autosave.get_unsaved():
            text = "Saving"
        elif store.is_relocated:
            text = f"Saved in {directory.name}"
        else:
            text = "Saved" if self._controller.has_history else ""
        self._save_state_label.setText(text)
        self._save_state_label.setToolTip(
            format_tooltip(f"The {store.content_name} are saved in {directory}")
        )

    def _retry_writes(self) -> None:
        if self._controller.project_store:
            self._controller.project_store.autosave.retry_writes()

    def _relocate_store(self) -> None:
        store = self._controller.project_store
        assert store
        title = f"Choose where to keep the {store.content_name}"
        if directory := dialogs.ask_directory(self, title, store.source_directory):
            self._run_recovery(lambda: self._controller.relocate_store(directory))

    def _switch_store(self) -> None:
        store = self._controller.project_store
        assert store
        title = f"Choose the folder that holds the {store.content_name}"
        if directory := dialogs.ask_directory(self, title, store.source_directory):
            self._run_recovery(lambda: self._controller.switch_store(directory))

    def _run_recovery(self, recover: Callable[[], None]) -> None:
        try:
            recover()
        except InputError as error:
            dialogs.show_message(self, str(error))
        self._update_banner()
