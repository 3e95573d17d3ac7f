"""A root of the inverse of some rows and columns of a Hessian, kept up to date as they come and go."""

from copy import copy

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxreg.solvers.driver import inverse_root
from jaxreg.solvers.preconditioner import LEAST_DAMPING, unit_scale

SPARE = 32  # rows of room, beyond a share of those in use
LATE = 16  # this many of the latest entries are quicker to factorise again than to rotate around
INFLATED = 1e8  # a root that has been this large keeps too few digits when entries are rotated out of it
MANY = 0.25  # of the entries; when more leave, a fresh start is quicker
FEW = 3  # vectors, which BLAS multiplies sooner one by one than it packs the matrix for them all


class Face:
    """H⁻¹ = D Wᵀ W D on the entries in `order`. A change of a few entries costs a few passes over W."""

    def __init__(self, hessian: Float[np.ndarray, "n n"], ridge: Float[np.ndarray, " n"]) -> None:
        self.hessian, self.ridge, self.damping = hessian, ridge, LEAST_DAMPING
        self.scale = unit_scale(np.diagonal(hessian) + ridge)
        self.order, self.root = np.zeros(0, int), np.zeros((0, 0))
        self.inflation = np.zeros(len(ridge))  # of each entry's variance by those before it, when it came
        self.rotated = 0  # entries; beyond them W is triangular, so it can be cut short

    def copy(self) -> "Face":
        twin = copy(self)
        twin.root, twin.inflation = self.root.copy(), self.inflation.copy()
        return twin

    @property
    def error(self) -> float:
        """About the relative error that damping and rounding leave in a solution."""
        return self.damping * self.inflation[: len(self.order)].max(initial=1)

    def solve(self, free: Bool[np.ndarray, " n"], v: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        if len(gone := np.flatnonzero(~free[self.order])):
            self._drop(gone)
        if len(self.order) < np.count_nonzero(free):
            newcomers = free.copy()
            newcomers[self.order] = False
            self._border(np.flatnonzero(newcomers))
        W, scale, solution = self.root[: len(self.order), : len(self.order)], self.scale[self.order], np.zeros(len(v))
        solution[self.order] = W @ (v[self.order] * scale) @ W * scale
        return solution

    def _drop(self, gone: Int[np.ndarray, " d"]) -> None:
        """This may drop others too, for `_border` to bring back."""
        n, d = len(self.order), len(gone)
        rotatable = d <= MANY * n and self.inflation[:n].max() <= INFLATED
        if gone[0] >= self.rotated and (gone[0] >= n - LATE or not rotatable):
            self.order = self.order[: gone[0]]
        elif not rotatable:
            self.order, self.rotated = self.order[:0], 0
        else:
            # A reflection takes the leavers' columns of W into its last d rows, and the other rows are the new root.
            W, k = self.root[:n, :n], n - d
            U = np.linalg.qr(W[:, gone])[0]
            left, cosines, right = np.linalg.svd(U[k:])
            U = U @ right.T
            W[:k] -= U[:k] / (1 + cosines) @ (U.T @ W + left.T @ W[k:])
            holes, last, order = gone[gone < k], np.setdiff1d(np.arange(k, n), gone, True), self.order.copy()
            W[:k, holes], order[holes] = W[:k, last], order[last]
            self.inflation[0] = self.inflation[:n].max()
            self.order, self.rotated = order[:k], k

    def _border(self, new: Int[np.ndarray, " b"]) -> None:
        order, k = np.concatenate([self.order, new]), len(self.order)
        if (n := len(order)) > len(self.root):
            self.root = np.pad(self.root[:k, :k], (0, min(len(self.scale), n + n // 4 + SPARE) - k))
        rows = self.hessian[new].take(order, axis=1)
        rows *= self.scale[new, None]
        rows *= self.scale[order]
        np.fill_diagonal(rows[:, k:], 1 + self.damping)
        W = self.root[:k, :k]
        border = _times(rows[:, :k], W.T)
        corner = inverse_root(rows[:, k:] - border @ border.T if k else rows)
        if np.isnan(corner[-1, -1]) and self.damping < n:
            self.order, self.rotated, self.damping = order[:0], 0, 100 * self.damping
            return self._border(order)
        self.root[:k, k:n], self.root[k:n, :k], self.root[k:n, k:n] = 0, _times(-corner @ border, W), corner
        self.order, self.inflation[k:n] = order, np.vecdot(self.root[k:n, :n], self.root[k:n, :n])


def _times(vectors: Float[np.ndarray, "b k"], W: Float[np.ndarray, "k k"]) -> Float[np.ndarray, "b k"]:
    return vectors @ W if len(vectors) > FEW else (vectors[:, None] @ W)[:, 0]
