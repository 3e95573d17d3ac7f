"""Which rows each fit of a cross-validation learns from, and which judge it."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxreg import checks
from jaxreg.fitting import inputs, labels
from jaxreg.fitting.problem import Problem


class Fold(NamedTuple):
    test: Int[np.ndarray, " n"]
    train: Int[np.ndarray, " k"] | None = None  # None is all the other rows

    def training(self, rows: int) -> Bool[np.ndarray, " m"] | Int[np.ndarray, " m"]:
        """How often each row is learned from."""
        if self.train is None:
            return np.bincount(self.test, minlength=rows) == 0
        return np.bincount(self.train, minlength=rows)


def read(folds: Any, problem: Problem, seed: int) -> list[Fold]:
    """From a count, a label for each row, pairs of training and test rows, or a splitter of scikit-learn's."""
    m, whole = problem.rows, problem.origin.whole
    if isinstance(folds, Integral | float | str) or folds is None:
        return _by_label(_dealt(checks.whole("folds", folds, 2), problem, checks.whole("seed", seed, 0)))
    if hasattr(folds, "split"):
        folds, whole = folds.split(problem.X, problem.target.y), None
    folds = folds if hasattr(folds, "shape") else list(folds)
    if len(folds) and isinstance(next(iter(folds)), tuple | list) and len(next(iter(folds))) == 2:
        return [_pair(k, train, test, m, whole) for k, (train, test) in enumerate(folds)]
    found = _by_label(labels.group_codes("folds", inputs.per_row("folds", problem.origin.kept(folds), m)))
    if len(found) < 2:
        raise ValueError("folds has only one label, but at least two folds are needed")
    return found


def _dealt(count: int, problem: Problem, seed: int) -> Int[np.ndarray, " m"]:
    """Shuffled, then dealt out class by class, so that every fold has its share of each."""
    m, weights = problem.rows, problem.weights
    present = np.arange(m) if weights is None else np.flatnonzero(weights)
    if count > len(present):
        raise ValueError(f"folds is {count}, but there are only {len(present)} rows to share out")
    rows = np.random.default_rng(seed).permutation(present)
    if problem.target.totals is not None:
        rows = rows[np.argsort(problem.target.y[rows], kind="stable")]
    codes = np.zeros(m, int)
    codes[rows] = np.arange(len(rows)) % count
    return codes


def _by_label(codes: Int[np.ndarray, " m"]) -> list[Fold]:
    return [Fold(rows) for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])]


def _pair(k: int, train: Any, test: Any, m: int, whole: Bool[np.ndarray, " all"] | None) -> Fold:
    """The rows are numbered as in the caller's table, of which the `whole` ones are fitted."""
    m = m if whole is None else len(whole)
    train, test = _rows(f"folds[{k}][0]", train, m), _rows(f"folds[{k}][1]", test, m)
    if len(both := np.intersect1d(train, test)):
        raise ValueError(f"folds[{k}] both trains and tests on row {both[0]}, which would flatter the model")
    if whole is None:
        return Fold(test, train)
    places = np.cumsum(whole) - 1
    return Fold(places[test[whole[test]]], places[train[whole[train]]])


def _rows(name: str, rows: Any, m: int) -> Int[np.ndarray, " n"]:
    rows = checks.as_array(name, rows)
    if rows.dtype == np.bool:
        return np.flatnonzero(inputs.per_row(name, rows, m))
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"{name} must be some row numbers, or a flag for each row")
    checks.refuse(name, rows, (rows < 0) | (rows >= m), f"X has rows 0 to {m - 1}")
    return rows.astype(int)
