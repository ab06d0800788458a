"""The run-length encoding of the rasters in a labels file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import IntArray
from segmentation.geometry.label_runs import LabelRuns
from segmentation.storage.format_checks import check_condition


@dataclass(frozen=True)
class RunLengthRaster:
    """A run-length encoded raster in row-major order. Runs continue across rows."""

    values: IntArray
    """(N,) the value of each run."""
    lengths: IntArray
    """(N,) int32: the length of each run in pixels."""

    @classmethod
    def from_array(cls, raster: NDArray[Any]) -> "RunLengthRaster":
        """Encode a raster.

        Args:
            raster: (H, W) bool or nonnegative integers.
        """
        row_runs = LabelRuns.from_label_map(raster.view(np.uint8) if raster.dtype == bool else raster)
        starts = np.flatnonzero(np.diff(row_runs.labels, prepend=-1))
        return cls(row_runs.labels[starts], np.add.reduceat(row_runs.lengths, starts, dtype=np.int32))

    @classmethod
    def from_json(cls, fields: dict[str, Any], key: str, pixel_count: int) -> "RunLengthRaster":
        """Parse and validate one raster of a saved file.

        Args:
            fields: The decoded JSON object of the file.
            key: The key of the raster in `fields`.
            pixel_count: Width * height of the image.
        """
        values = np.array(fields[key]["values"], np.int32)
        lengths = np.array(fields[key]["lengths"], np.int32)
        check_condition(
            values.shape == lengths.shape == (values.size,),
            f"{key}.values and {key}.lengths must be lists of equal length, "
            f"got shapes {values.shape} and {lengths.shape}",
        )
        length_sum = lengths.sum()
        check_condition(
            length_sum == pixel_count,
            f"{key}.lengths must sum to width * height = {pixel_count}, got {length_sum}",
        )
        min_length = lengths.min()
        check_condition(min_length > 0, f"{key}.lengths must be positive, got {min_length}")
        return cls(values, lengths)

    def to_json(self) -> dict[str, list[int]]:
        """Return the JSON object that `from_json` parses."""
        return {"values": self.values.tolist(), "lengths": self.lengths.tolist()}

    def to_array(self, shape: tuple[int, int], dtype: type) -> NDArray[Any]:
        """Decode into a new array.

        Args:
            shape: (H, W) of the raster.
            dtype: The dtype of the result.
        """
        return self.values.astype(dtype).repeat(self.lengths).reshape(shape)
