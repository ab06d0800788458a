"""The side panel of the Segment mode."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QComboBox, QSizePolicy, QSpinBox, QToolButton

from gui import settings
from gui.widgets.controls import CollapsibleSection, ParameterControl
from gui.widgets.factories import (
    JumpSlider,
    SidePanel,
    configure_widget,
    create_button,
    create_label,
    create_row,
    format_tooltip,
)
from segmentation.base import parameters
from segmentation.base.parameters import SegmentationMethod, SegmentationSettings
from segmentation.mode_seeking.plan import SegmentationPlan
from segmentation.rendering.overlays import OverlayMode
from segmentation.rendering.region_view import ALL_REGIONS, RegionView

OVERLAY_MODE_KEY = "overlay_mode"


class SegmentPanel(SidePanel):
    """Controls for the method, its parameters, the level of detail and the drawing style.

    Auto Detail merges any fine regions into nearly the same few objects, which would hide the effect of
    the method and its parameters. Changing one of them therefore sets an automatic Detail to all regions.

    Attributes:
        shows_all_regions: Whether Detail follows the number of fine regions.
    """

    settings_changed = Signal()
    """The result of `get_settings`, or the Compare option, changed."""
    detail_changed = Signal()
    """The result of `get_detail` changed."""
    style_changed = Signal()
    """The result of `get_view_style`, or the color plot option, changed."""

    def __init__(self) -> None:
        super().__init__()
        self.shows_all_regions = False
        self._fine_region_count = 0
        self.method_buttons = {method: self._create_method_button(method) for method in SegmentationMethod}
        self._method_group = QButtonGroup(self)
        for button in self.method_buttons.values():
            self._method_group.addButton(button)
        self.compare_checkbox = configure_widget(
            QCheckBox("Compare all three"), "Show the three methods side by side."
        )
        self.color_bandwidth = ParameterControl(parameters.COLOR_BANDWIDTH)
        self.spatial_bandwidth = ParameterControl(parameters.SPATIAL_BANDWIDTH)
        self.detail = ParameterControl(parameters.REGION_COUNT)
        self.group_checkbox = configure_widget(
            QCheckBox("Group similar regions"), parameters.GROUP_COUNT.help
        )
        self.group_count = configure_widget(
            QSpinBox(), parameters.GROUP_COUNT.help, value=6, enabled=False, keyboardTracking=False
        )
        self.group_count.setRange(*map(int, parameters.GROUP_COUNT.limits))
        self.overlay_combo = configure_widget(QComboBox(), "How the regions are drawn.")
        self.overlay_combo.addItems([mode.value for mode in OverlayMode])
        self.overlay_combo.setCurrentText(settings.read_window_state(OVERLAY_MODE_KEY))
        self.opacity_slider = configure_widget(
            JumpSlider(), "How much the regions cover the photo.", maximum=100, value=100
        )
        self.plot_checkbox = configure_widget(
            QCheckBox("Plot colours and modes"),
            "Plot the photo's colours by hue and saturation, with the density peaks (modes) that were found.",
        )
        self.min_size = ParameterControl(parameters.MIN_SIZE)
        self.max_distance = ParameterControl(parameters.MAX_DISTANCE, parameters.DEFAULT_MAX_DISTANCE)
        self.exact_checkbox = configure_widget(QCheckBox("Exact method (slow)"), parameters.EXACT_HELP)
        self.advanced_section = CollapsibleSection(
            "More settings",
            "Settings that seldom need changing.",
            self.min_size,
            self.max_distance,
            self.exact_checkbox,
        )
        self.export_button = create_button(
            "Export regions", "Save the displayed regions.", lambda: None, primary=True
        )
        self.set_contents(
            create_label("Method", "heading"),
            create_row(*self.method_buttons.values(), spacing=2),
            self.compare_checkbox,
            self.color_bandwidth,
            self.spatial_bandwidth,
            create_label("Regions", "heading"),
            self.detail,
            create_row(self.group_checkbox, None, self.group_count),
            create_label("View", "heading"),
            create_row(self.overlay_combo, create_label("Opacity"), self.opacity_slider),
            self.plot_checkbox,
            create_row(self.advanced_section, None),
            self.advanced_section.content,
            footer=self.export_button,
        )
        self._connect_signals()

    def get_settings(self) -> SegmentationSettings:
        """Return the method and its parameters. Parameters on Auto are None."""
        min_size = self.min_size.get_value()
        return SegmentationSettings(
            method=next(method for method, button in self.method_buttons.items() if button.isChecked()),
            color_bandwidth=self.color_bandwidth.get_value(),
            spatial_bandwidth=self.spatial_bandwidth.get_value(),
            max_distance=self.max_distance.get_displayed_value(),
            min_size=None if min_size is None else int(min_size),
            exact=self.exact_checkbox.isChecked(),
        )

    def get_detail(self) -> tuple[int | None, int | None]:
        """Return the region count (None on Auto, or `ALL_REGIONS`) and the group count, or None."""
        region_count = ALL_REGIONS if self.shows_all_regions else self.detail.get_value()
        group_count = self.group_count.value() if self.group_checkbox.isChecked() else None
        return None if region_count is None else int(region_count), group_count

    def get_view_style(self) -> tuple[OverlayMode, float]:
        """Return the overlay mode and its opacity in [0, 1]."""
        return OverlayMode(self.overlay_combo.currentText()), self.opacity_slider.value() / 100

    def show_plan(self, plan: SegmentationPlan) -> None:
        """Display the method's parameter values in the controls that are on Auto.

        Args:
            plan: The values that were used.
        """
        self.color_bandwidth.show_auto_value(plan.color_bandwidth)
        self.spatial_bandwidth.show_auto_value(plan.spatial_bandwidth)
        self.min_size.show_auto_value(plan.min_size)

    def show_automatic_values(self, view: RegionView) -> None:
        """Display the computed values in the controls that are on Auto.

        Args:
            view: The displayed regions.
        """
        result = view.regions.result
        self.show_plan(view.regions.plan)
        self.detail.set_slider_maximum(result.n_regions)
        self._fine_region_count = result.n_regions
        if self.shows_all_regions:
            self.detail.show_manual_value(result.n_regions)
        self.detail.show_auto_value(
            result.n_regions if self.group_checkbox.isChecked() else view.level.region_count
        )

    def _create_method_button(self, method: SegmentationMethod) -> QToolButton:
        button = configure_widget(
            QToolButton(), text=method.label, checkable=True, checked=method is parameters.DEFAULT_METHOD
        )
        button.setToolTip(format_tooltip(parameters.METHOD_HELP[method]))
        button.setProperty("outlined", True)
        button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        return button

    def _connect_signals(self) -> None:
        controls = self.color_bandwidth, self.spatial_bandwidth, self.min_size, self.max_distance
        for signal in (
            *(control.changed for control in controls),
            self._method_group.buttonClicked,
            self.compare_checkbox.toggled,
            self.exact_checkbox.toggled,
        ):
            signal.connect(self._handle_settings_change)
        self.detail.changed.connect(self._handle_detail_change)
        self.overlay_combo.currentTextChanged.connect(partial(settings.write_window_state, OVERLAY_MODE_KEY))
        for signal in self.group_checkbox.toggled, self.group_count.valueChanged:
            signal.connect(self.detail_changed)
        for signal in (
            self.overlay_combo.currentIndexChanged,
            self.opacity_slider.valueChanged,
            self.plot_checkbox.toggled,
        ):
            signal.connect(self.style_changed)
        self.group_checkbox.toggled.connect(self.group_count.setEnabled)

    def _handle_detail_change(self) -> None:
        self.shows_all_regions = self.detail.get_value() == self._fine_region_count
        self.detail_changed.emit()

    def _handle_settings_change(self) -> None:
        if self.get_detail() == (None, None):
            self.shows_all_regions = True
            self.detail.auto_button.setChecked(False)
            self.detail_changed.emit()
        self.max_distance.setEnabled(
            self.compare_checkbox.isChecked()
            or self.method_buttons[SegmentationMethod.QUICKSHIFT].isChecked()
        )
        self.settings_changed.emit()
