"""Where a fit starts, and on what scale its predictor moves."""

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxreg.compiling import compiled
from jaxreg.design.dense import Dense
from jaxreg.families import Family

TRIAL_ROWS = 256  # on which a loss without a link is explored
TRIAL_UNITS = 4.0 ** np.arange(-25, 26)


def choose(family: Family, design: Dense, totals: np.ndarray | None) -> tuple[Float[np.ndarray, "outputs q"], float]:
    """Zero coefficients with a good intercept (the best, given a link and no offset), and the predictor's unit."""
    theta, unit = np.zeros((design.outputs, design.width)), np.inf if family.quadratic else 1.0
    if family.symmetric and totals is not None:
        theta[:, -1] = np.log(totals) - np.log(totals).mean()
    elif family.link is not None:
        theta[:, -1] = family.link(design.mean(design.y) if totals is None else totals[1] / totals.sum())
    else:
        y = np.random.default_rng(0).choice(design.y[design.weights > 0], TRIAL_ROWS).astype(float)
        theta[0, -1], unit = _explore(family, y)
    if design.offset is not None:
        theta[:, -1] -= design.mean(design.offset)
    return theta * design.columns.gain[-1], unit


def _explore(family: Family, y: Float[np.ndarray, " n"]) -> tuple[float, float]:
    """A loss does not say on what scale its predictor lies, so try the usual intercepts, and steps of every size."""
    guesses = np.nan_to_num([0.0, np.median(y), y.mean(), np.log(np.abs(y).mean())], neginf=0)
    losses = _terms(family, np.resize(guesses, len(TRIAL_UNITS) + 1), y)[1]
    best = guesses[np.argmin(np.nan_to_num(np.asarray(losses), nan=np.inf))]
    slopes = np.asarray(_terms(family, best + np.append(0, TRIAL_UNITS), y)[0])
    # The unit is the least step that changes the rows' slopes by about their own size.
    changed = ~(np.abs(slopes[1:] - slopes[0]).mean(axis=1) <= np.abs(slopes[0]).mean() / 4)
    return best, TRIAL_UNITS[np.argmax(changed)] if changed.any() and slopes[0].any() else 1.0


@compiled(static=1)
def _terms(family: Family, values: Float[Array, " k"], y: Array) -> tuple[Float[Array, "k n"], Float[Array, " k"]]:
    """Each row's slope, and the mean loss, at each value of the first output."""
    first = np.eye(family.outputs, 1).repeat(len(y), axis=1)
    slopes, losses = jax.vmap(lambda value: family.slopes(value * first, y))(values)
    return slopes[:, 0], losses.mean(axis=1)
