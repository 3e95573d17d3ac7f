"""A user's arrays in the host's memory, read in place, a chunk of rows at a time."""

import operator
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxreg import checks
from jaxreg.design.columns import Columns
from jaxreg.design.folded import Folded, Moments, stack, widen
from jaxreg.design.workers import THREADS, share_out

CHUNK_CELLS = 2**17  # 1 MB: stays in a core's own cache from one NumPy call to the next
GRAM_CELLS = 2**21  # 16 MB
CHECKED_CELLS = 2**15  # a checksum of all X would cost a pass
NARROW = 32  # columns; NumPy works through fewer sooner one at a time
LINE_CELLS = 2**11  # NumPy reduces a few long rows far sooner than many short ones
CANCELLED = 1e-8  # a column that centring leaves smaller than this is constant in these rows


@dataclass(frozen=True, eq=False)
class Rows(Folded):
    """The arrays of a problem, and the summaries of them that NumPy computes faster than XLA on a CPU."""

    X: Shaped[Any, "all p"]
    y: Shaped[np.ndarray, " m"]
    weights: Shaped[np.ndarray, " m"]  # of any dtype; a row counts for its weight over `total`
    total: float
    offset: Shaped[np.ndarray, "m outputs"] | None
    columns: Columns
    picked: Int[np.ndarray, " m"] | None = None  # the rows of X that take part, if not all
    dtype: type = np.float64  # of the products
    start: int = 0  # the place of its first row, if it is a part of a larger design

    def fold[T](self, work: Callable[[Any], T], merge: Callable[[T, T], T]) -> T:
        return work(self)

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        """The number of columns, with the intercept's."""
        return self.X.shape[1] + 1

    @property
    def present(self) -> int:
        """The number of rows that have weight."""
        return int(np.count_nonzero(self.weights))

    @property
    def alike(self) -> bool:
        """Whether the rows that count differ in neither weight nor offset."""
        return self.offset is None and self.weights.dtype == np.bool

    @property
    def mean_y(self) -> float:
        return float(self.mean(self.y))

    @cached_property
    def mean_offset(self) -> Float[np.ndarray, " outputs"] | None:
        return None if self.offset is None else self.mean(self.offset)

    @property
    def y_mark(self) -> int:
        """Tells these targets from others."""
        return zlib.crc32(self.y[:: 1 + self.rows // 2**16].astype(float).data)

    def checksum(self) -> int:
        """Of evenly spaced rows."""
        rows, value = (
            slice(None, None, -(-self.rows // max(2, CHECKED_CELLS * self.rows // (self.X.size + self.rows)))),
            0,
        )
        for each in (self.y, self.weights, self.offset):
            value = value if each is None else zlib.crc32(each[rows].tobytes(), value)
        return zlib.crc32(self._checked(rows).tobytes(), value)

    def _checked(self, rows: slice) -> Any:
        return self.X[rows]

    def require_finite(self) -> None:
        checks.require_finite("X", self.X)

    def afresh(self) -> Self:
        return replace(self)

    def with_columns(self, columns: Columns) -> Self:
        return replace(self, columns=columns)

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

        p = self.width - 1

        def bounds(chunks: Iterator[slice]) -> tuple:
            found: Any = np.full((2, p), [[np.inf], [-np.inf]])
            for rows in chunks:
                X, present = self.read(rows), self.weights[rows] > 0
                X, run = X if present.all() else X[present], max(1, LINE_CELLS // max(p, 1))
                if X.flags.c_contiguous and (lines := len(X) // run) > 1 and p:
                    head, X = X[: lines * run].reshape(lines, -1), X[lines * run :]
                    X = np.vstack([head.min(axis=0).reshape(run, p), head.max(axis=0).reshape(run, p), X])
                found = widen(found, (X.min(axis=0), X.max(axis=0))) if len(X) else found
            return found[0], found[1]

        return reduce(widen, self.chunks(bounds))

    @cached_property
    def wild(self) -> Int[np.ndarray, " n"]:
        """The columns in which some value lies vastly further out than the unit."""
        suspects = self.columns.wild(*self._range()) if self.width > 1 else np.zeros(0, int)  # far quicker
        return self.columns.wild(*self.extremes()) if len(suspects) else suspects

    def _range(self) -> tuple[float, float]:
        return float(self.X.min()), float(self.X.max())

    def power_sums(self, centre: Any, power: int) -> Float[np.ndarray, " p"]:
        """The weighted sums of each standardised column's distance from a centre, or of its square."""

        def sums(chunks: Iterator[slice]) -> np.ndarray:
            found, share = np.zeros(self.width - 1), np.float64(self.total)
            for rows in chunks:
                X = self.standardise(rows, np.empty((rows.stop - rows.start, self.width - 1)))
                X -= centre
                found += self.weights[rows] / share @ (X * X if power == 2 else X)
            return found

        return np.sum(self.chunks(sums), axis=0)

    def quadratic_form(self, matrix: Float[np.ndarray, "q q"]) -> Float[np.ndarray, " m"]:
        """xᵀ M x for each standardised row x."""
        found = np.empty(self.rows)

        def fill(chunks: Iterator[slice]) -> None:
            for rows in chunks:
                part = self.with_ones(rows)
                found[rows] = np.vecdot(part @ matrix, part)

        self.chunks(fill)
        return found

    def target_sums(self, targets: Shaped[np.ndarray, "n m"], centres: Float[np.ndarray, " n"]) -> np.ndarray:
        """For each target less its centre, the weighted sums of it times each standardised column, and times itself."""

        def sums(chunks: Iterator[slice]) -> np.ndarray:
            found = np.zeros((len(targets), self.width + 1))
            for rows in chunks:
                values = targets[:, rows] - centres[:, None]
                weighted = values * (self.weights[rows] / np.float64(self.total))
                found[:, :-1] += weighted @ self.with_ones(rows)
                found[:, -1] += np.vecdot(weighted, values)
            return found

        return reduce(operator.iadd, self.chunks(sums, most=max(self.width, CHUNK_CELLS // len(targets))))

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

    def moments(self, centre: float | None = None) -> Moments:
        """The weighted normal equations of the standardised columns, for y less its offset and a `centre`."""
        p, weights = self.width - 1, self.weights
        heaviest = float(weights.max(initial=0)) or 1.0
        alike = bool(weights.min(initial=heaviest) == heaviest)

        def products(rows: slice) -> list[np.ndarray]:
            root = np.sqrt(weights[rows] / np.float64(heaviest)).astype(self.dtype)
            X = self.standardise(rows, np.empty((len(root), p))) if self.far else self.read(rows)
            X = X.astype(self.dtype, copy=False) if alike else np.multiply(X, root[:, None], dtype=self.dtype)
            others = np.stack([root] if centre is None else [root, root * self.target(rows, centre)])
            return [X.T @ X, others @ X, others @ root]  # BLAS computes half of XᵀX, where XLA would compute all

        def add(parts: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
            return reduce(lambda sums, part: list(map(operator.iadd, sums, part)), parts)

        # Adding up many short chunks' matrices would take too long.
        least = min(max(2 * p, min(8 * p, GRAM_CELLS // self.width)), -(-self.rows // THREADS))
        inside, edges, corners = add(self.chunks(lambda chunks: add(map(products, chunks)), least))
        return self._moments_of(inside, edges, corners, heaviest / self.total)

    def target(self, rows: slice, centre: float | None) -> Any:
        return (
            1.0
            if centre is None
            else self.y[rows] - np.float64(centre) - (0 if self.offset is None else self.offset[rows, 0])
        )

    def _moments_of(self, inside: np.ndarray, edges: np.ndarray, corners: np.ndarray, factor: float) -> Moments:
        """From the products of X with itself, and of X and of ones with the weights and the weighted target."""
        edges, columns = np.column_stack([edges, corners]), self.columns.identity() if self.far else self.columns
        gram = np.block([[inside, edges[0, :-1, None]], [edges[0]]])
        gram *= factor
        gross = np.diagonal(gram) * columns.gain**2
        gram = columns.change_gram(gram)
        size = np.abs(np.diagonal(gram)).clip(CANCELLED * gross)
        noise = np.maximum(gross, size) * float(np.finfo(self.dtype).eps)
        return Moments(gram, columns.change_sums(edges[-1] * factor), noise, size)

    def triangle(self) -> Float[np.ndarray, "n q"]:
        """R of a QR factorisation of the weighted, standardised matrix: RᵀR is its Gram matrix."""

        def root(rows: slice) -> np.ndarray:
            return self.with_ones(rows) * np.sqrt(self.weights[rows, None] / np.float64(self.total))

        def merge(parts: Iterable[np.ndarray]) -> np.ndarray:
            return reduce(stack, parts, np.zeros((0, self.width)))

        return merge(self.chunks(lambda chunks: merge(map(root, chunks)), least=3 * self.width))

    def with_ones(self, rows: slice) -> Float[np.ndarray, "n q"]:
        part = np.full(
            (rows.stop - rows.start, self.width), self.columns.gain[-1], order="F" if self.width < NARROW else "C"
        )
        self.standardise(rows, part[:, :-1])
        return part
