"""Newton's method with the exact Hessian."""

import numpy as np
from jaxtyping import Float

from jaxreg.solvers import search as line
from jaxreg.solvers.driver import Vector, inner, namespace
from jaxreg.solvers.objective import Evaluation
from jaxreg.solvers.preconditioner import from_gram
from jaxreg.status import Code

EPS = float(np.finfo(np.float64).eps)

init = line.init


def step(
    search: line.Search,
    found: Evaluation,
    rule: line.Rule,
    ridge: Float[Vector, " q"],
    caution: Float[Vector, " q"],
    symmetric: bool,
) -> line.Search:
    """Take in the evaluation, with its Hessian, at `search.trial`."""
    outputs, q = search.x.shape
    xp, hessian = namespace(search.x), found.hessian
    if symmetric:
        # Moving every class alike changes nothing. Curvature along that move leaves the rest of the step as it is.
        common = xp.diag(xp.diagonal(hessian).reshape(outputs, q).mean(axis=0))
        hessian = hessian + xp.tile(common, (outputs, outputs)) / outputs
    floor = (abs(found.grad) * caution[None]).ravel()
    inverse = from_gram(hessian, xp.tile(ridge, outputs), EPS, floor)
    direction = -inverse.solve(found.grad.reshape(1, -1)).reshape(outputs, q)
    search = line.advance(search, found, rule, direction, -inner(found.grad, direction) / 2)
    unresolved = inverse.weak & (search.tries == 0) & (search.code <= Code.CONVERGED)
    return search._replace(code=xp.where(unresolved, np.int32(Code.ILL_CONDITIONED), search.code))
