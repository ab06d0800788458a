"""The Display bar: channels, histogram, brightness and contrast."""

import math
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QDoubleSpinBox, QGridLayout, QListWidget, QListWidgetItem, QWidget

from gui.jobs import Job
from gui.photo.display.controller import DisplayController
from gui.photo.display.histogram import HistogramPlot
from gui.widgets.factories import (
    JumpSlider,
    configure_widget,
    create_button,
    create_container,
    create_label,
    create_row,
    create_swatch_icon,
)
from segmentation.image.contrast import ContrastLimits, Histogram, compute_histogram
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings, get_channel_colors
from segmentation.image.image_data import ImageData

PANEL_HEIGHT = 124
CHANNEL_LIST_WIDTH = 170
CONTROLS_WIDTH = 300
# The sliders run from minus to plus this value.
SLIDER_LIMIT = 500
# At the ends of the contrast slider, the limits span 2 ** ±MAX_CONTRAST_STOPS times the histogram's range.
MAX_CONTRAST_STOPS = 6
CHANNELS_ROLE = Qt.ItemDataRole.UserRole


class DisplayPanel(QWidget):
    """Edits the display settings. The histogram and the limits are those of the selected row's channels.

    Args:
        controller: Holds and applies the settings.
    """

    def __init__(self, controller: DisplayController) -> None:
        super().__init__()
        self._controller = controller
        self._image: ImageData | None = None
        self._histogram: Histogram | None = None
        self._histogram_job = Job(self)
        self.setFixedHeight(PANEL_HEIGHT)
        self.channel_list = configure_widget(
            QListWidget(),
            "Tick the channels to show, segment and select on. Click a name to adjust that channel.",
            accessibleName="Channels",
            focusPolicy=Qt.FocusPolicy.TabFocus,
        )
        self.channel_list.setFixedWidth(CHANNEL_LIST_WIDTH)
        self.histogram_plot = HistogramPlot()
        layout = create_row(self.channel_list, self.histogram_plot, self._create_controls(), spacing=10)
        layout.setContentsMargins(8, 4, 12, 4)
        self.setLayout(layout)
        self.channel_list.itemChanged.connect(self._toggle_channel)
        self.channel_list.currentRowChanged.connect(self._update_histogram)
        self.histogram_plot.limits_dragged.connect(self._set_limits)
        controller.settings_changed.connect(self.update_widgets)

    def update_widgets(self) -> None:
        """Show the open image and its settings, if the panel is visible."""
        source_image = self._controller.image
        image = source_image.data if source_image and self.isVisible() else None
        self.setEnabled(image is not None)
        previous_image, self._image = self._image, image
        if image is None:
            return
        if image is not previous_image:
            self._fill_channel_list(image)
            self._update_histogram()
        self._update_channel_states(image)
        self._update_limit_inputs()

    def _create_controls(self) -> QWidget:
        self.low_spin_box, self.high_spin_box = (
            configure_widget(QDoubleSpinBox(), tooltip, accessibleName=name, keyboardTracking=False)
            for name, tooltip in (
                ("Black", "The file's value that is shown as black."),
                ("White", "The file's value that is shown at full brightness."),
            )
        )
        for spin_box in self.low_spin_box, self.high_spin_box:
            spin_box.setRange(-1e39, 1e39)
            spin_box.setFixedWidth(100)
            spin_box.valueChanged.connect(
                lambda: self._set_limits(self.low_spin_box.value(), self.high_spin_box.value())
            )
        self.brightness_slider, self.contrast_slider = (
            configure_widget(JumpSlider(), tooltip, accessibleName=name, singleStep=5, pageStep=50)
            for name, tooltip in (
                ("Brightness", "Shift both limits. Labels and measurements do not change."),
                ("Contrast", "Narrow or widen the limits. Labels and measurements do not change."),
            )
        )
        self.brightness_slider.valueChanged.connect(self._set_brightness)
        self.contrast_slider.valueChanged.connect(self._set_contrast)
        self.auto_button = create_button(
            "Auto", "Stretch this photo's values over the full range.", self._stretch_limits
        )
        self.reset_button = create_button(
            "Reset",
            "Show the default channels, with limits chosen from each photo.",
            lambda: self._controller.set_settings(DEFAULT_DISPLAY),
        )
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(2)
        for row, slider in enumerate([self.brightness_slider, self.contrast_slider]):
            slider.setRange(-SLIDER_LIMIT, SLIDER_LIMIT)
            grid.addWidget(create_label(slider.accessibleName()), row, 0)
            grid.addWidget(slider, row, 1)
        grid.addWidget(create_label("Limits"), 2, 0)
        grid.addLayout(create_row(self.low_spin_box, None, self.high_spin_box), 2, 1)
        grid.addLayout(create_row(self.auto_button, self.reset_button), 3, 1)
        container = create_container(grid)
        container.setFixedWidth(CONTROLS_WIDTH)
        return container

    def _fill_channel_list(self, image: ImageData) -> None:
        rows = [(name, [channel]) for channel, name in enumerate(image.channel_names)]
        if image.color_channel_count:
            rows.insert(0, ("All colours", list(range(image.color_channel_count))))
        current_row = self.channel_list.currentRow() if self.channel_list.count() == len(rows) else 0
        with QSignalBlocker(self.channel_list):
            self.channel_list.clear()
            for name, channels in rows:
                item = QListWidgetItem(name, self.channel_list)
                item.setData(CHANNELS_ROLE, channels)
            self.channel_list.setCurrentRow(current_row)
        self.channel_list.setVisible(len(rows) > 1)

    def _update_channel_states(self, image: ImageData) -> None:
        shown_channels = self._controller.settings.get_channels(image)
        colors = dict(zip(shown_channels, get_channel_colors(image, shown_channels), strict=True))
        with QSignalBlocker(self.channel_list):
            for item in map(self.channel_list.item, range(self.channel_list.count())):
                channel, *other_channels = item.data(CHANNELS_ROLE)
                if not other_channels:
                    item.setCheckState(
                        Qt.CheckState.Checked if channel in colors else Qt.CheckState.Unchecked
                    )
                    digits = "".join("0f"[weight] for weight in colors.get(channel, (0, 0, 0)))
                    item.setIcon(create_swatch_icon(f"#{digits}"))

    def _toggle_channel(self, item: QListWidgetItem) -> None:
        assert self._image
        settings = self._controller.settings
        channels = tuple(sorted({*settings.get_channels(self._image)} ^ {*item.data(CHANNELS_ROLE)}))
        is_default = channels == DEFAULT_DISPLAY.get_channels(self._image)
        # The last shown channel stays ticked.
        self._controller.set_settings(
            replace(settings, channels=None if is_default else channels or settings.channels)
        )

    def _get_selected_channels(self) -> list[int]:
        return list(self.channel_list.currentItem().data(CHANNELS_ROLE))

    def _get_limits(self) -> ContrastLimits:
        source_image = self._controller.image
        assert source_image
        limits = self._controller.settings.get_limits(source_image.estimated_limits)
        return limits[self._get_selected_channels()[0]]

    def _update_histogram(self) -> None:
        if image := self._image:
            channels = self._get_selected_channels()
            self._histogram = None
            self._histogram_job.start("", lambda _: compute_histogram(image, channels), self._set_histogram)
            self._update_limit_inputs()

    def _set_histogram(self, histogram: Histogram) -> None:
        self._histogram = histogram
        self.histogram_plot.show_histogram(histogram)
        self.update_widgets()

    def _update_limit_inputs(self) -> None:
        assert self._image
        low, high = self._get_limits()
        self.histogram_plot.show_limits((low, high))
        digit_count = max(3 - math.floor(math.log10(high - low or 1)), 0)
        for spin_box, value in (self.low_spin_box, low), (self.high_spin_box, high):
            with QSignalBlocker(spin_box):
                spin_box.setDecimals(digit_count if self._image.values.dtype.kind == "f" else 0)
                spin_box.setSingleStep(10.0 ** (1 - digit_count) if spin_box.decimals() else 1)
                spin_box.setValue(value)
        if self._histogram:
            start, stop = self._histogram.value_range
            brightness = (start + stop - low - high) / (stop - start)
            contrast = math.log2((stop - start) / (high - low or 1)) / MAX_CONTRAST_STOPS
            for slider, position in (self.brightness_slider, brightness), (self.contrast_slider, contrast):
                if not slider.isSliderDown():
                    with QSignalBlocker(slider):
                        slider.setValue(round(SLIDER_LIMIT * min(max(position, -1), 1)))

    def _set_brightness(self, position: int) -> None:
        if self._histogram:
            start, stop = self._histogram.value_range
            low, high = self._get_limits()
            shift = (start + stop - (stop - start) * position / SLIDER_LIMIT - low - high) / 2
            self._set_limits(low + shift, high + shift)

    def _set_contrast(self, position: int) -> None:
        if self._histogram:
            start, stop = self._histogram.value_range
            center = sum(self._get_limits()) / 2
            radius = (stop - start) / 2 ** (1 + MAX_CONTRAST_STOPS * position / SLIDER_LIMIT)
            self._set_limits(center - radius, center + radius)

    def _stretch_limits(self) -> None:
        if self._histogram:
            self._set_limits(*self._histogram.stretch_limits)

    def _set_limits(self, low: float, high: float) -> None:
        """Set the limits of the selected channels. Limits in the wrong order restore the displayed ones."""
        if self._image is None:
            return
        settings = self._controller.settings
        if low < high:
            limits = {**settings.limits, **dict.fromkeys(self._get_selected_channels(), (low, high))}
            settings = DisplaySettings(settings.channels, limits)
        self._controller.set_settings(settings)
