"""The texts in which the Measure panel reports a measurement."""

import numpy as np

from gui.video.measure.controller import MotionMeasurement
from segmentation.base.arrays import Float64Array
from tracking.motion.fitting import describe_fit
from tracking.motion.quantities import MOTION_KEYS

NO_POSITION_TEXT = "Nothing is tracked in this frame."


def describe_frame(measurement: MotionMeasurement, frame_index: int) -> str:
    """Return the values in one frame, a line each.

    Args:
        measurement: Supplies the values.
        frame_index: The displayed frame.
    """
    motion, calibration = measurement.motion, measurement.project.calibration
    unit, time_unit = calibration.display_unit, calibration.time_unit
    if not measurement.track.has_box[frame_index]:
        return NO_POSITION_TEXT
    if np.isnan(motion.raw.position[frame_index, 0]):
        if measurement.scene.is_known[frame_index]:
            return "This position cannot be measured: the origin is missing, or it is off the plane."
        return "Withheld: the camera's pose in this frame is unknown."
    lines = [
        f"Time  {motion.seconds[frame_index]:.4f} s" if time_unit == "s" else f"Frame  {frame_index}",
        f"Position  {_format_vector(motion.raw.position[frame_index])} {unit}",
        f"Velocity  {_format_vector(motion.smoothed.velocity[frame_index])} {unit}/{time_unit}",
        f"Acceleration  {_format_vector(motion.smoothed.acceleration[frame_index])} {unit}/{time_unit}²",
    ]
    for key, quantity in measurement.quantities.items():
        value = (quantity.smoothed if quantity.time_order else quantity.raw)[frame_index]
        if (key in ("speed", "distance") or key not in MOTION_KEYS) and np.isfinite(value):
            title = quantity.title[0].upper() + quantity.title[1:]
            lines.append(f"{title}  {value:z.4g} {quantity.format_unit(time_unit)}")
    if measurement.track.needs_review[frame_index]:
        lines.append("The position in this frame is doubtful.")
    return "\n".join(lines)


def describe_smoothing(measurement: MotionMeasurement, frame_index: int) -> str:
    """Return what is smoothed in one frame and over which frames, or "" if it has no values.

    Args:
        measurement: Supplies the smoothing windows.
        frame_index: The displayed frame.
    """
    start, stop = measurement.motion.windows[frame_index].tolist()
    if stop - start < 2:
        return ""
    follows_impact = measurement.motion.follows_impact
    ending = ", on one side of an impact" if follows_impact[start : stop + 1].any() else ""
    return (
        f"Position is raw. Velocity, speed and acceleration are smoothed over {stop - start} frames, "
        f"{start} to {stop - 1}{ending}."
    )


def describe_acceleration(measurement: MotionMeasurement | None) -> str:
    """Return the acceleration of the parabolas over the frame range, or why there is none.

    Args:
        measurement: Supplies the fits, or None without a track.
    """
    if measurement is None or not measurement.trajectory_fits:
        return "It needs four tracked frames."
    calibration, fits = measurement.project.calibration, measurement.trajectory_fits
    if defect := next((fit.defect for fit in fits if fit.defect), ""):
        return f"Not constant: {defect}. Shift+drag on a plot to fit a part."
    unit = f"{calibration.display_unit}/{calibration.time_unit}²"
    return "\n".join(
        f"{name} {fit.format_derivative(2)} {unit}" for name, fit in zip("xy", fits, strict=True)
    )


def describe_chosen_fit(measurement: MotionMeasurement) -> str:
    """Return the fit on the plot, or "" if there is none.

    Args:
        measurement: Supplies the fit and its settings.
    """
    project = measurement.project
    settings = project.analysis.fit
    if settings is None or (quantity := measurement.quantities.get(settings.quantity)) is None:
        return ""
    lines = describe_fit(measurement.fit, settings.quantity, quantity, project.calibration.time_unit)
    frames_text = f"frames {settings.first_frame} to {settings.last_frame}"
    return "\n".join([f"A {settings.model} through {quantity.title}, {frames_text}:", *lines])


def _format_vector(vector: Float64Array) -> str:
    """Format x and y with the decimal count that gives the larger component four significant digits."""
    if np.isnan(vector).any():
        return "not known, in"
    decimal_count = int(np.clip(3 - np.floor(np.log10(np.abs(vector).max() + 1e-12)), 0, 6))
    return f"x {vector[0]:z.{decimal_count}f}, y {vector[1]:z.{decimal_count}f}"
