"""Undo and redo, bounded in bytes."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

MAX_BYTES = 256 * 2**20


class SupportsNbytes(Protocol):
    @property
    def nbytes(self) -> int: ...


Step = TypeVar("Step", bound=SupportsNbytes)


class UndoStack(Generic[Step]):
    """An ordered history of steps, which the owner applies. The oldest steps are evicted first."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        """Create an empty history.

        Args:
            max_bytes: Memory limit. The newest step is kept even if it exceeds the limit.
        """
        self._max_bytes = max_bytes
        self._done: deque[Step] = deque()
        self._undone: list[Step] = []
        self.nbytes = 0

    def __iter__(self) -> Iterator[Step]:
        """Iterate over all steps, applied and reverted."""
        return iter([*self._done, *self._undone])

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def push_step(self, step: Step) -> None:
        """Append a step and clear the redo history.

        Args:
            step: The change that was just applied.
        """
        self.nbytes += step.nbytes - sum(undone_step.nbytes for undone_step in self._undone)
        self._undone.clear()
        self._done.append(step)
        while self.nbytes > self._max_bytes and len(self._done) > 1:
            self.nbytes -= self._done.popleft().nbytes

    def undo(self) -> Step | None:
        """Return the step to revert, or None if there is none."""
        if not self._done:
            return None
        self._undone.append(self._done.pop())
        return self._undone[-1]

    def redo(self) -> Step | None:
        """Return the step to reapply, or None if there is none."""
        if not self._undone:
            return None
        self._done.append(self._undone.pop())
        return self._done[-1]
