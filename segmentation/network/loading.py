"""Loads each part of the network once per process."""

import threading
from collections.abc import Callable
from typing import TypeVar, cast

from segmentation.network.model_file import find_verified_model
from segmentation.network.weights import Weights, WeightsFile

Component = TypeVar("Component")

_mutex = threading.RLock()
_components: dict[object, object] = {}


def load_component(factory: Callable[[Weights], Component]) -> Component:
    """Return the shared result of `factory(weights)`. The first call builds it; concurrent calls wait.

    Args:
        factory: A class such as `ImageEncoder` or `MaskDecoder`. Its instances must be thread-safe.

    Raises:
        ModelUnavailableError: The model is not installed or is damaged.
    """
    with _mutex:
        path = find_verified_model()
        if factory not in _components:
            _components[factory] = factory(WeightsFile(path))
        return cast(Component, _components[factory])
