"""The change of units that lets the solvers ignore each column's location and scale."""

from collections.abc import Callable
from typing import NamedTuple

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

    @property
    def far(self) -> bool:
        """Whether the change must be made to X itself, because making it to X's products would lose too much."""
        gain = self.gain[:-1]
        return bool(np.any((np.abs(self.shift) * gain > FAR) | (gain > VAST) | ((gain > 0) & (gain < 1 / VAST))))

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
        return (sums - sums[..., -1:] * np.append(self.shift, 0)) * self.gain

    def change_gram(self, gram: Float[np.ndarray, "q q"]) -> tuple[Float[np.ndarray, "q q"], float]:
        """The Gram matrix of X and a column of ones in the changed units, in place, and how much cancelled."""
        shift, loss = np.append(self.shift, 0), 1.0
        if shift.any():
            before, edge = np.diagonal(gram).copy(), gram[-1] - shift * gram[-1, -1] / 2
            gram = gram.astype(np.float64, copy=False)
            gram -= np.column_stack([shift, edge]) @ np.stack([edge, shift])
            varying = self.gain > 0
            loss = float(
                np.max(before[varying] / np.abs(np.diagonal(gram)[varying]).clip(1e-8 * before[varying] + 1e-300))
            )
        if (self.gain != 1).any():
            gram *= self.gain[:, None].astype(gram.dtype)
            gram *= self.gain.astype(gram.dtype)
        return gram, max(loss, 1.0)

    def change(self, coef: Float[np.ndarray, "k p"], b: Float[np.ndarray, " k"]) -> Float[np.ndarray, "k q"]:
        """The inverse of `restore`."""
        theta = np.column_stack([coef, b + coef @ self.shift])
        return np.divide(theta, self.gain, out=np.zeros_like(theta), where=self.gain > 0)

    def restore(self, theta: Float[np.ndarray, "k q"]) -> tuple[Float[np.ndarray, "k p"], Float[np.ndarray, " k"]]:
        """The coefficients and the intercepts in the user's units."""
        theta = theta * self.gain
        return theta[:, :-1], theta[:, -1] - theta[:, :-1] @ self.shift


def measure(
    X: Shaped[np.ndarray, "m p"],
    weights: Shaped[np.ndarray, " m"] | None,
    intercept: bool,
    extremes: Callable[[], tuple[np.ndarray, np.ndarray]],
) -> Columns:
    """Choose the units from a sample of rows, and from all rows' `extremes` only if it shows too little."""
    present = None if weights is None or weights.all() else np.flatnonzero(weights)
    m, p = len(X) if present is None else len(present), X.shape[1]
    stride = -(-m // max(MEDIAN_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // max(p, 1))))
    sample = np.asarray(X[::stride] if present is None else X[present[::stride]], np.float64)

    # Unlike a mean, a median ignores outliers and takes a constant column to exactly zero.
    few = sample[:: -(-len(sample) // MEDIAN_ROWS)]
    shift = np.sort(few, axis=0)[len(few) // 2] if intercept else np.zeros(p)
    distance = np.abs(np.subtract(sample.T, shift[:, None], order="C"))
    reach, rare, seen = distance.max(axis=1), np.zeros(p + 1, np.bool), (distance > 0).sum(axis=1)
    while (wild := _wild(distance, reach, seen)) is not None:
        distance[wild] = 0
        reach, seen = distance.max(axis=1), (distance > 0).sum(axis=1)
    if stride > 1 and (scarce := seen < WELL_SEEN).any():
        low, high = extremes()
        whole = np.maximum(high - shift, shift - low)
        reach = np.where(scarce | (whole <= WILD * reach), whole, reach)
        rare[:-1] = scarce & (reach > 0)

    gain, (power, typical) = np.zeros(p + 1), np.ones((2, p + 1))
    np.divide(1, reach, out=gain[:-1], where=reach != 0)
    gain[-1] = intercept
    distance *= gain[:-1, None]
    squares = np.vecdot(distance, distance)
    np.divide(squares, distance.sum(axis=1), out=typical[:-1], where=squares > 0)
    # A column that the sample missed varies in between 1 row and about `stride`.
    power[:-1] = np.maximum(squares / len(sample), stride**0.5 / m)
    return Columns(shift, gain, power, typical, rare)


def _wild(distance: Float[np.ndarray, "p n"], reach: np.ndarray, seen: np.ndarray) -> Bool[np.ndarray, "p n"] | None:
    """The few entries, if any, that dwarf the rest of their column, and so must not set its unit."""
    large = distance > reach[:, None] / WILD
    count = large.sum(axis=1)
    spoiled = (count < WELL_SEEN) & (seen >= count + WELL_SEEN) & np.isfinite(reach)
    return large & spoiled[:, None] if spoiled.any() else None
