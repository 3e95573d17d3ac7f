"""SciPy's CSR matrices, read without copying or changing their arrays, in time that follows the nonzeros."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxreg.design.columns import MEDIAN_ROWS, SAMPLE_ROWS, VAST, WELL_SEEN, WILD, Columns, medians
from jaxreg.design.workers import share_out

THREAD_ENTRIES = 2**18  # fewer are not worth waking a thread for

type Csr = Any


def _of(kind: str, shape: tuple[int, ...], data: np.ndarray, indices: np.ndarray, starts: np.ndarray) -> Csr:
    import scipy.sparse

    matrix = getattr(scipy.sparse, kind)(shape)  # given the arrays, it would copy any that are views of longer ones
    matrix.data, matrix.indices, matrix.indptr = data, indices, starts
    return matrix


def like(X: Csr, values: Float[np.ndarray, " stored"]) -> Csr:
    return _of("csr_array", X.shape, values, X.indices, X.indptr)


def band(X: Csr, rows: slice) -> tuple[Csr, Any]:
    """Some consecutive rows, and their transpose."""
    starts, shape = X.indptr[rows.start : rows.stop + 1], (rows.stop - rows.start, X.shape[1])
    arrays = X.data[starts[0] : starts[-1]], X.indices[starts[0] : starts[-1]], starts - starts[0]
    return _of("csr_array", shape, *arrays), _of("csc_array", shape[::-1], *arrays)


def sums(X: Csr, values: Any, weights: Float[np.ndarray, "m ..."] | None = None) -> Float[np.ndarray, "p ..."]:
    """The weighted sum in each column of a value that each stored entry has."""
    values = np.asarray(values, float)
    transposed = _of("csc_array", X.shape[::-1], values, X.indices, X.indptr)
    return transposed @ (np.ones(X.shape[0]) if weights is None else weights)


def counts(X: Csr) -> Float[np.ndarray, " p"]:
    """Each column's stored entries."""
    found = np.zeros(X.shape[1])
    for first in range(0, X.nnz, size := max(2**20, X.shape[1])):
        found += np.bincount(X.indices[first : first + size], minlength=len(found))
    return found


def present(X: Csr, weights: Shaped[np.ndarray, " m"] | None) -> Csr:
    return X if weights is None or weights.all() else X[weights > 0]


def extremes(X: Csr) -> tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
    low = np.where(counts(X) < X.shape[0], 0, np.inf)
    high = 0 - low
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def centred(X: Csr, shift: Float[np.ndarray, " p"]) -> Csr:
    moved, m = np.flatnonzero(shift), X.shape[0]
    if not len(moved):
        return X
    return X - _of("csr_array", X.shape, np.tile(shift[moved], m), np.tile(moved, m), len(moved) * np.arange(m + 1))


def merged(X: Csr, unit: Float[np.ndarray, " p"]) -> tuple[Csr, Int[np.ndarray, " p"], Float[np.ndarray, " p"]]:
    """X times `unit`, with each group of proportional columns as one; and each column's group and share in it.

    The squares of a group's shares add up to 1. Columns are told apart by their products with random vectors.
    """
    noise = np.random.default_rng(0).uniform(1, 2, (X.shape[0], 3))
    size, *others = np.ascontiguousarray(sums(X, X.data, noise).T)
    first, second = others / np.where(size * unit == 0, np.inf, size)
    size *= unit
    order = np.argsort(first)
    new = np.append(True, (np.diff(first[order]) != 0) | (np.diff(second[order]) != 0))
    leaders = order[new]
    groups, leader = np.empty(len(unit), X.indices.dtype), np.zeros(len(unit))
    groups[order] = np.cumsum(new) - 1
    size = size / np.where(size[leaders] == 0, 1, size[leaders])[groups]
    lengths = np.sqrt(np.bincount(groups, size**2))
    leader[leaders] = lengths * unit[leaders]
    kept = np.flatnonzero((leader != 0).take(X.indices))
    columns, starts = X.indices[kept], np.searchsorted(kept, X.indptr).astype(X.indptr.dtype)
    fewer = _of(
        "csr_array", (X.shape[0], len(lengths)), X.data[kept] * leader.take(columns), groups.take(columns), starts
    )
    return fewer, groups, size / np.where(lengths > 0, lengths, 1)[groups]


def centres(X: Csr) -> Float[np.ndarray, " p"]:
    """The medians of a few rows, which are zero unless a column is mostly nonzero."""
    few, shift = X[:: -(-X.shape[0] // MEDIAN_ROWS)], np.zeros(X.shape[1])
    seen, counts = np.unique(few.indices, return_counts=True)
    full = seen[2 * counts >= few.shape[0]]
    shift[full] = medians(few[:, full].toarray())
    return shift


def measure(X: Csr, intercept: bool, shift: Float[np.ndarray, " p"]) -> Columns:
    """`columns.measure` from all the rows, since most columns are too rare for a sample."""
    X, (m, p) = centred(X, shift), X.shape
    distance = np.abs(X.data) if X.data.min(initial=0) < 0 else X.data
    least, most = distance.min(initial=np.inf), distance.max(initial=0)
    if least == most:  # indicators
        seen = sums(X, distance) / most if most else np.zeros(p)
        return Columns.of(shift, most * (seen > 0), intercept, seen, seen, m, _rare(seen, m), 1 / m)
    while True:
        reach, seen = _side_by_side(
            partial(_greatest, X, distance), partial(sums, X, distance > 0) if least == 0 else partial(counts, X), X
        )
        if most <= WILD * least:
            break
        large = distance > (reach / WILD)[X.indices]
        count = sums(X, large)
        if not (spoiled := (count < WELL_SEEN) & (seen >= count + WELL_SEEN)).any():
            break
        distance, least = np.where(large & spoiled[X.indices], 0, distance), 0
    unit = np.where(reach > 0, reach, 1)
    if not 1 / VAST < most < VAST or np.any(unit < 1 / VAST):
        distance, unit = distance / unit[X.indices], 1.0
    first, second = _side_by_side(partial(sums, X, distance), lambda: sums(X, distance**2), X)
    return Columns.of(shift, reach, intercept, first / unit, second / unit**2, m, _rare(seen, m), 1 / m)


def _side_by_side(one: Callable[[], np.ndarray], other: Callable[[], np.ndarray], X: Csr) -> list[np.ndarray]:
    jobs = one, other
    if X.nnz < THREAD_ENTRIES:
        return [job() for job in jobs]
    return [each for share in share_out(lambda share: [jobs[i]() for i in share], 2) for each in share]


def _greatest(X: Csr, values: Float[np.ndarray, " stored"]) -> Float[np.ndarray, " p"]:
    found = np.zeros(X.shape[1])
    np.maximum.at(found, X.indices, values)
    return found


def _rare(seen: Float[np.ndarray, " p"], rows: int) -> np.ndarray:
    return (seen > 0) & (seen * SAMPLE_ROWS < WELL_SEEN * rows) & (rows > SAMPLE_ROWS)
