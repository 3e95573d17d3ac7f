"""y, checked against its family."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from jaxreg.checks import refuse
from jaxreg.families import Family
from jaxreg.fitting import inputs, labels

Seen = tuple[np.ndarray, np.ndarray]  # some values of y, and their weights


class Targets(NamedTuple):
    y: Shaped[np.ndarray, " m"]  # labels are coded 0 to K - 1
    outputs: int
    classes: Shaped[np.ndarray, " K"] | None = None
    totals: Float[np.ndarray, " K"] | None = None  # each class's weight

    @property
    def rarest(self) -> float:
        """The share of the rows that the rarest class has."""
        return 1.0 if self.totals is None else self.totals.min() / self.totals.sum()


def read(y: Any, rows: int, weights: np.ndarray | None, family: Family) -> Targets:
    y = inputs.per_row("y", y, rows)
    shares = family.targets == "binary" and weights is not None and are_shares(y)
    if family.targets != "real" and not shares:
        classes, codes, totals = labels.encode(y, weights, family)
        return Targets(codes, len(classes) if family.symmetric else 1, classes, totals)

    y, present = _numbers(y, weights, family), True if weights is None else weights > 0
    if family.margin is not None:
        for sign in (np.int8(1), np.int8(-1)):
            if np.all(family.margin(sign, y) > 0, where=present):
                raise ValueError(f"y is {y[np.argmax(present)]:g} in every row that counts, so there is nothing to fit")
    return Targets(y, family.outputs, np.arange(2) if shares else None)


def _numbers(y: np.ndarray, weights: np.ndarray | None, family: Family) -> np.ndarray:
    y, present = inputs.numbers("y", y, len(y)), True if weights is None else weights > 0
    if family.domain is not None:
        refuse("y", y, ~family.domain.holds(y) & present, f'family="{family.name}" needs values {family.domain.words}')
    return y


def tally(y: np.ndarray, weights: np.ndarray | None, family: Family) -> Seen:
    """What `of_tally` must know of some of the rows, which need not have every class."""
    if family.targets == "binary" and weights is not None and are_shares(y):
        return np.array([0.5]), np.ones(1)
    if family.targets == "real":
        y = _numbers(y, weights, family)[slice(None) if weights is None else weights > 0]
        return (np.array([y.min(), y.max()], float), np.ones(2)) if len(y) else (np.zeros(0), np.zeros(0))
    classes = labels.distinct(y, weights, family)
    if len(classes) > labels.MAX_CLASSES:
        labels.require_count(classes, family, False)
    return classes, labels.totals(labels.codes(y, classes), weights, max(len(classes), 1))[: len(classes)]


def merged(one: Seen, other: Seen, family: Family) -> Seen:
    if not len(one[0]) or not len(other[0]):
        return one if len(one[0]) else other
    if (one[0].dtype.kind in "SUT") != (other[0].dtype.kind in "SUT"):
        raise ValueError("y is text in some rows and numbers in others")
    values, places = np.unique(np.concatenate([one[0], other[0]]), return_inverse=True)
    if family.targets == "real":
        return values[[0, -1]], np.ones(2)
    if len(values) > labels.MAX_CLASSES:
        labels.require_count(values, family, False)
    return values, np.bincount(places, np.concatenate([one[1], other[1]]))


def of_tally(values: np.ndarray, totals: np.ndarray, family: Family) -> Targets:
    """The checks and the classes that `read` would give for all the rows."""
    if family.targets == "binary" and values.dtype.kind == "f" and (values % 1).any() and not are_shares(values):
        raise ValueError("y has proportions in some rows, and values outside 0 to 1 in others")
    return read(values, len(values), totals, family)._replace(y=values[:0])


def recount(target: Targets, weights: np.ndarray | None, family: Family) -> Targets:
    """The same targets and classes under other weights."""
    if target.totals is None or target.classes is None:
        return read(target.y, len(target.y), weights, family)._replace(classes=target.classes)
    totals = np.bincount(target.y, weights, len(target.classes))
    if not totals.all():
        raise ValueError(f"no row has the class {target.classes.item(np.argmin(totals))!r}")
    return target._replace(totals=totals)


def are_shares(y: np.ndarray) -> bool:
    return y.dtype.kind == "f" and y.min() >= 0 and y.max() <= 1 and bool(np.any((y > 0) & (y < 1)))
