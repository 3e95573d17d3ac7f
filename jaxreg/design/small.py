"""A table that fits a core's own cache, which takes less time to fit than a kernel of its width takes to compile."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxreg.buffers import aligned
from jaxreg.compiling import compiled
from jaxreg.design.columns import WILD
from jaxreg.design.dense import GRAM_BLOCK_ROWS, SWEEP_BLOCK_ROWS, Dense, Options
from jaxreg.design.folded import EPS, Moments, add
from jaxreg.design.hosted import Hosted, tile_for

CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Small(Hosted):
    """It keeps one standardised copy of X."""

    def with_ones(self, rows: slice) -> Float[np.ndarray, "n q"]:
        return self._matrix[rows]

    def moments(self, centre: float | None = None) -> Moments:
        weighted = self._matrix.T * (self.weights / np.float64(self.total))
        gram = weighted @ self._matrix
        right = weighted.sum(axis=1) if centre is None else weighted @ self.target(slice(None), centre)
        size = np.abs(gram.diagonal())
        return Moments(gram, right, EPS * size, size)

    @cached_property
    def wild(self) -> Int[np.ndarray, " n"]:
        return (abs(self._matrix).max(axis=0) > WILD).nonzero()[0]

    @cached_property
    def for_grams(self) -> Dense:
        return self._as(Dense, GRAM_BLOCK_ROWS)

    @cached_property
    def for_sweeps(self) -> Dense:
        return self._as(Dense, SWEEP_BLOCK_ROWS)

    def _times(self, i: int, vectors: Float[np.ndarray, "k q"]) -> Float[np.ndarray, "k rows"]:
        return vectors @ self._matrix.T

    def _pull_back(self, i: int, r: Float[np.ndarray, "k rows"]) -> Float[np.ndarray, "k q"]:
        return r @ self._matrix

    def _squares(self, i: int, h: Float[np.ndarray, "k rows"]) -> Float[np.ndarray, "k q"]:
        return h @ self._matrix**2

    def _reach(self) -> Float[np.ndarray, " m"]:
        return np.abs(self._matrix).max(axis=1)

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(0, self.rows)]

    @cached_property
    def _matrix(self) -> Float[np.ndarray, "m q"]:
        return super().with_ones(slice(0, self.rows))


def second_order(design: Dense, terms: Callable, options: Options) -> Callable[[np.ndarray], tuple]:
    """Gives the weighted mean of a function of the rows, with its gradient and Hessian, for flat parameters.

    `terms(*options, z, y)` stacks the rows' values, slopes and curvatures. All of X is copied once.
    """
    outputs, q, size, parts = design.outputs, design.width, tile_for(design.rows), []
    for rows in (slice(first, min(first + size, design.rows)) for first in range(0, design.rows, size)):
        tile = aligned((outputs + 2, size), np.float64)
        cells = tile[:, : rows.stop - rows.start]
        cells[-2], cells[-1] = design.y[rows], design.weights[rows]
        cells[-1] /= design.total
        offset = None if design.offset is None else design.offset[rows].T
        parts.append((np.ascontiguousarray(design.with_ones(rows).T), offset, tile, cells[:-2]))

    def of_part(x: np.ndarray, columns: np.ndarray, offset: Any, tile: np.ndarray, z: np.ndarray) -> tuple:
        np.matmul(x.reshape(outputs, q), columns, out=z)
        if offset is not None:
            z += offset
        found = np.asarray(_weighted(terms, options, tile))[:, : z.shape[1]]
        if outputs == 1:
            return float(found[0].sum()), columns.dot(found[1]), (columns * found[2]).dot(columns.T)
        blocks = (found[1 + outputs :, None] * columns).reshape(-1, z.shape[1]).dot(columns.T)
        hessian = blocks.reshape(outputs, outputs, q, q).swapaxes(1, 2).reshape(len(x), len(x))
        return float(found[0].sum()), found[1 : 1 + outputs].dot(columns.T).ravel(), hessian

    return lambda x: reduce(add, [of_part(x, *part) for part in parts])


@compiled(static=2)
def _weighted(terms: Callable, options: Options, tile: Float[Array, "fields rows"]) -> Array:
    return jnp.where(tile[-1:] > 0, tile[-1:] * terms(*options, tile[:-2], tile[-2]), 0)
