"""Preconditioners from a sample of rows, drawn in proportion to their leverage on the Hessian."""

from enum import Enum, auto

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.design.block import Block
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.solvers.preconditioner import Preconditioner, from_gram, from_triangle, unit_scale

PROBES = 4  # random directions that estimate each row's leverage
CURVATURE_SHARE = 0.3  # of the draws that follow curvature alone, in case the probes miss a row
# How far a gap may be underestimated, as measured on correlated columns and on confused classes.
DOUBT_OF_BLOCKS = 10.0
DOUBT_OF_DIAGONAL = 1e3


class Form(Enum):
    DIAGONAL = auto()  # when a square factor would be too large
    CHOLESKY = auto()  # in float32: the fast one
    QR = auto()  # in float64, for columns that are nearly or exactly dependent


factorise = jax.jit(from_gram, static_argnums=2)


def guess(objective: Objective) -> Preconditioner:
    """A diagonal from the columns' sizes alone: enough to steer the first sample."""
    diagonal = objective.design.columns.power / 4 + objective.ridge  # σ'(0) = 1/4
    return Preconditioner(np.broadcast_to(unit_scale(diagonal), objective.shape), None)


def sample(objective: Objective, theta: Theta, previous: Preconditioner, form: Form, size: int) -> Preconditioner:
    """The curvature at `theta`, from `size` rows for each output. The `previous` one gives the leverages."""
    design, ridge = objective.design, objective.ridge
    doubt = DOUBT_OF_BLOCKS if design.outputs > 1 else 1.0
    if form is Form.DIAGONAL:
        diagonal = design.sum(_diagonal, (objective.family,), theta) + ridge
        return Preconditioner(unit_scale(diagonal), None, doubt=doubt * DOUBT_OF_DIAGONAL)

    def factor(rows: Dense) -> Preconditioner:
        if form is Form.QR:
            return from_triangle(rows.triangle(), ridge)
        return factorise(rows.for_gram().sum(_gram, ()), ridge, np.float32)

    vectors = np.concatenate([[theta], _probes(previous)])
    # The intercept's curvature is the rows' total, so over it the curvatures add up to 1, as the leverages do.
    evenly = CURVATURE_SHARE * np.asarray(previous.scale)[:, -1:] ** 2 * design.columns.gain[-1]
    samples = design.samples(size, _survey, (objective.family,), vectors, evenly)
    scales, factors, weak, _ = zip(*map(factor, samples), strict=True)
    stacked = factors[0] if len(factors) == 1 else np.concatenate(factors)  # pyright: ignore
    return Preconditioner(np.concatenate(scales), jax.device_put(stacked), any(map(bool, weak)), doubt)


def _probes(previous: Preconditioner) -> Float[np.ndarray, "probes outputs q"]:
    """Directions v for which the mean of (x · v)² is xᵀ H⁻¹ x / q."""
    q = previous.scale.shape[1]
    noise = np.random.default_rng(0).standard_normal((PROBES, q), np.float32)
    if previous.factor is not None:
        # Not `matmul`, whose threads would go on spinning beside ours.
        noise = np.einsum("ni,kij->nkj", noise, np.asarray(previous.factor))
    return noise.reshape(PROBES, -1, q) * np.asarray(previous.scale) / q**0.5


def _weighted_curvature(family: Family, block: Block, score: Array) -> Float[Array, "outputs rows"]:
    z = block.with_offset(score)
    own = jax.lax.map(lambda output: family.curvatures(z, block.y, output)[output], jnp.arange(len(z)))
    return block.weights[None] * jnp.maximum(own, 0)


def _survey(family: Family, block: Block, vectors: Float[Array, "n outputs q"], evenly: Array) -> tuple[Array, Array]:
    n, outputs, q = vectors.shape
    scores = block.times(vectors.reshape(-1, q)).reshape(n, outputs, -1)
    h = _weighted_curvature(family, block, scores[0])
    return h, h * (jnp.mean(scores[1:] ** 2, axis=0) + evenly)


def _gram(block: Block) -> Array:
    return block.gram(block.weights, jnp.float32)


def _diagonal(family: Family, block: Block, theta: Array) -> Array:
    return jax.vmap(block.squares)(_weighted_curvature(family, block, block.times(theta)))
