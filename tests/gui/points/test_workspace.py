"""The Points workspace, driven by real mouse and key events."""

import csv
import shlex
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from main import main
from segmentation.points.plotting import BASE_COLORS, OUTLIER_COLOR
from segmentation.points.worker import WorkerProcess
from tests.support.window_driver import LEFT, NO_MODIFIER

NO_BUTTON = Qt.MouseButton.NoButton


@pytest.fixture(scope="module")
def shared_worker():
    """One process serves most tests, because each takes seconds to start."""
    worker = WorkerProcess()
    yield worker
    worker.kill_process()


class PointsDriver:
    """Switches a `WindowDriver` to the Points workspace, and operates that workspace."""

    def __init__(self, user):
        user.press_keys("Ctrl+Shift+T")
        self.user = user
        self.workspace = user.window.current_workspace
        user.wait_until_idle()
        self.tiles = self.workspace.grid.tiles
        self.cards = self.workspace.method_panel.cards

    def get_result(self, method_name):
        return self.workspace.comparison.get_result(method_name)

    def select_combo_item(self, combo_box, text):
        combo_box.showPopup()
        combo_box.view().setCurrentIndex(combo_box.model().index(combo_box.findText(text), 0))
        QTest.keyClick(combo_box.view(), Qt.Key.Key_Return)
        self.user.wait_until_idle()

    def click_menu_item(self, menu, action, wait=True):
        menu.popup(QPoint())
        QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
        if wait:
            self.user.wait_until_idle()

    def toggle_method(self, method_name):
        panel = self.workspace.method_panel
        self.click_menu_item(panel.menu, panel.toggle_actions[method_name])

    def export_file(self, action, path):
        self.user.answer_dialogs(
            lambda: self.click_menu_item(self.workspace.exports.menu, action, wait=False), path
        )

    def map_to_screen(self, method_name, point):
        return self.tiles[method_name].view_box.mapViewToScene(QPointF(*point))

    def send_mouse_events(self, widget, position, *event_types):
        for event_type in event_types:
            button = NO_BUTTON if event_type == QEvent.Type.MouseMove else LEFT
            held_buttons = button if event_type != QEvent.Type.MouseButtonRelease else NO_BUTTON
            event = QMouseEvent(
                event_type, position, widget.mapToGlobal(position), button, held_buttons, NO_MODIFIER
            )
            QApplication.sendEvent(widget, event)
        self.user.wait_until_idle()

    def click_plot(self, plot_widget, position):
        self.send_mouse_events(
            plot_widget.viewport(), position, QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease
        )

    def grab_plot(self, method_name):
        self.user.wait_until_idle()
        image = (
            self.tiles[method_name]
            .plot_widget.grab()
            .toImage()
            .convertToFormat(QImage.Format.Format_RGBX8888)
        )
        return np.array(image.constBits()).reshape(image.height(), -1, 4)[..., :3].astype(int)

    def get_color_at(self, method_name, point):
        position = self.map_to_screen(method_name, point)
        return "#" + bytes(self.grab_plot(method_name)[int(position.y()), int(position.x())].tolist()).hex()


@pytest.fixture
def driver(user, shared_worker, monkeypatch):
    proxy = SimpleNamespace(call_function=shared_worker.call_function, kill_process=lambda: None)
    monkeypatch.setattr("gui.points.comparison.WorkerProcess", lambda: proxy)
    monkeypatch.setattr("segmentation.points.sample_tables.DEFAULT_POINT_COUNT", 500)
    return PointsDriver(user)


@pytest.fixture
def table_path(tmp_path):
    """Two clusters and one outlier, in the CSV format of a German spreadsheet."""
    values = np.random.default_rng(0).normal([[0, 0, 0], [9, 9, 9]] * 60, 1)
    values[2] = -9, 9, 0
    rows = [";".join(f"{value:.2f}".replace(".", ",") for value in point) for point in values]
    lines = ["Messung;;;;", "Nr;<b>Länge</b>;Breite;Höhe;Art"]
    lines += [f"{index + 1};{row};{'ab'[index % 2]}" for index, row in enumerate(rows)]
    path = tmp_path / "sheet.csv"
    path.write_text("\r\n".join([*lines, "121;1,5;;2;a", ""]), "utf-8-sig", newline="")
    return path


def test_workspace_opens_on_moons_and_reruns_only_changed_method(driver, user):
    assert [name for name, tile in driver.tiles.items() if tile.isVisible()] == list(driver.cards)
    assert len(driver.cards) == 4
    assert user.window.windowTitle().startswith("Moons")
    points = driver.workspace.comparison.dataset.points
    result = driver.get_result("meanshift")
    card = driver.cards["meanshift"]
    assert {driver.get_color_at("meanshift", point) for point in points[:8]} >= set(BASE_COLORS[:2])
    assert driver.tiles["meanshift"].scores_label.text().split()[:2] == ["2", "clusters"]
    assert card.primary_control.get_displayed_value() == pytest.approx(result.parameters["bandwidth"], 0.01)

    user.type_into(driver.cards["quickshift"].primary_control.spin_box, "5")
    scores_text = " ".join(driver.tiles["quickshift"].scores_label.text().split())
    assert scores_text.startswith("1 cluster · Silhouette \u2013")
    assert driver.get_result("meanshift") is result
    user.click_button(driver.cards["quickshift"].primary_control.auto_button)
    assert len(driver.get_result("quickshift").cluster_sizes) == 2

    assert not card.controls["merge_valleys"].isVisible()
    user.click_button(card.section)
    user.click_button(card.controls["merge_valleys"])
    assert driver.get_result("meanshift").parameters["merge_valleys"] is False
    assert driver.get_result("meanshift").scores["adjusted_rand"] < 0.9


def test_exports_write_labels_scores_image_and_command(driver, user, table_path, tmp_path, monkeypatch):
    workspace = driver.workspace
    exports = workspace.exports
    user.answer_dialogs(lambda: QTest.mouseClick(workspace.data_panel.open_button, LEFT), table_path)
    assert "line 123 has an empty cell in Breite" in workspace.notice_label.text()
    assert workspace.view_panel.x_axis_combo.currentText() == "Component 1"
    driver.select_combo_item(workspace.view_panel.x_axis_combo, "<b>Länge</b>")
    assert workspace.grid.caption_label.textFormat() == Qt.TextFormat.PlainText
    assert "<b>Länge</b>" in workspace.grid.caption_label.text()

    driver.click_plot(driver.tiles["kmedoids"].plot_widget, QPointF(100, 50))
    assert "k-medoids" in exports.table_action.text()
    output_path = tmp_path / "out.csv"
    user.answer_dialogs(lambda: user.press_keys("Ctrl+E", wait=False), output_path)
    rows = [line.rpartition(";") for line in output_path.read_text("utf-8-sig").splitlines()]
    assert [cells for cells, _, _ in rows] == table_path.read_text("utf-8-sig").splitlines()[1:]
    assert [label for _, _, label in rows] == ["label", *map(str, driver.get_result("kmedoids").labels), ""]

    driver.click_menu_item(exports.menu, exports.copy_command_action)
    with pytest.raises(SystemExit):
        main(shlex.split(QApplication.clipboard().text())[1:])
    assert (tmp_path / "sheet-clusters.csv").read_bytes() == output_path.read_bytes()
    (tmp_path / "sheet-clusters.csv").unlink()

    driver.export_file(exports.all_labels_action, tmp_path / "all.csv")
    assert "label_medoidshift;label_kmedoids" in (tmp_path / "all.csv").read_text("utf-8-sig")
    driver.export_file(exports.scores_action, tmp_path / "scores.csv")
    scores = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [float(row["adjusted_rand"]) > 0.9 for row in scores] == [True] * 4
    driver.export_file(exports.image_action, tmp_path / "plots.png")
    with Image.open(tmp_path / "plots.png") as image:
        assert image.width == 2 * workspace.grid.width()
        assert set(BASE_COLORS[:2]) <= {"#" + bytes(color).hex() for _, color in image.getcolors(10**6)}

    original_bytes = table_path.read_bytes()
    monkeypatch.setattr("gui.widgets.dialogs.ask_save_path", lambda *_: table_path)
    user.press_keys("Ctrl+E")
    assert "one of the inputs" in user.close_message()
    assert table_path.read_bytes() == original_bytes


def test_data_panel_keeps_table_open_after_invalid_selection_or_file(driver, user, table_path, tmp_path):
    workspace = driver.workspace
    panel = workspace.data_panel
    user.open_path(table_path)
    user.click_button(panel.column_section)
    panel.column_list.setCurrentRow(2)
    QTest.keyClick(panel.column_list, Qt.Key.Key_Space)
    user.wait_until_idle()
    assert workspace.comparison.dataset.feature_names == ["<b>Länge</b>", "Höhe"]
    assert len(driver.get_result("meanshift").labels) == 121
    user.click_button(panel.standardise_checkbox)
    assert workspace.comparison.dataset.points.std(axis=0) == pytest.approx(1)
    driver.select_combo_item(panel.truth_combo, "None")
    assert "Rand" not in driver.tiles["meanshift"].scores_label.text()

    user.click_button(panel.uncheck_all_button)
    assert "no column" in workspace.notice_label.text()
    assert not workspace.exports.table_action.isEnabled()
    panel.column_list.setCurrentRow(1)
    QTest.keyClick(panel.column_list, Qt.Key.Key_Space)
    user.wait_until_idle()
    assert "strewn" in workspace.grid.caption_label.text()

    result = driver.get_result("kmedoids")
    invalid_path = tmp_path / "invalid.csv"
    invalid_path.write_text("x,y\n")
    user.open_path(invalid_path)
    assert "no rows" in user.close_message()
    assert driver.get_result("kmedoids") is result
    assert panel.source_combo.currentText() == "sheet.csv"


def test_grid_draws_overlays_describes_hovered_point_and_shares_zoom(driver, user, table_path):
    view_panel = driver.workspace.view_panel
    tiles = driver.tiles
    user.open_path(table_path)
    driver.select_combo_item(view_panel.x_axis_combo, "<b>Länge</b>")
    driver.select_combo_item(view_panel.y_axis_combo, "Breite")
    methods_by_overlay = {"paths": ["meanshift"], "tree": ["quickshift"], "centers": list(tiles)}
    for overlay, expected_methods in methods_by_overlay.items():
        previous_images = {name: driver.grab_plot(name) for name in tiles}
        user.click_button(view_panel.overlay_checkboxes[overlay])
        assert [
            name for name in tiles if (driver.grab_plot(name) != previous_images[name]).any()
        ] == expected_methods
    user.click_button(view_panel.overlay_checkboxes["outliers"])
    assert driver.get_color_at("kmedoids", (-9, 9)) == "#" + bytes(OUTLIER_COLOR[:3]).hex()

    plot_widget = tiles["kmedoids"].plot_widget
    position = driver.map_to_screen("kmedoids", (-9, 9))
    driver.send_mouse_events(plot_widget.viewport(), position, QEvent.Type.MouseMove)
    assert user.window.status_bar.cursor_label.text().startswith("Line 5  ·  truly a  ·  cluster")

    fitted_bounds = tiles["meanshift"].view_bounds
    phase = Qt.ScrollPhase.NoScrollPhase
    wheel_event = QWheelEvent(
        position,
        plot_widget.mapToGlobal(position),
        QPoint(),
        QPoint(0, 240),
        NO_BUTTON,
        NO_MODIFIER,
        phase,
        False,
    )
    QApplication.sendEvent(plot_widget.viewport(), wheel_event)
    assert tiles["meanshift"].view_bounds == tiles["kmedoids"].view_bounds != fitted_bounds
    driver.workspace.focus_main_view()
    user.press_keys("Ctrl+F")
    assert tiles["meanshift"].view_bounds == fitted_bounds
    user.press_keys("D", "E")
    assert [name for name, tile in tiles.items() if tile.isVisible()] == ["quickshift"]


def test_sweep_click_sets_cluster_count_and_updates_silhouettes(driver, user):
    page = driver.workspace.sweep_page
    user.type_into(driver.cards["kmedoids"].primary_control.spin_box, "2")
    user.press_keys("Ctrl+2")
    assert page.result.method_name == "kmedoids"
    driver.click_plot(page.canvas, page.plots[0].getViewBox().mapViewToScene(QPointF(3.1, 0.5)))
    assert len(driver.get_result("kmedoids").cluster_sizes) == 3
    user.press_keys("Ctrl+3")
    color_indices = driver.get_result("kmedoids").color_indices.tolist()
    assert sorted(color_indices) == [0, 1, 2]
    assert [driver.get_color_at("kmedoids", (percent, 0.05)) for percent in (5, 50, 80)] == [
        BASE_COLORS[index] for index in color_indices
    ]


def test_added_method_shows_result_or_row_limit(driver, user):
    panel = driver.workspace.data_panel
    driver.toggle_method("dbscan")
    assert driver.get_result("dbscan").scores["adjusted_rand"] > 0.95
    for name in "meanshift", "medoidshift", "kmedoids":
        driver.toggle_method(name)
    user.click_button(panel.column_section)
    user.type_into(panel.point_count_control.spin_box, "4000")
    driver.toggle_method("affinity")
    assert "up to 3,000 rows" in driver.tiles["affinity"].message_label.text()
    assert len(driver.get_result("quickshift").labels) == 4000
    visible_tiles = [tile for tile in driver.tiles.values() if tile.isVisible()]
    assert len(visible_tiles) == 3
    assert np.ptp([[tile.width(), tile.height()] for tile in visible_tiles], axis=0).max() <= 1


def test_photo_source_clusters_pixels_of_open_photo(driver, user, tmp_path):
    source_combo = driver.workspace.data_panel.source_combo
    driver.select_combo_item(source_combo, "Pixels of the open photo")
    assert "No photo is open" in user.close_message()
    image = np.random.default_rng(0).integers(0, 20, (60, 80, 3), np.uint8)
    image[:, 20:, 0] += 200
    Image.fromarray(image).save(tmp_path / "flag.png")
    user.open_path(tmp_path / "flag.png")
    user.press_keys("Ctrl+Shift+T")
    driver.select_combo_item(source_combo, "Pixels of the open photo")
    assert driver.workspace.comparison.dataset.feature_names == ["L", "a", "b"]
    assert driver.get_result("kmedoids").cluster_sizes / 500 == pytest.approx([0.75, 0.25], abs=0.05)


def test_tab_order_follows_panel_layout(driver, user):
    user.click_button(driver.cards["meanshift"].section)
    driver.cards["meanshift"].remove_button.setFocus()
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
    assert QApplication.focusWidget() is driver.cards["quickshift"].section


def test_clustering_stops_resumes_and_ends_on_close(user):
    user.press_keys("Ctrl+Shift+T", "Esc", wait=False)
    workspace = user.window.current_workspace
    user.wait_until(lambda: "kmedoids" in workspace.grid.tiles)
    assert "F5" in workspace.grid.tiles["kmedoids"].message_label.text()
    assert not workspace.exports.table_action.isEnabled()
    user.press_keys("F5", wait=False)
    user.wait_until(lambda: workspace.comparison.get_result("meanshift"))
    QTest.qWait(1)
    assert np.ptp([tile.height() for tile in workspace.grid.tiles.values()]) <= 1
    process = workspace.comparison.worker._process
    assert user.window.close()
    assert process.poll() is not None
