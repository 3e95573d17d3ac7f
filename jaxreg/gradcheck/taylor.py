"""The Taylor test: f(x + hv) - f(x) - h g·v falls as h² if the gradient g is right, and only as h if not."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg.gradcheck.differences import longest
from jaxreg.gradcheck.noise import Noise
from jaxreg.gradcheck.probe import Line, Probe

PER_DECADE = 3
FITTED = 5  # the smallest steps whose remainders stand clear of the noise
CLEAR = 30.0


class Taylor(NamedTuple):
    steps: Float[np.ndarray, " steps"]  # relative to x
    remainders: Float[np.ndarray, " steps"]
    noise: float
    fitted: Float[np.ndarray, " some"]  # the steps that the slope comes from
    slope: float  # NaN if the remainder never rises above the noise, as when f is linear


def remainders(probe: Probe, noise: Noise, gradient: np.ndarray) -> Taylor:
    line = Line(slice(0, len(gradient)), noise.scale * np.random.default_rng(4).standard_normal(len(gradient)))
    steps = 10 ** np.arange(np.log10(noise.finest), np.log10(longest(line) / 10), 1 / PER_DECADE)
    with probe.function.scope():
        change = probe.on(line, steps) - probe.value
        left = np.abs(change - steps * line.along(gradient))
        clear = np.flatnonzero(left > CLEAR * (noise.level + noise.eps * np.abs(change)))[:FITTED]
        slope = np.polyfit(np.log(steps[clear]), np.log(left[clear]), 1)[0] if len(clear) > 2 else np.nan
    return Taylor(steps, left, noise.level, steps[clear], float(slope))
