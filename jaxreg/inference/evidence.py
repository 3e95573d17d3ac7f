"""What a fit keeps for its summary: its arrays, uncopied, and enough to tell if they have changed since."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.design.block import Block
from jaxreg.families import Family
from jaxreg.solvers.objective import Objective, Theta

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
    doubt: float  # of the cost, which an L1 fit forecasts for its last step
    weighted: bool
    checksum: int  # of some rows; larger tables rely on their cost as well
    class_totals: Float[np.ndarray, " K"] | None

    def totals(self, baseline: Float[np.ndarray, " outputs"]) -> Totals:
        """The sums that a summary needs, provided that the data are still those that were fitted."""
        design, family = self.objective.design, self.objective.family
        found = design.sum(_totals, (family,), self.theta, baseline)
        loss = self.cost - float(np.sum(self.objective.ridge * self.theta**2)) / 2
        # Each predictor has the rounding of its terms, which the rows' slopes carry into the cost.
        # Any loss but a square may also cancel terms as large as the predictor.
        reach = 1 + np.append(np.abs(design.columns.shift), 0) * design.columns.gain
        rounding = 100 * np.finfo(float).eps * float(np.sum(np.abs(self.theta) * reach))
        allowed = self.doubt + COST_ROUNDING * abs(self.cost)
        allowed += rounding * (np.sqrt(found.slope) + rounding + (not family.quadratic))
        if design.checksum() != self.checksum or not abs(found.loss - loss) <= allowed:
            raise ValueError("X, y, weights or offset changed after the fit, so a summary would mislead; fit again")
        if family.quadratic and not self.objective.ridge.any():  # the fit's own sum may be in doubled precision
            return found._replace(loss=loss, pearson=2 * loss)
        return found


def _totals(family: Family, block: Block, theta: Array, baseline: Array) -> Totals:
    z = block.with_offset(block.times(theta))
    slopes, losses = family.slopes(z, block.y)
    null_losses = family.over_rows(family.loss, block.with_offset(baseline[:, None] + jnp.zeros_like(z)), block.y)
    pearson = family.likelihood and family.likelihood.pearson
    residuals = family.over_rows(pearson, z, block.y) if pearson else 0 * losses
    return Totals(*(jnp.sum(block.weigh(each)) for each in (losses, null_losses, residuals**2, slopes**2)))
