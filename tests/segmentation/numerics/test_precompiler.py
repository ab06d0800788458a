"""Compilation in child processes."""

import importlib
import json
import subprocess
import sys
import threading
from typing import NamedTuple

import numba
import numpy as np
import pytest

import resources
from segmentation.numerics import jit, precompiler
from segmentation.numerics.overloads import format_overload, parse_overload
from segmentation.numerics.precompiler import Precompiler

KERNEL_SOURCE = """
from segmentation.numerics.jit import compile_kernel

@compile_kernel
def add_one(value):
    return value + 1
"""
OVERLOAD = "example_kernels:add_one(int64)"


class ExampleArguments(NamedTuple):
    weights: np.ndarray
    count: int


def example_kernel():
    """Stands for a kernel of this module."""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """A kernel that has never been compiled."""
    (tmp_path / "example_kernels.py").write_text(f"{KERNEL_SOURCE}# {tmp_path}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    yield importlib.import_module("example_kernels").add_one
    del sys.modules["example_kernels"]


@pytest.fixture
def compiler():
    yield (instance := Precompiler())
    instance.stop_compiling()
    jit.set_compile_hook(None)


def test_overload_round_trips_argument_types():
    readonly = np.zeros((2, 2), bool)
    readonly.flags.writeable = False
    values = readonly, np.zeros((3, 3))[:, ::2], True, (1.0,), (1, 2.0), ExampleArguments(np.zeros(1), 1)
    argument_types = tuple(map(numba.typeof, values))
    assert parse_overload(format_overload(example_kernel, argument_types)) == (example_kernel, argument_types)


def test_caller_loads_kernel_that_child_compiled(kernel, compiler, tmp_path):
    manifest = {"first": ["example_kernels:removed_kernel(int64)"], "second": [OVERLOAD]}
    compiler.start_compiling(manifest, tmp_path / "journal")
    assert kernel(1) == 2
    assert (kernel.stats.cache_hits.total(), kernel.stats.cache_misses.total()) == (1, 0)
    next_run = Precompiler()
    next_run.start_compiling(manifest, tmp_path / "journal")
    assert not next_run.is_group_pending("second")


def test_caller_compiles_kernel_if_child_fails(kernel, compiler, tmp_path, monkeypatch):
    monkeypatch.setattr(precompiler, "WORKER_MODULE", "missing_module")
    compiler.start_compiling({"first": [OVERLOAD]}, tmp_path / "journal")
    assert kernel(1) == 2
    assert not (tmp_path / "journal").exists()


def test_groups_are_compiled_in_order_of_need(kernel, compiler, tmp_path, monkeypatch):
    requests, is_finished = [], threading.Event()

    def record_request(is_foreground, task):
        requests.append((task.group, is_foreground == "foreground"))
        if task.group == "unneeded":
            is_finished.set()

    # Not reverted, because the compiler's threads may outlive the test.
    compiler._start_process = lambda is_foreground: "foreground" if is_foreground else "background"
    compiler._release_process = lambda _: None
    monkeypatch.setattr(precompiler, "_request_compilation", record_request)
    for group in "earlier", "later":
        compiler.prioritize_group(group)
    groups = "first", "unneeded", "earlier", "later"
    compiler.start_compiling({group: [f"module:{group}()"] for group in groups}, tmp_path / "journal")
    assert is_finished.wait(60)
    assert requests == [("first", True), ("later", True), ("earlier", True), ("unneeded", False)]


def test_worker_exits_when_its_input_closes(kernel):
    command = [sys.executable, "-m", precompiler.WORKER_MODULE]
    assert subprocess.run(command, input=f"{OVERLOAD}\n".encode(), timeout=60).returncode == 0


def test_manifest_lists_the_kernels_that_the_window_uses(tmp_path):
    command = [sys.executable, "-m", "tests.support.kernel_manifest", tmp_path / "kernels.json"]
    subprocess.run(command, cwd=resources.DIRECTORY.parent, check=True)
    expected, actual = (
        {overload for overloads in json.loads(path.read_bytes()).values() for overload in overloads}
        for path in (tmp_path / "kernels.json", resources.KERNEL_MANIFEST)
    )
    assert actual == expected, "run: python -m tests.support.kernel_manifest"
    for overload in actual:
        function, argument_types = parse_overload(overload)
        assert format_overload(function.py_func, argument_types) == overload
