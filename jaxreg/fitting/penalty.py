"""The penalties as a user gives them, and as they fall on the solvers' standardised coefficients."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg import checks
from jaxreg.design.split import Design
from jaxreg.solvers.driver import Vector, namespace

Amount = Any  # one number, or one for each column


class Rates(NamedTuple):
    """The penalty is `ridge · θ² / 2 + lasso · |θ|`."""

    ridge: Float[Vector, " q"]
    lasso: Float[Vector, " q"]


class Penalty(NamedTuple):
    l1: Amount
    l2: Amount
    factors: Amount
    standardize: bool

    @classmethod
    def read(cls, l1: Any, l2: Any, factors: Any, standardize: bool, columns: int) -> "Penalty":
        l1, l2 = _amount("l1", l1, columns), _amount("l2", l2, columns)
        factors = 1.0 if factors is None else _amount("penalty_factors", factors, columns)
        return cls(l1, l2, factors, checks.flag("standardize", standardize))

    def units(self, design: Design) -> Float[np.ndarray, " p"]:
        """The size of a standardised coefficient of 1, in the units that the penalty measures."""
        gain = design.columns.gain[:-1]
        return gain * design.spreads() if self.standardize else gain

    def rates(self, units: Float[Vector, " p"]) -> Rates:
        xp, zero = namespace(units), np.zeros(1, units.dtype)
        ridge, lasso = self.l2 * self.factors * units * units, self.l1 * self.factors * units
        return Rates(xp.concatenate([ridge, zero]), xp.concatenate([lasso, zero]))


def _amount(name: str, value: Any, columns: int) -> Amount:
    if isinstance(value, float) or np.ndim(value) == 0:
        return checks.nonnegative(name, value)
    values = checks.as_numbers(name, value).astype(float)
    if values.shape != (columns,):
        more = "; for a sequence of penalties use fit_path" * (name != "penalty_factors")
        raise ValueError(f"{name} has shape {values.shape}, but must be one number, or {columns}: one a column{more}")
    checks.refuse(name, values, ~(values >= 0) | np.isinf(values), "penalties must be finite and at least 0")
    return values


def centred(coef: Float[Vector, "K p"], rates: Rates) -> Float[Vector, "K p"]:
    """Of the softmax coefficients that predict alike and pay no more penalty, the shortest."""
    xp, count, mean = namespace(coef), len(coef), coef.mean(axis=0)
    if xp is np and not rates.lasso.any():
        return coef - mean[None]
    # An L1 penalty alone is least with zero anywhere between the middle two values.
    ordered = xp.sort(coef, axis=0)
    between = xp.clip(mean, ordered[(count - 1) // 2], ordered[count // 2])
    return coef - xp.where(rates.lasso[:-1] == 0, mean, xp.where(rates.ridge[:-1] == 0, between, 0))[None]
