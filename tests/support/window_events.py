"""Window primitives that the tests and the benchmarks share."""

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from gui.app.main_window import MainWindow
from gui.app.theme import apply_theme


def show_isolated_window(settings_directory):
    """Show a main window whose settings are stored in `settings_directory`."""
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(settings_directory))
    application = QApplication.instance() or QApplication([])
    if not application.styleSheet():
        apply_theme(application)
    window = MainWindow()
    window.show()
    return window


def send_view_mouse_event(view, event_type, position, button, modifiers=Qt.KeyboardModifier.NoModifier):
    """Send a mouse event at `position`, in the widget coordinates of the graphics `view`."""
    event = QMouseEvent(event_type, position, position, button, button, modifiers)
    QApplication.sendEvent(view.viewport(), event)


def send_mouse_drag(send_event, points):
    """Call `send_event(event_type, point)` for a press, a move to each later point, and a release."""
    send_event(QMouseEvent.Type.MouseButtonPress, points[0])
    for point in points[1:]:
        send_event(QMouseEvent.Type.MouseMove, point)
    send_event(QMouseEvent.Type.MouseButtonRelease, points[-1])
