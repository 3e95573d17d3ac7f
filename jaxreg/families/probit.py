"""Two classes, coded 0 and 1, with the normal distribution function Φ in place of σ."""

from dataclasses import replace

import jax.numpy as jnp
from jax.scipy.special import log_ndtr, ndtr
from jaxtyping import Array, Float

from jaxreg.families.logistic import LOGISTIC

SERIES_TERMS = 10  # below -20 JAX sums a series, and this many terms reach float64's accuracy


def loss(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """-y log Φ(z) - (1 - y) log(1 - Φ(z)), from the smaller of the two probabilities."""
    log_tail = log_ndtr(jnp.where(z < 0, z, -z), SERIES_TERMS)
    wrong_side = jnp.where(z < 0, y, 1 - y)
    return -wrong_side * log_tail - (1 - wrong_side) * jnp.log1p(-jnp.exp(log_tail))


def quantile(share: float) -> float:
    from scipy.special import ndtri

    return ndtri(share)


PROBIT = replace(LOGISTIC, loss=loss, name="probit", mean=ndtr, link=quantile)
