"""Resolves the classes of a record through the class list of its own subdirectory.

A copy of a directory has the same list id as the original, so equal references can mean different classes.
The renames and merges of a subdirectory are therefore applied by location, not as aliases of the root's list.
"""

import itertools
from collections.abc import Mapping

from segmentation.annotations.class_list_record import ClassListRecord
from segmentation.annotations.class_registry import ClassRegistry
from segmentation.annotations.classes import Classes


def resolve_record_classes(
    registry: ClassRegistry,
    lists_by_subdirectory: Mapping[str, ClassListRecord],
    record_name: str,
    list_id: str,
    classes: Classes,
) -> dict[int, int]:
    """Return the id in `registry` of each class of a record, by its id in the record.

    Args:
        registry: The class list of the root. Unknown classes are added to it.
        lists_by_subdirectory: The lists that `registry` has adopted.
        record_name: The path of the record, relative to the root.
        list_id: That of the class list that the record was saved with.
        classes: The classes as the record states them.
    """
    local_list = _find_list(lists_by_subdirectory, record_name, list_id)
    if local_list is None or list_id == registry.list_id:
        return registry.resolve_classes(list_id, classes)
    renamed_classes = local_list.find_renamed_classes()
    class_ids = {}
    for label_class in classes:
        if current := renamed_classes.get((list_id, label_class.id, label_class.name)):
            class_ids[label_class.id] = registry.resolve_classes(local_list.list_id, (current,))[current.id]
    other_classes = tuple(label_class for label_class in classes if label_class.id not in class_ids)
    return class_ids | registry.resolve_classes(list_id, other_classes)


def _find_list(
    lists_by_subdirectory: Mapping[str, ClassListRecord], record_name: str, list_id: str
) -> ClassListRecord | None:
    """Return the nearest enclosing list with `list_id`, else one with an alias for it, else any with it."""
    enclosing_lists = []
    subdirectory = record_name
    while subdirectory := subdirectory.rpartition("/")[0]:
        if record := lists_by_subdirectory.get(subdirectory):
            enclosing_lists.append(record)
    candidates = itertools.chain(
        (record for record in enclosing_lists if record.list_id == list_id),
        (record for record in enclosing_lists if any(key[0] == list_id for key in record.aliases)),
        (record for record in list(lists_by_subdirectory.values()) if record.list_id == list_id),
    )
    return next(candidates, None)
