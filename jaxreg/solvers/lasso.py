"""The exact minimum of a quadratic model plus `lasso · |x|`, by an active-set method.

On a face, where each entry keeps its sign or stays zero, the cost is smooth and one linear solve finds its least
point. Unlike coordinate descent, this is not slowed by correlated columns.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.solvers.driver import Vector, choose, matmul, namespace, repeat

SLACK = 1e-10  # a slope that exceeds its penalty by less than this share may be rounding
LEAST_ENTRANTS = 32  # beyond these a face at most doubles, which keeps it from far outgrowing the matrix's rank
LENGTHS = 0.5 ** np.arange(4)  # at which a step that crosses zero is tried, with the crossing entries held there
SPARE_ROUNDS = 100  # beyond two for each entry; only a model that is not convex needs as many

Entries = Float[Vector, " n"]


class Model(NamedTuple):
    hessian: Float[Vector, "n n"]  # without the ridge
    ridge: Entries
    lasso: Entries
    solve: Callable[[Bool[Vector, " n"], Entries], Entries]  # with some rows and columns of the ridged Hessian

    def times(self, steps: Float[Vector, "k n"]) -> Float[Vector, "k n"]:
        return matmul(steps, self.hessian) + self.ridge[None] * steps


class State(NamedTuple):
    x: Entries
    slope: Entries  # of the model at x, with the ridge
    signs: Entries  # of the face; 0 for an entry that is held at zero or has no penalty
    settled: Entries  # the signs of the last face whose least point was reached
    rounds: Any  # that are left; 0 once it is done


def minimise(model: Model, x: Entries, slope: Entries, forecast: Entries | None = None) -> tuple[Entries, Entries]:
    """From `x`, where the model has this `slope`, to the least point and the slope there.

    A `forecast` of that last slope picks a better first face.
    """
    signs = _admit(model, x, slope if forecast is None else forecast)
    state = State(x, slope, signs, signs + 3, np.int32(SPARE_ROUNDS + 2 * len(x)))
    return repeat(lambda state: state.rounds > 0, lambda state: _round(model, state), state)[:2]


def subgradient(lasso: Entries, x: Entries, slope: Entries) -> Entries:
    """The slope of `lasso · |x|` that comes nearest to cancelling `slope`."""
    xp = namespace(x)
    return xp.where(x == 0, xp.minimum(xp.maximum(-slope, -lasso), lasso), lasso * xp.sign(x))


def _round(model: Model, state: State) -> State:
    xp, (x, slope, signs, settled, rounds) = namespace(state.x), state
    step = -model.solve((signs != 0) | (model.lasso == 0), slope + model.lasso * signs)
    crossing = signs * (x + step) < 0
    refused = crossing & (x == 0)

    def arrive() -> State:
        there, slope_there = x + step, slope + model.times(step[None])[0]
        wider = _admit(model, there, slope_there)
        done = (wider == signs).all() | (signs == settled).all()
        return State(there, slope_there, wider, signs, xp.where(done, 0, rounds - 1))

    def stop_short() -> State:
        there, slope_there = _short_of_zero(model, state, step, crossing)
        return State(there, slope_there, xp.where(there == 0, 0, signs), settled, rounds - 1)

    return choose(
        refused.any(),
        lambda: state._replace(signs=xp.where(refused, 0, signs), rounds=rounds - 1),
        lambda: choose(crossing.any(), stop_short, arrive),
    )


def _admit(model: Model, x: Entries, slope: Entries) -> Entries:
    """The signs of `x`, with those of the zeros whose slope most exceeds their penalty."""
    xp, penalised = namespace(x), model.lasso > 0
    slack = max(SLACK, 10 * float(xp.finfo(x.dtype).eps))
    excess = xp.where(penalised & (x == 0), abs(slope) / xp.where(penalised, model.lasso, 1) - (1 + slack), 0)
    most, enters = xp.maximum(xp.count_nonzero(x), LEAST_ENTRANTS), excess > 0
    enters = choose(xp.count_nonzero(enters) > most, lambda: excess >= xp.sort(excess)[-most], lambda: enters)
    return xp.where(enters, -xp.sign(slope), xp.sign(x) * penalised)


def _short_of_zero(model: Model, state: State, step: Entries, crossing: Bool[Vector, " n"]) -> tuple[Entries, Entries]:
    """The best of a few points along the step. The first crossing is among them, so the cost falls."""
    xp, x = namespace(step), state.x
    reach = xp.where(crossing, -x / xp.where(crossing, step, 1), xp.inf)
    lengths = xp.append(xp.asarray(LENGTHS, x.dtype), reach.min())[:, None]
    points = xp.where(lengths >= reach[None], 0, x[None] + lengths * step[None])
    moves = points - x[None]
    turns = model.times(moves)
    rises = (moves * ((state.slope + model.lasso * state.signs)[None] + turns / 2)).sum(axis=1)
    best = xp.argmin(xp.where(lengths[:, 0] < reach.min(), xp.inf, rises))
    return points[best], state.slope + turns[best]
