"""Fitting with Newton's method: in one compiled loop for a small table, else a pass at a time."""

from functools import partial
from typing import cast

import numpy as np
from jaxtyping import Array

from jaxreg.compiling import compiled
from jaxreg.design.block import Block
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.fitting.progress import Progress
from jaxreg.solvers import loops, newton
from jaxreg.solvers.objective import Objective, evaluate_block
from jaxreg.solvers.packing import Packing, pack
from jaxreg.solvers.search import Rule, Search
from jaxreg.status import Code

SMALL_WORK = 2**24  # multiplications in one Hessian, below which sampling the curvature saves nothing
MAX_PARAMETERS = 8192  # a Hessian of 512 MB


def is_small(objective: Objective) -> bool:
    outputs, q = objective.shape
    work = max(objective.design.rows, outputs * q) * (outputs * max(q, 8)) ** 2
    return objective.design.compact and work <= SMALL_WORK


@compiled(static=3)
def _packed_stretch(family: Family, ours: Packing, theirs: Packing, X: Array, state: Array, rest: Array) -> Array:
    def step(search: Search) -> Search:
        block, rows, ridge, caution, rule = theirs.unpack(rest)  # outside the loop, it compiles more kernels
        block = block._replace(X=X)
        found = block.sum_pieces(lambda piece: evaluate_block(family, True, piece, search.trial), rows)
        found = found.penalised(search.trial, ridge)
        return newton.give_up_if(*newton.step(search, found, rule, ridge, caution, family.symmetric))

    return pack(loops.stretch(step, ours.unpack(state)))[0]


def _stretch(objective: Objective, block: Block, rule: Rule, search: Search) -> tuple[Search, np.ndarray]:
    state, ours = pack(search)
    rest, theirs = pack((block._replace(X=None), objective.design.rows, objective.ridge, objective.caution, rule))
    found = np.asarray(_packed_stretch(objective.family, ours, theirs, block.X, state, rest))
    return ours.unpack(found), found[len(state) :]


def run(objective: Objective, progress: Progress) -> Search:
    """Iterate until `progress.code` says why not."""
    if progress.theta.size > MAX_PARAMETERS:
        raise ValueError(
            f'solver="newton" takes up to {MAX_PARAMETERS:,} parameters, but this model has '
            f'{progress.theta.size:,}; use solver="auto"'
        )
    block = cast(Dense, objective.design).whole() if is_small(objective) else None
    while True:
        rule, search = progress.rule(objective), newton.init(progress.theta, progress.n_iter)
        if block is not None:
            search = loops.run(partial(_stretch, objective, block, rule), search, progress.history)
            progress.note(search)
        while progress.code is Code.RUNNING:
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
