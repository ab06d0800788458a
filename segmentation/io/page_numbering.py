"""Conversion between the page indices of an image file and the plane indices that name its saved labels.

The two differ only in a TIFF that stores channels or thumbnails as planes; see `TiffLayout`.
"""

import contextlib
from pathlib import Path

from segmentation.base.errors import InputError
from segmentation.io.files import open_input
from segmentation.io.tiff_layout import TIFF_SIGNATURES, read_layout


def convert_page_to_plane(path: Path, page: int) -> int:
    """Return the index of the plane that identifies a page.

    Args:
        path: An image file. If it cannot be read, the two indices are equal.
        page: The page index, from 0.
    """
    plane_order = _read_plane_order(path) if page else ()
    return plane_order[page] if 0 <= page < len(plane_order) else page


def convert_plane_to_page(path: Path, plane: int) -> int:
    """Return the inverse of `convert_page_to_plane`.

    Args:
        path: An image file.
        plane: The plane index, from 0.
    """
    plane_order = _read_plane_order(path) if plane else ()
    return plane_order.index(plane) if 0 <= plane < len(plane_order) else plane


def _read_plane_order(path: Path) -> tuple[int, ...]:
    with contextlib.suppress(InputError), open_input(path) as stream:
        if stream.peek(4).startswith(TIFF_SIGNATURES):
            return read_layout(stream).plane_order
    return ()
