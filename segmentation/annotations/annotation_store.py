"""The saved annotations and the class list of a directory of images."""

import contextlib
import functools
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.class_changes import ClassMerge
from segmentation.annotations.class_list_record import ClassListRecord
from segmentation.annotations.class_migration import (
    VERSION_1_PREFIX,
    describe_inferred_renames,
    get_version_1_list_id,
    migrate_class_list,
    rebase_class_list,
)
from segmentation.annotations.class_registry import CLASSES_FILE, ClassRegistry
from segmentation.annotations.classes import Classes, LabelClass
from segmentation.annotations.image_collection import LABELS_DIRECTORY, ImageCollection
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.annotations.record_store import RecordStore
from segmentation.annotations.records import AnnotationRecord, RecordHeader
from segmentation.annotations.source_image import SourceImage
from segmentation.annotations.subdirectory_lists import resolve_record_classes
from segmentation.annotations.training_strokes import get_strokes
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.io.files import write_bytes
from segmentation.storage.file_store import FileStore

LAST_IMAGE_FILE = "last-photo.txt"


class AnnotationStatus(StrEnum):
    """The progress of annotating one image. The values are shown to the user."""

    UNTOUCHED = "untouched"
    STARTED = "started"
    DONE = "done"
    PREDICTED = "predicted"
    UNREADABLE = "unreadable"


def compute_status(metadata: AnnotationMetadata, selection: NDArray[Any]) -> AnnotationStatus:
    """Return the status of a readable annotation.

    Args:
        metadata: That of the annotation.
        selection: The selection mask or its run values. Only whether any element is nonzero matters.
    """
    if metadata.done:
        return AnnotationStatus.DONE
    if metadata.is_predicted or metadata.predictions:
        return AnnotationStatus.PREDICTED
    has_work = metadata.class_ids or get_strokes(metadata) or selection.any()
    return AnnotationStatus.STARTED if has_work else AnnotationStatus.UNTOUCHED


class AnnotationStore(RecordStore):
    """One record file per image page, and a class list for all of them.

    Args:
        source_directory: The root of the images. Image paths passed to the methods must start with it.
        storage_directory: The directory of the record files, if it is not the default one.
        exclusive: False does not lock the directory. Use it to edit only the class list.

    Attributes:
        class_registry: The editable class list.
    """

    def __init__(
        self, source_directory: Path, storage_directory: Path | None = None, *, exclusive: bool = True
    ) -> None:
        super().__init__(source_directory, storage_directory, exclusive=exclusive)
        self._class_ids_by_record: dict[str, set[int]] = {}
        self._lists_by_subdirectory: dict[str, ClassListRecord] = {}
        self._open_annotations: list[weakref.ref[Annotation]] = []
        self.class_registry = ClassRegistry(
            self.autosave, lambda: self._read_class_list(CLASSES_FILE, to_edit=True)
        )
        self.class_registry.get_used_ids = self._get_used_class_ids
        self.class_registry.on_renumbered = self._renumber_classes
        self._follow_ancestor_lists()
        self._infer_classes()

    @property
    def classes(self) -> Classes:
        """At least one class, sorted by id."""
        return self.class_registry.classes

    def read_record(self, record_name: str) -> AnnotationRecord | None:
        """Return the latest record of an image, saved or not, with the ids of `classes`; or None.

        A class that the list lacks is added to it.

        Args:
            record_name: A result of `get_record_name`.

        Raises:
            InputError: The file cannot be read or decoded.
        """
        self._include_subdirectory(record_name.rpartition("/")[0])
        record = self.read_record_file(record_name, AnnotationRecord)
        return record and self._resolve_record(record_name, record)

    def get_status(self, image_path: Path) -> AnnotationStatus:
        """Return the status of the first page of an image, without decoding the image.

        Args:
            image_path: An image file in `source_directory`.
        """
        try:
            record = self.read_record(self.get_record_name(image_path))
        except InputError:
            return AnnotationStatus.UNREADABLE
        if record is None:
            return AnnotationStatus.UNTOUCHED
        return compute_status(record.metadata, record.selection.values)

    def find_image_with_class(self, class_id: int, monitor: Monitor) -> str | None:
        """Return the relative path of the first image that has an object or a stroke of a class, or None.

        Args:
            class_id: The class to search for.
            monitor: Receives progress, and can cancel.
        """
        record_names = self.list_record_names()
        for index, record_name in enumerate(record_names):
            monitor.report_progress(index / len(record_names))
            if (record := self.read_record(record_name)) and class_id in record.metadata.used_class_ids:
                return self.get_source_name(record_name)
        return None

    def open_annotation(self, image: SourceImage) -> tuple[Annotation, str | None]:
        """Load an annotation for editing.

        Args:
            image: An image in `source_directory`.

        Returns:
            The annotation, which is empty if its record is missing, unreadable or of another size; and why
            overwriting the record file is blocked, or None.
        """
        self.class_registry.reload_classes()
        record_name = self.get_record_name(image.path, image.page)
        self._include_subdirectory(record_name.rpartition("/")[0])
        describe_mismatch = functools.partial(self._describe_mismatch, image)
        record, conflict_reason = self.open_record_file(record_name, AnnotationRecord, describe_mismatch)
        # An unreadable record stays where it is, so that the user is told about it.
        if bool(record) == bool(conflict_reason) and self._follow_image(image, is_mismatch=bool(record)):
            record, conflict_reason = self.open_record_file(record_name, AnnotationRecord, describe_mismatch)
        if record and record.fingerprint.shape == image.fingerprint.shape:
            annotation = self._resolve_record(record_name, record).to_annotation()
        else:
            annotation = Annotation.create_empty(image.fingerprint.shape)
        self._open_annotations = [*(ref for ref in self._open_annotations if ref()), weakref.ref(annotation)]
        return annotation, conflict_reason

    def save_annotation(self, image: SourceImage, annotation: Annotation) -> None:
        """Schedule a write of an annotation, and of the class list if that has unsaved changes.

        Args:
            image: An image in `source_directory`.
            annotation: Its annotation. A snapshot is taken before this method returns.
        """
        record_name = self.get_record_name(image.path, image.page)
        registry = self.class_registry
        self._include_subdirectory(record_name.rpartition("/")[0])
        self._class_ids_by_record[record_name] = annotation.metadata.used_class_ids
        if not registry.is_stored:  # The user has seen the default class, so another list must not drop it.
            registry.is_modified = True
        registry.reload_classes()
        registry.restore_classes(set().union(*self._class_ids_by_record.values()))
        was_stored = registry.is_stored
        if registry.is_modified or not was_stored:
            registry.save_classes()
        if not was_stored:
            self.save_last_image_name(image.path)
        record = AnnotationRecord.from_annotation(
            annotation, image.fingerprint, self.classes, registry.list_id
        )
        self.autosave.schedule_save(record_name, record)

    def merge_classes(self, source: LabelClass, target: LabelClass, annotation: Annotation) -> None:
        """Give all objects of one class to another, in every image, and remove the class.

        No record is rewritten, because the class list keeps an alias. Other open annotations must be
        opened again.

        Args:
            source: The class to remove.
            target: Another class of the list.
            annotation: An open annotation. The merge becomes a part of its current undo step.
        """
        merged = annotation.metadata.remap_classes({source.id: target.id})
        annotation.update_metadata(class_ids=merged.class_ids, strokes=merged.strokes)
        annotation.apply_change(ClassMerge(self.class_registry, source, target))

    def rename_to_backups(self, names: Iterable[str]) -> None:
        """Rename conflicting files, and an unreadable class list, to backups, and retry the failed writes.

        Args:
            names: File names in the storage directory.
        """
        names = set(names)
        # A readable class list of another window is merged, never replaced.
        self.class_registry.reload_classes()
        if self.class_registry.read_error:
            names.add(CLASSES_FILE)
        elif not self.file_store.has_changed(CLASSES_FILE):
            names.discard(CLASSES_FILE)
        super().rename_to_backups(names)
        self.class_registry.read_error = None

    @staticmethod
    def read_last_image_name(source_directory: Path) -> str | None:
        """Return the relative path that `save_last_image_name` last wrote, or None.

        Args:
            source_directory: The root of the images.
        """
        with contextlib.suppress(OSError, ValueError):
            return os.fsdecode((source_directory / LABELS_DIRECTORY / LAST_IMAGE_FILE).read_bytes())
        return None

    def save_last_image_name(self, image_path: Path) -> None:
        """Record the image at which to resume. Nothing is written in a directory that was only viewed.

        Args:
            image_path: An image file in `source_directory`.
        """
        if self.class_registry.is_stored:
            relative_path = self.get_relative_path(image_path)
            self.autosave.submit_task(functools.partial(self._write_last_image_name, relative_path))

    def _write_last_image_name(self, relative_path: str) -> None:
        with contextlib.suppress(InputError):
            path = self.source_directory / LABELS_DIRECTORY / LAST_IMAGE_FILE
            write_bytes(path, os.fsencode(relative_path))

    def _include_subdirectory(self, subdirectory: str) -> None:
        """Also merge the class list of the subdirectory, if it has one."""
        if subdirectory in self.subdirectories:
            return
        super()._include_subdirectory(subdirectory)
        record = None
        with contextlib.suppress(InputError):  # The records name their classes too.
            record = self._read_class_list(f"{subdirectory}/{CLASSES_FILE}")
        if record:
            record = record.rename_lists(VERSION_1_PREFIX, get_version_1_list_id(subdirectory))
            self._lists_by_subdirectory[subdirectory] = record
            new_names = self.class_registry.adopt_list(record, is_subdirectory=True)
            self.notices += [
                f"The class {old_name} was renamed to {new_name} in {subdirectory} only. "
                "If they are one class, merge them"
                for old_name, new_name in new_names.items()
            ]
        elif not self.class_registry.is_stored:
            record_names = sorted(self.file_store.list_names(subdirectory, self.file_pattern))
            self._add_record_classes(self._read_headers(record_names))

    def _collect_from_ancestor(self, images: ImageCollection, monitor: Monitor) -> set[str]:
        subdirectories = super()._collect_from_ancestor(images, monitor)
        if subdirectories:
            self._infer_classes()
        return subdirectories

    def _infer_classes(self) -> None:
        """Without a saved list, start from that of the data set above, or from the classes in the records."""
        if self.class_registry.is_stored:
            return
        headers = self._read_headers(self.list_record_names())
        list_ids = {header.list_id for header in headers.values()}
        for record in self._iterate_ancestor_lists() if headers else ():
            if record.list_id in list_ids:
                self.class_registry.adopt_list(record)
                break
        self._add_record_classes(headers)

    def _follow_ancestor_lists(self) -> None:
        """Apply the renames and merges that were made while a directory above was open."""
        for record in self._iterate_ancestor_lists() if self.class_registry.is_stored else ():
            self.notices += [
                f"The class {old_name} is now {new_name}, as in the folder above"
                for old_name, new_name in self.class_registry.follow_list(record).items()
            ]

    def _iterate_ancestor_lists(self) -> Iterator[ClassListRecord]:
        """Yield the readable class lists of format version 2 in the directories above, the nearest first."""
        directory = Path(os.path.normpath(self.source_directory.absolute()))
        storage_directories = (
            self.file_store.directory.parents
            if self.is_relocated
            else [ancestor / LABELS_DIRECTORY for ancestor in directory.parents]
        )
        for ancestor, storage_directory in zip(directory.parents, storage_directories, strict=False):
            with contextlib.suppress(InputError):
                record = FileStore(storage_directory).read_file(CLASSES_FILE, ClassListRecord.decode)
                if record and record.list_id:
                    yield rebase_class_list(record, directory.relative_to(ancestor).as_posix())

    def _read_class_list(self, name: str, *, to_edit: bool = False) -> ClassListRecord | None:
        if record := self.file_store.read_file(name, ClassListRecord.decode, to_edit=to_edit):
            record = migrate_class_list(record, self.file_store.get_path(name))
            self.notices += describe_inferred_renames(record)
        return record

    def _add_record_classes(self, headers: Mapping[str, RecordHeader]) -> None:
        for record_name, header in headers.items():
            self._resolve_classes(record_name, header.list_id, header.classes)

    def _resolve_classes(self, record_name: str, list_id: str, classes: Classes) -> dict[int, int]:
        registry = self.class_registry
        if not list_id:
            return registry.resolve_classes(get_version_1_list_id(record_name.rpartition("/")[0]), classes)
        return resolve_record_classes(registry, self._lists_by_subdirectory, record_name, list_id, classes)

    def _resolve_record(self, record_name: str, record: AnnotationRecord) -> AnnotationRecord:
        registry = self.class_registry
        known_classes = self.classes if registry.is_stored else ()
        class_ids = self._resolve_classes(record_name, record.list_id, record.classes)
        classes = tuple(label_class for label_class in self.classes if label_class.id in class_ids.values())
        if known_classes and (names := [item.name for item in classes if item not in known_classes]):
            self.notices.append(
                f"Classes added from the labels of {self.get_source_name(record_name)}: {', '.join(names)}"
            )
            known_names = {item.id: item.name for item in known_classes}
            self.notices += [
                f"If {item.name} was renamed to {known_names[item.id]}, merge the two classes"
                for item in record.classes
                if not record.list_id and item.name in names and item.id in known_names
            ]
        metadata = record.metadata.remap_classes(class_ids)
        return replace(record, classes=classes, metadata=metadata, list_id=registry.list_id)

    def _get_used_class_ids(self) -> set[int]:
        annotations = filter(None, (reference() for reference in self._open_annotations))
        open_ids = (annotation.metadata.used_class_ids for annotation in annotations)
        return set().union(*open_ids, *list(self._class_ids_by_record.values()))

    def _renumber_classes(self, new_ids: Mapping[int, int]) -> None:
        for annotation in filter(None, (reference() for reference in self._open_annotations)):
            annotation.remap_classes(new_ids)
        self._class_ids_by_record = {
            record_name: {new_ids.get(class_id, class_id) for class_id in class_ids}
            for record_name, class_ids in self._class_ids_by_record.items()
        }
