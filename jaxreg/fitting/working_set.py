"""The coefficients that may be nonzero, as a smaller problem of their own."""

from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.design import tiles
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.solvers.objective import Evaluation, Objective, Theta

NARROW = 0.5  # the share of the columns below which a copy of them saves more than it costs

Entries = Float[np.ndarray, " n"]


class WorkingSet:
    """Its vectors have an entry for each chosen pair of an output and a column."""

    def __init__(self, objective: Objective, chosen: Bool[np.ndarray, "outputs q"]) -> None:
        self.objective, self.chosen, design = objective, chosen, objective.design
        self.outputs, self.columns = np.nonzero(chosen)
        used = np.flatnonzero(chosen[:, :-1].any(axis=0))
        if len(used) < (design.width - 1) * (1 if design.outputs == 1 else NARROW):
            self.design, self._places = design.narrowed(used), np.searchsorted(used, self.columns)
        else:
            self.design, self._places = design, self.columns

    def spread(self, x: Entries) -> Theta:
        theta = np.zeros(self.chosen.shape)
        theta[self.chosen] = x
        return theta

    def evaluate(self, points: list[Entries]) -> list[Evaluation]:
        """The unpenalised cost and gradient at each point, in one pass."""
        costs, grads = self.design.sweep(Family.slopes, (self.objective.family,), self._thetas(points))
        return list(map(Evaluation, costs, grads[:, self.outputs, self._places]))

    def moves_rows(self, x: Entries, target: Entries, share: float) -> bool:
        """Whether going from one to the other changes some row's predictor by this share."""

        def of_part(part: Dense) -> np.bool:
            here, there = part.predictors(self._thetas([x, target]))[..., part.weights > 0].swapaxes(0, 1)
            return np.any(np.abs(there - here) > share * (1 + np.abs(here)))

        return bool(self.design.add_up(of_part))

    def hessian(self, x: Entries) -> Float[np.ndarray, "n n"]:
        """That of the unpenalised cost."""
        return np.require(self.design.add_up(lambda part: self._hessian(part, x)), requirements="W")

    def _hessian(self, part: Dense, x: Entries) -> Float[Any, "n n"]:
        family = self.objective.family
        if family.quadratic:
            return part.moments().gram
        z, shares = part.predictors(self._thetas([x])), part.weights / np.float64(part.total)

        def curvatures(rows: slice, output: int) -> Float[np.ndarray, "outputs rows"]:
            found = tiles.apply(Family.curvatures, (family,), z[..., rows], part.y[rows], shares[rows], output)
            return found[0][:, 0]

        if part.outputs == 1:
            return replace(part, weights=np.maximum(curvatures(slice(None), 0)[0], 0), total=1.0).moments().gram
        return tiles.gram_of_entries(part, curvatures, self.outputs, self._places)

    def _thetas(self, points: list[Entries]) -> Float[np.ndarray, "points outputs q"]:
        thetas = np.zeros((len(points), self.design.outputs, self.design.width))
        thetas[:, self.outputs, self._places] = points
        return thetas
