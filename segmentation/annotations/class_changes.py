"""Edits of the class list as steps of an annotation's undo history."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from segmentation.annotations.class_list_record import ClassReference
from segmentation.annotations.classes import LabelClass

if TYPE_CHECKING:
    from segmentation.annotations.class_registry import ClassRegistry


@dataclass
class ClassChange:
    """A call of `ClassRegistry.replace_class` as a `ReversibleChange`, for `Annotation.apply_change`."""

    registry: "ClassRegistry"
    """The class list to change."""
    old_class: LabelClass | None
    """None if the change adds a class."""
    new_class: LabelClass | None
    """None if the change deletes a class."""
    nbytes: int = 0
    """Negligible beside the overhead of an undo step."""

    def set_applied(self, is_applied: bool) -> None:
        """Apply or revert the change, unless the id has come to mean another class in the meantime.

        Args:
            is_applied: True stores `new_class`, and false restores `old_class`.
        """
        old, new = (self.old_class, self.new_class) if is_applied else (self.new_class, self.old_class)
        self.registry.reload_classes()
        changed_ids = {label_class.id for label_class in (old, new) if label_class}
        current = next((item for item in self.registry.classes if item.id in changed_ids), None)
        if (current and current.name) == (old and old.name):
            self.registry.replace_class(old, new)


@dataclass
class ClassMerge:
    """A call of `ClassRegistry.merge_class` as a `ReversibleChange`, for `Annotation.apply_change`."""

    registry: "ClassRegistry"
    """The class list to change."""
    source: LabelClass
    """The class that is removed."""
    target: LabelClass
    """The class that takes its objects."""
    nbytes: int = 0
    """Negligible beside the overhead of an undo step."""
    _references: list[ClassReference] = field(default_factory=list)

    def set_applied(self, is_applied: bool) -> None:
        """Apply or revert the merge.

        Args:
            is_applied: True merges the classes, and false separates them.
        """
        self.registry.reload_classes()
        if not is_applied:
            self.registry.split_class(self.source, self._references)
        elif {self.source.id, self.target.id} <= {label_class.id for label_class in self.registry.classes}:
            self._references = self.registry.merge_class(self.source, self.target.id)
