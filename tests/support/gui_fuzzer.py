"""Performs random actions on the window, without waiting for the jobs that they start.

The environment variables FUZZ_ACTIONS and FUZZ_SEED select a longer or a different run.
"""

import contextlib
import faulthandler
import gc
import os
import sys
from collections import deque
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QSlider,
)

from tests.support.window_driver import LEFT, TIMEOUT_MS

SEED = int(os.environ.get("FUZZ_SEED", "0"))


def run_fuzzer(user, actions, action_count=300):
    """Run random actions and dismiss their dialogs. Return the memory growth of the second half.

    `actions` maps functions of a NumPy `Generator` to their weights.
    """
    random, action_count = np.random.default_rng(SEED), int(os.environ.get("FUZZ_ACTIONS", action_count))
    weights, recent_actions = np.array(list(actions.values()), float), deque(maxlen=8)
    with _dismiss_dialogs(), user.qtbot.captureExceptions() as errors:
        for action_index in range(action_count):
            action = choose_random(random, actions, weights / weights.sum())
            with _abort_on_freeze():
                recent_actions.append(f"{action_index}: {action.__name__} {action(random) or ''}")
                QTest.qWait(int(random.integers(8)))
                if random.random() < 0.02:  # Otherwise slow jobs would always be cancelled.
                    user.wait_until_idle()
            if errors:
                raise AssertionError(f"Seed {SEED}, after {list(recent_actions)}") from errors[0][1]
            if action_index % 100 == 0:
                gc.collect()
            if action_index == action_count // 2:
                halfway_usage = _measure_memory(user)
        final_usage = _measure_memory(user)
    assert not errors
    return {name: final_usage[name] - halfway_usage[name] for name in final_usage}


def choose_random(random, options, probabilities=None):
    options = list(options)
    return options[random.choice(len(options), p=probabilities)]


def create_key_action(user, keys):
    def press_key(random):
        user.press_keys(key := choose_random(random, keys), wait=False)
        return key

    return press_key


def create_common_actions(user):
    """Return the actions that apply to every workspace, with their weights."""

    def cancel_job(random):
        if user.window.status_bar.cancel_button.isVisible():
            QTest.mouseClick(user.window.status_bar.cancel_button, LEFT)

    def resize_window(random):
        user.window.resize(int(random.integers(1000, 1400)), int(random.integers(600, 800)))

    def operate_random_control(random):
        control_types = QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QSlider
        controls = [
            control
            for control_type in control_types
            for control in user.window.current_workspace.findChildren(control_type)
        ]
        usable = [control for control in controls if control.isVisible() and control.isEnabled()]
        return usable and _operate_control(choose_random(random, usable), random)

    return {cancel_job: 2, resize_window: 0.3, operate_random_control: 6}


def _operate_control(control, random):
    if isinstance(control, QAbstractSpinBox | QComboBox):
        QTest.keyClick(control, choose_random(random, [Qt.Key.Key_Up, Qt.Key.Key_Down]))
    elif isinstance(control, QAbstractButton):
        QTest.mouseClick(control, LEFT, pos=QPoint(8, control.height() // 2))
    else:
        target = control.viewport() if isinstance(control, QAbstractItemView) else control
        position = random.uniform(0.05, 0.95, 2) * target.size().toTuple()
        QTest.mouseClick(target, LEFT, pos=QPoint(*map(int, position)))
    return f"{type(control).__name__} {control.toolTip() or control.accessibleName()}"


@contextlib.contextmanager
def _dismiss_dialogs():
    def close_dialog():
        if dialog := QApplication.activePopupWidget() or QApplication.activeModalWidget():
            dialog.close()

    timer = QTimer(interval=2)
    timer.timeout.connect(close_dialog)
    timer.start()
    try:
        yield
    finally:
        timer.stop()
        close_dialog()


@contextlib.contextmanager
def _abort_on_freeze():
    """A frozen window cannot fail an assertion, so this ends the run with every thread's stack."""
    faulthandler.dump_traceback_later(TIMEOUT_MS / 1000, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _measure_memory(user):
    user.wait_until_idle()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    usage = {"Python blocks": sys.getallocatedblocks(), "widgets": len(QApplication.allWidgets())}
    if (pages := Path("/proc/self/statm")).exists():
        usage["resident MB"] = int(pages.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6
    return usage
