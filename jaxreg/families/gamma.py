"""Positive amounts whose spread grows with their mean, with a log link."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.families.family import Domain, Family, Likelihood
from jaxreg.families.poisson import mean


def loss(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """y / μ - log(y / μ) - 1, where μ = exp(z): half the deviance."""
    return pearson(z, y) - (jnp.log(y) - z)


def pearson(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """y / μ - 1."""
    return jnp.expm1(jnp.log(y) - z)


def constant(y: Float[np.ndarray, " m"], shape: Any) -> Any:
    from scipy.special import gammaln

    return shape * np.log(shape) - shape - gammaln(shape) - np.log(y)


def is_positive(y: Any) -> Any:
    return y > 0


GAMMA = Family(
    loss,
    name="gamma",
    mean=mean,
    link=np.log,
    likelihood=Likelihood(constant, pearson=pearson),
    domain=Domain("above 0", is_positive),
)
