"""What each column of a file is: a measurement, a category, or nothing to learn from."""

import re
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa

from jaxreg.tables import cells, spelling, values
from jaxreg.tables.values import flags, pc

IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|row[\W_]?(names?|n[ou]\w*)|unnamed: 0)|.*[a-z]I[dD]")
LEAST_ROWS = 20  # with fewer, distinct values prove nothing
FEW_UNITS = 7  # values such as "36 months" that may still be categories
WORDS = (5, 0.1)  # more distinct words than this, in this share of the cells, are no slips in a column of numbers


class Kind(StrEnum):
    NUMBER = "a measurement"
    LEVELS = "a category"
    IDENTIFIER = "an identifier"
    EMPTY = "mostly empty"
    DATE = "dates"
    OTHER = "neither numbers nor text"


def judge(name: str, column: Any, decimal: str | None, wanted: bool, first: bool, unnamed: bool) -> tuple[Kind, Any]:
    """The kind, and the column as that if it is known by now. One that is `wanted` is never left out."""
    if values.is_text(column.type):
        column = column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
        numbers = cells.as_numbers(column, decimal)
        if numbers is None:
            return _of_text(cells.levels(column), wanted, IDENTIFIER.fullmatch(name) is not None)
        column = numbers
    elif pa.types.is_dictionary(column.type):
        return Kind.LEVELS, column
    elif not values.is_number(column.type):
        return (Kind.DATE if pa.types.is_temporal(column.type) else Kind.OTHER), None
    found = values.numbers(name, column)
    if not wanted and np.count_nonzero(np.isnan(found)) > len(found) / 2:
        return Kind.EMPTY, None
    counts = first and len(found) >= LEAST_ROWS and found[0] in (0, 1) and np.all(np.diff(found) == 1)
    index = first and unnamed and len(np.unique(found)) == len(found)
    named = (index or IDENTIFIER.fullmatch(name)) and not np.any(found % 1 > 0)
    return (Kind.IDENTIFIER, None) if not wanted and (counts or named) else (Kind.NUMBER, column)


def _of_text(column: Any, wanted: bool, named: bool) -> tuple[Kind, Any]:
    found, codes, _ = values.coded(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(found))
    present = counts.sum()

    def matches(pattern: str) -> np.ndarray:
        return flags(pc.match_substring_regex(found, pattern))

    dates = matches(spelling.DATE)
    numeric = (matches(spelling.NUMBER) | matches(spelling.DRESSED)) & ~dates
    measures = numeric | (matches(spelling.WITH_UNIT) & ~matches(spelling.ORDINAL))
    if np.count_nonzero(measures) > max(FEW_UNITS, 0.9 * len(found)):
        numeric = measures
    words = np.count_nonzero(~numeric) > WORDS[0] and counts[~numeric].sum() > WORDS[1] * present
    if not wanted:
        if present < len(codes) / 2:
            return Kind.EMPTY, None
        if counts[dates].sum() > present / 2:
            return Kind.DATE, None
        if len(found) > present / 2 and ((words and present >= LEAST_ROWS / 2) or named):
            return Kind.IDENTIFIER, None
    if counts[numeric].sum() > present / 2 or np.count_nonzero(numeric) > max(2, len(found) / 2):
        return Kind.NUMBER, None
    return Kind.LEVELS, column
