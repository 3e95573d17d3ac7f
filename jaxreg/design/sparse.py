"""A CSR matrix in the host's memory. SciPy takes the products."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int

from jaxreg.design import csr, tiles
from jaxreg.design.block import Block, Table
from jaxreg.design.columns import WILD, Columns
from jaxreg.design.dense import GRAM_BLOCK_ROWS, Dense, Options, Store
from jaxreg.design.folded import Moments, add
from jaxreg.design.hosted import Hosted
from jaxreg.design.triplets import Triplets
from jaxreg.design.workers import THREADS, share_out

THIN = 0.04  # the density below which a sparse product makes a Gram matrix sooner than BLAS does


@dataclass(frozen=True, eq=False)
class _Densified(Dense):
    """For the kernels that need whole rows. Only a slab of them is dense at a time."""

    def read(self, rows: slice) -> np.ndarray:
        return self.X[rows].toarray()

    @cached_property
    def _store(self) -> Store:
        return Store(open=False)


@dataclass(frozen=True, eq=False)
class Sparse(Hosted):
    """The columns' shifts go into the intercept, so no zero is ever filled in."""

    compact = False

    @property
    def stored(self) -> int:
        return self.X.nnz

    def read(self, rows: slice) -> np.ndarray:
        return self.X[rows].toarray()

    def take(self, rows: Int[np.ndarray, " n"]) -> Self:
        return replace(super().take(rows), X=self.X[rows], picked=None)

    def narrowed(self, chosen: Int[np.ndarray, " n"]) -> Self:
        return replace(self, X=self.X[:, chosen], columns=self.columns.select(chosen))

    @cached_property
    def for_grams(self) -> Dense:
        return self._as(_Densified, GRAM_BLOCK_ROWS)

    def whole(self) -> Block:
        X, columns = self._scaled
        rest = self.y, self.weights / np.float64(self.total), self.offset, columns.shift, columns.gain
        return Triplets.from_csr(X, *rest)

    def extremes(self) -> tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
        return csr.extremes(csr.present(self.X, self.weights))

    def _range(self) -> tuple[float, float]:
        return self.X.data.min(initial=0), self.X.data.max(initial=0)

    def _checked(self, rows: slice) -> np.ndarray:
        return np.append((part := self.X[rows]).data, part.indices)

    def power_sums(self, centre: Any, power: int) -> Float[np.ndarray, " p"]:
        X, shares, gain = (
            csr.present(self.X, self.weights),
            self.weights[self.weights > 0] / self.total,
            self.columns.gain[:-1],
        )
        centre, zero = np.broadcast_to(centre, gain.shape), -self.columns.shift * gain
        values = ((X.data - self.columns.shift[X.indices]) * gain[X.indices] - centre[X.indices]) ** power
        gaps = np.where(csr.counts(X) < X.shape[0], shares.sum() - csr.sums(X, np.ones(X.nnz), shares), 0)
        return csr.sums(X, values, shares) + gaps * (zero - centre) ** power

    def moments(self, centre: float | None = None) -> Moments:
        if self.X.nnz > THIN * self.rows * self.width:
            return super().moments(centre)
        shares = self.weights / np.float64(self.total)

        def products(i: int) -> list[np.ndarray]:
            (X, transposed), rows = self._bands[i], self._spans[i]
            others = np.stack([shares[rows], shares[rows] * self.target(rows, centre)])
            inside = transposed @ csr.like(X, X.data * np.repeat(shares[rows], np.diff(X.indptr)))
            return [inside.toarray(), (transposed @ others.T).T, others.sum(axis=1)]

        inside, edges, corners = reduce(add, self._by_band(products))
        return self._moments_of(inside, edges, corners, 1.0)

    def predictors(self, thetas: tiles.Thetas) -> Float[np.ndarray, "outputs n m"]:
        return np.concatenate(self._by_band(lambda i: self._predictors(i, thetas)), axis=-1)

    def sweep(
        self, terms: Callable, options: Options, thetas: tiles.Thetas, table: Table | None = None
    ) -> tuple[Float[np.ndarray, " n"], tiles.Thetas]:
        (n, outputs, q), (y, weights) = thetas.shape, tiles.targets_and_shares(self, table)

        def sums(i: int) -> tuple:
            rows = self._spans[i]
            slopes, values = tiles.apply(terms, options, self._predictors(i, thetas), y[:, rows], weights[:, rows])
            return values.sum(axis=1), self._pull_back(i, slopes.reshape(outputs * n, -1))

        values, grads = reduce(add, self._by_band(sums))
        return values, grads.reshape(outputs, n, q).swapaxes(0, 1)

    def _times(self, i: int, vectors: Float[np.ndarray, "k q"]) -> Float[np.ndarray, "k rows"]:
        coef, intercept = self._scaled[1].restore(vectors)
        z = self._bands[i][0] @ coef.T
        z += intercept
        return z.T

    def _predictors(self, i: int, thetas: tiles.Thetas) -> Float[np.ndarray, "outputs n rows"]:
        z = self._times(i, thetas.swapaxes(0, 1).reshape(-1, self.width)).reshape(self.outputs, len(thetas), -1)
        return z if self.offset is None else z + self.offset[self._spans[i]].T[:, None]

    def _pull_back(self, i: int, r: Float[np.ndarray, "k rows"]) -> Float[np.ndarray, "k q"]:
        sums = (self._bands[i][1] @ r.T).T, r.sum(axis=1, keepdims=True)
        return self._scaled[1].change_sums(np.concatenate(sums, axis=1))

    def _squares(self, i: int, h: Float[np.ndarray, "k rows"]) -> Float[np.ndarray, "k q"]:
        """(x - s)² is x (x - 2s) + s², of which the first term is sparse."""
        X, (shift, gain) = self._bands[i][0], self._scaled[1][:2]
        values = X.data * (X.data - 2 * shift[X.indices] if shift.any() else X.data)
        total = h.sum(axis=1, keepdims=True)
        return (
            np.column_stack([csr.sums(X, np.minimum(values, 1e300, out=values), h.T).T + total * shift**2, total])
            * gain**2
        )

    def _reach(self) -> Float[np.ndarray, " m"]:
        values = abs(self.X.data - self.columns.shift[self.X.indices]) * self.columns.gain[self.X.indices]
        return np.where(csr.like(self.X, 1.0 * (values > WILD)).sum(axis=1) > 0, 2 * WILD, 0)

    def _by_band[T](self, work: Callable[[int], T]) -> list[T]:
        return [each for share in share_out(lambda share: list(map(work, share)), len(self._spans)) for each in share]

    @cached_property
    def _scaled(self) -> tuple[Any, Columns]:
        """X, with the change that is still to be made to it. Only columns that are mostly nonzero have a shift."""
        if not self.far:
            return self.X, self.columns
        X = csr.centred(self.X, self.columns.shift)
        values = X.data * np.repeat(self.weights > 0, np.diff(X.indptr)) * self.columns.gain[X.indices]
        return csr.like(X, values), self.columns.identity()

    @cached_property
    def _spans(self) -> list[slice]:
        """A band of rows for each thread, with as many nonzeros."""
        count, starts = min(THREADS, 1 + self.X.nnz // csr.THREAD_ENTRIES), self.X.indptr
        ends = {0, self.rows, *np.searchsorted(starts, self.X.nnz * np.arange(1, count) // count).tolist()}
        return [slice(*pair) for pair in pairwise(sorted(ends))] or [slice(0, 0)]

    @cached_property
    def _bands(self) -> list[tuple[Any, Any]]:
        return [csr.band(self._scaled[0], rows) for rows in self._spans]
