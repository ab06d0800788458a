"""Connects an edit queue to the window's backend switch."""

from typing import Any

from PySide6.QtCore import QObject

from gui.tools.edit_queue import EditQueue
from gui.widgets.factories import create_action
from gui.workspace.base import WorkspaceContext

# The model is offered once an object has needed this many prompts, which is twice the model's mean.
OFFER_PROMPT_COUNT = 4


class ModelActions(QObject):
    """Keeps a queue's backend equal to the switch, and offers the model when an object is hard to select.

    Args:
        context: Provides the switch and the status bar.
        edit_queue: The workspace's queue, and the Qt parent.

    Attributes:
        actions: The part/whole action and the switch, for the Edit menu.
    """

    def __init__(self, context: WorkspaceContext, edit_queue: EditQueue[Any]) -> None:
        super().__init__(edit_queue)
        self._switch = context.backend_switch
        self._status_bar = context.status_bar
        self._edit_queue = edit_queue
        self.cycle_action = create_action(
            self,
            "&Whole or part",
            "Replace the last click's mask with the neural model's next one: a part, or the whole object.",
            self._cycle_candidate,
            shortcuts=["W"],
        )
        self.actions = [self.cycle_action, self._switch.action]
        self._switch.changed.connect(self._apply_backend)
        edit_queue.prompt_applied.connect(self._offer_model)
        edit_queue.cycle_rejected.connect(self._status_bar.show_notification)
        self._apply_backend()

    def _apply_backend(self) -> None:
        self._edit_queue.set_backend(self._switch.selection_backend)

    def _cycle_candidate(self) -> None:
        if self._switch.is_neural:
            self._edit_queue.submit_candidate_cycle()
        else:
            self._status_bar.show_notification("Whole or part needs Edit > Use the neural model.")
            self._switch.offer_model()

    def _offer_model(self, prompt_count: int) -> None:
        if prompt_count >= OFFER_PROMPT_COUNT:
            self._switch.offer_model()
