"""Decorators that compile functions with Numba."""

import contextlib
import functools
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
CompileHook = Callable[[Callable[..., Any], Sequence[Any]], None]

_compile_function = functools.partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_compile_hook: CompileHook | None = None


def compile_kernel(function: Function) -> Function:
    """Compile a function on its first call, and cache the machine code on disk.

    Args:
        function: A module-level function in Numba's nopython subset. It runs without the GIL.
    """
    # Numba invalidates its cache only when the kernel's own file changes. Cache files are named after
    # the function, so a checksum in the name also invalidates them when a callee's file changes.
    function.__qualname__ += f"_{_compute_dependency_checksum(function.__module__):08x}"
    compiled = _compile_function(function)
    with contextlib.suppress(RuntimeError):  # No cache directory is writable: compile in every process.
        compiled.enable_caching()
    compile_signature = compiled.compile

    def compile_after_hook(argument_types: Any) -> Any:
        if _compile_hook:
            _compile_hook(function, argument_types)
        return compile_signature(argument_types)

    compiled.compile = compile_after_hook
    return cast(Function, compiled)


def set_compile_hook(hook: CompileHook | None) -> None:
    """Install a function that runs before each signature of a kernel is compiled or loaded from the cache.

    Args:
        hook: Called in the calling thread with the Python function and the Numba types of the arguments.
            None removes the hook.
    """
    global _compile_hook
    _compile_hook = hook


def compile_inline(function: Function) -> Function:
    """Compile a function inline into every kernel that calls it.

    Args:
        function: A small function in Numba's nopython subset.
    """
    return cast(Function, _compile_function(function, forceinline=True))


@compile_inline
def to_unsigned(index: Any) -> int:
    """Cast an index to uint32, so that Numba omits its negative-index check, which slows inner loops.

    Args:
        index: An integer from 0 to 2**32 - 1.
    """
    return np.uint32(index)  # type: ignore[return-value]


@functools.cache
def _compute_dependency_checksum(module_name: str) -> int:
    """Return the CRC-32 of the other source files whose code this module's kernels can include."""
    checksum = zlib.crc32(Path(__file__).with_name("simd.py").read_bytes())
    members = vars(sys.modules[module_name]).values()
    dependencies = {member.__module__ for member in members if numba.extending.is_jitted(member)}
    for dependency in sorted(dependencies - {module_name}):
        source = Path(str(sys.modules[dependency].__file__)).read_bytes()
        checksum = zlib.crc32(source, checksum ^ _compute_dependency_checksum(dependency))
    return checksum
