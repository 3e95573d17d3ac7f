"""The gradients of `jaxreg.costs`, derived by hand.

They use no autodiff and no code of the losses, so that each can stand witness for the other.
"""

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array, ArrayLike, Float, Real

from jaxreg.products import contract
from jaxreg.textbook import Reduction, arguments

__all__ = ["binomial", "gamma", "linear", "logistic", "poisson", "probit", "softmax"]


def linear(
    theta: Real[ArrayLike, " p"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, " p"]:
    """Xᵀ(z - y), over m for the mean."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "linear")
    z = contract("mp,p->m", X, theta)
    return contract("m,mp->p", z - y, X) / divisor


def logistic(
    theta: Real[ArrayLike, " p"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, " p"]:
    """Xᵀ(σ(z) - y), over m for the mean."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "logistic")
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
    theta, X, y, divisor = arguments(theta, X, y, reduction, "softmax")
    z = contract("pk,mp->km", theta, X)
    error = jax.nn.softmax(z, axis=0) - jax.nn.one_hot(y.astype(int), len(z), dtype=z.dtype, axis=0)
    return contract("km,mp->kp", error, X).T / divisor


def probit(
    theta: Real[ArrayLike, " p"], X: Real[ArrayLike, "m p"], y: Real[ArrayLike, " m"], reduction: Reduction = "mean"
) -> Float[Array, " p"]:
    """Xᵀ((1 - y) λ(-z) - y λ(z)), over m for the mean, where λ = φ / Φ is the inverse Mills ratio."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "probit")
    z = contract("mp,p->m", X, theta)
    # The ratio comes from logarithms, since both its parts underflow in the lower tail.
    below, above = (jnp.exp(-(z**2) / 2 - log_ndtr(each, 10)) / (2 * jnp.pi) ** 0.5 for each in (-z, z))
    return contract("m,mp->p", (1 - y) * below - y * above, X) / divisor


def poisson(
    theta: Real[ArrayLike, " p"], X: Real[ArrayLike, "m p"], y: Real[ArrayLike, " m"], reduction: Reduction = "mean"
) -> Float[Array, " p"]:
    """Xᵀ(exp(z) - y), over m for the mean."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "poisson")
    z = contract("mp,p->m", X, theta)
    return contract("m,mp->p", jnp.exp(z) - y, X) / divisor


def gamma(
    theta: Real[ArrayLike, " p"], X: Real[ArrayLike, "m p"], y: Real[ArrayLike, " m"], reduction: Reduction = "mean"
) -> Float[Array, " p"]:
    """Xᵀ(1 - y exp(-z)), over m for the mean."""
    theta, X, y, divisor = arguments(theta, X, y, reduction, "gamma")
    z = contract("mp,p->m", X, theta)
    return contract("m,mp->p", 1 - y * jnp.exp(-z), X) / divisor


binomial = logistic
