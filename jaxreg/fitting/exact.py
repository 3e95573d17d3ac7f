"""Fitting with Newton's method: in one compiled loop for a small table, else a pass at a time."""

from typing import cast

import numpy as np
from jaxtyping import Array

from jaxreg.compiling import compiled
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.fitting.progress import Progress
from jaxreg.solvers import dash, newton
from jaxreg.solvers.objective import Evaluation, Objective, evaluate_block
from jaxreg.solvers.packing import Packing, pack
from jaxreg.solvers.search import Search
from jaxreg.status import Code

SMALL_WORK = 2**24  # multiplications in one Hessian, below which sampling the curvature saves nothing
MAX_PARAMETERS = 8192  # a Hessian of 512 MB


def is_small(objective: Objective) -> bool:
    return objective.design.compact and is_small_shape(objective.design.rows, *objective.shape)


def is_small_shape(rows: int, outputs: int, width: int) -> bool:
    return max(rows, outputs * width) * (outputs * max(width, 8)) ** 2 <= SMALL_WORK


@compiled(static=2)
def _packed_dash(family: Family, packing: Packing, X: Array, rest: Array) -> Array:
    theta, _, _, ridge, caution, rule = packing.unpack(rest)

    def evaluate(theta: Array) -> Evaluation:
        _, block, rows, ridge, _, _ = packing.unpack(rest)  # outside the loop, it compiles more kernels
        found = block._replace(X=X).sum_pieces(lambda piece: evaluate_block(family, True, piece, theta), rows)
        return found.penalised(theta, ridge)

    return dash.run(evaluate, theta, rule, ridge, caution, family.symmetric)


def _dash(objective: Objective, progress: Progress) -> Search:
    """Of the search that this gives, only the point and the direction mean anything."""
    block, start, rule = cast(Dense, objective.design).whole(), progress.theta, progress.rule(objective)
    rule = rule._replace(max_iter=rule.max_iter - progress.n_iter)
    rest, packing = pack(
        (start, block._replace(X=None), objective.design.rows, objective.ridge, objective.caution, rule)
    )
    found = np.asarray(_packed_dash(objective.family, packing, block.X, rest))
    (theta, step), costs = found[: 2 * start.size].reshape(2, *start.shape), found[2 * start.size :]
    facts = dash.Facts._make(found[-len(dash.Facts._fields) :].tolist())
    if facts.n_iter >= 0:
        progress.history[progress.n_iter :] = costs[: int(facts.n_iter) + 1].tolist()
        progress.theta, progress.gap = theta, facts.gap
        progress.code = Code.CONVERGED if facts.converged else Code.RUNNING
    return newton.init(progress.theta)._replace(direction=step)


def run(objective: Objective, progress: Progress) -> Search:
    """Iterate until `progress.code` says why not."""
    if progress.theta.size > MAX_PARAMETERS:
        raise ValueError(
            f'solver="newton" takes up to {MAX_PARAMETERS:,} parameters, but this model has '
            f'{progress.theta.size:,}; use solver="auto"'
        )
    if is_small(objective):
        search = _dash(objective, progress)
        if progress.code is Code.CONVERGED:
            progress.take_last_step(search)
            return search
    while True:
        search = newton.init(progress.theta, progress.n_iter)
        while progress.code is Code.RUNNING:
            rule = progress.rule(objective)
            found, symmetric = objective(search.trial, hessian=True), objective.family.symmetric
            search = newton.give_up_if(*newton.step(search, found, rule, objective.ridge, objective.caution, symmetric))
            progress.note(search)
        if progress.code is Code.DRIFTING:
            progress.settle_drift(objective, search)
        elif progress.code is Code.ILL_CONDITIONED and objective.may_separate and progress.n_iter:
            # Curvature that was there at the start has vanished.
            progress.settle_drift(objective, search)
            progress.code = Code.SEPARATED if progress.code is Code.SEPARATED else Code.ILL_CONDITIONED
        progress.take_last_step(search)
        if progress.code is not Code.RUNNING:
            return search
