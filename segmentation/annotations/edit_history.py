"""The undo history of an annotation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from segmentation.annotations.changes import ReversibleChange
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.base.undo_stack import UndoStack

# Estimated memory use of one entry of `AnnotationMetadata.class_ids`.
BYTES_PER_OBJECT = 50
# Estimated memory overhead of one undo step, and of each change in it.
BYTES_PER_STEP = 1000


@dataclass
class _UndoStep:
    changes: list[ReversibleChange]
    old_metadata: AnnotationMetadata
    new_metadata: AnnotationMetadata
    nbytes: int


class EditHistory:
    """Changes take effect immediately. `commit_edit` groups those since the last call into one undo step.

    Args:
        metadata: The initial state.

    Attributes:
        history: The committed undo steps.
        revision: Incremented by every change.
    """

    def __init__(self, metadata: AnnotationMetadata) -> None:
        self.metadata = metadata
        self.history: UndoStack[_UndoStep] = UndoStack()
        self.revision = 0
        self._committed_metadata = metadata
        self._uncommitted_changes: list[ReversibleChange] = []

    @property
    def can_undo(self) -> bool:
        """Whether there is an undo step or an uncommitted change."""
        return self.history.can_undo or bool(self._uncommitted_changes)

    def apply_change(self, change: ReversibleChange) -> None:
        """Apply a change as part of the current undo step.

        Args:
            change: Not yet applied. It may affect state outside the annotation, such as the class list.
        """
        self._uncommitted_changes.append(change)
        change.set_applied(True)
        self.revision += 1

    def remap_classes(self, new_ids: Mapping[int, int]) -> None:
        """Follow a renumbering of the class list, in the undo history too. This is not an undo step.

        Args:
            new_ids: The new class id by old class id. Other classes keep their ids.
        """
        is_committed = self.metadata is self._committed_metadata
        self._committed_metadata = self._committed_metadata.remap_classes(new_ids)
        self.metadata = self._committed_metadata if is_committed else self.metadata.remap_classes(new_ids)
        for step in self.history:
            step.old_metadata = step.old_metadata.remap_classes(new_ids)
            step.new_metadata = step.new_metadata.remap_classes(new_ids)
        self.revision += 1

    def update_metadata(self, **changes: Any) -> None:
        """Replace fields of `metadata`.

        Args:
            **changes: New values, by field name of `AnnotationMetadata`.
        """
        if (metadata := replace(self.metadata, **changes)) != self.metadata:
            self.metadata = metadata
            self.revision += 1

    def commit_edit(self) -> bool:
        """Record the uncommitted changes as one undo step, and return whether there were any."""
        changes = self._uncommitted_changes
        if not changes and self._committed_metadata is self.metadata:
            return False
        nbytes = BYTES_PER_STEP * (1 + len(changes)) + sum(change.nbytes for change in changes)
        if self._committed_metadata.class_ids is not self.metadata.class_ids:
            nbytes += BYTES_PER_OBJECT * len(self.metadata.class_ids)
        old_parts, new_parts = self._committed_metadata.hidden_parts, self.metadata.hidden_parts
        if old_parts is not new_parts:
            nbytes += BYTES_PER_OBJECT * len(new_parts)
            nbytes += sum(len(part.bits) for key, part in new_parts.items() if old_parts.get(key) is not part)
        self.history.push_step(_UndoStep(changes, self._committed_metadata, self.metadata, nbytes))
        self._uncommitted_changes = []
        self._committed_metadata = self.metadata
        return True

    def undo(self) -> None:
        """Commit, and revert the last undo step if there is one."""
        self.commit_edit()
        if step := self.history.undo():
            self._replay_changes(reversed(step.changes), step.old_metadata, is_applied=False)

    def redo(self) -> None:
        """Commit, and reapply the last reverted step if there is one."""
        self.commit_edit()
        if step := self.history.redo():
            self._replay_changes(step.changes, step.new_metadata, is_applied=True)

    def _replay_changes(
        self, changes: Iterable[ReversibleChange], metadata: AnnotationMetadata, is_applied: bool
    ) -> None:
        for change in changes:
            change.set_applied(is_applied)
        self.metadata = self._committed_metadata = metadata
        self.revision += 1
