"""The spread of the estimates over resamples of the rows."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg import checks
from jaxreg.batches import chord, routes
from jaxreg.batches.fits import Fits
from jaxreg.batches.resampling import Resampler
from jaxreg.design.block import Table
from jaxreg.design.workers import float64_scope
from jaxreg.families import Family
from jaxreg.fitting.estimation import estimate
from jaxreg.fitting.penalty import Amount, Penalty
from jaxreg.fitting.problem import TOL, Problem, limits
from jaxreg.fitting.result import Fit
from jaxreg.fitting.working_set import WorkingSet
from jaxreg.meter import Advance, meter
from jaxreg.pure.descent import Limits
from jaxreg.status import ConvergenceWarning

MAX_CELLS = 2**30  # of the coefficients of all the resamples: 8 GB
LEVERAGE = 0.03  # a direction that only lighter rows see is seen by too many for a resample to miss them all
LOST = 0.5  # of leverage in heavier rows, with which a resample might lose a whole direction


class Bounds(NamedTuple):
    """Each has a last axis of two: the lower bound, then the upper."""

    coef: Float[np.ndarray, "p ... 2"]
    intercept: Float[np.ndarray, "... 2"]


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A resample that failed, or that cannot determine a coefficient, does not count for it."""

    model: Fit  # of the rows as they are
    fits: Fits  # of the resamples
    resampler: Resampler = field(repr=False)

    @property
    def coef(self) -> Float[np.ndarray, "n p ..."]:
        return self._usable()[0]

    @property
    def intercept(self) -> Float[np.ndarray, "n ..."]:
        return self._usable()[1]

    @property
    def stderr(self) -> Float[np.ndarray, "p ..."]:
        """Of the coefficients."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return np.nanstd(self.coef, axis=0, ddof=1)

    def interval(self, level: float = 0.95, method: str = "percentile") -> Bounds:
        """Confidence intervals: the resamples' "percentile"s, or those reflected about the estimate ("basic")."""
        if not 0 < checks.nonnegative("level", level) < 1:
            raise ValueError(f"level is {level}, but must lie between 0 and 1, such as 0.95")
        if method not in ("percentile", "basic"):
            raise ValueError(f'method is {method!r}, but must be "percentile" or "basic"')

        def bounds(draws: np.ndarray, estimate: Any) -> np.ndarray:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                ends = np.nanquantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
            return np.moveaxis(ends if method == "percentile" else 2 * estimate - ends[::-1], 0, -1)

        return Bounds(*map(bounds, self._usable(), (self.model.coef, self.model.intercept)))

    def counts(self, i: int) -> Float[np.ndarray, " m"]:
        """By how much resample i multiplies each row's weight."""
        return self.resampler.times(range(len(self.fits))[i])

    def _usable(self) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = self.fits.coef.copy(), self.fits.intercept.copy()
        for i, details in self.fits.details.items():
            if details["stopped_short"]:
                coef[i], intercept[i] = np.nan, np.nan
            elif len(lost := np.setdiff1d(details["dependent"], self.model.dependent)):
                coef[i, lost] = np.nan
        return coef, intercept


def bootstrap(
    X: Any,
    y: Any,
    family: str | Family = "linear",
    *,
    n_resamples: int = 1000,
    seed: int = 0,
    cluster: Any = None,
    weights_are: str | None = None,
    l2: Amount = 0.0,
    l1: Amount = 0.0,
    penalty_factors: Any = None,
    standardize: bool = False,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
) -> Bootstrap:
    """`fit` on the rows, and on `n_resamples` draws of as many with replacement.

    Args:
        cluster: A label for each row. Rows with the same one are drawn together.
        weights_are: A weighted fit needs it. With "frequency", a row of weight 2 is drawn as two rows would be. With
            "sampling" or "precision" it is one row, and keeps its weight.
    """
    problem, count = Problem.read(X, y, family, weights, offset, intercept), checks.whole("n_resamples", n_resamples, 2)
    penalty = Penalty.read(l1, l2, penalty_factors, standardize, problem.X.shape[1])
    resampler, rule = Resampler.read(problem, seed, cluster, weights_are), Limits(*limits(tol, max_iter, TOL))
    if count * (problem.X.shape[1] + 1) * problem.target.outputs > MAX_CELLS:
        raise ValueError(f"{count:,} resamples would hold more than {MAX_CELLS:,} coefficients; lower n_resamples")

    def arrays(places: np.ndarray) -> tuple:
        times = np.fromiter(map(resampler.times, places), (float, problem.rows), len(places))
        return (
            problem.X,
            problem.target.y,
            times if problem.weights is None else times * problem.weights,
            problem.offset,
        )

    with float64_scope(), meter("bootstrap", count) as advance:
        model = estimate(problem, penalty, *limits(tol, max_iter, problem.tol))
        fits, batch = (
            Fits.blank(count, problem, penalty.l1, penalty.l2),
            routes.Problems(problem, arrays, lambda i: problem.reweighted(resampler.times(i))),
        )
        routes.finish(batch, _near(model, batch, resampler, penalty, rule, fits, advance), penalty, rule, fits, advance)
    if model.stopped_short:
        warnings.warn(model.message, ConvergenceWarning, stacklevel=2)
    fits.warn("resamples")
    return Bootstrap(model, fits, resampler)


def _near(
    model: Fit,
    batch: routes.Problems,
    resampler: Resampler,
    penalty: Penalty,
    rule: Limits,
    fits: Fits,
    advance: Advance,
) -> Iterable[int]:
    """Most resamples have about the Hessian of the whole. Gives the places of those that are left."""
    assert model.evidence
    objective, theta = model.evidence.objective, model.evidence.theta
    varies = np.any(penalty.l1) or (penalty.standardize and np.any(penalty.l2))
    if varies or not model.converged or theta.size > chord.MAX_PARAMETERS:
        return range(len(fits))
    whole = WorkingSet(objective, np.ones(theta.shape, bool))
    if (steps := chord.Chord.at(objective, theta, whole.hessian(theta.ravel()))) is None:
        return range(len(fits))
    leverages = steps.leverages()
    heavy = np.flatnonzero(resampler.by_unit(leverages) > LEVERAGE)

    def tables(places: np.ndarray) -> tuple:
        weights = batch.arrays(places)[2]
        weights /= weights.sum(axis=1, keepdims=True)
        return Table("weights", weights), (weights[:, heavy] == 0) @ leverages[heavy] < LOST

    return steps.run(tables, rule, fits, advance)
