"""Projective transforms of points."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segmentation.base.arrays import Float64Array

UNIT_SQUARE = np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)])


def transform_points(matrices: NDArray[np.floating], points: ArrayLike) -> Float64Array:
    """Return the (..., 2) transformed points. Those at or beyond the horizon are NaN.

    Args:
        matrices: (3, 3), or (..., 3, 3) that broadcast with the points. The third coordinate is positive
            on the visible side of the horizon.
        points: (..., 2) x and y.
    """
    mapped = (matrices[..., :2] @ np.asarray(points, float)[..., np.newaxis])[..., 0] + matrices[..., 2]
    return np.asarray(mapped[..., :2] / np.where(mapped[..., 2:] > 0, mapped[..., 2:], np.nan))


def compute_relative_transform(target: Float64Array, source: Float64Array) -> Float64Array:
    """Return the (..., 3, 3) homographies from the coordinates of `source` to those of `target`.

    Args:
        target: (..., 3, 3) homographies into a common coordinate system.
        source: (..., 3, 3) likewise.
    """
    return np.asarray(np.linalg.solve(target, source), float)


def compute_square_homography(corners: ArrayLike) -> Float64Array:
    """Return the (3, 3) homography that maps `UNIT_SQUARE` to a quadrilateral.

    Args:
        corners: (4, 2) x and y, for which `is_convex_quadrilateral` is true.
    """
    origin, along_x, opposite, along_y = np.column_stack([corners, np.ones(4)])
    weights = np.linalg.solve(np.column_stack([along_x, along_y, -opposite]), origin)
    return np.column_stack([weights[0] * along_x - origin, weights[1] * along_y - origin, origin])


def is_convex_quadrilateral(corners: ArrayLike) -> bool:
    """Return whether the outline turns the same way at each corner, as a rectangle does in any view.

    Args:
        corners: (4, 2) x and y in pixels, in order around the outline.
    """
    edges = np.roll(corners, -1, axis=0) - np.asarray(corners, float)
    following = np.roll(edges, -1, axis=0)
    areas = edges[:, 0] * following[:, 1] - edges[:, 1] * following[:, 0]
    return bool((areas >= 1).all() or (areas <= -1).all())
