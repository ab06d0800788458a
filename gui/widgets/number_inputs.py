"""Inputs for exact numbers and physical lengths."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QWidget

from gui.widgets.factories import configure_widget, create_row
from segmentation.base.parameters import Parameter
from segmentation.geometry.lengths import LENGTH, LengthUnit

SPIN_BOX_DIGIT_COUNT = 9


class ParameterSpinBox(QDoubleSpinBox):
    """A spin box with the limits, unit and help of a `Parameter`, which omits trailing zeros.

    Args:
        parameter: Definition of the parameter.
        zero_text: If not empty, 0 is allowed as "no value", and is shown as this text.
    """

    def __init__(self, parameter: Parameter, zero_text: str = "") -> None:
        super().__init__()
        configure_widget(
            self,
            parameter.help,
            keyboardTracking=False,
            decimals=parameter.decimals,
            accessibleName=parameter.label,
            specialValueText=zero_text,
        )
        self.setSuffix(f" {parameter.unit}".rstrip())
        self.setRange(0 if zero_text else parameter.limits[0], parameter.limits[1])
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * SPIN_BOX_DIGIT_COUNT) + 40)

    def show_value(self, value: float) -> None:
        """Set the value without emitting `valueChanged`. Text that is being typed is discarded.

        Args:
            value: In the parameter's unit.
        """
        with QSignalBlocker(self):
            self.setValue(value)

    def textFromValue(self, value: float) -> str:  # noqa: N802
        text = self.locale().toString(value, "f", self.decimals()).replace(self.locale().groupSeparator(), "")
        if self.decimals():
            text = text.rstrip(self.locale().zeroDigit()).removesuffix(self.locale().decimalPoint())
        return text


class LengthInput(QWidget):
    """A length and its unit.

    Args:
        zero_text: See `ParameterSpinBox`.
    """

    def __init__(self, zero_text: str = "") -> None:
        super().__init__()
        self.spin_box = ParameterSpinBox(LENGTH, zero_text)
        self.unit_combo_box = configure_widget(
            QComboBox(), "The unit of the length, and of all measurements.", accessibleName="Unit"
        )
        self.unit_combo_box.addItems(list(LengthUnit))
        self.setLayout(create_row(self.spin_box, self.unit_combo_box))

    def show_length(self, length: float, unit: str) -> None:
        """Set both inputs without emitting `valueChanged` or `textActivated`.

        Args:
            length: In `unit`.
            unit: A `LengthUnit` symbol.
        """
        self.spin_box.show_value(length)
        self.unit_combo_box.setCurrentText(unit)

    def focus_length(self) -> None:
        """Focus the length and select its text, so that typing replaces it."""
        self.spin_box.setFocus()
        self.spin_box.selectAll()
