"""SciPy's CSR matrices, read without copying or changing their arrays, in time that follows the nonzeros."""

from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from jaxreg.design.columns import MEDIAN_ROWS, SAMPLE_ROWS, WELL_SEEN, WILD, Columns, medians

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
    values = np.ascontiguousarray(np.broadcast_to(values, X.data.shape), float)
    transposed = _of("csc_array", X.shape[::-1], values, X.indices, X.indptr)
    return transposed @ (np.ones(X.shape[0]) if weights is None else weights)


def present(X: Csr, weights: Shaped[np.ndarray, " m"] | None) -> Csr:
    return X if weights is None or weights.all() else X[weights > 0]


def extremes(X: Csr) -> tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
    low = np.where(sums(X, 1.0) < X.shape[0], 0, np.inf)
    high = 0 - low
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def centred(X: Csr, shift: Float[np.ndarray, " p"]) -> Csr:
    moved, m = np.flatnonzero(shift), X.shape[0]
    if not len(moved):
        return X
    return X - _of("csr_array", X.shape, np.tile(shift[moved], m), np.tile(moved, m), len(moved) * np.arange(m + 1))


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
    distance, reach = np.abs(X.data), np.zeros(p)
    least, most = distance.min(initial=np.inf), distance.max(initial=0)
    if least == most:  # indicators
        seen = sums(X, distance) / most if most else reach
        return Columns.of(shift, most * (seen > 0), intercept, seen, seen, m, _rare(seen, m), 1 / m)
    while True:
        reach[:], seen = 0, sums(X, distance > 0) if least == 0 else sums(X, 1.0)
        np.maximum.at(reach, X.indices, distance)
        if most <= WILD * least:
            break
        large = distance > (reach / WILD)[X.indices]
        count = sums(X, large)
        if not (spoiled := (count < WELL_SEEN) & (seen >= count + WELL_SEEN)).any():
            break
        distance[large & spoiled[X.indices]] = least = 0
    unit = np.where(reach > 0, reach, 1)
    if not 1e-100 < most < 1e100 or np.any(unit < 1e-100):
        distance, unit = distance / unit[X.indices], 1.0
    first, second = sums(X, distance) / unit, sums(X, np.square(distance, out=distance)) / unit**2
    return Columns.of(shift, reach, intercept, first, second, m, _rare(seen, m), 1 / m)


def _rare(seen: Float[np.ndarray, " p"], rows: int) -> np.ndarray:
    return (seen > 0) & (seen * SAMPLE_ROWS < WELL_SEEN * rows) & (rows > SAMPLE_ROWS)
