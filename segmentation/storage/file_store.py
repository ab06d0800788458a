"""A directory of saved files, with protection against overwriting content that was never read."""

import contextlib
import fnmatch
import itertools
import os
import secrets
import threading
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import filelock

from segmentation.base.errors import InputError
from segmentation.io.files import open_input, wrap_file_errors, write_bytes
from segmentation.storage import journal

LOCK_FILE = ".lock"

Decoded = TypeVar("Decoded")


class ConflictError(InputError):
    """A write would replace a file that is damaged, has a newer format, or was changed externally."""


class FileStore:
    """Replaces a file only if it has the content that this store last read for editing, or wrote.

    The first write creates the directory and locks it against other stores. All methods are thread-safe.

    Args:
        directory: The directory of the files. Its parent must exist when a file is written.
        is_distributed: Keep the file named SUBDIRECTORY/NAME in a directory like this one inside that
            subdirectory of the parent, beside its source file. Otherwise it is kept below `directory`.
        exclusive: False writes without the lock, for a store that only edits a file that several share.

    Attributes:
        subdirectory_locations: The directories that hold the files of single subdirectories instead.
    """

    def __init__(self, directory: Path, *, is_distributed: bool = False, exclusive: bool = True) -> None:
        self.directory = directory
        self.subdirectory_locations: dict[str, Path] = {}
        self._is_distributed = is_distributed
        self._exclusive = exclusive
        # The stored name of each file by its new name, while `move_files` cannot rename them.
        self._pending_moves: dict[str, str] = {}
        self._checksums: dict[str, int] = {}
        self._conflict_reasons: dict[str, str] = {}
        self._directory_lock = filelock.FileLock(directory / LOCK_FILE, timeout=0, thread_local=False)
        self._mutex = threading.Lock()

    def get_directory(self, subdirectory: str) -> Path:
        """Return the directory that holds the files of a subdirectory.

        Args:
            subdirectory: A relative path with forward slashes, or "" for the top level.
        """
        if not subdirectory:
            return self.directory
        if location := self.subdirectory_locations.get(subdirectory):
            return location
        if self._is_distributed:
            return self.directory.parent / subdirectory / self.directory.name
        return self.directory / subdirectory

    def get_path(self, name: str) -> Path:
        """Return the path of a file.

        Args:
            name: The file name, which may start with a subdirectory, as in all other methods.
        """
        subdirectory, _, file_name = self._pending_moves.get(name, name).rpartition("/")
        return self.get_directory(subdirectory) / file_name

    def list_names(self, subdirectory: str, pattern: str) -> list[str]:
        """Return the names of the files of one subdirectory, which may be missing.

        Args:
            subdirectory: A relative path with forward slashes, or "" for the top level.
            pattern: A glob pattern for the last part of the name.
        """
        names = set()
        prefix = subdirectory and f"{subdirectory}/"
        with contextlib.suppress(OSError):
            file_names = fnmatch.filter(os.listdir(self.get_directory(subdirectory)), pattern)  # noqa: PTH208
            names = {prefix + name for name in file_names if not name.startswith("._")}  # AppleDouble files.
        moves = dict(self._pending_moves)
        new_names = {name for name in moves if name.rpartition("/")[0] == subdirectory}
        return list(names.difference(moves.values()) | new_names)

    def has_changed(self, name: str) -> bool:
        """Return whether a file exists with other content than this store last read for editing, or wrote.

        Args:
            name: The file name.
        """

        def has_other_content() -> bool:
            with contextlib.suppress(OSError):
                return _compute_checksum(self.get_path(name).read_bytes()) != self._checksums.get(name)
            return False

        # The mutex is held during a write, so the caller only waits for it to confirm a difference.
        if not has_other_content():
            return False
        with self._mutex:
            return has_other_content()

    def move_files(self, new_names: Mapping[str, str]) -> None:
        """Rename files as one permutation. A file that has a new name already gets an unused one.

        If the directory is locked or read-only, the files are read under their new names all the same,
        and renamed before the next write.

        Args:
            new_names: The new name by old name.
        """
        with self._mutex:
            renames = dict(new_names)
            for name in set(new_names.values()) - new_names.keys():
                if self._is_stored(name):
                    renames[name] = _create_unused_name(name)
            moves = {name: old for name, old in self._pending_moves.items() if name not in renames}
            moves |= {new: self._pending_moves.get(old, old) for old, new in renames.items()}
            self._pending_moves = moves
            for name in *renames, *renames.values():
                self._checksums.pop(name, None)
                self._conflict_reasons.pop(name, None)
            was_locked = self._directory_lock.is_locked
            with contextlib.suppress(InputError, OSError):
                self._prepare_write()
            if not was_locked:
                self._directory_lock.release(force=True)

    def read_file(
        self, name: str, decode: Callable[[bytes], Decoded], *, to_edit: bool = True
    ) -> Decoded | None:
        """Return the decoded content of a file, or None if it does not exist.

        Args:
            name: The file name.
            decode: Converts the content. It may raise any exception.
            to_edit: Allow `write_file` to replace this content, provided that it can be decoded.

        Raises:
            InputError: The file cannot be read or decoded.
        """
        with contextlib.ExitStack() as locked:
            locked.enter_context(self._mutex)
            path = self.get_path(name)
            try:
                with wrap_file_errors(path):
                    if not self._is_stored(name):
                        return None
                with open_input(path) as stream:
                    content = stream.read()
                if not to_edit:  # Decoding a large file must not block the other threads.
                    locked.close()
                with wrap_file_errors(path):
                    decoded = decode(content)
            except InputError as error:
                if to_edit:
                    self._conflict_reasons[name] = str(error)
                raise
            if to_edit:
                self._allow_overwrite(name, content)
            return decoded

    def block_overwrite(self, name: str, reason: str) -> None:
        """Make `write_file` fail until the file is renamed to a backup, or read for editing again.

        Args:
            name: The file name.
            reason: The message of the `ConflictError`.
        """
        with self._mutex:
            self._conflict_reasons[name] = reason

    def write_file(self, name: str, content: bytes) -> None:
        """Write a file atomically.

        Args:
            name: The file name.
            content: The whole content of the file.

        Raises:
            ConflictError: The existing file must not be replaced.
            InputError: The directory is locked, or the file cannot be written.
        """
        with self._mutex:
            path = self.get_path(name)
            try:
                self._prepare_write()
                path = self._create_parent(name)
                if path.exists():
                    if name in self._conflict_reasons:
                        raise ConflictError(self._conflict_reasons[name])
                    if _compute_checksum(path.read_bytes()) != self._checksums.get(name):
                        raise ConflictError(f"{path}: another window or program has changed it")
            except OSError as error:
                raise InputError(f"{path}: cannot be written ({error.strerror})") from error
            write_bytes(path, content)
            self._allow_overwrite(name, content)

    def get_checksum(self, name: str) -> int | None:
        """Return the checksum of the content that was last read for editing or written, or None.

        Args:
            name: The file name.
        """
        return self._checksums.get(name)

    def append_record(self, name: str, record: bytes, base_checksum: int | None) -> int | None:
        """Append to a journal atomically, provided that it has the expected content.

        Args:
            name: The file name.
            record: The content of the new record.
            base_checksum: The result of `get_checksum` for the content that `record` continues.

        Returns:
            The new size of the file in bytes, or None if nothing was appended. The caller then uses
            `write_file`, which replaces the file or reports why it cannot.
        """
        with self._mutex, contextlib.suppress(OSError):
            self._prepare_write()
            if name in self._conflict_reasons or base_checksum != self._checksums.get(name):
                return None
            with self.get_path(name).open("r+b") as stream:
                header = journal.JournalHeader.parse_header(stream.read(journal.HEADER.size))
                if header and header.checksum == base_checksum and header.size <= stream.seek(0, os.SEEK_END):
                    header = journal.append_record(stream, header, record)
                    self._checksums[name] = header.checksum
                    return header.size
        return None

    def rename_to_backup(self, name: str) -> None:
        """Rename a file to NAME.N.bak, with the lowest unused N from 1.

        Args:
            name: The file name. A missing file is ignored.
        """
        with self._mutex:
            path = self.get_path(name)
            try:
                self._prepare_write()
                path = self.get_path(name)
                backup_paths = (path.with_name(f"{path.name}.{index}.bak") for index in itertools.count(1))
                if path.exists():
                    path.rename(next(backup_path for backup_path in backup_paths if not backup_path.exists()))
            except OSError as error:
                raise InputError(f"{path}: cannot be renamed ({error.strerror})") from error

    def close(self) -> None:
        """Release the directory lock."""
        self._directory_lock.release(force=True)

    def _allow_overwrite(self, name: str, content: bytes) -> None:
        self._checksums[name] = _compute_checksum(content)
        self._conflict_reasons.pop(name, None)

    def _is_stored(self, name: str) -> bool:
        is_vacated = name not in self._pending_moves and name in self._pending_moves.values()
        return not is_vacated and self.get_path(name).exists()

    def _create_parent(self, name: str) -> Path:
        """Create the directory of a file, and return the path that it has once no move is pending."""
        subdirectory, _, file_name = name.rpartition("/")
        directory = self.get_directory(subdirectory)
        directory.mkdir(parents=self.directory in directory.parents, exist_ok=True)
        return directory / file_name

    def _prepare_write(self) -> None:
        """Lock the directory, and carry out the pending moves. No step of them replaces a file."""
        self._lock_directory()
        stored_names = set(self._pending_moves.values())
        for name in stored_names & self._pending_moves.keys():
            # This name is needed for another file. If the process ends here, the file is an orphan.
            owner = next(new for new, old in self._pending_moves.items() if old == name)
            unused_name = _create_unused_name(name)
            self.get_path(owner).rename(self._create_parent(unused_name))
            self._pending_moves[owner] = unused_name
        for name in list(self._pending_moves):
            destination = self._create_parent(name)
            if self.get_path(name).exists() and not destination.exists():
                self.get_path(name).rename(destination)
            del self._pending_moves[name]

    def _lock_directory(self) -> None:
        # No parents=True: if the source directory was moved, it must not be recreated at its old path.
        self.directory.mkdir(exist_ok=True)
        if self._exclusive and not self._directory_lock.is_locked:
            try:
                self._directory_lock.acquire()
            except filelock.Timeout:
                raise InputError(f"{self.directory}: another window is saving its work here") from None


def _create_unused_name(name: str) -> str:
    """Return a name in the same subdirectory, with the same suffixes, that belongs to no source file."""
    subdirectory, separator, file_name = name.rpartition("/")
    return f"{subdirectory}{separator}moved-{secrets.token_hex(4)}-{file_name}"


def _compute_checksum(content: bytes) -> int:
    """Return the CRC-32 of a file. That of a journal is in its header, and omits uncommitted bytes."""
    header = journal.JournalHeader.parse_header(content)
    return header.checksum if header else zlib.crc32(content)
