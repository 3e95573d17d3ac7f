"""The examples in a file, with the user's choices of columns or else our own, ready for `fit`."""

import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from jaxreg.tables import cells, choice, layout, values
from jaxreg.tables.choice import Kind
from jaxreg.tables.files import File
from jaxreg.tables.values import pc
from jaxreg.text import listed, quoted

HEAD_CELLS = 2**23  # of a streamed file, by which its columns are judged


class Roles(NamedTuple):
    target: str
    weights: str | None = None
    offset: str | None = None
    cluster: str | None = None
    features: Sequence[str] | None = None
    categorical: Sequence[str] = ()

    def found(self, file: File) -> "Roles":
        single = [each and file.find(each) for each in self[:4]]
        features = self.features and list(dict.fromkeys(map(file.find, self.features)))
        if twice := [quoted(each) for each in single[:2] if each and [*single[:3], *(features or ())].count(each) > 1]:
            raise ValueError(f"column {twice[0]} cannot have two roles")
        return Roles._make((*single, features, list(map(file.find, self.categorical))))


class Examples(NamedTuple):
    tables: Callable[[], Iterator[Any]]  # the features, the target, the weights and the offset
    cluster: Any
    classes: int | None  # of the target, or None if it is a measurement
    notes: list[str]


def read(file: File, roles: Roles, stream: bool) -> Examples:
    source, head = file.tables(), []
    for table in source:
        head.append(table)
        if stream and sum(map(len, head)) * len(file.names) > HEAD_CELLS:
            break
    whole = pa.concat_tables(head, promote_options="permissive")
    if not len(whole):
        raise ValueError("there are no rows below the header")
    kinds, columns, notes = _columns(file, whole, roles)
    cluster = roles.cluster and cells.categories(whole[roles.cluster], file.decimal)
    if cluster and cluster.null_count:
        where = file.place(pc.index(cluster.is_null(), True).as_py())
        raise ValueError(f"column {quoted(roles.cluster or '')} has no value in {where}")
    first, distinct = pa.table(columns), set()

    def counted(table: Any) -> Any:
        column = table[roles.target]
        if kinds[roles.target] is Kind.LEVELS:
            distinct.update(pc.unique(column.cast(column.type.value_type)).drop_null().to_pylist())
        elif len(distinct) <= 2:
            found, absent = values.labels(roles.target, column)
            distinct.update(_some(found[~absent]))
        return table

    tables = (
        _spooled(map(counted, chain([first], _rest(file, source, kinds, roles, first))))
        if stream
        else partial(iter, [counted(first)])
    )
    measured = kinds[roles.target] is Kind.NUMBER and (len(distinct) != 2 or any(each % 1 for each in distinct))
    return Examples(tables, cluster and values.coded(cluster).codes, None if measured else len(distinct), notes)


def _some(numbers: np.ndarray) -> list[float]:
    """The distinct values, or three of them."""
    ends = [numbers.min(), numbers.max()] if len(numbers) else []
    return list(map(float, [*ends, *numbers[~np.isin(numbers, ends)][:1]]))


def _columns(file: File, table: Any, roles: Roles) -> tuple[dict[str, Kind], dict[str, Any], list[str]]:
    special = [each for each in roles[:3] if each]
    features = roles.features or [name for name in file.names if name not in (*special, roles.cluster)]
    kinds, columns, left_out = {}, {}, []
    for name in dict.fromkeys([*features, *special]):
        wanted = bool(roles.features) or name in special
        if name in roles.categorical:
            kind, column = Kind.LEVELS, cells.categories(table[name], file.decimal)
        else:
            first, unnamed = name == file.names[0] and len(features) > 1, file.header and name == layout.position(0)
            kind, column = choice.judge(name, table[name], file.decimal, wanted, first, unnamed)
            if name in roles[1:3] and kind is Kind.LEVELS:
                kind, column = Kind.NUMBER, None
            if kind is Kind.LEVELS:
                cells.require_one_spelling(name, column, file.place)
        if kind in (Kind.NUMBER, Kind.LEVELS):
            kinds[name], columns[name] = kind, file.typed(name, table[name], kind) if column is None else column
            cells.require_finite(name, columns[name], file.place)
        elif wanted:
            raise ValueError(f"column {quoted(name)} holds {kind}; convert it, or name it in --categorical")
        else:
            left_out.append(f"{name} ({kind})")
    notes = [f"Left out {listed(left_out)}; name any in --features to use it."] if left_out else []
    return kinds, columns, notes


def _rest(file: File, source: Iterator[Any], kinds: dict[str, Kind], roles: Roles, head: Any) -> Iterator[Any]:
    first = len(head)
    for table in source:
        columns = {}
        for name, kind in kinds.items():
            numbered = name in roles.categorical and not values.is_text(head[name].type.value_type)
            column = file.typed(name, table[name], Kind.NUMBER if numbered else kind, first)
            columns[name] = cells.categories(column, None) if numbered else column
            cells.require_finite(name, column, lambda row, first=first: file.place(first + row))
            if kind is Kind.LEVELS and name not in roles.categorical:
                cells.require_one_spelling(name, column, lambda row, first=first: file.place(first + row))
        yield pa.table(columns)
        first += len(table)


def _spooled(tables: Iterator[Any]) -> Callable[[], Iterator[Any]]:
    """Text is parsed once, into a file that has no name and goes with the process."""
    file, starts = tempfile.TemporaryFile(), [0]  # noqa: SIM115
    for table in tables:
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        starts.append(file.tell())

    def again() -> Iterator[Any]:
        for start in starts[:-1]:
            file.seek(start)
            yield pa.ipc.open_stream(file).read_all()

    weakref.finalize(again, file.close)
    return again
