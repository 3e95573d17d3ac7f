"""From the measured slopes to a verdict."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.gradcheck import differences
from jaxreg.gradcheck.differences import Slope
from jaxreg.gradcheck.locate import Evidence
from jaxreg.gradcheck.probe import Line
from jaxreg.gradcheck.witness import Witness

# The error bars that a pass needs, relative to the gradient's largest entry.
RESOLUTION = 3e-4
CORROBORATED = 5e-2  # where two gradients agree far more closely, or autodiff has only JAX's own rules to follow
NEAR_OPTIMUM = 1e-6  # or relative to the slope some way off, where the gradient itself has all but vanished
TRIFLING_ULPS = 1e3  # of the largest entry: two right formulas may differ by this where one has saturated
PLAIN_DISPUTE = 1e-4  # of the largest entry: more than any rounding
GUARDED = 8  # convictions of one gradient that must stand before the rest are taken on trust


class Findings(NamedTuple):
    faults: dict[str, Bool[np.ndarray, " n"]]  # for each gradient at fault, its wrong entries, if any are known
    truth: Float[np.ndarray, " n"]  # the best knowledge of each entry; NaN for none
    error: Float[np.ndarray, " n"]
    resolution: float
    doubt: str  # why this is not a pass, if it is no failure


def judge(evidence: Evidence) -> Findings:
    witnesses, scale, n = evidence.witnesses, evidence.noise.scale, len(evidence.probe.x)
    truth, error, doubts = np.full(n, np.nan), np.full(n, np.inf), []
    rough = np.zeros(n, bool)  # a kink or an edge: no one value is right
    for entry, slope in evidence.entries.items():
        truth[entry], error[entry] = slope.value / scale[entry], (slope.error + slope.kink / 2) / scale[entry]
        rough[entry] = slope.edge or slope.kink > 0
        if rough[entry]:
            doubts.append(_roughness(slope, f"in {_name(evidence, entry)}", scale[entry]))
    doubts += [
        _roughness(slope, "along a random direction")
        for _, slope in evidence.directions[:1]
        if slope.edge or slope.kink
    ]

    faults = {}
    for witness in witnesses:
        wrong, astray = _convict(evidence, witness, doubts)
        if wrong.any() or astray:
            faults[witness.name] = wrong

    size = max(np.nan_to_num(np.abs(w.values) * evidence.noise.typical, posinf=0).max() for w in witnesses)
    disputed, sound = evidence.disputed() & ~rough, [w for w in witnesses if w.name not in faults]
    if faults and sound:
        # The gradient that fits every measured slope speaks for the entries that were not measured, or not as well.
        (wrong,) = faults.values()
        wrong |= disputed & (
            np.abs(witnesses[0].values - witnesses[1].values) * evidence.noise.typical > PLAIN_DISPUTE * size
        )
        closer = ~rough & (sound[0].slack < error)
        truth[closer], error[closer] = sound[0].values[closer], sound[0].slack[closer]
    elif not faults and disputed.any():
        gap = np.where(disputed, np.abs(witnesses[0].values - witnesses[1].values) * evidence.noise.typical, 0)
        saturated = (gap < TRIFLING_ULPS * evidence.noise.eps * size) & (witnesses[0].values * witnesses[1].values == 0)
        if gap.max() > max(PLAIN_DISPUTE, TRIFLING_ULPS * evidence.noise.eps) * size and not doubts:
            faults["unknown"] = gap > PLAIN_DISPUTE * size
        elif (disputed & ~saturated).any():
            place = _name(evidence, int(np.argmax(np.where(saturated, 0, gap))))
            doubts.append(f"the two gradients differ in {place}, by less than finite differences can resolve")

    resolution = _resolution(evidence, size)
    plain = witnesses[0].name == "autodiff" and not evidence.probe.function.has_own_rules
    if not faults and not doubts and not resolution <= (CORROBORATED if len(witnesses) > 1 or plain else RESOLUTION):
        doubts.append(
            f"f has too much noise ({evidence.noise.level:.0e}) for how little it changes near x, so finite "
            f"differences resolve the gradient only to {min(resolution, 1):.2%} of its size"
        )
    return Findings(faults, truth, error, resolution, doubts[0] if doubts else "")


def _convict(evidence: Evidence, witness: Witness, doubts: list[str]) -> tuple[np.ndarray, bool]:
    """The gradient's wrong entries, and whether it is wrong along some direction."""
    wrong, upheld = ~np.isfinite(witness.values), 0
    autodiff = next((w.values for w in evidence.witnesses if w.name == "autodiff"), None)

    def stands(line: Line, slope: Slope, where: str) -> bool:
        nonlocal upheld
        if (
            upheld < GUARDED
            and not slope.kink
            and witness.varies_too_fast(evidence.probe.x, line, slope, evidence.noise)
        ):
            doubts.append(f"{where}, the slope changes within any step that is long enough to measure it")
            return False
        upheld += 1
        return True

    for entry, slope in evidence.entries.items():
        line, claim = evidence.axis(entry), witness.values[entry]
        if slope.edge or (slope.kink and np.isinf(claim)):
            wrong[entry] = np.isnan(claim) and not slope.edge
        elif np.isfinite(claim) and witness.excess(line, slope) > 0:
            # Where kinks of both signs coincide, as in a network with zero biases, the chain rule leaves the range.
            by_convention = slope.kink and autodiff is not None and np.isclose(claim, autodiff[entry], 1e-4, 0)
            by_convention = by_convention and abs(line.along(witness.values)) <= 2 * abs(slope.value) + slope.kink
            wrong[entry] = not by_convention and stands(line, slope, f"in {_name(evidence, entry)}")
    if any(slope.edge for slope in evidence.entries.values()):
        wrong &= np.isfinite(witness.values) | np.isin(np.arange(len(wrong)), list(evidence.entries))
    astray = not wrong.any() and any(
        not slope.kink
        and np.isfinite(line.along(witness.values))
        and witness.excess(line, slope) > 0
        and stands(line, slope, "along a random direction")
        for line, slope in evidence.directions
    )
    return wrong, astray


def _resolution(evidence: Evidence, size: float) -> float:
    """The widest error bar, relative to the gradient; or at an optimum, to the slopes around it."""
    noise, probe, gradient = evidence.noise, evidence.probe, evidence.witnesses[0].values
    if evidence.directions:
        line, slope = evidence.directions[0]
        error, vanishes = slope.error, abs(slope.value) <= slope.error
        size = float(np.hypot.reduce(np.abs(gradient * line.vector)))
    else:
        line = Line(slice(0, len(probe.x)), noise.typical * np.random.default_rng(3).standard_normal(len(probe.x)))
        error = max(slope.error * noise.typical[i] / noise.scale[i] for i, slope in evidence.entries.items())
        vanishes = all(abs(slope.value) <= slope.error for slope in evidence.entries.values())
    if error == 0 or error <= RESOLUTION * size:
        return error and float(error / size)
    if evidence.witnesses[-1].name == "autodiff" and not any(witness.values.any() for witness in evidence.witnesses):
        return 0.0
    step = differences.longest(line) / 16
    around = np.nan_to_num(np.abs(probe.on(line, [step, -step]) - probe.value), posinf=0).max() / step
    return float(np.float64(error) / max(size, around * (1 if vanishes else NEAR_OPTIMUM / RESOLUTION)))


def _name(evidence: Evidence, entry: int) -> str:
    path, index = evidence.probe.function.layout.place(entry)
    return f"x{path}{list(index) or ''}"


def _roughness(slope: Slope, where: str, scale: float = 1.0) -> str:
    if slope.edge:
        return f"x is at the edge of f's domain: f is not finite on one side {where}"
    left, right = sorted((slope.value + side * slope.kink / 2) / scale for side in (-1, 1))
    return f"f has a kink or a jump {where}, with one-sided slopes of {left:.3g} and {right:.3g}"
