"""Preconditioners from a sample of rows, drawn in proportion to their leverage on the Hessian."""

from collections.abc import Callable
from enum import Enum, auto
from math import ceil

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.compiling import compiled
from jaxreg.design.block import Block
from jaxreg.design.dense import Dense
from jaxreg.design.rows import CANCELLED
from jaxreg.design.workers import share_out
from jaxreg.families import Family
from jaxreg.solvers.driver import matmul
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.solvers.preconditioner import Preconditioner, factorise, from_triangle, unit_scale

LEAST_SAMPLE = 1024
PENALTY_ROWS = 0.02  # a penalty worth this many sampled rows makes up for missing a column
TARGETS = 256  # over which a curvature that depends on y is averaged
PROBES = 4  # random directions that estimate each row's leverage
CURVATURE_SHARE = 0.3  # of the draws that follow curvature alone, in case the probes miss a row
DATA_SHARE = 0.2  # of the diagonal; with more columns than rows, most directions have only the penalty's curvature
# Allowances for the gap that is hidden by ignoring how classes, or columns, vary together.
DOUBT_OF_BLOCKS = 10.0
DOUBT_OF_DIAGONAL = 1e3


class Form(Enum):
    DIAGONAL = auto()  # when a square factor would be too large
    CHOLESKY = auto()  # in float32: the fast one
    QR = auto()  # in float64, for columns that are nearly or exactly dependent


def misses_columns(objective: Objective, size: int) -> bool:
    """Whether a uniform sample could miss a column whose curvature the penalty does not stand in for."""
    return bool(np.any(objective.design.columns.rare & (objective.ridge < PENALTY_ROWS / size)))


def first(objective: Objective, theta: Theta, grad: Theta, form: Form, per_dimension: float) -> Preconditioner:
    """The curvature at `theta`, with no earlier preconditioner to steer the sample."""
    design, ridge, floor = objective.design, objective.ridge, abs(grad) * objective.caution
    every = ceil(design.rows / max(LEAST_SAMPLE, per_dimension * design.width))
    alike = design.alike and not theta[:, :-1].any()
    if form is Form.CHOLESKY and alike and not misses_columns(objective, design.rows // every):
        # Every row has the same predictor, so a uniform sample will do, and one Gram matrix serves every output.
        rows, z = design.thinned(every), np.repeat(theta[:, -1:], TARGETS, axis=1)

        def sums(part: Dense) -> np.ndarray:
            y = np.resize(part.y[:: -(-part.rows // TARGETS)], TARGETS).astype(float)
            return part.rows * np.mean(np.asarray(_own_curvatures_for_host(objective.family, z, y)), axis=1)

        if rows.total > 0:
            found, curvatures = rows.moments(), (rows.add_up(sums) / rows.rows).tolist()
            return _stack(lambda k: factorise(curvatures[k] * found.gram, ridge, found.rounding, floor[k]), objective)
    diagonal = design.columns.power / 4 + ridge  # σ'(0) = 1/4
    guess = Preconditioner(np.broadcast_to(unit_scale(diagonal), objective.shape), None)
    return sample(objective, theta, grad, guess, form, per_dimension)


def sample(
    objective: Objective,
    theta: Theta,
    grad: Theta,
    previous: Preconditioner,
    form: Form,
    per_dimension: float,
) -> Preconditioner:
    """The curvature at `theta`, from `per_dimension` rows a column. The `previous` one gives the leverages."""
    design, ridge, floor = objective.design, objective.ridge, abs(grad) * objective.caution
    doubt = DOUBT_OF_BLOCKS if design.outputs > 1 else 1.0
    if form is Form.DIAGONAL:
        return _of_diagonal(objective, theta, floor, doubt * DOUBT_OF_DIAGONAL)

    probes = _probes(previous)
    # The intercept's curvature is the rows' total, so over it the curvatures add up to 1, as the leverages do.
    evenly = CURVATURE_SHARE * previous.scale[:, -1:] ** 2 * design.columns.gain[-1]
    # Directions in which the penalty outweighs the data need no rows.
    free = np.count_nonzero(design.columns.gain) - design.width * np.mean(probes**2 @ ridge, axis=0)
    sizes = np.maximum(np.nan_to_num(per_dimension * free), LEAST_SAMPLE).astype(int).tolist()
    vectors = np.concatenate([[theta], probes])
    summary = design.sampled(form is Form.QR, sizes, _survey, (objective.family,), vectors, evenly)

    def factor(k: int) -> Preconditioner:
        found = summary(k)
        if form is Form.QR:
            return from_triangle(found, ridge, floor[k])
        return factorise(found.gram, ridge, found.rounding, floor[k])

    return _stack(factor, objective)


def _of_diagonal(objective: Objective, theta: Theta, floor: Theta, doubt: float) -> Preconditioner:
    """Centring takes out the largest eigenvalue, which is the columns' common pull on the intercept."""
    (squares, sums), ridge = objective.design.sum(_diagonal, (objective.family,), theta), objective.ridge
    centre = np.divide(sums, sums[:, -1:], out=np.zeros(sums.shape), where=sums[:, -1:] > 0)
    centre[:, -1] = 0
    spread = np.maximum(squares - centre * sums, CANCELLED * squares)
    scale = unit_scale(np.maximum(DATA_SHARE * spread + ridge, floor))
    live = objective.design.columns.gain[:-1] > 0
    bounded = ridge[:-1].all(where=live) and objective.family.likelihood is not None  # so that the loss is convex
    slack = np.append(np.divide(1, ridge[:-1], out=np.zeros(len(live)), where=live), scale[:, -1].max() ** 2)
    return Preconditioner(
        scale, None, False, doubt, None, objective.family.symmetric, centre, slack if bounded else None
    )


def _stack(factor_of: Callable[[int], Preconditioner], objective: Objective) -> Preconditioner:
    outputs, q = objective.shape
    if outputs == 1:
        return factor_of(0)
    (scale, blind), weak, on_device = np.empty((2, outputs, q)), np.empty(outputs, bool), {}
    factor = np.empty((outputs, q, q), objective.design.dtype).mT  # LAPACK's order

    def fill(share: range) -> None:
        for k in share:
            one = factor_of(k)
            scale[k : k + 1], weak[k], blind[k : k + 1] = one.scale, one.weak, 0 if one.blind is None else one.blind
            if isinstance(one.factor, jax.Array):
                on_device[k] = one.factor
            else:
                factor[k : k + 1] = one.factor

    share_out(fill, outputs)
    factors = jnp.concatenate([on_device[k] for k in range(outputs)]) if on_device else factor
    return Preconditioner(scale, factors, weak.any(), DOUBT_OF_BLOCKS, blind, objective.family.symmetric)


def _probes(previous: Preconditioner) -> Float[np.ndarray, "probes outputs q"]:
    """Directions v for which the mean of (x · v)² is xᵀ H⁻¹ x / q."""
    q = previous.scale.shape[1]
    noise = np.random.default_rng(0).standard_normal((1, PROBES, q), np.float32)
    if previous.factor is not None:
        noise = np.asarray(matmul(noise, previous.factor))
    return noise.swapaxes(0, 1) * previous.scale / q**0.5


def own_curvatures(family: Family, z: Float[Array, "outputs rows"], y: Array) -> Float[Array, "outputs rows"]:
    """The diagonal of each row's Hessian, with no negative entry."""
    if len(z) == 1:
        return jnp.maximum(family.curvatures(z, y, 0), 0)
    return jnp.maximum(jax.lax.map(lambda output: family.curvatures(z, y, output)[output], jnp.arange(len(z))), 0)


_own_curvatures_for_host = compiled(static=1)(own_curvatures)


def _weighted_curvature(family: Family, block: Block, score: Array) -> Float[Array, "outputs rows"]:
    return block.weigh(own_curvatures(family, block.with_offset(score), block.y))


def _survey(family: Family, block: Block, vectors: Float[Array, "n outputs q"], evenly: Array) -> tuple[Array, Array]:
    n, outputs, q = vectors.shape
    scores = block.times(vectors.reshape(-1, q)).reshape(n, outputs, -1)
    h = _weighted_curvature(family, block, scores[0])
    return h, h * (jnp.mean(scores[1:] ** 2, axis=0) + evenly)


def _diagonal(family: Family, block: Block, theta: Array) -> tuple[Array, Array]:
    h = _weighted_curvature(family, block, block.times(theta))
    return jax.vmap(block.squares)(h), block.pull_back(h)
