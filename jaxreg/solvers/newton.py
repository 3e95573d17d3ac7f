"""Newton's method with the exact Hessian."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.products import inner
from jaxreg.solvers import search as line
from jaxreg.solvers.objective import Evaluation
from jaxreg.solvers.preconditioner import from_gram
from jaxreg.status import Code

init = line.init


def step(search: line.Search, found: Evaluation, rule: line.Rule, ridge: Float[Array, " q"]) -> line.Search:
    """Take in the evaluation, with its Hessian, at `search.trial`."""
    outputs, q = search.x.shape
    hessian = found.hessian
    if outputs > 1:
        # Moving every class alike changes nothing. Curvature along that move leaves the rest of the step as it is.
        common = jnp.diag(jnp.diagonal(hessian).reshape(outputs, q).mean(axis=0))
        hessian = hessian + jnp.tile(common, (outputs, outputs)) / outputs
    inverse = from_gram(hessian, jnp.tile(ridge, outputs), hessian.dtype)
    direction = -inverse.solve(found.grad.reshape(1, 1, -1)).reshape(outputs, q)
    search = line.advance(search, found, rule, direction, -inner(found.grad, direction) / 2)
    unresolved = inverse.weak & (search.tries == 0) & (search.code <= Code.CONVERGED)
    return search._replace(code=jnp.where(unresolved, np.int32(Code.ILL_CONDITIONED), search.code))
