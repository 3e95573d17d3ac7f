"""A table as the arguments of a fit, and as those of a prediction."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxreg import checks
from jaxreg.tables import frames, matrix, values
from jaxreg.tables.encoding import Encoding, Variable
from jaxreg.tables.matrix import Cells
from jaxreg.tables.origin import Origin, pooled
from jaxreg.tables.values import Coded, Place
from jaxreg.text import listed, quoted

ROLES = ("y", "weights", "offset")


class _Rows(NamedTuple):
    cells: dict[str, Cells]
    others: list  # y, weights and offset
    missing: Counter
    whole: Bool[np.ndarray, " m"] | None  # None if all are

    @classmethod
    def of(cls, frame: Any, given: tuple, place: Place) -> "_Rows":
        named = [each for each in given if isinstance(each, str)]
        frames.require_distinct(named, "of y, weights and offset")
        columns, rows = frames.columns_of(frame, list(dict.fromkeys([*frames.names_of(frame), *named]))), len(frame)
        cells = {
            name: matrix.cells_of(name, each)
            for name, each in columns.items()
            if name not in named and not name.startswith(frames.INDEX)
        }
        gaps, others = matrix.gaps(cells, place), []
        for role, each in zip(ROLES, given, strict=True):
            name, absent = each if isinstance(each, str) else role, None
            if isinstance(each, str) or (np.ndim(each) == 1 and len(each) == rows and not _is_bare(each)):
                frames.require_aligned(role, each, frame)
                column = columns[each] if isinstance(each, str) else frames.column(role, each)
                twin = str(getattr(each, "name", None))
                if role == "y" and twin in cells and columns[twin].equals(column):
                    raise ValueError(f"X has y as its column {quoted(twin)}; drop it, or pass y={quoted(twin)}")
                each, absent = values.labels(name, column)
                if each.dtype.kind == "f":
                    matrix.gaps({name: each}, place)
            elif each is not None and (each := checks.as_array(role, each)).shape[:1] != (rows,):
                raise ValueError(f"{role} has shape {each.shape}, but X has {rows} rows")
            gaps |= {name: absent} if absent is not None and absent.any() else {}
            others.append(each)
        whole = ~np.logical_or.reduce(list(gaps.values())) if gaps else None
        return cls(cells, others, Counter({name: int(each.sum()) for name, each in gaps.items()}), whole)

    @property
    def counted(self) -> Any:
        """The rows that are whole and have weight."""
        weights, whole = self.others[1], self.whole
        if weights is None:
            return slice(None) if whole is None else whole
        return (checks.as_numbers("weights", weights).ravel() != 0) & (True if whole is None else whole)

    def encoded(self, encoding: Encoding, sparse: bool) -> tuple:
        kept = slice(None) if self.whole is None else self.whole
        columns = [
            (matrix.recoded(each, cells) if isinstance(cells := self.cells[each.name], Coded) else cells)[kept]
            for each in encoding.variables
        ]
        others = [None if each is None else each[kept] for each in self.others]
        for variable, codes in zip(encoding.variables, columns, strict=True):
            if variable.levels is not None and np.any(
                (codes == -2) & (True if others[1] is None else others[1].ravel() != 0)
            ):
                raise ValueError(f"column {quoted(variable.name)} gained a level between passes")
        return matrix.assemble(encoding.variables, columns, len(others[0]), sparse), *others  # pyright: ignore


def _is_bare(value: Any) -> bool:
    return isinstance(value, list | tuple) or type(value).__module__.startswith(("numpy", "jax"))


class _Census:
    """The levels and the missing values of the tables that it has been shown."""

    def __init__(self) -> None:
        self.levels: dict[str, dict | None] = {}
        self.declared: set[str] = set()
        self.missing, self.rows, self.left_out = Counter(), 0, 0

    def add(self, rows: _Rows) -> None:
        kinds = {name: {} if isinstance(each, Coded) else None for name, each in rows.cells.items()}
        self.levels = self.levels or kinds
        if unlike := [
            quoted(name)
            for name in {*kinds, *self.levels}
            if type(kinds.get(name, 0)) is not type(self.levels.get(name, 0))
        ]:
            raise ValueError(f"column {listed(unlike)} is absent from some parts of the table, or of another type")
        counted = rows.counted
        for name, each in rows.cells.items():
            if isinstance(each, Coded) and (seen := self.levels[name]) is not None:
                if each.declared and not seen:  # a part may lack some levels, but knows their order
                    seen |= dict.fromkeys(each.levels.to_pylist(), False)
                    self.declared.add(name)
                known = len(seen)
                seen |= dict.fromkeys(matrix.levels_seen(name, each, counted), True)
                if name in self.declared and len(seen) > known:  # the first part's order did not cover them all
                    self.levels[name] = dict(sorted(seen.items(), key=lambda item: (item[0] is None, item[0])))
                matrix.require_few(name, len(seen))
        self.missing += rows.missing
        self.rows += len(rows.others[0])
        self.left_out += 0 if rows.whole is None else int(np.count_nonzero(~rows.whole))

    def origin(self, given: tuple, intercept: bool, distributed: bool, whole: Any = None) -> tuple[Origin, Encoding]:
        if self.left_out == self.rows > 0:
            raise ValueError(f"every row has a missing value; most are in {quoted(self.missing.most_common(1)[0][0])}")
        levels = {name: seen and [each for each in seen if seen[each]] for name, seen in self.levels.items()}
        target, _, offset = (each if isinstance(each, str) else None for each in given)
        encoding = Encoding(matrix.variables(levels, self.declared, intercept), target, offset)  # pyright: ignore
        origin = Origin(encoding, dict(self.missing), self.left_out, whole)
        origin = pooled(origin) if distributed else origin
        assert origin.encoding
        frames.require_distinct(["Intercept", *origin.encoding.terms], "terms")
        return origin, origin.encoding


def read(frame: Any, given: tuple, intercept: bool, distributed: bool = False) -> tuple[tuple, Origin]:
    """X, y, weights and offset. Each of the last three is `given` as a column's name, as values, or as None."""
    rows, census = _Rows.of(frame, given, matrix.row), _Census()
    census.add(rows)
    origin, encoding = census.origin(given, intercept, distributed, rows.whole)
    return rows.encoded(
        encoding, matrix.is_thin(encoding.variables, matrix.SPARSE_CELLS if distributed else census.rows)
    ), origin


@dataclass(frozen=True)
class Tables:
    """A table that is read in parts, again and again. `fit` takes it in place of X and y."""

    start: Callable[[], Iterable[Any]]
    given: tuple[str, str | None, str | None]

    def as_batches(self, intercept: bool, distributed: bool) -> tuple[Callable[[], Iterator[tuple]], Origin]:
        """A pass finds the levels, and then each gives batches."""
        census = _Census()
        for rows in self._rows():
            census.add(rows)
        origin, encoding = census.origin(self.given, intercept, distributed)
        sparse = matrix.is_thin(encoding.variables, matrix.SPARSE_CELLS)
        return lambda: (rows.encoded(encoding, sparse) for rows in self._rows()), origin

    def _rows(self) -> Iterator[_Rows]:
        first = 0
        for table in self.start():
            yield _Rows.of(table, self.given, lambda i, first=first: matrix.row(first + i))
            first += len(table)


def parquet(
    path: str | PathLike,
    target: str,
    *,
    features: Sequence[str] | None = None,
    weights: str | None = None,
    offset: str | None = None,
) -> Tables:
    """A file or a folder, of any size, for `fit` or `fit_path` to take in place of X and y.

    The arguments name columns. They are treated as a data frame's are, and by default all the others are features.
    """
    from jaxreg.tables import parquet as parquet_files

    given = target, weights, offset
    if isinstance(features, str):
        raise TypeError("features must be a list of names")
    wanted = None if features is None else list(dict.fromkeys([*features, *filter(None, given)]))
    frames.columns_of(next(parquet_files.tables(Path(path))), wanted or list(filter(None, given)))
    return Tables(partial(parquet_files.tables, Path(path), wanted), given)


def for_prediction(
    frame: Any, encoding: Encoding, offset: Any, place: Place | None = matrix.row
) -> tuple[Any, Any, Any]:
    """X, the offset, and the rows that lack a value. Without a `place` to name, an unseen level counts as missing."""
    variables = (*encoding.variables, *([Variable(offset)] if isinstance(offset, str) else []))
    columns, absent, found = frames.columns_of(frame, [each.name for each in variables]), np.zeros(len(frame), bool), []
    for variable in variables:
        if variable.levels is None:
            each = values.numbers(variable.name, columns[variable.name])
            for gap in matrix.gaps({variable.name: each}, place or matrix.row).values():
                each, absent = np.where(gap, 0, each), absent | gap
        else:
            each = matrix.recoded(variable, cells := values.coded(columns[variable.name]))
            if place:
                matrix.require_seen(variable, cells, each, place)
            absent |= each < 0
        found.append(each)
    frames.require_aligned("offset", offset, frame)
    offset = found.pop() if isinstance(offset, str) else offset
    sparse = matrix.is_thin(encoding.variables, len(frame))
    return matrix.assemble(encoding.variables, found, len(frame), sparse), offset, absent
