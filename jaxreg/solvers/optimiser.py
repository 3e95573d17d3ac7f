"""Any optax optimiser, with the stopping rule that optax leaves out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PyTree

from jaxreg.solvers.driver import choose, inner
from jaxreg.solvers.search import Rule, close_enough, first_of
from jaxreg.status import Code

Optimiser = Any  # an `optax.GradientTransformation`; optax is slow to import, and its caller has done so
Cost = Callable[[PyTree], Array]


class State(NamedTuple):
    x: PyTree
    cost: Array
    grad: PyTree
    inner: PyTree  # the optimiser's own
    flatness: Array  # the greatest inverse curvature met along any step
    gap: Array
    n_iter: Array
    code: Array


def is_optimiser(solver: Any) -> bool:
    return callable(getattr(solver, "init", None)) and callable(getattr(solver, "update", None))


def init(optimiser: Optimiser, cost: Cost, x: PyTree, rule: Rule) -> State:
    value, grad = jax.value_and_grad(cost)(x)
    zero, count = jnp.zeros_like(value), jnp.int32(0)
    flat = ravel_pytree(grad)[0]
    gap = jnp.where(jnp.all(flat == 0), zero, jnp.inf)
    state = State(x, value, grad, optimiser.init(x), zero, gap, count, count)
    return state._replace(code=_verdict(state, rule, stalled=False))


def update(optimiser: Optimiser, cost: Cost, x: PyTree, inner: PyTree, value: Array, grad: PyTree) -> tuple:
    """One update, with the extra arguments that line searches need."""
    import optax

    extended: Any = optax.with_extra_args_support(optimiser)
    change, after = extended.update(grad, inner, x, value=value, grad=grad, value_fn=cost)
    return optax.apply_updates(x, change), jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), after, inner)


def step(optimiser: Optimiser, cost: Cost, rule: Rule, state: State, move: Callable | None = None) -> State:
    """One update, or one `move(state)` such as an epoch of them. A point that is not finite is not kept."""
    x, inner_state = move(state) if move else update(optimiser, cost, state.x, state.inner, state.cost, state.grad)
    value, grad = jax.value_and_grad(cost)(x)
    g = ravel_pytree(grad)[0]
    s, y = ravel_pytree(x)[0] - ravel_pytree(state.x)[0], g - ravel_pytree(state.grad)[0]
    curved = inner(s, y) > 0
    flatness = jnp.where(curved, jnp.maximum(state.flatness, inner(s, s) / inner(s, y)), state.flatness)
    gap = jnp.where((flatness > 0) | jnp.all(g == 0), flatness * inner(g, g) / 2, jnp.inf)
    moved = State(x, value, grad, inner_state, flatness, gap, state.n_iter + 1, state.code)
    moved = moved._replace(code=_verdict(moved, rule, stalled=jnp.all(s == 0)))
    return choose(moved.code != Code.NONFINITE, lambda: moved, lambda: state._replace(code=moved.code))


def _verdict(state: State, rule: Rule, stalled: Any) -> Array:
    # A point that stands still may be waiting on a schedule, so it ends the run only if it is close.
    x, g = ravel_pytree(state.x)[0], ravel_pytree(state.grad)[0]
    return first_of(
        (~jnp.isfinite(state.cost + jnp.sum(g)), Code.NONFINITE),
        (close_enough(state.gap, state.cost, x, g, rule, stalled), Code.CONVERGED),
        (state.n_iter >= rule.max_iter, Code.MAX_ITER),
    )
