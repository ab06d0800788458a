"""An editable list of named, colored categories, such as classes or tracking targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QColorDialog, QListWidget, QListWidgetItem, QWidget

from gui.widgets import dialogs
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
from segmentation.annotations.classes import LabelClass


@dataclass(frozen=True)
class CategoryListText:
    """The user-visible strings of a `CategoryList`.

    Attributes:
        heading: Title above the list, and its accessible name.
        noun: Singular, lowercase name of a category in messages.
        tooltip: Tooltip of the list.
        add: Text and tooltip of the add action.
        recolor: Text and tooltip of the recolor action.
        delete: Text and tooltip of the delete action.
        rename: Text and tooltip of the rename action, or None for a list without that action.
    """

    heading: str
    noun: str
    tooltip: str
    add: tuple[str, str]
    recolor: tuple[str, str]
    delete: tuple[str, str]
    rename: tuple[str, str] | None = None


class CategoryList(QWidget):
    """Displays categories and validates edits. Subclasses apply the edits to their document.

    Args:
        text: User-visible strings.

    Attributes:
        selection_actions: The actions that apply to the selected category.
    """

    def __init__(self, text: CategoryListText) -> None:
        super().__init__()
        self._noun = text.noun
        self._categories: list[LabelClass] = []
        self.list_widget = configure_widget(
            QListWidget(), text.tooltip, iconSize=SWATCH_SIZE, accessibleName=text.heading
        )
        self.add_action = create_action(
            self, *text.add, self._add_category, shortcuts=["N"], icon_name="plus"
        )
        self.recolor_action = create_action(self, *text.recolor, self._ask_color, icon_name="palette-outline")
        self.delete_action = create_action(
            self,
            *text.delete,
            lambda: self._delete_category(self.selected_category),
            icon_name="delete-outline",
        )
        self.selection_actions: list[QAction] = [self.recolor_action, self.delete_action]
        if text.rename:
            rename_action = create_action(
                self, *text.rename, self._start_renaming, shortcuts=["F2"], icon_name="pencil-outline"
            )
            self.selection_actions.insert(0, rename_action)
        buttons = (
            create_tool_button(action, show_text=False)
            for action in (self.add_action, *self.selection_actions)
        )
        header = create_row(create_label(text.heading, "heading"), None, *buttons, spacing=0)
        self.setLayout(create_column(header, self.list_widget, spacing=2))
        self.list_widget.itemChanged.connect(self._apply_item_name)

    @property
    def selected_category(self) -> LabelClass:
        """The current row's category, or the first if no row is current. The list must not be empty."""
        return self._categories[max(self.list_widget.currentRow(), 0)]

    def _add_category(self) -> None:
        raise NotImplementedError

    def _replace_category(self, old: LabelClass, new: LabelClass) -> None:
        raise NotImplementedError

    def _delete_category(self, category: LabelClass) -> None:
        raise NotImplementedError

    def _handle_duplicate_name(self, category: LabelClass, namesake: LabelClass) -> None:
        dialogs.show_message(self, f"There is already a {self._noun} named {namesake.name}.")

    def _get_swatch_text(self, row_index: int) -> str:
        return ""

    def _is_editable(self, category: LabelClass) -> bool:
        return True

    def _set_categories(self, categories: Sequence[LabelClass]) -> None:
        """Update the rows in place, which preserves the current row and an open name editor."""
        self._categories = list(categories)
        editable_flag = Qt.ItemFlag.ItemIsEditable
        with QSignalBlocker(self.list_widget):
            while self.list_widget.count() > len(categories):
                self.list_widget.takeItem(self.list_widget.count() - 1)
            for row_index, category in enumerate(categories):
                item = self.list_widget.item(row_index) or QListWidgetItem(self.list_widget)
                item.setText(category.name)
                item.setIcon(create_swatch_icon(category.color, self._get_swatch_text(row_index)))
                flags = item.flags()
                item.setFlags(
                    flags | editable_flag if self._is_editable(category) else flags & ~editable_flag
                )

    def _start_renaming(self) -> None:
        self.list_widget.editItem(self.list_widget.currentItem())

    def _apply_item_name(self, item: QListWidgetItem) -> None:
        category = self._categories[self.list_widget.row(item)]
        name = " ".join(item.text().split())
        # An accepted name reaches the item through the document and `_set_categories`.
        with QSignalBlocker(self.list_widget):
            item.setText(category.name)
        if namesakes := [other for other in self._categories if other.name == name and other is not category]:
            self._handle_duplicate_name(category, namesakes[0])
        elif name and name != category.name:
            self._replace_category(category, replace(category, name=name))

    def _ask_color(self) -> None:
        category = self.selected_category
        color = QColorDialog.getColor(QColor(category.color), self, f"{self._noun.capitalize()} colour")
        if color.isValid():
            self._replace_category(category, replace(category, color=color.name()))
