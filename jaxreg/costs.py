"""The costs as pure functions, ready for `jit`, `vmap` and `grad`.

Rows of `X` are examples, and no intercept is added. The result follows the inputs' dtype.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from jaxreg.families import GAMMA, LINEAR, LOGISTIC, POISSON, PROBIT, SOFTMAX, Family
from jaxreg.products import contract
from jaxreg.textbook import Reduction, arguments

__all__ = ["binomial", "gamma", "linear", "logistic", "poisson", "probit", "softmax"]


def linear(
    theta: Real[ArrayLike, " p"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, ""]:
    """The mean or sum of (z - y)² / 2, where z = Xθ."""
    return _cost(LINEAR, theta, X, y, reduction)


def logistic(
    theta: Real[ArrayLike, " p"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, ""]:
    """The mean or sum of -y log σ(z) - (1 - y) log(1 - σ(z)), where z = Xθ and y is in [0, 1]."""
    return _cost(LOGISTIC, theta, X, y, reduction)


def softmax(
    theta: Real[ArrayLike, "p K"],
    X: Real[ArrayLike, "m p"],
    y: Real[ArrayLike, " m"],
    reduction: Reduction = "mean",
) -> Float[Array, ""]:
    """The mean or sum of logsumexp(z) - z[y], where z = Xθ and y is in 0..K-1."""
    return _cost(SOFTMAX, theta, X, y, reduction)


def probit(
    theta: Real[ArrayLike, " p"], X: Real[ArrayLike, "m p"], y: Real[ArrayLike, " m"], reduction: Reduction = "mean"
) -> Float[Array, ""]:
    """The mean or sum of -y log Φ(z) - (1 - y) log(1 - Φ(z)), where z = Xθ and y is in [0, 1]."""
    return _cost(PROBIT, theta, X, y, reduction)


def poisson(
    theta: Real[ArrayLike, " p"], X: Real[ArrayLike, "m p"], y: Real[ArrayLike, " m"], reduction: Reduction = "mean"
) -> Float[Array, ""]:
    """The mean or sum of μ - y - y log(μ / y), where μ = exp(Xθ) and y ≥ 0."""
    return _cost(POISSON, theta, X, y, reduction)


def gamma(
    theta: Real[ArrayLike, " p"], X: Real[ArrayLike, "m p"], y: Real[ArrayLike, " m"], reduction: Reduction = "mean"
) -> Float[Array, ""]:
    """The mean or sum of y / μ - 1 - log(y / μ), where μ = exp(Xθ) and y > 0."""
    return _cost(GAMMA, theta, X, y, reduction)


binomial = logistic


def _cost(family: Family, theta: ArrayLike, X: ArrayLike, y: ArrayLike, reduction: Reduction) -> Array:
    return _of_checked(family, *arguments(theta, X, y, reduction, family.name))


@partial(jax.jit, static_argnums=0)  # so that it is traced once for each shape
def _of_checked(family: Family, theta: Array, X: Array, y: Array, divisor: Array) -> Array:
    z = jnp.atleast_2d(contract("p...,mp->...m", theta, X))
    return jnp.sum(family.over_rows(family.loss, z, y)) / divisor
