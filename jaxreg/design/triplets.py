"""A sparse matrix as a block that can be traced: for an accelerator, and for optax."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxreg.design.block import Block


class _Entries(NamedTuple):
    values: Float[Array, " stored"]
    rows: Int[Array, " stored"]  # sorted
    columns: Int[Array, " stored"]


class Triplets(Block):
    @classmethod
    def from_csr(cls, X: Any, y: Any, weights: Any, offset: Any, shift: Any, gain: Any) -> Block:
        rows, present = np.repeat(np.arange(len(y), dtype=X.indptr.dtype), np.diff(X.indptr)), weights > 0
        offset = None if offset is None else np.where(present, offset.T, 0.0)
        fields: Any = _Entries(X.data * present[rows], rows, X.indices), np.where(present, y, 0.0), weights, offset  # pyright: ignore
        return jax.device_put(cls._make((*fields, shift, gain, None)))

    def product(self, vectors: Float[Array, "k n"], axis: int) -> Array:
        values, rows, columns = self.X
        if axis == 1:
            return jax.ops.segment_sum(
                values[:, None] * vectors.T[columns], rows, len(self.y), indices_are_sorted=True
            ).T
        return jax.ops.segment_sum(values[:, None] * vectors.T[rows], columns, len(self.shift)).T

    def squares(self, h: Float[Array, " rows"]) -> Float[Array, " q"]:
        values, rows, columns = self.X
        sums = jax.ops.segment_sum(values * (values - 2 * self.shift[columns]) * h[rows], columns, len(self.shift))
        return jnp.append(sums + jnp.sum(h) * self.shift**2, jnp.sum(h)) * self.gain**2

    def reach(self) -> Float[Array, " rows"]:
        values, rows, columns = self.X
        return jax.ops.segment_max(jnp.abs(values - self.shift[columns]) * self.gain[columns], rows, len(self.y))
