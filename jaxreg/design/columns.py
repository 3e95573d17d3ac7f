"""The change of units that lets the solvers ignore each column's location and scale."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

SAMPLE_ROWS = 1024  # the units need only be roughly right
SAMPLE_CELLS = 2**18
WELL_SEEN = 8  # sampled rows in which a column must vary for its scale to be trusted
MEDIAN_ROWS = 32  # any value in the bulk of a column serves as its centre
VAST = 1e100  # squares of columns beyond this scale may leave float64's range
WILD = 1e4  # times as far from the centre as the rest of a column, such as 999999999 for a missing value
FAR = 1024.0  # a centre this many scales from zero would cost a product ten bits


class Columns(NamedTuple):
    """Column j becomes `(x - shift[j]) * gain[j]`, of size about 1 at most. A constant column has no gain.

    `gain` has one more entry, for the intercept: 1, or 0 when the model has none.
    """

    shift: Float[np.ndarray, " p"]
    gain: Float[np.ndarray, " q"]
    power: Float[np.ndarray, " q"]  # a rough mean square of each changed column
    typical: Float[np.ndarray, " q"]  # Σx² / Σ|x|: 1 for an indicator, far less for a heavy tail
    rare: Bool[np.ndarray, " q"]  # varies in so few rows that a uniform sample may miss it

    @classmethod
    def of(
        cls,
        shift: np.ndarray,
        reach: np.ndarray,
        intercept: bool,
        first: Any,
        second: Any,
        rows: int,
        rare: Any,
        least: float,
    ) -> "Columns":
        """From the sums of |x| and x² over some changed rows. No column has less power than `least`."""
        gain, (power, typical) = np.zeros(len(shift) + 1), np.ones((2, len(shift) + 1))
        np.divide(1, reach, out=gain[:-1], where=reach != 0)
        gain[-1], power[:-1] = intercept, np.maximum(second / rows, least)
        np.divide(second, first, out=typical[:-1], where=second > 0)
        return cls(shift, gain, power, typical, np.concatenate([rare, [False]]))

    @property
    def far(self) -> bool:
        """Whether the change must be made to X itself, because making it to X's products would lose too much."""
        gain = self.gain[:-1]
        return bool(np.any((np.abs(self.shift) * gain > FAR) | (gain > VAST) | ((gain > 0) & (gain < 1 / VAST))))

    def wild(self, low: Any, high: Any) -> Int[np.ndarray, " n"]:
        """The columns whose extremes lie vastly further out than their unit."""
        return np.flatnonzero(np.maximum(high - self.shift, self.shift - low) * self.gain[:-1] > WILD)

    def identity(self) -> "Columns":
        """The columns of a matrix that has been through this change."""
        gain = np.ones(len(self.gain))
        gain[-1] = self.gain[-1]
        return self._replace(shift=np.zeros(len(self.shift)), gain=gain)

    def select(self, chosen: Int[np.ndarray, " n"]) -> "Columns":
        """Some of the columns, and the intercept's."""
        return Columns(self.shift[chosen], *(each[np.append(chosen, -1)] for each in self[1:]))

    def change_sums(self, sums: Float[np.ndarray, "... q"]) -> Float[np.ndarray, "... q"]:
        """A vector's products with X and a column of ones, in the changed units."""
        return (sums - sums[..., -1:] * np.append(self.shift, 0) if self.shift.any() else sums) * self.gain

    def change_gram(self, gram: Float[np.ndarray, "q q"]) -> Float[np.ndarray, "q q"]:
        """The Gram matrix of X and a column of ones in the changed units, overwriting it."""
        shift = np.append(self.shift, 0)
        if shift.any():
            gram, edge = gram.astype(np.float64, copy=False), gram[-1] - shift * gram[-1, -1] / 2
            gram -= np.column_stack([shift, edge]) @ np.stack([edge, shift])
        if (self.gain != 1).any():
            gram *= self.gain[:, None].astype(gram.dtype)
            gram *= self.gain.astype(gram.dtype)
        return gram

    def change(self, coef: Float[np.ndarray, "k p"], b: Float[np.ndarray, " k"]) -> Float[np.ndarray, "k q"]:
        """The inverse of `restore`."""
        theta = np.column_stack([coef, b + coef @ self.shift])
        return np.divide(theta, self.gain, out=np.zeros_like(theta), where=self.gain > 0)

    def restore(self, theta: Float[np.ndarray, "k q"]) -> tuple[Float[np.ndarray, "k p"], Float[np.ndarray, " k"]]:
        """The coefficients and the intercepts in the user's units."""
        theta = theta * self.gain
        return theta[:, :-1], theta[:, -1] - theta[:, :-1] @ self.shift


def sample_of(X: Shaped[Any, "m p"], weights: Shaped[np.ndarray, " m"] | None) -> tuple[Float[np.ndarray, "n p"], int]:
    """Evenly spaced rows that have weight, and how many have."""
    present = None if weights is None or weights.all() else np.flatnonzero(weights)
    m = len(X) if present is None else len(present)
    stride = max(1, -(-m // max(MEDIAN_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // max(X.shape[1], 1)))))
    return np.asarray(X[::stride] if present is None else X[present[::stride]], np.float64), m


def medians(sample: Float[np.ndarray, "n p"]) -> Float[np.ndarray, " p"]:
    """Unlike a mean, a median ignores outliers and takes a constant column to exactly zero."""
    few = sample[:: -(-len(sample) // MEDIAN_ROWS)]
    return np.sort(few, axis=0)[len(few) // 2]


def measure(
    sample: Float[np.ndarray, "n p"],
    rows: int,
    intercept: bool,
    shift: Float[np.ndarray, " p"],
    extremes: Callable[[], tuple[np.ndarray, np.ndarray]],
) -> Columns:
    """Choose the units from a sample of the `rows`, and from their `extremes` only if it shows too little."""
    distance = np.abs(np.subtract(sample.T, shift[:, None], order="C"))
    reach, rare = distance.max(axis=1), np.zeros(len(shift), np.bool)
    if not (distance.sum(axis=1) > (WELL_SEEN + len(sample) / WILD) * reach).all():  # else none is wild or scarce
        while (wild := _wild(distance, reach, seen := (distance > 0).sum(axis=1))) is not None:
            distance[wild] = 0
            reach = distance.max(axis=1)
        if rows > len(sample) and (scarce := seen < WELL_SEEN).any():
            low, high = extremes()
            whole = np.maximum(high - shift, shift - low)
            reach = np.where(scarce | (whole <= WILD * reach), whole, reach)
            rare = scarce & (reach > 0)
    distance /= np.where(reach > 0, reach, 1)[:, None]
    # A column that the sample missed varies in between 1 row and about as many as each sampled row stands for.
    least = (rows / len(sample)) ** 0.5 / rows
    return Columns.of(
        shift, reach, intercept, distance.sum(axis=1), np.vecdot(distance, distance), len(sample), rare, least
    )


def pooled(each: list[Columns], rows: list[int], low: np.ndarray, high: np.ndarray) -> Columns:
    """The units for several sets of rows, whose own units have one shift, and for the extremes of them all."""
    shift, shares = each[0].shift, np.array(rows) / sum(rows)
    gains, powers, typicals, rares = (np.array(field)[:, :-1] for field in list(zip(*each, strict=True))[1:])
    reaches, whole = np.divide(1, gains, out=0 * gains, where=gains > 0), np.maximum(high - shift, shift - low)
    # The set with most rows in which a column varies is the best judge of which values are wild.
    judged = np.take_along_axis(reaches, np.argmax(shares[:, None] * (reaches > 0), axis=0)[None], 0)[0]
    reach = np.where((judged == 0) | (whole <= WILD * judged), whole, judged)
    ratios = np.minimum(reaches / np.where(reach > 0, reach, 1), 1)
    second, first = shares @ (powers * ratios**2), shares @ (powers / typicals * ratios)
    rare = (shares @ (rares | (gains == 0)) > 0.5) & (reach > 0)
    return Columns.of(shift, reach, bool(each[0].gain[-1]), first, second, 1, rare, 1 / sum(rows))


def _wild(distance: Float[np.ndarray, "p n"], reach: np.ndarray, seen: np.ndarray) -> Bool[np.ndarray, "p n"] | None:
    """The few entries, if any, that dwarf the rest of their column, and so must not set its unit."""
    large = distance > reach[:, None] / WILD
    count = large.sum(axis=1)
    spoiled = (count < WELL_SEEN) & (seen >= count + WELL_SEEN) & np.isfinite(reach)
    return large & spoiled[:, None] if spoiled.any() else None
