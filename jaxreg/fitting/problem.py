"""A model and its data, checked once for every kind of fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxreg import checks, families
from jaxreg.design.build import build
from jaxreg.design.split import Split
from jaxreg.design.workers import float64_scope
from jaxreg.families import Family
from jaxreg.fitting import inputs, sources, start, survey, targets
from jaxreg.fitting.targets import Targets
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.tables.frames import is_frame
from jaxreg.tables.origin import ARRAY, Named, Origin

TOL = 1e-10  # the gap is an estimate; this keeps the true one under 1e-9
SMALL_TOL = 1e-20  # coefficients are right to about the square root of the gap
SMALL_CELLS = 10**6
MAX_ITER = 1000


@dataclass(frozen=True, eq=False)
class Problem:
    family: Family
    X: Any  # an array, a CSR matrix or a `Split`
    target: Targets
    weights: Shaped[np.ndarray, " m"] | None
    offset: Shaped[np.ndarray, "m outputs"] | None
    intercept: bool
    origin: Origin = ARRAY

    @classmethod
    def read(cls, X: Any, y: Any, family: str | Family, weights: Any, offset: Any, intercept: bool) -> "Problem":
        if callable(X) or hasattr(X, "as_batches") or (isinstance(X, list) and y is None):
            raise TypeError("this needs X and y in memory, or memory-mapped; only fit and fit_path take batches")
        (X, y, weights, offset), origin = _from_table(X, (y, weights, offset), intercept, False)
        model, X = families.resolve(family), inputs.matrix(X)
        inputs.require_cells(X.shape, checks.flag("intercept", intercept))
        weights = inputs.weights(weights, m := X.shape[0])
        target = targets.read(y, m, weights, model)
        inputs.require_size(X.shape[1], target.outputs)
        return cls(model, X, target, weights, inputs.offset(offset, m, target.outputs), intercept, origin)

    @classmethod
    def read_anywhere(
        cls,
        X: Any,
        y: Any,
        family: str | Family,
        weights: Any,
        offset: Any,
        intercept: bool,
        devices: Any,
        distributed: bool,
    ) -> "Problem":
        """`read`, for rows that may be in parts. Then X is their design, which holds the weights and offsets."""
        if isinstance(y, str) and y in families.FAMILIES and not is_frame(X):
            raise TypeError(f'y is "{y}", which is a family; pass family="{y}"')
        model = families.resolve(family)
        (X, y, weights, offset), origin = _from_table(X, (y, weights, offset), intercept, distributed)
        if (source := sources.read(X, y, weights, offset, devices, distributed)) is None:
            return cls.read(Named(X, origin), y, model, weights, offset, intercept)
        with float64_scope():
            design, target = survey.read(source, model, intercept)
        return cls(model, design, target, None, None, intercept, origin)

    @property
    def rows(self) -> int:
        return self.X.shape[0]

    @property
    def cells(self) -> int:
        return self.rows * self.X.shape[1]

    @property
    def weighted(self) -> bool:
        return self.X.weighted if isinstance(self.X, Split) else self.weights is not None

    @property
    def has_offset(self) -> bool:
        return (self.X.mean_offset if isinstance(self.X, Split) else self.offset) is not None

    def require_finite(self) -> None:
        if not isinstance(self.X, Split):
            checks.require_finite("X", inputs.on_host(self.X))

    @property
    def tol(self) -> float:
        """The default."""
        return SMALL_TOL if self.cells <= SMALL_CELLS else TOL

    @property
    def own(self) -> Family | None:
        """The family, unless it is built in."""
        return None if self.family in families.FAMILIES.values() else self.family

    def reweighted(self, weights: Shaped[np.ndarray, " m"]) -> "Problem":
        """The same X and classes, with the rows' weights multiplied by these."""
        weights = weights if self.weights is None else weights * self.weights
        target = targets.recount(self.target, inputs.weights(weights, len(weights)), self.family)
        return replace(self, target=target, weights=weights)

    def unpenalised(self) -> tuple[Objective, Theta]:
        """The objective, and where to start on it."""
        design = self.X
        if not isinstance(design, Split):
            design = build(self.X, self.target.y, self.weights, self.offset, self.target.outputs, self.intercept)
        theta, unit = start.choose(self.family, design, self.target.totals)
        return Objective(self.family, design, np.zeros(design.width), unit), theta


def _from_table(X: Any, given: tuple, intercept: bool, distributed: bool) -> tuple[tuple, Origin]:
    """A data frame becomes arrays, and a table in parts a source of batches. Anything else stays as it is."""
    if isinstance(X, Named):
        return (X.X, *given), X.origin
    if not is_frame(X) and not hasattr(X, "as_batches"):
        return (X, *given), ARRAY
    from jaxreg.tables import sample

    if is_frame(X):
        if given[0] is None:
            raise TypeError("y is missing; pass the targets, or the name of their column")
        return sample.read(X, given, checks.flag("intercept", intercept), distributed)
    batches, origin = X.as_batches(checks.flag("intercept", intercept), distributed)
    if given[0] is not None:
        raise TypeError('the table holds its own y; pass the family by name, as in family="logistic"')
    return (batches, *given), origin


def limits(tol: float | None, max_iter: int | None, usual_tol: float, usual_iter: int = MAX_ITER) -> tuple[float, int]:
    """A caller's `tol` and `max_iter`, checked, or else the usual ones."""
    return (
        usual_tol if tol is None else checks.nonnegative("tol", tol),
        usual_iter if max_iter is None else checks.whole("max_iter", max_iter, 0),
    )
