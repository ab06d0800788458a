"""Tables of 10,000 and 100,000 rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.support.common import time_call, time_python_process
from benchmarks.support.window_timing import (
    Timing,
    TimingRow,
    open_window,
    save_as,
    time_both_sizes,
    time_until_idle,
)
from gui.app.workspace_registry import POINTS_WORKSPACE

TYPICAL_ROW_COUNT = 10_000


def measure_features(directory: Path) -> Iterator[TimingRow]:
    """Time each feature through the window, the command and the API, at both table sizes.

    Args:
        directory: Temporary directory for the inputs and outputs.
    """
    paths = [
        _write_blobs(directory / f"blobs-{row_count}.csv", row_count)
        for row_count in (TYPICAL_ROW_COUNT, 10 * TYPICAL_ROW_COUNT)
    ]
    return time_both_sizes(paths, {"window": _time_window, "command": _time_command, "API": _time_api})


def _write_blobs(path: Path, row_count: int) -> Path:
    rng = np.random.default_rng(0)
    true_labels = np.arange(row_count) % 5
    points = rng.normal(rng.uniform(0, 25, (5, 3))[true_labels])
    np.savetxt(
        path, np.c_[points, true_labels], ["%.4f"] * 3 + ["%d"], ",", header="x,y,z,truth", comments=""
    )
    return path


def _time_window(path: Path) -> Iterator[Timing]:
    def time_action(
        feature: str, action: Callable[[], object], is_done: Callable[[], object] | None = None
    ) -> Timing:
        return feature, *time_until_idle(window, action, is_done)

    def time_export(feature: str, action, file_name: str) -> Timing:
        return time_action(feature, lambda: save_as(action, path.with_name(file_name)))

    with open_window(path.parent) as window:
        yield time_action(
            "Enter the Points workspace, to four results", lambda: window.switch_workspace(POINTS_WORKSPACE)
        )
        workspace = window.current_workspace
        grid = workspace.grid
        cards = workspace.method_panel.cards
        view_panel = workspace.view_panel
        exports = workspace.exports
        yield time_action(
            "Open a table, to its points",
            lambda: window.open_path(path),
            lambda: (
                workspace.title == path.name and grid.caption_label.text() and not grid.render_job.is_running
            ),
        )
        yield time_action("Cluster it with four methods", lambda: None)
        yield time_action("Change a bandwidth", lambda: cards["meanshift"].primary_control.set_value(1.5))
        yield time_action("Change k", lambda: cards["kmedoids"].primary_control.set_value(6))
        yield time_action("Add k-means", workspace.method_panel.toggle_actions["kmeans"].trigger)
        yield time_action(
            "View other columns",
            lambda: (view_panel.x_axis_combo.setCurrentIndex(0), view_panel.axes_changed.emit()),
        )
        yield time_action(
            "Draw paths, tree and outliers",
            lambda: [checkbox.setChecked(True) for checkbox in view_panel.overlay_checkboxes.values()],
        )
        yield time_action("Zoom the plots", lambda: grid.zoom_by(1.5))
        yield time_action("Enlarge a plot", workspace.enlarge_action.trigger)
        yield time_action("Show all plots", workspace.enlarge_action.trigger)
        yield time_export("Export the table", exports.table_action, "labelled.csv")
        yield time_export("Export the scores", exports.scores_action, "scores.csv")
        yield time_export("Export the picture", exports.image_action, "plots.png")
        yield time_action("Plot silhouettes", workspace.silhouette_action.trigger)
        yield time_action(
            "Sweep the bandwidth",
            lambda: (grid.method_selected.emit("meanshift"), workspace.sweep_action.trigger()),
        )
        yield time_action("Sweep k", lambda: workspace.sweep_page.method_selected.emit("kmedoids"))
        workspace.compare_action.trigger()
        redraw_jobs = workspace.loader.selection_job, grid.prepare_job, grid.render_job
        yield time_action(
            "Standardise, to the redrawn points",
            workspace.data_panel.standardise_checkbox.click,
            lambda: not any(job.is_running for job in redraw_jobs),
        )
        yield "Close during clustering", time_call(window.close)[1], None


def _time_command(path: Path) -> Iterator[Timing]:
    from segmentation.points.methods import NATIVE_METHOD_NAMES

    for method_name in NATIVE_METHOD_NAMES:
        arguments = ["cluster", path, "--method", method_name, "-o", path.with_name("out.csv"), "--overwrite"]
        yield f"Cluster a table, {method_name}", time_python_process("-m", "main", *arguments), None


def _time_api(path: Path) -> Iterator[Timing]:
    from segmentation.points.dataset import Dataset
    from segmentation.points.fitting import cluster
    from segmentation.points.methods import NATIVE_METHOD_NAMES
    from segmentation.points.sweeps import sweep_parameter
    from segmentation.points.tables.reading import read_table
    from segmentation.points.tables.writing import write_labelled

    table, seconds = time_call(read_table, path)
    yield "Read a table", seconds, None
    dataset = Dataset.of(table, [0, 1, 2], 3)
    for method_name in NATIVE_METHOD_NAMES:
        cluster(dataset.points[:300], method_name)  # Loads the kernels.
        result, seconds = time_call(cluster, dataset.points, method_name, true_labels=dataset.truth)
        yield f"Cluster and score, {method_name}", seconds, None
    yield "Sweep the bandwidth", time_call(sweep_parameter, dataset.points, "meanshift")[1], None
    _, seconds = time_call(write_labelled, path.with_name("out.csv"), dataset, {"label": result.labels})
    yield "Write the labelled table", seconds, None
