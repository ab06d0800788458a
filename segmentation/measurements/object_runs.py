"""Run-length encoded masks of objects that may overlap."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segmentation.base.arrays import IntArray, Mask
from segmentation.geometry.label_runs import LabelRuns
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.numerics.jit import compile_kernel


@dataclass(frozen=True)
class ObjectRuns:
    """The horizontal runs of N nonempty masks, grouped by object and in raster order within each.

    Attributes:
        ids: (N,) ascending object ids.
        offsets: (N + 1,) int64. The runs of object i are `runs[offsets[i]:offsets[i + 1]]`.
        runs: (n, 3) int32: the y, the first x, and the x after the last pixel of each run.
    """

    ids: IntArray
    offsets: IntArray
    runs: IntArray

    @classmethod
    def from_label_map(cls, labels: IntArray) -> "ObjectRuns":
        """Encode each nonzero label as one object.

        Args:
            labels: (H, W) non-negative integers within the range of int32.
        """
        return cls.from_masks(LabelRuns.from_label_map(labels))

    @classmethod
    def from_masks(
        cls, label_runs: LabelRuns | None = None, patches: Iterable[tuple[int, MaskPatch]] = ()
    ) -> "ObjectRuns":
        """Encode a label map and separate masks. Pixels with the same id form one object.

        Args:
            label_runs: A label map with 0 for the background.
            patches: The object id and the pixels of each mask. Masks with different ids may overlap.
        """
        tables: list[IntArray] = [np.empty((0, 4), np.int32)]
        if label_runs is not None:
            table = np.column_stack([label_runs.labels, label_runs.rows, label_runs.starts, label_runs.stops])
            tables.append(table[label_runs.labels != 0])
        label_map_table_count = len(tables)
        tables += [
            _encode_mask(np.ascontiguousarray(patch.mask), object_id, patch.box.left, patch.box.top)
            for object_id, patch in patches
        ]
        table = np.concatenate(tables)
        # The runs of a label map are already in raster order, which the stable sort preserves.
        keys = table.T[2::-1] if len(tables) > label_map_table_count else table.T[:1]
        table = table[np.lexsort(keys)]
        first_runs = np.flatnonzero(np.diff(table[:, 0], prepend=-1))
        return cls(table[first_runs, 0], np.append(first_runs, len(table)), table[:, 1:].copy())

    @cached_property
    def areas(self) -> IntArray:
        """(N,) int64 pixel count of each object."""
        return np.add.reduceat(self.runs[:, 2] - self.runs[:, 1], self.offsets[:-1], dtype=np.int64)

    def select_objects(self, is_selected: Mask) -> "ObjectRuns":
        """Return a subset of the objects.

        Args:
            is_selected: (N,) bool.
        """
        if is_selected.all():
            return self
        run_counts = np.diff(self.offsets)
        offsets = np.append(0, np.cumsum(run_counts[is_selected]))
        return ObjectRuns(self.ids[is_selected], offsets, self.runs[is_selected.repeat(run_counts)])


def count_covered_pixels(*objects: ObjectRuns) -> int:
    """Return the area of the union of all masks, in pixels.

    Args:
        *objects: At least one set of masks in the same image.
    """
    rows, starts, stops = np.concatenate([masks.runs for masks in objects]).T.astype(np.int64)
    # With the row in the high bits, all runs are intervals on one axis.
    starts, stops = np.sort(rows << 32 | starts), np.sort(rows << 32 | stops)
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    return int((stops - starts).sum())


@compile_kernel
def _encode_mask(mask: Mask, object_id: int, left: int, top: int) -> IntArray:
    """Return the (n, 4) object id, y, start and stop of the runs of true pixels."""
    height, width = mask.shape
    run_count = 0
    for y in range(height):
        for x in range(width):
            run_count += mask[y, x] and (x == 0 or not mask[y, x - 1])
    table = np.empty((run_count, 4), np.int32)
    run = -1
    for y in range(height):
        for x in range(width):
            if mask[y, x]:
                if x == 0 or not mask[y, x - 1]:
                    run += 1
                    table[run, 0], table[run, 1], table[run, 2] = object_id, top + y, left + x
                table[run, 3] = left + x + 1
    return table
