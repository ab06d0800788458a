"""The application's style, which follows the system's light or dark theme."""

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QApplication, QWidget

import resources
from gui.widgets.factories import create_icon


def apply_theme(application: QApplication) -> None:
    """Set the application's name, icon and style sheet.

    Args:
        application: The running application.
    """
    application.setApplicationName("ModeSeek")
    application.setWindowIcon(QIcon(str(resources.ICON)))
    application.setStyle("Fusion")
    application.setStyleSheet(resources.THEME.read_text(encoding="utf-8"))


class ThemeWatcher(QObject):
    """Recreates the style sheet and icons when the palette changes, since both cache its colours."""

    def __init__(self, window: QWidget) -> None:
        """Record the current text colour.

        Args:
            window: Window whose actions' icons are recreated.
        """
        super().__init__(window)
        self._window = window
        self._color = QApplication.palette().windowText().color()

    def check_palette(self) -> None:
        if (color := QApplication.palette().windowText().color()) != self._color:
            self._color = color
            QTimer.singleShot(0, self, self._reapply_theme)

    def _reapply_theme(self) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setStyleSheet(application.styleSheet())
        for action in self._window.findChildren(QAction):
            if name := action.property("icon_name"):
                action.setIcon(create_icon(name))
