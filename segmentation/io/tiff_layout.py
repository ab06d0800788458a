"""Grouping of the planes of a TIFF file into pages, following the axes that the file declares.

A *plane* is one stored 2-D image, numbered in file order. A *page* is what the user sees as one image: the
planes of all channels at one slice and time.
"""

import logging
import math
import os
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from cachetools import LRUCache, cached

from segmentation.base.errors import InputError

if TYPE_CHECKING:
    import tifffile

TIFF_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
# The kinds of tifffile series that have no declared axes.
UNSTRUCTURED_SERIES_KINDS = "generic", "uniform"

# tifffile logs each irregular vendor tag. Without a handler, Python prints these records.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(stream: BinaryIO) -> "tifffile.TiffFile":
    """Parse the header of a TIFF file. Other files that its OME metadata refers to are not opened.

    Args:
        stream: A seekable stream, at any position. The caller closes it.
    """
    import tifffile  # Imported lazily: it takes 0.1 s, and other formats do not need it.

    return tifffile.TiffFile(stream, offset=0, _multifile=False)


@dataclass(frozen=True)
class TiffPageEntry:
    """The location of one page.

    Attributes:
        planes: The plane index of each channel. One plane can also hold all channels as samples.
        series_index: The index of its image in the file's OME metadata.
        time_index: Its position on the time axis, or None if the file declares none.
        are_rows: Whether each plane is one row of the image, with shape (W, C). tifffile stores an array with
            the axes YXC in this way.
    """

    planes: tuple[int, ...]
    series_index: int = 0
    time_index: int | None = None
    are_rows: bool = False


@dataclass(frozen=True)
class TiffLayout:
    """The pages of a TIFF file.

    Labels are stored by plane, and can exist for a plane that is not the first of a page, such as a second
    channel or a thumbnail. These planes are addressed by the page indices from `len(pages)` up.

    Attributes:
        pages: In file order.
        plane_count: The number of planes, which exceeds the number of directories in a large ImageJ stack.
        directory_count: The number of image file directories.
    """

    pages: tuple[TiffPageEntry, ...]
    plane_count: int
    directory_count: int

    @classmethod
    def from_tiff(cls, tiff: "tifffile.TiffFile") -> "TiffLayout":
        """Read the layout. No pixels are decoded.

        Args:
            tiff: An open file.
        """
        plane_count = len(tiff.pages)
        has_axes = tiff.is_imagej or tiff.is_ome or tiff.is_shaped or tiff.is_lsm or tiff.is_stk
        all_series = tiff.series if has_axes or tiff.is_fluoview else []
        pages = [
            page
            for series_index, series in enumerate(all_series)
            if series.kind not in UNSTRUCTURED_SERIES_KINDS and not series.keyframe.is_reduced
            for page in _list_series_pages(series, series_index)
        ]
        tiff.pages.useframes = False
        used_planes = {plane for page in pages for plane in page.planes}
        directories = {
            index: tiff.pages[index].aspage() for index in range(plane_count) if index not in used_planes
        }
        pages += [
            TiffPageEntry((index,))
            for index, directory in directories.items()
            if index == 0 or not (directory.is_reduced or directory.is_mask)
        ]
        pages.sort(key=lambda page: min(page.planes))
        return cls(tuple(pages), max(plane_count, max(used_planes, default=0) + 1), plane_count)

    @cached_property
    def plane_order(self) -> tuple[int, ...]:
        """The plane that identifies each page index: the first plane of each page, then all other planes."""
        first_planes = [min(page.planes) for page in self.pages]
        return (*first_planes, *sorted(set(range(self.plane_count)) - set(first_planes)))

    def get_page(self, page: int) -> TiffPageEntry:
        """Return the location of a page.

        Args:
            page: An index into `plane_order`. A channel's plane gives the whole page that contains it.
        """
        if 0 <= page < len(self.pages):
            return self.pages[page]
        if not 0 <= page < self.plane_count:
            check_page_index(page, len(self.pages))
        plane = self.plane_order[page]
        return next((entry for entry in self.pages if plane in entry.planes), TiffPageEntry((plane,)))


def _get_file_key(stream: BinaryIO) -> object:
    file_status = os.fstat(stream.fileno())
    return stream.name, file_status.st_ino, file_status.st_size, file_status.st_mtime_ns


@cached(LRUCache(16), key=_get_file_key, lock=threading.Lock())
def read_layout(stream: BinaryIO) -> TiffLayout:
    """Return the layout of a file. It is cached, since reading it visits every directory of a stack.

    Args:
        stream: An open TIFF file, at any position.
    """
    return TiffLayout.from_tiff(open_tiff(stream))


def check_page_index(page: int, page_count: int) -> None:
    """Raise `InputError` unless a file has a page.

    Args:
        page: The page index, from 0.
        page_count: The number of pages in the file.
    """
    if not 0 <= page < page_count:
        raise InputError(f"there is no page {page + 1}; the file has {page_count}")


def _list_series_pages(series: Any, series_index: int) -> list[TiffPageEntry]:
    """Group the planes of a series along its channel axis. Returns nothing if its axes do not match them."""
    plane_count = series.size // max(series.keyframe.size, 1)
    if series.is_truncated:
        planes = list(range(series.keyframe.index, series.keyframe.index + plane_count))
    else:
        planes = [-1 if directory is None else directory.index for directory in series]
    axis_count = next(
        (count for count in range(series.ndim) if math.prod(series.shape[:count]) == len(planes)), None
    )
    # tifffile gives the subdirectories of a pyramid tuple indices.
    if axis_count is None or not all(isinstance(plane, int) for plane in planes):
        return []
    axes = series.axes[:axis_count]
    grid = np.reshape(planes, series.shape[:axis_count])
    are_rows = axes.endswith("Y") and series.axes[axis_count:] == "XC"
    grouped_axis = "Y" if are_rows else "C"
    grid = np.moveaxis(grid, axes.index(grouped_axis), -1) if grouped_axis in axes else grid[..., np.newaxis]
    time_axis = axes.replace(grouped_axis, "").find("T")
    return [
        TiffPageEntry(
            tuple(grid[index].tolist()), series_index, index[time_axis] if time_axis >= 0 else None, are_rows
        )
        for index in np.ndindex(grid.shape[:-1])
        if grid[index].min() >= 0  # An aborted acquisition declares planes that it never wrote.
    ]
