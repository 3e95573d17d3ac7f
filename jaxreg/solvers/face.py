"""The inverse Cholesky factor of some rows and columns of a Hessian, kept up to date as they come and go."""

from copy import copy

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.solvers.driver import inverse_root
from jaxreg.solvers.preconditioner import LEAST_DAMPING, unit_scale

SPARE = 32  # rows of room, beyond a share of those in use


class Face:
    """Entries are factorised in the order of their arrival, so those that change, the latest, cost least."""

    def __init__(self, hessian: Float[np.ndarray, "n n"], ridge: Float[np.ndarray, " n"]) -> None:
        self.hessian, self.ridge, self.damping = hessian, ridge, LEAST_DAMPING
        self.scale = unit_scale(np.diagonal(hessian) + ridge)
        self.order, self.factor, self.inflation = np.zeros(0, int), np.zeros((0, 0)), np.zeros(len(ridge))

    def copy(self) -> "Face":
        twin = copy(self)
        twin.factor, twin.inflation = self.factor.copy(), self.inflation.copy()
        return twin

    @property
    def error(self) -> float:
        """About the relative error that damping and rounding leave in a solution."""
        return self.damping * self.inflation[: len(self.order)].max(initial=1)

    def solve(self, free: Bool[np.ndarray, " n"], v: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        stays = free[self.order]
        if not stays.all() or len(stays) < np.count_nonzero(free):
            newcomers = free.copy()
            newcomers[self.order] = False
            kept = len(stays) if stays.all() else int(np.argmin(stays))
            self._factorise(np.concatenate([self.order[stays], np.flatnonzero(newcomers)]), kept)
        W, scale, solution = self.factor[: len(self.order), : len(self.order)], self.scale[self.order], np.zeros(len(v))
        solution[self.order] = W @ (v[self.order] * scale) @ W * scale
        return solution

    def _factorise(self, order: np.ndarray, kept: int) -> None:
        """Border the factor of the first `kept` entries with the rest."""
        self.order, k, n = order, kept, len(order)
        if n == k:
            return
        if n > len(self.factor):
            self.factor = np.pad(self.factor[:k, :k], (0, min(len(self.scale), n + n // 4 + SPARE) - k))
        rows = self.hessian[order[k:]].take(order, axis=1) * self.scale[order[k:], None] * self.scale[order]
        np.fill_diagonal(rows[:, k:], 1 + self.damping)
        W = self.factor[:k, :k]
        border = rows[:, :k] @ W.T
        corner = inverse_root(rows[:, k:] - border @ border.T)
        if np.isnan(corner[-1, -1]) and self.damping < n:
            self.damping *= 100
            return self._factorise(order, 0)
        self.factor[k:n, :k], self.factor[k:n, k:n] = -(corner @ border) @ W, corner
        self.inflation[k:n] = np.vecdot(self.factor[k:n, :n], self.factor[k:n, :n])
