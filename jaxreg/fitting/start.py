"""Where a fit starts, and on what scale its predictor moves."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.compiling import compiled
from jaxreg.design.dense import Dense
from jaxreg.design.split import Design
from jaxreg.families import Family

TRIAL_ROWS = 256  # on which a loss without a link is explored
TRIAL_UNITS = 4.0 ** np.arange(-25, 26)


def choose(family: Family, design: Design, totals: np.ndarray | None) -> tuple[Float[np.ndarray, "outputs q"], float]:
    """Zero coefficients with a good intercept (the best, given a link and no offset), and the predictor's unit."""
    theta, unit = np.zeros((design.outputs, design.width)), np.inf if family.quadratic else 1.0
    if family.symmetric and totals is not None:
        theta[:, -1] = np.log(totals) - np.log(totals).mean()
    elif family.link is not None:
        theta[:, -1] = family.link(design.mean_y if totals is None else totals[1] / totals.sum())
    else:
        _, theta[0, -1], unit = map(float, design.at_hand.fold(partial(_explored, family), max))
    if design.mean_offset is not None:
        theta[:, -1] -= design.mean_offset
    return theta * design.columns.gain[-1], unit


def _explored(family: Family, part: Dense) -> tuple:
    """The rows that it went by come first, so that the largest part decides."""
    y = np.random.default_rng(0).choice(part.y[part.weights > 0] if part.present else part.y, TRIAL_ROWS)
    return part.present, *_explore_for_host(family, y.astype(float))


def explore(family: Family, y: Float[Array, " n"]) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """A loss does not say on what scale its predictor lies, so try the usual intercepts, and steps of every size."""
    first, units = jnp.eye(family.outputs, 1, dtype=y.dtype).repeat(len(y), axis=1), TRIAL_UNITS.astype(y.dtype)
    terms = jax.vmap(lambda value: family.slopes(value * first, y))
    guesses = [0 * y[0], y.mean(), jnp.log(jnp.abs(y).mean()), *([] if family.link else [jnp.median(y)])]
    guesses = jnp.nan_to_num(jnp.stack(guesses), neginf=0)
    best = guesses[jnp.argmin(jnp.nan_to_num(terms(guesses)[1].mean(axis=1), nan=jnp.inf))]
    if family.link is not None:
        return best, jnp.ones_like(best)
    slopes = terms(best + jnp.append(0, units))[0][:, 0]
    # The unit is the least step that changes the rows' slopes by about their own size.
    changed = ~(jnp.abs(slopes[1:] - slopes[:1]).mean(axis=1) <= jnp.abs(slopes[0]).mean() / 4)
    return best, jnp.where(changed.any() & slopes[0].any(), jnp.asarray(units)[jnp.argmax(changed)], 1)


_explore_for_host = compiled(static=1)(explore)
