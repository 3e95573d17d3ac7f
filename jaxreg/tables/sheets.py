"""Files of rows and columns, whose cells are text until their columns' types are chosen."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import batched, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from jaxreg.tables import frames, layout, spelling
from jaxreg.tables.layout import Row
from jaxreg.tables.values import flags, pc
from jaxreg.text import listed, quoted

SEPARATORS = "\t;|,"  # a later one is likelier to stand inside a cell
HEAD_ROWS, HEAD_CELLS = 1000, 50_000  # from which the form of a file is judged
BATCH_CELLS = 2**19
BLOCK_BYTES = 2**23
TOTALS = re.compile(r"(?i)(grand )?(totals?|sum):?")


class Options(NamedTuple):
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    hints: Collection[str] = ()  # names that a header is expected to have


class Sheet:
    """`rows` starts the file afresh. `quick`, if it can, gives the same cells sooner."""

    def __init__(self, rows: Callable[[], Iterable[Row]], options: Options, unit: str = "line") -> None:
        self.rows, self.unit, self.quick = lambda: (each for each in rows() if any(each[1])), unit, None
        head, cells = [], 0
        for each in islice(self.rows(), HEAD_ROWS):
            head.append(each)
            if (cells := cells + len(each[1])) > HEAD_CELLS and len(head) > 20:
                break
        if not head:
            raise ValueError("the file is empty")
        self.layout = layout.find(head, options.header, options.hints)
        self.names, self.head = frames.checked(self.layout.names), head[self.layout.above :]
        self.decimal = options.decimal or spelling.decimal_mark(cell for _, cells in self.head for cell in cells)

    def place(self, row: int) -> str:
        return f"{self.unit} {next(islice(self.rows(), self.layout.above + row, None))[0]:,}"

    def tables(self) -> Iterator[Any]:
        done, last = 0, None
        for table in self._tables():
            done, last = done + len(table), table if len(table) else last
            yield table
        for column in last.columns[:2] if last is not None and done > 2 else ():
            if (
                TOTALS.fullmatch(word := column[-1].as_py().strip())
                and pc.sum(pc.equal(column, column[-1])).as_py() == 1
            ):
                raise ValueError(
                    f"{self.place(done - 1)} is a row of totals ({quoted(word)}), not an example; delete it"
                )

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
        rows = map(self._fitted, islice(self.rows(), self.layout.above + done, None))
        for some in batched(rows, 1 + BATCH_CELLS // width):
            yield pa.table([pa.array(each, pa.string()) for each in zip(*some, strict=True)], self.names)

    def _fitted(self, row: Row) -> list[str]:
        (line, cells), width = row, len(self.names)
        if len(cells) == width:
            return cells
        named = layout.filled([name * (name != layout.position(j)) for j, name in enumerate(self.names)])
        least = named or max(layout.filled(each[:width]) for _, each in self.head)
        if layout.filled(cells) > width or len(cells) < least:
            raise ValueError(f"{self.unit} {line:,} has {len(cells)} cells, but the table has {max(least, 1)} columns")
        return (cells + [""] * width)[:width]


def lines(path: Path, encoding: str) -> Iterator[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            yield from file
    except UnicodeError:
        raise ValueError(f"the file is not {encoding} text; pass --encoding, such as cp1252 or utf-16") from None
    except LookupError:
        raise ValueError(f"{quoted(encoding)} is not an encoding") from None


def _split(text: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        text = (line.replace("\t", " ").strip() + "\n" for line in text)
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            # Over several lines, each with its separators, a cell has swallowed rows.
            if reader.line_num > line and any(_swallows(each, separator, len(cells)) for each in cells):
                raise csv.Error
            yield line, [each.strip() for each in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"a quotation mark in line {line:,} is not closed; close it or remove it") from None


def _swallows(cell: str, separator: str, width: int) -> bool:
    return separator != " " and any(line.count(separator) == width - 1 > 0 for line in cell.split("\n")[1:])


def _separator(head: list[str]) -> str:
    """The first that cuts most lines into the same number of cells."""
    if told := re.fullmatch(r'"?sep=(.)"?\s*', head[0]):
        return told[1]
    body = [line for line in head if line.strip()]
    body = body[len(body) // 2 :]
    if all(len(words := line.split()) > 1 and all(map(spelling.is_numeric, words)) for line in body):
        return "\t" if all("\t" in line and " " not in line.strip() for line in body) else " "
    for separator in SEPARATORS + " ":
        text = (line.replace("\t", " ").strip() if separator == " " else line for line in body)
        counts = Counter(
            len(cells) for line in text for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        )
        if counts and (usual := counts.most_common(1)[0])[0] > 1 and usual[1] > len(body) / 2:
            return separator
    return ","


def text(path: Path, options: Options) -> Sheet:
    head = [line[:100_000] for line in islice(lines(path, options.encoding), 100)]
    separator = _separator(head or [""])
    sheet = Sheet(lambda: _split(lines(path, options.encoding), separator), options)
    if separator != " " and sheet.head:
        sheet.quick = lambda: _with_arrow(path, separator, options.encoding, sheet.names, sheet.head[0][0] - 1)
    return sheet


def _with_arrow(path: Path, separator: str, encoding: str, names: list[str], above: int) -> Iterator[Any]:
    reading = pa.csv.ReadOptions(column_names=names, skip_rows=above, block_size=BLOCK_BYTES, encoding=encoding)
    parsing = pa.csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    converting = pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    with pa.input_stream(pa.OSFile(bytes(path)), "gzip" if path.suffix.lower() == ".gz" else None) as file:
        for batch in pa.csv.open_csv(file, reading, parsing, converting):
            for column in batch.columns:
                cells = bytes(column.buffers()[2] or b"")
                if (
                    b"\n" in cells
                    or b"\r" in cells
                    or (b'"' in cells and pc.any(pc.match_substring_regex(column, '^ +"')).as_py())
                ):
                    raise pa.ArrowInvalid("these may have been misread")
            yield pa.table(_without_blanks(batch))


def _without_blanks(batch: Any) -> Any:
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        blank &= flags(pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not blank.any():
            return batch
    return batch.filter(~blank)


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
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

    cells = [(i + 1, list(map(written, row))) for i, row in enumerate(rows)]
    sheet = Sheet(lambda: cells, options, "row")
    sheet.decimal = None  # a workbook's numbers have none
    return sheet, used
