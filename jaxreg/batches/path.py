"""One problem under a run of penalties."""

import pathlib
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxreg.batches import grid as grids
from jaxreg.batches.fits import Fits
from jaxreg.batches.grid import Grid
from jaxreg.design.workers import float64_scope
from jaxreg.families import Family
from jaxreg.fitting import outcome, penalised, strategy, wide
from jaxreg.fitting.estimation import conclude
from jaxreg.fitting.penalty import Penalty, Rates
from jaxreg.fitting.problem import Problem, limits
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.result import Fit
from jaxreg.meter import Advance, meter
from jaxreg.plots import canvas, paths
from jaxreg.pure.descent import Limits
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.status import Code

SHARED_PARAMETERS = 2048  # beyond these, exact Hessians cost a ridge path more than sharing them saves


class Path(Fits):
    """A fit for each pair of `l1` and `l2`, in the order given."""

    grid: Grid

    @property
    def l1(self) -> Float[np.ndarray, " n"]:
        return self.grid.l1

    @property
    def l2(self) -> Float[np.ndarray, " n"]:
        return self.grid.l2

    def __getitem__(self, i: int) -> Fit:
        return replace(super().__getitem__(i), l1=float(self.l1[i]), l2=float(self.l2[i]))

    def plot(self, path: str | pathlib.Path | None = None) -> Any:
        """The coefficients against the penalty, as a Matplotlib figure, saved to `path` if one is given."""
        names = self.names
        if self.coef.ndim == 3:
            outputs = range(self.coef.shape[2]) if self.classes is None else self.classes
            names = [f"{output}: {name}" for name in names for output in outputs]
        return canvas.saved(paths.coefficients(*self.grid.varying, self.coef.reshape(len(self), -1), names), path)


def fit_path(
    X: Any,
    y: Any = None,
    family: str | Family = "linear",
    *,
    l1: Any = None,
    l2: Any = None,
    penalty_factors: Any = None,
    standardize: bool = False,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
    devices: Any = None,
    distributed: bool = False,
) -> Path:
    """`fit` for each of a run of penalties, each started from its neighbour's optimum.

    One of `l1` and `l2` is a sequence, or an integer that asks for an automatic grid of that many. The other is a
    float, or a sequence to pair with it. The default is `l1=100`.

    >>> path = fit_path([[1.0], [2.0], [3.0]], [3.0, 5.0, 7.0], l1=[2.0, 1.0, 0.0])
    >>> path.coef.round(6).ravel()
    array([0. , 0.5, 2. ])
    """
    problem = Problem.read_anywhere(X, y, family, weights, offset, intercept, devices, distributed)
    penalty = Penalty.read(0.0, 0.0, penalty_factors, standardize, problem.X.shape[1])
    rule = Limits(*limits(tol, max_iter, problem.tol))
    with float64_scope(problem.cells):
        prepared = problem.unpenalised()
        grid = grids.read(l1, l2, problem, penalty, prepared)
        with meter("fit_path", len(grid.l1)) as advance:
            path = follow(problem, prepared, penalty, grid, rule, advance)
    path.warn("fits on the path")
    return path


def follow(
    problem: Problem, prepared: tuple[Objective, Theta], penalty: Penalty, grid: Grid, rule: Limits, advance: Advance
) -> Path:
    """Penalties share passes and Hessians where they can. The rest take `fit`'s own route, one by one."""
    (objective, start), path = prepared, Path.blank(len(grid.l1), problem, 0.0, 0.0)
    path.grid, units, attempt = grid, penalty.units(objective.design), strategy.automatic(problem.target.rarest)

    def own(i: int) -> Penalty:
        return penalty._replace(l1=float(grid.l1[i]), l2=float(grid.l2[i]))

    def put(i: int, end: outcome.Outcome) -> None:
        path.put(i, conclude(problem, own(i), own(i).rates(units), start, end))
        advance(1)

    shares_ridges = start.size <= SHARED_PARAMETERS and not wide.suits(objective) and not grid.l1.any()
    order, theta = grid.order, start
    shared = (grid.l1[order] > 0) | (shares_ridges & (grid.l2[order] > 0))
    together, alone = order[shared], order[~shared].tolist()
    if len(together) and penalised.suits_at_once(objective):
        unit = penalty._replace(l1=1.0, l2=1.0).rates(units)
        rates = Rates(grid.l2[together, None] * unit.ridge, grid.l1[together, None] * unit.lasso)
        thetas, costs, found = penalised.at_once(objective, start, rates, rule.max_iter)
        path.put_converged(together[found], *objective.design.columns.restore(thetas[found]), costs[found, 1], 1)
        path.details |= {i: {"history": each} for i, each in zip(together[found].tolist(), costs[found], strict=True)}
        advance(int(found.sum()))
        together = together[~found]
    together = together.tolist()
    if together:
        exempt = outcome.exempt_fit(objective, own(together[0]).rates(units), start, attempt)
        rates = (own(i).rates(units) for i in together)
        jobs = ((each._replace(ridge=each.ridge + exempt.ridge), Progress(start, *rule)) for each in rates)
        for i, progress in zip(together, penalised.follow(objective, exempt.theta, jobs, len(together)), strict=True):
            if progress.code is Code.ILL_CONDITIONED:
                alone.append(i)
            else:
                put(i, exempt.outcome(objective, progress))
    for i in alone:
        warm = grid.l2[i] and not wide.suits(objective) and np.all(penalty.factors)
        progress = Progress(theta if warm else start, *rule)
        end = outcome.reach(objective, own(i).rates(units), progress, attempt, attempt, rule.max_iter)
        theta = end.progress.theta
        put(i, end)
    return path
