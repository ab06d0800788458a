"""A worker process for clustering, which can be killed at any time.

scikit-learn's methods cannot be cancelled, and importing it or compiling a kernel would block the GUI.
`multiprocessing` re-runs the caller's main script, and process pools have no channel for progress or for
cancelling a running task.
"""

import contextlib
import os
import pickle
import pkgutil
import queue
import subprocess
import sys
import threading
import time
import traceback
from typing import IO, Any, Literal

import numpy as np

from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError, InputError
from segmentation.points.methods import DEFAULT_METHOD_NAME

# How long a cancelled call may run before its process is killed. A restart takes a second or two.
CANCEL_TIMEOUT_SECONDS = 0.5
POLL_INTERVAL_SECONDS = 0.02
CANCEL_REQUEST = "cancel"

Reply = tuple[Literal["progress", "result", "error", "exited"], Any]
"""A reply type and its payload."""


class WorkerProcess:
    """A child process that starts on first use. Calls from several threads are serialized."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._replies = queue.SimpleQueue[Reply]()
        self._is_ready = False

    def call_function(self, function_path: str, *args: Any, monitor: Monitor, **kwargs: Any) -> Any:
        """Call a function in the child process, and return its result.

        Args:
            function_path: "module:function". The function must accept a `monitor` keyword.
            *args: Picklable positional arguments.
            monitor: Receives the function's progress, and can cancel it.
            **kwargs: Picklable keyword arguments.

        Raises:
            CancelledError: If `monitor` was cancelled.
            InputError: If the function raised it, or the process exited.
            MemoryError: If the function raised it.
            RuntimeError: For any other exception, with its traceback as the message.
        """
        while not self._mutex.acquire(timeout=POLL_INTERVAL_SECONDS):
            monitor.report_progress(0)
        try:
            if self._process is None or self._process.poll() is not None:
                self._start_process()
            if not self._is_ready:
                self._wait_for_result(monitor)
                self._is_ready = True
            monitor.report_progress(0)
            self._send_request((function_path, args, kwargs))
            try:
                return self._wait_for_result(monitor)
            except CancelledError:
                self._cancel_call()
                raise
        finally:
            self._mutex.release()

    def kill_process(self) -> None:
        """Kill the child process, if any, and wait for it to exit. The next call starts a new one."""
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            assert process.stdin
            with contextlib.suppress(OSError):
                process.stdin.close()

    def _start_process(self) -> None:
        self.kill_process()
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            start_new_session=True,  # Ctrl+C in a terminal reaches only the parent, which kills the child.
        )
        self._replies = queue.SimpleQueue()
        self._is_ready = False
        threading.Thread(target=_read_replies, args=(process.stdout, self._replies), daemon=True).start()

    def _send_request(self, request: object) -> None:
        assert self._process
        assert self._process.stdin
        with contextlib.suppress(OSError):  # `_read_replies` reports a process that has exited.
            _write_message(self._process.stdin, request)

    def _wait_for_result(self, monitor: Monitor) -> Any:
        progress = 0.0
        while True:
            monitor.report_progress(progress)
            with contextlib.suppress(queue.Empty):
                reply_type, payload = self._replies.get(timeout=POLL_INTERVAL_SECONDS)
                if reply_type == "result":
                    return payload
                if reply_type == "error":
                    raise payload
                if reply_type == "exited":
                    self.kill_process()
                    raise InputError("The clustering process exited unexpectedly, probably out of memory.")
                progress = payload

    def _cancel_call(self) -> None:
        """Request cancellation, and kill the process unless the call ends within the timeout."""
        self._send_request(CANCEL_REQUEST)
        deadline = time.monotonic() + CANCEL_TIMEOUT_SECONDS
        with contextlib.suppress(queue.Empty):
            while True:
                reply_type, _ = self._replies.get(timeout=max(deadline - time.monotonic(), 0))
                if reply_type == "exited":
                    break
                if reply_type != "progress":
                    return
        self.kill_process()


def _write_message(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _read_replies(stream: IO[bytes], replies: "queue.SimpleQueue[Reply]") -> None:
    with stream, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(stream))
    replies.put(("exited", None))


def _read_requests(requests: "queue.SimpleQueue[Any]") -> None:
    """Queue requests from standard input. When the parent closes it, exit even during a call."""
    cancel_event = threading.Event()
    try:
        while True:
            if (request := pickle.load(sys.stdin.buffer)) == CANCEL_REQUEST:
                cancel_event.set()
            else:
                cancel_event = threading.Event()
                requests.put((*request, cancel_event))
    finally:
        os._exit(0)


def _preload_libraries() -> None:
    """Load the libraries and the shared kernels, so that the first method's timing excludes them."""
    from segmentation.points.fitting import cluster

    cluster(np.random.default_rng(0).random((60, 2)), DEFAULT_METHOD_NAME)


def _serve_requests() -> None:
    reply_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Output printed by a library must not corrupt the replies.
    # This precedes `_read_requests`: on Windows, a pending read of standard input can block DLL loading.
    _preload_libraries()
    requests = queue.SimpleQueue[Any]()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    reply: Reply = "result", None  # The first reply signals that the process is ready.
    last_progress = 0.0

    def send_progress(progress: float) -> None:
        nonlocal last_progress
        if abs(progress - last_progress) > 0.01:
            last_progress = progress
            _write_message(reply_stream, ("progress", progress))

    while True:
        _write_message(reply_stream, reply)
        function_path, args, kwargs, cancel_event = requests.get()
        try:
            function = pkgutil.resolve_name(function_path)
            reply = "result", function(*args, monitor=Monitor(send_progress, cancel_event), **kwargs)
        except (InputError, CancelledError) as error:
            reply = "error", error
        except MemoryError:
            reply = "error", MemoryError()
        except Exception:
            reply = "error", RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        _serve_requests()
    os._exit(0)
