"""The shortcut list, generated from the menus."""

from collections.abc import Iterator, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QMainWindow, QMenu, QWidget

from gui.widgets.factories import create_label


def show_shortcuts_dialog(window: QMainWindow, mouse_bindings: Mapping[str, str]) -> None:
    """List the mouse bindings and the shortcuts of the current menus.

    Args:
        window: Window whose menu bar is listed.
        mouse_bindings: Description by mouse gesture.
    """
    entries = dict(mouse_bindings)
    menus = {menu.menuAction(): menu for menu in window.findChildren(QMenu)}
    for action in _iterate_actions(window.menuBar(), menus):
        if key := action.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
            entries[key] = action.iconText().removesuffix("…")
    dialog = QDialog(window)
    dialog.setWindowTitle("Keys and mouse")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    grid = QGridLayout(dialog)
    grid.setHorizontalSpacing(24)
    for index, (key, description) in enumerate(entries.items()):
        column, row = divmod(index, (len(entries) + 1) // 2)
        grid.addWidget(create_label(key, "quiet"), row, 2 * column, Qt.AlignmentFlag.AlignRight)
        grid.addWidget(create_label(description), row, 2 * column + 1)
    dialog.show()


def _iterate_actions(widget: QWidget, menus: Mapping[QAction, QMenu]) -> Iterator[QAction]:
    for action in widget.actions():
        yield from _iterate_actions(menus[action], menus) if action in menus else [action]
