"""A dense array, served to compiled kernels as blocks of a fixed shape."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Float, Shaped

from jaxreg.design import sampling
from jaxreg.design.block import Block
from jaxreg.design.columns import Columns, measure
from jaxreg.design.rows import Rows
from jaxreg.design.workers import default_device, share_out

T = TypeVar("T")
Options = tuple[Hashable, ...]

CPU_BLOCK_BYTES = 2**22  # stays in cache, and still outlasts the call that launches it
DEVICE_BLOCK_BYTES = 2**28  # an accelerator wants few launches
OUTPUT_BYTES = 64  # a kernel's temporaries take about this much for each row and output
LEAST_CELLS = 2**10  # blocks below this cost the same, so they share one shape and one compilation
ALIGNMENT = 64  # XLA on CPU uses a NumPy buffer without a copy if it starts at a multiple of this


@partial(jax.jit, static_argnums=(0, 1))
def _launch(kernel: Callable[..., T], options: Options, block: Block, *args: Any) -> T:
    return kernel(*options, block, *args)


@dataclass(frozen=True, eq=False)
class Dense(Rows):
    """Rows in blocks whose shape hardly depends on how many rows there are, so that compilations are shared.

    A kernel is a traceable `kernel(*options, block, *args)` with hashable options.
    """

    outputs: int = 1
    aligned: bool = False  # whether X is a standardised copy of our own, which XLA can use as it lies
    _resident: dict[int, Block] = field(default_factory=dict, init=False)
    _staging: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def sum(self, kernel: Callable[..., T], options: Options, *args: Any) -> T:
        """The kernel's results, added over the blocks."""

        def add(results: Iterator[T] | list[T]) -> T:
            return reduce(partial(jax.tree.map, np.add), results)

        return add(share_out(lambda share: add(self._map(share, kernel, options, args)), self._count))

    def samples(self, sizes: list[int], kernel: Callable[..., Any], options: Options, *args: Any) -> list[Rows]:
        """For each output, a sample of rows whose weights stand in for a value that every row has.

        The kernel returns the value and the importance, each of shape (outputs, rows).
        """

        def survey(share: range) -> sampling.Candidates:
            results = zip(share, self._map(share, kernel, options, args), strict=True)
            return sampling.best((sampling.candidates(*pair, i * self._size) for i, pair in results), max(sizes))

        bare = replace(self, offset=None)
        if min(sizes) >= 4 * self.rows:
            shares = share_out(lambda share: [pair[0] for pair in self._map(share, kernel, options, args)], self._count)
            ordered = [shares[i % len(shares)][i // len(shares)] for i in range(self._count)]
            return [replace(bare, weights=values[: self.rows], total=1.0) for values in np.hstack(ordered)]
        drawn = sampling.draw(share_out(survey, self._count), sizes)
        return [replace(bare.take(rows), weights=values, total=1.0) for rows, values in drawn]

    def copied(self, dtype: type) -> "Dense":
        """A standardised copy. In float32, a pass reads it in half the time."""
        X = _aligned((self.rows, self.width - 1), dtype)
        self.chunks(lambda chunks: [self.standardise(rows, X[rows]) for rows in chunks])
        return replace(self, X=X, columns=self.columns.identity(), picked=None, dtype=dtype, aligned=True)

    def whole(self, pad: bool = True) -> Block:
        """Every row in one standardised float64 block, for a solver that runs inside `jit`."""
        X = _aligned((self._padded_rows if pad else self.rows, self.width - 1), np.float64)
        self.standardise(slice(None), X[: self.rows])
        return self._assemble(X, slice(None), self.columns.identity())

    @cached_property
    def _on_cpu(self) -> bool:
        return default_device().platform == "cpu"

    @cached_property
    def _size(self) -> int:
        """Rows in a block."""
        row = max(self.width * np.dtype(self.dtype).itemsize, OUTPUT_BYTES * self.outputs)
        most = (CPU_BLOCK_BYTES if self._on_cpu else DEVICE_BLOCK_BYTES) // row
        return min(_power_of_two(most // 2 + 1), self._padded_rows)

    @property
    def _padded_rows(self) -> int:
        return _power_of_two(max(self.rows, LEAST_CELLS // self.width))

    @property
    def _count(self) -> int:
        return -(-self.rows // self._size)

    def _map(self, share: range, kernel: Callable[..., T], options: Options, args: tuple) -> Iterator[T]:
        for i in share:
            block = self._resident.get(i) or self._block(i, thread=share.start)
            # Taking the result waits for the kernel, so the staging buffer is free for the next block.
            yield jax.tree.map(np.asarray, _launch(kernel, options, block, *args))

    def _block(self, i: int, thread: int) -> Block:
        rows, columns = slice(i * self._size, min((i + 1) * self._size, self.rows)), self.columns
        present, shape = rows.stop - rows.start, (self._size, self.width - 1)
        stays = self.aligned or not self._on_cpu or present < self._size or self._count == 1
        if self.aligned and present == self._size:
            X = self.X[rows]
        else:
            if not stays and thread not in self._staging:
                self._staging[thread] = _aligned(shape, self.dtype)
            X = _aligned(shape, self.dtype) if stays else self._staging[thread]
            if self.far:
                self.standardise(rows, X[:present])
                columns = columns.identity()
            else:
                X[:present] = self.read(rows)
        block = self._assemble(X, rows, columns)
        if stays:
            block = self._resident[i] = jax.device_put(block)
        return block

    def _assemble(self, X: Float[np.ndarray, "n p"], rows: slice, columns: Columns) -> Block:
        present = len(self.y[rows])
        y, weights = _aligned((2, len(X)), np.float64)
        y[:present] = self.y[rows]
        np.divide(self.weights[rows], self.total, out=weights[:present], dtype=np.float64)
        offset = None
        if self.offset is not None:
            offset = np.zeros((self.outputs, len(X)))
            offset[:, :present] = np.where(self.weights[rows] > 0, self.offset[rows].T, 0)
        if not weights[:present].all():  # zero times an infinite loss would be NaN
            y[weights == 0] = 0
        fields: Any = (X, y, weights, offset, columns.shift, columns.gain)
        return Block(*fields)


def dense(
    X: Shaped[np.ndarray, "m p"],
    y: Shaped[np.ndarray, " m"],
    weights: Shaped[np.ndarray, " m"] | None,
    offset: Shaped[np.ndarray, "m outputs"] | None,
    outputs: int,
    intercept: bool,
) -> Dense:
    """The design of checked arrays, with its units chosen."""
    total = len(X) if weights is None else float(weights.sum(dtype=np.float64))
    each = np.ones(len(X), np.bool) if weights is None else weights
    design = partial(Dense, X, y, each, total, offset, outputs=outputs)
    return design(measure(X, weights, intercept, lambda: design(Columns(*np.zeros((5, 0)))).extremes()))


def _aligned(shape: tuple[int, int], dtype: type) -> np.ndarray:
    """Zeros."""
    buffer = np.zeros(shape[0] * shape[1] * np.dtype(dtype).itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.__array_interface__["data"][0] % ALIGNMENT)


def _power_of_two(least: int) -> int:
    return 1 << max(0, least - 1).bit_length()
