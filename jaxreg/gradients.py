"""The gradients of `jaxreg.costs`, derived by hand.

They use no autodiff and no code of the losses, so that each can stand witness for the other.
"""

import jax
from jaxtyping import Array, ArrayLike, Float, Real

from jaxreg.products import contract
from jaxreg.textbook import Reduction, arguments

__all__ = ["linear", "logistic", "softmax"]


def linear(
    theta: Real[ArrayLike, " p"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, " p"]:
    """Xᵀ(z - y), over m for the mean."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "real")
    z = contract("mp,p->m", X, theta)
    return contract("m,mp->p", z - y, X) / divisor


def logistic(
    theta: Real[ArrayLike, " p"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, " p"]:
    """Xᵀ(σ(z) - y), over m for the mean."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "binary")
    z = contract("mp,p->m", X, theta)
    # This is σ(z) - y, without rounding σ(z) - 1 to zero in the upper tail.
    error = (1 - y) * jax.nn.sigmoid(z) - y * jax.nn.sigmoid(-z)
    return contract("m,mp->p", error, X) / divisor


def softmax(
    theta: Real[ArrayLike, "p K"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, "p K"]:
    """Xᵀ(softmax(z) - onehot(y)), over m for the mean."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "classes")
    z = contract("pk,mp->km", theta, X)
    error = jax.nn.softmax(z, axis=0) - jax.nn.one_hot(y.astype(int), len(z), dtype=z.dtype, axis=0)
    return contract("km,mp->kp", error, X).T / divisor
