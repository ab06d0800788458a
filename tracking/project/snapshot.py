"""Metadata and named per-frame columns, and the journal records that hold their changes.

This module knows nothing of tracks: any JSON value and any array with one row per frame can be saved.
"""

import io
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segmentation.base.arrays import IntArray
from segmentation.geometry.mask_patch import Box
from segmentation.geometry.packed_mask import PackedMask
from segmentation.storage.format_checks import check_format

FORMAT_NAME = "modeseek-tracks"
FORMAT_VERSION = 2
INDEX_DTYPE = np.dtype("<i4")
# Left, top, right, bottom, and the size of the compressed bits in bytes.
MASK_HEADER_LENGTH = 5


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The content of a project file.

    Attributes:
        metadata: JSON values. Every record holds all of them, so they must be small.
        columns: (N, ...) arrays by name, with one row per frame. A record holds only the changed rows.
            An object array contains `PackedMask` or None.
    """

    metadata: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)

    def estimate_size(self) -> int:
        """Return the approximate size in bytes of one record that holds everything."""
        size = 0
        for column in self.columns.values():
            if column.dtype == object:
                header_size = (1 + MASK_HEADER_LENGTH) * INDEX_DTYPE.itemsize
                size += sum(len(mask.bits) + header_size for mask in column.tolist() if mask)
            else:
                row_count = len(_find_changed_rows(column, _create_column(column.shape, column.dtype)))
                size += row_count * (INDEX_DTYPE.itemsize + column[:1].nbytes)
        return size


class MemoryReader(io.RawIOBase):
    """A read-only stream over a buffer. `io.BytesIO` would copy it, and hold the GIL meanwhile.

    Args:
        buffer: One-dimensional bytes.
    """

    def __init__(self, buffer: memoryview) -> None:
        self._buffer = buffer
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """Move to a position, and return it.

        Args:
            offset: In bytes.
            whence: The origin of `offset`, as for any stream.
        """
        self._position = max((0, self._position, len(self._buffer))[whence] + offset, 0)
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        """Return the next bytes.

        Args:
            size: The maximum number of bytes, or -1 for all that remain.
        """
        data = self._buffer[self._position : None if size < 0 else self._position + size].tobytes()
        self._position += len(data)
        return data


def encode_record(snapshot: Snapshot, base: Snapshot | None = None) -> bytes:
    """Return an NPZ archive that holds the difference between two snapshots.

    Args:
        snapshot: The new content.
        base: The content that the earlier records give, or None for the first record. A column of the
            same name must have the same shape and dtype.
    """
    base_columns = base.columns if base else {}
    descriptors = []
    buffers: list[bytes] = []
    for name, column in snapshot.columns.items():
        base_column = base_columns.get(name)
        if base_column is column:
            continue
        indices = _find_changed_rows(
            column, _create_column(column.shape, column.dtype) if base_column is None else base_column
        )
        if len(indices) or base_column is None:
            descriptors.append([name, column.dtype.str, column.shape, len(indices)])
            buffers.append(indices.astype(INDEX_DTYPE).tobytes())
            rows = column[indices]
            buffers += _encode_masks(rows.tolist()) if column.dtype == object else [rows.tobytes()]
    about = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        **snapshot.metadata,
        "changed_columns": descriptors,
        "removed_columns": sorted(base_columns.keys() - snapshot.columns.keys()),
    }
    stream = io.BytesIO()
    np.savez(stream, about=json.dumps(about), data=np.frombuffer(b"".join(buffers), np.uint8))
    return stream.getvalue()


def decode_records(records: Iterable[memoryview]) -> Snapshot:
    """Apply records in order, and return the result.

    Args:
        records: Results of `encode_record`, oldest first.

    Raises:
        InputError: A record has a newer format version.
    """
    metadata: dict[str, Any] = {}
    columns: dict[str, NDArray[Any]] = {}
    for record in records:
        with np.load(MemoryReader(record)) as arrays:
            metadata = read_metadata(arrays)
            data = MemoryReader(arrays["data"].data)
        for name in metadata.pop("removed_columns"):
            del columns[name]
        for name, dtype, shape, row_count in metadata.pop("changed_columns"):
            if name not in columns:
                columns[name] = _create_column(shape, dtype)
            column = columns[name]
            indices = _read_array(data, (row_count,), INDEX_DTYPE)
            if column.dtype == object:
                headers = _read_array(data, (row_count, MASK_HEADER_LENGTH), INDEX_DTYPE)
                read_masks(column, indices, headers, data)
            else:
                column[indices] = _read_array(data, (row_count, *shape[1:]), column.dtype)
    return Snapshot(metadata, columns)


def read_metadata(arrays: np.lib.npyio.NpzFile) -> dict[str, Any]:
    """Return the JSON object of an archive, after checking its format and version.

    Args:
        arrays: A record, or a whole file of version 1.
    """
    return check_format(json.loads(str(arrays["about"])), FORMAT_NAME, FORMAT_VERSION)


def read_masks(column: NDArray[Any], indices: IntArray, headers: IntArray, bits: MemoryReader) -> None:
    """Decode masks into a column.

    Args:
        column: (N,) object array, modified in place.
        indices: (M,) frame indices.
        headers: (M, 5) left, top, right and bottom in pixels, and size in bytes. Size 0 gives None.
        bits: The compressed bits of the masks, one after another.
    """
    for index, left, top, right, bottom, size in zip(indices.tolist(), *headers.T.tolist(), strict=True):
        column[index] = PackedMask(Box(left, top, right, bottom), bits.read(size)) if size else None


def _create_column(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return a column in which every row has the default: NaN for floats, None for masks, or else 0."""
    return np.full(shape, {"f": np.nan, "O": None}.get(np.dtype(dtype).kind, 0), dtype)


def _find_changed_rows(column: NDArray[Any], base_column: NDArray[Any]) -> IntArray:
    is_changed = column != base_column
    if column.dtype.kind == "f":
        is_changed &= ~(np.isnan(column) & np.isnan(base_column))
    return np.flatnonzero(is_changed.reshape(len(column), -1).any(axis=1))


def _encode_masks(masks: list[PackedMask | None]) -> list[bytes]:
    headers = [(*mask.box, len(mask.bits)) if mask else (0,) * MASK_HEADER_LENGTH for mask in masks]
    return [np.array(headers, INDEX_DTYPE).tobytes(), *(mask.bits for mask in masks if mask)]


def _read_array(stream: MemoryReader, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
