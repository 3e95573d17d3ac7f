"""Fitting with an optax optimiser, on all rows at once or on minibatches."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxreg.compiling import compiled
from jaxreg.design.block import Block
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.fitting import sampled
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.sampled import Descent
from jaxreg.solvers import curvature, loops
from jaxreg.solvers import optimiser as optax_loop
from jaxreg.solvers.curvature import Form
from jaxreg.solvers.objective import Evaluation, Objective
from jaxreg.solvers.optimiser import Optimiser, State
from jaxreg.solvers.preconditioner import Preconditioner
from jaxreg.solvers.search import Rule
from jaxreg.status import Code

CAUTION = 1e-3  # the loop's own estimate of the gap is crude, so it aims this much lower
LEAST_SPREAD = 0.25  # of a column's reach: a rare column scaled to unit variance would wreck a minibatch


class Frame(NamedTuple):
    """The optimiser's coordinates u, in which one learning rate suits any columns and any units of y."""

    origin: Any
    preconditioner: Preconditioner
    unit: Any  # of the predictor; its square is the cost's
    ridge: Any

    def theta(self, u: Array) -> Array:
        return self.origin + self.unit * self.preconditioner.colour(u)

    def cost(self, family: Family, block: Block, u: Array) -> Array:
        theta = self.theta(u)
        losses = family.over_rows(family.loss, block.with_offset(block.times(theta)), block.y)
        return Evaluation(jnp.sum(block.weigh(losses)), 0).penalised(theta, self.ridge).cost / self.unit**2


def run(
    optimiser: Optimiser, batch_size: int | None, seed: int, objective: Objective, progress: Progress, careful: bool
) -> None:
    """Run the optimiser, then have the result judged as any other solver's would be."""
    design, family, form = objective.design, objective.family, Form.QR if careful else sampled.fast_form(objective)
    if not isinstance(design, Dense) or (batch_size and not design.compact):
        needs = "X in one array" if batch_size is None else "X in one dense array"
        raise ValueError(
            f'an optax optimiser{" with batch_size" * bool(batch_size)} needs {needs}; leave solver="auto"'
        )
    metric = _metric(objective, progress, form)
    if metric.weak and not careful:
        progress.code = Code.ILL_CONDITIONED
        return
    if batch_size is not None:
        power = np.maximum(design.columns.power, LEAST_SPREAD**2) + objective.ridge
        scale = np.broadcast_to(power**-0.5, objective.shape)
        metric = Preconditioner(scale, None, symmetric=family.symmetric)
    unit = np.sqrt(2 * objective(progress.theta).cost) if family.quadratic else objective.unit
    frame = Frame(progress.theta, metric, float(unit) or 1.0, objective.ridge)
    rule = Rule(CAUTION * progress.tol, progress.max_iter, 0.0)
    fixed = (family, optimiser, jax.device_put(design.whole()), frame, rule)

    history: list[float] = []
    batch = None if batch_size is None else min(batch_size, design.rows)
    state = loops.run(partial(_stretch, batch, *fixed, jax.random.key(seed)), _init(*fixed), history)
    progress.theta = np.asarray(frame.theta(state.x))
    progress.history = [cost * frame.unit**2 for cost in history]

    ended = Code(int(state.code))
    progress.max_iter = progress.n_iter  # a descent that may not move only measures the gap
    Descent(objective, progress, form, float32_after=np.inf).run()
    if progress.code is Code.ILL_CONDITIONED:
        progress.code = Code.RUNNING
        Descent(objective, progress, Form.QR).run()
    if progress.code is Code.MAX_ITER:
        progress.code = Code.STALLED if ended is Code.CONVERGED else ended


def _metric(objective: Objective, progress: Progress, form: Form) -> Preconditioner:
    still, rows = np.zeros(objective.shape), sampled.ROWS_PER_DIMENSION
    metric = curvature.first(objective, progress.theta, still, form, rows)
    if metric.weak:
        metric = curvature.sample(objective, progress.theta, still, metric, form, rows)
    return metric._replace(factor=None if metric.factor is None else np.asarray(metric.factor, np.float64))


@compiled(static=2)
def _init(family: Family, optimiser: Optimiser, block: Block, frame: Frame, rule: Rule) -> State:
    return optax_loop.init(optimiser, partial(frame.cost, family, block), jnp.zeros_like(frame.origin), rule)


@compiled(static=3)
def _stretch(
    batch: int | None,
    family: Family,
    optimiser: Optimiser,
    block: Block,
    frame: Frame,
    rule: Rule,
    key: Array,
    state: State,
) -> tuple[State, Array]:
    def epoch(state: State) -> tuple:
        rows = len(block.y)
        count = -(-rows // batch)  # pyright: ignore
        order = jax.random.permutation(jax.random.fold_in(key, state.n_iter), rows)
        # The last batch is filled from the first, so that every step has the same noise.
        batches = jnp.resize(order, (count, batch))

        def on_batch(carry: tuple, picked: Array) -> tuple[tuple, None]:
            cost = partial(frame.cost, family, block.take(picked))
            return optax_loop.update(optimiser, cost, *carry, *jax.value_and_grad(cost)(carry[0])), None  # pyright: ignore

        return jax.lax.scan(on_batch, (state.x, state.inner), batches)[0]

    cost = partial(frame.cost, family, block)
    return loops.stretch(lambda state: optax_loop.step(optimiser, cost, rule, state, epoch if batch else None), state)
