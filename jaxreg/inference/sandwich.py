"""Covariances that do not trust the model's variance: H⁻¹ M H⁻¹, where M is the spread of the rows' gradients."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxreg.design.block import Block
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.inference.information import Information, in_basis
from jaxreg.products import contract
from jaxreg.solvers.objective import Objective, Theta

# A row's slope is divided by this power of 1 - leverage.
POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}
FULL_LEVERAGE = 1 - 1e-9


def of_rows(
    objective: Objective, theta: Theta, information: Information, kind: str, repeats: bool
) -> Float[np.ndarray, "n n"]:
    """M for independent rows. If `repeats`, a weight stands for that many independent rows."""
    design = objective.design.for_grams
    options, one = (objective.family, POWERS[kind]), 1 / design.total if repeats else None
    spread = np.asarray(design.sum(_spread, options, theta, information.basis, information.inverse, one))
    if not np.isfinite(spread).all():
        raise ValueError(f'cov="{kind}" is undefined, since some row alone determines a coefficient; use cov="hc1"')
    return spread


def of_clusters(
    objective: Objective, theta: Theta, information: Information, codes: Int[np.ndarray, " m"]
) -> tuple[Float[np.ndarray, "n n"], int]:
    """M for independent clusters, and how many have weight."""
    family, count = objective.family, codes.max() + 1

    def of_part(part: Dense) -> tuple:
        slopes, own = part.values(_slopes, (family,), theta)[int(family.symmetric) :], codes[part.start :][: part.rows]
        return part.group_sums(slopes, own, count), np.bincount(own, part.weights > 0, count)

    sums, sizes = objective.design.add_up(of_part)
    sums = (sums @ information.basis).reshape(count, -1)
    return sums.T @ sums, int(np.count_nonzero(sizes))


def _slopes(family: Family, block: Block, theta: Array) -> tuple[Array]:
    return (block.weigh(family.slopes(block.with_offset(block.times(theta)), block.y)[0]),)


def _spread(
    family: Family, power: float, block: Block, theta: Array, basis: Array, inverse: Array, one: Array | None
) -> Array:
    z, rows, first = block.with_offset(block.times(theta)), in_basis(block, basis), int(family.symmetric)
    share = block.weights if one is None else jnp.where(block.weights > 0, one, 0)  # of one independent row
    slopes = family.slopes(z, block.y)[0][first:].T
    if power:
        curvatures = jax.vmap(lambda output: family.curvatures(z, block.y, output))(jnp.arange(len(z)))
        curvatures = share[:, None, None] * curvatures[first:, first:].T
        inverse = inverse.reshape(2 * (slopes.shape[1], rows.shape[1]))
        variances = jnp.sum(contract("mi,kilj->mklj", rows, inverse) * rows[:, None, None], axis=-1)
        slopes = jax.vmap(_deleveraged, (0, 0, 0, None))(slopes, curvatures, variances, power)
    slopes = jnp.where(share[:, None] > 0, slopes * jnp.sqrt(share * block.weights)[:, None], 0)
    gradients = (slopes[:, :, None] * rows[:, None]).reshape(len(rows), -1)
    return contract("mi,mj->ij", gradients, gradients)


def _deleveraged(
    slope: Float[Array, " k"], curvature: Float[Array, "k k"], variance: Float[Array, "k k"], power: float
) -> Float[Array, " k"]:
    """(1 - curvature · variance)^-power · slope. With several outputs, the leverage is a matrix."""

    def inflation(leverage: Array) -> Array:
        return jnp.where(leverage < FULL_LEVERAGE, (1 - leverage) ** -power, jnp.nan)

    if len(slope) == 1:
        return slope * inflation(curvature[0] * variance[0])
    # With no intercept a row can be zero, and then has no variance to factorise.
    root = jnp.linalg.cholesky(jnp.where(variance.any(), variance, 1e-30 * jnp.eye(len(slope))))
    leverages, axes = jnp.linalg.eigh(root.T @ curvature @ root)
    return jnp.linalg.solve((root @ axes).T, inflation(leverages) * ((root @ axes).T @ slope))
