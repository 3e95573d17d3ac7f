"""Rows in parts: on several devices, in several processes, or read afresh for each pass.

Each part is a design of its own, so this only merges their results.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxreg.design import network
from jaxreg.design.columns import Columns
from jaxreg.design.dense import FULL_SAMPLE, Dense, Options
from jaxreg.design.folded import Folded, Moments, add, stack
from jaxreg.design.workers import overlapped

LEAST_DRAW = 64  # rows from a part, which may hold all of a rare column


@dataclass(frozen=True)
class Again[T]:
    """What a function yields, each time that this is iterated."""

    start: Callable[[], Iterator[T]]

    def __iter__(self) -> Iterator[T]:
        return self.start()


def fold[P, T](parts: Iterable[P], work: Callable[[P], T], merge: Callable[[T, T], T], distributed: bool) -> T:
    """The results come together in a fixed order, so every process has the same bits."""

    def on_host(part: P) -> T:
        return jax.device_get(work(part))

    def local() -> T:
        alone = isinstance(parts, tuple) and len(parts) == 1  # and so has all the threads to itself
        return reduce(merge, (map if alone else overlapped)(on_host, parts))

    return reduce(merge, network.gather(getattr(work, "__qualname__", ""), local)) if distributed else local()


@dataclass(frozen=True, eq=False)
class Split(Folded):
    """The figures are those of all the rows, in every process."""

    parts: tuple[Dense, ...] | Again[Dense]  # this process's
    distributed: bool
    columns: Columns
    outputs: int
    rows: int
    present: int  # the rows that have weight
    total: float
    weighted: bool
    mean_y: float
    mean_offset: Float[np.ndarray, " outputs"] | None
    bounds: tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]
    y_mark: int
    mark: int  # a checksum of all the data
    stored: int | None  # nonzeros, if X is sparse
    numbered: bool  # whether each part's `start` is its place in the caller's arrays
    sample: "Split | None" = None  # some rows at random, if the rest are not in memory
    dtype: type = np.float64

    compact = False

    def fold[T](self, work: Callable[[Dense], T], merge: Callable[[T, T], T]) -> T:
        return fold(self.parts, work, merge, self.distributed)

    @property
    def width(self) -> int:
        return len(self.columns.gain)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.width - 1

    @property
    def at_hand(self) -> "Split":
        return self.sample or self

    @property
    def alike(self) -> bool:
        return self.mean_offset is None and not self.weighted

    @property
    def rounds(self) -> bool:
        return self.sample is None and self.stored is None

    @property
    def full_sample(self) -> int:
        return FULL_SAMPLE * self.rows

    @cached_property
    def wild(self) -> Int[np.ndarray, " n"]:
        return self.columns.wild(*self.bounds)

    @cached_property
    def for_grams(self) -> "Split":
        return self._mapped(lambda part: part.for_grams)

    def extremes(self) -> tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
        return self.bounds

    def checksum(self) -> int:
        """Rows that are read afresh are checked on every pass."""
        return self.mark if self.sample else int(self.add_up(lambda part: np.int64(part.checksum())))

    def sum[T](self, kernel: Callable[..., T], options: Options, *args: Any) -> T:
        return self.add_up(lambda part: part.sum(kernel, options, *args))

    def sweep(self, terms: Callable, options: Options, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.add_up(lambda part: part.sweep(terms, options, thetas))

    def moments(self, centre: float | None = None) -> Moments:
        return self.add_up(lambda part: part.moments(centre))

    def triangle(self) -> Float[np.ndarray, "n q"]:
        return self.fold(lambda part: part.triangle(), stack)

    def sampled(
        self, careful: bool, sizes: list[int], kernel: Callable, options: Options, *args: Any
    ) -> Callable[[int], Any]:
        """Each part draws its share, and passes on only the summary."""

        def summaries(part: Dense) -> list:
            shares = [max(LEAST_DRAW, -(-size * part.rows // self.rows)) for size in sizes]
            return list(map(part.sampled(careful, shares, kernel, options, *args), range(self.outputs)))

        return self.fold(summaries, lambda *pair: list(map(stack if careful else add, *pair))).__getitem__

    def thinned(self, every: int) -> "Split":
        whole = self.at_hand
        every = every * whole.rows // self.rows
        return whole if every <= 1 else whole.of(tuple(part.thinned(min(every, part.rows)) for part in whole.parts))

    def of(self, parts: tuple[Dense, ...]) -> "Split":
        """The same problem on some of its rows. The means and extremes stay those of the whole."""
        some = replace(self, parts=parts, sample=None)
        rows, present, total = some.add_up(lambda part: (part.rows, part.present, part.weights.sum(dtype=float)))
        parts = tuple(replace(part, total=float(total)) for part in parts)
        return replace(some, parts=parts, rows=int(rows), present=int(present), total=float(total))

    def copied(self, dtype: type) -> "Split":
        return replace(self._mapped(lambda part: part.copied(dtype)), dtype=dtype)

    def narrowed(self, chosen: Int[np.ndarray, " n"]) -> "Split":
        bounds = tuple(each[chosen] for each in self.bounds)
        return self._mapped(lambda part: part.narrowed(chosen), columns=self.columns.select(chosen), bounds=bounds)

    def afresh(self) -> "Split":
        return self._mapped(lambda part: part.afresh())

    def with_columns(self, columns: Columns) -> "Split":
        return self._mapped(lambda part: part.with_columns(columns), columns=columns)

    def _mapped(self, change: Callable[[Dense], Dense], **fields: Any) -> "Split":
        old = self.parts
        parts = tuple(map(change, old)) if isinstance(old, tuple) else Again(lambda: map(change, old))
        return replace(self, parts=parts, sample=self.sample and self.sample._mapped(change, **fields), **fields)


type Design = Dense | Split
