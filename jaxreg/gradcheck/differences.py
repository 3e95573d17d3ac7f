"""Slopes by finite differences, each with its own step and error bar.

Steps grow from the smallest, where the error is noise alone and so is known, for as long as each estimate agrees
with the one before (Lepski's method). Coming down from a large step could settle on a plateau that is no slope.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from jaxreg.gradcheck.noise import Noise
from jaxreg.gradcheck.probe import Line, Probe

CLIMB = 16.0  # the ratio of steps while seeking the function's scale
SIGMAS = 4.0  # of noise, in an error bar
SAFETY = 3.0  # times the disagreement of neighbouring estimates; it covers errors that fall as slowly as √h
MAX_ORDER = 3  # rounds of Richardson's extrapolation
WINDOW = (-7, 4)  # the powers of two, about the step where the climb ended, that are extrapolated
LONGEST = 4.0  # step, relative to x or to 1, unless a claimed slope is too faint to show by then
FAINT = 1e6  # times the noise: the change that such a slope should be given room to make
UNEVEN = 0.7743  # keeps steps off the binary grid, where rounding errors would repeat


class Slope(NamedTuple):
    value: float
    error: float
    step: float
    order: int = 0
    kink: float = 0.0  # the gap between the slopes on the two sides
    edge: bool = False  # whether the function ends here


class Level(NamedTuple):
    """The differences at one step, or at several."""

    step: np.ndarray
    slope: np.ndarray
    gap: np.ndarray  # the right-hand slope less the left-hand one
    noise: np.ndarray  # of the slope


Search = Generator[np.ndarray, np.ndarray, Slope]  # yields steps, and is sent the values there


def slopes(probe: Probe, noise: Noise, lines: Sequence[Line], claims: Sequence[float], aim: float) -> list[Slope]:
    """The slope along each line, to a relative `aim` if it can be had. The searches share their batches."""
    searches = {i: _search(probe.value, noise, line, claims[i], aim) for i, line in enumerate(lines)}
    wanted, found = {i: next(search) for i, search in searches.items()}, {}
    while wanted:
        values = probe(lines[i].point(probe.x, step) for i, steps in wanted.items() for step in steps)
        shares = np.split(values, np.cumsum([len(steps) for steps in wanted.values()])[:-1])
        for i, share in zip(list(wanted), shares, strict=True):
            try:
                wanted[i] = searches[i].send(share)
            except StopIteration as end:
                found[i] = end.value
                del wanted[i]
    return [found[i] for i in range(len(lines))]


def again(probe: Probe, line: Line, like: Slope) -> float:
    """The slope along a part of a line, with the step and order that suited the whole."""
    steps = like.step * 2.0 ** np.arange(like.order + 1)
    plus, minus = np.split(probe.on(line, np.concatenate([steps, -steps])), 2)
    return float(_extrapolate((plus - minus) / (2 * steps), 4.0 ** np.arange(1, like.order + 1))[0])


def longest(line: Line) -> float:
    return LONGEST * max(1, 1 / np.abs(line.vector).max())


def _search(value: float, noise: Noise, line: Line, claim: float, aim: float) -> Search:
    def differences(steps: np.ndarray) -> Generator[np.ndarray, np.ndarray, Level]:
        plus, minus = np.split((yield np.concatenate([steps, -steps])), 2)
        rounding = SIGMAS * noise.level + noise.eps * (np.abs(plus - value) + np.abs(minus - value))
        return Level(steps, (plus - minus) / (2 * steps), ((plus - value) + (minus - value)) / steps, rounding / steps)

    top = longest(line)
    if np.isfinite(claim) and claim != 0 and not noise.random:
        top = np.clip(FAINT * noise.level / abs(claim), top, top / np.finfo(float).eps)
    levels = list(
        map(
            Level._make,
            zip(*(yield from differences(UNEVEN * noise.finest * CLIMB ** np.arange(1, 4))), strict=True),
        )
    )
    if not np.isfinite(levels[0].slope):
        return Slope(np.nan, np.inf, float(levels[0].step), edge=True)

    k = 0
    while True:
        low, high = levels[k : k + 2]
        agrees = abs(high.slope - low.slope) <= low.noise + high.noise
        precise = agrees and low.noise <= aim * abs(low.slope)
        if precise or not agrees or high.noise > low.noise / 2 or high.step * CLIMB > top:
            break
        k += 1
        if k + 1 == len(levels):
            levels.append(Level(*(field[0] for field in (yield from differences(np.array([high.step * CLIMB]))))))

    kink = _kink(levels, noise.eps)
    if precise:
        return Slope(float(low.slope), float(2 * low.noise), float(low.step), kink=kink)
    if not any(level.slope or level.gap for level in levels):
        return Slope(0.0, float(high.noise), float(high.step))
    powers = np.arange(WINDOW[0], WINDOW[1] + 1)
    steps = high.step * 2.0**powers
    best = _best((yield from differences(steps[steps <= max(top, high.step)])), levels[k - 1] if k else None, kink)
    return best._replace(kink=kink)


def _kink(levels: list[Level], eps: float) -> float:
    """The gap between the one-sided slopes that stays as the step shrinks. Curvature's share shrinks with it."""
    _, slope, gap, noise = map(np.array, zip(*levels, strict=True))
    lasting = np.abs(_extrapolate(gap, [CLIMB]))
    for k in np.flatnonzero(lasting[:-1] > 8 * noise[:-2] + 1e3 * eps * np.abs(slope[:-2]))[:1]:
        if lasting[k + 1] < 2 * lasting[k]:
            return float(lasting[k : k + 2].max())
    return 0.0


def _best(level: Level, trusted: Level | None, kink: float) -> Slope:
    """The extrapolation with the least error, among those that agree with a `trusted` smaller step."""
    best = Slope(np.nan, np.inf, float(level.step[0]))
    if trusted is not None:
        best = Slope(float(trusted.slope), float(2 * trusted.noise), float(trusted.step))
    for order in range(min(MAX_ORDER + 1, len(level.step) - 1)):
        estimates = _extrapolate(level.slope, 4.0 ** np.arange(1, order + 1))
        step, noise = level.step[: len(estimates) - 1], 1.5 * level.noise[: len(estimates) - 1]
        # Whatever irregularity a smaller step has met is still there at a larger one.
        error = noise + SAFETY * np.maximum.accumulate(np.abs(np.diff(estimates)) * step) / step
        if not kink:  # one too near or too slight to tell from noise still biases a central difference
            error += np.maximum(np.abs(_extrapolate(level.gap, 2 * 4.0 ** np.arange(order + 1))) - 4 * noise, 0)
        if trusted is not None:
            error[np.abs(estimates[:-1] - trusted.slope) > error + 2 * trusted.noise] = np.inf
        k = int(np.argmin(np.nan_to_num(error, nan=np.inf, posinf=np.inf)))
        if error[k] < best.error:
            best = Slope(float(estimates[k]), float(error[k]), float(step[k]), order)
    return best


def _extrapolate(values: np.ndarray, growths: Sequence[float] | np.ndarray) -> np.ndarray:
    """Remove, one after another, error terms that grow by these factors from each value to the next."""
    for growth in growths:
        values = values[:-1] + (values[:-1] - values[1:]) / (growth - 1)
    return values
