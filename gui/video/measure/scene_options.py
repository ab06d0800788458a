"""The Measure panel's folded controls for the camera, the plane and the axes."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtWidgets import QComboBox, QWidget

from gui.video.session import VideoSession
from gui.widgets.controls import create_combo_box
from gui.widgets.factories import create_button, create_column, create_label, create_row
from gui.widgets.number_inputs import ParameterSpinBox
from tracking.project.calibration import AXIS_ANGLE
from tracking.project.camera_path import CameraMode

CAMERA_TEXTS = {
    CameraMode.AUTO.value: "detect",
    CameraMode.FIXED.value: "fixed",
    CameraMode.MOVING.value: "moving",
}


def show_choices(combo_box: QComboBox, texts: Mapping[Any, str], current_value: object) -> None:
    """Set a combo box's items and its current one. Unchanged items are kept, so that its popup stays open.

    Args:
        combo_box: The box to update. It does not emit `activated`.
        texts: The text of each item, by its data.
        current_value: The data of the current item. An unknown one selects nothing.
    """
    items = [(combo_box.itemData(index), combo_box.itemText(index)) for index in range(combo_box.count())]
    if items != list(texts.items()):
        combo_box.clear()
        for value, text in texts.items():
            combo_box.addItem(text, value)
    combo_box.setCurrentIndex(combo_box.findData(current_value))


class SceneOptionsWidget(QWidget):
    """Edits the parts of the calibration that a still camera square to the motion does not need.

    Args:
        session: Provides and edits the project.
        start_plane: Starts the drawing of a plane.
        estimate_camera: Discards the camera's path and estimates it again.
    """

    def __init__(
        self, session: VideoSession, start_plane: Callable[[], None], estimate_camera: Callable[[], None]
    ) -> None:
        super().__init__()
        self._session = session
        self._start_plane = start_plane
        self.camera_combo_box = create_combo_box(
            "Camera",
            "Detect removes the camera's motion where it finds any. Fixed does not look for it. "
            "Moving withholds values wherever the motion cannot be measured.",
        )
        self.estimate_button = create_button(
            "Check again", "Estimate the camera's motion afresh, leaving out all targets.", estimate_camera
        )
        self.plane_button = create_button(
            "Draw a plane",
            "For a floor or a table seen at an angle: click four corners of a rectangle of known size on it.",
            self._toggle_plane,
        )
        self.origin_combo_box = create_combo_box("Origin", "Measure from a fixed point, or from a target.")
        self.angle_spin_box = ParameterSpinBox(AXIS_ANGLE)
        self.setLayout(
            create_column(
                create_row(create_label("Camera"), self.camera_combo_box, self.estimate_button),
                create_row(create_label("Origin"), self.origin_combo_box, self.plane_button),
                create_row(create_label(AXIS_ANGLE.label), None, self.angle_spin_box),
            )
        )
        self.camera_combo_box.activated.connect(
            lambda: session.edit_calibration(camera_mode=CameraMode(self.camera_combo_box.currentData()))
        )
        self.origin_combo_box.activated.connect(
            lambda: session.edit_calibration(origin_track_id=self.origin_combo_box.currentData() or None)
        )
        self.angle_spin_box.valueChanged.connect(lambda value: session.edit_calibration(axis_angle=value))
        session.changed.connect(self._update_inputs)

    def _toggle_plane(self) -> None:
        if self._session.project.calibration.plane:
            self._session.edit_calibration(plane=None)
        else:
            self._start_plane()

    def _update_inputs(self) -> None:
        project = self._session.project
        calibration = project.calibration
        show_choices(self.camera_combo_box, CAMERA_TEXTS, calibration.camera_mode.value)
        self.estimate_button.setEnabled(calibration.camera_mode != CameraMode.FIXED)
        origins = {0: "a point"} | {track.id: track.label.name for track in project.tracks}
        show_choices(self.origin_combo_box, origins, calibration.origin_track_id or 0)
        self.angle_spin_box.show_value(calibration.axis_angle)
        self.plane_button.setText("Remove plane" if calibration.plane else "Draw a plane")
