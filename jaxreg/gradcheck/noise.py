"""How far a function's values stray from a smooth curve.

The method is Moré and Wild's (high differences of evenly spaced values), repeated over many spacings: a function
that rounds to float32 inside is smooth between its stairs, and shows its noise only at a wider spacing.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg.functions.precision import epsilon
from jaxreg.gradcheck.probe import Line, Probe

POINTS = 8  # at each spacing
ORDER = 4  # of the differences that are left with noise alone
WIDEN = 16.0
WIDEST = 2.0**-8  # spacing, relative to x or to 1
VISIBLE = 1e4  # once the curvature stands this far above the noise, a wider spacing shows only the function
PLATEAU = 6.0  # noise changes by less than this between spacings; a kink's trace grows sixteenfold
ZERO_START = 2.0**-24  # where x is all zeros, the spacings start this much lower


class Noise(NamedTuple):
    level: float  # the deviation of one value
    random: bool  # whether two calls at x differ
    eps: float  # of the narrowest type that the function is known to use
    finest: float  # the least relative step that is worth taking
    scale: Float[np.ndarray, " n"]  # each entry's size, or a stand-in for a zero
    typical: Float[np.ndarray, " n"]  # the median size in each entry's leaf


def measure(probe: Probe) -> Noise:
    x, function = probe.x, probe.function
    eps = function.eps
    typical = np.empty(len(x))
    for leaf in function.layout.leaves:
        typical[leaf.span] = _median(x[leaf.span]) or _median(x) or 1.0
    scale = np.where(x == 0, typical, np.abs(x))

    finest = 64 * eps if eps < 1e-10 else min(eps, float(np.finfo(np.float32).eps))
    line = Line(slice(0, len(x)), scale * np.random.default_rng(0).uniform(0.5, 1, len(x)))
    # Outwards from zero, which is where domains end; and without x itself, which may be a kink.
    line = line._replace(vector=np.where(x < 0, -line.vector, line.vector))
    spacing, widest = finest * (1 if x.any() else ZERO_START), WIDEST * max(1, 1 / scale.max())
    levels, level = [], 0.0
    while spacing <= widest:
        values = probe.on(line, spacing * np.arange(1, POINTS + 1))
        if not np.isfinite(values).all():
            break
        rough, bend = _roughness(values), abs(np.diff(values, 2).mean())
        visible = bend > VISIBLE * max(rough, np.finfo(float).eps * np.abs(values).max())
        if visible or not any(levels):
            level = max(level, rough if visible or not levels else 0, _quantum(values) / 3)
        elif levels[-1] / PLATEAU <= rough <= PLATEAU * levels[-1]:
            level = max(level, rough, levels[-1])
        if visible:
            break
        levels.append(rough)
        spacing *= WIDEN
    if not x.any():
        scale = typical = scale * min(1.0, spacing / ZERO_START)
    level = max(level, epsilon(function.value) * abs(probe.value) / 2)
    random = bool(abs(probe([x])[0] - probe.value) > 1e3 * eps * abs(probe.value))
    return Noise(level, random, eps, finest, scale, typical)


def _median(x: np.ndarray) -> float:
    return float(np.median(np.abs(x[x != 0]))) if x.any() else 0.0


def _roughness(values: np.ndarray) -> float:
    differences = np.abs(np.diff(values, ORDER))
    return float(np.hypot.reduce(differences) / math.sqrt(len(differences) * math.comb(2 * ORDER, ORDER)))


def _quantum(values: np.ndarray) -> float:
    """The greatest power of two that divides every difference, which cancellation can leave far above an ulp."""
    steps = np.diff(np.unique(values))
    if len(steps) < 2:
        return 0.0
    fractions, exponents = np.frexp(steps)
    digits = (fractions * 2.0**53).astype(np.int64)
    return float(np.ldexp(digits & -digits, exponents - 53).min())
