"""Opening images in the Photo workspace."""

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

from tests.support.disc_image import EXPECTED_LABELS, IMAGE, RED_CENTER
from tests.support.window_driver import LEFT, NO_MODIFIER


def test_open_dialog_adds_recent_file(user, image_path, new_window):
    user.answer_dialogs(lambda: user.press_keys("Ctrl+O", wait=False), image_path)
    assert user.session.document.path == image_path
    reopened = new_window()
    recent = reopened.window.welcome_page.recent_list
    QTest.mouseClick(recent.viewport(), LEFT, pos=recent.visualItemRect(recent.item(0)).center())
    reopened.wait_until_idle()
    assert reopened.session.document.path == image_path


@pytest.mark.filterwarnings("ignore:.*QDragEnterEvent:DeprecationWarning")
def test_drop_opens_file(user, image_path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(image_path)])
    for event_class in QDragEnterEvent, QDropEvent:
        QApplication.sendEvent(
            user.window, event_class(QPoint(9, 9), Qt.DropAction.CopyAction, data, LEFT, NO_MODIFIER)
        )
    user.wait_until_idle()
    assert user.session.document.path == image_path


def test_paste_opens_clipboard_image(user, image_path):
    QApplication.clipboard().setImage(QImage(str(image_path)))
    user.press_keys("Ctrl+V")
    QApplication.clipboard().clear()
    np.testing.assert_array_equal(user.session.document.loaded.image, IMAGE)


def test_sample_button_opens_image(user):
    user.click_button(user.window.welcome_page.sample_buttons[0])
    assert user.region_view.level.region_count > 3


def test_open_reports_invalid_file_and_keeps_document(user, segment_panel, tmp_path):
    user.press_keys("R")
    user.click_canvas(*RED_CENTER)
    (invalid_path := tmp_path / "<b>bad.jpg").write_text("no")
    user.open_path(invalid_path)
    assert "<b>bad.jpg: this is not an image" in user.close_message()
    np.testing.assert_array_equal(user.annotation.selection, EXPECTED_LABELS == 1)


def test_f1_opens_shortcuts_dialog(user, segment_panel):
    user.press_keys("F1")
    assert [dialog.windowTitle() for dialog in user.window.findChildren(QDialog) if dialog.isVisible()] == [
        "Keys and mouse"
    ]
