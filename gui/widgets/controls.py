"""The controls that the workspaces' panels share."""

import math

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QSizePolicy, QToolButton, QWidget

from gui.widgets.factories import (
    JumpSlider,
    LayoutItem,
    configure_widget,
    create_column,
    create_container,
    create_icon,
    create_label,
    create_row,
    format_tooltip,
)
from segmentation.base.parameters import Parameter

SLIDER_STEP_COUNT = 400
SIGNIFICANT_DIGITS = 3


class ParameterControl(QWidget):
    """A logarithmic slider and a spin box for one parameter, with an optional Auto button."""

    changed = Signal()
    """The user changed the value."""
    display_changed = Signal()
    """The displayed value changed, for any reason."""

    def __init__(self, parameter: Parameter, value: float | None = None, *, subject: str = "photo") -> None:
        """Create the control.

        Args:
            parameter: Definition of the parameter.
            value: Initial value in the parameter's unit, or None to start on Auto.
            subject: What Auto derives the value from, for its tooltip.
        """
        super().__init__()
        self.parameter = parameter
        self._range = parameter.slider_range
        self.setToolTip(format_tooltip(parameter.help))
        self.slider = configure_widget(JumpSlider(), maximum=SLIDER_STEP_COUNT, singleStep=4, pageStep=40)
        self.spin_box = configure_widget(
            QDoubleSpinBox(), keyboardTracking=False, suffix=f" {parameter.unit}".rstrip()
        )
        self.spin_box.setDecimals(parameter.decimals)
        self.spin_box.setSingleStep(10.0 ** -min(parameter.decimals, 1))
        self.spin_box.setRange(*parameter.limits)
        unitless_digit_count = 7 if parameter.slider_range[1] > 1000 else 5
        self._set_digit_count(max(11, len(parameter.unit) + 4) if parameter.unit else unitless_digit_count)
        self.spin_box.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.auto_button = configure_widget(
            QToolButton(self), text="Auto", checkable=True, checked=value is None
        )
        self.auto_button.setProperty("outlined", True)
        self.auto_button.setToolTip(format_tooltip(f"Estimate this value from the {subject}."))
        self.auto_button.setAccessibleName(f"Automatic {parameter.label.lower()}")
        self.auto_button.setVisible(value is None)
        for widget in self.slider, self.spin_box:
            widget.setAccessibleName(parameter.label)
        self._name_label = create_label(parameter.label)
        self._header_row = create_row(self._name_label, None, self.spin_box)
        self.setLayout(create_column(self._header_row, create_row(self.slider, self.auto_button), spacing=2))
        self._display_value(value or parameter.slider_range[0])
        self.slider.valueChanged.connect(self._handle_slider_change)
        self.spin_box.valueChanged.connect(self.set_value)
        self._is_text_edited = False
        self.spin_box.lineEdit().textEdited.connect(lambda: setattr(self, "_is_text_edited", True))
        self.spin_box.editingFinished.connect(self._finish_editing)
        self.auto_button.clicked.connect(lambda: self.changed.emit())

    def get_value(self) -> float | None:
        """Return the value, or None on Auto."""
        return None if self.auto_button.isChecked() else self.get_displayed_value()

    def get_displayed_value(self) -> float:
        return self.spin_box.value() if self.parameter.decimals else round(self.spin_box.value())

    def set_value(self, value: float) -> None:
        """Leave Auto, show a value and emit `changed`.

        Args:
            value: Value in the parameter's unit.
        """
        self.auto_button.setChecked(False)
        self._display_value(value)
        self.changed.emit()

    def show_auto_value(self, value: float) -> None:
        """Show the value that Auto chose, unless Auto is off or the user is typing.

        Args:
            value: Value in the parameter's unit.
        """
        if self.auto_button.isChecked() and not self.spin_box.lineEdit().isModified():
            self._display_value(value)

    def show_manual_value(self, value: float) -> None:
        """Leave Auto and show a value without emitting `changed`, unless the user is editing the value.

        Args:
            value: Value in the parameter's unit.
        """
        self.auto_button.setChecked(False)
        if not (self.slider.isSliderDown() or self.spin_box.lineEdit().isModified()):
            self._display_value(value)

    def link_to(self, original: "ParameterControl") -> None:
        """Keep this control and another one synchronised.

        Args:
            original: Control whose `changed` signal also reports edits made here.
        """

        def copy_state(source: ParameterControl, target: ParameterControl) -> None:
            target._range = source._range
            target.auto_button.setChecked(source.auto_button.isChecked())
            with QSignalBlocker(target):
                target._display_value(source.get_displayed_value())

        self.changed.connect(lambda: copy_state(self, original))
        self.changed.connect(original.changed)
        original.display_changed.connect(
            lambda: None if self.slider.isSliderDown() else copy_state(original, self)
        )
        original.changed.connect(original.display_changed)

    def set_slider_maximum(self, maximum: float) -> None:
        """Change the upper end of the slider.

        Args:
            maximum: Value in the parameter's unit.
        """
        self._range = self._range[0], max(maximum, self._range[0] + 1)
        if not self.slider.isSliderDown():
            self._update_slider()

    def insert_heading(self, heading: QWidget) -> None:
        """Put a section heading in the row of the control's name, which saves a row.

        Args:
            heading: Heading widget.
        """
        self._name_label.setProperty("role", "quiet")
        self._name_label.setMinimumWidth(1)  # A long heading must not widen the panel.
        self._header_row.insertWidget(0, heading)
        self._header_row.insertStretch(1, 1)

    def rescale_range(self, spread: float) -> None:
        """Scale the range and precision of a distance parameter to the data.

        Args:
            spread: Typical spread of the data, in the data's unit.
        """
        low, high = self._range = (
            self.parameter.slider_range[0] * spread,
            self.parameter.slider_range[1] * spread,
        )
        decimals = max(SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(low)), 0)
        with QSignalBlocker(self.spin_box):
            self.spin_box.setDecimals(decimals)
            self.spin_box.setRange(10.0**-decimals, 1000 * high)
            self.spin_box.setSingleStep(10.0 ** math.floor(math.log10(low * 2)))
        self._set_digit_count(min(max(len(f"{high:.{decimals}f}"), 7), 15))
        self._display_value(math.sqrt(low * high))

    def reset_to_auto(self) -> None:
        """Switch to Auto, and show no number until one is computed."""
        self.auto_button.setChecked(True)
        with QSignalBlocker(self.spin_box):
            self.spin_box.clear()

    def _set_digit_count(self, digit_count: int) -> None:
        self.spin_box.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * digit_count) + 30)

    def _finish_editing(self) -> None:
        """Leave Auto if the user typed the value that Auto showed, for which Qt emits no `valueChanged`."""
        was_edited, self._is_text_edited = self._is_text_edited, False
        if was_edited and self.auto_button.isChecked():
            self.set_value(self.spin_box.value())

    def _handle_slider_change(self, step: int) -> None:
        low, high = self._range
        with QSignalBlocker(self.spin_box):
            self.spin_box.setValue(low * (high / low) ** (step / SLIDER_STEP_COUNT))
        self.auto_button.setChecked(False)
        self.changed.emit()

    def _display_value(self, value: float) -> None:
        with QSignalBlocker(self.spin_box):
            self.spin_box.setValue(value)
        self._update_slider()

    def _update_slider(self) -> None:
        low, high = self._range
        with QSignalBlocker(self.slider):
            self.slider.setValue(
                round(SLIDER_STEP_COUNT * math.log(max(self.get_displayed_value() / low, 1), high / low))
            )
        self.display_changed.emit()


class CollapsibleSection(QToolButton):
    """A button that shows and hides `content`, which the caller lays out."""

    def __init__(self, text: str, tooltip: str, *items: LayoutItem) -> None:
        """Create a collapsed section.

        Args:
            text: Button text.
            tooltip: Plain text of the button's tooltip.
            *items: Contents, from top to bottom.
        """
        super().__init__()
        configure_widget(
            self, tooltip, text=text, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        )
        self.setStyleSheet("QToolButton { padding: 2px 0; }")
        layout = create_column(*items)
        layout.setContentsMargins(18, 0, 0, 6)
        self.content = create_container(layout)
        self.set_expanded(False)
        self.clicked.connect(lambda: self.set_expanded(self.content.isHidden()))

    def set_expanded(self, is_expanded: bool) -> None:
        """Show or hide the contents.

        Args:
            is_expanded: Whether to show them.
        """
        self.content.setVisible(is_expanded)
        self.setIcon(create_icon("chevron-down" if is_expanded else "chevron-right", "gray"))


def create_combo_box(name: str, tooltip: str) -> QComboBox:
    """Return a combo box whose width does not depend on its items, which may be long user names.

    Args:
        name: Accessible name.
        tooltip: Plain text of the tooltip.
    """
    box = configure_widget(QComboBox(), tooltip, accessibleName=name, minimumContentsLength=4)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return box
