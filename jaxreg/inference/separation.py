"""Separated data: the cost falls for ever along some direction, so there is no optimum."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxreg.design.block import Block
from jaxreg.design.columns import WILD
from jaxreg.design.dense import Dense
from jaxreg.design.folded import widen
from jaxreg.families import Family
from jaxreg.solvers.driver import namespace
from jaxreg.solvers.objective import Objective, Theta

L2 = 1e-8  # the penalty that stands in for none, on columns scaled to a range of 1
WATCH = 1e-10  # the relative gap below which large steps are suspect
VANISHED = 1e-13  # of the first cost, or of 1 if that is less
FLAT = 1e-18  # a row that moves for this relative change in cost has a probability of 0 or 1
MOVED = 1e-3  # the relative change in a predictor that counts as a move
SATURATED = 1e-3  # a slope below this belongs to a probability near 0 or 1
GROWING = 1e-2  # the share of the fastest growth that counts as growth
FAR = 30.0  # steps ahead at which to look; a separated row's loss has fallen by e⁻³⁰ there


def by_one_column(objective: Objective) -> Bool[np.ndarray, " p"]:
    """The columns in which some class lies wholly to one side of the others, ties allowed."""
    design = objective.design

    def extremes(part: Dense) -> tuple:
        return tuple(
            np.stack([part.take(np.flatnonzero(rows)).extremes() for rows in _classes(objective, part.y)], axis=1)
        )

    low, high = design.fold(extremes, widen)
    found = np.zeros(design.width - 1, bool)
    for least, most in ((low, high), (-high, -low)):
        first, second = np.partition(least, 1, axis=0)[:2]
        others = np.where(least == first, second, first)  # the least value in any other class
        below = most <= others
        if not design.columns.gain[-1]:
            below &= (most <= 0) & (others >= 0)  # without an intercept the threshold is zero
        found |= below.any(axis=0)
    return found & (design.columns.gain[:-1] > 0)


def _classes(objective: Objective, y: np.ndarray) -> Iterator[Bool[np.ndarray, " m"]]:
    """With one output, the rows whose predictor must not rise for ever, and those whose must not fall."""
    margin = objective.family.margin
    if objective.family.symmetric or margin is None:
        return (y == k for k in range(objective.design.outputs))
    return (margin(np.int8(sign), y) <= 0 for sign in (1, -1))


def moves_rows(objective: Objective, theta: Theta, direction: Theta, wild: bool = False) -> bool:
    """Whether a step changes some row's predictor, which one between dependent columns does not.

    Any step moves a row with a wild value, which is no sign of separation, so those count only if asked for.
    """
    return bool(
        objective.design.sum(_survey, (objective.family,), np.stack([theta, direction]), np.inf if wild else WILD)[0]
    )


def saturated_gradient(objective: Objective, theta: Theta, direction: Theta) -> Theta:
    """The gradient from only those probabilities near 0 or 1 that a step moves, free of the others' noise."""
    return objective.design.sum(_survey, (objective.family,), np.stack([theta, direction]), WILD)[1]


def _survey(family: Family, block: Block, vectors: Array, limit: Array) -> tuple[Array, Array]:
    score, step = jnp.split(block.times(vectors.reshape(-1, vectors.shape[2])), 2)
    moved = jnp.abs(step) > MOVED * (1 + jnp.abs(score))
    moved &= block.reach()[None] <= limit
    slopes = family.slopes(block.with_offset(score), block.y)[0]
    slopes = jnp.where(moved & (jnp.abs(slopes) < SATURATED), slopes, 0)
    return jnp.any(moved), block.pull_back(block.weigh(slopes))


def recedes(objective: Objective, theta: Theta, grad: Theta, direction: Theta) -> bool:
    """Whether the cost levels off along Newton's `direction`, where near an optimum it would turn up."""
    slope = np.vdot(grad, direction)
    near, far = (np.vdot(objective(theta + length * direction).grad, direction) for length in (1.0, FAR))
    # A parabola's slope would rise FAR times as much over the longer stretch.
    return bool(far - slope < FAR / 5 * (near - slope) and far > 1e-4 * slope)


def penalty(objective: Objective) -> float:
    """`L2`, or less for small rates, whose whole cost is small."""
    return float(penalty_for(objective.family, objective.design.mean_y))


def penalty_for(family: Family, mean_y: Any) -> Any:
    small = family.targets == "real" and family.margin is not None
    return L2 * namespace(mean_y).where(small & (mean_y > 0) & (mean_y < 1), mean_y, 1)


def penalised(objective: Objective) -> Objective:
    """The objective with that penalty. Scaling by each column's range makes the solution independent of its units."""
    return replace(objective, ridge=penalty(objective) * objective.design.spans() ** 2)


def growing(objective: Objective, theta: Theta, stiffer: Theta) -> Bool[np.ndarray, " p"]:
    """The columns whose coefficients only the penalty holds back, given the solution for a `stiffer` one."""
    change = (np.abs(theta - stiffer).max(axis=0) * np.sqrt(objective.ridge))[:-1]
    return change > GROWING * change.max(initial=0)
