"""Which entries to take differences in: all of them if they are few, else those that random directions point to."""

from dataclasses import dataclass, field

import numpy as np

from jaxreg.gradcheck import differences
from jaxreg.gradcheck.differences import Slope
from jaxreg.gradcheck.noise import Noise
from jaxreg.gradcheck.probe import Line, Probe
from jaxreg.gradcheck.witness import Witness

EVERY_ENTRY = 200  # up to this many are each examined
EVERY_ENTRY_CELLS = 2**28  # entries times the function's data; beyond this it takes seconds
SUSPECTS = 8  # entries examined among those where two gradients differ, or one is not finite
BISECTIONS = 4
SAMPLED = 12  # entries of a leaf with many wrong, to show the pattern
FAINT_LEAVES = 16  # get a direction of their own, if the others drown them
DROWNED = 1e4  # a leaf's share of a slope must be this many error bars to count as checked
ENTRY_AIM, DIRECTION_AIM = 1e-7, 1e-12  # relative; a direction must show one small error among many entries


@dataclass
class Evidence:
    """The slopes that were measured."""

    probe: Probe
    noise: Noise
    witnesses: list[Witness]
    entries: dict[int, Slope] = field(default_factory=dict)  # each along `axis(entry)`
    directions: list[tuple[Line, Slope]] = field(default_factory=list)

    def axis(self, entry: int) -> Line:
        return Line(slice(entry, entry + 1), self.noise.scale[entry : entry + 1])

    def disputed(self) -> np.ndarray:
        """The entries where two gradients differ by more than their slack."""
        first, last = self.witnesses[0], self.witnesses[-1]
        return np.abs(first.values - last.values) > first.slack + last.slack

    def examine(self, entries: np.ndarray | list[int]) -> None:
        new = [entry for entry in dict.fromkeys(map(int, entries)) if entry not in self.entries]
        self.entries.update(zip(new, self._slopes(list(map(self.axis, new)), ENTRY_AIM), strict=True))

    def follow(self, lines: list[Line]) -> None:
        self.directions += zip(lines, self._slopes(lines, DIRECTION_AIM), strict=True)

    def _slopes(self, lines: list[Line], aim: float) -> list[Slope]:
        claims = [max(abs(line.along(witness.values)) for witness in self.witnesses) for line in lines]
        return differences.slopes(self.probe, self.noise, lines, claims, aim)


def gather(probe: Probe, noise: Noise, witnesses: list[Witness]) -> Evidence:
    evidence, n, rng = Evidence(probe, noise, witnesses), len(probe.x), np.random.default_rng(2)
    if n <= SAMPLED or (n <= EVERY_ENTRY and n * probe.function.cells <= EVERY_ENTRY_CELLS):
        evidence.examine(np.arange(n))
        return evidence

    broken = np.flatnonzero(~np.isfinite(sum(witness.values for witness in witnesses)))
    disputed = np.flatnonzero(evidence.disputed())
    gaps = np.abs(witnesses[0].values - witnesses[-1].values)[disputed] * noise.typical[disputed]
    evidence.examine(np.append(broken[:SUSPECTS], disputed[np.argsort(-gaps)[:SUSPECTS]]))

    # Moving each entry by its own size respects a domain; moving a leaf's entries alike shows the small ones too.
    for sizes in (noise.scale, noise.typical):
        evidence.follow([Line(slice(0, n), sizes * rng.choice([-1, 1], n) * rng.uniform(0.5, 1, n))])
    line, slope = evidence.directions[0]
    leaves = [
        line.part(leaf.span.start, leaf.span.stop) for leaf in probe.function.layout.leaves if np.prod(leaf.shape)
    ]
    shares = [np.hypot.reduce(np.abs(witnesses[0].values[leaf.entries] * leaf.vector)) for leaf in leaves]
    if len(leaves) > 1:
        evidence.follow([leaves[i] for i in np.argsort(shares)[:FAINT_LEAVES] if shares[i] < DROWNED * slope.error])

    for attempt in range(BISECTIONS):
        # Where one gradient fits a direction, comparing the two has already found the other's faults.
        gaps = [
            min((_unexplained(evidence, *each, w) for w in witnesses), key=lambda gap: gap[0])
            for each in evidence.directions
        ]
        worst = int(np.argmax([gap[0] for gap in gaps]))
        if not gaps[worst][0] > 1:
            break
        entry = _bisect(probe, *evidence.directions[worst], *gaps[worst][1:])
        if entry in evidence.entries:
            break
        evidence.examine([entry])
        if attempt == 1:
            span = next(leaf.entries for leaf in leaves if entry < leaf.entries.stop)
            evidence.examine(rng.integers(span.start, span.stop, SAMPLED))
    return evidence


def _unexplained(evidence: Evidence, line: Line, slope: Slope, witness: Witness) -> tuple[float, float, np.ndarray]:
    """The gap along a line, in error bars and as it is, and the gradient, once examined entries are put right."""
    gradient, error = witness.values.copy(), slope.error + witness.slack_along(line, strict=True)
    for entry, own in evidence.entries.items():
        if (
            line.entries.start <= entry < line.entries.stop
            and witness.excess(evidence.axis(entry), own._replace(kink=0)) > 0
        ):
            gradient[entry] = own.value / evidence.noise.scale[entry]
            error += own.error * abs(line.vector[entry - line.entries.start]) / evidence.noise.scale[entry]
    gap = slope.value - line.along(gradient)
    return float(np.nan_to_num(np.abs(gap) / error)), gap, gradient


def _bisect(probe: Probe, line: Line, slope: Slope, gap: float, gradient: np.ndarray) -> int:
    """Halve the moving entries, keeping the half with more of the gap, until one is left."""
    start, stop = line.entries.start, line.entries.stop
    while stop - start > 1:
        half = line.part(start, (start + stop) // 2)
        left = differences.again(probe, half, slope) - half.along(gradient)
        if abs(left) >= abs(gap - left):
            stop, gap = half.entries.stop, left
        else:
            start, gap = half.entries.stop, gap - left
    return start
