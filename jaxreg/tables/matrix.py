"""A table's rows as a matrix: which rows are whole, which levels they have, and X itself."""

from itertools import accumulate
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxreg.buffers import aligned
from jaxreg.design.workers import share_out
from jaxreg.tables import spelling, values
from jaxreg.tables.encoding import Variable, label
from jaxreg.tables.values import Coded, Place
from jaxreg.text import listed, quoted

MAX_LEVELS = 1_000_000  # of one column
SPARSE_CELLS = 2**20  # a smaller X is solved exactly, and quickly, as a dense one
SPARSE_SHARE = 1 / 3  # of the cells that are stored, below which a sparse X is the quicker
TILE_CELLS, LEAST_ROWS = 2**17, 1024  # at a time, on the way from columns to rows

Cells = np.ndarray | Coded


def row(number: int) -> str:
    return f"row {number:,}"


def cells_of(name: str, column: Any) -> Cells:
    return values.coded(column) if values.has_levels(name, column) else values.numbers(name, column)


def gaps(cells: dict[str, Cells], place: Place = row) -> dict[str, Bool[np.ndarray, " m"]]:
    """Where values are missing, for each column that has some. An infinite one is an error."""

    def find(name: str) -> np.ndarray | None:
        each = cells[name]
        if isinstance(each, Coded):
            return each.codes < 0 if each.codes.min(initial=0) < 0 else None
        if each.dtype.kind != "f" or np.isfinite(np.einsum("m->", each)):
            return None
        if (infinite := np.isinf(each)).any():
            raise values.infinite(name, place(int(np.argmax(infinite))))
        return np.isnan(each)

    with np.errstate(all="ignore"):
        return {name: found for name in cells if (found := find(name)) is not None and found.any()}


def levels_seen(name: str, cells: Coded, rows: Any) -> list:
    """Those that occur in these rows, in the dictionary's order."""
    used = np.flatnonzero(np.bincount(cells.codes[rows], minlength=1))
    require_few(name, len(used))
    return cells.levels.take(used).to_pylist()


def require_few(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise ValueError(f"column {quoted(name)} has over {MAX_LEVELS:,} levels, which is the limit; leave it out")


def variables(levels: dict[str, list | None], declared: set[str], intercept: bool) -> tuple[Variable, ...]:
    found, skipped = [], int(intercept)
    for name, seen in levels.items():
        if seen is None:
            found.append(Variable(name))
            continue
        if name not in declared:
            spelling.require_no_numbers(name, seen)
        seen = [each if isinstance(each, str | int | float) else str(each) for each in seen]
        found.append(Variable(name, tuple(seen if name in declared else sorted(seen)), skipped))
        skipped = 1
    return tuple(found)


def recoded(variable: Variable, cells: Coded) -> np.ndarray:
    """The variable's own codes: -1 for a missing value, and -2 for a level that it does not have."""
    known = {label(level): i for i, level in enumerate(variable.levels or ())}
    return np.array([known.get(label(each), -2) for each in cells.levels.to_pylist()] + [-1], np.int32)[cells.codes]


def require_seen(variable: Variable, cells: Coded, codes: np.ndarray, place: Place) -> None:
    if codes.min(initial=0) == -2:
        first = int(np.argmin(codes))
        level, known = cells.levels[int(cells.codes[first])].as_py(), list(map(label, (variable.levels or ())[:1000]))
        raise ValueError(
            f"column {quoted(variable.name)} has the level {quoted(label(level))} in {place(first)}, which the model "
            f"has not seen; it knows {listed(known)}"
        )


def is_thin(variables: tuple[Variable, ...], rows: int) -> bool:
    width = sum(each.width for each in variables)
    return rows * width > SPARSE_CELLS and len(variables) < SPARSE_SHARE * width


def assemble(variables: tuple[Variable, ...], columns: list[np.ndarray], rows: int, sparse: bool) -> Any:
    """From numbers and codes. A negative code sets no indicator."""
    starts = [0, *accumulate(each.width for each in variables)]
    if sparse:
        return _sparse(variables, columns, starts, rows)
    narrow = all(
        each.levels is None and column.dtype == np.float32 for each, column in zip(variables, columns, strict=True)
    )
    X = aligned((rows, starts[-1]), np.float32 if narrow else np.float64, np.empty)
    size = max(LEAST_ROWS, TILE_CELLS // max(1, starts[-1]))

    def fill(share: range) -> None:
        tile = np.empty((starts[-1], min(size, rows) + 8), X.dtype)  # the margin keeps its rows apart in the cache
        for part in (slice(i * size, min(rows, (i + 1) * size)) for i in share):
            block = tile[:, : part.stop - part.start]
            for variable, column, start in zip(variables, columns, starts, strict=False):
                if variable.levels is None:
                    block[start] = column[part]
                else:
                    levels = np.arange(variable.skipped, len(variable.levels), dtype=np.int32)
                    block[start : start + variable.width] = column[part] == levels[:, None]
            X[part] = block.T

    share_out(fill, max(1, -(-rows // size)))
    return X


def _sparse(variables: tuple[Variable, ...], columns: list[np.ndarray], starts: list[int], rows: int) -> Any:
    from scipy.sparse import csr_array

    index = np.int32 if max(rows * len(variables), starts[-1]) < 2**31 else np.int64
    data, places = np.empty((len(variables), rows)), np.empty((len(variables), rows), index)
    for j, (variable, column) in enumerate(zip(variables, columns, strict=True)):
        if variable.levels is None:
            data[j], places[j] = column, starts[j]
        else:
            data[j], places[j] = column >= variable.skipped, np.maximum(column + (starts[j] - variable.skipped), 0)
    X = csr_array(
        (data.T.ravel(), places.T.ravel(), len(variables) * np.arange(rows + 1, dtype=index)), (rows, starts[-1])
    )
    X.eliminate_zeros()
    return X
