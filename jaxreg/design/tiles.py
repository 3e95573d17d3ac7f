"""Passes for many parameter vectors at once, on the host.

With many vectors the products are matrix products, which BLAS does for any shape with no compilation. Only the
function of a row is compiled, and only once.
"""

import operator
from collections.abc import Callable, Hashable, Iterator
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxreg.buffers import aligned
from jaxreg.compiling import compiled
from jaxreg.design.block import Table
from jaxreg.design.rows import Rows

TILE = 2**15  # predictors in a call; with its results, a tile fits a core's own cache
PIECE = 2**10  # of them at a time, which XLA does not share between threads
CHUNK_CELLS = 2**20  # of X, which the second product should find in the shared cache
LEAST_ROWS = 256  # with fewer, adding up the chunks' products takes longer than forming them
FEW_COLUMNS = 1 / 16  # the share of columns in use below which picking them out is quicker than multiplying all
GRAM_ROWS = 512

Thetas = Float[np.ndarray, "n outputs q"]


def apply(
    function: Callable,
    options: tuple[Hashable, ...],
    z: Float[np.ndarray, "outputs n m"],
    y: Any,
    weights: Any,
    *args: Any,
) -> list[np.ndarray]:
    """The weights times each result of `function(*options, z, y, *args)`, and zero where there is no weight."""
    outputs, n, m = z.shape
    if m > (rows := max(1, TILE // n)):
        y, weights = np.atleast_2d(y, weights)
        spans = (slice(first, first + rows) for first in range(0, m, rows))
        parts = [apply(function, options, z[..., each], y[:, each], weights[:, each], *args) for each in spans]
        return [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]
    tile, pieces = aligned((outputs + 2, TILE * -(-n // TILE)), np.float64, np.empty), -(-n * m // PIECE)
    cells, tile[:, n * m : pieces * PIECE] = tile[:, : n * m].reshape(outputs + 2, n, m), 0
    cells[:-2], cells[-2], cells[-1] = z, y, weights
    results = map(np.asarray, _weighted(function, options, tile, pieces, *args))
    return [each[..., : n * m].reshape(*each.shape[:-1], n, m) for each in results]


@compiled(static=2)
def _weighted(
    function: Callable, options: tuple, tile: Float[Array, "fields size"], pieces: Array, *args: Any
) -> list[Array]:
    @jax.jit  # so that it is traced once
    def one(index: Array) -> list[Array]:
        piece = jax.lax.dynamic_slice_in_dim(tile, index * PIECE, PIECE, axis=1)
        results = jax.tree.leaves(function(*options, piece[:-2], piece[-2], *args))
        weights = [jnp.broadcast_to(piece[-1], each.shape) for each in results]
        return [jnp.where(w > 0, w * each, 0) for w, each in zip(weights, results, strict=True)]

    def fill(index: Array, found: list[Array]) -> list[Array]:
        return jax.tree.map(
            lambda a, b: jax.lax.dynamic_update_slice_in_dim(a, b, index * PIECE, -1), found, one(index)
        )

    blank = [jnp.zeros((*each.shape[:-1], tile.shape[1])) for each in one.eval_shape(pieces)]
    return jax.lax.fori_loop(0 * pieces, pieces, fill, blank)


class _Product:
    """The change of units is made to the vectors, not to X, unless that would lose digits."""

    def __init__(self, design: Rows, thetas: Thetas) -> None:
        self.design, self.shape = design, thetas.shape
        self.columns = design.columns.identity() if design.far else design.columns
        coef, self.intercept = self.columns.restore(thetas.swapaxes(0, 1).reshape(-1, design.width))
        used = np.flatnonzero(coef.any(axis=0))
        self.used = used if len(used) < FEW_COLUMNS * design.width else slice(None)
        self.coef = np.ascontiguousarray(coef[:, self.used])

    def __call__(self, rows: slice) -> tuple[Float[np.ndarray, "m p"], Float[np.ndarray, "outputs n m"]]:
        design, count = self.design, rows.stop - rows.start
        X = design.standardise(rows, np.empty((count, design.width - 1))) if design.far else design.read(rows)
        X = X.astype(np.float64, copy=False)
        z = self.coef @ X[:, self.used].T
        z += self.intercept[:, None]
        z = z.reshape(self.shape[1], self.shape[0], count)
        return X, z if design.offset is None else z + design.offset[rows].T[:, None]


def _chunks[T](design: Rows, vectors: int, work: Callable[[Iterator[slice]], T]) -> list[T]:
    rows = max(1, min(TILE // vectors, max(LEAST_ROWS, CHUNK_CELLS // design.width)))
    return design.chunks(work, least=rows, most=rows)


def predictors(design: Rows, thetas: Thetas) -> Float[np.ndarray, "outputs n m"]:
    product, z = _Product(design, thetas), np.empty((thetas.shape[1], len(thetas), design.rows))
    _chunks(design, len(thetas), lambda chunks: [np.copyto(z[..., rows], product(rows)[1]) for rows in chunks])
    return z


def targets_and_shares(design: Rows, table: Table | None) -> tuple[np.ndarray, np.ndarray]:
    """Each has a row for each vector, or one for them all."""
    if table and table.holds == "weights":
        return design.y[None], table.values
    return table.values if table else design.y[None], design.weights[None] / np.float64(design.total)


def sweep(
    design: Rows, terms: Callable, options: tuple[Hashable, ...], thetas: Thetas, table: Table | None
) -> tuple[Float[np.ndarray, " n"], Thetas]:
    """The weighted sums of the rows' values, and of their slopes times the rows. `terms` gives slopes and values."""
    n, outputs, q = thetas.shape
    product, (y, weights) = _Product(design, thetas), targets_and_shares(design, table)

    def sums(chunks: Iterator[slice]) -> np.ndarray:
        found = np.zeros((outputs * n, q + 1))
        for rows in chunks:
            X, z = product(rows)
            slopes, values = apply(terms, options, z, y[:, rows], weights[:, rows])
            slopes = slopes.reshape(outputs * n, -1)
            found[:, :-2] += slopes @ X
            found[:, -2] += slopes.sum(axis=1)
            found[:n, -1] += values.sum(axis=1)
        return found

    found = reduce(operator.iadd, _chunks(design, n, sums))
    return found[:n, -1], product.columns.change_sums(found[:, :-1]).reshape(outputs, n, q).swapaxes(0, 1)


def gram_of_entries(
    design: Rows, weights: Callable[[slice, int], np.ndarray], outputs: Int[np.ndarray, " n"], columns: np.ndarray
) -> Float[np.ndarray, "n n"]:
    """Entry i is a column for an output, sorted by output. `weights(rows, k)` pairs output k with every output."""

    def sums(chunks: Iterator[slice]) -> np.ndarray:
        found = np.zeros((len(outputs), len(outputs)))
        for rows in chunks:
            A = np.ascontiguousarray(design.with_ones(rows).T)[columns]
            for k, first, count in zip(*np.unique(outputs, return_index=True, return_counts=True), strict=True):
                later = A[first:] * weights(rows, k)[outputs[first:]]
                found[first : first + count, first:] += A[first : first + count] @ later.T
        return found

    found = reduce(operator.iadd, design.chunks(sums, least=GRAM_ROWS, most=GRAM_ROWS))
    return np.triu(found) + np.triu(found, 1).T
