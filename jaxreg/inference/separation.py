"""Separated data: the cost falls for ever along some direction, so there is no optimum."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxreg.design.block import Block
from jaxreg.families import Family
from jaxreg.solvers.objective import Objective, Theta

L2 = 1e-8  # the penalty that stands in for none, on columns scaled to a range of 1
WATCH = 1e-10  # the relative gap below which large steps are suspect
FLAT = 1e-18  # a row that moves for this relative change in cost has a probability of 0 or 1
MOVED = 1e-3  # the relative change in a predictor that counts as a move
SATURATED = 1e-3  # a slope below this belongs to a probability near 0 or 1
FAR = 30.0  # steps ahead at which to look; a separated row's loss has fallen by e⁻³⁰ there


def by_one_column(objective: Objective) -> Bool[np.ndarray, " p"]:
    """The columns in which some class lies wholly to one side of the others, ties allowed."""
    design = objective.design
    classes = range(max(2, design.outputs))
    low, high = np.stack([design.take(np.flatnonzero(design.y == k)).extremes() for k in classes], axis=1)
    found = np.zeros(design.width - 1, bool)
    for least, most in ((low, high), (-high, -low)):
        first, second = np.partition(least, 1, axis=0)[:2]
        others = np.where(least == first, second, first)  # the least value in any other class
        below = most <= others
        if not design.columns.gain[-1]:
            below &= (most <= 0) & (others >= 0)  # without an intercept the threshold is zero
        found |= below.any(axis=0)
    return found & (design.columns.gain[:-1] > 0)


def moves_rows(objective: Objective, theta: Theta, direction: Theta) -> bool:
    """Whether a step changes some row's predictor, which one between dependent columns does not."""
    return bool(objective.design.sum(_survey, (objective.family,), theta, direction)[0])


def saturated_gradient(objective: Objective, theta: Theta, direction: Theta) -> Theta:
    """The gradient from only those probabilities near 0 or 1 that a step moves, free of the others' noise."""
    return objective.design.sum(_survey, (objective.family,), theta, direction)[1]


def _survey(family: Family, block: Block, theta: Array, direction: Array) -> tuple[Array, Array]:
    score = block.times(theta)
    moved = jnp.abs(block.times(direction)) > MOVED * (1 + jnp.abs(score))
    slopes = family.slopes(block.with_offset(score), block.y)[0]
    slopes = jnp.where(moved & (jnp.abs(slopes) < SATURATED), slopes, 0)
    return jnp.any(moved), block.pull_back(block.weights[None] * slopes)


def recedes(objective: Objective, theta: Theta, grad: Theta, direction: Theta) -> bool:
    """Whether the cost levels off along Newton's `direction`, where near an optimum it would turn up."""
    slope = np.vdot(grad, direction)
    near, far = (np.vdot(objective(theta + length * direction).grad, direction) for length in (1.0, FAR))
    # A parabola's slope would rise FAR times as much over the longer stretch.
    return bool(far - slope < FAR / 5 * (near - slope) and far > 1e-4 * slope)


def penalised(objective: Objective) -> Objective:
    """The objective with `L2`. Scaling by each column's range makes the solution independent of its units."""
    low, high = objective.design.extremes()
    gain = objective.design.columns.gain
    span = high - low if gain[-1] else np.maximum(high, 0) - np.minimum(low, 0)
    return replace(objective, ridge=np.append(L2 * (span * gain[:-1]) ** 2, 0))
