"""Class labels of any kind, as the codes 0 to K - 1."""

from typing import NamedTuple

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
    require_finite("y", y)
    if y.dtype == object:
        y = _of_one_type("y", y)
    present = y if weights is None or weights.all() else y[weights > 0]
    classes = _distinct(present)
    if y.dtype.kind == "f" and (classes % 1).any():
        remedy = (
            f'family="{family.name}" needs class labels; for measurements use family="linear", and for proportions '
            'family="binomial"'
        )
        refuse("y", y, np.isin(y, classes[classes % 1 != 0]), remedy)
    _check_count(classes, family, weighted=present is not y)

    if len(classes) == 2:
        codes = y == classes[1]
        second = np.count_nonzero(codes) if weights is None else weights.sum(where=codes, dtype=np.float64)
        first = len(y) - second if weights is None else weights.sum(where=~codes, dtype=np.float64)
        return Labels(classes, codes, np.array([first, second], np.float64))
    codes, totals = np.empty(len(y), np.uint16), np.zeros(len(classes))
    for rows in (slice(start, start + SCAN_CELLS) for start in range(0, len(y), SCAN_CELLS)):
        codes[rows] = np.searchsorted(classes[:-1], y[rows])
        totals += np.bincount(codes[rows], None if weights is None else weights[rows], len(classes))
    return Labels(classes, codes, totals)


def group_codes(name: str, groups: Shaped[np.ndarray, " m"]) -> Shaped[np.ndarray, " m"]:
    """Any number of labels as 0, 1, ..."""
    require_finite(name, groups)
    return np.unique(_of_one_type(name, groups) if groups.dtype == object else groups, return_inverse=True)[1]


def _distinct(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "biuf":  # two classes are found without a sort
        low, high = y.min(), y.max()
        if np.count_nonzero(y == low) + np.count_nonzero(y == high) == len(y):
            return np.array([low, high])
    return np.unique(y)


def _of_one_type(name: str, y: np.ndarray) -> np.ndarray:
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


def _check_count(classes: np.ndarray, family: Family, weighted: bool) -> None:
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
