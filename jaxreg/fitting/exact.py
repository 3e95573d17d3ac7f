"""Fitting with Newton's method: a dash for a small table, else a pass at a time."""

from collections.abc import Callable
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxreg.design import small
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.fitting.progress import LAST_GAP, Progress
from jaxreg.solvers import dash, newton
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.solvers.search import Rule, Search
from jaxreg.status import Code

SMALL_WORK = 2**24  # multiplications in one Hessian, below which sampling the curvature saves nothing
TOL_POWER = 0.6  # the last step squares a smooth loss's gap, so it may start near the tolerance's root
MAX_PARAMETERS = 8192  # a Hessian of 512 MB


def is_small(objective: Objective) -> bool:
    return objective.design.compact and is_small_shape(objective.design.rows, *objective.shape)


def is_small_shape(rows: int, outputs: int, width: int) -> bool:
    return max(rows, outputs * width) * (outputs * max(width, 8)) ** 2 <= SMALL_WORK


def dasher(objective: Objective) -> Callable[..., Theta | None]:
    """Gives a function that takes a `Progress` as far as `dash` can, and returns the next step if that is the end."""
    design, family, (outputs, q) = cast(Dense, objective.design), objective.family, objective.shape
    plain, spread = small.second_order(design, _terms, (family,)), np.arange(outputs * q) % q
    caution, (dead,) = objective.caution[spread], (design.columns.gain[spread] == 0).nonzero()

    def evaluate(x: np.ndarray) -> tuple:
        value, grad, hessian = plain(x)
        if len(dead):
            hessian[dead, dead] = 1
        return value, grad, newton.level(hessian, (outputs, q), True) if family.symmetric else hessian

    def advance(progress: Progress, ridge: np.ndarray, lasso: np.ndarray | None = None) -> Theta | None:
        tol = max(progress.tol, min(progress.tol**TOL_POWER, LAST_GAP)) if family.likelihood else progress.tol
        rule = Rule(tol, progress.max_iter - progress.n_iter, 0.0, objective.may_separate)
        end = dash.run(evaluate, progress.theta.ravel(), rule, ridge[spread], lasso, caution)
        if end.costs:
            progress.history[progress.n_iter :] = end.costs
            progress.theta, progress.gap = end.x.reshape(outputs, q), end.gap
        progress.code = Code.CONVERGED if end.converged else Code.RUNNING
        return end.step.reshape(outputs, q) if end.converged else None

    return advance


def _terms(family: Family, z: Array, y: Array) -> Array:
    slopes, losses = family.slopes(z, y)
    along = partial(family.curvatures, z, y)
    curvatures = along(0) if len(z) == 1 else jax.vmap(along)(jnp.arange(len(z))).reshape(-1, len(y))
    return jnp.concatenate([losses[None], slopes, curvatures])


def run(objective: Objective, progress: Progress) -> Search:
    """Iterate until `progress.code` says why not."""
    if progress.theta.size > MAX_PARAMETERS:
        raise ValueError(
            f'solver="newton" takes up to {MAX_PARAMETERS:,} parameters, but this model has '
            f'{progress.theta.size:,}; use solver="auto"'
        )
    if is_small(objective) and (step := dasher(objective)(progress, objective.ridge)) is not None:
        search = newton.init(progress.theta)._replace(direction=step)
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
