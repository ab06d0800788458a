"""Array type aliases. Kernels take 32-bit `FloatArray` and `IntArray`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

UInt8Array = NDArray[np.uint8]
FloatArray = NDArray[np.floating[Any]]
Float64Array = NDArray[np.float64]
ComplexArray = NDArray[np.complexfloating[Any, Any]]
IntArray = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
