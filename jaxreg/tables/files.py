"""A file of any format, as tables whose columns are numbers or levels."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from jaxreg.tables import cells, delimited, frames, libsvm, parquet, sheets, values
from jaxreg.tables.choice import Kind
from jaxreg.tables.sheets import Options
from jaxreg.tables.values import Place
from jaxreg.text import listed, quoted

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".parquet", ".pq", ".npz", *WORKBOOKS)
PACKED = 6  # about the bytes in memory for each of a compressed file


class File(NamedTuple):
    names: list[str]
    tables: Callable[[], Iterator[Any]]  # at least one, which may be empty
    place: Place = lambda row: f"row {row + 1:,}"
    decimal: str | None = None
    header: bool = True
    notes: Sequence[str] = ()

    def find(self, name: str, by_place: bool = True) -> str:
        """A column by its name, in any case, or by its place: a number from 1, "first" or "last"."""
        alike = [each for each in self.names if each.casefold() == name.strip().casefold()]
        if name in self.names or len(alike) == 1:
            return name if name in self.names else alike[0]
        if by_place and name in ("first", "last"):
            return self.names[-(name == "last")]
        if by_place and name.isdecimal() and 1 <= int(name) <= len(self.names):
            return self.names[int(name) - 1]
        lack = "" if self.header else " (no header was found, so they are named by position; see --header)"
        raise ValueError(f"there is no column {quoted(name)}; the columns are {listed(self.names)}{lack}")

    def typed(self, name: str, column: Any, kind: Kind, first: int = 0) -> Any:
        """The column of a table that starts at row `first`."""
        if not values.is_text(column.type):
            return column
        column = column.cast(pa.large_string())
        if kind is Kind.LEVELS:
            return cells.levels(column)
        return cells.numbers(name, column, self.decimal, lambda row: self.place(first + row))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever is wrong with a file is one line, which names it."""
    try:
        yield
    except (ValueError, TypeError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise ValueError(f"{path}: {error}") from None


def memory_needed(path: Path) -> int:
    """Roughly, to hold the file's cells and X at once."""
    size = sum(each.stat().st_size for each in parquet.files(path))
    return 6 * size * (PACKED if path.is_dir() or path.suffix.lower() in (".gz", ".parquet", ".pq") else 1)


def is_libsvm(path: Path, options: Options) -> bool:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise ValueError("it is read more than once, so it must be a file, not a pipe")
    return not path.is_dir() and path.suffix.lower() not in TABLES and libsvm.recognises(path, options.encoding)


def read(path: Path, options: Options) -> File:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".parquet", ".pq"):
        return File(frames.names_of(next(parquet.tables(path))), partial(parquet.tables, path))
    if suffix == ".npz":
        table = _npz(path)
        return File(frames.names_of(table), lambda: iter([table]))
    sheet, others = sheets.workbook(path, options) if suffix in WORKBOOKS else (delimited.read(path, options), [])
    notes = []
    if skipped := sheet.layout.skipped:
        notes.append(f"Skipped {sheet.unit} {listed(list(map(str, skipped)))}, above the table.")
    if sheet.layout.guessed:
        found = (
            f"Took {sheet.unit} {sheet.after} for the header; --no-header"
            if sheet.layout.header
            else "Found no header; --header"
        )
        notes.append(f"{found} says otherwise.")
    if len(others) > 1 and options.sheet is None:
        notes.append(f"Read the sheet {quoted(others[0])}; --sheet picks another.")
    # Separators at the ends of the rows, or a margin, make columns that have neither a name nor values.
    names = [
        name
        for j, name in enumerate(sheet.names)
        if name != f"column{j + 1}" or any(row[j : j + 1] > [""] for _, row in sheet.head)
    ]
    return File(names, sheet.tables, sheet.place, sheet.decimal, sheet.layout.header, notes)


def _npz(path: Path) -> Any:
    """A vector is a column. A matrix is several, named as those of a bare array if it is called X."""
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is not an npz archive")
        file.seek(0)
        arrays = dict(np.load(file))
    if len({np.shape(each)[:1] for each in arrays.values()}) != 1 or any(
        np.ndim(each) not in (1, 2) for each in arrays.values()
    ):
        shapes = listed([f"{name} {np.shape(each)}" for name, each in arrays.items()])
        raise ValueError(f"its arrays must be vectors or matrices with the same rows, but are {shapes or 'none'}")
    names = [
        [name]
        if each.ndim == 1 or (each.shape[1] == 1 and name != "X")
        else [f"{'x' if name == 'X' else name}{j}" for j in range(each.shape[1])]
        for name, each in arrays.items()
    ]
    names, columns = frames.checked(list(chain(*names))), chain(*(np.atleast_2d(each.T) for each in arrays.values()))
    return pa.table([frames.column(*pair) for pair in zip(names, columns, strict=True)], names)
