"""The one place where JAX arrays are multiplied, so that no GPU rounds a product to TF32."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike


def contract(subscripts: str, left: ArrayLike, right: ArrayLike) -> Array:
    """`einsum` of two arrays at full precision. It needs no transpose, which XLA would copy on CPU."""
    return jnp.einsum(subscripts, left, right, precision=lax.Precision.HIGHEST)
