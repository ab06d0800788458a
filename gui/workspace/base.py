"""The interface between the main window and a workspace."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QWidget

from gui.widgets.factories import configure_widget, create_tool_button
from gui.widgets.status_bar import StatusBar
from gui.workspace.backend_switch import BackendSwitch
from segmentation.base.arrays import UInt8Array


@dataclass(frozen=True)
class WorkspaceContext:
    """Services that the main window provides to every workspace.

    Attributes:
        status_bar: The window's status bar, shared by all workspaces.
        open_actions: Actions that open a file or directory, for the toolbar.
        switch_actions: One action per workspace that switches to it.
        open_image: Opens a name and (H, W, 3) uint8 RGB pixels in the Photo workspace.
        get_current_photo: Returns the path and RGB pixels of the Photo workspace's image, or None.
        backend_switch: Whether clicks and video masks use the neural model.
    """

    status_bar: StatusBar
    open_actions: Sequence[QAction]
    switch_actions: Sequence[QAction]
    open_image: Callable[[str, UInt8Array], None]
    get_current_photo: Callable[[], tuple[Path, UInt8Array] | None]
    backend_switch: BackendSwitch


class Workspace(QWidget):
    """A page of the main window. Its menus and shortcuts are installed only while it is current.

    Args:
        context: Services of the main window.

    Attributes:
        mouse_bindings: Description of each mouse gesture, for the shortcuts dialog.
        title: Name of the open file. While it is empty, the window shows the welcome page.
        file_menus: Submenus to add to the File menu.
        menus: Menus to add to the menu bar.
    """

    title_changed = Signal(str)
    """Emitted when a file has been opened. The window responds by switching to this workspace."""

    mouse_bindings: Mapping[str, str] = {}

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__()
        self.context = context
        self.title = ""
        self.file_menus: list[QMenu] = []
        self.menus: list[QMenu] = []

    def open_path(self, path: Path) -> None:
        """Start loading a file or directory, and call `set_title` once it is open.

        Args:
            path: File or directory to open.
        """
        raise NotImplementedError

    def activate_workspace(self) -> None:
        """Set the status bar hint and take the keyboard focus. Called when the workspace becomes current."""

    def focus_main_view(self) -> None:
        """Move the keyboard focus to the main view."""

    def confirm_close(self) -> bool:
        """Return whether the window may close, asking the user if data would be lost."""
        return True

    def shut_down(self) -> None:
        """Release resources. Called while the window closes, after all jobs have stopped."""

    def set_title(self, title: str) -> None:
        """Set `title` and emit `title_changed`.

        Args:
            title: Name of the open file.
        """
        self.title = title
        self.title_changed.emit(title)

    def create_toolbar(
        self, *groups: Sequence[QAction], leading_actions: Sequence[QAction] = (), stretch_widget: QWidget
    ) -> QToolBar:
        """Create the top toolbar, which includes the context's open and switch actions.

        Args:
            *groups: Icon-only actions, with a separator between groups.
            leading_actions: Actions at the left end, shown with their text.
            stretch_widget: Widget after the groups, which takes the remaining width.
        """
        toolbar = configure_widget(QToolBar(), objectName="top", iconSize=QSize(20, 20))
        for action in leading_actions:
            toolbar.addWidget(create_tool_button(action))
        for group in self.context.open_actions, *groups:
            if toolbar.actions():
                toolbar.addSeparator()
            toolbar.addActions(group)
        stretch_widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        stretch_widget.setMinimumWidth(1)
        toolbar.addWidget(stretch_widget)
        for action in self.context.switch_actions:
            toolbar.addWidget(create_tool_button(action))
        return toolbar

    def create_menu(self, title: str, *groups: Sequence[QAction]) -> QMenu:
        """Create a menu that this workspace owns.

        Args:
            title: Menu title, with `&` before the mnemonic.
            *groups: Actions, with a separator between groups.
        """
        menu = QMenu(title, self)
        for group in groups:
            menu.addActions(group)
            menu.addSeparator()
        return menu
