"""Problems on one X whose Hessians are all near one that is known: resamples, or the targets of least squares.

Every step uses that Hessian, so an iteration of many problems is two matrix products.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxreg.batches.fits import Fits
from jaxreg.design import tiles
from jaxreg.design.block import Table
from jaxreg.design.dense import SWEEP_VECTORS, Dense
from jaxreg.design.folded import EPS
from jaxreg.design.workers import in_rounds
from jaxreg.families import Family
from jaxreg.meter import Advance
from jaxreg.pure.descent import Limits
from jaxreg.solvers import newton
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.solvers.preconditioner import from_gram

MAX_PARAMETERS = 4096
CHUNK_PROBLEMS = SWEEP_VECTORS[-1]
CHUNK_CELLS = 2**23  # of their weights or targets
CONTRACTION = 0.5  # a step that leaves more of the gap than this shows that the Hessian does not serve
DOUBT = 2.0  # on the gap that the last step leaves, as forecast from the step before

# For some problems: what is their own, and which of them to try.
Tables = Callable[[Int[np.ndarray, " n"]], tuple[Table, Bool[np.ndarray, " n"]]]


@dataclass(frozen=True, eq=False)
class Chord:
    objective: Objective
    start: Theta
    inverse: Float[np.ndarray, "n n"]

    @classmethod
    def at(cls, objective: Objective, theta: Theta, hessian: Float[np.ndarray, "n n"]) -> "Chord | None":
        """None if the data do not determine every coefficient well."""
        if objective.family.symmetric:
            hessian = newton.level(hessian, theta.shape, True)
        found = from_gram(hessian, np.tile(objective.ridge, len(theta)), EPS)
        root = found.factor[0] * found.scale  # pyright: ignore[reportOptionalSubscript]
        constant = (objective.design.columns.gain == 0)[:-1].any() and not objective.ridge.any()
        return None if found.weak or constant or not np.isfinite(root).all() else cls(objective, theta, root.T @ root)

    @property
    def design(self) -> Dense:
        return cast(Dense, self.objective.design)

    def leverages(self) -> Float[np.ndarray, " m"]:
        """About how much of the curvature in its own direction each row gives."""
        design, (outputs, q) = self.design, self.start.shape
        z, shares = design.predictors(self.start[None]), design.weights / np.float64(design.total)
        found = np.zeros(design.rows)
        for k in range(outputs):
            block = self.inverse[k * q : (k + 1) * q, k * q : (k + 1) * q]
            h = tiles.apply(Family.curvatures, (self.objective.family,), z, design.y, shares, k)[0][k, 0]
            found += np.abs(h) * design.quadratic_form(block)
        return found

    def run(self, tables: Tables, limits: Limits, fits: Fits, advance: Advance) -> Iterator[int]:
        """Put the optima in `fits`, and give the places of the problems that this Hessian does not serve."""
        design = self.design
        size = max(1, min(CHUNK_PROBLEMS, CHUNK_CELLS // design.rows))

        def work(chunk: int) -> tuple:
            places = np.arange(chunk * size, min(len(fits), (chunk + 1) * size))
            return places, *self._iterate(*tables(places), limits)

        for places, thetas, costs, n_iter in in_rounds(work, -(-len(fits) // size)):
            good = n_iter > 0
            coef, b = design.columns.restore(thetas[good].reshape(-1, design.width))
            coef, b = coef.reshape(good.sum(), design.outputs, design.width - 1), b.reshape(-1, design.outputs)
            if self.objective.family.symmetric:
                coef, b = coef - coef.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
            fits.put_converged(places[good], coef.mT, b, costs[good], n_iter[good])
            advance(int(good.sum()))
            yield from places[~good].tolist()

    @cached_property
    def _terms(self) -> Float[np.ndarray, "m 1+n"] | None:
        """Each row's loss and gradient at the start, which every resample shares. None if they take too much room."""
        design, family = self.design, self.objective.family
        if design.rows * self.start.size > CHUNK_CELLS:
            return None
        z, present = design.predictors(self.start[None]), design.weights > 0
        slopes, losses = tiles.apply(Family.slopes, (family,), z, design.y, present)
        rows = design.with_ones(slice(0, design.rows))
        return np.column_stack([losses[0], *(each[0, :, None] * rows for each in slopes)])

    def _iterate(self, table: Table, tried: Bool[np.ndarray, " n"], limits: Limits) -> tuple:
        objective, n, live = self.objective, len(tried), np.flatnonzero(tried)
        thetas, costs, n_iter = np.repeat(self.start[None], n, axis=0), np.zeros(n), np.zeros(n, int)
        gaps, held = np.full(n, np.inf), np.arange(n)
        for iteration in range(1, limits.max_iter + 1):
            if not len(live):
                break
            if len(live) <= SWEEP_VECTORS[0] and len(live) < len(held):  # a sweep of more takes as long as a full one
                table, held = Table(table.holds, table.values[np.isin(held, live)]), live
            if iteration == 1 and table.holds == "weights" and self._terms is not None:
                sums = table.values @ self._terms
                cost, grad = sums[:, 0], sums[:, 1:].reshape(len(held), *self.start.shape)
            else:
                cost, grad = self.design.sweep(Family.slopes, (objective.family,), thetas[held], table)
            cost, grad = cost[np.searchsorted(held, live)], grad[np.searchsorted(held, live)]
            pull = objective.ridge * thetas[live]
            cost, grad = cost + np.sum(pull * thetas[live], axis=(1, 2)) / 2, (grad + pull).reshape(len(live), -1)
            step = grad @ self.inverse
            gap = np.vecdot(grad, step) / 2
            rate = gap / gaps[live]
            thetas[live] -= step.reshape(len(live), *self.start.shape)
            done = gap * (1 if iteration == 1 else np.minimum(DOUBT * rate, 1)) <= limits.tol * np.abs(cost)
            costs[live], gaps[live], n_iter[live[done]] = cost - gap, gap, iteration
            live = live[~done & (rate <= CONTRACTION)]
        return thetas, costs, n_iter
