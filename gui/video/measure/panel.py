"""The side panel of Measure mode: calibration inputs and motion readouts."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QWidget

from gui.video.measure import readouts
from gui.video.measure.analysis_options import AnalysisOptionsWidget
from gui.video.measure.calibration_tool import CalibrationTool
from gui.video.measure.controller import MeasurementController
from gui.video.measure.scene_options import SceneOptionsWidget, show_choices
from gui.video.session import VideoSession
from gui.widgets.controls import CollapsibleSection, create_combo_box
from gui.widgets.factories import (
    SidePanel,
    configure_widget,
    create_action,
    create_container,
    create_label,
    create_row,
    create_tool_button,
)
from gui.widgets.number_inputs import LengthInput, ParameterSpinBox
from segmentation.geometry.lengths import LENGTH, LengthUnit, format_unit
from tracking.project.calibration import CAPTURE_RATE, SMOOTHING

# Shown for a capture rate of 0, which means that the video's own timestamps are used.
DEFAULT_RATE_TEXT = "as recorded"


class MeasurePanel(SidePanel):
    """Edits the calibration, and shows the selected track's motion at the displayed frame.

    Args:
        session: Provides and edits the project.
        controller: Provides the selected track's measurements.
        tool: Draws the line and the plane.
        add_point_action: Adds a point target.
        export_button: Shown as the panel's footer.
    """

    def __init__(
        self,
        session: VideoSession,
        controller: MeasurementController,
        tool: CalibrationTool,
        add_point_action: QAction,
        export_button: QWidget,
    ) -> None:
        super().__init__()
        self._session = session
        self._controller = controller
        self._create_inputs()
        self._create_labels()
        self.clear_action = create_action(
            self,
            "Clear the calibration",
            "Measure in pixels and the video's own time again.",
            lambda: session.edit_calibration(
                line=None, plane=None, origin=None, origin_track_id=None, axis_angle=0.0, capture_rate=None
            ),
        )
        self.scene_options = SceneOptionsWidget(session, tool.start_plane, controller.estimate_camera_again)
        self.analysis_options = AnalysisOptionsWidget(session, add_point_action)
        self.options_section = CollapsibleSection(
            "Camera, plane, angles and fits",
            "Camera motion, a plane seen at an angle, axes, angles, distances, plots, fits and the table.",
            self.scene_options,
            create_tool_button(self.clear_action),
            self.analysis_options,
        )
        if layout := self.options_section.content.layout():
            layout.setContentsMargins(0, 0, 0, 6)
        self._height_row = create_container(
            create_row(create_label("Plane height"), None, self.height_spin_box)
        )
        self.set_contents(
            create_label("Calibration", "heading"),
            self.instruction_label,
            create_row(self._length_label, None, self.length_input),
            self._height_row,
            create_row(create_label(CAPTURE_RATE.label), None, self.rate_spin_box),
            create_row(create_label(SMOOTHING.label), None, self.smoothing_spin_box),
            self.options_section,
            self.options_section.content,
            create_row(create_label("Motion of", "heading"), self.target_combo_box),
            self.camera_label,
            self.fit_label,
            self.readout_label,
            self.smoothing_label,
            create_label("Acceleration over the range", "heading"),
            self.acceleration_label,
            footer=export_button,
        )
        session.changed.connect(self._update_inputs)
        controller.changed.connect(self._update_summary)
        tool.shape_created.connect(self.length_input.focus_length)

    def update_readouts(self) -> None:
        """Show the latest measurement's values at the displayed frame."""
        measurement, frame_index = self._controller.result, self._session.frame_index
        if measurement:
            self.readout_label.setText(readouts.describe_frame(measurement, frame_index))
        else:
            self.readout_label.setText(
                "" if self._controller.is_awaiting_camera else readouts.NO_POSITION_TEXT
            )
        self.smoothing_label.setText(
            readouts.describe_smoothing(measurement, frame_index) if measurement else ""
        )

    def _update_summary(self) -> None:
        controller = self._controller
        measurement = controller.result
        camera_text = measurement.scene.describe_camera() if measurement else ""
        if controller.is_awaiting_camera:
            camera_text = "Values appear once the camera has been checked for motion."
            if controller.camera_error:
                camera_text = (
                    f"The camera could not be checked, so values are withheld: {controller.camera_error}."
                )
        if controller.is_awaiting_camera or (measurement and not measurement.scene.is_complete):
            camera_text += " If it stood still, set Camera to fixed."
        _show_text(self.camera_label, camera_text)
        _show_text(self.fit_label, readouts.describe_chosen_fit(measurement) if measurement else "")
        self.acceleration_label.setText(
            "" if controller.is_awaiting_camera else readouts.describe_acceleration(measurement)
        )
        self.update_readouts()

    def _create_labels(self) -> None:
        self._length_label = create_label()
        self.instruction_label = create_label(role="quiet", wrap=True)
        self.camera_label = create_label(wrap=True)
        self.fit_label = create_label(wrap=True)
        self.readout_label = create_label(wrap=True)
        self.smoothing_label = create_label(role="quiet", wrap=True)
        self.acceleration_label = configure_widget(
            create_label(wrap=True),
            "From one parabola through the reliable positions in the range, with standard errors. "
            "Set the range to a free flight to measure gravity.",
        )

    def _create_inputs(self) -> None:
        session = self._session
        self.length_input = LengthInput()
        self.length_input.spin_box.valueChanged.connect(self._set_length)
        self.length_input.unit_combo_box.textActivated.connect(
            lambda text: session.edit_calibration(unit=LengthUnit(text))
        )
        self.height_spin_box = configure_widget(
            ParameterSpinBox(LENGTH), "From the first corner to the last.", accessibleName="Plane height"
        )
        self.height_spin_box.valueChanged.connect(
            lambda value: session.edit_calibration(
                plane_size=(session.project.calibration.plane_size[0], value)
            )
        )
        self.rate_spin_box = ParameterSpinBox(CAPTURE_RATE, DEFAULT_RATE_TEXT)
        self.rate_spin_box.valueChanged.connect(
            lambda value: session.edit_calibration(capture_rate=value or None)
        )
        self.smoothing_spin_box = ParameterSpinBox(SMOOTHING)
        self.smoothing_spin_box.valueChanged.connect(
            lambda value: session.edit_calibration(smoothing=int(value))
        )
        self.target_combo_box = create_combo_box("Target", "The target that is plotted.")
        self.target_combo_box.activated.connect(
            lambda: session.select_track(self.target_combo_box.currentData())
        )

    def _set_length(self, value: float) -> None:
        calibration = self._session.project.calibration
        if calibration.plane:
            self._session.edit_calibration(plane_size=(value, calibration.plane_size[1]))
        else:
            self._session.edit_calibration(length=value)

    def _update_inputs(self) -> None:
        project, selected_track = self._session.project, self._session.selected_track
        calibration = project.calibration
        width, height = calibration.plane_size
        self._length_label.setText("Plane width" if calibration.plane else "The line is")
        self.length_input.show_length(width if calibration.plane else calibration.length, calibration.unit)
        self.length_input.setEnabled(bool(calibration.line or calibration.plane))
        self.height_spin_box.show_value(height)
        self._height_row.setVisible(calibration.plane is not None)
        self.smoothing_spin_box.show_value(calibration.smoothing)
        self.rate_spin_box.show_value(calibration.capture_rate or 0)
        self.rate_spin_box.setSpecialValueText(DEFAULT_RATE_TEXT if calibration.has_timing else "not known")
        instruction = "Drag along something of known length."
        if calibration.plane:
            instruction = "Type the rectangle's true size."
        elif calibration.line:
            instruction = "Type the line's true length."
        elif size := calibration.pixel_size:
            size_text = f"{size.width:.4g} x {size.height:.4g} {format_unit(size.unit)}"
            instruction = f"The file's pixels are {size_text}. Drag along a known length to replace that."
        self.instruction_label.setText(f"{instruction} Click to set the origin.")
        names = {track.id: track.label.name for track in project.tracks}
        show_choices(self.target_combo_box, names, selected_track and selected_track.id)


def _show_text(label: QLabel, text: str) -> None:
    label.setText(text)
    label.setVisible(bool(text))
