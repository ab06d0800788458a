"""Loading a backend by name, so that its dependencies are imported only when it is used."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from segmentation.base.errors import InputError


def check_backend_name(name: str, registry: Mapping[str, str]) -> None:
    """Raise `InputError` if `name` is not registered.

    Args:
        name: The value of a `backend` parameter.
        registry: The `"module:Class"` path of each backend, by name.
    """
    if not (isinstance(name, str) and name in registry):
        raise InputError(f"backend must be {' or '.join(map(repr, registry))}, got {name!r}")


def load_backend(name: str, registry: Mapping[str, str]) -> Any:
    """Import a backend class and return a new instance of it.

    Args:
        name: A key of `registry`.
        registry: The `"module:Class"` path of each backend, by name.

    Raises:
        InputError: If `name` is not registered.
    """
    check_backend_name(name, registry)
    return pkgutil.resolve_name(registry[name])()
