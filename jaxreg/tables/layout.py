"""Where a table lies among the first rows of a text file or a worksheet."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from jaxreg.tables import spelling

Row = tuple[int, list[str]]  # its line, and its cells without their padding


class Layout(NamedTuple):
    names: list[str]
    above: int  # the rows before the data, blank ones aside
    header: bool
    skipped: list[int]  # the lines of a title
    guessed: bool  # whether the user should be told what was taken for the header


def position(column: int) -> str:
    return f"column{column + 1}"


def filled(cells: list[str]) -> int:
    """The number of cells, up to the last that holds something."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j]), 0)


def find(rows: list[Row], header: bool | None, hints: Collection[str]) -> Layout:
    """`hints` are names that the header is expected to have. The rows are not blank."""
    body = [cells for _, cells in rows[len(rows) // 2 :]]
    usual = Counter(map(len, body)).most_common(1)[0][0]
    width = max(filled(cells) for cells in body if len(cells) == usual)
    full = [i for i, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > width / 2] or [0]
    hints = {each.casefold() for each in hints if not spelling.is_numeric(each)}
    named = [i for i in full if hints & {each.casefold() for each in rows[i][1]} and len(rows[i][1]) >= width - 1]
    top = named[0] if named and header is not False else _guess(rows, full, body, width, header)
    if top is None:
        first = (
            next((i for i, (_, cells) in enumerate(rows) if filled(cells) > 1 or _is_data(cells[0])), 0)
            if width > 1
            else 0
        )
        return Layout(
            list(map(position, range(usual))), first, False, [line for line, _ in rows[:first]], header is None
        )
    names = rows[top][1]
    names = [""] * (len(names) == width - 1) + names  # R gives its row names no heading
    names = [name or position(j) for j, name in enumerate(names + [""] * (usual - len(names)))]
    return Layout(names, top + 1, True, [line for line, _ in rows[:top]], header is None and not named)


def _is_data(cell: str) -> bool:
    return cell in spelling.MISSING_NUMBER or spelling.is_numeric(cell)


def _guess(rows: list[Row], full: list[int], body: list[list[str]], width: int, header: bool | None) -> int | None:
    """The last full row with words where the rows below have numbers."""
    first = rows[full[0]][1]
    if header is False:
        return None
    if first[:width] == list(map(str, range(width))) and width > 2:  # pandas' own names for columns
        return full[0]
    columns = [
        [cells[j] for cells in body if j < len(cells) and cells[j] not in spelling.MISSING] for j in range(width)
    ]
    numeric = [j for j, cells in enumerate(columns) if sum(map(spelling.is_numeric, cells[:50])) > len(cells[:50]) / 2]
    years = [int(first[j]) for j in numeric if j < len(first) and re.fullmatch("(19|20)[0-9]{2}", first[j])]
    below = (cell for j in numeric for cell in columns[j][:50])
    if len(set(years)) == len(numeric) > 1 and not any(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in below):
        return full[0]
    if not numeric:
        repeats = any(cell in columns[j] for j, cell in enumerate(first[:width]))
        return None if repeats and len(rows) > 1 and not header else full[0]
    top = None
    for i in full:
        cells = rows[i][1]
        if sum(j < len(cells) and not _is_data(cells[j]) for j in numeric) < len(numeric) / 2:
            break
        top = i
    return full[0] if top is None and header else top
