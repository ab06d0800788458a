"""Runs a kernel over bands of rows on one thread pool, with progress and cancellation."""

import functools
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numba

from segmentation.base.errors import CancelledError

# About a millisecond of pixel pairs. Smaller bands share the cores more evenly and cancel sooner;
# each one costs a thread switch.
BAND_COST = 3_000_000

Result = TypeVar("Result")


@dataclass(frozen=True)
class Monitor:
    """The progress callback and cancellation event of a computation."""

    progress: Callable[[float], None] | None = None
    """Called with the completed fraction of the whole computation."""
    cancel: threading.Event | None = None
    """Setting this event cancels the computation."""
    start: float = 0.0
    stop: float = 1.0
    """With `start`, the range of overall progress that this monitor covers."""

    def create_subrange(self, start: float, stop: float) -> "Monitor":
        """Return a monitor for one step of this computation.

        Args:
            start: Progress fraction, 0 to 1, at which the step begins.
            stop: Progress fraction at which it ends.
        """
        return replace(self, start=self._to_overall_fraction(start), stop=self._to_overall_fraction(stop))

    def split_range(self, step_count: int) -> list["Monitor"]:
        """Return monitors for consecutive steps of equal weight.

        Args:
            step_count: Number of steps.
        """
        return [
            self.create_subrange(step / step_count, (step + 1) / step_count) for step in range(step_count)
        ]

    def report_progress(self, fraction: float) -> None:
        """Report progress, and raise `CancelledError` if the computation is cancelled.

        Args:
            fraction: Completed fraction of this monitor's range, 0 to 1.
        """
        self.check_cancelled()
        if self.progress is not None:
            self.progress(self._to_overall_fraction(fraction))

    def check_cancelled(self) -> None:
        """Raise `CancelledError` if the work has been cancelled."""
        if self.cancel is not None and self.cancel.is_set():
            raise CancelledError

    def _to_overall_fraction(self, fraction: float) -> float:
        return min(self.start + fraction * (self.stop - self.start), self.stop)


NULL_MONITOR = Monitor()


def run_bands(
    band_kernel: Callable[..., Result],
    row_count: int,
    *arguments: Any,
    row_cost: float,
    monitor: Monitor = NULL_MONITOR,
) -> list[Result]:
    """Run a kernel on bands of rows in the thread pool, and return its results in row order.

    Args:
        band_kernel: Called as `band_kernel(*arguments, first_row, stop_row)`.
        row_count: Total number of rows.
        *arguments: Leading arguments of `band_kernel`.
        row_cost: Work per row, in pixel comparisons. It alone determines the band boundaries, so results do
            not depend on the thread count.
        monitor: Receives progress after each band, and can cancel the remaining bands.
    """
    band_count = min(row_count, 2 * round(row_count * row_cost / BAND_COST / 2))
    if band_count < 2:
        results = [band_kernel(*arguments, 0, row_count)]
        monitor.report_progress(1.0)
        return results
    bounds = [row_count * band // band_count for band in range(band_count + 1)]
    futures = [
        _get_thread_pool().submit(band_kernel, *arguments, *rows) for rows in itertools.pairwise(bounds)
    ]
    results = []
    try:
        for future in futures:
            results.append(future.result())
            monitor.report_progress(len(results) / len(futures))
    finally:
        for future in futures[len(results) :]:
            future.cancel()
    return results


@functools.cache
def _get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix="modeseek")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool without its threads, and would deadlock.
    os.register_at_fork(after_in_child=_get_thread_pool.cache_clear)
