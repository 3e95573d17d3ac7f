"""Running steps inside `jit`, in stretches short enough for Ctrl-C, and keeping the costs on the way.

A state is anything with `cost`, `n_iter` and `code`.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.status import Code

STRETCH = 32  # iterations between returns to Python


def stretch[State: Any](step: Callable[[State], State], state: State) -> tuple[State, Float[Array, " stretch"]]:
    """Step until the state stops or the stretch ends. Entry i of the costs is for iteration `state.n_iter + i`."""
    first = state.n_iter

    def body(carry: tuple[State, Array]) -> tuple[State, Array]:
        state = step(carry[0])
        return state, carry[1].at[state.n_iter - first].set(state.cost)

    def running(carry: tuple[State, Array]) -> Array:
        return (carry[0].code == Code.RUNNING) & (carry[0].n_iter < first + STRETCH)

    return jax.lax.while_loop(running, body, (state, jnp.full(STRETCH + 1, state.cost)))


def run[State: Any](
    compiled_stretch: Callable[[State], tuple[State, Any]], state: State, history: list[float]
) -> State:
    """Run stretches until the state stops, so that `history[i]` is the cost after i iterations."""
    while True:
        first = int(state.n_iter)
        state, costs = compiled_stretch(state)
        history[first:] = np.asarray(costs)[: int(state.n_iter) - first + 1].tolist()
        if int(state.code) != Code.RUNNING:
            return state
