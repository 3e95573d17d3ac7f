"""The gradients that there are to check."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.functions.function import Function
from jaxreg.functions.layout import Mismatch

FORWARD_ENTRIES = 2000  # the most for forward mode, which is tried where reverse mode cannot go


class Claims(NamedTuple):
    function: Function
    supplied: Function | Mismatch | None  # gives the whole Jacobian
    autodiff: Callable[[np.ndarray, np.ndarray], Any] | None  # of the outputs times some weights


def collect(grad: Callable | None, function: Function) -> Claims:
    value, supplied = function.value, None
    if not isinstance(value, np.ndarray) or value.size == 0 or value.dtype.kind in "cOUS":
        raise TypeError(
            f"f must return a real number or one array of them, not {jax.tree.map(np.shape, value)}; "
            "wrap it in a function that picks one result"
        )
    if grad is not None:
        try:
            supplied = function.sibling(grad, partial(function.layout.flatten, outputs=value.shape))
        except Mismatch as mismatch:
            supplied = mismatch

    errors, x = [], function.layout.flat
    for transform in (_backward, _forward)[: function.differentiable * (1 + (len(x) <= FORWARD_ENTRIES))]:
        try:
            with function.scope():
                autodiff = function.derived(transform)
                autodiff(x, np.ones(value.size))
            return Claims(function, supplied, autodiff)
        except Exception as error:  # a while_loop, a callback, or a custom rule with a fault
            errors.append(error)
    if errors and (grad is None or (function.promoted and "custom_vjp" in function.text)):
        raise errors[0]
    if grad is None:
        raise TypeError("JAX cannot differentiate f, so there is no gradient to check; pass grad=")
    return Claims(function, supplied, None)


def _backward(f: Callable) -> Callable:
    return jax.grad(lambda x, weights: jnp.sum(jnp.where(weights != 0, jnp.ravel(f(x)), 0) * weights))


def _forward(f: Callable) -> Callable:
    return lambda x, weights: jnp.sum(
        jnp.where(weights[:, None] != 0, jax.jacfwd(f)(x).reshape(len(weights), -1), 0) * weights[:, None],
        0,
    )
