"""The main window, which hosts the three workspaces."""

import functools
import importlib.metadata
import time
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, Qt, QTimer
from PySide6.QtGui import QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QMainWindow, QMenu, QStackedWidget

from gui import settings
from gui.app.open_actions import OpenActions
from gui.app.shortcuts_dialog import show_shortcuts_dialog
from gui.app.theme import ThemeWatcher
from gui.app.welcome_page import WelcomePage
from gui.app.workspace_registry import PHOTO_WORKSPACE, VIDEO_WORKSPACE, WORKSPACE_SPECS, WorkspaceSpec
from gui.jobs import Job
from gui.photo.workspace import PhotoWorkspace
from gui.widgets import dialogs
from gui.widgets.factories import create_action
from gui.widgets.status_bar import StatusBar
from gui.workspace.backend_switch import BackendSwitch
from gui.workspace.base import Workspace, WorkspaceContext
from segmentation.numerics.precompiler import get_precompiler

# Delay after start-up before the other workspaces' modules are imported in the background.
PRELOAD_DELAY_MS = 1500
# Closing completes pending clicks and file writes. After this delay, it does so with the window hidden.
HIDE_DELAY_MS = 700
GEOMETRY_KEY = "geometry"


class MainWindow(QMainWindow):
    """The menus, the status bar, and the welcome page or a workspace.

    Attributes:
        job_timeout_seconds: How long closing waits for cancelled tasks, or None for no limit.
        has_abandoned_tasks: Whether worker threads were still running after that time.
    """

    def __init__(self) -> None:
        super().__init__()
        self.job_timeout_seconds: float | None = None
        self.has_abandoned_tasks = False
        self._hide_timer = QTimer(self, interval=HIDE_DELAY_MS)
        self._hide_timer.timeout.connect(self._hide_unless_asking)
        self._theme_watcher = ThemeWatcher(self)
        self.setAcceptDrops(True)
        self.resize(1280, 720)
        self.restoreGeometry(QByteArray.fromHex(settings.read_window_state(GEOMETRY_KEY).encode()))
        self.status_bar = StatusBar()
        self.setStatusBar(self.status_bar)
        self.open_actions = open_actions = OpenActions(self)
        self._switch_actions = {
            spec: create_action(
                self,
                spec.name,
                spec.description,
                functools.partial(self.switch_workspace, spec),
                shortcuts=[f"Ctrl+Shift+{spec.shortcut_key}"],
                icon_name=spec.icon_name,
                checkable=True,
            )
            for spec in WORKSPACE_SPECS
        }
        group = QActionGroup(self)
        for action in self._switch_actions.values():
            group.addAction(action)
        self.backend_switch = BackendSwitch(self, self.status_bar)
        self.backend_switch.job.failed.connect(self._show_error)
        self._context = WorkspaceContext(
            self.status_bar,
            [open_actions.open_file_action, open_actions.open_directory_action],
            group.actions(),
            open_actions.open_image,
            lambda: self.photo_workspace.get_current_photo(),
            self.backend_switch,
        )
        self.welcome_page = WelcomePage(open_actions, group.actions())
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome_page)
        self.setCentralWidget(self._pages)
        self._workspaces: dict[WorkspaceSpec, Workspace] = {}
        self._file_menu = QMenu("&File", self)
        self._help_menu = QMenu("&Help", self)
        self._quit_action = create_action(self, "&Quit", "Close ModeSeek.", self.close, shortcuts=["Ctrl+Q"])
        self._help_menu.addActions(
            [
                create_action(
                    self, "&Keys and mouse", "List the keys.", self._show_shortcuts, shortcuts=["F1"]
                ),
                create_action(self, "&About", "Show the version and the licence.", self._show_about),
            ]
        )
        open_actions.path_selected.connect(self.open_path)
        open_actions.job.failed.connect(self._show_error)
        self.status_bar.watch_job(open_actions.job)
        self.switch_workspace(PHOTO_WORKSPACE)
        self._preload_job = Job(self)
        QTimer.singleShot(PRELOAD_DELAY_MS, self, self._preload_workspaces)

    @property
    def photo_workspace(self) -> PhotoWorkspace:
        workspace = self.get_workspace(PHOTO_WORKSPACE)
        assert isinstance(workspace, PhotoWorkspace)
        return workspace

    def get_workspace(self, spec: WorkspaceSpec) -> Workspace:
        """Return a workspace, creating it on first use to keep start-up short.

        Args:
            spec: Workspace to return.
        """
        if spec not in self._workspaces:
            self._workspaces[spec] = workspace = spec.load_class()(self._context)
            self._pages.addWidget(workspace)
            workspace.title_changed.connect(lambda: self.switch_workspace(spec))
            for job in workspace.findChildren(Job):
                job.failed.connect(self._show_error)
                job.failed.connect(self.backend_switch.check_model)
        return self._workspaces[spec]

    def open_path(self, path: Path, spec: WorkspaceSpec | None = None) -> None:
        """Open a file or directory.

        Args:
            path: What to open.
            spec: Workspace to use. The default is chosen from `path`.
        """
        spec = spec or WorkspaceSpec.from_path(path)
        if spec is VIDEO_WORKSPACE:
            get_precompiler().prioritize_group("tracking")
        self.get_workspace(spec).open_path(path)

    def switch_workspace(self, spec: WorkspaceSpec) -> None:
        """Bring a workspace to the front, or the welcome page if it has nothing open.

        Args:
            spec: Workspace to show.
        """
        self.current_workspace = workspace = self.get_workspace(spec)
        page = workspace if workspace.title else self.welcome_page
        self.setWindowTitle(f"{workspace.title} — ModeSeek" if workspace.title else "ModeSeek")
        self._switch_actions[spec].setChecked(True)
        if page is workspace is self._pages.currentWidget():
            return
        self._pages.setCurrentWidget(page)
        self._show_menus(workspace)
        self.status_bar.reset_labels(spec.empty_hint)
        if page is workspace:
            workspace.activate_workspace()

    def event(self, event: QEvent) -> bool:
        """Keep Enter in a text or spin box from triggering a shortcut.

        Args:
            event: Any event sent to the window.
        """
        is_enter = isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and isinstance(self.focusWidget(), QLineEdit | QAbstractSpinBox):
            if event.type() == QEvent.Type.KeyPress and isinstance(self.focusWidget(), QAbstractSpinBox):
                self.current_workspace.focus_main_view()
            event.accept()
            return True
        return super().event(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if self.open_actions.accepts_mime_data(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_actions.open_mime_data(event.mimeData())

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._theme_watcher.check_palette()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        settings.write_window_state(GEOMETRY_KEY, bytes(self.saveGeometry().data()).hex())
        self._hide_timer.start()
        event.setAccepted(all(workspace.confirm_close() for workspace in self._workspaces.values()))
        self._hide_timer.stop()
        self.setVisible(not event.isAccepted())
        if event.isAccepted():
            self._shut_down_jobs()
            for workspace in self._workspaces.values():
                workspace.shut_down()

    def _hide_unless_asking(self) -> None:
        if QApplication.activeModalWidget() is None:
            self.hide()

    def _shut_down_jobs(self) -> None:
        jobs = self.findChildren(Job)
        for job in jobs:
            job.cancel_silently()  # All at once, so that their waits overlap.
        timeout, start_time = self.job_timeout_seconds, time.monotonic()
        for job in jobs:
            remaining_seconds = timeout and max(start_time + timeout - time.monotonic(), 0)
            self.has_abandoned_tasks |= not job.shut_down(remaining_seconds)

    def _preload_workspaces(self) -> None:
        self._preload_job.start("", lambda _: [spec.load_class() for spec in WORKSPACE_SPECS], lambda _: None)

    def _show_menus(self, workspace: Workspace) -> None:
        open_actions = self.open_actions
        file_menu = self._file_menu
        menu_bar = self.menuBar()
        for menu in file_menu, menu_bar:
            for action in menu.actions():
                menu.removeAction(action)
        file_menu.addActions(
            [
                open_actions.open_file_action,
                open_actions.open_directory_action,
                open_actions.open_videos_action,
                open_actions.open_frames_action,
                open_actions.stack_menu.menuAction(),
                open_actions.paste_action,
            ]
        )
        file_menu.addActions([open_actions.recent_menu.menuAction(), open_actions.sample_menu.menuAction()])
        menus = workspace.menus if workspace.title else []
        for group in (
            [menu.menuAction() for menu in workspace.file_menus if menus],
            self._context.switch_actions,
        ):
            file_menu.addSeparator()
            file_menu.addActions(group)
        file_menu.addSeparator()
        file_menu.addAction(self._quit_action)
        menu_bar.addActions([menu.menuAction() for menu in (file_menu, *menus, self._help_menu)])

    def _show_shortcuts(self) -> None:
        show_shortcuts_dialog(self, self.current_workspace.mouse_bindings)

    def _show_error(self, message: str) -> None:
        dialogs.show_message(self, message)

    def _show_about(self) -> None:
        version = importlib.metadata.version("modeseek")
        dialogs.show_message(
            self, f"ModeSeek {version}\nFree software under the MIT licence.", is_warning=False
        )
