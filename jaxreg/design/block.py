"""A fixed number of rows, and their products. Everything here can be traced."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import dynamic_slice_in_dim
from jaxtyping import Array, Float, Int, Shaped

from jaxreg.products import contract


@dataclass(frozen=True, eq=False)
class Table:
    """Each of n parameter vectors' own targets, or own shares of weight, which add up to 1."""

    holds: Literal["y", "weights"]
    values: Shaped[np.ndarray, "n m"]
    staged: dict[int, Any] = field(default_factory=dict, init=False)  # as one design's kernels read it


class Block(NamedTuple):
    """Rows of the standardised matrix `[(X - shift) * gain[:-1], gain[-1]]`, which has q = p + 1 columns.

    The last column carries the intercept. Products run in X's dtype and are returned in the weights'.
    Padding rows have a weight of zero.
    """

    X: Float[Array, "rows p"]
    y: Shaped[Array, " rows"]
    weights: Float[Array, " rows"]
    offset: Float[Array, "outputs rows"] | None
    shift: Float[Array, " p"]
    gain: Float[Array, " q"]
    table: Float[Array, "n rows"] | None = None  # for `sweep`

    @classmethod
    def of(
        cls, X: Array, y: Array, weights: Array, offset: Array | None, shift: Array, gain: Array, dtype: type, far: bool
    ) -> "Block":
        """From rows of any types, as the user laid them out. If `far`, X itself is standardised."""
        present = weights > 0
        if far:
            X = (X - shift[None]) * jnp.where(present[:, None], gain[None, :-1], 0)
            shift, gain = jnp.zeros_like(shift), jnp.ones_like(gain).at[-1].set(gain[-1])
        if offset is not None:
            offset = jnp.where(present[None], offset.T.astype(float), 0)
        return cls(X.astype(dtype), jnp.where(present, y.astype(float), 0), weights, offset, shift, gain)

    def times(self, theta: Float[Array, "k q"]) -> Float[Array, "k rows"]:
        """The matrix times each of k vectors, and zero in rows that have no weight."""
        theta = theta * self.gain[None]
        coef = theta[:, :-1]
        intercept = theta[:, -1] - jnp.sum(coef * self.shift[None], axis=1)
        z = self.product(coef, axis=1) + intercept[:, None]
        return jnp.where(self.weights[None] > 0, z, 0)

    def product(self, vectors: Float[Array, "k n"], axis: int) -> Array:
        """Each vector times X, summed along one of X's axes."""
        X = self.X
        vectors, subscripts = vectors.astype(X.dtype), ("...m,mp->...p", "...p,mp->...m")[axis]
        if len(vectors) > 1:
            return contract(subscripts, vectors, X)

        def on_cpu() -> Array:  # XLA's own product with one vector takes up to three times as long as these
            if axis == 1:
                return jnp.sum(X * vectors, axis)  # fast only with the options of `compiled`
            return contract(subscripts, jnp.tile(vectors, (2, 1)), X)[0]

        return jax.lax.platform_dependent(cpu=on_cpu, default=lambda: contract(subscripts, vectors[0], X))[None]

    def weigh(self, values: Float[Array, "... rows"]) -> Float[Array, "... rows"]:
        """The values times the rows' weights, and zero in rows without any, where a loss may be infinite."""
        weights = jnp.broadcast_to(self.weights, values.shape)
        return jnp.where(weights > 0, weights * values, 0)

    def with_offset(self, z: Float[Array, "outputs rows"]) -> Float[Array, "outputs rows"]:
        return z if self.offset is None else z + self.offset

    def pull_back(self, r: Float[Array, "k rows"]) -> Float[Array, "k q"]:
        """Each of k vectors times the matrix."""
        total = jnp.sum(r, axis=1, keepdims=True)
        moment = self.product(r, axis=0) - total * self.shift[None]
        return jnp.concatenate([moment, total], axis=1) * self.gain[None]

    def sweep(
        self, terms: Callable, options: tuple, holds: str | None, thetas: Float[Array, "n outputs q"]
    ) -> tuple[Array, Array]:
        """This block's share of `Dense.sweep`. `holds` is the `Table`'s."""

        self = jax.lax.optimization_barrier(self)  # or a row's weight is worked out again for each vector

        def one(z: Array, own: Array | None) -> tuple[Array, Array]:
            block = self if holds is None else self._replace(**{holds: jnp.where(self.weights > 0, own, 0)})  # pyright: ignore
            slopes, values = terms(*options, block.with_offset(z), block.y)
            return block.weigh(slopes), jnp.sum(block.weigh(values))

        z = self.times(thetas.reshape(-1, thetas.shape[2])).reshape(*thetas.shape[:2], -1)
        slopes, values = jax.vmap(one)(z, self.table)
        return values, self.pull_back(slopes.reshape(-1, len(self.y))).reshape(thetas.shape)

    def standardised(self) -> Float[Array, "rows p"]:
        """The matrix without its last column."""
        return jnp.where(self.weights[:, None] > 0, (self.X - self.shift[None]) * self.gain[None, :-1], 0)

    def reach(self) -> Float[Array, " rows"]:
        """How far out each row's furthest value lies."""
        return jnp.abs(self.standardised()).max(axis=1, initial=0)

    def gram(self, h: Float[Array, " rows"]) -> Float[Array, "q q"]:
        """Xᵀ diag(h) X for the standardised matrix."""
        X = self.standardised()
        inside = contract("mi,mj->ij", X * h[:, None], X)
        edge = jnp.append(contract("m,mp->p", h, X), jnp.sum(h)) * self.gain[-1]
        return jnp.block([[inside, edge[:-1, None]], [edge[None]]])

    def squares(self, h: Float[Array, " rows"]) -> Float[Array, " q"]:
        """The diagonal of `gram`."""
        return jnp.append(contract("m,mp->p", h, self.standardised() ** 2), jnp.sum(h) * self.gain[-1])

    def take(self, rows: Int[Array, " n"]) -> "Block":
        """Some of the rows, weighted so that their sums estimate the block's."""
        part = self._select(lambda each, axis: jnp.take(each, rows, axis))
        return part._replace(weights=part.weights * (len(self.y) / len(rows)))

    def sum_pieces[T](self, kernel: Callable[["Block"], T], rows: int) -> T:
        """The kernel's results, added over pieces of this many rows, which fit the cache."""
        if len(self.y) <= rows:
            return kernel(self)

        @jax.jit  # so that it is traced once
        def one(index: Array) -> T:
            piece = self._select(lambda each, axis: dynamic_slice_in_dim(each, index * rows, rows, axis))
            if len(self.y) % rows:  # the last piece overlaps the one before
                fresh = jnp.arange(rows) >= (index + 1) * rows - len(self.y)
                piece = piece._replace(weights=jnp.where(fresh, piece.weights, 0))
            return kernel(piece)

        zeros = jax.tree.map(jnp.zeros_like, one.eval_shape(0))
        return jax.lax.fori_loop(0, -(-len(self.y) // rows), lambda i, sums: jax.tree.map(jnp.add, sums, one(i)), zeros)

    def _select(self, pick: Callable[[Array, int], Array]) -> "Block":
        offset = None if self.offset is None else pick(self.offset, 1)
        return self._replace(X=pick(self.X, 0), y=pick(self.y, 0), weights=pick(self.weights, 0), offset=offset)
