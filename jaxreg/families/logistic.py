"""Two classes, coded 0 and 1, or the share of successes in some trials."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.families import shares
from jaxreg.families.family import Family


def loss(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """-y log σ(z) - (1 - y) log(1 - σ(z)), with one exponential, which cannot overflow."""
    # Each side of the `where` is the whole formula, so every derivative is right at 0; `abs` would not be.
    size = jnp.where(z < 0, -z, z)
    wrong_side = jnp.where(z < 0, y, 1 - y)
    return wrong_side * size + jnp.log1p(jnp.exp(-size))


def logit(share: float) -> float:
    return np.log(share) - np.log1p(-share)


BINOMIAL = Family(
    loss,
    name="binomial",
    mean=jax.nn.sigmoid,
    link=logit,
    likelihood=shares.LIKELIHOOD,
    domain=shares.SHARES,
    margin=shares.margin,
)
LOGISTIC = replace(BINOMIAL, name="logistic", targets="binary")
