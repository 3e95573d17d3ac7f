"""What Newton's method and L-BFGS share: a weak Wolfe line search, one evaluation at a time, and when to stop."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.solvers.driver import Vector, choose, inner, namespace
from jaxreg.solvers.objective import Evaluation
from jaxreg.status import Code

DECREASE = 1e-4  # Armijo's share of the predicted decrease
FLATTENING = 0.9  # a step is too short while the slope keeps this share of its size
OVERSHOOT = 0.8  # Hager and Zhang: where costs differ by noise, the slope may turn up this far
MAX_TRIES = 40  # evaluations along one direction
PATIENCE = 12  # iterations without a new least cost or gap, after which only rounding is moving
FAR_GAP = 0.02  # further than this from the optimum, a flattening loss makes Newton's steps too short
LARGE_STEP = 0.05  # in standardised units; steps shrink far below this near a finite optimum
ROUNDING = 4.0  # a step of this many ulps is no step
STALLED_ROUNDING = 1e3  # the same once the search can find nothing better


class Rule(NamedTuple):
    """When to stop."""

    tol: Any  # on the estimated gap to the optimal cost, relative to the cost
    max_iter: Any
    noise: Any  # relative differences of cost below this say nothing
    watch: Any = 0.0  # if positive, look for separation, and report large steps below this relative gap
    reach: Any = np.inf  # the longest first try in any coordinate, beyond the size of the point itself
    first_cost: Any = np.inf  # the gap is relative to the fall from here if that is less, so a constant is harmless
    least_size: Any = 0.0  # a coordinate is resolved no finer than the rounding of this
    vanished: Any = -np.inf  # a cost below this, while the steps stay long, is on its way to zero at infinity


class Search(NamedTuple):
    """The best point so far, and the try that is under way from it."""

    x: Vector
    cost: Vector
    grad: Vector
    direction: Vector
    gap: Vector  # the estimated height of `cost` above the optimum
    length: Vector  # of the next try; 0 asks for `x` itself, which restarts the search
    bracket: Float[Vector, "2"]  # lengths known to be too short and too long
    least: Float[Vector, "2"]  # the least cost and gap so far
    tries: Vector
    idle: Vector
    n_iter: Vector
    code: Vector

    @property
    def trial(self) -> Vector:
        """The point whose evaluation the next step needs."""
        return self.x + self.length * self.direction


def init(x: Any, n_iter: int = 0) -> Search:
    """A search that first asks for `x`."""
    zero, count = np.zeros((), x.dtype), np.int32(0)
    still, pair = np.zeros(x.shape, x.dtype), np.zeros(2, x.dtype)
    fields: Any = (x, zero, still, still, zero, zero, pair, pair, count, count, np.int32(n_iter), count)
    return Search(*fields)


def judge(search: Search, found: Evaluation, rule: Rule) -> tuple[Bool[Vector, ""], Bool[Vector, ""]]:
    """Whether the try lowered the cost enough, and whether to move there."""
    xp = namespace(search.x)
    before, after = inner(search.grad, search.direction), inner(found.grad, search.direction)
    rise = found.cost - search.cost
    armijo = rise <= DECREASE * search.length * before
    within_noise = (rise <= rule.noise * xp.abs(search.cost)) & (after <= -OVERSHOOT * before)
    lowered = (armijo | within_noise) & xp.isfinite(found.cost) & xp.isfinite(after)
    long_enough = (after >= FLATTENING * before) | (armijo & (search.tries >= MAX_TRIES // 2))
    return lowered, (search.length == 0) | (lowered & long_enough)


def advance(search: Search, found: Evaluation, rule: Rule, direction: Vector, gap: Vector) -> Search:
    """Move to the tried point and set off along `direction`, or else try another length."""
    lowered, moves = judge(search, found, rule)
    search = choose(moves, lambda: _move(search, found, rule, direction, gap), lambda: _retry(search, found, lowered))
    return search._replace(code=_verdict(search, found, rule))


def _move(search: Search, found: Evaluation, rule: Rule, direction: Vector, gap: Vector) -> Search:
    xp = namespace(search.x)
    x, fresh, level = search.trial, search.length == 0, xp.stack([found.cost, gap])
    # The share of its slope that the last step left says by how much it fell short.
    left = inner(found.grad, search.direction) / inner(search.grad, search.direction)
    stride = xp.where((left > 0.1) & (gap > FAR_GAP * found.cost), 1 + 2 * left, 1)
    return search._replace(
        x=x,
        cost=found.cost,
        grad=found.grad,
        direction=direction,
        gap=gap,
        length=xp.minimum(stride, (rule.reach + xp.max(xp.abs(x))) / xp.max(xp.abs(direction))),
        bracket=xp.array([0, xp.inf], x.dtype),
        least=xp.where(fresh, level, xp.minimum(search.least, level)),
        tries=np.int32(0),
        idle=xp.where(fresh | xp.any(level < search.least), 0, search.idle + 1),
        n_iter=search.n_iter + ~fresh,
    )


def _retry(search: Search, found: Evaluation, lowered: Vector) -> Search:
    xp = namespace(search.x)
    length, predicted = search.length, -search.length * inner(search.grad, search.direction)
    short, long = xp.where(lowered, length, search.bracket[0]), xp.where(lowered, search.bracket[1], length)
    # The least point of the parabola through both costs and the first slope, as a share of this try.
    share = predicted / (2 * (found.cost - search.cost + predicted))
    back = length * xp.where(share > 0, xp.clip(share, 1e-3, 0.5), 0.1)
    length = xp.where(short == 0, back, xp.where(xp.isinf(long), 8 * length, xp.sqrt(short) * xp.sqrt(long)))
    # A search that set off with no idea of the curvature learns it here.
    gap = xp.where(xp.isinf(search.gap) & ~lowered & (search.tries == 0), _line_gap(search, found), search.gap)
    return search._replace(length=length, bracket=xp.stack([short, long]), tries=search.tries + 1, gap=gap)


def _line_gap(search: Search, found: Evaluation) -> Vector:
    xp = namespace(search.x)
    before, after = inner(search.grad, search.direction), inner(found.grad, search.direction)
    return xp.where(after > 0, search.length * before**2 / (2 * (after - before)), xp.inf)


def close_enough(gap: Vector, cost: Vector, x: Vector, grad: Vector, rule: Rule, stalled: Any = False) -> Vector:
    """Whether the gap is within tolerance, or within what the rounding of the cost or of `x` can show."""
    xp = namespace(x)
    eps = xp.finfo(x.dtype).eps
    ulp = eps * inner(xp.abs(grad), xp.maximum(xp.abs(x), rule.least_size))
    wanted = rule.tol * xp.minimum(xp.abs(cost), xp.maximum(rule.first_cost - cost, 0)) + ROUNDING * ulp
    return gap <= xp.where(stalled, wanted + STALLED_ROUNDING * (ulp + eps * xp.abs(cost)), wanted)


def _verdict(search: Search, found: Evaluation, rule: Rule) -> Vector:
    xp = namespace(search.x)
    stalled = (search.tries >= MAX_TRIES) | (search.idle >= PATIENCE)
    arrived = search.tries == 0
    close = (arrived | stalled) & close_enough(search.gap, search.cost, search.x, search.grad, rule, stalled)
    striding = (rule.watch > 0) & (xp.max(xp.abs(search.direction)) > LARGE_STEP)
    return first_of(
        (~xp.isfinite(search.cost + xp.sum(search.grad)), Code.NONFINITE),
        ((rule.watch > 0) & (found.misfits == 0), Code.SEPARATED),
        (arrived & striding & (search.cost <= rule.vanished), Code.SEPARATED),
        (arrived & striding & (search.gap <= rule.watch * search.cost), Code.DRIFTING),
        (close & (stalled | ~striding), Code.CONVERGED),
        (search.n_iter >= rule.max_iter, Code.MAX_ITER),
        (stalled, Code.STALLED),
    )


def first_of(*cases: tuple[Any, Code]) -> Vector:
    """The code of the first case that holds, or RUNNING."""
    code = np.int32(Code.RUNNING)
    for holds, case in reversed(cases):
        code = namespace(holds).where(holds, np.int32(case), code)
    return code
