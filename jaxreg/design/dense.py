"""A dense array in the host's memory, served to compiled kernels a slab at a time."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import pairwise, starmap
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxreg.buffers import ALIGNMENT, aligned
from jaxreg.design import sampling, slab, stream, tiles
from jaxreg.design.block import Block, Table
from jaxreg.design.folded import add
from jaxreg.design.rows import Rows
from jaxreg.design.slab import SLAB_BYTES, Cut, Slab
from jaxreg.design.workers import THREADS, share_out

Options = tuple[Hashable, ...]

BLOCK_BYTES = 2**18  # stays in a core's own cache, and XLA does not share it between threads
LEAST_BLOCK_ROWS = (32, 256)  # for products with one vector and with several
GRAM_BLOCK_ROWS = 512  # with fewer, adding up the blocks' Gram matrices takes longer than forming them
SWEEP_BLOCK_ROWS = 256
SWEEP_VECTORS = (10, 32)
SWEEP_WIDTH = 2048  # beyond this a block outgrows the cache
LEAST_SWEEP = (4, 2**22)  # vectors, and multiplications
THREAD_BYTES = 2**20  # less is not worth waking a thread for
FULL_SAMPLE = 4  # times the rows; a draw by importance of fewer still leaves many out
OUTPUT_BYTES = 64  # a kernel's temporaries take about this much for each row and output


@dataclass(eq=False)
class Store:
    slabs: dict[int, Slab] = field(default_factory=dict)
    open: bool = True  # whether slabs that had to be copied are kept


@dataclass(frozen=True, eq=False)
class Dense(Rows):
    """A kernel is a traceable `kernel(*options, block, *args)` with hashable options.

    Its first argument is a stack of vectors, and it asks once for their `block.times`.
    """

    outputs: int = 1
    roomy: np.ndarray | None = None  # if X is a copy of our own: X and a slab's worth of rows beyond it
    block_rows: int | None = None  # where a kernel suits another number than a gradient does
    fleeting: bool = False  # whether its width is unlikely to be seen again, and so not worth a compilation

    compact = True  # whether a dense copy of X is of a size with X
    numbered = True
    stored = None  # nonzeros, if X is sparse

    @property
    def rounds(self) -> bool:
        """Whether a float32 copy can pay. One of a large file would not fit in memory."""
        return not stream.is_large_file(self.X)

    @property
    def at_hand(self) -> Self:
        """The rows that are in memory."""
        return self

    def sum[T](self, kernel: Callable[..., T], options: Options, *args: Any, table: Table | None = None) -> T:
        """The kernel's results, added over the blocks. Each block gets its own columns of the `table`."""

        def own(share: range) -> T:
            return reduce(add, self._map(share, True, kernel, options, args, table))

        return reduce(add, share_out(own, len(self._spans)))

    def sweep(
        self, terms: Callable, options: Options, thetas: tiles.Thetas, table: Table | None = None
    ) -> tuple[Float[np.ndarray, " n"], tiles.Thetas]:
        """The weighted mean of a function of the rows, and its gradient, at each of n parameter vectors.

        `terms(*options, z, y)` gives the rows' slopes and values.
        """
        n = len(thetas)
        if (room := self._room(n)) is None:
            return tiles.sweep(self, terms, options, thetas, table)
        kind = terms, options, table and table.holds
        values, grads = self.for_sweeps.sum(_sweep, kind, np.resize(thetas, (room, *thetas.shape[1:])), table=table)
        return values[:n], grads[:n]

    def predictors(self, thetas: tiles.Thetas) -> Float[np.ndarray, "outputs n m"]:
        """Every row's predictor, with its offset, at each of n parameter vectors."""
        return tiles.predictors(self, thetas)

    def narrowed(self, chosen: Int[np.ndarray, " n"]) -> "Dense":
        """The same problem on a copy of some of the columns."""
        X = np.empty((self.rows, len(chosen)), self.X.dtype)
        self.chunks(lambda chunks: [np.copyto(X[rows], self.read(rows).take(chosen, axis=1)) for rows in chunks], 64)
        return replace(self, X=X, columns=self.columns.select(chosen), picked=None, roomy=None, fleeting=True)

    @property
    def full_sample(self) -> int:
        """The size from which a sample is simply every row."""
        return FULL_SAMPLE * self.rows

    def sampled(
        self, careful: bool, sizes: list[int], kernel: Callable, options: Options, *args: Any
    ) -> Callable[[int], Any]:
        """For an output, the moments (or if `careful` the triangle) of a sample whose weights stand in for a value.

        The kernel returns the value and the importance, each of shape (outputs, rows).
        """
        bare = replace(self, offset=None)
        if min(sizes) >= self.full_sample:
            samples = [replace(bare, weights=each, total=1.0) for each in self.values(kernel, options, *args)]
        else:
            drawn = sampling.draw(self._candidates(max(sizes), kernel, options, args), sizes)
            samples = [replace(bare.take(rows), weights=values, total=1.0) for rows, values in drawn]
        return lambda output: samples[output].triangle() if careful else samples[output].moments()

    def values(self, kernel: Callable[..., tuple], options: Options, *args: Any) -> Float[np.ndarray, "outputs rows"]:
        """The first of the kernel's results, for every row."""
        values = np.empty((self.outputs, self.rows))

        def fill(share: range) -> None:
            for part, *_, start in self._survey(share, kernel, options, args):
                values[:, start : start + part.shape[1]] = part

        share_out(fill, len(self._spans))
        return values

    @cached_property
    def for_grams(self) -> "Dense":
        """The same rows, in blocks that suit a kernel which forms a Gram matrix."""
        return self if self._cut.block_rows >= GRAM_BLOCK_ROWS else replace(self, block_rows=GRAM_BLOCK_ROWS)

    @cached_property
    def for_sweeps(self) -> "Dense":
        return replace(self, block_rows=SWEEP_BLOCK_ROWS)

    def copied(self, dtype: type) -> "Dense":
        """A standardised copy. In float32, a pass reads it in half the time."""
        self._store.slabs.clear()  # one copy of X at a time is all the memory that a fit may take
        self._store.open = False
        copy = replace(self, columns=self.columns.identity(), picked=None, dtype=dtype)
        roomy = aligned((self.rows + copy._cut.capacity + ALIGNMENT, self.width - 1), dtype)
        self.chunks(lambda chunks: [self.standardise(rows, roomy[rows]) for rows in chunks])
        return replace(copy, X=roomy[: self.rows], roomy=roomy)

    def whole(self) -> Block:
        """Every row in one standardised float64 block, for a solver that runs inside `jit`."""
        m, columns = self.rows, self.columns.identity()
        X, (y, weights), offset = aligned((m, self.width - 1), np.float64), np.zeros((2, m)), None
        self.standardise(slice(None), X)
        np.divide(self.weights, self.total, out=weights, dtype=np.float64)
        np.copyto(y, self.y, where=weights > 0)
        if self.offset is not None:
            offset = np.zeros((self.outputs, m))
            np.copyto(offset, self.offset.T, where=weights > 0)
        fields: Any = (X, y, weights, offset, columns.shift, columns.gain)
        return Block(*fields)

    def _room(self, vectors: int) -> int | None:
        """The number of vectors to compile a sweep for, if that pays: it is about twice as fast as BLAS and tiles."""
        if self.fleeting or vectors < LEAST_SWEEP[0] or vectors * self.rows * self.width < LEAST_SWEEP[1]:
            return None
        return None if self.width > SWEEP_WIDTH else next((each for each in SWEEP_VECTORS if vectors <= each), None)

    @cached_property
    def _store(self) -> Store:
        return Store()

    @cached_property
    def _row_bytes(self) -> int:
        return max(self.width * np.dtype(self.dtype).itemsize, OUTPUT_BYTES * self.outputs)

    @cached_property
    def _cut(self) -> Cut:
        capacity, rows = (power_of_two(size // self._row_bytes // 2 + 1) for size in (SLAB_BYTES, BLOCK_BYTES))
        rows = min(self.block_rows or max(rows, LEAST_BLOCK_ROWS[self.outputs > 1]), capacity)
        if (
            self.X.shape[0] <= rows and self.picked is None
        ):  # mapping a full slab's buffer would take longer than the pass
            capacity = rows
        return Cut(rows, capacity // rows, self.outputs, self.dtype, self.far)

    @cached_property
    def _spans(self) -> list[slice]:
        """The slabs' rows: whole blocks, and as many for each thread."""
        size = self._cut.block_rows
        blocks, threads = -(-self.rows // size), min(THREADS, 1 + self.rows * self._row_bytes // THREAD_BYTES)
        # The slabs at an array's ends may have to be copied to align them, so in a large one they are short.
        edge = 2 * (self.roomy is None and blocks > 2 * self._cut.blocks + 4 and self._cut.blocks > 2)
        inner = blocks - 2 * edge
        count = min(inner, threads * -(-inner // (threads * self._cut.blocks)))
        ends = sorted({0, blocks, *(edge + inner * i // count for i in range(count + 1))})
        return [slice(first * size, min(last * size, self.rows)) for first, last in pairwise(ends)]

    def _candidates(self, size: int, kernel: Callable, options: Options, args: tuple) -> list[sampling.Candidates]:
        def best(share: range) -> sampling.Candidates:
            return sampling.best(starmap(sampling.candidates, self._survey(share, kernel, options, args)), size)

        return share_out(best, len(self._spans))

    def _survey(self, share: range, kernel: Callable, options: Options, args: tuple) -> Iterator[tuple]:
        """Each slab's values, importances and first row."""
        for i, pair in zip(share, self._map(share, False, kernel, options, args), strict=True):
            start, stop = self._spans[i].start, self._spans[i].stop
            yield *(each.swapaxes(0, 1).reshape(self.outputs, -1)[:, : stop - start] for each in pair), start

    def _map(
        self, share: range, adding: bool, kernel: Callable, options: Options, args: tuple, table: Table | None = None
    ) -> Iterator[Any]:
        for i in share:
            rows = self._store.slabs.get(i) or self._slab(i)
            if table is not None:
                if i not in table.staged:
                    table.staged[i] = slab.blocked(table.values[:, self._spans[i]], len(args[0]), self._cut)
                rows = rows._replace(table=table.staged[i])
            yield jax.tree.map(np.asarray, slab.launch(kernel, options, self._cut, adding, rows, *args))

    def _slab(self, i: int) -> Slab:
        rows, cut = self._spans[i], self._cut
        X = slab.view(self.X if self.roomy is None else self.roomy, rows, cut) if self.picked is None else None
        y, weights, offset = (
            None if each is None else slab.view(each, rows, cut) or slab.copy(each[rows], cut)
            for each in (self.y, self.weights, self.offset)
        )
        windows: Any = (X or slab.copy(self.read(rows), cut), y, weights, offset)
        made = Slab._make((*windows, rows.stop - rows.start, float(self.total), *self.columns[:2], None))
        if self._store.open or X:
            self._store.slabs[i] = made
        return made


def _sweep(terms: Callable, options: Options, holds: str | None, block: Block, thetas: Any) -> tuple:
    return block.sweep(terms, options, holds, thetas)


def power_of_two(least: int) -> int:
    return 1 << max(0, least - 1).bit_length()
