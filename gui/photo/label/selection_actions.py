"""Actions that modify the selection or convert it to objects."""

from collections.abc import Callable

from PySide6.QtCore import QObject

from gui.tools.edit_queue import EditQueue
from gui.tools.shared_actions import create_cleanup_actions
from gui.widgets.factories import create_action
from segmentation.base.arrays import Mask
from segmentation.editing.image_document import ImageDocument
from segmentation.geometry import morphology
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.selection.backend import LazyPredictor
from segmentation.selection.graph_cut.similar import select_similar


class SelectionActions(QObject):
    """Submits operations on the whole selection to the edit queue.

    Args:
        parent: Qt parent.
        edit_queue: Receives the edits.
        get_class_id: Returns the class for new objects.
    """

    def __init__(
        self, parent: QObject, edit_queue: EditQueue[ImageDocument], get_class_id: Callable[[], int]
    ) -> None:
        super().__init__(parent)
        self._edit_queue = edit_queue
        self._get_class_id = get_class_id
        self.keep_components_action = create_action(
            self,
            "Keep each &piece as an object",
            "Make an object of each separate piece of the selection.",
            self._keep_components,
            shortcuts=["Shift+Return", "Shift+Enter"],
        )
        self.fill_holes_action, self.remove_specks_action = create_cleanup_actions(
            self, edit_queue, _copy_selection
        )
        self.select_similar_action = create_action(
            self,
            "Select si&milar",
            "Add everything in the photo that looks like the selection.",
            self._select_similar,
            shortcuts=["M"],
            icon_name="select-multiple",
        )
        self.fill_unlabeled_action = create_action(
            self,
            "Fill the &rest",
            "Make one object of the chosen class from all unlabelled pixels.",
            self._fill_unlabeled,
            shortcuts=["G"],
            icon_name="format-color-fill",
        )

    def keep_selection(self) -> None:
        """Convert the selection to one object of the selected class."""
        class_id = self._get_class_id()
        self._edit_queue.submit_edit(lambda document: document.annotation.convert_selection(class_id))

    def _keep_components(self) -> None:
        class_id = self._get_class_id()
        self._edit_queue.submit_computation(
            _copy_selection,
            morphology.label_components,
            lambda document, components: document.annotation.convert_selection(class_id, components),
        )
        # Without waiting, a following Esc would cancel the task and lose the objects.
        self._edit_queue.job.wait_until_finished()

    def _select_similar(self) -> None:
        def take_snapshot(document: ImageDocument) -> tuple[LazyPredictor, Mask, Mask | None]:
            selection, object_mask = document.get_mask_snapshots()
            return document.predictor, selection, object_mask if self._edit_queue.protects_objects else None

        self._edit_queue.submit_computation(
            take_snapshot,
            lambda snapshot: select_similar(*snapshot),
            lambda document, patch: document.apply_patch(patch, positive=True),
        )

    def _fill_unlabeled(self) -> None:
        class_id = self._get_class_id()

        def add_unlabeled_object(document: ImageDocument) -> None:
            annotation = document.annotation
            unlabeled = MaskPatch.from_mask((annotation.objects == 0) & ~annotation.selection)
            annotation.add_objects(unlabeled, 1, [class_id])

        self._edit_queue.submit_edit(add_unlabeled_object)


def _copy_selection(document: ImageDocument) -> MaskPatch:
    return document.annotation.copy_selection()
