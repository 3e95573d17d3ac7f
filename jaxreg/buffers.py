"""NumPy arrays that XLA on a CPU reads in place. It copies any other, and slowly."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

ALIGNMENT = 64  # bytes


def aligned(shape: tuple[int, ...], dtype: Any, allocate: Callable = np.zeros) -> np.ndarray:
    buffer = allocate(prod(shape) * np.dtype(dtype).itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, buffer, -address(buffer) % ALIGNMENT)


def aligned_copy(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    copy = aligned(array.shape, dtype or array.dtype, np.empty)
    copy[...] = array
    return copy


def address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]
