"""A checksum of rows that does not depend on their order, or on how they are cut into batches."""

import zlib
from typing import Any

import numpy as np

from jaxreg.checks import is_sparse
from jaxreg.design import csr
from jaxreg.design.stream import Batch


def marks(batch: Batch) -> np.ndarray:
    """The number of rows, a checksum of their targets, and one of everything. They add up, in any order of rows."""
    p = batch.X.shape[1]
    if is_sparse(batch.X):
        X = batch.X
        cells = csr.like(X, _mixed(_bits(X.data) + _mixed(X.indices.astype(np.uint64))) * (X.data != 0))
        rows = cells @ np.ones(p, np.uint64)
    else:  # the shift lets the high bits, where a whole number's lie, reach the others
        rows, odd = np.empty(batch.rows, np.uint64), _mixed(np.arange(1, p + 1, dtype=np.uint64)) | 1
        for part in (
            slice(first, first + 1 + 2**15 // (p + 1)) for first in range(0, batch.rows, 1 + 2**15 // (p + 1))
        ):
            bits = _bits(batch.X[part])
            rows[part] = np.einsum("mp,p->m", bits ^ (bits >> 32), odd)
    y = _mixed(_bits(batch.y))
    rows = _mixed(rows + y)
    for values in (each for each in (batch.weights, batch.offset) if each is not None):
        for column in values.reshape(batch.rows, -1).T:
            rows = _mixed(rows + _bits(column))
    return np.array([batch.rows, y.sum(), rows.sum()], np.uint64)


def _bits(values: Any) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return np.asarray(values, np.float64).view(np.uint64)
    labels, codes = np.unique(values, return_inverse=True)
    return np.array([zlib.crc32(repr(each).encode()) for each in labels.tolist()], np.uint64)[codes]


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> 29)
