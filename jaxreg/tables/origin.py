"""What a fit remembers of the table that it came from."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxreg.design import network
from jaxreg.tables.encoding import Encoding, Variable
from jaxreg.text import listed


@dataclass(frozen=True, eq=False)
class Origin:
    encoding: Encoding | None = None  # None for a bare array
    missing: dict[str, int] = field(default_factory=dict)  # values in each column
    left_out: int = 0  # rows
    whole: Bool[np.ndarray, " all"] | None = None  # the rows that were fitted, if not all

    def names(self, columns: Iterable[int]) -> list[str]:
        return [f"x{j}" if self.encoding is None else self.encoding.name(j) for j in columns]

    @property
    def note(self) -> str:
        counts = listed([f"{name} ({count:,})" for name, count in self.missing.items()])
        rows = "1 row is" if self.left_out == 1 else f"{self.left_out:,} rows are"
        return f"{rows} left out for missing values in {counts}." if self.left_out else ""

    def kept(self, values: Any) -> Any:
        """Those of the fitted rows, from values for all the table's."""
        return (
            np.asarray(values)[self.whole]
            if self.whole is not None and np.shape(values)[:1] == self.whole.shape
            else values
        )

    def as_data(self) -> dict[str, Any]:
        """For JSON. It says nothing of single rows."""
        encoding = self.encoding and vars(self.encoding) | {
            "variables": [each._asdict() for each in self.encoding.variables]
        }
        encoding = encoding and {each.name: encoding[each.name] for each in fields(Encoding)}
        return {"encoding": encoding, "missing": self.missing, "left_out": self.left_out}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Origin":
        if (encoding := data["encoding"]) is not None:
            variables = (Variable(**each | {"levels": _tuple(each["levels"])}) for each in encoding["variables"])
            encoding = Encoding(**encoding | {"variables": tuple(variables), "layout": _tuple(encoding["layout"])})
        return cls(encoding, data["missing"], data["left_out"])


@dataclass(frozen=True)
class Named:
    """X or a source of batches, with what its columns are called."""

    X: Any
    origin: Origin


def _tuple(values: list | None) -> tuple | None:
    return None if values is None else tuple(values)


def pooled(own: Origin) -> Origin:
    """With the levels and the missing values of every process."""
    everyone = [
        Origin.from_data(json.loads(each)) for each in network.gather("levels", lambda: json.dumps(own.as_data()))
    ]
    variables = [each.encoding.variables for each in everyone if each.encoding]
    if len({tuple((each.name, each.levels is None) for each in some) for some in variables}) > 1:
        raise ValueError("the processes' tables differ in their columns, or in those columns' types")

    def merged(each: tuple[Variable, ...]) -> Variable:
        widest, seen = (
            max(each, key=lambda one: len(one.levels or ())),
            {level for one in each for level in one.levels or ()},
        )
        return widest if len(seen) == len(widest.levels or ()) else widest._replace(levels=tuple(sorted(seen)))

    encoding = own.encoding and replace(own.encoding, variables=tuple(map(merged, zip(*variables, strict=True))))
    missing = sum((Counter(each.missing) for each in everyone), Counter())
    return Origin(encoding, dict(missing), sum(each.left_out for each in everyone), own.whole)


ARRAY = Origin()
