"""Text whose cells are separated or aligned. Arrow reads it, and `csv` takes over where that might misread."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from jaxreg.tables import spelling
from jaxreg.tables.layout import Row
from jaxreg.tables.sheets import Options, Sheet
from jaxreg.tables.values import flags, pc
from jaxreg.text import quoted

SEPARATORS = "\t;|,"  # a later one is likelier to stand inside a cell
MANY_CELLS = 200  # lines with more are not read to their end to find the separator
BLOCK_BYTES = 2**23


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
        text = (line.replace("\t", " ").strip().removeprefix("# ") + "\n" for line in text)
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
    if (
        len(body) > 1
        and "," not in body[0]
        and all(
            re.match(spelling.DECIMAL_COMMA + "|" + spelling.NUMBER[4:] + '|(""|NA)$', each.strip())
            for each in body[1:]
        )
    ):
        return ";"  # one column, perhaps with decimal commas
    body = body[len(body) // 2 :]
    if all(len(words := line.split()) > 1 and all(map(spelling.is_numeric, words)) for line in body):
        return "\t" if all("\t" in line and " " not in line.strip() for line in body) else " "
    for separator in SEPARATORS + " ":
        text = (line.replace("\t", " ").strip() if separator == " " else line for line in body)
        counts = Counter(
            min(len(cells), MANY_CELLS)
            for line in text
            for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        )
        if counts and (usual := counts.most_common(1)[0])[0] > 1 and usual[1] > len(body) / 2:
            return separator
    return ","


def read(path: Path, options: Options) -> Sheet:
    head = [line[:100_000] for line in islice(lines(path, options.encoding), 100)]
    separator = _separator(head or [""])
    options = options._replace(comma_likely=options.comma_likely or (separator == ";" and ";" in "".join(head)))
    sheet = Sheet(lambda: _split(lines(path, options.encoding), separator), options)
    if separator != " " and (first := next(sheet.rows(), None)):
        tables = partial(_with_arrow, path, separator, options.encoding, sheet.names, first[0] - 1)
        sheet.quick = tables if options.every_row else lambda: map(_without_blanks, tables())
    return sheet


def _with_arrow(path: Path, separator: str, encoding: str, names: list[str], above: int) -> Iterator[Any]:
    reading = arrow_csv.ReadOptions(column_names=names, skip_rows=above, block_size=BLOCK_BYTES, encoding=encoding)
    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    with pa.input_stream(pa.OSFile(bytes(path)), "gzip" if path.suffix.lower() == ".gz" else None) as file:
        for batch in arrow_csv.open_csv(file, reading, parsing, converting):
            for column in batch.columns:
                cells = bytes(column.buffers()[2] or b"")
                if (
                    b"\n" in cells
                    or b"\r" in cells
                    or (b'"' in cells and pc.any(pc.match_substring_regex(column, '^ +"')).as_py())
                ):
                    raise pa.ArrowInvalid("these may have been misread")
            yield pa.table(batch)


def _without_blanks(batch: Any) -> Any:
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        blank &= flags(pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not blank.any():
            return batch
    return batch.filter(~blank)
