"""Loading and automatic saving of projects."""

import contextlib
import os
import secrets
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from segmentation.base.errors import InputError
from segmentation.storage.file_store import FileStore
from segmentation.storage.project_store import ProjectStore
from tracking.project.project import Project, VideoFingerprint, compute_video_digest
from tracking.project.relinking import find_detached_record, list_nearby_directories, read_saved_digest
from tracking.project.writer import ProjectWriter


class TrackStore(ProjectStore):
    """Stores one `Project` file for each video in a directory.

    Args:
        source_directory: The directory of the videos.
        storage_directory: The directory of the project files, if it is not the default one.
    """

    content_name = "tracks"
    directory_name = "modeseek-tracks"
    file_pattern = "*.npz"

    def __init__(self, source_directory: Path, storage_directory: Path | None = None) -> None:
        super().__init__(source_directory, storage_directory)
        self._writer = ProjectWriter()
        self.autosave.write_record = self._writer.write_project

    def read_project(self, video_path: Path, fingerprint: VideoFingerprint | None = None) -> Project | None:
        """Return the latest project of a video, saved or not, or None. No file is changed.

        The project is also found if the video has been renamed, or moved from a nearby directory.

        Args:
            video_path: A video in `source_directory`.
            fingerprint: That of the video. Without it, a renamed directory of frames is not recognized.
        """
        name = self.get_file_name(video_path)
        project = self.read_record_file(name, Project)
        digest = fingerprint.sha256 if fingerprint else None
        with contextlib.suppress(InputError):
            digest = digest or compute_video_digest([video_path])
        if (
            digest
            and not (project and project.video.sha256 == digest)
            and (found := self._find_record(digest))
        ):
            file_store, old_name = found
            return file_store.read_file(old_name, Project.decode, to_edit=False)
        return project

    def open_project(
        self, video_path: Path, fingerprint: VideoFingerprint, former_directories: Iterable[Path] = ()
    ) -> tuple[Project, str | None]:
        """Load a project for editing. The file of a video that was renamed or moved follows it.

        Args:
            video_path: A video in `source_directory`.
            fingerprint: That of the video in its current state.
            former_directories: Where the video may have been, besides the nearby directories.

        Returns:
            The project, which is empty if its file is missing, unreadable or of other dimensions; and why
            overwriting the file is blocked, or None.
        """

        def describe_mismatch(project: Project) -> str | None:
            return (
                None
                if project.video == fingerprint
                else f"{video_path.name} has changed since it was tracked"
            )

        name = self.get_file_name(video_path)
        is_unsaved = name in self.autosave.get_unsaved()
        if not is_unsaved and (unmoved_project := self._follow_video(name, fingerprint, former_directories)):
            return unmoved_project, None
        project, conflict_reason = self.open_record_file(name, Project, describe_mismatch)
        if project and not is_unsaved:
            self._writer.set_saved_project(self.file_store, name, project)
        if project and project.video.has_same_dimensions(fingerprint):
            return replace(project, video=fingerprint), conflict_reason
        return Project.create_empty(fingerprint), conflict_reason

    def save_project(self, video_path: Path, project: Project) -> None:
        """Schedule a project to be written in the background.

        Args:
            video_path: A video in `source_directory`.
            project: Replaces the video's saved project.
        """
        self.autosave.schedule_save(self.get_file_name(video_path), project)

    @staticmethod
    def get_file_name(video_path: Path) -> str:
        """Return the name of a video's project file.

        Args:
            video_path: A video file or a directory of frames.
        """
        return f"{video_path.name}.npz"

    def _find_record(self, digest: str, directories: Iterable[Path] = ()) -> tuple[FileStore, str] | None:
        """Return the store and the name of a file that was saved for the video under another path."""
        own_directory = self.source_directory.absolute()
        for directory in dict.fromkeys(
            [own_directory, *directories, *list_nearby_directories(own_directory)]
        ):
            file_store = self.file_store
            if directory != own_directory:
                if not os.path.isdir(directory / self.directory_name):  # noqa: PTH112 (never raises)
                    continue
                file_store = FileStore(directory / self.directory_name)
            paths = (
                (name, file_store.get_path(name)) for name in file_store.list_names("", self.file_pattern)
            )
            if name := find_detached_record(paths, directory, digest):
                return file_store, name
        return None

    def _follow_video(
        self, name: str, fingerprint: VideoFingerprint, directories: Iterable[Path]
    ) -> Project | None:
        """Move the video's former file to `name`. Return its project only if that is not possible."""
        path = self.file_store.get_path(name)
        is_occupied = os.path.exists(path)  # noqa: PTH110 (never raises)
        if is_occupied and read_saved_digest(path) in (fingerprint.sha256, None):
            return None
        if (found := self._find_record(fingerprint.sha256, directories)) is None:
            return None
        file_store, old_name = found
        if file_store is self.file_store:
            self.move_records({old_name: name})
            return None
        with contextlib.suppress(InputError), contextlib.closing(file_store):
            if project := file_store.read_file(old_name, Project.decode, to_edit=False):
                self.notices.append(f"The tracks followed the video from {file_store.directory.parent}")
                try:
                    if is_occupied:
                        self.file_store.move_files({name: f"moved-{secrets.token_hex(4)}-{name}"})
                    self.file_store.write_file(name, project.encode())
                except InputError:
                    return project
                # Otherwise the outdated file would be used if the video were moved back.
                file_store.rename_to_backup(old_name)
        return None
