"""An approximate inverse of the Hessian, as one factor for each output."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxreg.products import contract

UNSEEN = 1e-9  # the curvature assumed for a column that shows none, relative to the greatest
DAMPING = {"float32": 4.0, "float64": 100.0}  # times eps √q, the size of a Gram matrix's rounding
WEAK = 0.1  # damping that makes up this share of an eigenvalue hides how small it is
RANK = 1e-13  # singular values below this are rounding, given columns of unit length
NULL_CURVATURE = 1e-6  # given to directions without any: small, but too large to magnify rounding


class Preconditioner(NamedTuple):
    """H⁻¹ ≈ D Wᵀ W D for each output, where the diagonal D takes H's diagonal to 1."""

    scale: Float[Any, "outputs q"]  # D
    factor: Float[Any, "outputs q q"] | None  # W; None is the identity
    weak: Any = False  # whether some curvature is too small for this factor to show
    doubt: Any = 1.0  # the factor by which a gap that is estimated from this may be too low

    def whiten(self, v: Float[Array, "n outputs q"]) -> Float[Array, "n outputs q"]:
        """W D v, which takes gradients to where the Hessian is about the identity."""
        return self._apply("kij,nkj->nki", _contrasts(v) * self.scale[None])

    def colour(self, u: Float[Array, "n outputs q"]) -> Float[Array, "n outputs q"]:
        """D Wᵀ u, which takes steps back from there."""
        return _contrasts(self._apply("kij,nki->nkj", u) * self.scale[None])

    def solve(self, v: Float[Array, "n outputs q"]) -> Float[Array, "n outputs q"]:
        return self.colour(self.whiten(v))

    def _apply(self, subscripts: str, v: Array) -> Array:
        if self.factor is None:
            return v
        size = jnp.maximum(jnp.max(jnp.abs(v), axis=(1, 2), keepdims=True), jnp.finfo(v.dtype).tiny)
        return contract(subscripts, self.factor, (v / size).astype(self.factor.dtype)) * size


def _contrasts(v: Array) -> Array:
    """Adding one vector to every class changes no probability, so no step should."""
    return v if v.shape[1] == 1 else v - jnp.mean(v, axis=1, keepdims=True)


def unit_scale(diagonal: Any) -> Any:
    """D for a Hessian with this diagonal, in NumPy or JAX as it came."""
    xp = diagonal.__array_namespace__()
    assumed = UNSEEN * xp.where(diagonal[..., -1:] > 0, diagonal[..., -1:], 1.0)
    return xp.where(diagonal > 0, diagonal, assumed) ** -0.5


def from_gram(gram: Float[Array, "q q"], ridge: Float[Array, " q"], dtype: DTypeLike) -> Preconditioner:
    """By Cholesky in `dtype`, damped as little as its rounding allows."""
    q = len(gram)
    scale, identity = unit_scale(jnp.diagonal(gram) + ridge), jnp.eye(q, dtype=dtype)
    unit = (gram * scale[:, None] * scale[None]).astype(dtype)

    def attempt(damping: Array) -> tuple[Array, Array]:
        damped = jnp.where(identity > 0, 1 + damping, unit)
        return damping, jax.lax.linalg.cholesky(damped, symmetrize_input=False)

    least = jnp.asarray(DAMPING[np.dtype(dtype).name] * jnp.finfo(dtype).eps * q**0.5, dtype)
    damping, lower = jax.lax.while_loop(
        lambda tried: jnp.isnan(tried[1][-1, -1]) & (tried[0] < q), lambda tried: attempt(100 * tried[0]), attempt(least)
    )
    factor = jax.lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True)
    # A column that the earlier ones nearly span leaves a row of squared length 1 / eigenvalue.
    return Preconditioner(scale[None], factor[None], damping * jnp.max(jnp.sum(factor**2, axis=1)) > WEAK)


def from_triangle(triangle: Float[np.ndarray, "n q"], ridge: Float[np.ndarray, " q"]) -> Preconditioner:
    """By the SVD of a QR factor, which resolves twice the digits that a Gram matrix can."""
    root = np.vstack([triangle, np.diag(np.sqrt(ridge))])
    scale = unit_scale(np.sum(root**2, axis=0))
    _, singular, directions = np.linalg.svd(root * scale, full_matrices=False)
    singular = np.where(singular > RANK * singular[0], singular, NULL_CURVATURE**0.5)
    return Preconditioner(scale[None], (directions / singular[:, None])[None])
