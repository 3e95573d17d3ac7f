"""Two classes, coded 0 and 1."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxreg.families.family import Family


def loss(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """-y log σ(z) - (1 - y) log(1 - σ(z)), with one exponential, which cannot overflow."""
    # Each side of the `where` is the whole formula, so every derivative is right at 0; `abs` would not be.
    size = jnp.where(z < 0, -z, z)
    wrong_side = jnp.where(z < 0, y, 1 - y)
    return wrong_side * size + jnp.log1p(jnp.exp(-size))


def margin(z: Float[Array, ""], y: Float[Array, ""]) -> Float[Array, ""]:
    """The logit of the row's own class."""
    return (2 * y - 1) * z


LOGISTIC = Family("logistic", loss, mean=jax.nn.sigmoid, targets="binary", margin=margin)
