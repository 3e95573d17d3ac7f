"""Rows that do not stay in memory: in parts of a good size, with a sample of them."""

import mmap
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxreg.buffers import ALIGNMENT, aligned
from jaxreg.checks import is_sparse
from jaxreg.design.slab import SLAB_BYTES
from jaxreg.design.workers import THREADS

LARGE_FILE = 2**28  # bytes; a smaller one may as well be in memory
PART_BYTES = (2**22, 2**25)  # a smaller part spends too long on its start, and a few of the larger are held at once
FILE_PART_BYTES = 2**26  # these are the page cache's own
SAMPLE_BYTES = 2**28
ROW_BYTES = 32  # that a row takes beside X


class Batch(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | None
    roomy: np.ndarray | None = None  # as in `Dense`

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def nbytes(self) -> int:
        return self.X.size * (12 if is_sparse(self.X) else 8) + ROW_BYTES * self.rows

    def take(self, rows: Any) -> "Batch":
        return Batch._make((*(None if each is None else each[rows] for each in self[:4]), None))

    def pieces(self, most: int) -> Iterator["Batch"]:
        size = max(1, self.rows * most // max(1, self.nbytes))
        return (self.take(slice(first, first + size)) for first in range(0, self.rows, size))


def joined(batches: list[Batch]) -> Batch:
    """A copy of them all, where XLA can read it in place."""
    X, *rest = list(zip(*batches, strict=True))[:4]
    y, weights, offset = (None if each[0] is None else np.concatenate(each) for each in rest)
    assert y is not None
    if is_sparse(X[0]):
        from scipy.sparse import vstack

        return Batch(vstack(X, "csr"), y, weights, offset)
    p = X[0].shape[1]
    roomy = aligned((len(y) + SLAB_BYTES // (8 * max(p, 1)) + ALIGNMENT, p), np.float64)
    return Batch(np.concatenate(X, out=roomy[: len(y)]), y, weights, offset, roomy)


def regrouped(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Each row is copied before the next batch is asked for, since a source may use its buffer again."""
    held, size = [], 0
    for piece in (piece for batch in batches for piece in batch.pieces(PART_BYTES[1])):
        size += piece.nbytes
        if size >= PART_BYTES[0]:
            yield joined([*held, piece])
            held, size = [], 0
        else:
            held.append(Batch._make(None if each is None else each.copy() for each in piece))
    if held:
        yield joined(held)


def _file_of(X: Any) -> np.memmap | None:
    while isinstance(X, np.ndarray) and not isinstance(X.base, mmap.mmap):
        X = X.base
    return X if isinstance(X, np.memmap) else None


def is_large_file(X: Any) -> bool:
    return _file_of(X) is not None and X.nbytes > LARGE_FILE


def in_place(whole: Batch) -> Iterator[Batch]:
    """Views of the rows. Those of a file are asked for ahead of time, and handed back to the page cache after."""
    parts, lag = list(whole.pieces(FILE_PART_BYTES)), THREADS + 2
    for i in range(len(parts) + lag):
        for place, advice in ((i + 1, "MADV_WILLNEED"), (i - lag, "MADV_DONTNEED")):
            if 0 <= place < len(parts):
                _advise(parts[place].X, advice)
        yield from parts[i : i + 1]


def _advise(X: Any, advice: str) -> None:
    file: Any = _file_of(X)
    # A private map would lose its changes with its pages.
    if file is not None and file.mode != "c" and X.flags.c_contiguous and X.size and hasattr(mmap, advice):
        first = X.ctypes.data - np.frombuffer(file.base, np.uint8).ctypes.data
        file.base.madvise(getattr(mmap, advice), first - first % mmap.PAGESIZE, X.nbytes + first % mmap.PAGESIZE)


class Reservoir:
    """Each row is in it with the same chance, which halves whenever it is full."""

    def __init__(self, expected_bytes: int = 0) -> None:
        self.chance, self.bytes = min(1, 0.95 * SAMPLE_BYTES / max(expected_bytes, 1)), 0
        self.batches, self.rng = [], np.random.default_rng(0)

    def offer(self, batch: Batch) -> None:
        self._keep(batch, self.chance)
        while self.bytes > SAMPLE_BYTES:
            self.thin(self.chance / 2)

    def thin(self, chance: float) -> None:
        old, share, self.batches, self.bytes, self.chance = self.batches[::-1], chance / self.chance, [], 0, chance
        while old:
            self._keep(old.pop(), share)

    def _keep(self, batch: Batch, chance: float) -> None:
        rows = np.flatnonzero(self.rng.random(batch.rows) < chance)
        if len(rows) or not self.batches:
            self.batches.append(batch.take(rows if len(rows) else [0]))
            self.bytes += self.batches[-1].nbytes
