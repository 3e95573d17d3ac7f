"""Counts or rates, with a log link."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.families.family import Domain, Family, Likelihood


def loss(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """exp(z) - yz, less its least value: half the deviance. In this form large counts do not cancel."""
    excess = z - jnp.log(jnp.where(y > 0, y, 1))
    return jnp.where(y > 0, y * (jnp.expm1(excess) - excess), jnp.exp(excess) - y * z)


def mean(z: Float[Array, ""]) -> Float[Array, ""]:
    return jnp.exp(z)


def margin(z: Any, y: Any) -> Any:
    """Only a count of zero is fitted best at infinity."""
    return -z * (y == 0)


def constant(y: Float[np.ndarray, " m"], precision: Any) -> Any:
    from scipy.special import gammaln, xlogy

    return precision * (xlogy(y, y) - y - gammaln(y + 1))


def is_count(y: Any) -> Any:
    return y >= 0


POISSON = Family(
    loss,
    name="poisson",
    mean=mean,
    link=np.log,
    likelihood=Likelihood(constant),
    domain=Domain("of 0 or more", is_count),
    margin=margin,
)
