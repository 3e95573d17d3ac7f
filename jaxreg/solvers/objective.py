"""The penalised cost of a family on a design: the one place where the chain rule joins them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.design.block import Block
from jaxreg.design.split import Design
from jaxreg.families import Family

Theta = Float[Any, "outputs q"]  # coefficients of the standardised columns, the intercept's last

TRUSTED_STEP = 3.0  # the change in a typical row's predictor that one coordinate may ask for on its own


class Evaluation(NamedTuple):
    """What a pass over the data finds. Before `penalised`, the blocks' evaluations add up."""

    cost: Any
    grad: Any
    misfits: Any = 1.0  # the weight of rows without a positive margin; 0 proves that the data are separated
    hessian: Any = None  # of the unpenalised cost, (outputs * q) square

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.cost + self.grad.sum()))

    def penalised(self, theta: Theta, ridge: Float[Array | np.ndarray, " q"]) -> "Evaluation":
        pull = ridge[None] * theta
        return self._replace(cost=self.cost + (pull * theta).sum() / 2, grad=self.grad + pull)


def evaluate_block(family: Family, hessian: bool, block: Block, theta: Array) -> Evaluation:
    """One block's share of the cost and gradient, and of the Hessian if asked."""
    score = block.times(theta)
    z = block.with_offset(score)
    slopes, losses = family.slopes(z, block.y)
    found = Evaluation(jnp.sum(block.weigh(losses)), block.pull_back(block.weigh(slopes)))
    if family.margin is not None:
        margins = family.over_rows(family.margin, score, block.y)
        found = found._replace(misfits=jnp.sum(jnp.where(margins > 0, 0, block.weights)))
    return found._replace(hessian=block_hessian(family, block, z, block.gram)) if hessian else found


def block_hessian(family: Family, block: Block, z: Array, gram: Callable[[Array], Array]) -> Float[Array, "n n"]:
    """One `gram` of the rows, weighted by their curvatures, for each pair of outputs."""

    def strip(output: Array | int) -> Float[Array, "q outputs q"]:
        return jax.vmap(gram, out_axes=1)(block.weigh(family.curvatures(z, block.y, output)))

    if len(z) == 1:
        return gram(block.weigh(family.curvatures(z, block.y, 0)[0]))
    strips = jax.lax.map(strip, jnp.arange(len(z)))
    return strips.reshape(len(z) * strips.shape[1], -1)


@dataclass(frozen=True, eq=False)
class Objective:
    """The weighted mean loss plus `ridge · θ² / 2`, evaluated from the host."""

    family: Family
    design: Design
    ridge: Float[np.ndarray, " q"]
    unit: float = 1.0  # the change in a predictor that changes a row's curvature; infinite if none does

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.outputs, self.design.width

    @cached_property
    def may_separate(self) -> bool:
        """Whether the optimum could be at infinity."""
        return self.family.margin is not None and not self.ridge.any()

    @property
    def caution(self) -> Float[np.ndarray, " q"]:
        """The least curvature to assume along each coordinate, for each unit of its gradient.

        Where a loss has flattened, as in a rare category that an early step overshot, Newton's step is
        enormous, and a line search would shrink every other coordinate's with it.
        """
        return self.design.columns.typical / (TRUSTED_STEP * self.unit)

    def __call__(self, theta: Theta, hessian: bool = False) -> Evaluation:
        found = (self.design.for_grams if hessian else self.design).sum(evaluate_block, (self.family, hessian), theta)
        with np.errstate(all="ignore"):  # a solver backs away from a point that overflows
            return found.penalised(np.asarray(theta), self.ridge)
