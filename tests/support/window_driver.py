"""Drives the real window with mouse and key events."""

import functools

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QImage, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox, QPushButton

from gui.jobs import Job
from tests.support.window_events import send_mouse_drag, send_view_mouse_event

LEFT, RIGHT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.MiddleButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier
# The first test to need a kernel waits for the compiler.
TIMEOUT_MS = 180_000


class WindowDriver:
    def __init__(self, window, qtbot):
        self.window, self.qtbot = window, qtbot
        self.photo, self.session = window.photo_workspace, window.photo_workspace.session
        self.segment, self.label = self.photo.segment_mode, self.photo.label_mode

    @property
    def canvas(self):
        return self.photo.current_mode.canvas

    @property
    def annotation(self):
        return self.session.document.annotation

    @property
    def region_view(self):
        return self.photo.region_source.current_view

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_until_idle(self):
        """Wait until no job runs and pending saves are flushed."""
        jobs = self.window.findChildren(Job)
        for _ in range(2):
            self.wait_until(lambda: not any(job.is_running for job in jobs))
            if self.session.project_store:
                self.session.project_store.autosave.flush()
            QTest.qWait(2)

    def open_path(self, path, mode=None):
        self.window.open_path(path)
        self.wait_until_idle()
        if mode:
            self.press_keys({"segment": "Ctrl+1", "label": "Ctrl+2", "measure": "Ctrl+3"}[mode])

    def press_keys(self, *sequences, wait=True):
        for sequence in sequences:
            # Repeated, because without a window manager a closing dialog does not reactivate its parent.
            self.wait_until(lambda: self.window.isActiveWindow() or self.window.activateWindow())
            QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(sequence))
            if wait:
                self.wait_until_idle()

    def type_into(self, widget, text):
        widget.setFocus()
        widget.selectAll()
        QTest.keyClicks(widget, text)
        QTest.keyClick(widget, Qt.Key.Key_Return)
        self.wait_until_idle()

    def click_button(self, button):
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        self.wait_until_idle()

    def map_to_screen(self, x, y, canvas=None):
        return (canvas or self.canvas).view.mapViewToScene(QPointF(x + 0.5, y + 0.5))

    def send_mouse_event(self, event_type, point, button=Qt.MouseButton.NoButton, modifiers=NO_MODIFIER):
        send_view_mouse_event(self.canvas, event_type, self.map_to_screen(*point), button, modifiers)

    def move_mouse(self, x, y):
        self.send_mouse_event(QEvent.Type.MouseMove, (x, y))

    def drag_mouse(self, *points, button=LEFT, modifiers=NO_MODIFIER, wait=True):
        self.canvas.setFocus()
        send_mouse_drag(functools.partial(self.send_mouse_event, button=button, modifiers=modifiers), points)
        if wait:
            self.wait_until_idle()

    def click_canvas(self, x, y, **options):
        self.drag_mouse((x, y), **options)

    def scroll_wheel(self, x, y, notches):
        position = self.map_to_screen(x, y)
        angle_delta = QPoint(0, 120 * notches)
        event = QWheelEvent(
            position,
            position,
            QPoint(),
            angle_delta,
            Qt.MouseButton.NoButton,
            NO_MODIFIER,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(self.canvas.viewport(), event)

    def grab_canvas(self, canvas=None):
        """Return the canvas's pixels as (H, W, 3) RGB."""
        self.wait_until_idle()
        image = (canvas or self.canvas).grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
        return np.array(image.constBits()).reshape(image.height(), -1, 4)[..., :3].astype(int)

    def get_color_at(self, x, y):
        position = self.map_to_screen(x, y).toPoint()
        return self.grab_canvas()[position.y(), position.x()]

    def answer_dialogs(self, trigger, *answers):
        """Call `trigger` and answer its dialogs. Each answer is a path or the text of a button."""
        pending_answers, timer = list(answers), QTimer(interval=5)

        def answer_dialog():
            dialog = QApplication.activeModalWidget()
            if pending_answers and isinstance(dialog, QFileDialog):
                dialog.findChild(QLineEdit, "fileNameEdit").setText(str(pending_answers.pop(0)))
                dialog.accept()
            elif pending_answers and dialog:
                text = pending_answers.pop(0)
                buttons = dialog.findChildren(QPushButton)
                next(button for button in buttons if button.text().replace("&", "") == text).click()

        timer.timeout.connect(answer_dialog)
        timer.start()
        trigger()
        self.wait_until_idle()
        timer.stop()
        assert not pending_answers

    def close_message(self):
        """Close the visible message box and return its text."""
        self.wait_until_idle()
        (box,) = (box for box in self.window.findChildren(QMessageBox) if box.isVisible())
        assert box.textFormat() == Qt.TextFormat.PlainText
        text = box.text()
        box.accept()
        return text
