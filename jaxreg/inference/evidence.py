"""What a fit keeps for its summary: its arrays, uncopied, and enough to tell if they have changed since."""

import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.design.block import Block
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.solvers.objective import Objective, Theta

CHECKED_CELLS = 2**15  # a checksum of all X would cost a pass, so larger tables rely on their cost as well
COST_ROUNDING = 1e-11


class Totals(NamedTuple):
    """Weighted means over the rows."""

    loss: Any
    null_loss: Any  # at the intercept-only fit
    pearson: Any  # squared
    slope: Any  # squared


@dataclass(frozen=True, eq=False)
class Evidence:
    objective: Objective  # with the penalty that was used
    theta: Theta
    cost: float
    weighted: bool
    checksum: int

    def totals(self, baseline: Float[np.ndarray, " outputs"]) -> Totals:
        """The sums that a summary needs, provided that the data are still those that were fitted."""
        design, family = self.objective.design, self.objective.family
        found = design.sum(_totals, (family,), self.theta, baseline)
        loss = self.cost - float(np.sum(self.objective.ridge * self.theta**2)) / 2
        # Each predictor has the rounding of its terms, which the rows' slopes carry into the cost.
        reach = 1 + np.append(np.abs(design.columns.shift), 0) * design.columns.gain
        rounding = 100 * np.finfo(float).eps * float(np.sum(np.abs(self.theta) * reach))
        allowed = COST_ROUNDING * abs(self.cost) + rounding * (np.sqrt(found.slope) + rounding)
        if checksum(design) != self.checksum or not abs(found.loss - loss) <= allowed:
            raise ValueError("X, y, weights or offset changed after the fit, so a summary would mislead; fit again")
        if family.quadratic and not self.objective.ridge.any():  # the fit's own sum may be in doubled precision
            return found._replace(loss=loss, pearson=2 * loss)
        return found


def checksum(design: Dense) -> int:
    """Of evenly spaced rows."""
    rows, value = slice(None, None, -(-design.rows // max(2, CHECKED_CELLS // design.width))), 0
    for each in (design.X, design.y, design.weights, design.offset):
        if each is not None:
            value = zlib.crc32(each[rows].tobytes(), value)
    return value


def _totals(family: Family, block: Block, theta: Array, baseline: Array) -> Totals:
    z = block.with_offset(block.times(theta))
    slopes, losses = family.slopes(z, block.y)
    null_losses = family.over_rows(family.loss, block.with_offset(baseline[:, None] + jnp.zeros_like(z)), block.y)
    pearson = family.likelihood and family.likelihood.pearson
    residuals = family.over_rows(pearson, z, block.y) if pearson else 0 * losses
    return Totals(*(jnp.sum(block.weigh(each)) for each in (losses, null_losses, residuals**2, slopes**2)))
