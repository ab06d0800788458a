"""Incremental saving: a save appends the rows that changed since the previous one."""

from typing import NamedTuple

from segmentation.storage.autosave import Encodable
from segmentation.storage.file_store import FileStore
from tracking.project.project import Project
from tracking.project.snapshot import encode_record

# A file is rewritten once it exceeds this multiple of its live content. The bytes that are rewritten are
# then fewer than those appended since the last rewrite.
COMPACTION_RATIO = 2
# Smaller files are never compacted.
MIN_COMPACTION_BYTES = 2**20


class _SavedState(NamedTuple):
    """What a file contains.

    Attributes:
        project: The decoded content.
        checksum: The file's checksum in the `FileStore`.
        size_limit: File size in bytes above which the live content is measured again.
    """

    project: Project
    checksum: int | None
    size_limit: int = MIN_COMPACTION_BYTES


class ProjectWriter:
    """Appends to a project file whose content it knows, and replaces any other."""

    def __init__(self) -> None:
        self._states: dict[str, _SavedState] = {}

    def set_saved_project(self, file_store: FileStore, name: str, project: Project) -> None:
        """Record the content of a file that has just been read for editing.

        Args:
            file_store: The store that read the file.
            name: The file name.
            project: The decoded content.
        """
        self._states[name] = _SavedState(project, file_store.get_checksum(name))

    def write_project(self, file_store: FileStore, name: str, project: Encodable) -> None:
        """Save a project atomically. It serves as `Autosave.write_record`.

        Args:
            file_store: The destination.
            name: The file name.
            project: A `Project`.

        Raises:
            InputError: As for `FileStore.write_file`.
        """
        assert isinstance(project, Project)
        state = self._states.get(name)
        size_limit = MIN_COMPACTION_BYTES
        file_size = None
        if state and state.project.video == project.video:
            snapshot = project.to_snapshot()
            record = encode_record(snapshot, state.project.to_snapshot())
            file_size = file_store.append_record(name, record, state.checksum)
            size_limit = state.size_limit
            if file_size is not None and file_size > size_limit:
                size_limit = max(COMPACTION_RATIO * snapshot.estimate_size(), MIN_COMPACTION_BYTES)
        if file_size is None or file_size > size_limit:
            file_store.write_file(name, project.encode())
        self._states[name] = _SavedState(project, file_store.get_checksum(name), size_limit)
