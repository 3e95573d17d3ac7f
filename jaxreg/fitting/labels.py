"""Class labels of any kind, as the codes 0 to K - 1."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from jaxreg.checks import SCAN_CELLS, refuse, require_finite
from jaxreg.families import Family

MAX_CLASSES = 10_000  # more is an identifier or a measurement, not a class
SHOWN = 5  # classes named in an error


class Labels(NamedTuple):
    classes: Shaped[np.ndarray, " K"]  # sorted, from the rows that have weight
    codes: Shaped[np.ndarray, " m"]
    totals: Float[np.ndarray, " K"]  # each class's weight


def encode(y: Shaped[np.ndarray, " m"], weights: np.ndarray | None, family: Family) -> Labels:
    """Find the classes, and check that the family can fit that many."""
    y = of_one_type("y", y) if y.dtype == object else y
    classes = distinct(y, weights, family)
    require_count(classes, family, weighted=weights is not None and not weights.all())
    found = codes(y, classes)
    return Labels(classes, found, totals(found, weights, len(classes)))


def distinct(y: Shaped[np.ndarray, " m"], weights: np.ndarray | None, family: Family) -> Shaped[np.ndarray, " K"]:
    require_finite("y", y)
    classes = _distinct(y if weights is None or weights.all() else y[weights > 0])
    if y.dtype.kind == "f" and (classes % 1).any():
        remedy = (
            f'family="{family.name}" needs class labels; for measurements use family="linear", and for proportions '
            'family="binomial"'
        )
        refuse("y", y, np.isin(y, classes[classes % 1 != 0]), remedy)
    return classes


def codes(y: Shaped[np.ndarray, " m"], classes: Any) -> Shaped[np.ndarray, " m"]:
    """A label that is not among the classes, as in a row without weight, gets some code too."""
    if len(classes) == 2:
        return y == classes[1] if (y.dtype.kind in "SUT") == (classes.dtype.kind in "SUT") else np.zeros(len(y), bool)
    found = np.empty(len(y), np.uint16)
    for rows in (slice(start, start + SCAN_CELLS) for start in range(0, len(y), SCAN_CELLS)):
        found[rows] = np.searchsorted(classes[:-1], y[rows])
    return found


def totals(codes: Shaped[np.ndarray, " m"], weights: np.ndarray | None, count: int) -> Float[np.ndarray, " K"]:
    if count == 2:
        second = np.count_nonzero(codes) if weights is None else weights.sum(where=codes, dtype=np.float64)
        first = len(codes) - second if weights is None else weights.sum(where=~codes, dtype=np.float64)
        return np.array([first, second], np.float64)
    chunks = (slice(start, start + SCAN_CELLS) for start in range(0, len(codes), SCAN_CELLS))
    return sum(
        (np.bincount(codes[rows], None if weights is None else weights[rows], count) for rows in chunks),
        np.zeros(count),
    )


def group_codes(name: str, groups: Shaped[np.ndarray, " m"]) -> Shaped[np.ndarray, " m"]:
    """Any number of labels as 0, 1, ..."""
    require_finite(name, groups)
    return np.unique(of_one_type(name, groups) if groups.dtype == object else groups, return_inverse=True)[1]


def _distinct(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "biuf" and len(y):  # two classes are found without a sort
        low, high = y.min(), y.max()
        if np.count_nonzero(y == low) + np.count_nonzero(y == high) == len(y):
            return np.array([low, high])
    return np.unique(y)


def of_one_type(name: str, y: np.ndarray) -> np.ndarray:
    """Python objects, as a data frame's column holds them, as text or as numbers."""
    kinds = set(map(type, y))
    text = any(issubclass(kind, str) for kind in kinds)
    allowed = str if text else (int, float, np.number, np.bool)
    if not all(issubclass(kind, allowed) for kind in kinds):
        strays = np.array([not isinstance(label, allowed) for label in y])
        refuse(name, y, strays, "labels must be all text or all numbers, with none missing")
    y = np.array(y.tolist())
    require_finite(name, y)
    return y


def require_count(classes: np.ndarray, family: Family, weighted: bool) -> None:
    count = len(classes)
    if count == 2 or (family.targets == "classes" and 2 < count <= MAX_CLASSES):
        return
    names = ", ".join(map(repr, classes[:SHOWN].tolist())) + (", ..." if count > SHOWN else "")
    has = f"y has {count:,} class{'es' * (count > 1)} ({names}){' in the rows with weight' * weighted}"
    if count == 1:
        raise ValueError(f'{has}, but family="{family.name}" needs rows of at least two classes')
    if family.targets == "binary":
        raise ValueError(f'{has}, but family="{family.name}" needs 2; use family="softmax"')
    raise ValueError(f'{has}, but the limit is {MAX_CLASSES:,}; for measurements use family="linear"')
