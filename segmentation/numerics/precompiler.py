"""Compiles kernels into Numba's disk cache in child processes, before they are needed.

Numba compiles under one lock per process, mostly in Python, and cannot be interrupted. Child processes use
several cores, leave this process's GIL free, and can be abandoned at any time.
"""

import contextlib
import functools
import os
import subprocess
import sys
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding
import numba

from segmentation.numerics import jit
from segmentation.numerics.overloads import format_overload
from segmentation.numerics.union_find import find_all_roots

# Each process takes about 200 MB.
MAX_FOREGROUND_PROCESS_COUNT = 4
# An idle process is kept this long, because starting another takes a second or two.
IDLE_TIMEOUT_SECONDS = 3
WORKER_MODULE = "segmentation.numerics.compile_worker"
SOURCE_ROOT = Path(__file__).parents[2]

KernelManifest = Mapping[str, Sequence[str]]
"""The results of `format_overload` by group name, in the order of compilation."""


class CompileTask(NamedTuple):
    """One signature of one kernel.

    Attributes:
        group: A key of the manifest.
        overload: A result of `format_overload`.
    """

    group: str
    overload: str

    @property
    def kernel_path(self) -> str:
        """The kernel as "module:function"."""
        return self.overload.partition("(")[0]


class Precompiler:
    """Works through a manifest. A thread that calls one of its kernels waits, and then loads it from disk.

    Groups that are needed are compiled by several foreground processes. Only while none is needed does one
    low-priority process compile the others. A kernel that is not in the manifest, or that a child fails to
    compile, is compiled by its caller as usual. A journal in the cache lists the finished tasks, so a later
    run resumes, or starts no process at all.
    """

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._unfinished_tasks: dict[str, CompileTask] = {}
        self._running_tasks: set[CompileTask] = set()
        self._first_group = ""
        self._needed_groups: list[str] = []
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._journal_path = Path()
        self._is_stopped = False

    def start_compiling(self, manifest: KernelManifest, journal_path: Path | None = None) -> None:
        """Start on the tasks that the journal does not list. Call this once.

        Args:
            manifest: What to compile. Its first group precedes all others, even those that are needed.
            journal_path: The default is a file in Numba's cache, which is specific to the source files and
                the processor. If no cache directory is writable, nothing is started.
        """
        if not (journal_path := journal_path or _get_journal_path(manifest)):
            return
        self._journal_path = journal_path
        finished_overloads: set[str] = set()
        with contextlib.suppress(OSError, ValueError):
            finished_overloads = set(journal_path.read_text(encoding="utf-8").splitlines())
        self._unfinished_tasks = {
            overload: CompileTask(group, overload)
            for group, overloads in manifest.items()
            for overload in overloads
            if overload not in finished_overloads
        }
        if self._unfinished_tasks:
            jit.set_compile_hook(self._wait_for_overload)
            self._first_group = next(iter(manifest))
            foreground_count = min(numba.config.NUMBA_NUM_THREADS, MAX_FOREGROUND_PROCESS_COUNT)
            for is_foreground in *[True] * foreground_count, False:
                threading.Thread(
                    target=self._run_tasks, args=(is_foreground,), name="precompiler", daemon=True
                ).start()

    def stop_compiling(self) -> None:
        """Make the child processes exit, before this one does. Callers of unfinished kernels stay blocked."""
        with self._condition:
            self._is_stopped = True
            for process in self._processes:
                _close_input(process)
            self._condition.notify_all()

    def is_group_pending(self, group: str) -> bool:
        """Return whether some kernel of a group has yet to be compiled.

        Args:
            group: A key of the manifest.
        """
        with self._condition:
            return any(task.group == group for task in self._unfinished_tasks.values())

    def prioritize_group(self, group: str) -> None:
        """Compile a group before those that were needed earlier. Repeated calls have no effect.

        Args:
            group: A key of the manifest.
        """
        with self._condition:
            if group not in self._needed_groups:
                self._needed_groups.insert(0, group)
                self._condition.notify_all()

    def _wait_for_overload(self, function: Callable[..., Any], argument_types: Sequence[Any]) -> None:
        """Prioritize a task's group and wait for the task. Return at once if it is finished or unknown."""
        overload = format_overload(function, argument_types)
        with self._condition:
            if task := self._unfinished_tasks.get(overload):
                self.prioritize_group(task.group)
                self._condition.wait_for(lambda: overload not in self._unfinished_tasks)

    def _find_next_task(self, is_foreground: bool) -> CompileTask | None:
        tasks = list(self._unfinished_tasks.values())
        needed_groups = self._first_group, *self._needed_groups
        needed_tasks = [task for group in needed_groups for task in tasks if task.group == group]
        if needed_tasks and not is_foreground:
            return None
        # Two processes must not add signatures to the same kernel's cache index at once.
        busy_kernels = {task.kernel_path for task in self._running_tasks}
        candidates = needed_tasks if is_foreground else tasks
        return next((task for task in candidates if task.kernel_path not in busy_kernels), None)

    def _run_tasks(self, is_foreground: bool) -> None:
        """Feed one child process, which is started for a task and exits when there is no next one."""
        process = None
        while True:
            with self._condition:
                while self._is_stopped or not (task := self._find_next_task(is_foreground)):
                    if self._is_stopped or not self._unfinished_tasks:
                        self._release_process(process)
                        return
                    if not self._condition.wait(IDLE_TIMEOUT_SECONDS if process else None):
                        self._release_process(process)
                        process = None
                self._running_tasks.add(task)
            try:
                process = process or self._start_process(is_foreground)
                _request_compilation(process, task)
            except (OSError, ValueError):  # The process has exited, or its input has been closed.
                self._abandon_tasks()
            else:
                self._finish_task(task)

    def _start_process(self, is_foreground: bool) -> subprocess.Popen[bytes]:
        flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        if not is_foreground:
            flags |= getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", WORKER_MODULE, *([] if is_foreground else ["--background"])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            creationflags=flags,
        )
        with self._condition:
            self._processes.add(process)
            if self._is_stopped:
                _close_input(process)
        return process

    def _release_process(self, process: subprocess.Popen[bytes] | None) -> None:
        if process:
            self._processes.discard(process)
            threading.Thread(target=_wait_for_exit, args=(process,), name="precompiler", daemon=True).start()

    def _finish_task(self, task: CompileTask) -> None:
        with self._condition:
            with contextlib.suppress(OSError), self._journal_path.open("a", encoding="utf-8") as journal:
                journal.write(f"{task.overload}\n")
            self._running_tasks.discard(task)
            self._unfinished_tasks.pop(task.overload, None)
            self._condition.notify_all()

    def _abandon_tasks(self) -> None:
        """Leave all remaining kernels to their callers, unless the application is exiting."""
        with self._condition:
            if not self._is_stopped:
                self._unfinished_tasks.clear()
                self._condition.notify_all()


@functools.cache
def get_precompiler() -> Precompiler:
    """Return this process's precompiler, which has no tasks until it is started."""
    return Precompiler()


def _request_compilation(process: subprocess.Popen[bytes], task: CompileTask) -> None:
    assert process.stdin
    assert process.stdout
    process.stdin.write(f"{task.overload}\n".encode())
    if not process.stdout.readline():
        raise BrokenPipeError(f"the compiler process exited during {task.overload}")


def _close_input(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()


def _wait_for_exit(process: subprocess.Popen[bytes]) -> None:
    with process:  # Closes the pipes, which ends the child, and reaps it.
        pass


def _get_journal_path(manifest: KernelManifest) -> Path | None:
    """Return a path in Numba's cache whose name changes with anything that invalidates the cached kernels."""
    cache_directory = find_all_roots.stats.cache_path  # type: ignore[attr-defined]
    if cache_directory is None:
        return None
    modules = {overload.partition(":")[0] for overloads in manifest.values() for overload in overloads}
    paths = [SOURCE_ROOT / f"{module.replace('.', '/')}.py" for module in sorted(modules)]
    paths += [Path(__file__).with_name(name) for name in ("jit.py", "simd.py")]
    processor = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), numba.config.CPU_FEATURES
    modification_times = [path.stat().st_mtime_ns for path in paths if path.exists()]
    key = repr((sys.version, numba.__version__, processor, modification_times))
    return Path(cache_directory) / f"precompiled-{zlib.crc32(key.encode()):08x}.txt"
