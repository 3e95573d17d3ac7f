"""An Arrow column as numbers, or as codes for its levels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute
from jaxtyping import Bool, Int, Shaped

from jaxreg.text import quoted

pc: Any = pyarrow.compute  # its functions are made at run time

Place = Callable[[int], str]  # where a user would look for a row


class Coded(NamedTuple):
    levels: Any  # an Arrow array, some of which may not occur
    codes: Int[np.ndarray, " m"]  # -1 where the value is missing
    declared: bool  # whether the levels are in an order that someone chose


def is_text(kind: Any) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_number(kind: Any) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_null
    return any(test(kind) for test in tests)


def has_levels(name: str, column: Any) -> bool:
    if is_number(column.type):
        return False
    if not is_text(column.type) and not pa.types.is_dictionary(column.type):
        raise TypeError(f"column {quoted(name)} holds {column.type}; convert it to numbers or text, or leave it out")
    return True


def numbers(name: str, column: Any) -> Shaped[np.ndarray, " m"]:
    """NaN where a value is missing."""
    if not is_number(column.type):
        raise TypeError(f"column {quoted(name)} holds {column.type}, but must hold numbers")
    if column.null_count or not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.chunk(0) if column.num_chunks == 1 else column)


def infinite(name: str, where: str) -> ValueError:
    return ValueError(f"column {quoted(name)} is infinite in {where}; correct it, or leave it empty")


def flags(column: Any) -> Bool[np.ndarray, " m"]:
    return np.asarray(column.fill_null(False), bool)


def coded(column: Any) -> Coded:
    declared = pa.types.is_dictionary(column.type) and column.type.ordered
    if not pa.types.is_dictionary(column.type):
        column = (
            column.cast(pa.large_string())
            if pa.types.is_string_view(column.type) or column.type == pa.null()
            else column
        )
        column = column.dictionary_encode()
    kind = pa.large_string() if is_text(column.type.value_type) else column.type.value_type
    whole = column.cast(pa.dictionary(pa.int32(), kind, declared)).unify_dictionaries().combine_chunks()
    codes, absent = np.asarray(whole.indices.fill_null(-1)), flags(pc.is_null(whole.dictionary, nan_is_null=True))
    return Coded(whole.dictionary, np.where(absent[codes], -1, codes) if absent.any() else codes, declared)


def labels(name: str, column: Any) -> tuple[Shaped[np.ndarray, " m"], Bool[np.ndarray, " m"]]:
    """Values of any kind, and where they are missing. Those places hold something harmless."""
    if has_levels(name, column):
        levels, codes, _ = coded(column)
        known = [each for each in levels.to_pylist() if each is not None] or [0]
        found = np.array([known[0] if each is None else each for each in levels.to_pylist()] or known)[codes]
        return found, codes < 0
    if pa.types.is_boolean(column.type):
        return flags(column), flags(column.is_null())
    if pa.types.is_integer(column.type):
        return np.asarray(column.fill_null(0)), flags(column.is_null())
    found = numbers(name, column)
    return found, np.isnan(found)
