"""Limited-memory BFGS, started from a preconditioner in place of the identity."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.products import inner
from jaxreg.solvers import search as line
from jaxreg.solvers.objective import Evaluation
from jaxreg.solvers.preconditioner import Preconditioner

MEMORY = 10  # pairs kept; with a preconditioner, more save no passes


class Memory(NamedTuple):
    """The latest steps s and changes of gradient y, oldest first. An empty slot has ρ = 1 / sᵀy of 0."""

    s: Float[Array, "memory ..."]
    y: Float[Array, "memory ..."]
    rho: Float[Array, " memory"]


class State(NamedTuple):
    search: line.Search
    memory: Memory


def init(x: Any, n_iter: int = 0, memory: int = MEMORY) -> State:
    empty: Any = np.zeros((memory, *x.shape), x.dtype)
    return State(line.init(x, n_iter), Memory(empty, empty, np.zeros(memory, x.dtype)))  # pyright: ignore


def restart(state: State) -> State:
    """Ask for the current point again, as after a change of preconditioner or precision. The memory stays."""
    return state._replace(search=line.init(state.search.x, int(state.search.n_iter)))


@jax.jit
def step(state: State, found: Evaluation, rule: line.Rule, preconditioner: Preconditioner | None) -> State:
    """Take in the evaluation at `state.search.trial`."""
    search, (_, moves) = state.search, line.judge(state.search, found, rule)
    s, y = search.length * search.direction, found.grad - search.grad
    curved = moves & (inner(s, y) > jnp.finfo(s.dtype).tiny)
    memory = jax.tree.map(
        lambda held, new: jnp.where(curved, jnp.concatenate([held[1:], new[None]]), held),
        state.memory,
        Memory(s, y, 1 / inner(s, y)),
    )

    def peel(q: Array, pair: Memory) -> tuple[Array, Array]:
        alpha = pair.rho * inner(pair.s, q)
        return q - alpha * pair.y, alpha

    def restore(r: Array, each: tuple[Memory, Array]) -> tuple[Array, None]:
        pair, alpha = each
        return r + (alpha - pair.rho * inner(pair.y, r)) * pair.s, None

    g, latest = found.grad, memory.y[-1]
    q, alphas = jax.lax.scan(peel, g, memory, reverse=True)
    q, plain, probe = (q, g, latest) if preconditioner is None else preconditioner.solve(jnp.stack([q, g, latest]))
    # With nothing to go by, the first step moves the point by at most 1.
    blind = 1 / jnp.maximum(jnp.max(jnp.abs(g)), jnp.finfo(g.dtype).tiny) if preconditioner is None else 1
    scale = jnp.where(memory.rho[-1] > 0, 1 / (memory.rho[-1] * inner(latest, probe)), blind)
    direction = -jax.lax.scan(restore, scale * q, (memory, alphas))[0]

    decrement = -inner(g, direction)
    if preconditioner is None:
        gap = jnp.where(curved | jnp.all(g == 0), decrement / 2, jnp.inf)
    else:
        gap = preconditioner.doubt * jnp.maximum(decrement, inner(g, plain)) / 2
    return State(line.advance(search, found, rule, direction, gap), memory)
