"""The list of an image's objects, with actions to edit, reclassify and delete them."""

import functools
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QListView, QMenu, QToolButton, QWidget

from gui.photo.session import PhotoSession
from gui.tools.edit_queue import EditQueue
from gui.widgets.factories import (
    SWATCH_SIZE,
    configure_widget,
    create_action,
    create_column,
    create_label,
    create_row,
    create_swatch_icon,
    create_tool_button,
)
from segmentation.annotations.annotation import Annotation
from segmentation.annotations.classes import IGNORE_CLASS, Classes
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.editing.image_document import ImageDocument


class _ObjectListModel(QAbstractListModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.object_ids: list[int] = []
        self.metadata = AnnotationMetadata()
        self._classes: Classes = ()

    def set_objects(self, metadata: AnnotationMetadata, classes: Classes) -> None:
        """Update the rows. They stay selected unless the objects or the classes have changed.

        Args:
            metadata: Lists the objects. Its mappings are immutable, so they are compared by identity.
            classes: Source of the names and colors.
        """
        if metadata.class_ids is not self.metadata.class_ids or classes != self._classes:
            self.beginResetModel()
            self.object_ids = list(metadata.class_ids)
            self.metadata = metadata
            self._classes = classes
            self.endResetModel()
        else:
            self.metadata = metadata

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex | None = None) -> int:  # noqa: N802
        return len(self.object_ids)

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = 0) -> Any:
        object_id = self.object_ids[index.row()]
        class_id = self.metadata.class_ids[object_id]
        label_class = next((entry for entry in self._classes if entry.id == class_id), IGNORE_CLASS)
        if role == Qt.ItemDataRole.DisplayRole:
            flags = {
                "crowd": self.metadata.crowd_ids,
                "predicted": self.metadata.predictions,
                "editing": self.metadata.edited_ids,
            }
            flag_text = ", ".join(name for name, object_ids in flags.items() if object_id in object_ids)
            return f"{label_class.name}  #{object_id}" + (flag_text and f"  ({flag_text})")
        return create_swatch_icon(label_class.color) if role == Qt.ItemDataRole.DecorationRole else None


class ObjectList(QWidget):
    """Lists the objects of the displayed document.

    Args:
        session: Provides the document and the classes.
        edit_queue: Receives the edits.
    """

    selection_changed = Signal()
    """`selected_ids` may have changed."""
    reopened = Signal(int)
    """An object of this class id was moved back into the selection mask."""

    def __init__(self, session: PhotoSession, edit_queue: EditQueue[ImageDocument]) -> None:
        super().__init__()
        self._session = session
        self._edit_queue = edit_queue
        self._model = _ObjectListModel(self)
        self.list_view = configure_widget(
            QListView(),
            "This photo's objects; later ones lie on top. Ctrl+click one in the photo to find it here. "
            "Double click to edit it, or right click for more.",
            uniformItemSizes=True,
        )
        self.list_view.setIconSize(SWATCH_SIZE)
        self.list_view.setModel(self._model)
        self.list_view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.edit_action = create_action(
            self,
            "Edit the object",
            "Edit the chosen objects as the selection. Enter keeps the change, and Esc discards it.",
            self._reopen_objects,
            icon_name="pencil-outline",
        )
        self.change_class_action = create_action(
            self,
            "Change its class",
            "Give the chosen objects another class. The number keys do so too.",
            lambda: None,
            icon_name="tag-outline",
        )
        self.delete_action = create_action(
            self,
            "Delete the object",
            "Delete the chosen objects.",
            lambda: self._edit_objects(Annotation.delete_objects),
            shortcuts=["Del", "Backspace"],
            icon_name="delete-outline",
        )
        self._actions = self.edit_action, self.change_class_action, self.delete_action
        edit_button, class_button, delete_button = (
            create_tool_button(action, show_text=False) for action in self._actions
        )
        self._create_property_actions()
        self.class_menu = QMenu(self)
        self.class_menu.aboutToShow.connect(self._populate_class_menu)
        class_button.setMenu(self.class_menu)
        class_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        header = create_row(
            create_label("Objects", "heading"), None, edit_button, class_button, delete_button, spacing=0
        )
        self.setLayout(create_column(header, self.list_view, spacing=2))
        self.list_view.selectionModel().selectionChanged.connect(self._update_actions)
        self.list_view.doubleClicked.connect(self._reopen_objects)
        session.document_changed.connect(self._update_rows)
        session.committed.connect(self._update_rows)

    @property
    def selected_ids(self) -> list[int]:
        """Ids of the objects whose rows are selected."""
        rows = self.list_view.selectionModel().selectedRows()
        return [self._model.object_ids[index.row()] for index in rows]

    def select_object(self, object_id: int) -> None:
        """Select the row of one object.

        Args:
            object_id: Id of the object. 0 or an unknown id deselects all rows.
        """
        self.list_view.clearSelection()
        if object_id in self._model.object_ids:
            self.list_view.setCurrentIndex(self._model.index(self._model.object_ids.index(object_id)))

    def assign_class(self, class_id: int) -> None:
        """Change the class of the selected objects.

        Args:
            class_id: Id of the new class.
        """
        if object_ids := self.selected_ids:
            self._edit_queue.submit_edit(
                lambda document: document.annotation.set_object_class(object_ids, class_id)
            )

    def _create_property_actions(self) -> None:
        self.raise_action = create_action(
            self,
            "Bring to the &front",
            "Put the chosen objects on top of the others.",
            lambda: self._edit_objects(functools.partial(Annotation.restack_objects, to_top=True)),
            shortcuts=["Ctrl+]"],
        )
        self.lower_action = create_action(
            self,
            "Send to the &back",
            "Put the chosen objects under the others.",
            lambda: self._edit_objects(functools.partial(Annotation.restack_objects, to_top=False)),
            shortcuts=["Ctrl+["],
        )
        self.crowd_action: QAction = create_action(
            self,
            "Cro&wd",
            "Mark the chosen objects as groups that are not told apart, as in COCO.",
            lambda: self._edit_objects(
                functools.partial(Annotation.set_crowd, is_crowd=self.crowd_action.isChecked())
            ),
            checkable=True,
        )
        self.accept_action = create_action(
            self,
            "Accep&t the prediction",
            "Turn the chosen predicted objects into labels.",
            lambda: self._edit_objects(Annotation.accept_predictions),
        )
        self.property_actions = [self.raise_action, self.lower_action, self.crowd_action, self.accept_action]
        self.list_view.addActions(self.property_actions)
        self.list_view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)

    def _edit_objects(self, edit: Callable[[Annotation, list[int]], None]) -> None:
        object_ids = self.selected_ids
        self._edit_queue.submit_edit(lambda document: edit(document.annotation, object_ids))

    def _update_rows(self) -> None:
        if document := self._session.document:
            self._model.set_objects(document.annotation.metadata, document.store.classes)
        else:
            self._model.set_objects(AnnotationMetadata(), ())
        self.list_view.viewport().update()
        self._update_actions()

    def _update_actions(self) -> None:
        object_ids, metadata = set(self.selected_ids), self._model.metadata
        for action in *self._actions, *self.property_actions:
            action.setEnabled(bool(object_ids))
        self.crowd_action.setChecked(bool(object_ids) and object_ids <= metadata.crowd_ids)
        self.accept_action.setVisible(not object_ids.isdisjoint(metadata.predictions))
        self.selection_changed.emit()

    def _populate_class_menu(self) -> None:
        assert self._session.project_store
        self.class_menu.clear()
        for label_class in (*self._session.project_store.classes, IGNORE_CLASS):
            self.class_menu.addAction(
                create_swatch_icon(label_class.color),
                label_class.name.replace("&", "&&"),
                functools.partial(self.assign_class, label_class.id),
            )

    def _reopen_objects(self) -> None:
        object_ids = self.selected_ids

        def reopen_objects(document: ImageDocument) -> None:
            class_ids = document.annotation.metadata.class_ids
            if object_ids and object_ids[0] in class_ids:
                self.reopened.emit(class_ids[object_ids[0]])
                document.annotation.reopen_objects(object_ids)
                self.list_view.clearSelection()

        self._edit_queue.submit_edit(reopen_objects)
