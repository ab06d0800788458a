"""The points to cluster: selected columns of a table's complete rows, optionally standardised."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.points.estimators.row_operations import sample_row_indices
from segmentation.points.tables.column_roles import ColumnRoles
from segmentation.points.tables.table import MAX_CLASS_COUNT, Table, format_name_list

STANDARDISE_HELP = (
    "Give every column the same spread, so that the one with the largest numbers does not decide alone. "
    "Unless you say, this is done when their spreads differ widely."
)
# Columns whose standard deviations differ by a larger factor are assumed to have different units.
MAX_SPREAD_RATIO = 5
# With more columns than this, the lower quartile of the standard deviations replaces their minimum.
WIDE_TABLE_COLUMN_COUNT = 12
# Squares of larger values overflow float64.
MAX_MAGNITUDE = 1e150
# Size of the sample on which spreads are compared and principal components are computed.
MAX_SAMPLE_ROWS = 20_000
MAX_SAMPLE_CELLS = 2_000_000
# Median distance between consecutive 5% quantiles of a normal distribution, in standard deviations.
NORMAL_QUANTILE_STEP = 0.16


@dataclass(frozen=True, eq=False)
class Dataset:
    """Points extracted from a table. `points * scale + origin` is in the table's units.

    Attributes:
        table: Source table.
        feature_indices: Table column of each feature.
        truth_index: Table column of the ground-truth labels, if any.
        row_indices: (point_count,) table rows that have a number in every feature column.
        points: (point_count, feature_count) float64.
        is_standardised: Whether each feature of `points` has zero mean and unit variance.
        origin: (feature_count,) subtracted means, or zeros.
        scale: (feature_count,) divisors, or ones.
        spread: Root-mean-square distance of `points` from their mean, or 1 if that is 0.
    """

    table: Table
    feature_indices: tuple[int, ...]
    truth_index: int | None
    row_indices: IntArray
    points: Float64Array
    is_standardised: bool
    origin: Float64Array
    scale: Float64Array
    spread: float

    @classmethod
    def of(
        cls,
        table: Table,
        feature_indices: Sequence[int],
        truth: int | None = None,
        standardise: bool | None = None,
    ) -> "Dataset":
        """Extract the rows that have a number in every feature column.

        Args:
            table: Source table.
            feature_indices: 0-based columns to cluster.
            truth: 0-based column of ground-truth labels.
            standardise: Whether to scale each feature to unit variance. None does so if the columns'
                spreads differ by more than `MAX_SPREAD_RATIO`.

        Raises:
            InputError: If a column does not suit its role, or fewer than two rows are complete.
        """
        row_indices, points = _extract_complete_rows(table, feature_indices)
        if truth is not None and table.columns[truth].class_ids is None:
            raise InputError(
                f"{table.path}: {table.columns[truth].name!r} cannot be labels, "
                f"which must be text or integers with at most {MAX_CLASS_COUNT:,} distinct values"
            )
        means = points.mean(axis=0)
        deviations = points.std(axis=0)
        deviations[points.min(axis=0) == points.max(axis=0)] = 0  # Rounding error makes these nonzero.
        if standardise is None:
            standardise = _have_different_units(points, deviations)
        origin = means * standardise
        scale = np.where(deviations > 0, deviations, 1) if standardise else np.ones(len(deviations))
        points -= origin
        points /= scale
        spread = float(np.linalg.norm(deviations / scale)) or 1.0
        return cls(
            table,
            tuple(feature_indices),
            truth,
            row_indices,
            points,
            standardise,
            origin,
            scale,
            spread,
        )

    @property
    def feature_names(self) -> list[str]:
        """The column name of each feature."""
        return [self.table.columns[index].name for index in self.feature_indices]

    @property
    def truth(self) -> IntArray | None:
        """(point_count,) ground-truth class ids, -1 where unknown. None without a ground-truth column."""
        class_ids = None if self.truth_index is None else self.table.columns[self.truth_index].class_ids
        return None if class_ids is None else class_ids[self.row_indices]

    def has_same_points(self, other: "Dataset") -> bool:
        """Return whether both datasets have the same table, features and scaling.

        Args:
            other: Dataset to compare with. Its ground-truth column may differ.
        """
        return (
            self.table is other.table
            and self.feature_indices == other.feature_indices
            and self.is_standardised == other.is_standardised
        )

    def gaps(self) -> str:
        """Return a message about the rows that are not clustered, or "" if there are none."""
        table = self.table
        excluded_count = table.row_count - len(self.row_indices)
        if not excluded_count:
            return ""
        is_excluded = np.ones(table.row_count, bool)
        is_excluded[self.row_indices] = False
        causes = "; ".join(
            _describe_excluded_row(table, self.feature_indices, int(row_index))
            for row_index in np.flatnonzero(is_excluded)[:3]
        )
        verb = "has" if excluded_count == 1 else "have"
        ending = "; …" if excluded_count > 3 else "."
        return f"{format_count(excluded_count, 'row')} {verb} no label: {causes}{ending}"

    def describe_excluded_columns(self, roles: ColumnRoles) -> str:
        """Return a message about the automatically excluded columns, or "" if there are none.

        Args:
            roles: Suggested roles of the table's columns, which give the reasons.
        """
        descriptions = [
            f"{self.table.columns[index].name} ({reason})"
            for index, reason in sorted(roles.exclusion_reasons.items())
            if index not in self.feature_indices
        ]
        return f"Columns not used: {format_name_list(descriptions)}." if descriptions else ""


@dataclass(frozen=True, eq=False)
class ProjectionAxis:
    """An affine map from points to one plot coordinate.

    Attributes:
        name: Axis caption.
        weights: (feature_count,) coefficients.
        offset: Constant term.
    """

    name: str
    weights: Float64Array
    offset: float

    def project_points(self, points: Float64Array) -> Float64Array:
        """Return the (point_count,) coordinates `points @ weights + offset`.

        Args:
            points: (point_count, feature_count) in the units of `Dataset.points`.
        """
        nonzero_indices = np.flatnonzero(self.weights)
        if len(nonzero_indices) == 1:
            index = nonzero_indices[0]
            return np.asarray(points[:, index] * self.weights[index] + self.offset)
        return np.asarray(np.einsum("ij,j", points, self.weights) + self.offset)


def create_column_axis(dataset: Dataset, feature_index: int) -> ProjectionAxis:
    """Return the axis of one feature, in the table's units.

    Args:
        dataset: Points to project.
        feature_index: Column of `dataset.points`.
    """
    weights = np.where(np.arange(len(dataset.feature_indices)) == feature_index, dataset.scale, 0)
    return ProjectionAxis(dataset.feature_names[feature_index], weights, float(dataset.origin[feature_index]))


def compute_principal_axes(dataset: Dataset) -> tuple[ProjectionAxis, ProjectionAxis]:
    """Return the first two principal components of a sample of the points.

    Args:
        dataset: Points with at least two features.
    """
    sample_size = min(MAX_SAMPLE_ROWS, max(MAX_SAMPLE_CELLS // len(dataset.feature_indices), 200))
    sample = dataset.points[sample_row_indices(len(dataset.points), sample_size)]
    mean = sample.mean(axis=0)
    _, singular_values, components = np.linalg.svd((sample - mean) / dataset.spread, full_matrices=False)
    variance_ratios = singular_values**2 / (np.sum(singular_values**2) or 1)

    def create_axis(index: int) -> ProjectionAxis:
        component = components[index]
        weights = component * np.sign(component[np.abs(component).argmax()])  # The SVD's sign is arbitrary.
        name = f"principal component {index + 1} ({variance_ratios[index]:.0%})"
        return ProjectionAxis(name, weights, -float(mean @ weights))

    return create_axis(0), create_axis(1)


def _extract_complete_rows(table: Table, feature_indices: Sequence[int]) -> tuple[IntArray, Float64Array]:
    if not feature_indices:
        raise InputError(f"{table.path}: there is no column of numbers to cluster")
    feature_values = []
    is_complete = np.ones(table.row_count, bool)
    for index in feature_indices:
        column = table.columns[index]
        if column.values is None:
            example = table.format_cell(0, index)[:40]
            raise InputError(f"{table.path}: {column.name!r} holds text, such as {example!r}, not numbers")
        feature_values.append(column.values)
        is_complete &= np.isfinite(column.values)
    row_indices = np.flatnonzero(is_complete)
    if len(row_indices) < 2:
        message = f"clustering needs two rows with a number in every selected column, got {len(row_indices)}"
        if not is_complete.all():
            message += f"; {_describe_excluded_row(table, feature_indices, int(is_complete.argmin()))}"
        raise InputError(f"{table.path}: {message}")
    points = np.empty((len(row_indices), len(feature_values)))
    for index, values in enumerate(feature_values):
        points[:, index] = values[row_indices]
    if max(points.max(), -points.min()) > MAX_MAGNITUDE:
        point_index, index = divmod(int(np.abs(points).argmax()), len(feature_values))
        row_index = int(row_indices[point_index])
        cell = table.format_cell(row_index, feature_indices[index])
        location = table.format_row_location(row_index)
        raise InputError(f"{table.path}: {cell} on {location} is beyond the limit of {MAX_MAGNITUDE:g}")
    return row_indices, points


def _describe_excluded_row(table: Table, feature_indices: Sequence[int], row_index: int) -> str:
    location = table.format_row_location(row_index)
    if row_index in table.summary_rows:
        return f"{location} is a summary row"
    column_index = next(
        index
        for index in feature_indices
        if (values := table.columns[index].values) is not None and not np.isfinite(values[row_index])
    )
    cell = table.format_cell(row_index, column_index)[:40]
    return f"{location} has {repr(cell) if cell else 'an empty cell'} in {table.columns[column_index].name}"


def _have_different_units(points: Float64Array, deviations: Float64Array) -> bool:
    """Compare the columns' spreads, discounting spread that comes only from well-separated clusters."""
    is_varying = deviations > 0
    if is_varying.sum() < 2:
        return False
    sample = points[
        sample_row_indices(len(points), min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // len(deviations)))
    ]
    deviations = deviations[is_varying]
    quantile_steps = np.diff(np.quantile(sample[:, is_varying], np.linspace(0, 1, 21), axis=0), axis=0)
    local_deviations = np.median(quantile_steps, axis=0) / NORMAL_QUANTILE_STEP
    spreads = np.where(local_deviations > 0, np.minimum(local_deviations, deviations), deviations)
    # Among many similar columns, such as pixels, a few barely vary. Standardising would amplify their noise.
    reference_spread = np.quantile(deviations, 0.25 if len(spreads) > WIDE_TABLE_COLUMN_COUNT else 0)
    return bool(spreads.max() > MAX_SPREAD_RATIO * reference_spread)
