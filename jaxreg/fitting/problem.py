"""A model and its data, checked once for every kind of fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxreg import checks, families
from jaxreg.design.build import build
from jaxreg.families import Family
from jaxreg.fitting import inputs, start, targets
from jaxreg.fitting.targets import Targets
from jaxreg.solvers.objective import Objective, Theta

TOL = 1e-10  # the gap is an estimate; this keeps the true one under 1e-9
SMALL_TOL = 1e-20  # coefficients are right to about the square root of the gap
SMALL_CELLS = 10**6
MAX_ITER = 1000


@dataclass(frozen=True, eq=False)
class Problem:
    family: Family
    X: Shaped[Any, "m p"]
    target: Targets
    weights: Shaped[np.ndarray, " m"] | None
    offset: Shaped[np.ndarray, "m outputs"] | None
    intercept: bool

    @classmethod
    def read(cls, X: Any, y: Any, family: str | Family, weights: Any, offset: Any, intercept: bool) -> "Problem":
        model, X = families.resolve(family), inputs.matrix(X)
        inputs.require_cells(X.shape, checks.flag("intercept", intercept))
        weights = inputs.weights(weights, len(X))
        target = targets.read(y, len(X), weights, model)
        return cls(model, X, target, weights, inputs.offset(offset, len(X), target.outputs), intercept)

    @property
    def tol(self) -> float:
        """The default."""
        return SMALL_TOL if self.X.size <= SMALL_CELLS else TOL

    @property
    def own(self) -> Family | None:
        """The family, unless it is built in."""
        return None if self.family in families.FAMILIES.values() else self.family

    def reweighted(self, weights: Shaped[np.ndarray, " m"]) -> "Problem":
        """The same X and classes, with the rows' weights multiplied by these."""
        weights = weights if self.weights is None else weights * self.weights
        target = targets.recount(self.target, inputs.weights(weights, len(weights)), self.family)
        return Problem(self.family, self.X, target, weights, self.offset, self.intercept)

    def unpenalised(self) -> tuple[Objective, Theta]:
        """The objective, and where to start on it."""
        design = build(self.X, self.target.y, self.weights, self.offset, self.target.outputs, self.intercept)
        theta, unit = start.choose(self.family, design, self.target.totals)
        return Objective(self.family, design, np.zeros(design.width), unit), theta


def limits(tol: float | None, max_iter: int | None, usual_tol: float, usual_iter: int = MAX_ITER) -> tuple[float, int]:
    """A caller's `tol` and `max_iter`, checked, or else the usual ones."""
    return (
        usual_tol if tol is None else checks.nonnegative("tol", tol),
        usual_iter if max_iter is None else checks.whole("max_iter", max_iter, 0),
    )
