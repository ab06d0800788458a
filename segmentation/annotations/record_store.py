"""The record files of a directory tree, and their links to its images."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from segmentation.annotations.class_registry import CLASSES_FILE
from segmentation.annotations.image_collection import LABELS_DIRECTORY, ImageCollection
from segmentation.annotations.records import AnnotationRecord, ImageFingerprint, RecordHeader
from segmentation.annotations.relinking import ImageVerifier, RecordIndex
from segmentation.annotations.source_image import SourceImage
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.io.page_numbering import convert_page_to_plane, convert_plane_to_page
from segmentation.storage.locations import read_locations
from segmentation.storage.project_store import ProjectStore

# The bytes that the search for moved images may read while the window opens a directory, and in a command.
QUICK_SEARCH_BYTES = 100 * 2**20
FULL_SEARCH_BYTES = 100 * 2**30


def parse_record_name(record_name: str) -> tuple[str, int]:
    """Return the relative path of the image and the plane index from 0; see `locate_record`.

    Args:
        record_name: A result of `RecordStore.get_record_name`.
    """
    if match := re.fullmatch(r"(.*)\.page(\d+)\.json", record_name):
        return match[1], int(match[2]) - 1
    return record_name.removesuffix(".json"), 0


class RecordStore(ProjectStore):
    """Names one record file per image page, and keeps it with its image when that is renamed or moved.

    The record of an image in a subdirectory is kept in that subdirectory, so it is found whichever
    directory above it is opened.

    Args:
        source_directory: The root of the images. Image paths passed to the methods must start with it.
        storage_directory: The directory of the record files, if it is not the default one.
        exclusive: See `FileStore`.
    """

    content_name = "labels"
    directory_name = LABELS_DIRECTORY
    file_pattern = "*.json"
    reserved_names = frozenset({CLASSES_FILE, "scale.json"})

    def __init__(
        self, source_directory: Path, storage_directory: Path | None = None, *, exclusive: bool = True
    ) -> None:
        super().__init__(
            source_directory, storage_directory, prerequisite_file=CLASSES_FILE, exclusive=exclusive
        )
        self._verifier = ImageVerifier()
        self._has_orphans: bool | None = None
        self._record_index: RecordIndex | None = None
        self._chosen_locations = read_locations(LABELS_DIRECTORY)

    def get_relative_path(self, image_path: Path) -> str:
        """Return the path that identifies an image, as in `ImageCollection.relative_paths`.

        Args:
            image_path: An image file in `source_directory`.
        """
        return image_path.relative_to(self.source_directory).as_posix()

    def get_record_name(self, image_path: Path, page: int = 0) -> str:
        """Return the name of a record file. It includes the suffix, so a.jpg and a.png do not collide.

        Args:
            image_path: An image file in `source_directory`.
            page: The page index, from 0.
        """
        relative_path = self.get_relative_path(image_path)
        plane = convert_page_to_plane(image_path, page)
        return f"{relative_path}.page{plane + 1}.json" if plane else f"{relative_path}.json"

    def locate_record(self, record_name: str) -> tuple[str, int]:
        """Return the relative path of the image and the page index from 0 that a record belongs to.

        Args:
            record_name: A result of `get_record_name`.
        """
        relative_path, plane = parse_record_name(record_name)
        return relative_path, convert_plane_to_page(self.source_directory / relative_path, plane)

    def get_source_name(self, record_name: str) -> str:
        """Return the relative path of the image of a record.

        Args:
            record_name: A result of `get_record_name`.
        """
        return parse_record_name(record_name)[0]

    def attach_images(
        self, images: ImageCollection, monitor: Monitor = NULL_MONITOR, *, is_quick: bool = False
    ) -> None:
        """Include the records of subdirectories, and move records to images that were moved.

        Args:
            images: Their root is `source_directory`.
            monitor: Receives progress, and can cancel.
            is_quick: Limit the search for moved images. `open_annotation` finds the rest, one at a time.
        """
        subdirectories = set(images.labeled_directories)
        if len(images) == 1:
            subdirectories.add(images.relative_paths[0].rpartition("/")[0])
        if self.is_relocated:  # The images of a subdirectory may all have been moved.
            directory = self.file_store.directory
            subdirectories |= {path.relative_to(directory).as_posix() for path in directory.glob("*/**/")}
        else:
            subdirectories |= self._collect_from_ancestor(images, monitor)
        root = self.source_directory.resolve()
        relocated = (path for path in self._chosen_locations if root in path.parents)
        subdirectories |= {path.relative_to(root).as_posix() for path in relocated if path.is_dir()}
        for subdirectory in sorted(subdirectories):
            self._include_subdirectory(subdirectory)
        self._record_index = None
        self._has_orphans = bool(self.find_orphaned_records())
        relative_paths = list(images.relative_paths)
        if not self._has_orphans:  # Images can still have exchanged their names.
            labeled_paths = set() if is_quick else set(map(self.get_source_name, self.list_record_names()))
            relative_paths = [path for path in relative_paths if path in labeled_paths]
        if relative_paths:
            max_bytes = QUICK_SEARCH_BYTES if is_quick else FULL_SEARCH_BYTES
            self._move_images(self._get_record_index().find_moves(relative_paths, max_bytes, monitor))

    def prepare_image(self, image: SourceImage) -> None:
        """Find and decode the record of an image ahead of time. A worker thread may call this.

        Args:
            image: An image in `source_directory`.
        """
        if record := self.preload_record_file(self.get_record_name(image.path, image.page), AnnotationRecord):
            with contextlib.suppress(InputError):
                if not self._verifier.is_same_image(
                    record.fingerprint, image.path, image.page, image.fingerprint
                ):
                    self._get_record_index()
                return
        if self._check_for_orphans():
            self._get_record_index()

    def check_image(self, image_path: Path, page: int, record: AnnotationRecord) -> None:
        """Raise `InputError` unless an image has the pixels that were annotated.

        Args:
            image_path: The image file. It is decoded only if its bytes have changed.
            page: The page index, from 0.
            record: The record of that page.
        """
        if not self._verifier.is_same_image(record.fingerprint, image_path, page):
            raise InputError(
                f"{image_path}: the photo has changed since it was labelled; open it to check its labels"
            )

    def has_record_changed(self, image_path: Path, page: int) -> bool:
        """Return whether another program has written a record, and this store has no newer one.

        Args:
            image_path: An image file in `source_directory`.
            page: The page index, from 0.
        """
        record_name = self.get_record_name(image_path, page)
        return record_name not in self.autosave.get_unsaved() and self.file_store.has_changed(record_name)

    def _describe_mismatch(self, image: SourceImage, record: AnnotationRecord) -> str | None:
        with contextlib.suppress(InputError):
            if self._verifier.is_same_image(record.fingerprint, image.path, image.page, image.fingerprint):
                return None
        message = f"{self.get_relative_path(image.path)} has changed since it was labelled"
        if record.fingerprint.shape != image.fingerprint.shape:
            message += f": it was {record.fingerprint.size_text} pixels"
            message += f", and is now {image.fingerprint.size_text}"
        return message

    def _include_subdirectory(self, subdirectory: str) -> None:
        """List the records of a subdirectory from now on, from wherever they were saved."""
        if subdirectory in self.subdirectories:
            return
        self.subdirectories.add(subdirectory)
        if self.is_relocated and self.file_store.get_directory(subdirectory).is_dir():
            return
        directory = self.source_directory / subdirectory
        location = self._chosen_locations and self._chosen_locations.get(directory.resolve())
        if location := location or self._read_redirect(directory):
            self.file_store.subdirectory_locations[subdirectory] = location
        elif self.is_relocated and any((directory / LABELS_DIRECTORY).glob(self.file_pattern)):
            self.file_store.subdirectory_locations[subdirectory] = directory / LABELS_DIRECTORY

    def _collect_from_ancestor(self, images: ImageCollection, monitor: Monitor) -> set[str]:
        """Fetch the records of images that came from the nearest labelled directory above, or its children.

        Returns:
            The subdirectories that may have received records.
        """
        directory = self.source_directory.resolve()
        ancestor = next((path for path in directory.parents if os.path.isdir(path / LABELS_DIRECTORY)), None)  # noqa: PTH112
        if ancestor is None or self.find_chosen_directory(ancestor, follow_redirect=True):
            return set()
        prefix = directory.relative_to(ancestor).as_posix()
        with contextlib.closing(RecordStore(ancestor)) as store:
            children = (path.parent.name for path in ancestor.glob(f"*/{LABELS_DIRECTORY}"))
            own_subdirectories = (f"{prefix}/{name}" for name in images.labeled_directories)
            store.subdirectories |= {prefix, *children, *own_subdirectories}
            orphaned_names = {
                Path(store.get_source_name(name)).name for name in store.find_orphaned_records()
            }
            candidates = [path for path in images.relative_paths if path.rpartition("/")[2] in orphaned_names]
            if not candidates:
                return set()
            relative_paths = [f"{prefix}/{path}" for path in candidates]
            store._move_images(
                store._get_record_index().find_moves(relative_paths, FULL_SEARCH_BYTES, monitor)
            )
            self.notices += store.notices
        return {path.rpartition("/")[0] for path in candidates}

    def _read_headers(self, record_names: Iterable[str]) -> dict[str, RecordHeader]:
        """Return the headers of the saved records that are readable, by record name."""
        headers = {}
        for record_name in record_names:
            with contextlib.suppress(InputError):
                if header := self.file_store.read_file(record_name, RecordHeader.decode, to_edit=False):
                    headers[record_name] = header
        return headers

    def _check_for_orphans(self) -> bool:
        if self._has_orphans is None:
            self._has_orphans = bool(self.find_orphaned_records())
        return self._has_orphans

    def _get_record_index(self) -> RecordIndex:
        index = self._record_index
        if index is None:
            fingerprints: dict[str, tuple[int, ImageFingerprint]] = {}
            for record_name, header in self._read_headers(self.list_record_names()).items():
                relative_path, page = self.locate_record(record_name)
                fingerprints.setdefault(relative_path, (page, header.fingerprint))
            orphaned_paths = map(self.get_source_name, self.find_orphaned_records())
            index = RecordIndex(self.source_directory, fingerprints, orphaned_paths, self._verifier)
            self._record_index = index
        return index

    def _follow_image(self, image: SourceImage, *, is_mismatch: bool) -> bool:
        """Give an image the records that are saved under its former path. Return whether there are any."""
        if not (is_mismatch or self._check_for_orphans()):
            return False
        relative_path = self.get_relative_path(image.path)
        former_path = self._get_record_index().claim_former_path(relative_path, image.fingerprint)
        if former_path:
            self._move_images({former_path: relative_path})
        return former_path is not None

    def _move_images(self, new_paths: Mapping[str, str]) -> None:
        """Rename the records of all pages, given the new relative path of each image by its former one."""
        if not new_paths:
            return
        for relative_path in new_paths.values():
            self._include_subdirectory(relative_path.rpartition("/")[0])
        sources = {name: self.get_source_name(name) for name in self.list_record_names()}
        self.move_records(
            {name: new_paths[path] + name[len(path) :] for name, path in sources.items() if path in new_paths}
        )
        # Records that were in the way have become orphans, under names that the index does not have.
        if not set(new_paths.values()).isdisjoint(sources.values()):
            self._record_index = self._has_orphans = None
