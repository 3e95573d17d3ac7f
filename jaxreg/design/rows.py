"""A user's arrays in the host's memory, read in place, a chunk of rows at a time."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxreg.design.columns import WILD, Columns
from jaxreg.design.workers import THREADS, share_out

CHUNK_CELLS = 2**17  # 1 MB: stays in a core's own cache from one NumPy call to the next
GRAM_CELLS = 2**21  # 16 MB


class Moments(NamedTuple):
    gram: Float[Any, "q q"]  # XᵀWX
    right: Float[np.ndarray, " q"]  # XᵀW times the target
    rounding: float  # of the Gram matrix's entries, relative to its diagonal


@dataclass(frozen=True, eq=False)
class Rows:
    """The arrays of a problem, and the summaries of them that NumPy computes faster than XLA on a CPU."""

    X: Shaped[Any, "all p"]
    y: Shaped[np.ndarray, " m"]
    weights: Shaped[np.ndarray, " m"]  # of any dtype; a row counts for its weight over `total`
    total: float
    offset: Shaped[np.ndarray, "m outputs"] | None
    columns: Columns
    picked: Int[np.ndarray, " m"] | None = None  # the rows of X that take part, if not all
    dtype: type = np.float64  # of the products

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        """The number of columns, with the intercept's."""
        return self.X.shape[1] + 1

    @cached_property
    def far(self) -> bool:
        return self.columns.far

    def take(self, rows: Int[np.ndarray, " n"]) -> Self:
        """The same problem on some of the rows."""
        weights = self.weights[rows]
        return replace(
            self,
            picked=rows if self.picked is None else self.picked[rows],
            y=self.y[rows],
            weights=weights,
            total=float(weights.sum(dtype=np.float64)),
            offset=None if self.offset is None else self.offset[rows],
        )

    def thinned(self, every: int) -> Self:
        """The same problem on one row, at random, from each run of `every`."""
        size = self.rows // every
        return self.take(every * np.arange(size) + np.random.default_rng(0).integers(every, size=size))

    def read(self, rows: slice) -> Shaped[np.ndarray, "n p"]:
        return self.X[rows] if self.picked is None else self.X[self.picked[rows]]

    def standardise(self, rows: slice, out: Float[np.ndarray, "n p"]) -> Float[np.ndarray, "n p"]:
        """Write the rows to `out` in the changed units, rounding last. Those without weight become zero."""
        centred = np.subtract(self.read(rows), self.columns.shift, out=out if out.dtype == np.float64 else None)
        if not self.weights[rows].all():
            centred[self.weights[rows] == 0] *= 0  # keeps a NaN, for the caller to report
        return np.multiply(centred, self.columns.gain[:-1], out=out)

    def chunks[T](self, work: Callable[[Iterator[slice]], T], least: int = 1, most: int = CHUNK_CELLS) -> list[T]:
        """Each thread's result from its share of the chunks, which have from `least` to `most` rows."""
        size = max(least, min(most, CHUNK_CELLS // self.width))
        count = max(1, -(-self.rows // size))
        count = min(count + -count % THREADS, self.rows) if count > THREADS else count  # as many for each thread
        edges = [self.rows * i // count for i in range(count + 1)]
        return share_out(lambda share: work(slice(edges[i], edges[i + 1]) for i in share), count)

    def mean(self, values: Shaped[np.ndarray, "m ..."]) -> Float[np.ndarray, "..."]:
        """The weighted mean of values that the rows have."""
        values = values if self.weights.all() else np.where(self.weights > 0, values.T, 0).T
        return np.einsum("m,m...->...", self.weights, values, dtype=np.float64, casting="unsafe") / self.total

    def extremes(self) -> tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
        """Each column's least and greatest value, in the rows that have weight."""

        def bounds(chunks: Iterator[slice]) -> tuple[np.ndarray, np.ndarray]:
            low, high = np.full((2, self.width - 1), [[np.inf], [-np.inf]])
            for rows in chunks:
                X, present = self.read(rows), self.weights[rows] > 0
                if present.any():
                    X = X if present.all() else X[present]
                    low, high = np.minimum(low, X.min(axis=0)), np.maximum(high, X.max(axis=0))
            return low, high

        lows, highs = zip(*self.chunks(bounds), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    @cached_property
    def wild(self) -> Int[np.ndarray, " n"]:
        """The columns in which some value lies vastly further out than the unit."""
        shift, gain = self.columns.shift, self.columns.gain[:-1]

        def beyond(low: Any, high: Any) -> np.ndarray:
            return np.flatnonzero(np.maximum(high - shift, shift - low) * gain > WILD)

        suspects = beyond(float(self.X.min()), float(self.X.max())) if self.X.size else np.zeros(0, int)  # far quicker
        return beyond(*self.extremes()) if len(suspects) else suspects

    def spans(self) -> Float[np.ndarray, " q"]:
        """The range of each standardised column, with zero counted in if there is no intercept; and 0 for that."""
        (low, high), gain = self.extremes(), self.columns.gain
        return np.append(high - low if gain[-1] else np.maximum(high, 0) - np.minimum(low, 0), 0) * gain

    def spreads(self) -> Float[np.ndarray, " p"]:
        """The weighted standard deviation of each column, in the user's units."""

        def sums(chunks: Iterator[slice], centre: Any, power: int) -> np.ndarray:
            found, share = np.zeros(self.width - 1), np.float64(self.total)
            for rows in chunks:
                X = self.standardise(rows, np.empty((rows.stop - rows.start, self.width - 1)))
                X -= centre
                found += self.weights[rows] / share @ (X * X if power == 2 else X)
            return found

        mean = np.sum(self.chunks(lambda chunks: sums(chunks, 0, 1)), axis=0)
        spread = np.sqrt(np.sum(self.chunks(lambda chunks: sums(chunks, mean, 2)), axis=0))
        return np.divide(spread, self.columns.gain[:-1], out=np.zeros(len(spread)), where=spread > 0)

    def quadratic_form(self, matrix: Float[np.ndarray, "q q"]) -> Float[np.ndarray, " m"]:
        """xᵀ M x for each standardised row x."""
        found = np.empty(self.rows)

        def fill(chunks: Iterator[slice]) -> None:
            for rows in chunks:
                part = self.with_ones(rows)
                found[rows] = np.vecdot(part @ matrix, part)

        self.chunks(fill)
        return found

    def group_sums(
        self, values: Float[np.ndarray, "k m"], groups: Int[np.ndarray, " m"], count: int
    ) -> Float[np.ndarray, "count k q"]:
        """The standardised rows times each of their k values, added up in each of `count` groups."""
        from scipy.sparse import csc_array

        def sums(chunks: Iterator[slice]) -> np.ndarray:
            found = np.zeros((count, len(values), self.width))
            for rows in chunks:
                seen, codes = np.unique(groups[rows], return_inverse=True)
                matrix = self.with_ones(rows)
                for k, each in enumerate(values[:, rows]):
                    found[seen, k] += csc_array((each, codes, np.arange(len(codes) + 1))) @ matrix
            return found

        return reduce(operator.iadd, self.chunks(sums))

    def moments(self, target: Callable[[slice], np.ndarray] | None = None) -> Moments:
        """The weighted normal equations of the standardised columns, for a target given by its rows."""
        p, weights = self.width - 1, self.weights
        heaviest = float(weights.max(initial=0)) or 1.0
        alike = bool(weights.min(initial=heaviest) == heaviest)

        def products(rows: slice) -> list[np.ndarray]:
            root = np.sqrt(weights[rows] / np.float64(heaviest)).astype(self.dtype)
            X = self.standardise(rows, np.empty((len(root), p))) if self.far else self.read(rows)
            X = X.astype(self.dtype, copy=False) if alike else np.multiply(X, root[:, None], dtype=self.dtype)
            others = np.stack([root] if target is None else [root, root * target(rows)])
            return [X.T @ X, others @ X, others @ root]  # BLAS computes half of XᵀX, where XLA would compute all

        def add(parts: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
            return reduce(lambda sums, part: list(map(operator.iadd, sums, part)), parts)

        # Adding up many short chunks' matrices would take too long.
        least = min(max(2 * p, min(8 * p, GRAM_CELLS // self.width)), -(-self.rows // THREADS))
        inside, edges, corners = add(self.chunks(lambda chunks: add(map(products, chunks)), least))
        edges = np.column_stack([edges, corners])
        gram = np.block([[inside, edges[0, :-1, None]], [edges[0]]])
        gram *= heaviest / self.total
        columns = self.columns.identity() if self.far else self.columns
        gram, loss = columns.change_gram(gram)
        right = columns.change_sums(edges[-1] * (heaviest / self.total))
        return Moments(gram, right, loss * float(np.finfo(self.dtype).eps))

    def triangle(self) -> Float[np.ndarray, "n q"]:
        """R of a QR factorisation of the weighted, standardised matrix: RᵀR is its Gram matrix."""

        def root(rows: slice) -> np.ndarray:
            return self.with_ones(rows) * np.sqrt(self.weights[rows, None] / np.float64(self.total))

        def merge(parts: Iterable[np.ndarray]) -> np.ndarray:
            R: Any = np.zeros((0, self.width))
            for part in parts:
                R = np.linalg.qr(np.vstack([R, part]), "r")
            return R

        return merge(self.chunks(lambda chunks: merge(map(root, chunks)), least=3 * self.width))

    def with_ones(self, rows: slice) -> Float[np.ndarray, "n q"]:
        part = np.full((rows.stop - rows.start, self.width), self.columns.gain[-1])
        self.standardise(rows, part[:, :-1])
        return part
