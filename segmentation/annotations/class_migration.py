"""Migration of class lists from format version 1.

Version 1 kept no history. A record whose class has another name in the list was either saved before the
class was renamed, or comes from another list. The migration turns the first kind into aliases.
"""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from segmentation.annotations.class_list_record import ClassListRecord, ClassReference
from segmentation.annotations.classes import DEFAULT_CLASSES, LabelClass
from segmentation.annotations.records import RecordHeader

# The list id of version 1 files is this prefix, followed by their subdirectory and a slash.
VERSION_1_PREFIX = "version-1/"
# The coarsest resolution of modification times (FAT), in seconds.
TIME_RESOLUTION = 2
# Files that were created within this many seconds of each other were copied together.
COPY_DURATION = 600


def is_version_1(list_id: str) -> bool:
    """Return whether a list id stands for files of format version 1.

    Args:
        list_id: That of a migrated class list.
    """
    return list_id.startswith(VERSION_1_PREFIX)


def get_version_1_list_id(subdirectory: str) -> str:
    """Return the list id that stands for the version 1 files of a directory.

    Args:
        subdirectory: Relative to the root of the images, or "" for the root.
    """
    return VERSION_1_PREFIX + (subdirectory and f"{subdirectory}/")


def migrate_class_list(record: ClassListRecord, path: Path) -> ClassListRecord:
    """Return a version 1 list with the aliases for the records beside it, or a later version unchanged.

    Args:
        record: The decoded list.
        path: Its file.
    """
    if record.list_id:
        return record
    listed = {label_class.id: label_class for label_class in record.classes}
    aliases: dict[ClassReference, int] = {
        (VERSION_1_PREFIX, key, item.name): key for key, item in listed.items()
    }
    classes_by_path = {}
    for record_path in path.parent.glob("*.*.json"):
        # A damaged record raises any exception. It is reported when its image is opened.
        with contextlib.suppress(Exception):
            header = RecordHeader.decode(record_path.read_bytes())
            classes_by_path[record_path] = () if header.list_id else header.classes
    used_keys = {(item.id, item.name) for classes in classes_by_path.values() for item in classes}
    replaced_keys = _read_replaced_classes(path)
    ranks = _rank_modification_times([path, *classes_by_path])
    is_renamed: dict[tuple[int, str], bool] = {}
    for record_path, classes in classes_by_path.items():
        for item in classes:
            key, current = (item.id, item.name), listed.get(item.id, item)
            if current.name == item.name or key in replaced_keys:
                continue
            if _has_default_name(item):
                is_explained = True
            elif ranks.get(record_path) == ranks.get(path):  # A copy has replaced the modification times.
                is_explained = _is_rename_likely(item, current, listed.values(), used_keys)
            else:
                is_explained = _precedes_list(record_path, path)
            is_renamed[key] = is_renamed.get(key, True) and is_explained
    aliases |= {(VERSION_1_PREFIX, *key): key[0] for key, is_alias in is_renamed.items() if is_alias}
    return ClassListRecord(record.classes, VERSION_1_PREFIX, aliases)


def describe_inferred_renames(record: ClassListRecord) -> list[str]:
    """Return a message for each rename that the migration has inferred, except from a default name.

    Args:
        record: A result of `migrate_class_list`.
    """
    names = {label_class.id: label_class.name for label_class in record.classes}
    return [
        f"Version 1 labels of the class {name} are read as {names[class_id]}, which has its id"
        for (_, class_id, name) in (record.aliases if is_version_1(record.list_id) else ())
        if name != names[class_id] and not _has_default_name(LabelClass.from_id(class_id, name))
    ]


def rebase_class_list(record: ClassListRecord, subdirectory: str) -> ClassListRecord:
    """Return a list for use in a subdirectory, without the aliases of version 1 files outside that.

    Args:
        record: A list of format version 2.
        subdirectory: Relative to the directory of the list.
    """
    prefix = get_version_1_list_id(subdirectory)
    aliases = {
        reference: class_id
        for reference, class_id in record.aliases.items()
        if reference[0].startswith(prefix) or not is_version_1(reference[0])
    }
    return replace(record, aliases=aliases).rename_lists(prefix, VERSION_1_PREFIX)


def _has_default_name(label_class: LabelClass) -> bool:
    return label_class.name in (DEFAULT_CLASSES[0].name, LabelClass.from_id(label_class.id).name)


def _is_rename_likely(
    saved: LabelClass, current: LabelClass, classes: Iterable[LabelClass], used_keys: set[tuple[int, str]]
) -> bool:
    """Return whether the classes share a custom color or a name up to case, or `current` has no object."""
    if _has_default_name(current) or any(label_class.name == saved.name for label_class in classes):
        return False
    return (
        saved.color == current.color != LabelClass.from_id(current.id).color
        or saved.name.casefold() == current.name.casefold()
        or (current.id, current.name) not in used_keys
    )


def _rank_modification_times(paths: Iterable[Path]) -> dict[Path, int]:
    """Return ascending ranks. Files that were written without a pause, as by one copy, share a rank."""
    times = {}
    for path in paths:
        with contextlib.suppress(OSError):
            times[path] = path.stat().st_mtime
    ranks = {}
    rank, previous_time = 0, 0.0
    for path in sorted(times, key=times.__getitem__):
        rank += times[path] - previous_time > TIME_RESOLUTION
        ranks[path], previous_time = rank, times[path]
    return ranks


def _read_replaced_classes(path: Path) -> set[tuple[int, str]]:
    """Return the ids and names in the lists that were replaced after a conflict. None of them was renamed."""
    classes = set()
    for backup_path in path.parent.glob(f"{path.name}.*.bak"):
        with contextlib.suppress(Exception):  # Most backups are of damaged files.
            backup = ClassListRecord.decode(backup_path.read_bytes())
            classes |= {(label_class.id, label_class.name) for label_class in backup.classes}
    return classes


def _precedes_list(record_path: Path, list_path: Path) -> bool:
    """Return whether a record was saved, and was in its directory, before the list last changed."""
    with contextlib.suppress(OSError):
        record_status, list_status = record_path.stat(), list_path.stat()
        return (
            record_status.st_mtime < list_status.st_mtime
            and record_status.st_ctime < list_status.st_ctime + COPY_DURATION
        )
    return False
