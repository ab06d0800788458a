"""Operations on the rows of a table: cancellable parallel bands, reproducible samples, grouped argmax."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import IntArray
from segmentation.base.bands import BAND_COST, Monitor, run_bands

# Submitting a band takes about 10 µs, and submission cannot be cancelled.
MAX_BAND_COUNT = 4096

Result = TypeVar("Result")


def run_bounded_bands(
    band_kernel: Callable[..., Result], row_count: int, *arguments: Any, row_cost: float, monitor: Monitor
) -> list[Result]:
    """Call `run_bands` with at most `MAX_BAND_COUNT` bands, and return the results in row order.

    Args:
        band_kernel: Called as `band_kernel(*arguments, first_row, stop_row)`.
        row_count: Total number of rows.
        *arguments: Leading arguments of `band_kernel`.
        row_cost: Work per row, in the unit of `run_bands`.
        monitor: Receives progress and is checked for cancellation.
    """
    row_cost = min(row_cost, MAX_BAND_COUNT * BAND_COST / max(row_count, 1))
    return run_bands(band_kernel, row_count, *arguments, row_cost=row_cost, monitor=monitor)


def sample_row_indices(row_count: int, sample_size: int, rng: np.random.Generator | None = None) -> IntArray:
    """Return distinct random row indices in ascending order.

    Args:
        row_count: Number of rows to sample from.
        sample_size: Maximum number of indices. All rows are returned if there are no more than this.
        rng: Random generator. None uses a fixed seed, so that every call returns the same sample.
    """
    if row_count <= sample_size:
        return np.arange(row_count)
    return np.sort((rng or np.random.default_rng(0)).choice(row_count, sample_size, replace=False))


def find_group_argmax(groups: IntArray, values: NDArray[Any]) -> IntArray:
    """Return the (group_count,) index of each group's maximum value. Ties go to the lowest index.

    Args:
        groups: (n,) group of each element, numbered consecutively from 0.
        values: (n,) numbers to compare.
    """
    maxima = np.full(int(groups.max()) + 1, -np.inf)
    np.maximum.at(maxima, groups, values.astype(np.float64))
    maximal_indices = np.flatnonzero(values == maxima[groups])
    first_indices = np.full(len(maxima), len(groups))
    np.minimum.at(first_indices, groups[maximal_indices], maximal_indices)
    return first_indices
