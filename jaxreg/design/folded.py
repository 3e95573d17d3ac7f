"""What every design derives from `fold`, its one way of reaching the rows."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

if TYPE_CHECKING:
    from jaxreg.design.dense import Dense

EPS = float(np.finfo(np.float64).eps)


class Moments(NamedTuple):
    """Those of two sets of rows add up."""

    gram: Float[Any, "q q"]  # XᵀWX
    right: Float[np.ndarray, " q"]  # XᵀW times the target
    noise: Float[np.ndarray, " q"]  # the rounding of the diagonal,
    size: Float[np.ndarray, " q"]  # and the diagonal itself, in the same units

    @property
    def rounding(self) -> float:
        """Of the Gram matrix's entries, relative to its diagonal."""
        return float(np.max(self.noise / (self.size + 1e-300)))


add = partial(jax.tree.map, np.add)


def widen(one: tuple, other: tuple) -> tuple:
    """The extremes of two sets of rows."""
    return np.minimum(one[0], other[0]), np.maximum(one[1], other[1])


def stack(one: Float[np.ndarray, "n q"], other: Float[np.ndarray, "k q"]) -> Float[np.ndarray, "r q"]:
    """The triangle of two sets of rows."""
    return np.asarray(np.linalg.qr(np.vstack([one, other]), "r"))


class Folded:
    def fold[T](self, work: Callable[["Dense"], T], merge: Callable[[T, T], T]) -> T:
        """`work` on each part of the rows, merged. A part's weights are shares of the whole's `total`."""
        raise NotImplementedError

    def add_up[T](self, work: Callable[["Dense"], T]) -> T:
        return self.fold(work, add)

    def spans(self: Any) -> Float[np.ndarray, " q"]:
        """The range of each standardised column, with zero counted in if there is no intercept; and 0 for that."""
        (low, high), gain = self.extremes(), self.columns.gain
        return np.append(high - low if gain[-1] else np.maximum(high, 0) - np.minimum(low, 0), 0) * gain

    def spreads(self: Any) -> Float[np.ndarray, " p"]:
        """The weighted standard deviation of each column, in the user's units."""
        mean = self.add_up(lambda part: part.power_sums(0, 1))
        spread = np.sqrt(self.add_up(lambda part: part.power_sums(mean, 2)))
        return np.divide(spread, self.columns.gain[:-1], out=np.zeros(len(spread)), where=spread > 0)
