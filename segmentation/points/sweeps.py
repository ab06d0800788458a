"""Sweeps of a method's primary parameter, such as its bandwidth, radius or cluster count."""

import numpy as np

from segmentation.base.arrays import Float64Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.points.estimators.bandwidth_selection import SAMPLE_SIZE
from segmentation.points.estimators.row_operations import sample_row_indices
from segmentation.points.fitting import fit_estimator, relabel_by_size
from segmentation.points.methods import (
    CLUSTER_COUNT,
    DISTANCE_PARAMETERS,
    ClusteringMethod,
    ParameterValues,
    find_method,
)
from segmentation.points.results import SweepResult
from segmentation.points.scores import compute_cost, compute_silhouettes

# A sweep fits many times, so it uses a sample, and at most this fraction of a method's row limit.
MAX_SAMPLE_SIZE = 3000
ROW_LIMIT_FRACTION = 0.25
STEP_COUNT = 20
DEFAULT_MAX_CLUSTER_COUNT = 15


def sweep_parameter(
    points: Float64Array,
    method_name: str,
    parameters: ParameterValues | None = None,
    *,
    monitor: Monitor = NULL_MONITOR,
) -> SweepResult:
    """Cluster a sample of the points at up to `STEP_COUNT` values of the primary parameter.

    Args:
        points: (point_count, feature_count) float64.
        method_name: Any spelling that `find_method` accepts.
        parameters: Values that override the defaults. The range is extended to cover the primary
            parameter's value; the others stay fixed.
        monitor: Receives progress, and can cancel.
    """
    method = find_method(method_name)
    swept_name = method.primary_parameter.name
    values = method.apply_defaults(parameters or {})
    if values.get("adaptive"):  # An adaptive bandwidth would ignore the swept value.
        values["adaptive"] = False
    row_limit = int(ROW_LIMIT_FRACTION * method.max_row_count) if method.max_row_count else len(points)
    sample = points[sample_row_indices(len(points), min(MAX_SAMPLE_SIZE, row_limit))]
    if values.get("merge_valleys"):
        # The ratio does not depend on the bandwidth, so it is selected once, on the rules' own sample.
        rule_sample = points[sample_row_indices(len(points), SAMPLE_SIZE)]
        automatic_values = {**values, "bandwidth": "stable"}
        estimator, _ = fit_estimator(rule_sample, method, automatic_values, monitor.create_subrange(0, 0))
        values["valley_ratio"] = estimator.valley_ratio_
    swept_values = _generate_swept_values(sample, method, values[swept_name])
    measurements = []
    for value, step_monitor in zip(swept_values, monitor.split_range(len(swept_values)), strict=True):
        estimator, _ = fit_estimator(sample, method, {**values, swept_name: float(value)}, step_monitor)
        labels, centers = relabel_by_size(sample, estimator)
        silhouettes = compute_silhouettes(sample, labels)
        mean_silhouette = silhouettes.values.mean() if silhouettes else np.nan
        measurements.append((len(centers), compute_cost(sample, labels, centers), mean_silhouette))
    cluster_counts, costs, mean_silhouettes = np.array(measurements).T
    return SweepResult(method.name, swept_values, cluster_counts, costs, mean_silhouettes, len(sample))


def _generate_swept_values(
    points: Float64Array, method: ClusteringMethod, current_value: float | None
) -> Float64Array:
    parameter = method.primary_parameter
    if parameter is CLUSTER_COUNT:
        max_count = min(
            max(DEFAULT_MAX_CLUSTER_COUNT, 1.5 * (current_value or 0)), parameter.limits[1], len(points) - 1
        )
        return np.unique(np.linspace(1, max_count, STEP_COUNT).round())
    scale = (float(np.linalg.norm(points.std(axis=0))) or 1) if parameter in DISTANCE_PARAMETERS else 1
    low, high = (scale * bound for bound in parameter.slider_range)
    return np.geomspace(min(low, current_value or low), max(high, current_value or high), STEP_COUNT)
