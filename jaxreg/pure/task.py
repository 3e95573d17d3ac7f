"""A problem in standardised units, as arrays that can be traced and differentiated."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Bool, Float

from jaxreg.design.block import Block
from jaxreg.design.columns import WELL_SEEN, WILD, Columns
from jaxreg.families import Family
from jaxreg.fitting import start
from jaxreg.fitting.penalty import Penalty, Rates, centred
from jaxreg.inference import separation
from jaxreg.solvers.objective import Theta

SAMPLE_ROWS = 2**13  # from which the units are chosen
ABSENT_SHARE = 1e-6  # from which a class without rows starts


class Form(NamedTuple):
    """What a compilation depends on, beside the shapes."""

    family: Family
    outputs: int
    intercept: bool
    standardize: bool
    sparse: bool  # whether there may be an L1 penalty


class Data(NamedTuple):
    X: Float[Array, "m p"]
    y: Float[Array, " m"]
    weights: Float[Array, " m"] | None
    offset: Float[Array, "m outputs"] | None
    l1: Any
    l2: Any
    factors: Any


class Task(NamedTuple):
    block: Block  # with X itself standardised
    columns: Columns
    rates: Rates
    tiny: Float[Array, " q"]  # the ridge that stands in for none, where the optimum is infinite or not unique
    start: Theta
    unit: Float[Array, ""]
    valid: Bool[Array, ""]
    one_sided: Bool[Array, ""]  # whether an intercept is infinite, as for a class without rows
    wild: Bool[Array, ""]  # whether some value dwarfs the rest of its column

    def restore(self, form: Form, theta: Theta) -> tuple[Array, Array]:
        """The coefficients and the intercept in the user's units and shapes."""
        theta = theta * self.columns.gain[None]
        coef, b = theta[:, :-1], theta[:, -1] - jnp.sum(theta[:, :-1] * self.columns.shift[None], axis=1)
        if form.family.symmetric:
            coef, b = centred(coef, self.rates), b - b.mean()
        return (coef[0], b[0]) if form.outputs == 1 and not form.family.symmetric else (coef.T, b)


def prepare(form: Form, data: Data) -> Task:
    """The units are constants. Derivatives flow through the block, the rates and the tiny ridge."""
    X, y, weights, offset = data[:4]
    m, family = len(y), form.family
    shares = jnp.full(m, 1 / m, X.dtype) if weights is None else _normalised(weights)
    present, rows = shares[:, None] > 0, _spaced_rows(m, weights, start.TRIAL_ROWS)
    low, high = X.min(axis=0, where=present, initial=jnp.inf), X.max(axis=0, where=present, initial=-jnp.inf)
    sample, weighed = (X, present) if m <= SAMPLE_ROWS else (X[_spaced_rows(m, weights, SAMPLE_ROWS)], True)
    few = X[rows[len(rows) // 6 :: -(-len(rows) // 3)]]
    columns, wild = _measure(form.intercept, *stop_gradient((sample, weighed, few, low, high)))
    gain = columns.gain[:-1]
    standard = (X - columns.shift[None]) * gain[None]
    units = _spreads(standard, shares) if form.standardize else gain
    rates = Penalty(data.l1, data.l2, data.factors, form.standardize).rates(units)
    ones = jnp.ones_like(columns.gain).at[-1].set(form.intercept)
    block = Block(standard, y, shares, None if offset is None else offset.T, jnp.zeros_like(gain), ones)

    theta, unit, one_sided = _start(form, stop_gradient(block), rows)
    spans = (high - low if form.intercept else jnp.maximum(high, 0) - jnp.minimum(low, 0)) * gain
    exempt = jnp.append(jnp.where((rates.ridge + rates.lasso == 0)[:-1], spans**2, 0), one_sided)
    tiny = separation.penalty_for(family, jnp.sum(block.weigh(y))) * exempt
    return Task(block, columns, rates, tiny, theta, unit, _is_valid(form, data, shares), one_sided, wild)


def bad_targets(family: Family, y: Any, outputs: int) -> Any:
    """For NumPy's arrays or JAX's."""
    if family.symmetric:
        return ~((y >= 0) & (y < outputs) & (y % 1 == 0))
    return ~(abs(y) < np.inf) | (False if family.domain is None else ~family.domain.holds(y))


def _is_valid(form: Form, data: Data, shares: Array) -> Bool[Array, ""]:
    amounts = [data.l1, data.l2, data.factors, 0 if data.weights is None else data.weights]
    checks = [jnp.isfinite(each) for each in (*jax.tree.leaves(data), shares)] + [each >= 0 for each in amounts]
    checks.append(~bad_targets(form.family, data.y, form.outputs) | (shares == 0))
    return jnp.all(jnp.stack([jnp.all(each) for each in checks]))


def _normalised(weights: Float[Array, " m"]) -> Float[Array, " m"]:
    weights = weights / stop_gradient(weights.max())  # their sum could overflow
    return weights / weights.sum()


def _spaced_rows(m: int, weights: Array | None, most: int) -> Any:
    """Evenly spaced rows that have weight."""
    places = (np.arange(min(m, most)) + 0.5) / min(m, most)
    if weights is None:
        return (places * m).astype(int)
    counts = jnp.cumsum(weights > 0)
    return jnp.searchsorted(counts, (places * counts[-1]).astype(counts.dtype), side="right")


def _measure(
    intercept: bool, X: Float[Array, "n p"], present: Any, few: Float[Array, "3 p"], low: Array, high: Array
) -> tuple[Columns, Array]:
    """As `columns.measure` does on the host, from a sample and the extremes. Also says whether some value is wild."""
    # The median of three rows ignores an outlier, and takes a constant column to exactly zero.
    a, b, c = few[0], few[len(few) // 2], few[-1]
    shift = jnp.clip(a, jnp.minimum(b, c), jnp.maximum(b, c)) * intercept
    distance = jnp.where(present, jnp.abs(X - shift[None]), 0)
    reach = distance.max(axis=0)
    rest = jnp.where(distance > reach[None] / WILD, 0, distance)
    wild = jnp.sum(jnp.sign(rest) * (1 + 1 / WELL_SEEN) - jnp.sign(distance), axis=0) > 0
    reach, whole = jnp.where(wild, rest.max(axis=0), reach), jnp.maximum(high - shift, shift - low)
    wild |= (whole > WILD * reach) & (jnp.sign(distance).sum(axis=0) >= WELL_SEEN)
    reach = jnp.where(wild, reach, whole)
    gain = jnp.append(1 / jnp.where(reach > 0, reach, 1), intercept)
    sizes = jnp.minimum(distance * gain[None, :-1], 1)
    total = jnp.sum(sizes, axis=0)
    typical = jnp.append(jnp.where(total > 0, jnp.sum(sizes**2, axis=0) / total, 1), 1)
    fields: Any = shift, gain, None, typical, None
    return Columns(*fields), wild.any()


def _spreads(X: Float[Array, "m p"], shares: Float[Array, " m"]) -> Float[Array, " p"]:
    X = jnp.where((shares[:, None] > 0) | jnp.isfinite(X**2), X, 0)
    variance = jnp.sum(shares[:, None] * (X - jnp.sum(shares[:, None] * X, axis=0, keepdims=True)) ** 2, axis=0)
    return jnp.where(variance > 0, jnp.sqrt(jnp.where(variance > 0, variance, 1)), 0)


def _start(form: Form, block: Block, rows: Any) -> tuple[Theta, Array, Array]:
    family, y, dtype = form.family, block.y, block.y.dtype
    unit, one_sided, b = jnp.ones((), dtype), jnp.asarray(False), jnp.zeros(form.outputs, dtype)
    if family.symmetric:
        totals = jnp.sum(block.weigh(jnp.arange(form.outputs)[:, None] == y[None]), axis=1)
        b, one_sided = jnp.log(jnp.where(totals > 0, totals, ABSENT_SHARE)), jnp.any(totals == 0)
    elif family.quadratic:
        b, unit = b + jnp.sum(block.weigh(y)), jnp.inf * unit
    else:
        best, unit = stop_gradient(start.explore(family, y[rows]))
        b = b.at[0].set(best)
        if family.margin:
            for sign in (1, -1):
                one_sided |= jnp.all(family.margin(sign, y) > 0, where=block.weights > 0)
    if block.offset is not None:
        b = b - jnp.sum(block.weigh(block.offset), axis=1)
    b = b - b.mean() if family.symmetric else b
    theta = jnp.zeros((form.outputs, len(block.gain)), dtype).at[:, -1].set(b * form.intercept)
    return theta, unit, one_sided & form.intercept
