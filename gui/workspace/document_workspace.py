"""The base class of workspaces that edit an autosaved document on a canvas."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QWidget

from gui.widgets.canvas import Canvas
from gui.widgets.factories import create_action, create_column, create_label
from gui.widgets.zoom_actions import ActualSizeAction, create_view_actions
from gui.workspace.base import Workspace, WorkspaceContext
from gui.workspace.document_controller import DocumentController
from gui.workspace.save_error_banner import SaveErrorBanner

# In logical pixels.
ZOOM_READOUT_PADDING = 18

SessionT = TypeVar("SessionT", bound=DocumentController[Any])


class DocumentWorkspace(Workspace, Generic[SessionT]):
    """A workspace with a `DocumentController`, a save-error banner, and mode, undo and view actions.

    Args:
        context: Services of the main window.
        create_session: Creates the document controller, given its parent widget.
        undo_tooltip: Tooltip of the Undo action.

    Attributes:
        caption_label: Describes the open document in the toolbar.
    """

    def __init__(
        self, context: WorkspaceContext, create_session: Callable[[QWidget], SessionT], undo_tooltip: str
    ) -> None:
        super().__init__(context)
        self.session = create_session(self)
        self.banner = SaveErrorBanner(self.session, context.status_bar.save_state_label)
        self.caption_label = create_label(role="quiet")
        self.undo_action = create_action(
            self, "&Undo", undo_tooltip, self._undo_edit, shortcuts=["Ctrl+Z"], icon_name="undo"
        )
        self.redo_action = create_action(
            self,
            "&Redo",
            "Apply the last undone edit again.",
            self._redo_edit,
            shortcuts=["Ctrl+Shift+Z", "Ctrl+Y"],
            icon_name="redo",
        )
        self.fit_action, self.zoom_in_action, self.zoom_out_action = create_view_actions(
            self, self._get_current_canvas
        )
        self.actual_size_action = ActualSizeAction(self, self._get_current_canvas)
        self._mode_group = QActionGroup(self)

    def activate_workspace(self) -> None:
        self._apply_mode()
        self.session.save_state_changed.emit()

    def focus_main_view(self) -> None:
        self._get_current_canvas().setFocus()

    def confirm_close(self) -> bool:
        return self.session.confirm_close()

    def shut_down(self) -> None:
        self.session.close()

    def _get_current_canvas(self) -> Canvas:
        raise NotImplementedError

    def _apply_mode(self) -> None:
        """Show the mode whose action is checked."""
        raise NotImplementedError

    def _undo_edit(self) -> None:
        raise NotImplementedError

    def _redo_edit(self) -> None:
        raise NotImplementedError

    def _add_mode_action(self, text: str, tooltip: str, icon_name: str) -> QAction:
        """Add an exclusive mode. Modes get Ctrl+1, Ctrl+2, ... in order, and the first starts checked."""
        mode_index = len(self._mode_group.actions())
        action = create_action(
            self,
            text,
            tooltip,
            self._apply_mode,
            shortcuts=[f"Ctrl+{mode_index + 1}"],
            icon_name=icon_name,
            checkable=True,
        )
        self._mode_group.addAction(action).setChecked(mode_index == 0)
        return action

    def _create_view_menu(self, *extra_groups: Sequence[QAction]) -> QMenu:
        zoom_actions = [self.fit_action, self.actual_size_action, self.zoom_in_action, self.zoom_out_action]
        return self.create_menu("&View", self._mode_group.actions(), zoom_actions, *extra_groups)

    def _set_layout(
        self, body: QWidget, *footers: QWidget, toolbar_actions: Sequence[QAction], caption: QWidget
    ) -> None:
        """Stack the toolbar, the banner, `body` and `footers`. `body` takes the remaining height."""
        toolbar = self.create_toolbar(
            [self.undo_action, self.redo_action],
            [self.fit_action, self.actual_size_action],
            toolbar_actions,
            leading_actions=self._mode_group.actions(),
            stretch_widget=caption,
        )
        # A fixed width keeps the buttons beside the readout still while the user zooms.
        toolbar.widgetForAction(self.actual_size_action).setFixedWidth(
            self.fontMetrics().horizontalAdvance("0000%") + ZOOM_READOUT_PADDING
        )
        for canvas in body.findChildren(Canvas):
            canvas.viewport_sampled.connect(self.actual_size_action.update_readout)
        layout = create_column(toolbar, self.banner, body, *footers, spacing=0)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)
