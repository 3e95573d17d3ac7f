"""The arrays of `fit_many`. A wrong shape is an error, but a bad value spoils only its own problem."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxreg import checks, families
from jaxreg.batches.small import RANKS
from jaxreg.families import Family
from jaxreg.fitting import inputs, labels, targets
from jaxreg.fitting.problem import Problem
from jaxreg.fitting.targets import Targets
from jaxreg.tables.frames import is_frame
from jaxreg.tables.origin import ARRAY, Origin

POLLED = 32  # problems whose labels say what the classes are


@dataclass(frozen=True, eq=False)
class Stack:
    """An array without a first axis for the problems is shared by them all."""

    family: Family
    X: Shaped[np.ndarray, "*B m p"]
    y: Shaped[np.ndarray, "B m"]
    weights: Shaped[np.ndarray, "*B m"] | None
    offset: Shaped[np.ndarray, "*B m outputs"] | None
    intercept: bool
    classes: Shaped[np.ndarray, " K"] | None
    origin: Origin

    @classmethod
    def read(cls, X: Any, y: Any, family: str | Family, weights: Any, offset: Any, intercept: bool) -> "Stack":
        origin = ARRAY
        if is_frame(X) and np.shape(y)[1:] == (len(X),):
            from jaxreg.tables import sample

            (X, *_), origin = sample.read(X, (np.zeros(len(X)), None, None), intercept)
            X = X.toarray() if checks.is_sparse(X) else X
            y, weights, offset = (_kept(each, origin.whole) for each in (y, weights, offset))
        model, X, y = families.resolve(family), checks.as_numbers("X", X), checks.as_array("y", y)
        if y.ndim != 2 or not len(y):
            raise ValueError(f"y has shape {y.shape}, but must be (problems, rows), with a row for each problem")
        count, m = y.shape
        if X.shape[:-1] not in ((m,), (count, m)):
            hint = "; each problem's targets are a row of y, so pass y.T" * (X.shape[:-1] in ((count,), (m, count)))
            raise ValueError(f"X has shape {X.shape} and y {y.shape}, so X must be ({m}, p) or ({count}, {m}, p){hint}")
        inputs.require_cells(X.shape, checks.flag("intercept", intercept))
        weights = _per_row("weights", weights, y.shape, ())
        if weights is not None and weights.ndim == 1:
            weights = inputs.weights(weights, m)
        if X.ndim == 2:
            checks.require_finite("X", X)
        stack = cls(model, X, y, weights, None, intercept, None, origin)
        if model.targets == "real" or (model.targets == "binary" and weights is not None and targets.are_shares(y)):
            stack = replace(stack, y=checks.as_numbers("y", y))
        else:
            stack = replace(stack, classes=stack._poll())
        outputs = stack.like.target.outputs
        offset = _per_row("offset", offset, y.shape, (outputs,) * (outputs > 1))
        return replace(stack, offset=offset if offset is None or outputs > 1 else offset[..., None])

    @property
    def like(self) -> Problem:
        """The first problem, unchecked."""
        X, y, weights, offset = self._one(0)
        outputs = len(self.classes) if self.classes is not None and self.family.symmetric else self.family.outputs
        classes = np.arange(2) if self.classes is None and self.family.targets == "binary" else self.classes
        return Problem(self.family, X, Targets(y, outputs, classes), weights, offset, self.intercept, self.origin)

    def arrays(self, places: Int[np.ndarray, " n"]) -> tuple:
        run = slice(places[0], places[-1] + 1) if np.all(np.diff(places) == 1) else places
        X, y, weights, offset = self._one(run)
        return X, self._codes(y), weights, offset

    def problem(self, i: int) -> Problem:
        X, y, weights, offset = self._one(i)
        weights, like = inputs.weights(weights, len(y)), self.like.target
        if self.classes is None:
            target = targets.read(y, len(y), weights, replace(self.family, targets="real"))._replace(
                classes=like.classes
            )
        else:
            target = targets.read(y, len(y), weights, self.family)
            if target.classes is None or target.classes.tolist() != self.classes.tolist():
                own = None if target.classes is None else target.classes.tolist()
                raise ValueError(f"y has the classes {own}, but the other problems have {self.classes.tolist()}")
        offset = inputs.offset(offset, len(y), like.outputs)
        return Problem(self.family, X, target, weights, offset, self.intercept, self.origin)

    def _one(self, at: Any) -> tuple:
        ranked = zip((self.X, self.y, self.weights, self.offset), RANKS, strict=True)
        return tuple(each if each is None or each.ndim == rank else each[at] for each, rank in ranked)

    def _codes(self, y: Shaped[np.ndarray, "n m"]) -> Float[np.ndarray, "n m"]:
        """NaN for a label that is no class."""
        if self.classes is None:
            return y
        codes = np.full(y.shape, np.nan)
        for code, label in enumerate(self.classes):
            codes = np.where(y == label, code, codes)
        return codes

    def _poll(self) -> Shaped[np.ndarray, " K"]:
        """The labels that at least half of some problems have, so that a stray one spoils only its own."""
        votes, polled, complaint = Counter(), 0, None
        for i in range(0, len(self.y), -(-len(self.y) // POLLED)):
            _, y, weights, _ = self._one(i)
            try:
                found = labels.encode(y, inputs.weights(weights, len(y)), self.family).classes
            except ValueError as error:
                complaint = complaint or ValueError(f"in problem {i}, {error}")
            else:
                votes, polled = votes + Counter(found.tolist()), polled + 1
        if complaint and not polled:
            raise complaint
        common = [label for label, count in votes.most_common() if 2 * count >= polled]
        if len(common) < 2:
            raise ValueError("the problems have different labels in y; code their classes alike")
        return np.sort(common if self.family.symmetric else common[:2])


def _kept(values: Any, whole: np.ndarray | None) -> Any:
    """Along the last axis that is as long as the table."""
    axes = [axis for axis, size in enumerate(np.shape(values)) if whole is not None and size == len(whole)]
    return np.compress(np.asarray(whole), values, axes[-1]) if axes else values


def _per_row(name: str, values: Any, shape: tuple[int, ...], each: tuple[int, ...]) -> np.ndarray | None:
    if values is None:
        return None
    values, own, shared = checks.as_numbers(name, values), shape + each, shape[1:] + each
    if values.shape not in (own, shared):
        raise ValueError(f"{name} has shape {values.shape}, but must be {own}, or {shared} for all the problems")
    return values
