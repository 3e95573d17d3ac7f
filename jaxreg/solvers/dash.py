"""Newton's method with nothing but step halving, for `jit`.

It finishes most small fits, and compiles in a fraction of the time that `newton.step` takes. Wherever it is in doubt
it stops, and leaves the rest of the way and the verdict to that.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.solvers import newton
from jaxreg.solvers.driver import inner, inverse_root
from jaxreg.solvers.objective import Evaluation, Theta
from jaxreg.solvers.preconditioner import LEAST_DAMPING, WEAK, unit_scale
from jaxreg.solvers.search import LARGE_STEP, Rule

EVALUATIONS = 40
NOISE = 1e-13  # a relative rise in the cost that may be rounding
FLOOR = 1e-10  # a relative gap from which a step that fails to halve it has met rounding, or an endless slope


class Facts(NamedTuple):
    """Of the best point. They travel as one vector."""

    evaluations: Any
    n_iter: Any
    cost: Any
    gap: Any
    going: Any
    converged: Any


def run(
    evaluate: Callable[[Theta], Evaluation], theta: Theta, rule: Rule, ridge: Array, caution: Array, symmetric: bool
) -> Float[Array, " n"]:
    """The best point, the step from there, the cost after each iteration, and the `Facts`, end to end.

    The loop carries few arrays, since each makes it longer to compile.
    """
    size, ridge, caution = theta.size, jnp.tile(ridge, len(theta)), jnp.tile(caution, len(theta))
    eye, iterations = np.eye(size, dtype=bool), np.arange(EVALUATIONS, dtype=float)

    def body(carry: tuple) -> tuple:
        points, costs, (count, n_iter, cost, gap, _, _) = carry
        trial = points[0] + points[1]
        found = evaluate(trial.reshape(theta.shape))
        hessian = newton.level(found.hessian, theta.shape, True) if symmetric else found.hessian
        grad = found.grad.ravel()
        scale = unit_scale(jnp.maximum(jnp.sum(hessian * eye, axis=0) + ridge, jnp.abs(grad) * caution))
        root = inverse_root(jnp.where(eye, 1 + LEAST_DAMPING, hessian * scale[:, None] * scale[None]))
        white = jnp.sum(root * (scale * grad)[None], axis=1)
        step, new_gap = -scale * jnp.sum(root * white[:, None], axis=0), inner(white, white) / 2
        moves = found.cost <= cost + NOISE * jnp.abs(cost)
        sound = (LEAST_DAMPING * jnp.sum(root**2) < WEAK) & ((rule.watch == 0) | (found.misfits > 0))
        close, short = new_gap <= rule.tol * jnp.abs(found.cost), jnp.max(jnp.abs(step)) <= LARGE_STEP
        gaining = (new_gap > FLOOR * jnp.abs(found.cost)) | (short & (2 * new_gap < gap))
        going = sound & gaining & ~close & (n_iter + 1 < rule.max_iter)
        moved = Facts(count + 1, n_iter + 1, found.cost, new_gap, going, sound & close & short)
        facts = jnp.where(moves, jnp.stack(moved), jnp.stack(Facts(count + 1, n_iter, cost, gap, n_iter >= 0, 0)))
        points, now = jnp.where(moves, jnp.stack([trial, step]), points * jnp.array([[1], [0.5]])), Facts._make(facts)
        return points, jnp.where(iterations >= now.n_iter, now.cost, costs), facts

    def running(carry: tuple) -> Array:
        facts = Facts._make(carry[2])
        return (facts.going > 0) & (facts.evaluations < EVALUATIONS)

    start = jnp.stack([theta.ravel(), jnp.zeros(size)]), iterations, np.array(Facts(0, -1, np.inf, np.inf, 1, 0))
    points, costs, facts = jax.lax.while_loop(running, body, start)
    return jnp.concatenate([points.ravel(), costs, facts])
