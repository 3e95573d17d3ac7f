"""Many fits of one shape, as stacked arrays."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import index
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxreg.fitting.outcome import NONE
from jaxreg.fitting.penalty import Amount
from jaxreg.fitting.problem import Problem
from jaxreg.fitting.result import Fit
from jaxreg.status import ConvergenceWarning, Status

# What a fit says of itself, unless it has details.
PLAIN = {"message": "", "history": np.zeros(0), "dependent": NONE, "separating": NONE, "stopped_short": False}


@dataclass(eq=False, repr=False)
class Fits:
    """Each array has a first axis for the fits, and `fits[i]` is one of them. One that is "invalid" holds NaN."""

    family: str
    coef: Float[np.ndarray, "n p"] | Float[np.ndarray, "n p K"]
    intercept: Float[np.ndarray, " n"] | Float[np.ndarray, "n K"]
    cost: Float[np.ndarray, " n"]
    n_iter: Int[np.ndarray, " n"]
    status: Shaped[np.ndarray, " n"]  # of `Status`
    classes: Shaped[np.ndarray, " K"] | None
    shared: dict[str, Any]  # the fields of `Fit` that are the same for all
    details: dict[int, dict[str, Any]] = field(default_factory=dict)  # and those of each fit that has more to say

    @classmethod
    def blank(cls, count: int, like: Problem, l1: Amount, l2: Amount) -> Self:
        outputs = (like.target.outputs,) * (like.target.outputs > 1)
        coef, intercept, cost = [
            np.full((count, *shape), np.nan) for shape in ((like.X.shape[1], *outputs), outputs, ())
        ]
        shared = {"l1": l1, "l2": l2, "had_offset": like.has_offset, "own": like.own, "origin": like.origin}
        status = np.full(count, None)
        status[:] = Status.INVALID
        return cls(like.family.name, coef, intercept, cost, np.zeros(count, int), status, like.target.classes, shared)

    @property
    def converged(self) -> Bool[np.ndarray, " n"]:
        return self.status == Status.CONVERGED

    @property
    def names(self) -> list[str]:
        return self.shared["origin"].names(range(self.coef.shape[1]))

    def __len__(self) -> int:
        return len(self.cost)

    def __iter__(self) -> Iterator[Fit]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, i: int) -> Fit:
        i = range(len(self))[index(i)]
        plain: dict[str, Any] = PLAIN | {"message": f"Converged. {self.shared['origin'].note}".strip()}
        figures = self.coef[i], self.intercept[i], self.classes, float(self.cost[i]), self.status[i]
        return Fit(self.family, *figures, n_iter=int(self.n_iter[i]), **plain | self.shared | self.details.get(i, {}))

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in Counter(self.status).items())
        return f"{type(self).__name__}(family={self.family!r}, coef of shape {self.coef.shape}: {counts})"

    def put(self, i: int, fit: Fit) -> None:
        self.coef[i], self.intercept[i], self.cost[i] = fit.coef, fit.intercept, fit.cost
        self.n_iter[i], self.status[i] = fit.n_iter, fit.status
        self.details[i] = {name: getattr(fit, name) for name in PLAIN}

    def put_converged(self, places: Int[np.ndarray, " k"], coef: Any, intercept: Any, cost: Any, n_iter: Any) -> None:
        self.coef[places] = coef.reshape(len(places), *self.coef.shape[1:])
        self.intercept[places] = intercept.reshape(len(places), *self.intercept.shape[1:])
        self.cost[places], self.n_iter[places], self.status[places] = cost, n_iter, Status.CONVERGED

    def put_invalid(self, i: int, error: ValueError) -> None:
        self.details[i] = {"message": str(error), "stopped_short": True}

    def warn(self, what: str) -> None:
        """Once for all the fits that failed, from the caller's line."""
        failed = sorted(i for i, each in self.details.items() if each.get("stopped_short"))
        if failed:
            first = (
                f'The first is number {failed[0]}, with status "{self.status[failed[0]]}": {self[failed[0]].message}'
            )
            warnings.warn(f"{len(failed):,} of {len(self):,} {what} failed. {first}", ConvergenceWarning, stacklevel=3)
