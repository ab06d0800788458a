"""Least-squares lines and parabolas in time, with standard errors and a test of their validity."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from segmentation.base.arrays import Float64Array
from tracking.motion.quantities import Quantity
from tracking.project.analysis import FitModel

# A fit is poor if its RMS residual exceeds all of: this multiple of the frame-to-frame noise, this
# fraction of the values' range, and one pixel.
MAX_NOISE_RATIO = 3.0
MAX_RELATIVE_RESIDUAL = 0.01
# The standard deviation of white noise, divided by the median magnitude of its third differences.
THIRD_DIFFERENCE_FACTOR = 1 / (0.6745 * math.sqrt(20))
DERIVATIVE_NAMES = ("Position", "Velocity", "Acceleration", "Jerk", "Snap")


@dataclass(frozen=True)
class PolynomialFit:
    """A polynomial in time.

    Attributes:
        start_seconds: The time of the first fitted frame.
        end_seconds: The time of the last fitted frame.
        derivatives: (degree + 1,) the value and its time derivatives at `start_seconds`.
        standard_errors: (degree + 1,) those of `derivatives`, for independent residuals.
        residual: The root mean square of the residuals.
        frame_count: Number of fitted frames.
        defect: Why the polynomial does not describe the values, or "" if it does.
    """

    start_seconds: float
    end_seconds: float
    derivatives: Float64Array
    standard_errors: Float64Array
    residual: float
    frame_count: int
    defect: str

    def compute_values(self, seconds: Float64Array) -> Float64Array:
        """Return the (N,) fitted values.

        Args:
            seconds: (N,) calibrated times.
        """
        coefficients = self.derivatives / _list_factorials(len(self.derivatives))
        return np.asarray(polynomial.polyval(seconds - self.start_seconds, coefficients))

    def format_derivative(self, order: int) -> str:
        """Return a text such as "-9.807 ± 0.012", with two significant digits of the error.

        Args:
            order: Index into `derivatives`.
        """
        value, error = self.derivatives[order], self.standard_errors[order]
        decimal_count = int(np.clip(1 - math.floor(math.log10(max(error, abs(value) * 1e-5, 1e-9))), 0, 9))
        return f"{value:z.{decimal_count}f} ± {error:.{decimal_count}f}"


def fit_quantity(
    quantity: Quantity, seconds: Float64Array, frame_range: range, model: FitModel, min_extent: float = 0
) -> PolynomialFit | None:
    """Fit the reliable raw values in a range.

    Args:
        quantity: Supplies the values.
        seconds: (N,) calibrated time of each frame.
        frame_range: The frames to use.
        model: The polynomial.
        min_extent: A lower bound of the range to which the residual is compared, in the quantity's unit.

    Returns:
        None if there are too few values to estimate the errors: under 3 for a line, or 4 for a parabola.
    """
    indices = np.flatnonzero(quantity.is_reliable & np.isfinite(quantity.raw))
    indices = indices[(indices >= frame_range.start) & (indices < frame_range.stop)]
    term_count = model.degree + 1
    if len(indices) <= term_count:
        return None
    start, end = seconds[indices[[0, -1]]]
    values = quantity.raw[indices]
    design = polynomial.polyvander((seconds[indices] - start) / (end - start), model.degree)
    solver = np.linalg.pinv(design)
    coefficients = solver @ values
    residuals = values - design @ coefficients
    variance = residuals @ residuals / (len(indices) - term_count)
    scales = _list_factorials(term_count) / (end - start) ** np.arange(term_count)
    residual = float(np.sqrt(np.mean(residuals**2)))
    noise = THIRD_DIFFERENCE_FACTOR * np.median(np.abs(np.diff(residuals, 3))) if len(indices) > 3 else 0
    extent = max(np.ptp(values), min_extent, 1e-9 * np.abs(values).max())
    impact_indices = (
        indices[0] + 1 + np.flatnonzero(quantity.follows_impact[indices[0] + 1 : indices[-1] + 1])
    )
    defect = ""
    # An impact need not affect every quantity: x stays linear when a ball bounces on a level floor.
    if len(impact_indices) and residual > max(MAX_NOISE_RATIO * noise, quantity.resolution / 2):
        defect = f"there is an impact before frame {impact_indices[0]}"
    elif residual > max(MAX_NOISE_RATIO * noise, MAX_RELATIVE_RESIDUAL * extent, quantity.resolution):
        defect = f"the values do not follow a {model}"
    errors = np.sqrt(variance * (solver**2).sum(axis=1))
    return PolynomialFit(start, end, coefficients * scales, errors * scales, residual, len(indices), defect)


def fit_trajectory(
    quantities: dict[str, Quantity], seconds: Float64Array, frame_range: range
) -> list[PolynomialFit]:
    """Return the parabolas of x and y, or an empty list if there are too few positions.

    Args:
        quantities: From `list_quantities`.
        seconds: (N,) calibrated time of each frame.
        frame_range: The frames to use.
    """
    axes = quantities["x"], quantities["y"]
    positions = np.column_stack([axis.raw for axis in axes])[frame_range.start : frame_range.stop]
    positions = positions[np.isfinite(positions[:, 0])]
    extent = float(np.ptp(positions, axis=0).max()) if len(positions) else 0
    fits = (fit_quantity(axis, seconds, frame_range, FitModel.PARABOLA, extent) for axis in axes)
    return [fit for fit in fits if fit]


def describe_fit(fit: PolynomialFit | None, key: str, quantity: Quantity, time_unit: str) -> list[str]:
    """Return lines of text for the user. A poor fit gives its defect instead of its coefficients.

    Args:
        fit: A result of `fit_quantity`.
        key: The quantity's key.
        quantity: The fitted quantity.
        time_unit: Symbol of the time unit.
    """
    if fit is None:
        return ["The range has too few reliable frames for a fit."]
    residual_text = (
        f"Residual {fit.residual:.2g} {quantity.format_unit(time_unit)} RMS, {fit.frame_count:,} frames"
    )
    if fit.defect:
        return [f"Poor fit: {fit.defect}.", residual_text]
    is_component = key in ("x", "y", "vx", "vy", "ax", "ay")
    names = (
        DERIVATIVE_NAMES[quantity.time_order :] if is_component else ("Value", "Rate", "Second derivative")
    )
    degree = len(fit.derivatives) - 1
    lines = [
        f"{names[order]}{' at the start' * (order < degree)} {fit.format_derivative(order)} "
        f"{quantity.format_unit(time_unit, order)}"
        for order in range(degree, -1, -1)
    ]
    return [*lines, residual_text]


def _list_factorials(count: int) -> Float64Array:
    return np.array([math.factorial(order) for order in range(count)], float)
