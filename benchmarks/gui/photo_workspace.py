"""Photos of 2 and 20 megapixels, and directories of 1,000 and 10,000 photos."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from PIL import Image
from PySide6.QtCore import QPointF, Qt
from skimage import data

from benchmarks.support.common import time_call, time_python_process
from benchmarks.support.window_timing import (
    MOVE,
    TimedSession,
    Timing,
    TimingRow,
    open_window,
    time_both_sizes,
    time_until_idle,
)
from gui.app.main_window import MainWindow
from segmentation import Selector, read_image, read_labels, segment, write_labels
from segmentation.annotations.training_strokes import BACKGROUND_ID
from segmentation.base.parameters import SegmentationMethod
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.readers.sources import ImportOptions
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.network.model_file import is_model_available

BASE_PIXEL_COUNT = 2_000_000
# The directory has one file for this many pixels of the photo, so that it scales with the photo.
PIXELS_PER_FILE = 2000
FILES_PER_DIRECTORY = 100
# (x, y) as fractions of the photo's width and height.
COFFEE = 0.48, 0.35
SAUCER = 0.25, 0.7
TABLE = 0.9, 0.2
CUP_CORNERS = [(0.28, 0.04), (0.69, 0.75)]
STARTUP_SCRIPT = """
import os, sys, main, gui.app.main_window
from PySide6.QtCore import QSettings
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, os.path.dirname(sys.argv[1]))
gui.app.main_window.MainWindow.paintEvent = lambda *_: os._exit(0)
main.main(sys.argv[1:])
"""


def measure_features(directory: Path) -> Iterator[TimingRow]:
    """Time every feature through each interface, on both photo sizes.

    Args:
        directory: Empty directory for the generated inputs and the exports.
    """
    paths = [write_photo(directory / str(size), size) for size in (BASE_PIXEL_COUNT, 10 * BASE_PIXEL_COUNT)]
    return time_both_sizes(paths, {"window": measure_window, "command": measure_command, "API": measure_api})


def write_photo(directory: Path, pixel_count: int) -> Path:
    """Write an upscaled sample image with added noise, and return its path.

    Args:
        directory: Directory to create for the file.
        pixel_count: Approximate width * height.
    """
    sample = data.coffee()
    scale = (pixel_count / sample[..., 0].size) ** 0.5
    image = cv2.resize(sample, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    directory.mkdir()
    noise = np.random.default_rng(0).integers(0, 8, image.shape, np.uint8)
    Image.fromarray(cv2.add(image, noise)).save(directory / "photo.jpg", quality=92)
    return directory / "photo.jpg"


class PhotoBenchmarkDriver(TimedSession):
    """Drives the Photo workspace. Points are fractions of the photo's width and height."""

    def __init__(self, window: MainWindow, path: Path) -> None:
        super().__init__(window, path)
        self.workspace = window.photo_workspace

    def map_to_screen(self, point: tuple[float, float]):
        canvas = self.workspace.current_mode.canvas
        height, width = self.workspace.session.document.bounds.shape
        return canvas, canvas.view.mapViewToScene(QPointF(point[0] * width, point[1] * height))

    def _select_tool(self, title: str) -> None:
        tool_action = next(
            action for action in self.workspace.label_mode.tool_actions if action.text() == title
        )
        time_until_idle(self.window, tool_action.trigger)

    def time_segment_mode(self) -> Iterator[Timing]:
        workspace = self.workspace
        panel = workspace.segment_mode.panel
        exports = workspace.segment_mode.exports
        yield self.time_action(
            "Open a photo, to its pixels", lambda: self.window.open_path(self.path), lambda: workspace.title
        )
        yield self.time_action(
            "Then its first regions", lambda: None, lambda: workspace.region_source.current_view
        )
        yield self.time_action("Then its full-size regions", lambda: None)
        yield self.time_action("Detail", lambda: panel.detail.set_value(60))
        yield self.time_action("Click an object", lambda: self.drag_mouse(COFFEE))
        time_until_idle(self.window, workspace.clear_selection_action.trigger)
        time_until_idle(self.window, workspace.segment_mode.tool_actions[1].trigger)
        yield self.time_action("Hover over a region", lambda: self.send_mouse_event(MOVE, COFFEE))
        yield self.time_action("Zoom to 100%", workspace.actual_size_action.trigger)
        yield self.time_action("Zoom", workspace.zoom_in_action.trigger)
        yield self.time_action("Fit", workspace.fit_action.trigger)
        yield self.time_action("Change a bandwidth", lambda: panel.color_bandwidth.set_value(9))
        yield self.time_action("Show mean colours", lambda: panel.overlay_combo.setCurrentIndex(1))
        yield self.time_action("Plot colours and modes", panel.plot_checkbox.click)
        yield self.time_export("Export the label map", exports.label_map_action, "regions.png")
        yield self.time_export("Export the picture", exports.picture_action, "picture.jpg")
        yield self.time_export("Export the measurements", exports.table_action, "regions.csv")
        yield self.time_action("Group similar regions", panel.group_checkbox.click)
        time_until_idle(self.window, lambda: (panel.group_checkbox.click(), panel.plot_checkbox.click()))
        yield self.time_action("Compare all three", panel.compare_checkbox.click)
        time_until_idle(self.window, panel.compare_checkbox.click)
        yield from self._time_display()

    def _time_display(self) -> Iterator[Timing]:
        bar = self.workspace.display_bar
        job = self.workspace.display_controller.job
        yield self.time_action("Show the histogram", bar.show_action.trigger)
        for feature, change in {
            "Brightness, to its pixels": lambda: bar.panel.brightness_slider.setValue(100),
            "Hide a channel, to its pixels": lambda: bar.panel.channel_list.item(1).setCheckState(
                Qt.CheckState.Unchecked
            ),
        }.items():
            yield self.time_action(feature, change, lambda: not job.is_running)
        time_until_idle(self.window, lambda: (bar.panel.reset_button.click(), bar.show_action.trigger()))

    def time_label_mode(self) -> Iterator[Timing]:
        workspace = self.workspace
        label_mode = workspace.label_mode
        selection_actions = label_mode.selection_actions
        yield self.time_action("Enter Label mode, to ready", workspace.label_action.trigger)
        yield self.time_action("Smart click", lambda: self.drag_mouse(COFFEE))
        yield self.time_action("Select similar", selection_actions.select_similar_action.trigger)
        yield self.time_action("Keep each piece", selection_actions.keep_components_action.trigger)
        for tool, gesture in {
            "Smart select": [SAUCER, (0.3, 0.8)],
            "Box select": CUP_CORNERS,
            "Region pick": [TABLE],
            "Brush": [(0.1, 0.1), (0.2, 0.2)],
            "Eraser": [SAUCER, COFFEE],
        }.items():
            self._select_tool(tool)
            yield self.time_action(f"{tool}, one gesture", functools.partial(self.drag_mouse, *gesture))
        self._select_tool("Polygon")
        for corner in (0.02, 0.02), (0.98, 0.1), (0.9, 0.98), (0.05, 0.9):
            self.drag_mouse(corner)
        yield self.time_action("Polygon around most of the photo", label_mode.keep_action.trigger)
        yield self.time_action("Fill holes", selection_actions.fill_holes_action.trigger)
        yield self.time_action("Remove specks", selection_actions.remove_specks_action.trigger)
        yield self.time_action("Preview the cut-out", workspace.cutout_actions.preview_action.trigger)
        cutout_bar = workspace.cutout_actions.bar
        yield self.time_action("Shrink the cut-out", lambda: cutout_bar.grow_spin_box.setValue(-20))
        yield self.time_action("Feather the cut-out", lambda: cutout_bar.feather_spin_box.setValue(30))
        time_until_idle(self.window, workspace.cutout_actions.preview_action.trigger)
        yield self.time_export("Export the cut-out", workspace.cutout_actions.save_action, "cutout.png")
        yield self.time_export("Export the mask", workspace.cutout_actions.save_mask_action, "mask.png")
        yield self.time_action("Keep that as an object", label_mode.keep_action.trigger)
        yield self.time_action("Undo it", workspace.undo_action.trigger)
        yield self.time_action("Redo it", workspace.redo_action.trigger)
        yield self.time_action("Fill the rest", selection_actions.fill_unlabeled_action.trigger)
        for action in label_mode.object_list.lower_action, label_mode.object_list.raise_action:
            label_mode.object_list.select_object(
                max(workspace.session.document.annotation.metadata.class_ids)
            )
            yield self.time_action(action.iconText(), action.trigger)
        label_mode.object_list.select_object(max(workspace.session.document.annotation.metadata.class_ids))
        yield self.time_action("Delete an object", label_mode.object_list.delete_action.trigger)
        flush = workspace.session.project_store.autosave.flush
        yield (
            "Undo that, until saved to disk",
            time_call(lambda: (workspace.undo_action.trigger(), flush()))[1],
            None,
        )

    def time_neural_backend(self) -> Iterator[Timing]:
        """Yield nothing unless the model is installed. The first input size includes loading it."""
        if not is_model_available():
            return
        workspace, switch = self.workspace, self.window.backend_switch
        self._select_tool("Smart select")
        time_until_idle(self.window, workspace.label_mode.panel.protect_checkbox.click)
        yield self.time_action("Turn the neural model on, to ready", switch.action.trigger)
        yield self.time_action("Neural click", lambda: self.drag_mouse(SAUCER))
        yield self.time_action("Whole or part", workspace.model_actions.cycle_action.trigger)
        time_until_idle(self.window, workspace.clear_selection_action.trigger)
        yield self.time_action("Neural click with a zoomed encode", lambda: self.drag_mouse(COFFEE))
        time_until_idle(self.window, workspace.clear_selection_action.trigger)
        time_until_idle(self.window, workspace.label_mode.panel.protect_checkbox.click)
        time_until_idle(self.window, switch.action.trigger)

    def time_export_and_import(self) -> Iterator[Timing]:
        dataset_actions = self.workspace.label_mode.dataset_actions
        for index, dataset_format in enumerate(DatasetFormat):
            time_until_idle(self.window, dataset_actions.export_action.trigger)
            dataset_actions.dialog.format_combo.setCurrentIndex(index)
            with mock.patch("gui.widgets.dialogs.show_report"):
                yield self.time_action(f"Export {dataset_format}", dataset_actions.dialog.accept)
        with (
            mock.patch(
                "gui.widgets.dialogs.ask_open_path", return_value=self.output_directory / "regions.png"
            ),
            mock.patch(
                "gui.photo.label.dataset_actions.ask_import_options",
                return_value=ImportOptions(as_objects=True),
            ),
        ):
            yield self.time_action("Import a label map", dataset_actions.import_actions[0].trigger)

    def time_measure_mode(self) -> Iterator[Timing]:
        """Measure the regions that `time_export_and_import` imported as objects."""
        mode = self.workspace.measure_mode
        yield self.time_action("Measure mode, to the table", self.workspace.measure_action.trigger)
        yield self.time_action("Set the scale", lambda: mode.panel.length_input.spin_box.setValue(0.5))
        yield self.time_action("Filter by size", lambda: mode.panel.min_area_spin_box.setValue(10))
        yield self.time_action(
            "Sort the table", lambda: mode.table.sortByColumn(2, Qt.SortOrder.DescendingOrder)
        )
        yield self.time_action("Select all rows", mode.table.selectAll)
        yield self.time_export("Export the table", mode.exports.image_action, "objects.csv")

    def time_suggestions(self) -> Iterator[Timing]:
        mode = self.workspace.label_mode
        self.workspace.label_action.trigger()
        yield self.time_action("Choose the Teach tool", mode.tool_actions[-1].trigger)
        background = MaskPatch(Box(0, 0, 300, 8), np.ones((8, 300), bool))
        self.time_action("", lambda: mode.suggestion_controller.add_stroke(background, BACKGROUND_ID))
        yield self.time_action("A stroke, to new suggestions", lambda: self.drag_mouse(COFFEE, (0.52, 0.37)))
        yield self.time_action("Accept all suggestions", mode.suggestion_panel.accept_action.trigger)
        mode.tool_actions[0].trigger()
        mode.suggestion_controller.set_active(False)
        for _ in range(3):
            self.time_action("", self.workspace.undo_action.trigger)

    def time_navigation(self) -> Iterator[Timing]:
        session = self.workspace.session
        directory = self.output_directory / "many"
        directory.mkdir()
        for index in range(round(session.document.bounds.area / PIXELS_PER_FILE)):
            os.link(self.path, directory / f"{index}.jpg")

        def create_display_check(name: str) -> Callable[[], object]:
            return lambda: session.document and session.document.path.name == name

        yield self.time_action(
            "Open a folder, to its first photo",
            lambda: self.window.open_path(directory),
            create_display_check("0.jpg"),
        )
        time_until_idle(self.window, lambda: None)
        yield self.time_action(
            "Next photo", self.workspace.next_action.trigger, create_display_check("1.jpg")
        )
        nested_directory = self.output_directory / "nested"
        for index in range(len(session.images)):
            (nested_directory / str(index // FILES_PER_DIRECTORY)).mkdir(parents=True, exist_ok=True)
            os.link(self.path, nested_directory / str(index // FILES_PER_DIRECTORY) / f"{index}.jpg")
        yield self.time_action(
            "Open as many photos in subfolders",
            lambda: self.window.open_path(nested_directory),
            create_display_check("0.jpg"),
        )
        filter_bar = self.workspace.filter_bar
        time_until_idle(self.window, filter_bar.show_action.trigger)
        yield self.time_action("Filter them by name", lambda: filter_bar.name_edit.setText("0"))
        yield self.time_action("Filter them by status", lambda: filter_bar.status_box.setCurrentIndex(1))


def measure_window(path: Path) -> Iterator[Timing]:
    yield "Start, to the window", time_python_process("-c", STARTUP_SCRIPT, path), None
    with open_window(path.parent) as window:
        session = PhotoBenchmarkDriver(window, path)
        for time_features in (
            session.time_segment_mode,
            session.time_label_mode,
            session.time_neural_backend,
            session.time_suggestions,
            session.time_export_and_import,
            session.time_measure_mode,
            session.time_navigation,
        ):
            yield from time_features()


def measure_command(path: Path) -> Iterator[Timing]:
    """Time the commands. `measure_window` must run first, since they read its labels and exports.

    Args:
        path: The photo.
    """
    output_directory = path.parent / "out"
    width, height = Image.open(path).size
    click = f"{int(COFFEE[0] * width)},{int(COFFEE[1] * height)}"
    output_options = "-o", output_directory / "one.png", "--overwrite"
    for feature, arguments in {
        "`--version`": ["--version"],
        "`segment --regions auto`": ["segment", path, "--regions", "auto", *output_options],
        "`select --cutout`": ["select", path, "--add", click, "--cutout", *output_options],
        "`export --format coco`": ["export", path, "--format", "coco", "-o", output_directory / "coco"],
        "`measure`": ["measure", path, "-o", output_directory / "tables"],
        "`import`": [
            "import",
            output_directory / "many" / "0.jpg",
            output_directory / "regions.png",
            "--as-objects",
        ],
    }.items():
        yield feature, time_python_process("-m", "main", *arguments), None


def measure_api(path: Path) -> Iterator[Timing]:
    image, seconds = time_call(read_image, path)
    yield "`read_image`", seconds, None
    for method in SegmentationMethod:
        result, seconds = time_call(segment, image, method)
        yield f"`segment`, {method}", seconds, None
    selector, seconds = time_call(Selector, image)
    yield "`Selector`", seconds, None
    coffee, saucer, corner, far_corner = (
        np.multiply([COFFEE, SAUCER, *CUP_CORNERS], image.shape[1::-1])
    ).astype(int)
    label_path = path.parent / "out" / "api.png"
    for name, call in {
        "merged": result.merged,
        "grouped": lambda: result.grouped(5),
        "write_labels": lambda: write_labels(label_path, result.labels),
        "read_labels": lambda: read_labels(label_path),
        "click": lambda: selector.click(*coffee),
        "stroke": lambda: selector.stroke([saucer, saucer + 40]),
        "box": lambda: selector.box(*corner, *(far_corner - corner)),
        "cutout": selector.cutout,
        "undo": selector.undo,
    }.items():
        yield f"`{name}`", time_call(call)[1], None
