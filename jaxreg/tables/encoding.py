"""How a table's columns become those of X. A model keeps this, to read new rows by name."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Variable(NamedTuple):
    name: str
    levels: tuple | None = None  # all text or all numbers; None for a measurement
    skipped: int = 1  # levels without an indicator: the reference, unless the variable stands in for the intercept

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels) - self.skipped

    @property
    def terms(self) -> list[str]:
        if self.levels is None:
            return [self.name]
        return [f"{self.name}[{label(level)}]" for level in self.levels[self.skipped :]]


@dataclass(frozen=True)
class Encoding:
    variables: tuple[Variable, ...] = ()
    target: str | None = None  # the names of these columns, if the table held them
    offset: str | None = None
    layout: tuple[str, ...] | None = None  # all the columns of a file without a header
    decimal: str | None = None  # the mark in the file, if its cells showed one
    first_index: int | None = None  # of a file whose columns are numbered, as LIBSVM's are, and so has no variables

    @property
    def width(self) -> int:
        return sum(each.width for each in self.variables)

    @cached_property
    def terms(self) -> list[str]:
        return [term for each in self.variables for term in each.terms]

    def name(self, column: int) -> str:
        return self.terms[column] if self.first_index is None else f"x{column + self.first_index}"


def label(level: object) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)
