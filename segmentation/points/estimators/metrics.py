"""Conversion of an input table and a `metric` parameter to a normalized `MetricSpace`, and back."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from segmentation.base.arrays import Float64Array, FloatArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.points.estimators.metric_spaces import (
    EUCLIDEAN,
    HALF_SQUARED_EUCLIDEAN,
    MANHATTAN,
    CallableMetricSpace,
    CoordinateSpace,
    MetricSpace,
    PrecomputedSpace,
)
from segmentation.points.estimators.row_operations import run_bounded_bands, sample_row_indices

COMPILED_METRICS = {
    "euclidean": EUCLIDEAN,
    "l2": EUCLIDEAN,
    "manhattan": MANHATTAN,
    "cityblock": MANHATTAN,
    "l1": MANHATTAN,
    "cosine": HALF_SQUARED_EUCLIDEAN,
}
# Normalized coordinates are clipped to this, so that their squares are finite.
MAX_COORDINATE = 1e100


def is_precomputed(metric: Any) -> bool:
    """Return whether the input table is a distance matrix.

    Args:
        metric: An estimator's `metric` parameter, of any type.
    """
    return isinstance(metric, str) and metric == "precomputed"


@dataclass(frozen=True, eq=False)
class MetricTransform:
    """The normalization that is fitted on the training table and applied to every later table.

    Attributes:
        metric: A key of `COMPILED_METRICS`, "precomputed", or a pairwise function like `cdist`.
        feature_scales: Divisor of the features: a scalar or (feature_count,).
        origin: Subtracted from the features before scaling: a scalar or (feature_count,).
        unit: The distance, after feature scaling, that equals 1 in the normalized space.
        is_python_metric: Whether each distance requires a Python call.
    """

    metric: Any
    feature_scales: Float64Array | float
    origin: Float64Array | float = 0.0
    unit: float = 1.0
    is_python_metric: bool = False

    @classmethod
    def from_table(cls, table: FloatArray, metric: Any, feature_scales: Float64Array | float = 1.0) -> Self:
        """Estimate the origin and the unit from a sample of the rows.

        Args:
            table: (row_count, feature_count) finite values, or a square distance matrix.
            metric: A metric name, a function of two rows, or "precomputed".
            feature_scales: Divisor of the features: a scalar or (feature_count,).

        Raises:
            InputError: The metric or the distance matrix is invalid.
        """
        if is_precomputed(metric):
            _check_distance_matrix(table)
            return cls(metric, feature_scales, unit=_estimate_unit(table[sample_row_indices(len(table), 64)]))
        sample = table[sample_row_indices(len(table), 1024)].astype(np.float64)
        if isinstance(metric, str) and metric in COMPILED_METRICS:
            if metric == "cosine":
                return cls(metric, feature_scales)
            # The origin is an actual data value, so that subtracting it from nearby values is exact.
            origin = np.sort(sample, axis=0)[len(sample) // 2]
            with np.errstate(over="ignore"):
                unit = _estimate_unit(np.abs((sample - origin) / feature_scales).max(axis=1))
            return cls(metric, feature_scales, origin, unit)
        probe_rows = sample[sample_row_indices(len(sample), 8)] / feature_scales
        pairwise_function = _create_pairwise_function(metric, table, feature_scales)
        try:
            unit = _estimate_unit(pairwise_function(probe_rows, probe_rows))
        except (TypeError, ValueError) as error:
            raise InputError(f"metric {getattr(metric, '__name__', metric)!r} is invalid: {error}") from error
        return cls(pairwise_function, feature_scales, unit=unit, is_python_metric=callable(metric))

    def create_space(self, table: FloatArray, monitor: Monitor = NULL_MONITOR) -> MetricSpace:
        """Return the rows of a table as normalized points.

        Args:
            table: (row_count, feature_count) finite values, or distances to the training rows.
            monitor: Receives progress and is checked for cancellation.
        """
        if is_precomputed(self.metric):
            run_bounded_bands(
                _check_non_negative, len(table), table, row_cost=table.shape[1], monitor=monitor
            )
            return PrecomputedSpace(table, np.arange(len(table)), self.unit)
        if callable(self.metric):
            scaled_table = table.astype(np.float64) / self.feature_scales
            return CallableMetricSpace(scaled_table, self.metric, self.is_python_metric, self.unit)
        points = np.empty((len(table), table.shape[1] + (self.metric == "cosine")))

        def transform_rows(first_row: int, stop_row: int) -> None:
            rows = slice(first_row, stop_row)
            with np.errstate(over="ignore"):
                centered = np.subtract(table[rows], self.origin, dtype=np.float64) / self.feature_scales
                if self.metric == "cosine":
                    points[rows] = _normalize_rows(centered)
                else:
                    np.clip(centered / self.unit, -MAX_COORDINATE, MAX_COORDINATE, out=points[rows])

        run_bounded_bands(transform_rows, len(table), row_cost=10 * table.shape[1], monitor=monitor)
        return CoordinateSpace(points, COMPILED_METRICS[self.metric])

    def inverse_transform(self, points: Float64Array) -> Float64Array:
        """Convert normalized Euclidean coordinates to the units of the input table.

        Args:
            points: (point_count, feature_count) float64.
        """
        return points * self.unit * self.feature_scales + self.origin


def _estimate_unit(distances: FloatArray) -> float:
    """Return a power of two near the median positive distance. Division by it is exact."""
    distances = np.sort(distances[(distances > 0) & np.isfinite(distances)])
    return float(np.ldexp(0.5, np.frexp(distances[len(distances) // 2])[1])) if len(distances) else 1.0


def _normalize_rows(points: Float64Array) -> Float64Array:
    """Return unit vectors, whose squared Euclidean distance is twice the cosine distance.

    A zero row maps to an additional axis, at cosine distance 1 from every nonzero row.
    """
    max_magnitudes = np.abs(points).max(axis=1, keepdims=True)
    directions = np.hstack([points / np.where(max_magnitudes > 0, max_magnitudes, 1), max_magnitudes == 0])
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))


def _check_distance_matrix(matrix: FloatArray) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"with metric='precomputed', X must be square, got shape {matrix.shape}")
    rows = sample_row_indices(len(matrix), 512)
    submatrix = matrix[np.ix_(rows, rows)]
    _check_non_negative(submatrix, 0, len(submatrix))
    # Distances computed from dot products have an error of about the square root of machine epsilon.
    tolerance = 1e-2 * submatrix.max()
    if (max_diagonal := matrix.diagonal().max()) > tolerance:
        raise InputError(
            "with metric='precomputed', X must be a distance matrix with a zero diagonal, "
            f"got {max_diagonal:g} on the diagonal"
        )
    if (max_asymmetry := np.abs(submatrix - submatrix.T).max()) > tolerance:
        raise InputError(
            f"with metric='precomputed', X must be symmetric, got a difference of {max_asymmetry:g} "
            "from its transpose; try (X + X.T) / 2"
        )


def _check_non_negative(matrix: FloatArray, first_row: int, stop_row: int) -> None:
    if (minimum := matrix[first_row:stop_row].min()) < 0:
        # scikit-learn's estimator checks require this prefix.
        raise InputError(
            f"Negative values in data: precomputed distances in X must be at least 0, got {minimum:g}"
        )


def _create_pairwise_function(metric: Any, table: FloatArray, feature_scales: Float64Array | float) -> Any:
    if callable(metric):
        return functools.partial(cdist, metric=metric)
    if not isinstance(metric, str):
        raise InputError(f"metric must be a name or a function of two rows, got {metric!r}")
    function = haversine_distances if metric == "haversine" else functools.partial(cdist, metric=metric)
    if metric in ("seuclidean", "mahalanobis"):
        # By default, SciPy would estimate the covariance separately from each block.
        covariance = np.atleast_2d(np.cov(table / feature_scales, rowvar=False, ddof=min(len(table) - 1, 1)))
        if metric == "mahalanobis":
            return functools.partial(function, VI=np.linalg.pinv(covariance))
        variances = covariance.diagonal()
        return functools.partial(function, V=np.where(variances > 0, variances, 1))
    return function
