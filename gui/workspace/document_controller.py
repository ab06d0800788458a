"""The document life cycle of the photo and video workspaces: autosave, conflicts and relocation."""

from pathlib import Path
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from gui import settings
from gui.widgets import dialogs
from segmentation.storage.locations import write_location
from segmentation.storage.project_store import ProjectStore

StoreT = TypeVar("StoreT", bound=ProjectStore)


class DocumentController(QObject, Generic[StoreT]):
    """Owns the `ProjectStore` of the open document's directory. Subclasses own the document.

    Args:
        parent: Qt parent, and parent of the dialogs.
        store_class: Store to create for each source directory.

    Attributes:
        project_store: Store of the open directory, or None if nothing is open.
        content_name: Plural noun for the stored data in messages.
    """

    save_state_changed = Signal()
    about_to_close = Signal()
    """Emitted before the store is flushed and closed. Receivers must apply their pending edits."""
    _save_attempted = Signal()

    def __init__(self, parent: QWidget, store_class: type[StoreT]) -> None:
        super().__init__(parent)
        self.project_store: StoreT | None = None
        self.content_name = store_class.content_name
        self._parent_widget = parent
        self._store_class = store_class
        # Queued, because the autosave thread emits it.
        self._save_attempted.connect(self.save_state_changed, Qt.ConnectionType.QueuedConnection)

    @property
    def conflict_reason(self) -> str | None:
        """Why a stored file must not be overwritten without confirmation, or None."""
        raise NotImplementedError

    @property
    def has_history(self) -> bool:
        """Whether the open document has undo or redo steps."""
        raise NotImplementedError

    def commit_edit(self) -> None:
        """End the gesture in progress, and save it."""
        raise NotImplementedError

    def replace_conflicting_files(self) -> None:
        """Rename the files that block saving to backups, and save the unsaved documents under their names."""
        assert self.project_store
        file_names = set(self.project_store.list_conflicts())
        blocked_file_name = self._get_blocked_file_name()
        if blocked_file_name:
            file_names.add(blocked_file_name)
        self.project_store.rename_to_backups(file_names)
        if blocked_file_name:
            self._overwrite_document()

    def relocate_store(self, directory: Path) -> None:
        """Copy the stored files to another directory, and save there from now on.

        Args:
            directory: New storage directory.

        Raises:
            InputError: `directory` holds other stored files, or cannot be written.
        """
        store = self.project_store
        assert store
        store.relocate_storage(directory)

    def switch_store(self, directory: Path) -> None:
        """Reopen the document with the files that are stored in another directory.

        Args:
            directory: Existing storage directory, or its parent.

        Raises:
            InputError: `directory` holds no stored files.
        """
        assert self.project_store
        source_directory = self.project_store.source_directory
        storage_directory = self.project_store.find_storage_directory(directory)
        if self.confirm_close():
            write_location(self._store_class.directory_name, source_directory, storage_directory)
            self.close()
            self._reopen_document()
            self.project_store.update_redirect_file()
            self.save_state_changed.emit()

    def confirm_close(self) -> bool:
        """Save all edits. Return True if that succeeds, or if the user agrees to discard them."""
        self.about_to_close.emit()
        self.commit_edit()
        if self.project_store is None or self.project_store.autosave.flush():
            return True
        question = (
            f"Some {self.content_name} could not be saved. The banner at the top offers ways to keep them."
        )
        return dialogs.ask_confirmation(self._parent_widget, question, "Discard them")

    def close(self) -> None:
        """Close the store, if one is open."""
        if self.project_store:
            self.project_store.close()
        self.project_store = None

    def _get_blocked_file_name(self) -> str | None:
        """Return the name of the open document's stored file if it must not be overwritten."""
        raise NotImplementedError

    def _overwrite_document(self) -> None:
        """Clear the open document's conflict, and save it."""
        raise NotImplementedError

    def _reopen_document(self) -> None:
        """Open the same document again after `close`."""
        raise NotImplementedError

    def _create_store(self, source_directory: Path) -> StoreT:
        """Return a store on the directory that the user has chosen. A worker thread may call this."""
        store_class = self._store_class
        # ModeSeek 0.2 kept the choice in the Qt settings, which the commands cannot read.
        if old_setting := settings.read_setting(source_directory, self.content_name):
            if not write_location(store_class.directory_name, source_directory, Path(old_setting)):
                return store_class(source_directory, Path(old_setting))
            settings.write_setting(source_directory, self.content_name, "")
        return store_class(source_directory, store_class.find_chosen_directory(source_directory))

    def _open_store(self, source_directory: Path, store: StoreT | None = None) -> bool:
        """Replace the store by `store`, or a new one. Return False if the user declines."""
        if not self.confirm_close():
            return False
        self.close()
        self.project_store = store or self._create_store(source_directory)
        self.project_store.autosave.on_attempt = self._save_attempted.emit
        return True
