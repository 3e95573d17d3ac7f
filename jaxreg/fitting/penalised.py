"""The route for a run of penalties. Small problems skip the working sets, whose upkeep would be most of their time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import cast

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.design.small import Small
from jaxreg.fitting import exact, outliers, screening
from jaxreg.fitting.penalty import Rates
from jaxreg.fitting.progress import Progress
from jaxreg.solvers import pivoting
from jaxreg.solvers.driver import inverse_root
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.status import Code

INFLATION = 1e4  # of a coefficient's variance by the other columns, up to which one solve keeps eleven digits
AT_ONCE_CELLS = 2**24  # of the penalties' Hessians and residuals


def follow(
    objective: Objective, theta: Theta, jobs: Iterable[tuple[Rates, Progress]], count: int
) -> Iterator[Progress]:
    """As `screening.follow`, which takes over at the first sign of difficulty."""
    jobs, narrow = iter(jobs), theta.size <= pivoting.MAX_ENTRIES and len(theta) == 1
    if not (narrow and exact.is_small(objective)) or outliers.present(objective):
        yield from screening.follow(objective, theta, jobs, count)
        return
    direct = count == 1 and suits_at_once(objective) and not theta[:, :-1].any()
    dash = None if direct else exact.dasher(objective)
    for done, (rates, progress) in enumerate(jobs):
        if dash is None:
            thetas, costs, found = at_once(objective, theta, Rates(*(each[None] for each in rates)), progress.max_iter)
            if found[0]:
                progress.theta, progress.history = thetas, costs[0].tolist()
                progress.code, progress.gap = Code.CONVERGED, 0.0
        else:
            progress.theta = theta
            if (step := dash(progress, rates.ridge, rates.lasso if rates.lasso.any() else None)) is not None:
                progress.theta = progress.theta + step  # which makes the zeros exact
                progress.history[-1] -= progress.gap
        if progress.code is not Code.CONVERGED:
            progress.history = []
            yield from screening.follow(objective, theta, chain([(rates, progress)], jobs), count - done)
            return
        theta = progress.theta
        yield progress


def suits_at_once(objective: Objective) -> bool:
    design = objective.design
    return objective.family.quadratic and isinstance(design, Small) and design.width <= pivoting.MAX_ENTRIES


def at_once(
    objective: Objective, start: Theta, rates: Rates, max_iter: int
) -> tuple[Float[np.ndarray, "n q"], Float[np.ndarray, "n 2"], Bool[np.ndarray, " n"]]:
    """Least squares under each row of `rates`: the optima, the costs at `start` and there, and which can be trusted."""
    design, (n, q), centre = cast(Small, objective.design), rates.ridge.shape, start[0, -1]
    gram, right = design.moments(centre)[:2]
    gram[-1, -1] += not design.columns.gain[-1]
    root = inverse_root(gram.copy())
    if not (
        max_iter
        and n * (q * q + design.rows) <= AT_ONCE_CELLS
        and (root**2 * gram.diagonal()).sum(axis=0).max() <= INFLATION
    ):
        return np.zeros((n, q)), np.zeros((n, 2)), np.zeros(n, bool)
    hessians, plain = gram + rates.ridge[:, None] * np.eye(q), root.T.dot(root.dot(right))
    guess = plain * (abs(plain) > rates.lasso * (root**2).sum(axis=0))
    x, found = pivoting.minimise(hessians, right, rates.lasso, guess)
    y, shares = design.target(slice(None), centre) * (design.weights > 0), design.weights / np.float64(2 * design.total)
    costs = np.full((n, 2), shares.dot(y * y))
    residuals = x.dot(design.with_ones(slice(None)).T) - y
    costs[:, 1] = np.square(residuals).dot(shares) + np.vecdot(abs(x), rates.lasso + rates.ridge * abs(x) / 2)
    return x + start, costs, found & np.isfinite(costs[:, 1])
