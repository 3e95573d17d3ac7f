"""A run of penalties, each solved on the few coefficients that matter, then checked against every column."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np
from jaxtyping import Bool

from jaxreg.design.dense import SWEEP_VECTORS
from jaxreg.families import Family
from jaxreg.fitting.exact import MAX_PARAMETERS
from jaxreg.fitting.lockstep import Lockstep
from jaxreg.fitting.penalty import Rates
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.working_set import WorkingSet
from jaxreg.solvers.lasso import SLACK
from jaxreg.solvers.objective import Evaluation, Objective, Theta
from jaxreg.solvers.preconditioner import WEAK
from jaxreg.status import Code

GROUP = SWEEP_VECTORS[0]  # penalties in a pass; with more, the last start too far from their optimum
FACTOR_CELLS = 2**25  # that a group's factors may take in all
LEAST_ENTRIES = 64  # a working set may always grow by this many, or else double
ENTRIES_PER_PENALTY = 8  # up to this, one Hessian of everything costs less than growing a working set
MARGIN = 1.5  # times the entries that are wanted now, so that the set seldom has to be made again

Point = tuple[Theta, Evaluation]  # unpenalised


def follow(
    objective: Objective, theta: Theta, jobs: Iterable[tuple[Rates, Progress]], count: int
) -> Iterator[Progress]:
    """Take each of `count` jobs to its end, the strongest penalty first.

    One without L1 may end as ill conditioned, which `strategy` can mend.
    """
    point, lockstep = evaluate(objective, [theta])[0], None
    size = max(1, min(GROUP, FACTOR_CELLS // min(theta.size, 2 * objective.design.rows, MAX_PARAMETERS) ** 2))
    everything = theta.size <= max(LEAST_ENTRIES, min(ENTRIES_PER_PENALTY * count, objective.design.rows))
    for group in batched(jobs, size):
        points, left, keep = [point] * len(group), list(range(len(group))), False
        if not point[1].finite:
            group[0][1].history = [np.nan]
            yield group[0][1]
            return
        while left:
            chosen = _choose([points[i] for i in left], [group[i][0] for i in left], lockstep, everything, keep)
            if lockstep is None or chosen is not lockstep.part.chosen:
                lockstep = Lockstep(WorkingSet(objective, chosen))
            for i, end in zip(left, _solve(lockstep, [points[i] for i in left], [group[i] for i in left]), strict=True):
                points[i] = end
            left = [
                i
                for i in left
                if group[i][1].code is Code.CONVERGED
                and _excess(points[i], group[i][0])[~chosen].max(initial=0) > 1 + SLACK
            ]
            keep = True
        point = points[-1]
        yield from (progress for _, progress in group)


def evaluate(objective: Objective, thetas: list[Theta]) -> list[Point]:
    costs, grads = objective.design.sweep(Family.slopes, (objective.family,), np.stack(thetas))
    return list(zip(thetas, map(Evaluation, costs, grads), strict=True))


def _solve(lockstep: Lockstep, points: list[Point], jobs: list[tuple[Rates, Progress]]) -> list[Point]:
    part = lockstep.part
    starts = {id(theta): (theta[part.chosen], found._replace(grad=found.grad[part.chosen])) for theta, found in points}
    rates = [Rates(*(each[part.columns] for each in job[0])) for job in jobs]
    descents = lockstep.run([starts[id(theta)] for theta, _ in points], rates, [job[1] for job in jobs])
    ends = []
    for descent in descents:
        plan, progress = descent.plan, descent.progress
        # The last step is too small to need a pass, and it makes the zeros exact.
        x, found = (plan.target, plan.arrival) if progress.code is Code.CONVERGED else plan[:2]
        progress.theta, progress.history[-1] = part.spread(x), descent.cost(x, found)
        if progress.keep:
            progress.keep(progress.theta)
        if not descent.rates.lasso.any() and (descent.face.error > WEAK or progress.code is Code.STALLED):
            progress.code = Code.ILL_CONDITIONED
        ends.append((progress.theta, found._replace(grad=part.spread(found.grad))))
    return ends if part.chosen.all() else evaluate(part.objective, [theta for theta, _ in ends])


def _excess(point: Point, rates: Rates) -> Theta:
    """Each slope over its L1 penalty: above 1, zero is not optimal. It is infinite for an entry that is in use."""
    theta, found = point
    free = (rates.lasso == 0) & (found.grad != 0)
    return np.where(free | (theta != 0), np.inf, np.nan_to_num(np.abs(found.grad) / rates.lasso))


def _choose(
    points: list[Point], rates: list[Rates], old: Lockstep | None, everything: bool, keep: bool
) -> Bool[np.ndarray, "outputs q"]:
    """The old working set if it will do, or else the entries in use and the likeliest others."""
    if old and old.part.chosen.all():
        return old.part.chosen
    excess = np.maximum.reduce([_excess(point, own) for point, own in zip(points, rates, strict=True)])
    excess[:, -1], excess[:, np.isinf(excess).any(axis=0) & (rates[0].lasso == 0)] = np.inf, np.inf
    if old and not np.any((excess > 1 + SLACK) & ~old.part.chosen):
        return old.part.chosen
    used = np.count_nonzero(np.isinf(excess))
    if old and keep:  # so that no entry goes in and out for ever
        excess[old.part.chosen] = np.inf
    held = np.count_nonzero(np.isinf(excess))
    wanted = np.count_nonzero(excess > 1) - held
    size = held + int(min(MARGIN * wanted + LEAST_ENTRIES / 4, max(used, LEAST_ENTRIES)))
    if held + (wanted > 0) > MAX_PARAMETERS:
        raise ValueError(f"with l1, up to {MAX_PARAMETERS:,} coefficients can be nonzero, but more are; raise l1")
    if (everything or 2 * size >= excess.size) and excess.size <= MAX_PARAMETERS:
        return np.ones(excess.shape, bool)
    size = min(size, MAX_PARAMETERS)
    chosen = np.zeros(excess.size, bool)
    chosen[np.argpartition(excess.ravel(), -size)[-size:]] = True
    return chosen.reshape(excess.shape)
