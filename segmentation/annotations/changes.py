"""The reversible changes that undo steps consist of."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import IntArray
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.geometry.packed_mask import PackedMask


class ReversibleChange(Protocol):
    """A part of an undo step."""

    nbytes: int
    """Memory use in bytes, which counts towards the limit of the undo stack."""

    def set_applied(self, is_applied: bool) -> None:
        """Apply or revert the change.

        Args:
            is_applied: True sets the new state, and false restores the old state.
        """


class RasterChange:
    """A change to the pixels of `raster` under `patch`, with run-length encoded old and new values.

    Args:
        raster: (H, W) bool or int32. It is edited in place.
        patch: The N pixels to change.
        new_values: One value, or (N,) in row-major order. For a bool raster, every pixel of `patch` must
            differ from it.
    """

    def __init__(self, raster: NDArray[Any], patch: MaskPatch, new_values: IntArray | int) -> None:
        self._window = raster[patch.box.slices]
        self._packed_mask = PackedMask.from_patch(patch, compression_level=1)
        if raster.dtype == bool:
            old_values = np.array([not new_values])
        elif ((self._window != 0) & patch.mask).any():
            old_values = self._window[patch.mask]
        else:  # Most objects are created on background, which needs no gather.
            old_values = np.zeros(1, raster.dtype)
        self._old_runs = _encode_runs(old_values)
        self._new_runs = _encode_runs(np.atleast_1d(new_values).astype(raster.dtype))
        run_bytes = sum(array.nbytes for array in (*self._old_runs, *self._new_runs))
        self.nbytes = len(self._packed_mask.bits) + run_bytes

    def set_applied(self, is_applied: bool) -> None:
        """See `ReversibleChange`.

        Args:
            is_applied: True writes the new values, and false the old values.
        """
        mask = self._packed_mask.to_patch().mask
        values, lengths = self._new_runs if is_applied else self._old_runs
        if len(values) == 1:
            np.copyto(self._window, values, where=mask)
        else:
            self._window[mask] = values.repeat(lengths)


def _encode_runs(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the value and the length of each run in a nonempty 1-D array."""
    starts = np.insert(np.flatnonzero(values[1:] != values[:-1]) + 1, 0, 0)
    return values[starts], np.diff(starts, append=len(values))
