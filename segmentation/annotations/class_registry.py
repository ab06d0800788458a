"""The class list that the images of a directory tree share.

Every saved file names its classes in full, as a `ClassReference`. An id alone is never trusted: a reference
is resolved through the aliases that renames and merges leave, or else by its name.
"""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.class_changes import ClassChange
from segmentation.annotations.class_list_record import ClassListRecord, ClassReference
from segmentation.annotations.class_migration import is_version_1
from segmentation.annotations.classes import DEFAULT_CLASSES, IGNORE_CLASS, Classes, LabelClass
from segmentation.annotations.record_format import ID_LIMIT
from segmentation.base.errors import InputError
from segmentation.storage.autosave import Autosave, Encodable

CLASSES_FILE = "classes.json"
# The target of an alias whose class was deleted.
DELETED_ID = 0


class ClassRegistry:
    """Maintains `CLASSES_FILE`. The id of a deleted class is not assigned to a new one. It is thread-safe.

    Args:
        autosave: Gives access to the storage directory.
        read_list: Reads `CLASSES_FILE` for editing, and returns None if it is missing.

    Attributes:
        list_id: Identifies this list in saved files.
        read_error: Why the file could not be read, or None.
        is_stored: Whether the list has been read from the file, or scheduled to be written to it.
        is_modified: Whether the list differs from the one that was last read, or scheduled to be written.
        merge_count: Incremented when classes are merged, or a merge is reverted.
        get_used_ids: Returns the ids that open documents use. Those classes are never dropped.
        on_renumbered: Receives the new ids by old id when another window has taken ids that were in use.
    """

    def __init__(
        self, autosave: Autosave[Encodable], read_list: Callable[[], ClassListRecord | None]
    ) -> None:
        self._autosave = autosave
        self._read_list = read_list
        self._mutex = threading.RLock()
        self._classes_by_id = _index_by_id(DEFAULT_CLASSES)
        self._aliases: dict[ClassReference, int] = {}
        self._deleted_by_id: dict[int, LabelClass] = {}
        # The common ancestor of this list and the file, and the list that will be that once it is written.
        self._base_classes: Classes = ()
        self._scheduled_classes: Classes = ()
        self.list_id = secrets.token_hex(8)
        self.read_error: str | None = None
        self.is_stored = False
        self.is_modified = False
        self.merge_count = 0
        self.get_used_ids: Callable[[], set[int]] = set
        self.on_renumbered: Callable[[Mapping[int, int]], None] = lambda _: None
        try:
            if (record := read_list()) and record.classes:
                self._load_record(record)
        except InputError as error:
            self.read_error = str(error)

    @property
    def classes(self) -> Classes:
        """At least one class, sorted by id."""
        with self._mutex:
            return tuple(self._classes_by_id[class_id] for class_id in sorted(self._classes_by_id))

    def find_class(self, name: str) -> LabelClass | None:
        """Return the class with a name, or None.

        Args:
            name: Compared exactly. Of several classes with it, that with the lowest id is returned.
        """
        return next((label_class for label_class in self.classes if label_class.name == name), None)

    def resolve_classes(self, list_id: str, classes: Classes) -> dict[int, int]:
        """Return the current id of each class of a saved file, by its id there.

        Unknown classes are added without saving, under their own ids where those are free.

        Args:
            list_id: That of the class list that the file was saved with.
            classes: The classes as the file states them.
        """
        with self._mutex:
            if classes and self._is_placeholder():
                self._classes_by_id = {}
            class_ids = {}
            # Classes with a free id go first, so that a renumbered class does not take it.
            for label_class in sorted(classes, key=lambda label_class: label_class.id in self._classes_by_id):
                class_id = self._find_reference(list_id, label_class) or self._add_class(label_class)
                class_ids[label_class.id] = class_id
                reference = list_id, label_class.id, label_class.name
                is_current = list_id == self.list_id and class_id == label_class.id
                if not is_current and self._aliases.get(reference) != class_id:
                    self._aliases[reference] = class_id
                    self.is_modified = True
            return class_ids

    def adopt_list(self, record: ClassListRecord, *, is_subdirectory: bool = False) -> dict[str, str]:
        """Merge the class list of a related directory by name, with its aliases, without saving.

        Args:
            record: The other list. Its classes that were deleted from this one stay deleted.
            is_subdirectory: Leaves out its renames and merges, which `resolve_record_classes` applies. Those
                of version 1 files prevail instead, because their list ids are unique to the subdirectory.

        Returns:
            The new name by old name of each class that the other list has renamed or merged, and this one
            has under both names.
        """
        with self._mutex:
            classes = tuple(
                label_class
                for label_class in record.classes
                if self._aliases.get((record.list_id, label_class.id, label_class.name)) != DELETED_ID
            )
            linked_ids = record.find_linked_ids(self._create_record())
            for item in classes:
                if item.id in linked_ids and record.list_id != self.list_id:
                    self._aliases.setdefault((record.list_id, item.id, item.name), linked_ids[item.id])
            new_ids = self.resolve_classes(record.list_id, classes)
            new_names = {}
            for reference, old_id in record.aliases.items():
                list_id, class_id, name = reference
                is_known = reference in self._aliases or list_id == self.list_id
                known_id = is_known and self._find_reference(list_id, LabelClass.from_id(class_id, name))
                if known_id and known_id != (new_id := new_ids.get(old_id, known_id)):
                    new_names[self._classes_by_id[known_id].name] = self._classes_by_id[new_id].name
                    if is_subdirectory and is_version_1(list_id):
                        self._aliases[reference] = new_id
                        self.is_modified = True
            excluded = record.find_renamed_classes() if is_subdirectory else {}
            aliases = {
                reference: class_id
                for reference, class_id in record.aliases.items()
                if reference not in excluded or is_version_1(reference[0])
            }
            self._adopt_aliases(aliases, new_ids)
            return new_names

    def follow_list(self, record: ClassListRecord) -> dict[str, str]:
        """Apply the renames and merges of a list that includes this one, without saving.

        Args:
            record: The list of a directory above.

        Returns:
            The new name by old name of each class that has changed.
        """
        with self._mutex:
            names = {label_class.id: label_class.name for label_class in record.classes}
            linked_ids = self._create_record().find_linked_ids(record)
            new_names = {key: names[linked_id] for key, linked_id in linked_ids.items()}
            changed = [item for item in self.classes if new_names.get(item.id, item.name) != item.name]
            # All are renamed before any is merged, because classes may have exchanged their names.
            for item in changed:
                self._store_class(replace(item, name=new_names[item.id]))
            for item in reversed(changed):
                source = self._classes_by_id[item.id]
                namesakes = (other for other in self.classes if other.name == source.name and other != source)
                if target := next(namesakes, None):
                    self._remove_merged_class(source, target.id)
            if changed:
                ids_by_name = {item.name: item.id for item in self.classes}
                own_ids = {key: ids_by_name[name] for key, name in names.items() if name in ids_by_name}
                self._adopt_aliases(record.aliases, own_ids)
            return {item.name: new_names[item.id] for item in changed}

    def register_classes(
        self, entries: Sequence[tuple[int | None, str | None]], annotation: Annotation | None = None
    ) -> list[int]:
        """Return the id of each class of an imported file. Missing classes are added, and the list is saved.

        A class is matched by its name, or by its id if it has no name. A new class keeps its id if that is
        free. The default class of a new directory is replaced unless it is used or requested.

        Args:
            entries: The id and the name of each class. Either may be None, but not both.
            annotation: Makes the additions part of the current undo step of this annotation.
        """
        with self._mutex:
            self.reload_classes()
            placeholder = DEFAULT_CLASSES[0] if self._is_placeholder() else None
            if placeholder and (
                any(name == placeholder.name for _, name in entries)
                or (placeholder.id, None) in entries
                or (annotation and annotation.metadata.used_class_ids)
            ):
                placeholder = None
            known = {item.id: item for item in (*self.classes, IGNORE_CLASS) if item is not placeholder}
            ids_by_name = {item.name: item.id for item in reversed(known.values())}
            taken_ids = {*known, *self._list_retired_ids()}
            next_id = max([0, *taken_ids, *(key for key, _ in entries if key and key < ID_LIMIT // 2)]) + 1
            class_ids = {}
            # Entries with the id 0 go last. Roboflow's COCO files repeat the name of a class under that id.
            for entry in sorted(entries, key=lambda entry: entry[0] == 0):
                class_id, given_name = entry
                name = f"class {class_id}" if given_name is None else given_name
                if class_id in known and given_name in (None, known[class_id].name):
                    class_ids[entry] = class_id
                    continue
                if name not in ids_by_name:
                    if not class_id or not 0 < class_id < ID_LIMIT or class_id in taken_ids:
                        class_id, next_id = next_id, next_id + 1
                    taken_ids.add(class_id)
                    ids_by_name[name] = class_id
                    replaced = placeholder if placeholder and placeholder.id == class_id else None
                    self._apply_change(replaced, LabelClass.from_id(class_id, name), annotation)
                class_ids[entry] = ids_by_name[name]
            if placeholder and placeholder.id not in taken_ids and len(self._classes_by_id) > 1:
                self._apply_change(placeholder, None, annotation)
                del self._deleted_by_id[placeholder.id]
            return [class_ids[entry] for entry in entries]

    def create_class(self, name: str | None = None) -> LabelClass:
        """Return a class with an unused id. Pass it to `replace_class` to add it.

        Args:
            name: The default is "class ID".
        """
        with self._mutex:
            self.reload_classes()
            return LabelClass.from_id(self._get_next_id(), name)

    def replace_class(self, old_class: LabelClass | None, new_class: LabelClass | None) -> None:
        """Add, update or delete one class, and save the list. The last class is never deleted.

        Args:
            old_class: The class to update or delete, or None to add one.
            new_class: The class to store under its id, or None to delete `old_class`.
        """
        with self._mutex:
            self.reload_classes()
            if new_class:
                self._store_class(new_class)
            elif old_class and old_class.id in self._classes_by_id and len(self._classes_by_id) > 1:
                self._deleted_by_id[old_class.id] = self._classes_by_id.pop(old_class.id)
                self._redirect_aliases(old_class.id, DELETED_ID)
            self.save_classes()

    def merge_class(self, source: LabelClass, target_id: int) -> list[ClassReference]:
        """Remove a class, so that every saved reference to it means another class, and save the list.

        Args:
            source: The class to remove. Open annotations must be given `target_id` by the caller.
            target_id: The class that takes its objects.

        Returns:
            The references that were redirected, for `split_class`.
        """
        with self._mutex:
            references = self._remove_merged_class(source, target_id)
            self.merge_count += 1
            self.save_classes()
            return references

    def split_class(self, source: LabelClass, references: Iterable[ClassReference]) -> None:
        """Revert `merge_class`, and save the list.

        Args:
            source: The class that was removed.
            references: The result of `merge_class`.
        """
        with self._mutex:
            self._classes_by_id[source.id] = source
            self._aliases |= dict.fromkeys(references, source.id)
            self.merge_count += 1
            self.save_classes()

    def restore_classes(self, class_ids: set[int]) -> None:
        """Restore deleted classes that are in use.

        Each image has its own undo history, so an undo can delete a class that another image uses.

        Args:
            class_ids: The classes that have objects.
        """
        with self._mutex:
            for class_id in class_ids & self._deleted_by_id.keys():
                self.replace_class(None, self._deleted_by_id.pop(class_id))

    def reload_classes(self) -> None:
        """Merge what another window or command has saved with the changes that are not yet written.

        The ids in the file are kept. A class whose id it has taken gets another: see `on_renumbered`.
        """
        with self._mutex, contextlib.suppress(InputError):  # The next save reports it as a conflict.
            if self._autosave.file_store.has_changed(CLASSES_FILE):
                is_pending = self._update_base_classes()
                if (record := self._read_list()) and record.classes:
                    self._merge_record(record)
                    if is_pending:
                        self.save_classes()

    def save_classes(self) -> None:
        """Schedule a write of the list."""
        with self._mutex:
            self._update_base_classes()
            self._scheduled_classes = self.classes
            self.is_stored, self.is_modified = True, False
            self._autosave.schedule_save(CLASSES_FILE, self._create_record())

    def _create_record(self) -> ClassListRecord:
        return ClassListRecord(self.classes, self.list_id, dict(self._aliases))

    def _remove_merged_class(self, source: LabelClass, target_id: int) -> list[ClassReference]:
        self._aliases[self.list_id, source.id, source.name] = source.id
        del self._classes_by_id[source.id]
        return self._redirect_aliases(source.id, target_id)

    def _is_placeholder(self) -> bool:
        """Return whether the list only holds the default class of a new directory, which nothing uses."""
        return (
            not (self.is_stored or self.is_modified or self.get_used_ids())
            and self.classes == DEFAULT_CLASSES
        )

    def _apply_change(
        self, old: LabelClass | None, new: LabelClass | None, annotation: Annotation | None
    ) -> None:
        if annotation:
            annotation.apply_change(ClassChange(self, old, new))
        else:
            self.replace_class(old, new)

    def _update_base_classes(self) -> bool:
        """Take the scheduled list as the base if it has been written, and return whether it is pending."""
        is_pending = CLASSES_FILE in self._autosave.get_unsaved()
        if not is_pending:
            self._base_classes = self._scheduled_classes
        return is_pending

    def _load_record(self, record: ClassListRecord) -> None:
        self._classes_by_id = _index_by_id(record.classes)
        self._aliases = dict(record.aliases)
        self._base_classes = self._scheduled_classes = record.classes
        self.is_stored, self.is_modified = True, is_version_1(record.list_id)
        if not self.is_modified:
            self.list_id = record.list_id

    def _merge_record(self, record: ClassListRecord) -> None:
        local_classes = () if self._is_placeholder() else self.classes
        local_list_id, local_aliases = self.list_id, self._aliases
        base_by_id, used_ids = _index_by_id(self._base_classes), self.get_used_ids()
        self._load_record(record)
        self._deleted_by_id = {
            key: item for key, item in self._deleted_by_id.items() if key not in self._classes_by_id
        }
        new_ids = {}
        for local_class in local_classes:
            base_class = base_by_id.get(local_class.id)
            class_id = self._find_reference(local_list_id, base_class or local_class)
            if class_id is None and base_class and local_class.id not in used_ids:
                continue  # The other window has deleted it.
            if class_id and base_class and base_class != local_class:
                self._store_class(replace(local_class, id=class_id))
            new_ids[local_class.id] = class_id = class_id or self._add_class(local_class)
            if (local_list_id, local_class.id) != (self.list_id, class_id):
                self._aliases[local_list_id, local_class.id, local_class.name] = class_id
                self.is_modified = True
        self._adopt_aliases(local_aliases, new_ids)
        if changed_ids := {old_id: new_id for old_id, new_id in new_ids.items() if old_id != new_id}:
            self.on_renumbered(changed_ids)

    def _adopt_aliases(self, aliases: Mapping[ClassReference, int], new_ids: Mapping[int, int]) -> None:
        for reference, old_id in aliases.items():
            list_id, class_id, name = reference
            current = self._classes_by_id.get(class_id)
            is_current = list_id == self.list_id and current and current.name == name
            if old_id in new_ids and reference not in self._aliases and not is_current:
                self._aliases[reference] = new_ids[old_id]
                self.is_modified = True

    def _find_reference(self, list_id: str, label_class: LabelClass) -> int | None:
        if (
            class_id := self._aliases.get((list_id, label_class.id, label_class.name))
        ) in self._classes_by_id:
            return class_id
        current = self._classes_by_id.get(label_class.id)
        match = current if current and current.name == label_class.name else self.find_class(label_class.name)
        return match.id if match else None

    def _add_class(self, label_class: LabelClass) -> int:
        if self._deleted_by_id.get(label_class.id) == label_class:
            del self._deleted_by_id[label_class.id]
        elif label_class.id in self._classes_by_id or label_class.id in self._list_retired_ids():
            # The color would otherwise be that of the class which has the id, if both have the default.
            label_class = LabelClass.from_id(self._get_next_id(), label_class.name)
        self._store_class(label_class)
        return label_class.id

    def _store_class(self, label_class: LabelClass) -> None:
        if (previous := self._classes_by_id.get(label_class.id)) and previous.name != label_class.name:
            self._aliases[self.list_id, previous.id, previous.name] = previous.id
        self._aliases.pop((self.list_id, label_class.id, label_class.name), None)
        self._classes_by_id[label_class.id] = label_class
        self.is_modified = True

    def _redirect_aliases(self, old_id: int, new_id: int) -> list[ClassReference]:
        references = [reference for reference, class_id in self._aliases.items() if class_id == old_id]
        self._aliases |= dict.fromkeys(references, new_id)
        return references

    def _list_retired_ids(self) -> set[int]:
        """Return the ids of the classes that were deleted while this list was open, or ever merged."""
        aliases = self._aliases.items()
        merged_ids = {key[1] for key, target in aliases if key[0] == self.list_id and target != DELETED_ID}
        return {*self._deleted_by_id, *merged_ids} - self._classes_by_id.keys()

    def _get_next_id(self) -> int:
        return max([0, *self._classes_by_id, *self._list_retired_ids()]) + 1


def _index_by_id(classes: Classes) -> dict[int, LabelClass]:
    return {label_class.id: label_class for label_class in classes}
