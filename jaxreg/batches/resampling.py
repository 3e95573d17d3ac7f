"""Resamples of the rows, as counts. Each is drawn from the seed and its own number, so none need be kept."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxreg import checks
from jaxreg.fitting import inputs, labels
from jaxreg.fitting.problem import Problem
from jaxreg.inference.summarise import meaning_of_weights


class Resampler(NamedTuple):
    seed: int
    rows: int
    units: Int[np.ndarray, " m"] | None = None  # which each row belongs to, where rows are not drawn one by one
    n_units: int = 0  # rows without weight belong to one more, which is never drawn
    frequencies: Float[np.ndarray, " m"] | None = None

    @classmethod
    def read(cls, problem: Problem, seed: int, cluster: Any, weights_are: str | None) -> "Resampler":
        m, weights, seed = problem.rows, problem.weights, checks.whole("seed", seed, 0)
        weights_are = meaning_of_weights(problem.family, weights is not None, weights_are)
        if cluster is None and weights is not None and weights_are == "frequency":
            checks.refuse("weights", weights, weights % 1 != 0, "frequencies must be whole numbers")
            return cls(seed, m, frequencies=weights.astype(float))
        if cluster is None and (weights is None or weights.all()):
            return cls(seed, m)
        codes = (
            np.arange(m)
            if cluster is None
            else labels.group_codes("cluster", inputs.per_row("cluster", problem.origin.kept(cluster), m))
        )
        present = np.ones(m, bool) if weights is None else weights > 0
        kept, inside = np.unique(codes[present], return_inverse=True)
        if len(kept) < 2:
            raise ValueError("there is only one cluster, or one row with weight, but at least two are needed")
        units = np.full(m, len(kept))
        units[present] = inside
        return cls(seed, m, units, len(kept))

    def times(self, i: int) -> Any:
        """By how much resample i multiplies each row's weight."""
        rng = np.random.default_rng([self.seed, i])
        if self.frequencies is not None:
            total = self.frequencies.sum()
            return rng.multinomial(int(total), self.frequencies / total) / np.maximum(self.frequencies, 1)
        if self.units is None:
            return np.bincount(rng.integers(self.rows, size=self.rows), minlength=self.rows)
        return np.bincount(rng.integers(self.n_units, size=self.n_units), minlength=self.n_units + 1)[self.units]

    def by_unit(self, values: Float[np.ndarray, " m"]) -> Float[np.ndarray, " m"]:
        """For each row, the sum over the rows that are drawn with it."""
        return values if self.units is None else np.bincount(self.units, values)[self.units]
