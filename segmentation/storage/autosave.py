"""Background saving of the latest record of each file. A record stays in memory until it is written."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, Protocol, TypeVar

from segmentation.base.errors import InputError
from segmentation.storage.file_store import FileStore


class Encodable(Protocol):
    """An immutable record that the writer thread can serialize."""

    def encode(self) -> bytes:
        """Return the content of the file."""


Record = TypeVar("Record", bound=Encodable)


class Autosave(Generic[Record]):
    """Writes records on one background thread.

    Args:
        file_store: The destination of the files.
        prerequisite_file: The name of a file on which all others depend, or "". It is written first,
            and no other file is written while it fails.

    Attributes:
        on_attempt: Called on the writer thread after each attempt to write the unsaved records.
        write_record: Writes one record to a file of a store, on the writer thread.
        failures: The errors of the last attempt, by file name.
    """

    def __init__(self, file_store: FileStore, prerequisite_file: str) -> None:
        self.file_store = file_store
        self.on_attempt: Callable[[], None] = lambda: None
        self.write_record: Callable[[FileStore, str, Encodable], None] = _write_whole_record
        self.failures: dict[str, InputError] = {}
        self._prerequisite_file = prerequisite_file
        self._unsaved: dict[str, Record] = {}
        self._mutex = threading.Lock()
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="autosave")

    def schedule_save(self, name: str, record: Record) -> None:
        """Queue a write and return at once.

        Args:
            name: The file name in the store.
            record: The new content. It supersedes any unsaved record of the same name.
        """
        with self._mutex:
            self._unsaved[name] = record
        self.retry_writes()

    def get_unsaved(self) -> dict[str, Record]:
        """Return the records that have not been written, by file name."""
        with self._mutex:
            return dict(self._unsaved)

    def retry_writes(self) -> None:
        """Queue an attempt to write all unsaved records."""
        self._executor.submit(self._write_unsaved)

    def submit_task(self, task: Callable[[], None]) -> None:
        """Queue a function on the writer thread.

        Args:
            task: Runs after the writes that are already queued.
        """
        self._executor.submit(task)

    def flush(self) -> bool:
        """Attempt to write all unsaved records, wait, and return whether none remains."""
        self._executor.submit(self._write_unsaved).result()
        return not self.get_unsaved()

    def close(self) -> None:
        """Wait for the queued writes, and close the file store."""
        self._executor.shutdown()
        self.file_store.close()

    def _write_unsaved(self) -> None:
        failures = {}
        records = self.get_unsaved()
        for name in sorted(records, key=lambda name: name != self._prerequisite_file):
            try:
                self.write_record(self.file_store, name, records[name])
            except InputError as error:
                failures[name] = error
                if name == self._prerequisite_file:
                    break
            else:
                with self._mutex:
                    # A newer record may have been scheduled during the write.
                    if self._unsaved[name] is records[name]:
                        del self._unsaved[name]
        self.failures = failures
        self.on_attempt()


def _write_whole_record(file_store: FileStore, name: str, record: Encodable) -> None:
    file_store.write_file(name, record.encode())
