"""The options and buttons of the cut-out, in a row below the canvas."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QSizePolicy, QWidget

from gui.widgets.factories import configure_widget, create_button, create_label, create_row
from gui.widgets.number_inputs import ParameterSpinBox
from segmentation.base.parameters import CUTOUT_CROP_HELP, CUTOUT_FEATHER, CUTOUT_GROW, CUTOUT_INVERT_HELP
from segmentation.rendering.cutout import CutoutOptions


class CutoutBar(QWidget):
    """Edits `CutoutOptions`. It starts hidden.

    Args:
        on_copy: Called by the Copy button.
        on_save: Called by the Save button.
    """

    options_changed = Signal()

    def __init__(self, on_copy: Callable[[], None], on_save: Callable[[], None]) -> None:
        super().__init__()
        self.invert_checkbox = configure_widget(QCheckBox("Invert"), CUTOUT_INVERT_HELP)
        self.crop_checkbox = configure_widget(QCheckBox("Crop to the object"), CUTOUT_CROP_HELP)
        self.grow_spin_box = ParameterSpinBox(CUTOUT_GROW)
        self.feather_spin_box = ParameterSpinBox(CUTOUT_FEATHER)
        self.summary_label = create_label(role="quiet")
        self.summary_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.copy_button = create_button("Copy", "Copy the cut-out, with transparency.", on_copy)
        self.save_button = create_button(
            "Save cut-out…", "Save the cut-out at full size, with transparency.", on_save, primary=True
        )
        layout = create_row(
            *(
                create_row(create_label(spin_box.accessibleName()), spin_box)
                for spin_box in (self.grow_spin_box, self.feather_spin_box)
            ),
            self.invert_checkbox,
            self.crop_checkbox,
            self.summary_label,
            create_row(self.copy_button, self.save_button),
            spacing=16,
        )
        layout.setStretchFactor(self.summary_label, 1)
        layout.setContentsMargins(12, 6, 12, 6)
        self.setLayout(layout)
        self.hide()
        for signal in (
            self.invert_checkbox.toggled,
            self.crop_checkbox.toggled,
            self.grow_spin_box.valueChanged,
            self.feather_spin_box.valueChanged,
        ):
            signal.connect(self.options_changed)

    def get_options(self) -> CutoutOptions:
        """Return the displayed options. A hidden bar gives the defaults, so no unseen option applies."""
        if self.isHidden():
            return CutoutOptions()
        return CutoutOptions(
            invert=self.invert_checkbox.isChecked(),
            grow=round(self.grow_spin_box.value()),
            feather=round(self.feather_spin_box.value()),
            crop=self.crop_checkbox.isChecked(),
        )
