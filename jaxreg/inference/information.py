"""The observed information, in a basis of the columns in which it can be inverted without loss."""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.design.block import Block
from jaxreg.design.dense import Dense
from jaxreg.design.folded import EPS, Moments
from jaxreg.families import Family
from jaxreg.inference import rank
from jaxreg.products import contract
from jaxreg.solvers.driver import inverse_root
from jaxreg.solvers.objective import Objective, Theta, block_hessian
from jaxreg.solvers.preconditioner import from_gram

INFLATION = 1e5  # of a variance by the other columns; inverting loses this factor of float64's accuracy
ROUNDING = 1e-10  # that the inverse may have, by a pessimistic estimate
ROUNDS = 4  # each takes six digits off the columns' condition number


class Information(NamedTuple):
    """Parameters are laid out output by output. A symmetric family's first output is held at zero."""

    basis: Float[np.ndarray, "q r"]  # independent combinations of the standardised columns
    inverse: Float[np.ndarray, "n n"] | None  # of the mean loss's Hessian, or None if that is not positive
    null: rank.Null


def measure(objective: Objective, theta: Theta) -> Information:
    """Whiten the columns by their own Hessian, again and again, until it is well conditioned (Cholesky QR)."""
    family, design = objective.family, objective.design.for_grams
    free, live = design.outputs - family.symmetric, design.columns.gain > 0
    null, basis = np.zeros((0, design.width)), None
    if design.outputs == 1 and (plain := _at_once(objective, theta)) is not None:
        return Information(np.eye(design.width)[:, live], plain, null)
    for _ in range(ROUNDS):
        hessian = np.asarray(design.sum(_hessian, (family,), theta, basis))
        width = len(hessian) // design.outputs
        hessian = hessian.reshape(design.outputs, width, design.outputs, width)[-free:, :, -free:]
        if basis is None:
            if from_gram(np.einsum("kikj->ij", hessian), np.zeros(width), EPS).weak:
                null = rank.null_space(design)
                live = rank.without(design, null).columns.gain > 0 if len(null) else live
            basis, hessian = np.eye(width)[:, live], hessian[:, live][..., live]
        size = free * basis.shape[1]
        inverse = _invert(hessian.reshape(size, size))
        found = Information(basis, inverse, null)
        if inverse is not None and np.all(np.diagonal(inverse) * np.einsum("kiki->ki", hessian).ravel() < INFLATION):
            break
        whitener = from_gram(np.einsum("kikj->ij", hessian), np.zeros(basis.shape[1]), EPS)
        basis = basis @ (np.asarray(whitener.factor)[0] * whitener.scale).T
    return found  # pyright: ignore[reportPossiblyUnboundVariable]


def _at_once(objective: Objective, theta: Theta) -> Float[np.ndarray, "r r"] | None:
    """The usual case, by the design's own Gram matrix, which takes half the time. None if it is not accurate."""
    design, family, live = objective.design, objective.family, objective.design.columns.gain > 0

    def moments(part: Dense) -> Moments:
        if not family.quadratic:
            part = replace(part, weights=part.values(_curvatures, (family,), theta)[0], total=1.0)
        found = part.moments()
        return found if part.weights.min() >= 0 else found._replace(noise=np.inf + found.noise)

    found = design.add_up(moments)
    gram, rounding = np.asarray(found.gram)[live][:, live], found.rounding
    inverse = _invert(gram)
    accurate = inverse is not None and np.all(np.diagonal(inverse) * np.diagonal(gram) * rounding < ROUNDING)
    return inverse if accurate else None


def _curvatures(family: Family, block: Block, theta: Array) -> tuple[Array]:
    return (block.weigh(family.curvatures(block.with_offset(block.times(theta)), block.y, 0)),)


def _invert(matrix: Float[np.ndarray, "n n"]) -> Float[np.ndarray, "n n"] | None:
    root = inverse_root(np.array(matrix, order="F").T) if len(matrix) else matrix
    return root.T @ root if np.isfinite(root).all() else None


def in_basis(block: Block, basis: Float[Array, "q r"] | None) -> Float[Array, "rows r"]:
    rows = jnp.column_stack([block.standardised(), jnp.full(len(block.y), block.gain[-1])])
    return rows if basis is None else contract("mq,qr->mr", rows, basis)


def _hessian(family: Family, block: Block, theta: Array, basis: Array | None) -> Array:
    rows, z = in_basis(block, basis), block.with_offset(block.times(theta))
    return block_hessian(family, block, z, lambda h: contract("mi,mj->ij", rows * h[:, None], rows))
