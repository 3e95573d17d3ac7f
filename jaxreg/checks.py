"""Checks of users' arguments, with errors that name the place."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from jax.core import Tracer
from jaxtyping import Bool, Shaped

SCAN_CELLS = 2**20  # a search of an array holds this many flags at a time
FINITE = "values must be finite, so drop or fill it"


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def as_array(name: str, value: Any) -> Shaped[np.ndarray, "..."]:
    """`value` as a NumPy array, without a copy where it is one already."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, Tracer):
        raise TypeError(f"{name} is being traced; use jaxreg.solve under jit, vmap and grad")
    if is_sparse(value):
        raise TypeError(f"{name} is a sparse matrix, but a dense array is needed; pass {name}.toarray()")
    if isinstance(value, dict) or hasattr(type(value), "collect"):
        raise TypeError(f"{name} is a {type(value).__name__}; make it an array or a data frame first")
    if np.ma.isMaskedArray(value):
        refuse(name, np.ma.getdata(value), np.ma.getmaskarray(value), "it is masked; drop or fill it")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def as_numbers(name: str, value: Any) -> Shaped[np.ndarray, "..."]:
    """`value` as an array of real numbers. Boolean, integer, float32 and float64 arrays are not copied."""
    array = as_array(name, value)
    if array.dtype.kind in "biuf" and array.dtype.isnative and array.dtype.itemsize <= 8:
        return array
    if array.dtype.kind in "cmM":
        raise TypeError(f"{name} has dtype {array.dtype}; convert it to real numbers")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError):
        refuse(name, array, ~np.vectorize(_is_number)(array), "encode it as a number")
        raise


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def refuse(name: str, array: np.ndarray, bad: Bool[np.ndarray, "..."], remedy: str, start: int = 0) -> None:
    """Raise at the first entry that is `bad`, if any. `array` begins at row `start` of the argument."""
    if bad.any():
        index = np.unravel_index(np.argmax(bad), bad.shape)
        place = [int(i) + (start if axis == 0 else 0) for axis, i in enumerate(index)]
        words = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), place, strict=False))
        value = repr(array.item(index)).replace("nan", "NaN") if array.dtype.kind == "f" else repr(array.item(index))
        raise ValueError(f"{name}{place} is {value} ({words}); {remedy}" if place else f"{name} is {value}; {remedy}")


def require_finite(name: str, array: Any) -> None:
    """Raise at the first NaN or infinity."""
    if is_sparse(array):
        if (bad := ~np.isfinite(array.data)).any():
            row = int(np.searchsorted(array.indptr, np.argmax(bad), "right")) - 1
            part = array[row : row + 1].toarray()
            refuse(name, part, ~np.isfinite(part), FINITE, row)
    elif array.dtype.kind == "f":
        rows = max(1, SCAN_CELLS // max(1, array[:1].size))
        for start in range(0, len(array), rows):
            part = array[start : start + rows]
            refuse(name, part, ~np.isfinite(part), FINITE, start)


def nonnegative(name: str, value: Any) -> float:
    """`value` as a finite float that is at least 0."""
    if not isinstance(value, float) and hasattr(value, "item") and np.ndim(value) == 0:
        value = value.item()
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be one number, not {type(value).__name__}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} is {value}, but must be finite and at least 0")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def whole(name: str, value: Any, least: int) -> int:
    """`value` as an integer that is at least `least`."""
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}")
    return int(value)
