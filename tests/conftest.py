import gc
import os
import threading

import pytest
from hypothesis import settings
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication

from gui import settings as application_settings
from segmentation.storage import locations
from tests.support.window_driver import WindowDriver
from tests.support.window_events import show_isolated_window

pytest_plugins = ["tests.support.model_fixtures"]

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def isolate_storage_locations(tmp_path_factory):
    """Keep the storage directories that tests choose out of the user's configuration."""
    directory = tmp_path_factory.getbasetemp() / "configuration"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(locations, "get_locations_path", lambda name: directory / f"{name}.json")
        yield


@pytest.fixture
def new_window(qapp, qtbot, tmp_path, monkeypatch):
    """Return a factory of windows with isolated settings, and check that they leak no threads."""
    monkeypatch.setattr(application_settings, "get_data_directory", lambda name: tmp_path / "own" / name)
    windows = []

    def open_window():
        windows.append(window := show_isolated_window(tmp_path / "settings"))
        qtbot.waitExposed(window)
        return WindowDriver(window, qtbot)

    gc.disable()  # As in the application: a worker thread must not collect Qt objects.
    yield open_window
    monkeypatch.setattr("gui.widgets.dialogs.ask_confirmation", lambda *_: True)
    while windows:
        windows[-1].close()
        windows.pop().deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect()
    assert not [
        thread.name for thread in threading.enumerate() if thread.name.startswith(("job", "autosave"))
    ]


@pytest.fixture
def user(new_window):
    return new_window()
