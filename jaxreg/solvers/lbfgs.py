"""Limited-memory BFGS, started from a preconditioner in place of the identity."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxreg.solvers import search as line
from jaxreg.solvers.driver import Vector, add_multiple, choose, inner, namespace
from jaxreg.solvers.objective import Evaluation

MEMORY = 12  # pairs kept; from 8 to 20 the number of passes hardly changes


class Preconditioner(Protocol):
    @property
    def rough(self) -> bool:
        """Whether it is cheap to apply, and may be far from the right size."""
        ...

    def gap(self, grad: Vector, estimate: Any) -> Any: ...

    def solve(self, v: Vector) -> Vector: ...


class Pair(NamedTuple):
    """A step s and the change y that it made to the gradient."""

    s: Vector
    y: Vector
    solved: Vector  # the preconditioner applied to y, kept so that a step applies it only once
    rho: Any  # 1 / sᵀy


class State(NamedTuple):
    search: line.Search
    pairs: tuple[Pair, ...]  # the latest first; to be traced, it must start full, of pairs with a rho of 0
    solved: Vector  # the preconditioner applied to the gradient
    scale: Any  # of the preconditioner, which the pairs then correct


def init(x: Any, n_iter: int = 0) -> State:
    search = line.init(x, n_iter)
    return State(search, (), search.grad, np.ones((), x.dtype))


def restart(state: State) -> State:
    """Ask for the current point again, as after a change of precision. The pairs stay."""
    return state._replace(search=line.init(state.search.x, state.search.n_iter))


def step(
    state: State, found: Evaluation, rule: line.Rule, preconditioner: Preconditioner | None, memory: int = MEMORY
) -> State:
    """Take in the evaluation at `state.search.trial`."""
    search, g, xp = state.search, found.grad, namespace(found.grad)
    rough = preconditioner is None or preconditioner.rough
    solve = (lambda v: v) if preconditioner is None else preconditioner.solve
    solved = g if rough else solve(g)
    s, y = search.length * search.direction, g - search.grad
    moves = line.judge(search, found, rule)[1]
    curved = moves & (inner(s, y) > xp.finfo(g.dtype).tiny)

    def learn() -> tuple[tuple[Pair, ...], Any]:
        pair = Pair(s, y, y if rough else solved - state.solved, 1 / inner(s, y))
        scale = 1 / (pair.rho * inner(y, solve(y) if rough else pair.solved))
        # A good preconditioner is about the right size already, so one pair moves its scale only halfway.
        return (pair, *state.pairs)[:memory], scale if rough else (state.scale * scale) ** 0.5

    pairs, scale = choose(curved, learn, lambda: (state.pairs, state.scale))

    # The two-loop recursion. A dear preconditioner's image of q is carried beside it.
    q, r, alphas = xp.array(g), solved, []
    for pair in pairs:
        alphas.append(pair.rho * inner(pair.s, q))
        q = add_multiple(q, -alphas[-1], pair.y)
        r = r if rough else r - alphas[-1] * pair.solved
    r = scale * (solve(q) if rough else r)
    for pair, alpha in zip(pairs[::-1], alphas[::-1], strict=True):
        r = add_multiple(r, alpha - pair.rho * inner(pair.y, r), pair.s)

    if preconditioner is not None:
        gap = preconditioner.gap(g, xp.maximum(inner(g, r), 0 if rough else inner(g, solved)) / 2)
    else:
        # Only a step that has just met curvature says how far there is to go. The first moves the point by 1.
        gap = xp.where(curved | xp.all(g == 0), inner(g, r) / 2, xp.inf)
        r = r / (1 if pairs else xp.where(gap == 0, 1, xp.max(xp.abs(r))))
    solved = choose(moves, lambda: solved, lambda: state.solved)
    return State(line.advance(search, found, rule, -r, gap), pairs, solved, scale)
