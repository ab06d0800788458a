"""The saved projects of a directory of images or videos."""

import contextlib
import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import ClassVar, Protocol, Self, TypeVar

from segmentation.base.errors import InputError
from segmentation.io.files import open_input
from segmentation.storage.autosave import Autosave, Encodable
from segmentation.storage.file_store import ConflictError, FileStore
from segmentation.storage.locations import read_locations, write_location

# Enough for the source file that is being opened, and for those that are prefetched.
MAX_PRELOADED_COUNT = 4
# In the default storage directory. It contains the path of the directory that is used instead.
REDIRECT_FILE = "saved-elsewhere.txt"


class Decodable(Protocol):
    """A record type that can be read from a file."""

    @classmethod
    def decode(cls, content: bytes) -> Self:
        """Parse and validate a file.

        Args:
            content: The whole content of the file.
        """


Record = TypeVar("Record", bound=Decodable)


class ProjectStore:
    """Reads and saves one record file per source file. Subclasses define the three class attributes.

    Args:
        source_directory: The directory of the images or videos.
        storage_directory: The directory of the record files, if the user has chosen one. The default is
            `source_directory / directory_name`.
        prerequisite_file: See `Autosave`.
        exclusive: See `FileStore`.

    Attributes:
        autosave: Writes the records in the background.
        subdirectories: The relative paths of the directories whose records are listed, with "" for the top.
        notices: Messages for the user on what was changed automatically. The reader clears the list.
        location_warning: Why the newest records may be in another directory than the one in use, or None.
    """

    content_name: ClassVar[str]
    """A plural noun for messages."""
    directory_name: ClassVar[str]
    """The name of the default storage directory."""
    file_pattern: ClassVar[str]
    """A glob pattern that matches the record files."""
    reserved_names: ClassVar[frozenset[str]] = frozenset()
    """The files that match `file_pattern`, but belong to a whole directory."""

    def __init__(
        self,
        source_directory: Path,
        storage_directory: Path | None = None,
        *,
        prerequisite_file: str = "",
        exclusive: bool = True,
    ) -> None:
        self.source_directory = source_directory
        self._default_directory = source_directory / self.directory_name
        self.subdirectories = {""}
        self.notices: list[str] = []
        self._preloaded: deque[tuple[bytes, Decodable]] = deque(maxlen=MAX_PRELOADED_COUNT)
        directory = storage_directory or self._default_directory
        file_store = FileStore(
            directory, is_distributed=directory == self._default_directory, exclusive=exclusive
        )
        self.autosave: Autosave[Encodable] = Autosave(file_store, prerequisite_file)
        self.location_warning = self._find_location_warning(is_explicit=storage_directory is not None)

    @classmethod
    def find_chosen_directory(cls, source_directory: Path, *, follow_redirect: bool = False) -> Path | None:
        """Return the storage directory that was chosen for a directory or for one above it, or None.

        Args:
            source_directory: The directory of the images or videos.
            follow_redirect: Also accept an existing directory that `REDIRECT_FILE` names. That file
                outlives a move of the source directory, and is seen by other users.
        """
        locations = read_locations(cls.directory_name)
        source_directory = source_directory.resolve()
        if location := locations.get(source_directory):
            return location
        for directory in source_directory, *source_directory.parents:
            location = locations.get(directory) or (
                cls._read_redirect(directory) if follow_redirect else None
            )
            with contextlib.suppress(OSError, ValueError):
                if location and (location := location / source_directory.relative_to(directory)).is_dir():
                    return location
        return None

    @classmethod
    def open_saved(cls, source_directory: Path, storage_directory: Path | None = None) -> Self:
        """Open the store that the window saves to. Commands use this, as they cannot ask the user.

        Args:
            source_directory: The directory of the images or videos.
            storage_directory: Overrides the directory that the window uses.

        Raises:
            InputError: The storage directory is missing, or it is unclear which one has the newest records.
        """
        chosen_directory = storage_directory or cls.find_chosen_directory(
            source_directory, follow_redirect=True
        )
        store = cls(source_directory, chosen_directory)
        if store.location_warning and not (storage_directory and storage_directory.is_dir()):
            store.close()
            raise InputError(f"{store.location_warning}; choose the folder to use with --{cls.content_name}")
        if store.is_relocated and not storage_directory:
            store.notices.append(f"The {cls.content_name} are kept in {chosen_directory}")
        return store

    @property
    def file_store(self) -> FileStore:
        """The storage directory in use."""
        return self.autosave.file_store

    @property
    def is_relocated(self) -> bool:
        """Whether the storage directory differs from the default."""
        return self.file_store.directory != self._default_directory

    def list_record_names(self) -> list[str]:
        """Return the sorted names of the records of all source files, saved or not."""
        names = {*self._list_file_names(), *self.autosave.get_unsaved()}
        return sorted(name for name in names if name.rpartition("/")[2] not in self.reserved_names)

    def get_source_name(self, record_name: str) -> str:
        """Return the path of the source file of a record, relative to `source_directory`.

        Args:
            record_name: The name of a record file.
        """
        return record_name.rpartition(".")[0]

    def find_orphaned_records(self) -> list[str]:
        """Return the names of the records whose source file was renamed, moved or deleted."""

        @functools.cache
        def list_directory(subdirectory: str) -> set[str]:
            # A listing also detects a change of letter case, where the file system ignores case.
            with contextlib.suppress(OSError):
                return set(os.listdir(self.source_directory / subdirectory))  # noqa: PTH208
            return set()

        sources = {name: self.get_source_name(name).rpartition("/") for name in self.list_record_names()}
        return [name for name, (parent, _, file) in sources.items() if file not in list_directory(parent)]

    def move_records(self, new_names: Mapping[str, str]) -> None:
        """Give records to the source files that were renamed or moved, and add a notice.

        Args:
            new_names: The new record name by old record name.
        """
        unsaved = self.autosave.get_unsaved()
        new_names = {old: new for old, new in new_names.items() if old not in unsaved and new not in unsaved}
        if new_names:
            self.file_store.move_files(new_names)
            sources = {self.get_source_name(old): self.get_source_name(new) for old, new in new_names.items()}
            old_source, new_source = next(iter(sources.items()))
            others = f", and those of {len(sources) - 1:,} more" if len(sources) > 1 else ""
            self.notices.append(
                f"The {self.content_name} of {old_source} followed it to {new_source}{others}"
            )

    def read_record_file(
        self, name: str, record_type: type[Record], *, to_edit: bool = False
    ) -> Record | None:
        """Return the latest record, saved or not, or None if there is none.

        Args:
            name: The file name in the storage directory.
            record_type: Decodes the file.
            to_edit: Allow a later save to replace the file.

        Raises:
            InputError: The file cannot be read or decoded.
        """
        if isinstance(unsaved := self.autosave.get_unsaved().get(name), record_type):
            return unsaved
        return self.file_store.read_file(
            name, lambda content: self._decode_record(content, record_type), to_edit=to_edit
        )

    def preload_record_file(self, name: str, record_type: type[Record]) -> Record | None:
        """Decode a saved record, so that reading the same content again is quick. A worker may call this.

        Args:
            name: The file name in the storage directory.
            record_type: Decodes the file into an immutable record.

        Returns:
            The record, or None if it is missing or unreadable.
        """

        def decode_record(content: bytes) -> Record:
            record = self._decode_record(content, record_type)
            self._preloaded.append((content, record))
            return record

        with contextlib.suppress(InputError):
            return self.file_store.read_file(name, decode_record, to_edit=False)
        return None

    def open_record_file(
        self, name: str, record_type: type[Record], describe_mismatch: Callable[[Record], str | None]
    ) -> tuple[Record | None, str | None]:
        """Read a record for editing. Overwriting is blocked if it is unreadable or its source has changed.

        Args:
            name: The file name in the storage directory.
            record_type: Decodes the file.
            describe_mismatch: Compares the fingerprint in a record with that of the source file. It
                returns a message for the user if they differ, and otherwise None.

        Returns:
            The record, or None if it is missing or unreadable; and why overwriting is blocked, or None.
        """
        try:
            record = self.read_record_file(name, record_type, to_edit=True)
        except InputError as error:
            return None, str(error)
        conflict_reason = None if record is None else describe_mismatch(record)
        if conflict_reason:
            self.file_store.block_overwrite(name, conflict_reason)
        return record, conflict_reason

    def list_conflicts(self) -> list[str]:
        """Return the names of the files whose last write failed with a `ConflictError`."""
        return [name for name, error in self.autosave.failures.items() if isinstance(error, ConflictError)]

    def rename_to_backups(self, names: Iterable[str]) -> None:
        """Rename conflicting files to backups, and retry the failed writes.

        Args:
            names: File names in the storage directory.
        """
        for name in names:
            self.file_store.rename_to_backup(name)
        self.autosave.retry_writes()

    def find_storage_directory(self, directory: Path) -> Path | None:
        """Resolve the user's choice to an existing storage directory. None stands for the default one.

        Args:
            directory: A storage directory, or the parent of one named `directory_name`.

        Raises:
            InputError: The directory contains no record files.
        """
        if (directory / self.directory_name).is_dir():
            directory /= self.directory_name
        if directory == self._default_directory:
            return None
        if not any(directory.glob(self.file_pattern)):
            raise InputError(f"{directory}: this folder contains no {self.content_name}")
        return directory

    def relocate_storage(self, directory: Path) -> None:
        """Copy all saved records to another directory, and save there from then on.

        Args:
            directory: The new storage directory. It must contain no record files.
        """
        self.autosave.flush()
        if any(directory.glob(self.file_pattern)):
            raise InputError(
                f"{directory}: this folder contains other {self.content_name}; choose an empty one"
            )
        new_file_store = FileStore(directory)
        unsaved = self.autosave.get_unsaved()
        try:
            for name in self._list_file_names():
                if name not in unsaved:
                    with open_input(self.file_store.get_path(name)) as stream:
                        content = stream.read()
                    new_file_store.write_file(name, content)
        except InputError:
            new_file_store.close()
            raise
        self.file_store.close()
        self.autosave.file_store = new_file_store
        self.update_redirect_file()
        self.autosave.retry_writes()

    def update_redirect_file(self) -> None:
        """Record the storage directory for this user, and in `REDIRECT_FILE` if that can be written."""
        self.location_warning = None
        chosen_directory = self.file_store.directory if self.is_relocated else None
        write_location(self.directory_name, self.source_directory, chosen_directory)
        redirect_path = self._default_directory / REDIRECT_FILE
        with contextlib.suppress(OSError):
            if self.is_relocated:
                redirect_path.parent.mkdir(exist_ok=True)
                # Not atomic, because on a full disk even an empty file indicates the relocation.
                redirect_path.write_bytes(bytes(self.file_store.directory))
            else:
                redirect_path.unlink()

    def close(self) -> None:
        """Wait for the queued writes, and release the storage directory."""
        self.autosave.close()

    @classmethod
    def _read_redirect(cls, source_directory: Path) -> Path | None:
        """Return the directory that `REDIRECT_FILE` names, if both exist."""
        with contextlib.suppress(OSError, ValueError):
            content = (source_directory / cls.directory_name / REDIRECT_FILE).read_bytes()
            if content and (directory := Path(os.fsdecode(content))).is_dir():
                return directory
        return None

    def _decode_record(self, content: bytes, record_type: type[Record]) -> Record:
        for preloaded_content, record in self._preloaded.copy():  # Another thread may append.
            if preloaded_content == content and isinstance(record, record_type):
                return record
        return record_type.decode(content)

    def _list_file_names(self) -> list[str]:
        return [
            name
            for subdirectory in list(self.subdirectories)  # Another thread may add one.
            for name in self.file_store.list_names(subdirectory, self.file_pattern)
        ]

    def _find_location_warning(self, is_explicit: bool) -> str | None:
        directory = self.file_store.directory
        if is_explicit and not directory.is_dir():
            return f"The {self.content_name} were kept in {directory}, which cannot be found"
        with contextlib.suppress(OSError):  # Without a redirect file there is no warning.
            redirect_path = self._default_directory / REDIRECT_FILE
            if not is_explicit:
                destination = os.fsdecode(redirect_path.read_bytes()) or "another folder"
                return f"Newer {self.content_name} were saved in {destination}"
            if self.is_relocated and any(
                path.stat().st_mtime > redirect_path.stat().st_mtime
                for path in self._default_directory.glob(self.file_pattern)
            ):
                return (
                    f"The {self.content_name} in {directory} are in use, but others have since been "
                    f"saved in {self._default_directory}"
                )
        return None
