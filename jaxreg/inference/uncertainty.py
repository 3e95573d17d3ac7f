"""The covariance of the estimates, kept in a well-conditioned basis, and what follows from it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.design.columns import Columns

ESTIMABLE = 1e-8  # the relative cancellation along a null direction that counts as none


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Coefficients are in the user's units here, with the intercept last."""

    columns: Columns
    basis: Float[np.ndarray, "q r"]  # of the standardised columns
    inner: Float[np.ndarray, "k r k r"]  # the covariance in that basis, for k free outputs
    null: Float[np.ndarray, "n q"]  # changes of the coefficients that the data cannot see

    def of_rows(self, rows: Float[np.ndarray, "m q"]) -> Float[np.ndarray, "m k k"]:
        """The covariance of the outputs of each row, or NaN where the data do not determine them."""
        whitened = self._whitened(rows)
        found = np.einsum("mklj,mj->mkl", np.tensordot(whitened, self.inner, (1, 1)), whitened)
        return np.where(self._estimable(rows)[:, None, None], found, np.nan)

    def of_combinations(self, matrix: Float[np.ndarray, "m k q"]) -> Float[np.ndarray, "m m"]:
        """The covariance of linear combinations of all the coefficients, likewise."""
        rows, size = matrix.reshape(-1, matrix.shape[2]), len(self.inner) * self.basis.shape[1]
        known = np.asarray(self._estimable(rows).reshape(matrix.shape[:2]).all(axis=1))
        whitened = self._whitened(rows).reshape(len(matrix), size)
        return np.where(known[:, None] & known, whitened @ self.inner.reshape(size, size) @ whitened.T, np.nan)

    def stderr(self) -> Float[np.ndarray, "k q"]:
        unit = np.where(self.columns.gain > 0, self.columns.gain, 1)  # whose square may leave float64's range
        return np.sqrt(np.einsum("mkk->km", self.of_rows(np.diag(1 / unit)))) * unit

    def _whitened(self, rows: Float[np.ndarray, "m q"]) -> Float[np.ndarray, "m r"]:
        return ((rows - rows[:, -1:] * np.append(self.columns.shift, 0)) * self.columns.gain) @ self.basis

    def _estimable(self, rows: Float[np.ndarray, "m q"]) -> Bool[np.ndarray, " m"]:
        return np.all(np.abs(rows @ self.null.T) <= ESTIMABLE * (np.abs(rows) @ np.abs(self.null).T), axis=1)
