"""Controls that choose the compared methods and set their parameters."""

import functools
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QMenu, QWidget

from gui.widgets.controls import CollapsibleSection, ParameterControl, create_combo_box
from gui.widgets.factories import (
    LayoutItem,
    configure_widget,
    create_action,
    create_button,
    create_column,
    create_label,
    create_row,
)
from segmentation.points.methods import (
    ADAPTIVE_BANDWIDTH,
    BANDWIDTH_RULE,
    CLUSTER_COUNT,
    DISTANCE_PARAMETERS,
    METHODS,
    NATIVE_METHOD_NAMES,
    NEIGHBOR_COUNT,
    BooleanParameter,
    ChoiceParameter,
    ClusteringMethod,
    MethodParameter,
    ParameterValues,
)
from segmentation.points.results import ClusteringResult

ParameterWidget = ParameterControl | QComboBox | QCheckBox


class MethodCard(QWidget):
    """One method's controls: the primary parameter, and the others in a collapsible section.

    Args:
        method: The method whose parameters are edited.
    """

    changed = Signal()
    remove_requested = Signal()

    def __init__(self, method: ClusteringMethod) -> None:
        super().__init__()
        self.method = method
        self.controls: dict[str, ParameterWidget] = {}
        primary_control, *other_items = (
            self._create_control(parameter, default) for parameter, default in method.defaults.items()
        )
        assert isinstance(primary_control, ParameterControl)
        self.primary_control = primary_control
        self.remove_button = create_button(
            "Remove", "Take this method out of the comparison.", self.remove_requested.emit
        )
        tooltip = f"{method.help} Click for its other settings."
        self.section = CollapsibleSection(
            method.label, tooltip, *other_items, create_row(None, self.remove_button)
        )
        primary_control.insert_heading(self.section)
        self.setLayout(create_column(primary_control, self.section.content, spacing=2))
        self.changed.connect(self._update_enabled_state)
        self._update_enabled_state()

    def get_values(self) -> dict[str, Any]:
        """Return the value of each control by parameter name, None where it is automatic."""
        return {name: _get_widget_value(control) for name, control in self.controls.items()}

    def reset_for_dataset(self, spread: float, is_new_table: bool) -> None:
        """Reset a distance parameter to automatic, and also a cluster count if the table changed.

        Args:
            spread: `Dataset.spread`, which scales the slider of a distance.
            is_new_table: Whether the table changed, rather than only its columns or scaling.
        """
        parameter = self.method.primary_parameter
        if parameter in DISTANCE_PARAMETERS:
            self.primary_control.rescale_range(spread)
        if parameter in DISTANCE_PARAMETERS or (is_new_table and parameter is CLUSTER_COUNT):
            self.primary_control.reset_to_auto()
        self._update_enabled_state()

    def set_primary_value(self, value: float) -> None:
        """Set the primary parameter, and turn off an adaptive bandwidth, which would ignore it.

        Args:
            value: New value, in the parameter's unit.
        """
        if isinstance(adaptive_checkbox := self.controls.get(ADAPTIVE_BANDWIDTH.name), QCheckBox):
            adaptive_checkbox.setChecked(False)
        self.primary_control.set_value(value)

    def show_auto_value(self, result: ClusteringResult) -> None:
        """Display the estimated value of the primary parameter, if it is automatic.

        Args:
            result: This method's result for the current values.
        """
        self.primary_control.show_auto_value(result.parameters[self.method.primary_parameter.name])

    def _create_control(self, parameter: MethodParameter, default: Any) -> LayoutItem:
        if isinstance(parameter, BooleanParameter):
            checkbox = configure_widget(QCheckBox(parameter.label), parameter.help, checked=default)
            checkbox.toggled.connect(self.changed)
            self.controls[parameter.name] = checkbox
            return checkbox
        if isinstance(parameter, ChoiceParameter):
            combo_box = create_combo_box(parameter.label, parameter.help)
            combo_box.addItems(parameter.options)
            combo_box.setCurrentText(default)
            combo_box.currentIndexChanged.connect(self.changed)
            combo_box.setFixedWidth(self.fontMetrics().horizontalAdvance("distance/density") + 40)
            self.controls[parameter.name] = combo_box
            return create_row(create_label(parameter.label), None, combo_box)
        control = ParameterControl(parameter, default, subject="points")
        control.changed.connect(self.changed)
        self.controls[parameter.name] = control
        return control

    def _update_enabled_state(self) -> None:
        values = self.get_values()
        primary_control = self.primary_control
        is_adaptive = bool(values.get(ADAPTIVE_BANDWIDTH.name))
        if ADAPTIVE_BANDWIDTH.name in values:
            self.controls[NEIGHBOR_COUNT.name].setEnabled(is_adaptive)
            for widget in primary_control.spin_box, primary_control.slider, primary_control.auto_button:
                widget.setEnabled(not is_adaptive)
        if BANDWIDTH_RULE.name in values:
            self.controls[BANDWIDTH_RULE.name].setEnabled(
                primary_control.get_value() is None and not is_adaptive
            )


class MethodPanel(QWidget):
    """The cards of the enabled methods, and the menu that toggles them."""

    changed = Signal()
    method_edited = Signal(str)
    """The user enabled this method, or changed one of its parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.cards: dict[str, MethodCard] = {}
        self._spread = 1.0
        self._card_layout = create_column(spacing=4)
        self.setLayout(self._card_layout)
        self.menu = QMenu("&Methods", self, toolTipsVisible=True)
        self.toggle_actions = {
            name: create_action(
                self, method.label, method.help, functools.partial(self._toggle_method, name), checkable=True
            )
            for name, method in METHODS.items()
        }
        actions = list(self.toggle_actions.values())
        self.menu.addActions(actions)
        self.menu.insertSeparator(actions[len(NATIVE_METHOD_NAMES)])
        self.menu_button = create_button("Add or remove", "Choose the methods to compare.", lambda: None)
        self.menu_button.setMenu(self.menu)
        for name in NATIVE_METHOD_NAMES:
            self.toggle_actions[name].trigger()

    def get_requested_parameters(self) -> dict[str, ParameterValues]:
        """Return the parameter values of each enabled method, by method name."""
        return {
            name: self.cards[name].get_values()
            for name, action in self.toggle_actions.items()
            if action.isChecked()
        }

    def reset_for_dataset(self, spread: float, is_new_table: bool) -> None:
        """Reset the data-dependent parameters of every card.

        Args:
            spread: `Dataset.spread`, which scales the sliders of distances.
            is_new_table: Whether the table changed, rather than only its columns or scaling.
        """
        self._spread = spread
        for card in self.cards.values():
            card.reset_for_dataset(spread, is_new_table)

    def _toggle_method(self, method_name: str) -> None:
        if method_name not in self.cards:  # Cards are created lazily, so that the workspace opens quickly.
            self._add_card(method_name)
        self.cards[method_name].setVisible(self.toggle_actions[method_name].isChecked())
        enabled_methods = list(self.get_requested_parameters())
        for name, card in self.cards.items():  # The last enabled method cannot be removed.
            for control in self.toggle_actions[name], card.remove_button:
                control.setEnabled(enabled_methods != [name])
        self.changed.emit()
        if method_name in enabled_methods:
            self.method_edited.emit(method_name)

    def _add_card(self, method_name: str) -> None:
        card = MethodCard(METHODS[method_name])
        card.reset_for_dataset(self._spread, is_new_table=True)
        card.changed.connect(self.changed)
        card.changed.connect(lambda: self.method_edited.emit(method_name))
        card.remove_requested.connect(self.toggle_actions[method_name].trigger)
        order = list(METHODS)
        layout_index = sum(order.index(name) < order.index(method_name) for name in self.cards)
        self._card_layout.insertWidget(layout_index, card)
        self.cards[method_name] = card


def _get_widget_value(widget: ParameterWidget) -> Any:
    if isinstance(widget, ParameterControl):
        return widget.get_value()
    return widget.currentText() if isinstance(widget, QComboBox) else widget.isChecked()
