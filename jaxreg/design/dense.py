"""A dense array in the host's memory, read in place."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxreg.design import sampling
from jaxreg.design.block import Block
from jaxreg.design.columns import Columns, measure
from jaxreg.design.workers import default_device, share_out

T = TypeVar("T")

CPU_BLOCK_CELLS = 2**19  # 4 MB: stays in cache, and still outlasts the call that launches it
DEVICE_BLOCK_CELLS = 2**25  # an accelerator wants few launches
ROW_CELLS = 8  # a kernel's temporaries take about this many cells a row for each output
LEAST_CELLS = 2**11  # blocks below this cost the same, so they share one shape and one compilation
ALIGNMENT = 64  # XLA on CPU uses a NumPy buffer without a copy if it starts at a multiple of this


@partial(jax.jit, static_argnums=(0, 1))
def _launch(kernel: Callable[..., T], options: tuple[Hashable, ...], block: Block, *args: Any) -> T:
    return kernel(*options, block, *args)


@dataclass(frozen=True, eq=False)
class Dense:
    """The rows of a problem, served as blocks whose shape hardly depends on how many rows there are.

    A kernel is a traceable `kernel(*options, block, *args)` with hashable options.
    """

    X: Shaped[np.ndarray, "all p"]
    y: Shaped[np.ndarray, " m"]
    weights: Shaped[np.ndarray, " m"]  # of any dtype; the blocks' weights are these over `total`
    total: float
    offset: Shaped[np.ndarray, "m outputs"] | None
    columns: Columns
    outputs: int
    picked: Int[np.ndarray, " m"] | None = None  # the rows of X that take part, if not all
    dtype: type = np.float64  # of the products
    least_rows: int = 1
    _resident: dict[int, Block] = field(default_factory=dict, init=False)

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        """The number of columns, with the intercept's."""
        return self.X.shape[1] + 1

    @cached_property
    def _on_cpu(self) -> bool:
        return default_device().platform == "cpu"

    @cached_property
    def _far(self) -> bool:
        return self.columns.far

    @cached_property
    def _block_rows(self) -> int:
        cells = CPU_BLOCK_CELLS if self._on_cpu else DEVICE_BLOCK_CELLS
        most = _power_of_two(max(self.least_rows, cells // (2 * max(self.width, ROW_CELLS * self.outputs))))
        return min(most, self._padded_rows)

    @property
    def _padded_rows(self) -> int:
        return _power_of_two(max(self.rows, LEAST_CELLS // (2 * self.width)))

    def whole(self, pad: bool = True) -> Block:
        """Every row as one standardised float64 block, for a solver that runs inside `jit`."""
        X = aligned_zeros((self._padded_rows if pad else self.rows, self.width - 1), np.float64)
        self._standardise(0, X)
        return self._assemble(X, 0, self.columns.identity())

    def rounded(self) -> "Dense":
        """A standardised float32 copy, which a pass reads in half the time."""
        size, count = self._block_rows, self._count
        X = aligned_zeros((count * size, self.width - 1), np.float32)
        list(share_out(lambda share: [self._standardise(i * size, X[i * size :][:size]) for i in share], count))
        return replace(self, X=X[: self.rows], columns=self.columns.identity(), picked=None, dtype=np.float32)

    def take(self, rows: Int[np.ndarray, " n"]) -> "Dense":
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

    def sum(self, kernel: Callable[..., T], options: tuple[Hashable, ...], *args: Any) -> T:
        """The kernel's results, added over the blocks."""

        def add(results: Iterator[T]) -> T:
            return reduce(partial(jax.tree.map, np.add), results)

        args = jax.device_put(args) if self._count > 2 else args
        return add(share_out(lambda share: add(self._map(share, kernel, options, args)), self._count))

    def samples(
        self, size: int, kernel: Callable[..., Any], options: tuple[Hashable, ...], *args: Any
    ) -> Iterator["Dense"]:
        """For each output, `size` rows whose weights stand in for a value that every row has.

        The kernel returns the value and the importance, each of shape (outputs, rows).
        """

        def survey(share: range) -> sampling.Candidates:
            results = zip(share, self._map(share, kernel, options, args), strict=True)
            return sampling.best((sampling.candidates(*pair, i * self._block_rows) for i, pair in results), size)

        for rows, values in sampling.draw(sampling.best(share_out(survey, self._count), size), size):
            yield replace(self.take(rows), weights=values, total=1.0, offset=None, outputs=1)

    def mean(self, values: Shaped[np.ndarray, "m ..."]) -> Float[np.ndarray, "..."]:
        """The weighted mean of values that the rows have."""
        return np.einsum("m,m...->...", self.weights, values, dtype=np.float64, casting="unsafe") / self.total

    def for_gram(self) -> "Dense":
        """The same rows in blocks that are tall enough to be worth a Gram matrix each."""
        return replace(self, least_rows=self.width)

    def triangle(self) -> Float[np.ndarray, "n q"]:
        """R of a QR factorisation of the weighted, standardised matrix: RᵀR is its Gram matrix."""
        size, R = self.for_gram()._block_rows, np.zeros((0, self.width))
        for start in range(0, self.rows, size):
            part = np.full((min(size, self.rows - start), self.width), self.columns.gain[-1])
            self._standardise(start, part[:, :-1])
            part *= np.sqrt(self.weights[start : start + size, None] / np.float64(self.total))
            R = np.linalg.qr(np.vstack([R, part]), mode="r")
        return R

    def extremes(self) -> tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
        """Each column's least and greatest value, in the rows that have weight."""
        size = self._block_rows

        def bounds(share: range) -> tuple[np.ndarray, np.ndarray]:
            low, high = np.full((2, self.width - 1), [[np.inf], [-np.inf]])
            for start in (i * size for i in share):
                X, present = self._read(start, size), self.weights[start : start + size] > 0
                if present.any():
                    X = X if present.all() else X[present]
                    low, high = np.minimum(low, X.min(axis=0)), np.maximum(high, X.max(axis=0))
            return low, high

        lows, highs = zip(*share_out(bounds, self._count), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    @property
    def _count(self) -> int:
        return max(1, -(-self.rows // self._block_rows))

    def _map(self, share: range, kernel: Callable[..., T], options: tuple, args: tuple) -> Iterator[T]:
        for i in share:
            yield jax.tree.map(np.asarray, _launch(kernel, options, self._block(i), *args))

    def _block(self, i: int) -> Block:
        if i in self._resident:
            return self._resident[i]
        size, columns = self._block_rows, self.columns
        X = self._read(i * size, size)
        if len(X) < size or X.dtype != self.dtype or self._far:
            X, raw = aligned_zeros((size, self.width - 1), self.dtype), X
            np.subtract(raw, columns.shift, out=X[: len(raw)])
            columns = columns._replace(shift=np.zeros_like(columns.shift))
        block = self._assemble(X, i * size, columns)
        if not self._on_cpu or i == self._count - 1:
            block = self._resident[i] = jax.device_put(block)
        return block

    def _read(self, start: int, size: int) -> np.ndarray:
        rows = slice(start, start + size)
        return self.X[rows] if self.picked is None else self.X[self.picked[rows]]

    def _standardise(self, start: int, out: np.ndarray) -> None:
        """Write the standardised rows from `start` on to `out`; those without weight become zero."""
        X = self._read(start, len(out))
        with np.errstate(all="ignore"):
            centred = np.subtract(X, self.columns.shift, out=out[: len(X)] if out.dtype == np.float64 else None)
            np.multiply(centred, self.columns.gain[:-1], out=out[: len(X)])
        out[: len(X)][self.weights[start : start + len(X)] == 0] = 0

    def _assemble(self, X: np.ndarray, start: int, columns: Columns) -> Block:
        rows = slice(start, start + len(X))
        present = len(self.y[rows])
        y, weights = np.zeros((2, len(X)))
        y[:present] = self.y[rows]
        np.divide(self.weights[rows], self.total, out=weights[:present], dtype=np.float64)
        offset = None
        if self.offset is not None:
            offset = np.zeros((self.outputs, len(X)))
            offset[:, :present] = self.offset[rows].T
        return Block(X, y, weights, offset, columns.shift, columns.gain)  # pyright: ignore[reportArgumentType]


def dense(
    X: Shaped[np.ndarray, "m p"],
    y: Shaped[np.ndarray, " m"],
    weights: Shaped[np.ndarray, " m"] | None,
    offset: Shaped[np.ndarray, "m outputs"] | None,
    outputs: int,
    intercept: bool,
) -> Dense:
    """The design of checked arrays, with its units chosen."""
    m = len(X)
    total = m if weights is None else float(weights.sum(dtype=np.float64))
    each = np.ones(m, np.bool) if weights is None else weights
    design = partial(Dense, X, y, each, total, offset, outputs=outputs)
    with np.errstate(all="ignore"):  # NaN in X surfaces in the cost, which saves a pass to look for it
        columns = measure(X, weights, intercept, lambda: design(Columns(*np.zeros((3, 0)))).extremes())
    return design(columns)


def aligned_zeros(shape: tuple[int, int], dtype: type) -> np.ndarray:
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    buffer = np.zeros(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % ALIGNMENT)


def _power_of_two(least: int) -> int:
    return 1 << max(0, least - 1).bit_length()
