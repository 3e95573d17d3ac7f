"""Newton's method with the exact Hessian, and its proximal form for an L1 penalty."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.solvers import lasso as active_set
from jaxreg.solvers import search as line
from jaxreg.solvers.driver import Vector, inner, namespace
from jaxreg.solvers.objective import Evaluation
from jaxreg.solvers.preconditioner import Preconditioner, from_gram
from jaxreg.status import Code

init = line.init


def step(
    search: line.Search,
    found: Evaluation,
    rule: line.Rule,
    ridge: Float[Vector, " q"],
    caution: Float[Vector, " q"],
    symmetric: bool,
    lasso: Float[Vector, " q"] | None = None,
) -> tuple[line.Search, Bool[Vector, ""]]:
    """Take in the evaluation, with its Hessian, at `search.trial`. Also say if some curvature was too weak to resolve.

    The evaluation has the ridge in it, but not the lasso.
    """
    shape, xp = search.x.shape, namespace(search.x)
    hessian = level(found.hessian, shape, True if lasso is None else lasso == 0) if symmetric else found.hessian
    ridge, caution, grad = xp.tile(ridge, shape[0]), xp.tile(caution, shape[0]), found.grad.ravel()
    if lasso is None:
        inverse = from_gram(hessian, ridge, float(xp.finfo(grad.dtype).eps), abs(grad) * caution)
        direction, weak = -inverse.solve(grad[None]).reshape(shape), inverse.weak
    else:
        x, lasso = search.trial.ravel(), xp.tile(lasso, shape[0])
        floor = abs(grad + active_set.subgradient(lasso, x, grad)) * caution
        ridge = xp.maximum(ridge, floor - xp.diagonal(hessian))
        model = active_set.Model(hessian, ridge, lasso, lambda free, v: solve_on(free, hessian, ridge, v))
        target, slope = active_set.minimise(model, x, grad)
        found, direction = on_face(found, lasso, x, target, slope), (target - x).reshape(shape)
        weak = inverse_on(lasso == 0, hessian, ridge).weak
    return line.advance(search, found, rule, direction, -inner(found.grad, direction) / 2), weak


def give_up_if(search: line.Search, weak: Bool[Vector, ""]) -> line.Search:
    """Hand a search back to its caller when the curvature at its point is unresolved."""
    unresolved = weak & (search.tries == 0) & (search.code <= Code.CONVERGED)
    return search._replace(code=namespace(search.x).where(unresolved, np.int32(Code.ILL_CONDITIONED), search.code))


def on_face(found: Evaluation, lasso: Vector, x: Vector, target: Vector, slope: Vector) -> Evaluation:
    """The cost at `x` with its L1 term, and the gradient that it has on the face of the model's least point.

    That gradient vanishes at the optimum, so a search can treat the cost as smooth.
    """
    pull = active_set.subgradient(lasso, target, slope).reshape(found.grad.shape)
    return found._replace(cost=found.cost + inner(lasso, abs(x)), grad=found.grad + pull)


def level(hessian: Float[Vector, "n n"], shape: tuple[int, ...], columns: Any) -> Float[Vector, "n n"]:
    """Moving every class alike in these columns changes nothing. Curvature along that move leaves a step as it is."""
    xp, (outputs, q) = namespace(hessian), shape
    common = xp.diag(xp.diagonal(hessian).reshape(outputs, q).mean(axis=0) * columns)
    return hessian + xp.tile(common, (outputs, outputs)) / outputs


def inverse_on(free: Bool[Vector, " n"], hessian: Float[Vector, "n n"], ridge: Float[Vector, " n"]) -> Preconditioner:
    """The inverse of the free rows and columns, and zero in the rest. Its shape is fixed, so it can be traced."""
    xp = namespace(hessian)
    inverse = from_gram(xp.where(free[:, None] & free[None], hessian, 0), ridge, float(xp.finfo(hessian.dtype).eps))
    return inverse._replace(scale=xp.where(free[None], inverse.scale, 0))


def solve_on(free: Bool[Vector, " n"], hessian: Float[Vector, "n n"], ridge: Float[Vector, " n"], v: Vector) -> Vector:
    return inverse_on(free, hessian, ridge).solve(v[None])[0]
