"""A gradient that is claimed for the function, with the slack that its own rounding earns it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg.functions.layout import Layout
from jaxreg.gradcheck.differences import SIGMAS, Slope
from jaxreg.gradcheck.noise import Noise
from jaxreg.gradcheck.probe import Line

JITTERS = 4  # nearby points, whose gradients' spread shows the rounding
JITTER_ULPS = {True: 128, False: 4}  # for a float64 gradient, and for a narrower one
# A right float64 gradient can be this far off, by a constant typed to 7 digits or data held in float32.
HARMLESS = 1e-6
HARMLESS_IF_SMALL = 1e-4  # for an entry that has cancelled to far below its leaf's others
NARROW_ULPS = (128, 16)  # of the entry, and of its leaf's root mean square


class Witness(NamedTuple):
    name: str
    at: Callable[[np.ndarray], np.ndarray]
    values: Float[np.ndarray, " n"]
    rounding: Float[np.ndarray, " n"]  # as measured
    slack: Float[np.ndarray, " n"]  # the error that is no fault

    def slack_along(self, line: Line, strict: bool = False) -> float:
        each = (self.rounding if strict else self.slack)[line.entries] * line.vector
        return float(np.hypot.reduce(np.abs(each))) * (1 if len(each) == 1 else 3)

    def excess(self, line: Line, slope: Slope) -> float:
        """How far the claimed slope lies outside what the differences allow; NaN if they say nothing."""
        return abs(line.along(self.values) - slope.value) - slope.error - slope.kink / 2 - self.slack_along(line)

    def varies_too_fast(self, x: np.ndarray, line: Line, slope: Slope, noise: Noise) -> bool:
        """Whether a gap is the differences' fault. They measure the mean slope over a step, and at the least
        step that could show the gap through the noise, the claimed mean is itself far from the claim at x.
        """
        claim = line.along(self.values)
        gap = abs(claim - slope.value)
        step = np.clip(2 * SIGMAS * noise.level / gap, noise.finest, slope.step)
        means = [
            sum(line.along(self.at(line.point(x, side * share * step))) for side in (1, -1)) / 2 for share in (1, 0.618)
        ]
        return bool(np.abs(np.array(means) - claim).max() > gap / 2)


def hear(name: str, gradient: Callable[[np.ndarray], np.ndarray], layout: Layout, noise: Noise, eps: float) -> Witness:
    """`eps` is that of the narrowest type in the gradient's computation."""

    def at(point: np.ndarray) -> np.ndarray:
        try:
            return np.asarray(gradient(point), np.float64)
        except Exception:  # outside its domain
            return np.full(len(point), np.nan)

    x, values, wide = layout.flat, np.asarray(gradient(layout.flat), np.float64), eps < 1e-10
    # All on one side of x, so that a kink there does not pass for rounding.
    reach, rng = (
        JITTER_ULPS[wide] * eps * np.where(x < 0, -noise.scale, noise.scale),
        np.random.default_rng(1),
    )
    spread = np.ptp([at(x + reach * rng.uniform(0.1, 1, len(x))) for _ in range(JITTERS)], axis=0)
    spread, size = (np.nan_to_num(each, posinf=0) for each in (2 * spread, np.abs(values)))

    slack = np.empty(len(x))
    for span in (leaf.span for leaf in layout.leaves if leaf.span.stop > leaf.span.start):
        spread[span] = np.maximum(spread[span], np.median(spread[span]))
        own, rms = size[span], np.hypot.reduce(size[span]) / np.sqrt(len(size[span]))
        if wide:
            slack[span] = np.clip(HARMLESS * rms, HARMLESS * own, HARMLESS_IF_SMALL * own)
        else:
            slack[span] = min(eps * NARROW_ULPS[0], 0.05) * own + min(eps * NARROW_ULPS[1], 0.02) * rms
    return Witness(name, at, values, spread + (16 * eps * size if wide else slack), spread + slack)
