"""Validation of an estimator's data and parameters. Every failure raises `InputError`."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from segmentation.base.arrays import FloatArray
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.points.estimators.row_operations import run_bounded_bands


def validate_table(estimator: Any, table: Any, monitor: Monitor, *, is_fitting: bool) -> FloatArray:
    """Return the input as a finite (n_samples, n_features) float32 or float64 array.

    Args:
        estimator: The scikit-learn estimator that receives the data.
        table: The `X` argument: a dense array-like or a data frame.
        monitor: Receives progress and is checked for cancellation.
        is_fitting: True records the feature count and names on `estimator`; False checks against them.
    """
    if issparse(table):
        raise InputError("X must be dense, got a sparse matrix; pass X.toarray()")
    try:
        values: FloatArray = validate_data(
            estimator, table, reset=is_fitting, dtype=[np.float64, np.float32], ensure_all_finite=False
        )
    except (ValueError, OverflowError) as error:
        raise InputError(f"X is invalid: {error}") from None

    def check_rows_finite(first_row: int, stop_row: int) -> None:
        if not np.isfinite(values[first_row:stop_row]).all():
            row, column = np.argwhere(~np.isfinite(values[first_row:stop_row]))[0] + (first_row, 0)
            description = "NaN (a missing value)" if np.isnan(values[row, column]) else "infinity"
            raise InputError(f"X must be finite, got {description} at row {row}, column {column}")

    run_bounded_bands(check_rows_finite, len(values), row_cost=values.shape[1], monitor=monitor)
    return values


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Check that a parameter is one of a set of strings.

    Args:
        name: Parameter name for the error message.
        value: The value to check.
        choices: The valid values.
    """
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def check_boolean(name: str, value: Any) -> None:
    """Check that a parameter is a Python or NumPy boolean.

    Args:
        name: Parameter name for the error message.
        value: The value to check.
    """
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, got {value!r}")


def check_integer(name: str, value: Any, minimum: int = 1) -> None:
    """Check that a parameter is an integer, and not a boolean.

    Args:
        name: Parameter name for the error message.
        value: The value to check.
        minimum: Inclusive lower bound.
    """
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, got {value!r}")


def check_positive_number(
    name: str, value: Any, maximum: float = math.inf, *, allow_zero: bool = False
) -> None:
    """Check that a parameter is a positive real number, and not a boolean.

    Args:
        name: Parameter name for the error message.
        value: The value to check.
        maximum: Inclusive upper bound.
        allow_zero: Whether 0 is also valid.
    """
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= maximum and (allow_zero or value > 0)):
        lower_bound_text = "of at least 0" if allow_zero else "above 0"
        upper_bound_text = f" and at most {maximum:g}" if maximum < math.inf else ""
        raise InputError(f"{name} must be a number {lower_bound_text}{upper_bound_text}, got {value!r}")
