"""K classes, coded 0 to K - 1."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Real

from jaxreg.families.family import Family, Likelihood


def loss(z: Float[Array, " classes"], y: Real[Array, ""]) -> Float[Array, ""]:
    """logsumexp(z) - z[y]."""
    # The shift cancels exactly, so it needs no derivative; it keeps `exp` in range.
    z = z - jax.lax.stop_gradient(jnp.max(z))
    return jnp.log(jnp.sum(jnp.exp(z))) - _own(z, y)


def margin(z: Float[Array, " classes"], y: Real[Array, ""]) -> Float[Array, ""]:
    """The lead of the row's own class over the best of the others."""
    return _own(z, y) - jnp.max(jnp.where(jnp.arange(len(z)) == y, -jnp.inf, z))


def _own(z: Float[Array, " classes"], y: Real[Array, ""]) -> Float[Array, ""]:
    # z[y] would differentiate to a scatter, which XLA does not vectorise.
    return jnp.sum(jnp.where(jnp.arange(len(z)) == y, z, 0))


SOFTMAX = Family(loss, name="softmax", mean=jax.nn.softmax, likelihood=Likelihood(), targets="classes", margin=margin)
