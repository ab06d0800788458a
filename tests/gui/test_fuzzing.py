"""Random actions in the Photo and Points workspaces, and the handling of unexpected errors."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from gui.app.workspace_registry import POINTS_WORKSPACE, WORKSPACE_SPECS
from tests.support.annotated_directories import create_image_file, load_annotation
from tests.support.gui_fuzzer import choose_random, create_common_actions, create_key_action, run_fuzzer
from tests.support.window_driver import LEFT, MIDDLE, RIGHT

# Photos of this name are viewed and never edited, so a label on one was saved to the wrong photo.
UNEDITED_NAME = "b.png"
EDITING_KEYS = [*"SSXRBEPTTYFKMGW120[]", "Return", "Return", "Shift+Return", "Esc", "Del", "Ctrl+Z", "Ctrl+Y"]
EDITING_KEYS += ["Ctrl+[", "Ctrl+]"]
VIEWING_KEYS = ["Ctrl+L", "Ctrl+B", *"HCADD", "Ctrl+1", "Ctrl+2", "Ctrl+2", "Ctrl+3", "Ctrl+F", "Ctrl++"]
VIEWING_KEYS += ["Ctrl+0"]
POINTS_KEYS = [*"ADE", "Esc", "F5", "F5", "Ctrl+1", "Ctrl+1", "Ctrl+2", "Ctrl+3", "Ctrl+F", "Ctrl++"]


@pytest.fixture
def photos(tmp_path):
    """Two directories whose photos have equal names and sizes, so that confusing them raises no error."""
    paths = [
        (tmp_path / directory, name)
        for directory in ("one", "two")
        for name in ("a.png", UNEDITED_NAME, "c.png")
    ]
    image_paths = [create_image_file(*path, (120, 160), seed) for seed, path in enumerate(paths)]
    (tmp_path / "one" / "d.png").write_text("no picture")
    return image_paths


@pytest.fixture
def tables(tmp_path):
    random, paths = np.random.default_rng(0), []
    for row_count, column_count in (200, 3), (90, 1), (3, 2), (0, 2):
        points = random.normal(8 * (np.arange(row_count)[:, np.newaxis] % 3), size=(row_count, column_count))
        paths.append(tmp_path / f"{row_count}.csv")
        np.savetxt(paths[-1], points, "%.3f", ",", header=",".join("xyz"[:column_count]), comments="")
    return paths


def create_photo_actions(user, photos):
    def skip_on_unedited_photo(action):
        def run_guarded(random):
            document = user.session.document
            is_unedited = document and document.path.name == UNEDITED_NAME
            return None if is_unedited and user.window.current_workspace is user.photo else action(random)

        run_guarded.__name__ = action.__name__
        return run_guarded

    def open_photos(random):
        user.window.open_path(path := choose_random(random, [*photos, *(item.parent for item in photos)]))
        return path

    edit_by_key, view_by_key = create_key_action(user, EDITING_KEYS), create_key_action(user, VIEWING_KEYS)

    def drag_mouse(random):
        if user.canvas.isVisible():
            points = random.uniform(-10, 170, (random.integers(1, 4), 2))
            user.drag_mouse(
                *points, button=choose_random(random, [LEFT, LEFT, LEFT, RIGHT, MIDDLE]), wait=False
            )

    def edit_object(random):
        if user.canvas.isVisible() and (document := user.session.document):
            object_list = user.photo.label_mode.object_list
            object_list.select_object(choose_random(random, [0, *document.annotation.metadata.class_ids]))
            choose_random(random, [object_list.edit_action, *object_list.property_actions]).trigger()

    def hover_and_zoom(random):
        if user.canvas.isVisible():
            user.move_mouse(*(point := random.uniform(0, 120, 2)))
            user.scroll_wheel(*point, int(random.integers(-1, 2)))

    def adjust_display(random):
        panel = user.photo.display_bar.panel
        if panel and panel.isVisible() and panel.isEnabled():
            panel.channel_list.setCurrentRow(int(random.integers(panel.channel_list.count())))
            widget, key = choose_random(
                random,
                [
                    (panel.channel_list, Qt.Key.Key_Space),
                    (panel.brightness_slider, Qt.Key.Key_PageUp),
                    (panel.contrast_slider, Qt.Key.Key_PageDown),
                ],
            )
            QTest.keyClick(widget, key)

    common = {
        skip_on_unedited_photo(action): weight for action, weight in create_common_actions(user).items()
    }
    return {
        open_photos: 2,
        skip_on_unedited_photo(edit_by_key): 8,
        view_by_key: 4,
        skip_on_unedited_photo(drag_mouse): 10,
        skip_on_unedited_photo(edit_object): 2,
        hover_and_zoom: 2,
        adjust_display: 2,
    } | common


def create_points_actions(user, tables):
    def open_table(random):
        user.window.open_path(path := choose_random(random, tables))
        return path

    def switch_workspace(random):
        user.press_keys(
            key := choose_random(random, ["Ctrl+Shift+P", "Ctrl+Shift+P", "Ctrl+Shift+T"]), wait=False
        )
        return key

    def press_key(random):
        if user.window.current_workspace is not user.photo:
            user.press_keys(key := choose_random(random, POINTS_KEYS), wait=False)
            return key
        return None

    def click_plot(random):
        plots = [
            item.plot_widget
            for item in user.window.get_workspace(POINTS_WORKSPACE).grid.tiles.values()
            if item.isVisible()
        ]
        if plots:
            click = choose_random(random, [QTest.mouseClick, QTest.mouseDClick])
            click(
                choose_random(random, plots).viewport(),
                LEFT,
                pos=QPoint(*map(int, random.uniform(5, 150, 2))),
            )

    return {open_table: 0.7, switch_workspace: 1.5, press_key: 6, click_plot: 3}


def test_random_actions_keep_labels_with_their_photo(user, photos, tables):
    committed = {}
    user.session.committed.connect(lambda document: committed.update({document.path: document.annotation}))
    user.open_path(photos[0].parent)
    run_fuzzer(user, create_photo_actions(user, photos) | create_points_actions(user, tables), 400)

    assert committed
    assert not [path for path in committed if path.name == UNEDITED_NAME]
    for path in photos:
        stored = load_annotation(path)
        expected = committed.get(path) or stored.create_empty(stored.objects.shape)
        np.testing.assert_array_equal(
            [stored.objects, stored.selection], [expected.objects, expected.selection]
        )
        assert stored.metadata.class_ids == expected.metadata.class_ids
    comparison = user.window.get_workspace(POINTS_WORKSPACE).comparison
    for result in filter(None, map(comparison.get_result, comparison.requested_parameters)):
        assert len(result.labels) == len(comparison.dataset.points)


def test_random_actions_with_neural_backend_raise_no_errors(fake_model, user, photos):
    def toggle_backend(random):
        user.window.backend_switch.action.trigger()

    toggle_backend(None)
    user.open_path(photos[0].parent)
    run_fuzzer(user, create_photo_actions(user, photos) | {toggle_backend: 0.5}, 120)
    assert fake_model.encoded_images


def test_random_actions_do_not_leak_memory(user, photos):
    for spec in WORKSPACE_SPECS:  # Otherwise a workspace's creation on first use could count as growth.
        user.window.get_workspace(spec)
    user.wait_until_idle()
    user.open_path(photos[0].parent)
    # The first half of the run fills the caches. The limits allow for undo steps and allocator slack.
    growth = run_fuzzer(user, create_photo_actions(user, photos), 1000)
    limits = {"Python blocks": 100_000, "widgets": 200, "resident MB": 150}
    assert all(growth[name] <= limits[name] for name in growth), growth


FAILING_SESSION = """
import pathlib, sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from gui.app import application

class Window(application.MainWindow):
    def show(self):
        super().show()
        self.photo_workspace.session.document_changed.connect(lambda: QTimer.singleShot(0, self.raise_error))

    def raise_error(self):
        self.photo_workspace.label_mode.selection_actions.fill_unlabeled_action.trigger()
        QTimer.singleShot(0, self.inspect_dialog)
        raise ZeroDivisionError("<b>test error</b>")

    def inspect_dialog(self):
        box = QApplication.activeModalWidget()
        print(box.text(), self.photo_workspace.session.document.annotation.objects.all())
        box.accept()
        self.close()

application.MainWindow = Window
sys.exit(application.run_application(pathlib.Path(sys.argv[1])))
"""


def test_unexpected_error_shows_dialog_and_keeps_labels(photos, tmp_path):
    environment = dict.fromkeys(["XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(tmp_path / "home"))
    command = [sys.executable, "-c", FAILING_SESSION, photos[0]]
    process = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=180
    )
    assert process.returncode == 0
    assert "Your work is still open.\n\n<b>test error</b> True" in process.stdout
    assert "ZeroDivisionError" in process.stderr
    assert load_annotation(photos[0]).objects.all()
