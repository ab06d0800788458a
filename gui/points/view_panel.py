"""Controls for the axes and the overlays of the scatter plots."""

import functools
from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from gui.widgets.controls import create_combo_box
from gui.widgets.factories import configure_widget, create_column, create_label, create_row
from segmentation.points.dataset import create_column_axis
from segmentation.points.loaded_table import LoadedTable
from segmentation.points.plotting import PlotOverlays, ScatterRenderer

PRINCIPAL_AXIS_NAMES = "Component 1", "Component 2"
AXIS_HELP = "A column, or one of the two directions in which the points spread most (principal components)."
# The check box text and the tooltip of each field of `PlotOverlays`.
OVERLAY_DESCRIPTIONS = {
    "centers": ("Centres", "Ring each cluster's mode, medoid or mean."),
    "outliers": ("Outliers", "Cross out the points that are unusually far from their neighbours."),
    "paths": ("Paths", "Draw MeanShift's climbs from some of the points to their modes."),
    "tree": ("Tree", "Draw QuickShift's link from each point to its parent."),
}


class ViewPanel(QWidget):
    """The View section of the side panel."""

    axes_changed = Signal()
    overlays_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.x_axis_combo = create_combo_box("Across", AXIS_HELP)
        self.y_axis_combo = create_combo_box("Up", AXIS_HELP)
        self.overlay_checkboxes = {
            name: configure_widget(QCheckBox(text), tooltip, checked=getattr(PlotOverlays(), name))
            for name, (text, tooltip) in OVERLAY_DESCRIPTIONS.items()
        }
        self.setLayout(
            create_column(
                create_row(create_label("Across"), self.x_axis_combo, create_label("Up"), self.y_axis_combo),
                create_row(*self.overlay_checkboxes.values(), spacing=2),
            )
        )
        for combo_box in self.x_axis_combo, self.y_axis_combo:
            combo_box.activated.connect(self.axes_changed)
        for checkbox in self.overlay_checkboxes.values():
            checkbox.toggled.connect(self.overlays_changed)

    def get_overlays(self) -> PlotOverlays:
        """Return the checked overlays."""
        return PlotOverlays(
            **{name: checkbox.isChecked() for name, checkbox in self.overlay_checkboxes.items()}
        )

    def update_axis_options(self, loaded_table: LoadedTable) -> None:
        """List the features and the principal components, keeping the selection if the list is unchanged.

        The default is the principal components for more than two features, and otherwise the features.

        Args:
            loaded_table: The open table.
        """
        dataset = loaded_table.dataset
        names = (
            [*dataset.feature_names, *PRINCIPAL_AXIS_NAMES[: len(loaded_table.principal_axes)]]
            if dataset
            else []
        )
        if names != [self.x_axis_combo.itemText(index) for index in range(self.x_axis_combo.count())]:
            feature_count = len(loaded_table.feature_indices)
            first_index = feature_count if feature_count > 2 else 0
            for index, combo_box in enumerate([self.x_axis_combo, self.y_axis_combo], first_index):
                combo_box.clear()
                combo_box.addItems(names)
                combo_box.setCurrentIndex(index)
                combo_box.setEnabled(len(names) > 1)

    def create_renderer_factory(self, loaded_table: LoadedTable) -> Callable[[], ScatterRenderer] | None:
        """Return a thread-safe factory of the renderer for the selected axes, or None without a dataset.

        Args:
            loaded_table: The table last passed to `update_axis_options`.
        """
        if (dataset := loaded_table.dataset) is None:
            return None
        feature_count = len(dataset.feature_indices)
        indices = self.x_axis_combo.currentIndex(), self.y_axis_combo.currentIndex()
        axes = [
            create_column_axis(dataset, index)
            if index < feature_count
            else loaded_table.principal_axes[index - feature_count]
            for index in indices
            if index >= 0
        ]
        y_axis = axes[1] if len(axes) > 1 else None
        has_equal_scales = y_axis is not None and (
            not dataset.is_standardised or min(indices) >= feature_count
        )
        return functools.partial(ScatterRenderer, dataset, axes[0], y_axis, has_equal_scales)
