"""Files of rows and columns, whose cells are text until their columns' types are chosen."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import batched, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from jaxreg.tables import frames, layout, spelling
from jaxreg.tables.layout import Row
from jaxreg.tables.values import pc
from jaxreg.text import listed, quoted

HEAD_ROWS, HEAD_CELLS = 1000, 50_000  # from which the form of a file is judged
BATCH_CELLS = 2**19

TOTALS = re.compile(r"(?i)(grand )?(totals?|sum|average|mean):?")
LAST_ROWS = 5  # in which totals are looked for


class Options(NamedTuple):
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    hints: Collection[str] = ()  # names that a header is expected to have
    every_row: bool = False  # whether a row of empty cells counts, as it must for a prediction
    comma_likely: bool = False  # whether there is reason to expect decimal commas


class Sheet:
    """`rows` starts the file afresh. `quick`, if it can, gives the same cells sooner."""

    def __init__(self, rows: Callable[[], Iterable[Row]], options: Options, unit: str = "line") -> None:
        self.all_rows, self.unit, self.every_row = rows, unit, options.every_row
        self.quick: Callable[[], Iterator[Any]] | None = None
        head, cells = [], 0
        for each in islice((each for each in rows() if any(each[1])), HEAD_ROWS):
            head.append(each)
            if (cells := cells + len(each[1])) > HEAD_CELLS and len(head) > 20:
                break
        if not head:
            raise ValueError("the file is empty")
        self.layout = layout.find(head, options.header, options.hints)
        self.names, self.head = frames.checked(self.layout.names), head[self.layout.above :]
        self.after = head[self.layout.above - 1][0] if self.layout.above else 0  # the line before the data
        self.decimal = options.decimal or spelling.decimal_mark(self.head, options.comma_likely)

    def rows(self) -> Iterator[Row]:
        """Those of the data."""
        least = min(2, len(self.names)) if self.every_row else math.inf
        return (row for row in self.all_rows() if row[0] > self.after and (any(row[1]) or len(row[1]) >= least))

    def place(self, row: int) -> str:
        return f"{self.unit} {next(islice(self.rows(), row, None))[0]:,}"

    def tables(self) -> Iterator[Any]:
        done, last = 0, None
        for table in self._tables():
            done, last = done + len(table), table if len(table) else last
            yield table
        for column in last.columns[:2] if last is not None and done > 2 else ():
            for back, word in enumerate(column[-LAST_ROWS:].to_pylist()[::-1], 1):
                if TOTALS.fullmatch(word.strip()) and pc.sum(pc.equal(column, word)).as_py() == 1:
                    raise ValueError(f"{self.place(done - back)} is a row of totals ({quoted(word)}); delete it")

    def _tables(self) -> Iterator[Any]:
        done, width = 0, len(self.names)
        try:
            for table in self.quick() if self.quick else ():
                done += len(table)
                yield table
            if self.quick and done:
                return
        except pa.ArrowInvalid:  # rows of unequal length, or worse: the careful reader can say where
            pass
        yield pa.schema([(name, pa.string()) for name in self.names]).empty_table()
        rows = map(self._fitted, islice(self.rows(), done, None))
        for some in batched(rows, 1 + BATCH_CELLS // width):
            yield pa.table([pa.array(each, pa.string()) for each in zip(*some, strict=True)], self.names)

    def _fitted(self, row: Row) -> list[str]:
        (line, cells), width = row, len(self.names)
        if len(cells) == width:
            return cells
        named = layout.filled([name * (name != layout.position(j)) for j, name in enumerate(self.names)])
        least = named or max(layout.filled(each[:width]) for _, each in self.head)
        if layout.filled(cells) > width or (any(cells) and len(cells) < least):
            raise ValueError(f"{self.unit} {line:,} has {len(cells)} cells, but the table has {max(least, 1)} columns")
        return (cells + [""] * width)[:width]


def workbook(path: Path, options: Options) -> tuple[Sheet, list[str]]:
    """The sheet, and the names of those that hold anything."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
            used = [name for name, each in sheets.items() if each.height]
            if not used or options.sheet not in (None, *used):
                raise ValueError(f"the sheets that hold anything are {listed(list(map(quoted, used))) or 'none'}")
            rows = sheets[options.sheet or used[0]].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"cannot read it as a workbook: {error}") from None

    def written(value: Any) -> str:
        if isinstance(value, float):
            return str(int(value) if value.is_integer() else value).replace(".", options.decimal or ".")
        return str(value).strip()

    cells = [(i + 1, list(map(written, row))) for i, row in enumerate(rows)]
    sheet = Sheet(lambda: cells, options._replace(comma_likely=False), "row")
    sheet.decimal = options.decimal  # a mark in some text says nothing of how we wrote the numbers
    return sheet, used
