"""The coefficients that may be nonzero, as a smaller problem of their own."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.design import tiles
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

    def predictors(self, points: list[Entries]) -> Float[np.ndarray, "outputs points m"]:
        return self.design.predictors(self._thetas(points))

    def hessian(self, x: Entries) -> Float[np.ndarray, "n n"]:
        """That of the unpenalised cost."""
        design, family = self.design, self.objective.family
        if family.quadratic:
            return np.require(design.moments().gram, requirements="W")
        z, shares = self.predictors([x]), design.weights / np.float64(design.total)

        def curvatures(rows: slice, output: int) -> Float[np.ndarray, "outputs rows"]:
            return tiles.apply(Family.curvatures, (family,), z[..., rows], design.y[rows], shares[rows], output)[0][
                :, 0
            ]

        if design.outputs == 1:
            weights = np.maximum(curvatures(slice(None), 0)[0], 0)
            return np.require(replace(design, weights=weights, total=1.0).moments().gram, requirements="W")
        return tiles.gram_of_entries(design, curvatures, self.outputs, self._places)

    def _thetas(self, points: list[Entries]) -> Float[np.ndarray, "points outputs q"]:
        thetas = np.zeros((len(points), self.design.outputs, self.design.width))
        thetas[:, self.outputs, self._places] = points
        return thetas
