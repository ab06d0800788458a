"""A text form of a kernel with one signature, such as "package.module:kernel(float32[2, C], int64)".

An array is `dtype[ndim, layout]`, followed by `readonly` if it is. Tuples are in parentheses, after their
class if they are named. Numba's own signature strings cannot express named tuples.
"""

import ast
import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from numba import types


def format_overload(function: Callable[..., Any], argument_types: Sequence[Any]) -> str:
    """Return the text form.

    Args:
        function: The Python function of a kernel.
        argument_types: The Numba type of each argument.
    """
    return f"{function.__module__}:{function.__name__}({', '.join(map(_format_type, argument_types))})"


def parse_overload(overload: str) -> tuple[Any, tuple[Any, ...]]:
    """Import a kernel, and return it with its argument types.

    Args:
        overload: A result of `format_overload`. Its named tuples must be attributes of the kernel's module.
    """
    module_name, _, call_text = overload.partition(":")
    module = importlib.import_module(module_name)
    call = ast.parse(call_text, mode="eval").body
    assert isinstance(call, ast.Call)
    return getattr(module, ast.unparse(call.func)), tuple(_parse_type(node, module) for node in call.args)


def _format_type(numba_type: Any) -> str:
    if isinstance(numba_type, types.Array):
        suffix = "" if numba_type.mutable else ", readonly"
        return f"{_format_type(numba_type.dtype)}[{numba_type.ndim}, {numba_type.layout}{suffix}]"
    if isinstance(numba_type, types.BaseTuple):
        class_name = (
            numba_type.instance_class.__name__ if isinstance(numba_type, types.BaseNamedTuple) else ""
        )
        return f"{class_name}({', '.join(map(_format_type, numba_type))}{',' * (len(numba_type) == 1)})"
    return "boolean" if numba_type == types.boolean else str(numba_type)


def _parse_type(node: ast.expr, module: ModuleType) -> Any:
    match node:
        case ast.Name(name):
            return getattr(types, name)
        case ast.Subscript(dtype, ast.Tuple([ast.Constant(ndim), ast.Name(layout), *flags])):
            return types.Array(_parse_type(dtype, module), ndim, layout, readonly=bool(flags))
        case ast.Tuple(items):
            return types.BaseTuple.from_types([_parse_type(item, module) for item in items])
        case ast.Call(ast.Name(class_name), items):
            item_types = [_parse_type(item, module) for item in items]
            return types.BaseTuple.from_types(item_types, getattr(module, class_name))
    raise ValueError(f"unsupported type in a kernel signature: {ast.unparse(node)}")
