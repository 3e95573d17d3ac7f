"""The solvers' steps in one traced loop."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxreg.fitting import first_order
from jaxreg.fitting.progress import NOISE, REACH, SHARP_NOISE
from jaxreg.inference.separation import FLAT, MOVED, VANISHED
from jaxreg.pure.task import Form, Task
from jaxreg.solvers import lbfgs, newton, optimiser
from jaxreg.solvers.curvature import DOUBT_OF_DIAGONAL, own_curvatures
from jaxreg.solvers.objective import TRUSTED_STEP, Evaluation, Theta, evaluate_block
from jaxreg.solvers.preconditioner import Preconditioner, from_gram, unit_scale
from jaxreg.solvers.search import Rule, Search
from jaxreg.status import Code

NEWTON_PARAMETERS = 512  # beyond these, a few Hessians take longer than L-BFGS's many passes
FACTOR_WIDTH = 4096  # beyond this the preconditioner is diagonal
CACHED_CELLS = 2**20  # of X; a CPU forms a larger one's Hessian sooner in pieces
PIECE_ROWS = 2048
FLOAT32_FLAT = 2e-8  # stands in for `FLAT`, which is far below its rounding
LAST_STEP = 1e-6  # the relative gap within which a step is safe without a look at its cost
LONG_MOVE = 0.25  # a predictor that a step of no cost moves this far is on its way to infinity


class Method(NamedTuple):
    solver: Any  # "newton" or "lbfgs"
    optimiser: Any = None  # from optax, which takes the steps; the solver then only judges them


class Limits(NamedTuple):
    tol: Any
    max_iter: Any


class End(NamedTuple):
    theta: Theta
    cost: Float[Array, ""]
    n_iter: Array
    code: Array
    weak: Bool[Array, ""]  # whether the columns are dependent, or nearly, where it ended


def descend(form: Form, method: Method, task: Task, limits: Limits, patient: bool = True) -> End:
    """Minimise from `task.start`. Unless `patient`, stop at the first sign of hard data."""
    family, (ridge, lasso), dtype = form.family, task.rates, task.start.dtype
    eps, penalised = float(jnp.finfo(dtype).eps), jnp.any(ridge + lasso > 0)
    noise = max(NOISE if family.likelihood else SHARP_NOISE, 30 * eps)
    watch = jnp.where(may_separate(form, task), FLAT if dtype == np.float64 else FLOAT32_FLAT, 0)
    vanished = VANISHED * jnp.minimum(1, jnp.sum(task.block.weigh(task.block.y)))  # a cost is about the size of y
    rule = Rule(*limits, noise, watch, REACH * task.unit, vanished=vanished)
    caution = task.columns.typical / (TRUSTED_STEP * task.unit)

    def evaluate(theta: Theta) -> Evaluation:
        block, one = task.block, partial(evaluate_block, family, method.solver == "newton", theta=theta)
        if method.solver == "newton" and block.X.size > CACHED_CELLS:
            pieces = partial(block.sum_pieces, one, PIECE_ROWS)
            found = jax.lax.platform_dependent(cpu=pieces, default=partial(one, block))
        else:
            found = one(block)
        return found._replace(misfits=found.misfits + penalised).penalised(theta, ridge)

    x, n_iter, diverged = task.start, 0, False
    if method.optimiser is not None:
        x, n_iter, diverged = _optimise(form, method.optimiser, task, rule)
        rule = rule._replace(max_iter=n_iter)
    search = newton.init(x)._replace(n_iter=jnp.int32(n_iter), code=jnp.int32(jnp.where(task.valid, 0, Code.INVALID)))
    if method.solver == "newton":
        memory = ()

        def step(search: Search, memory: Any, rule: Rule) -> tuple:
            kinks = lasso if form.sparse else None
            search, weak = newton.step(search, evaluate(search.trial), rule, ridge, caution, family.symmetric, kinks)
            return search, weak, ()
    else:
        inverse, blank = preconditioner(form, task, x), lbfgs.Pair(search.grad, search.grad, search.grad, search.cost)
        memory = lbfgs.init(x)._replace(search=None, pairs=(blank,) * lbfgs.MEMORY)

        def step(search: Search, memory: Any, rule: Rule) -> tuple:
            state = lbfgs.step(memory._replace(search=search), evaluate(search.trial), rule, inverse)
            return state.search, jnp.asarray(inverse.weak), state._replace(search=None)

    def body(carry: tuple) -> tuple:
        search, weak, memory = step(carry[0], carry[2], rule._replace(watch=carry[3]))
        if not patient:
            return newton.give_up_if(search, weak | task.wild), weak, memory, carry[3]
        code, watch = _second_look(task, search, weak, rule._replace(watch=carry[3]))
        return search._replace(code=code), weak, memory, watch

    first = jax.tree.map(jnp.asarray, (search, False, memory, jnp.asarray(rule.watch, dtype)))
    search, weak, *_ = jax.lax.while_loop(lambda carry: carry[0].code == Code.RUNNING, body, first)
    last = (search.code == Code.CONVERGED) & ((search.gap <= LAST_STEP * jnp.abs(search.cost)) | form.sparse)
    theta, cost = jnp.where(last, search.x + search.direction, search.x), search.cost - jnp.where(last, search.gap, 0)
    return End(theta, cost, search.n_iter, jnp.where(diverged, np.int32(Code.NONFINITE), search.code), weak)


def _second_look(task: Task, search: Search, weak: Array, rule: Rule) -> tuple[Array, Array]:
    """The code and the watch, after seeing what the next step would do to the rows."""
    drifting, walled = search.code == Code.DRIFTING, task.wild & (search.code == Code.CONVERGED)

    def largest_moves() -> Array:
        z, move = (jnp.abs(task.block.times(each)) for each in (search.x, search.direction))
        return jnp.stack([move.max(), jnp.max(move / (1 + z))])

    move, relative = jax.lax.cond(drifting | walled, largest_moves, lambda: jnp.zeros(2, search.x.dtype))
    idle = drifting & (move < LONG_MOVE)  # as between dependent columns, which is no sign of separation
    plateau = walled & (relative > MOVED)  # see `outliers`
    stuck = (search.tries > 0) | (search.n_iter >= rule.max_iter)
    code = jnp.where(idle | plateau, np.int32(Code.RUNNING), search.code)
    return jnp.where((plateau & stuck) | (walled & weak & ~plateau), np.int32(Code.STALLED), code), rule.watch * ~idle


def may_separate(form: Form, task: Task) -> Bool[Array, ""]:
    return jnp.any((task.tiny > 0) & (task.rates.ridge == 0)) & (form.family.margin is not None)


def preconditioner(form: Form, task: Task, theta: Theta) -> Preconditioner:
    """One factor for every output, from the curvature at `theta`."""
    block, ridge = task.block, task.rates.ridge
    h = block.weigh(own_curvatures(form.family, block.with_offset(block.times(theta)), block.y).mean(axis=0))
    if len(ridge) > FACTOR_WIDTH:
        inverse = Preconditioner(unit_scale(block.squares(h) + ridge)[None], None)
    else:
        inverse = from_gram(block.gram(h), ridge, float(jnp.finfo(h.dtype).eps))
    return inverse._replace(doubt=DOUBT_OF_DIAGONAL, symmetric=form.family.symmetric)


def _optimise(form: Form, chosen: Any, task: Task, rule: Rule) -> tuple[Theta, Array, Array]:
    unit, family = task.unit, form.family
    if family.quadratic:
        unit = jnp.sqrt(2 * evaluate_block(family, False, task.block, task.start).cost)
    frame = first_order.Frame(
        task.start, preconditioner(form, task, task.start), jnp.where(unit > 0, unit, 1), task.rates.ridge
    )
    cost, rule = partial(frame.cost, family, task.block), Rule(first_order.CAUTION * rule.tol, rule.max_iter, 0.0)
    state = optimiser.init(chosen, cost, jnp.zeros_like(task.start), rule)
    state = jax.lax.while_loop(
        lambda each: each.code == Code.RUNNING, partial(optimiser.step, chosen, cost, rule), state
    )
    return frame.theta(state.x), state.n_iter, state.code == Code.NONFINITE
