"""An open table together with the user's column selection."""

from dataclasses import dataclass, replace

from segmentation.base.errors import InputError
from segmentation.points.dataset import Dataset, ProjectionAxis, compute_principal_axes
from segmentation.points.sample_tables import PHOTO_FEATURE_INDICES
from segmentation.points.tables.column_roles import ColumnRoles, suggest_roles
from segmentation.points.tables.table import Table

FILE_SOURCE = "file"
PHOTO_SOURCE = "photo"


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """A table, its selected columns, and the points that they define.

    Attributes:
        source: `FILE_SOURCE`, `PHOTO_SOURCE`, or the name of a generated shape.
        table: The open table.
        roles: Suggested column roles.
        header_override: Whether the user said that the file has a header. None if it was detected.
        feature_indices: Selected feature columns.
        truth_index: Selected ground-truth column, if any.
        dataset: The points, or None if the selection is invalid.
        principal_axes: The first two principal components, or () with fewer than two features.
        message: Why `dataset` is None, or else which rows it excludes. May be "".
    """

    source: str
    table: Table
    roles: ColumnRoles
    header_override: bool | None
    feature_indices: tuple[int, ...]
    truth_index: int | None
    dataset: Dataset | None = None
    principal_axes: tuple[ProjectionAxis, ...] = ()
    message: str = ""

    @classmethod
    def from_table(cls, source: str, table: Table, header_override: bool | None = None) -> "LoadedTable":
        """Select the suggested columns of a table.

        Args:
            source: `FILE_SOURCE`, `PHOTO_SOURCE`, or the name of a generated shape.
            table: The table to open.
            header_override: The `header` argument with which the file was read.
        """
        roles = (
            ColumnRoles(PHOTO_FEATURE_INDICES, None, {}) if source == PHOTO_SOURCE else suggest_roles(table)
        )
        unselected = cls(source, table, roles, header_override, (), None)
        return unselected.select_columns(roles.feature_indices, roles.truth_index, None)

    @property
    def title(self) -> str:
        """The file name, or the name of the generated shape."""
        return self.table.path.name if self.source in (FILE_SOURCE, PHOTO_SOURCE) else self.source

    def select_columns(
        self, feature_indices: tuple[int, ...], truth_index: int | None, standardise: bool | None
    ) -> "LoadedTable":
        """Return a copy with another selection. An invalid one sets `message`, so the table stays open.

        Args:
            feature_indices: 0-based columns to cluster.
            truth_index: 0-based column of ground-truth labels, or None.
            standardise: Whether to scale each feature to unit variance. None decides from the data.
        """
        selected = replace(
            self, feature_indices=feature_indices, truth_index=truth_index, dataset=None, principal_axes=()
        )
        try:
            dataset = Dataset.of(self.table, feature_indices, truth_index, standardise)
        except InputError as error:
            return replace(selected, message=str(error).removeprefix(f"{self.table.path}: "))
        axes = compute_principal_axes(dataset) if len(feature_indices) > 1 else ()
        return replace(selected, dataset=dataset, principal_axes=axes, message=dataset.gaps())
