"""Loads tables and applies column selections in the background."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from gui import settings
from gui.jobs import Job
from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.points import sample_tables
from segmentation.points.loaded_table import FILE_SOURCE, PHOTO_SOURCE, LoadedTable


class TableLoader(QObject):
    """Holds the open table, which is a generated shape at first.

    Args:
        parent: Qt parent.
    """

    table_opened = Signal()
    dataset_changed = Signal()
    """Emitted after `table_opened`, and after a change of the column selection."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.load_job = Job(self)
        self.selection_job = Job(self)
        shape_name = sample_tables.SHAPE_NAMES[0]
        table = sample_tables.generate_table(shape_name, sample_tables.DEFAULT_POINT_COUNT)
        self.loaded_table = LoadedTable.from_table(shape_name, table)

    def open_file(self, path: Path, has_header: bool | None = None) -> None:
        """Start reading a table.

        Args:
            path: CSV, TSV or NPY file.
            has_header: Whether a row names the columns. None detects it.
        """

        def load_table(monitor: Monitor) -> LoadedTable:
            from segmentation.points.tables.reading import read_table  # polars is slow to import.

            table = read_table(path.absolute(), header=has_header, monitor=monitor)
            return LoadedTable.from_table(FILE_SOURCE, table, has_header)

        self.load_job.start(f"Opening {path.name}", load_table, self._set_table)

    def generate_shape(self, shape_name: str, point_count: int, noise_scale: float) -> None:
        """Start generating a sample table.

        Args:
            shape_name: One of `sample_tables.SHAPE_NAMES`.
            point_count: Number of rows.
            noise_scale: Multiplier of the shape's Gaussian noise.
        """

        def load_table(_: Monitor) -> LoadedTable:
            table = sample_tables.generate_table(shape_name, point_count, noise_scale)
            return LoadedTable.from_table(shape_name, table)

        self.load_job.start("Making points", load_table, self._set_table)

    def sample_photo(self, path: Path, image: UInt8Array, point_count: int) -> None:
        """Start sampling the pixels of a photo.

        Args:
            path: The photo's file.
            image: (height, width, 3) uint8 RGB.
            point_count: Maximum number of rows.
        """

        def load_table(_: Monitor) -> LoadedTable:
            return LoadedTable.from_table(
                PHOTO_SOURCE, sample_tables.sample_photo_pixels(path, image, point_count)
            )

        self.load_job.start("Sampling the photo", load_table, self._set_table)

    def select_columns(
        self, feature_indices: tuple[int, ...], truth_index: int | None, standardise: bool | None
    ) -> None:
        """Start extracting points from other columns of the open table.

        Args:
            feature_indices: 0-based columns to cluster.
            truth_index: 0-based column of ground-truth labels, or None.
            standardise: Whether to scale each feature to unit variance. None decides from the data.
        """
        loaded_table = self.loaded_table
        self.selection_job.start(
            "Preparing",
            lambda _: loaded_table.select_columns(feature_indices, truth_index, standardise),
            self._set_selection,
        )

    def _set_table(self, loaded_table: LoadedTable) -> None:
        self.selection_job.cancel()
        self.loaded_table = loaded_table
        if loaded_table.source == FILE_SOURCE:
            settings.add_recent_path(loaded_table.table.path)
        self.table_opened.emit()
        self.dataset_changed.emit()

    def _set_selection(self, loaded_table: LoadedTable) -> None:
        self.loaded_table = loaded_table
        self.dataset_changed.emit()
