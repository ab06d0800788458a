"""Runs independent stages of a computation on several cores."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numba

First = TypeVar("First")
Second = TypeVar("Second")


def run_concurrently(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Return the results of two independent functions, which should mostly run without the GIL.

    The caller never waits for a function that has not started, so calls can be nested without deadlock.

    Args:
        first: Runs in the calling thread, so it may report progress. If it raises, `second` is cancelled or
            awaited before the exception propagates.
        second: Runs in a worker thread, or in the calling thread if no worker is free before `first` returns.
    """
    if numba.config.NUMBA_NUM_THREADS == 1:
        return first(), second()
    future = _get_stage_pool().submit(second)
    try:
        first_result = first()
    except BaseException:
        if not future.cancel():
            wait([future])
        raise
    return first_result, second() if future.cancel() else future.result()


@functools.cache
def _get_stage_pool() -> ThreadPoolExecutor:
    """Return a pool that is separate from that of `run_bands`, because a stage may wait for bands."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix="modeseek-stage")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_stage_pool.cache_clear)
