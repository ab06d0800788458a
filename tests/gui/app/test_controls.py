"""Every control has a tooltip and is reachable by keyboard."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QSlider,
    QToolButton,
)

from gui.app.workspace_registry import PHOTO_WORKSPACE, POINTS_WORKSPACE, VIDEO_WORKSPACE, WORKSPACE_SPECS
from gui.widgets.controls import CollapsibleSection
from tests.support.annotated_directories import create_image_file
from tests.support.synthetic_videos import create_moving_ball_frames, write_test_video

CONTROLS = QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QSlider


def get_tooltip(widget):
    return widget.toolTip() or (widget.parentWidget() and get_tooltip(widget.parentWidget()))


def iterate_actions(menu):
    for item in menu.actions():
        yield from iterate_actions(item.menu()) if item.menu() else [item]


def describe_control(control):
    return type(control).__name__, control.property("text") or control.accessibleName() or get_tooltip(
        control
    )


def iterate_tab_order(press_count):
    for _ in range(press_count):
        QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
        yield (focused := QApplication.focusWidget())
        if isinstance(focused, QAbstractButton) and focused.group():  # The arrows move within a group.
            yield from focused.group().buttons()


@pytest.mark.parametrize("spec", WORKSPACE_SPECS, ids=lambda spec: spec.name)
def test_controls_have_tooltips_and_keyboard_access(user, tmp_path, spec):
    if spec is PHOTO_WORKSPACE:
        create_image_file(tmp_path / "photos", "a.png")
        user.open_path(create_image_file(tmp_path / "photos", "b.png").parent)
    elif spec is VIDEO_WORKSPACE:
        user.open_path(write_test_video(tmp_path / "clip.mp4", create_moving_ball_frames(3)[0]))
    else:
        assert spec is POINTS_WORKSPACE
        user.window.switch_workspace(spec)
    workspace = user.window.current_workspace
    for section in workspace.findChildren(CollapsibleSection):
        section.set_expanded(True)
    for shortcut in "Ctrl+1", "Ctrl+2", "Ctrl+3":
        user.press_keys(shortcut, wait=False)
        QApplication.processEvents()
        found = {item for control in CONTROLS for item in workspace.findChildren(control) if item.isVisible()}
        controls = {item for item in found if not isinstance(item, QHeaderView)}
        assert len(controls) > 10
        assert not [describe_control(item) for item in controls if not get_tooltip(item)]

        menu_actions = {*iterate_actions(user.window.menuBar())}
        in_menus = {
            item
            for item in controls
            if isinstance(item, QToolButton) and item.defaultAction() in menu_actions
        }
        unreachable = controls - in_menus - set(iterate_tab_order(3 * len(controls)))
        assert not [describe_control(item) for item in unreachable if item.isEnabled()]
        assert user.window.minimumSizeHint().width() <= 1280
        assert user.window.minimumSizeHint().height() <= 660
