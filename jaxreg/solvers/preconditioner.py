"""An approximate inverse of the Hessian, as one factor for each output."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxreg.solvers.driver import Vector, inner, inverse_root, matmul, namespace, repeat

UNSEEN = 1e-9  # the curvature assumed for a column that shows none, relative to the intercept's
DAMPING = 2.0  # times a Gram matrix's rounding and √q, which is about the rounding of its eigenvalues
LEAST_DAMPING = 1e-13  # below this, float64 gradients are too noisy to gain from the factor
WEAK = 0.1  # damping that makes up this share of an eigenvalue hides how small it is
RANK = 1e-13  # singular values below this are rounding, given columns of unit length
DISTRUST = 10.0  # of an estimate that rests on the pairs alone
BOUND_EXCESS = 8.0  # the least by which that bound is taken to overstate a gap; `tol` has room for it
NULL_CURVATURE = 1e-6  # given to directions without any: small, but too large to magnify rounding

Parameters = Float[Vector, "outputs q"]


class Preconditioner(NamedTuple):
    """H⁻¹ ≈ D Wᵀ W D for each output, where the diagonal D takes H's diagonal to 1."""

    scale: Float[Any, "outputs q"]  # D
    factor: Float[Any, "outputs q q"] | None  # W; None is the identity
    weak: Any = False  # whether some curvature is too small for this factor to show
    doubt: Any = 1.0  # the factor by which a gap that is estimated from this may be too low
    blind: Float[Any, "outputs q"] | None = None  # a direction in which no curvature showed, if there is one
    symmetric: Any = False  # whether adding one vector to every output changes nothing, so that no step should
    centre: Float[Any, "outputs q"] | None = None  # with no factor, the columns' means, which W takes out
    slack: Float[Any, " q"] | None = None  # with no factor, 1 over the least curvature that each coefficient can have

    @property
    def rough(self) -> bool:
        return self.factor is None

    def gap(self, grad: Parameters, estimate: Any) -> Any:
        """An `estimate` of the gap, with its doubt. The penalty's own curvature puts a bound on that."""
        if self.slack is None:
            plain = inner(grad, self.solve(grad)) / 2 if self.rough else 0
            return self.doubt * namespace(grad).maximum(estimate, plain)
        grad = self._centred(grad)
        bound = inner(grad * self.slack, grad) / 2
        return min(DISTRUST * self.doubt * estimate, max(estimate, bound / BOUND_EXCESS))

    def whiten(self, v: Parameters) -> Parameters:
        """W D v, which takes a gradient to where the Hessian is about the identity."""
        v = self._centred(self._contrasts(v)) * self.scale
        return v if self.factor is None else _times(v, self.factor.mT)

    def colour(self, u: Parameters) -> Parameters:
        """D Wᵀ u, which takes a step back from there."""
        step = (u if self.factor is None else _times(u, self.factor)) * self.scale
        if self.centre is not None:
            step[:, -1] -= np.vecdot(self.centre, step)
        return self._contrasts(step)

    def solve(self, v: Parameters) -> Parameters:
        if isinstance(v, np.ndarray) and isinstance(self.factor, jax.Array):
            return np.asarray(_solve_on_device(self, v))
        return self.colour(self.whiten(v))

    def diagonal(self) -> Parameters:
        """That of H⁻¹."""
        return self.scale**2 * (1 if self.factor is None else (self.factor**2).sum(axis=1))

    def _centred(self, v: Parameters) -> Parameters:
        return v if self.centre is None else v - v[:, -1:] * self.centre

    def _contrasts(self, v: Parameters) -> Parameters:
        return v if len(v) == 1 else v - self.symmetric * v.mean(axis=0, keepdims=True)


_solve_on_device = jax.jit(Preconditioner.solve)


def _times(v: Any, factor: Any) -> Any:
    if v.dtype == factor.dtype:
        return matmul(v[:, None], factor)[:, 0]
    size = abs(v).max() + np.finfo(v.dtype).tiny  # keeps v in float32's range
    return matmul((v / size).astype(factor.dtype)[:, None], factor)[:, 0].astype(v.dtype) * size


def unit_scale(diagonal: Float[Any, "... q"]) -> Float[Any, "... q"]:
    """D for a Hessian with this diagonal."""
    xp = namespace(diagonal)
    assumed = UNSEEN * xp.where(diagonal[..., -1:] > 0, diagonal[..., -1:], 1.0)
    return 1 / xp.sqrt(xp.where(diagonal > 0, diagonal, assumed))


def from_gram(gram: Float[Any, "q q"], ridge: Float[Any, " q"], rounding: float, floor: Any = 0.0) -> Preconditioner:
    """By Cholesky in the matrix's dtype, damped as little as its entries' relative `rounding` allows."""
    xp, q = namespace(gram), len(gram)
    scale = unit_scale(xp.maximum(xp.diagonal(gram) + ridge, floor))
    each = scale.astype(gram.dtype)

    def attempt(damping: Any) -> tuple[Any, Any]:
        unit = xp.where(xp.eye(q, dtype=bool), (1 + damping).astype(gram.dtype), gram * each[:, None] * each[None])
        return damping, inverse_root(unit)

    least = xp.asarray(max(LEAST_DAMPING, DAMPING * rounding * q**0.5), scale.dtype)
    damping, factor = repeat(
        lambda tried: xp.isnan(tried[1][-1, -1]) & (tried[0] < q),
        lambda tried: attempt(100 * tried[0]),
        attempt(least),
    )
    # A column that the earlier ones nearly span leaves a row of squared length 1 / eigenvalue.
    return Preconditioner(scale[None], factor[None], damping * xp.max(xp.sum(factor**2, axis=1)) > WEAK)


_from_gram_on_device = jax.jit(from_gram, static_argnums=2)


def factorise(
    gram: Float[Any, "q q"], ridge: Float[np.ndarray, " q"], rounding: float, floor: Any = 0.0
) -> Preconditioner:
    """`from_gram` for a solver on the host. The factor stays wherever the matrix is."""
    if isinstance(gram, np.ndarray):
        return from_gram(gram, ridge, rounding, floor)
    found = _from_gram_on_device(gram, ridge, rounding, floor)
    return jax.device_get(found._replace(factor=None))._replace(factor=found.factor)


def from_triangle(triangle: Float[np.ndarray, "n q"], ridge: Float[np.ndarray, " q"], floor: Any) -> Preconditioner:
    """By the SVD of a QR factor, which resolves twice the digits that a Gram matrix can."""
    ridge = np.maximum(ridge, floor - np.sum(triangle**2, axis=0))
    root = np.vstack([triangle, np.diag(np.sqrt(ridge))])
    scale = unit_scale(np.sum(root**2, axis=0))
    _, singular, directions = np.linalg.svd(root * scale, full_matrices=False)
    null = singular <= RANK * singular[0]
    blind = np.random.default_rng(0).standard_normal(null.sum()) @ directions[null] * scale
    factor = directions / np.where(null, NULL_CURVATURE**0.5, singular)[:, None]
    return Preconditioner(scale[None], factor[None], blind=blind[None])
