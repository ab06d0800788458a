"""The list of the open directory's label classes."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMenu

from gui.jobs import Job
from gui.photo.session import PhotoSession
from gui.widgets import dialogs
from gui.widgets.category_list import CategoryList, CategoryListText
from gui.widgets.factories import create_swatch_icon
from segmentation.annotations.class_changes import ClassChange
from segmentation.annotations.classes import IGNORE_CLASS, LabelClass

# The keys 1 to 9 select the first classes.
MAX_SHORTCUT_DIGIT = 9

_TEXT = CategoryListText(
    heading="Classes",
    noun="class",
    tooltip="New objects get the chosen class. Press its number to choose one; double click to rename it.",
    add=("Add a class", "Add a class to this folder."),
    recolor=("Colour", "Change the chosen class's colour."),
    delete=("Delete", "Delete the chosen class, if no photo uses it."),
)


class ClassList(CategoryList):
    """Lists the classes, followed by `IGNORE_CLASS`. Each change is an undo step of the open image.

    Args:
        session: Provides the class registry and records the changes.

    Attributes:
        job: Checks that no image uses a class before the class is deleted.
        merge_menu: Lists the classes that the selected class can be merged into.
    """

    def __init__(self, session: PhotoSession) -> None:
        super().__init__(_TEXT)
        self._session = session
        self.job = Job(self)
        self.merge_menu = QMenu("&Merge the class into", self)
        self.merge_menu.aboutToShow.connect(self._populate_merge_menu)
        self.list_widget.addAction(self.merge_menu.menuAction())
        self.list_widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.list_widget.currentRowChanged.connect(self._update_actions)
        session.document_changed.connect(self._update_rows)
        session.committed.connect(self._update_rows)

    @property
    def selected_class(self) -> LabelClass:
        """The class that new objects get."""
        return self.selected_category

    def select_class(self, class_id: int | None) -> None:
        """Make a class current.

        Args:
            class_id: Id of the class. None or an unknown id selects the first class.
        """
        row_indices = (index for index, category in enumerate(self._categories) if category.id == class_id)
        self.list_widget.setCurrentRow(next(row_indices, 0))

    def select_class_by_digit(self, digit: int) -> bool:
        """Make the class of a digit key current, and return whether that class exists.

        Args:
            digit: 1-based position in the list, or 0 for the ignore class.
        """
        if exists := digit < len(self._categories):
            self.list_widget.setCurrentRow((digit - 1) % len(self._categories))
        return exists

    def _get_swatch_text(self, row_index: int) -> str:
        if self._categories[row_index] is IGNORE_CLASS:
            return "0"
        return str(row_index + 1) if row_index < MAX_SHORTCUT_DIGIT else ""

    def _is_editable(self, category: LabelClass) -> bool:
        return category is not IGNORE_CLASS

    def _update_rows(self) -> None:
        store = self._session.project_store
        if store is None or (classes := [*store.classes, IGNORE_CLASS]) == self._categories:
            return
        selected_id = None
        if self._categories:
            # Another window may have given the id to another class. A rename keeps the id.
            namesake = store.class_registry.find_class(self.selected_class.name)
            is_renumbered = namesake and self.selected_class not in classes
            selected_id = namesake.id if namesake and is_renumbered else self.selected_class.id
        self._set_categories(classes)
        self.select_class(selected_id)
        self._update_actions()

    def _update_actions(self) -> None:
        is_editable = self._is_editable(self.selected_class)
        self.recolor_action.setEnabled(is_editable)
        # One class besides the ignore class must remain.
        self.delete_action.setEnabled(is_editable and len(self._categories) > 2)
        self.merge_menu.menuAction().setEnabled(self.delete_action.isEnabled())

    def _populate_merge_menu(self) -> None:
        self.merge_menu.clear()
        source = self.selected_class
        for target in self._categories:
            if target is not source and self._is_editable(target):
                self.merge_menu.addAction(
                    create_swatch_icon(target.color),
                    target.name.replace("&", "&&"),
                    partial(self._merge_classes, source, target),
                )

    def _handle_duplicate_name(self, category: LabelClass, namesake: LabelClass) -> None:
        if self._is_editable(namesake):
            # Deferred, because the name editor is still closing.
            QTimer.singleShot(0, self, partial(self._merge_classes, category, namesake))
        else:
            super()._handle_duplicate_name(category, namesake)

    def _merge_classes(self, source: LabelClass, target: LabelClass) -> None:
        question = (
            f"Merge the class {source.name} into {target.name}? "
            f"Its objects in every photo get the class {target.name}."
        )
        if not dialogs.ask_confirmation(self, question, "Merge"):
            return
        # Pending edits may refer to the class that is removed.
        self._session.about_to_close.emit()
        store = self._session.project_store
        if store and {source, target} <= set(store.classes):
            self._session.apply_edit(partial(store.merge_classes, source, target))
            self.select_class(target.id)

    def _add_category(self) -> None:
        if document := self._session.document:
            self._replace_category(None, document.store.class_registry.create_class())
            self.list_widget.setCurrentRow(len(self._categories) - 2)
            self._start_renaming()

    def _replace_category(self, old: LabelClass | None, new: LabelClass | None) -> None:
        """Add `new` if `old` is None, and delete `old` if `new` is None."""
        if store := self._session.project_store:
            self._session.apply_edit(
                lambda annotation: annotation.apply_change(ClassChange(store.class_registry, old, new))
            )

    def _delete_category(self, category: LabelClass) -> None:
        store = self._session.project_store
        if store is None:
            return

        def delete_if_unused(image_name: str | None) -> None:
            if image_name:
                dialogs.show_message(
                    self,
                    f"{image_name} has objects or strokes of the class {category.name}. "
                    "Give them another class, or merge the classes.",
                )
            elif store is self._session.project_store:
                self._replace_category(category, None)

        self.job.start(
            "Checking the photos",
            lambda monitor: store.find_image_with_class(category.id, monitor),
            delete_if_unused,
        )
