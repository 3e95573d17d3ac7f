"""Independent problems of one shape."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxreg.batches import chord, routes
from jaxreg.batches.fits import Fits
from jaxreg.batches.stack import Stack
from jaxreg.design.block import Table
from jaxreg.design.folded import EPS, Moments
from jaxreg.design.resident import Resident
from jaxreg.design.workers import float64_scope
from jaxreg.families import Family
from jaxreg.fitting.penalised import INFLATION
from jaxreg.fitting.penalty import Amount, Penalty
from jaxreg.fitting.problem import limits
from jaxreg.fitting.targets import Targets
from jaxreg.inference.evidence import COST_ROUNDING
from jaxreg.meter import Advance, meter
from jaxreg.pure.descent import Limits


def fit_many(
    X: Any,
    y: Any,
    family: str | Family = "linear",
    *,
    l2: Amount = 0.0,
    l1: Amount = 0.0,
    penalty_factors: Any = None,
    standardize: bool = False,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
) -> Fits:
    """What a loop over `fit` would give, for a `y` of shape (problems, rows).

    `X`, `weights` and `offset` each have a first axis for the problems, or else are shared. A problem with bad values
    gets the status "invalid" and coefficients of NaN, and the rest are fitted.

    >>> fit_many([[1.0], [2.0], [3.0]], [[2.0, 4.0, 6.0], [3.0, 2.0, 1.0]]).coef.round(6)
    array([[ 2.],
           [-1.]])
    """
    stack = Stack.read(X, y, family, weights, offset, intercept)
    like = stack.like
    penalty = Penalty.read(l1, l2, penalty_factors, standardize, like.X.shape[1])
    rule, fits = Limits(*limits(tol, max_iter, like.tol)), Fits.blank(len(stack.y), like, penalty.l1, penalty.l2)
    with float64_scope(like.cells + np.size(stack.y)), meter("fit_many", len(fits)) as advance:
        left = _least_squares(stack, penalty, rule, fits, advance)
        routes.finish(routes.Problems(like, stack.arrays, stack.problem), left, penalty, rule, fits, advance)
    fits.warn("fits")
    return fits


def _least_squares(stack: Stack, penalty: Penalty, rule: Limits, fits: Fits, advance: Advance) -> Iterable[int]:
    """Targets that share X and the weights share one factorisation. Gives the places of those that are left."""
    like, everything = stack.like, range(len(fits))
    shared = stack.X.ndim == 2 and (stack.weights is None or stack.weights.ndim == 1)
    if not (like.family.quadratic and shared) or np.any(penalty.l1) or like.X.shape[1] >= chord.MAX_PARAMETERS:
        return everything
    objective, theta = replace(like, target=Targets(np.zeros(len(like.X)), 1), offset=None).unpenalised()
    objective = replace(objective, ridge=penalty.rates(penalty.units(objective.design)).ridge)
    moments = objective.design.moments()
    if (steps := chord.Chord.at(objective, theta, np.asarray(moments.gram))) is None:
        return everything
    done = np.zeros(len(fits), bool)
    if stack.offset is None and rule.max_iter and not isinstance(steps.design, Resident):
        done = _directly(steps, moments, stack.y, fits)
        advance(int(done.sum()))

    def tables(places: np.ndarray) -> tuple:
        _, y, _, offset = stack.arrays(places)
        y = y if offset is None else np.subtract(y, offset[..., 0], dtype=float)
        return Table("y", y), np.isfinite(y).all(axis=1) & ~done[places]

    return () if done.all() else (i for i in steps.run(tables, rule, fits, advance) if not done[i])


def _directly(steps: chord.Chord, moments: Moments, y: np.ndarray, fits: Fits) -> Bool[np.ndarray, " n"]:
    """Put in `fits` the solutions of the normal equations that need no check against the rows, and say which."""
    design = steps.design
    inflation = np.max(steps.inverse.diagonal() * moments.gram.diagonal())
    if not inflation * moments.rounding <= INFLATION * EPS:
        return np.zeros(len(y), bool)
    centres = y[:, np.argmax(design.weights)] * design.columns.gain[-1]  # any value in the bulk will do
    sums = design.target_sums(y, centres)
    thetas = sums[:, :-1] @ steps.inverse
    thetas += (sums[:, :-1] - thetas @ moments.gram - thetas * steps.objective.ridge) @ steps.inverse  # undoes damping
    costs = (sums[:, -1] - np.vecdot(thetas, sums[:, :-1])) / 2
    rounding = moments.rounding * (sums[:, -1] + (np.abs(thetas) @ np.sqrt(moments.size)) ** 2)
    done = rounding < COST_ROUNDING * costs
    thetas[:, -1] += centres
    fits.put_converged(np.flatnonzero(done), *design.columns.restore(thetas[done]), costs[done], 1)
    return done
