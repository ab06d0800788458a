"""`run_concurrently`."""

import threading

import numba
import pytest

from segmentation.base.concurrency import run_concurrently


@pytest.fixture(autouse=True)
def _use_two_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)


def test_functions_overlap_and_first_runs_in_calling_thread():
    barrier = threading.Barrier(2, timeout=30)

    def get_thread():
        barrier.wait()
        return threading.current_thread()

    first, second = run_concurrently(get_thread, get_thread)
    assert first is threading.current_thread()
    assert second is not first


def test_nesting_deeper_than_worker_count_keeps_result_order():
    def list_range(start, stop):
        if stop - start == 1:
            return [start]
        middle = (start + stop) // 2
        left, right = run_concurrently(lambda: list_range(start, middle), lambda: list_range(middle, stop))
        return left + right

    assert list_range(0, 512) == list(range(512))


@pytest.mark.parametrize("functions", [(lambda: 1 / 0, int), (int, lambda: 1 / 0)])
def test_exception_of_either_function_propagates(functions):
    with pytest.raises(ZeroDivisionError):
        run_concurrently(*functions)
