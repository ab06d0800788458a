"""The child process of `Precompiler`.

It compiles the overload on each line of its input, answers with an empty line, and exits as soon as its
input is closed.
"""

import contextlib
import gc
import os
import queue
import sys
import threading

from numba.core import event

from segmentation.numerics.overloads import parse_overload

# Both yield to the window. Higher values would keep the user waiting on a busy computer.
FOREGROUND_NICENESS = 3
BACKGROUND_NICENESS = 8


class _CacheWriteGuard(event.Listener):  # type: ignore[misc]
    """Tracks whether Numba may be writing its cache, which it does right after compiling a kernel.

    Numba writes the index before the data, so an exit between the two could revive an outdated data file.

    Attributes:
        is_exit_safe: Set while no write can be in progress.
    """

    def __init__(self) -> None:
        self.is_exit_safe = threading.Event()
        self.is_exit_safe.set()

    def on_start(self, _: event.Event) -> None:
        self.is_exit_safe.set()

    def on_end(self, compile_event: event.Event) -> None:
        if compile_event.data["dispatcher"].stats.cache_path:
            self.is_exit_safe.clear()


def serve_requests() -> None:
    """Compile overloads until standard input is closed."""
    if hasattr(os, "nice"):
        os.nice(BACKGROUND_NICENESS if "--background" in sys.argv else FOREGROUND_NICENESS)
    # On Windows, loading some libraries blocks while another thread reads the standard input handle.
    request_stream = os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    reply_descriptor = os.dup(1)
    os.dup2(2, 1)
    guard = _CacheWriteGuard()
    event.register("numba:compile", guard)
    overloads = queue.SimpleQueue[str]()

    def read_requests() -> None:
        for line in request_stream:
            overloads.put(line.strip())
        guard.is_exit_safe.wait()
        os._exit(0)

    threading.Thread(target=read_requests, daemon=True).start()
    # The compiler creates millions of objects that stay alive, which frequent collections would rescan.
    gc.set_threshold(100_000)
    while True:
        overload = overloads.get()
        # An outdated manifest entry is skipped. Its caller compiles the kernel, and reports any real error.
        with contextlib.suppress(Exception):
            kernel, argument_types = parse_overload(overload)
            kernel.compile(argument_types)
        guard.is_exit_safe.set()
        os.write(reply_descriptor, b"\n")


if __name__ == "__main__":
    serve_requests()
