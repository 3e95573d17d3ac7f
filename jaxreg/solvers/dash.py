"""Newton's method with nothing but step halving, in as few of NumPy's calls as will do.

It finishes most small fits, in a fraction of the time that `newton.step` takes. Wherever it is in doubt it stops, and
leaves the rest of the way and the verdict to that.
"""

from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg.solvers import pivoting
from jaxreg.solvers.search import FAR_GAP, LARGE_STEP, Rule

EVALUATIONS = 40
NOISE = 1e-13  # a relative rise in the cost that may be rounding
FLOOR = 1e-10  # a relative gap from which a step that fails to halve it has met rounding, or an endless slope
LEAST_PIVOT = 1e-10  # the share of a column's curvature that the others must leave unexplained
COLLAPSED = 1e-4  # of the first cost; below this the data may be separated

Entries = Float[np.ndarray, " n"]


class End(NamedTuple):
    x: Entries
    step: Entries  # Newton's, from there
    costs: list[float]  # after each iteration; none if the first point is not finite
    gap: float
    converged: bool


def run(
    evaluate: Callable[[Entries], tuple],
    x: Entries,
    rule: Rule,
    ridge: Entries,
    lasso: Entries | None,
    caution: Entries,
) -> End:
    """`evaluate` gives the unpenalised cost, gradient and Hessian, in new arrays."""
    from scipy.linalg.lapack import dposv  # pyright: ignore[reportAttributeAccessIssue]

    step, cost, gap, costs, far = np.zeros(len(x)), inf, inf, [], True
    for _ in range(EVALUATIONS):
        trial = x + step
        (value, grad, hessian), pull = evaluate(trial), ridge * trial
        value += float(pull.dot(trial)) / 2 + (0.0 if lasso is None else float(lasso.dot(abs(trial))))
        if not value <= cost + NOISE * abs(cost) or value == inf:
            if not costs:
                break
            step = step / 2
            continue
        x, cost, before, diagonal = trial, value, gap, hessian.reshape(-1)[:: len(x) + 1]
        costs.append(cost)
        grad += pull
        diagonal += ridge
        if far:
            np.maximum(diagonal, (abs(grad) if lasso is None else abs(grad) - lasso) * caution, out=diagonal)
        left = float(grad.dot(step)) / (-2 * gap) if far and lasso is None else 0.0
        root, step, failed = dposv(hessian, -grad)
        if failed or not min(root.diagonal() ** 2 / diagonal) > LEAST_PIVOT:
            break
        gap = float(grad.dot(step)) / -2
        if lasso is not None:
            step, gap = _proximal(x, grad, hessian, lasso, x if x[:-1].any() else step)
        near, far = gap <= max(rule.tol, FLOOR) * abs(cost), gap > FAR_GAP * abs(cost)
        short = near and abs(step).max() <= LARGE_STEP
        if short and gap <= rule.tol * abs(cost):
            return End(x, step, costs, gap, True)
        stuck = (near and not (short and 2 * gap < before)) or not 0 < gap < inf
        if stuck or len(costs) > rule.max_iter or (rule.watch and cost < COLLAPSED * costs[0]):
            break
        if far and left > 0.1:  # as in `search`
            step *= 1 + 2 * left
    return End(x, step, costs, gap, False)


def _proximal(x: Entries, grad: Entries, hessian: np.ndarray, lasso: Entries, guess: Entries) -> tuple[Entries, float]:
    """The step to the least point of the model with its L1 term, and the model's fall, or NaN if none was found."""
    (target,), (found,) = pivoting.minimise(hessian[None], hessian.dot(x) - grad, lasso[None], guess)
    turn = hessian.dot(step := target - x)
    kinks = (lasso * abs(x) + (grad + turn) * x).dot(x * target <= 0)  # on one face the terms cancel
    return step, float(step.dot(turn) / 2 + kinks) if found else nan
