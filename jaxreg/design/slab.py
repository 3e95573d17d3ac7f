"""Megabytes of rows for one compiled call, which works through them in blocks that fit a core's own cache.

Both products of a gradient then share one reading of X from memory, and Python is entered once a slab.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from jaxreg.buffers import ALIGNMENT, address, aligned
from jaxreg.compiling import compiled
from jaxreg.design.block import Block

SLAB_BYTES = 2**24  # far outlasts the call that launches it


class Window(NamedTuple):
    """Rows, laid end to end in `cells` from `skip` on."""

    cells: Shaped[Any, " cells"]
    skip: Any

    def rows(self, first: Array, count: int, width: int) -> Shaped[Array, "count width"]:
        return jax.lax.dynamic_slice(self.cells, (self.skip + first * width,), (count * width,)).reshape(count, width)


class Cut(NamedTuple):
    """What a compilation depends on. The number of rows is not among it."""

    block_rows: int
    blocks: int  # the most in a slab
    outputs: int
    dtype: type  # of the products
    far: bool

    @property
    def capacity(self) -> int:
        return self.block_rows * self.blocks


class Slab(NamedTuple):
    X: Window
    y: Window
    weights: Window
    offset: Window | None
    present: Any  # rows
    total: Any
    shift: Float[Any, " p"]
    gain: Float[Any, " q"]
    table: Float[Any, "blocks n block_rows"] | None = None

    def block(self, cut: Cut, index: Array) -> Block:
        first, n = index * cut.block_rows, cut.block_rows
        y, weights = (each.rows(first, n, 1)[:, 0] for each in (self.y, self.weights))
        weights = jnp.where(first + jnp.arange(n) < self.present, weights.astype(float) / self.total, 0)
        offset = self.offset and self.offset.rows(first, n, cut.outputs)
        X = self.X.rows(first, n, len(self.shift))
        block = Block.of(X, y, weights, offset, self.shift, self.gain, cut.dtype, cut.far)
        return block if self.table is None else block._replace(table=self.table[index])


@compiled(static=4)
def launch(kernel: Callable, options: tuple[Hashable, ...], cut: Cut, adding: bool, slab: Slab, *args: Any) -> Any:
    """The kernel's results for the slab's blocks: added up, or else stacked."""
    one = jax.jit(lambda index: kernel(*options, slab.block(cut, index), *args))  # jitted, so that it is traced once

    def zeros(like: Any) -> Array:
        return jnp.zeros(like.shape if adding else (cut.blocks, *like.shape), like.dtype)

    def gather(index: Array, results: Any) -> Any:
        return jax.tree.map(jnp.add if adding else lambda old, new: old.at[index].set(new), results, one(index))

    count = -(-slab.present // cut.block_rows)
    return jax.lax.fori_loop(0 * count, count, gather, jax.tree.map(zeros, one.eval_shape(count)))


def view(array: Any, rows: slice, cut: Cut) -> Window | None:
    """The rows where they lie, if they are contiguous and enough of the array surrounds them."""
    if not isinstance(array, np.ndarray) or not array.flags.c_contiguous or not array.flags.aligned or not array.size:
        return None
    cells, width, size = array.reshape(-1), array[0].size, array.itemsize
    start, length = rows.start * width, _length(array, cut)
    end = start + -(-(rows.stop - rows.start) // cut.block_rows) * cut.block_rows * width
    base = min(start, len(cells) - length)
    base -= (address(cells) + base * size) % ALIGNMENT // size
    return Window(cells[base : base + length], start - base) if base >= 0 and end <= base + length else None


def copy(part: np.ndarray, cut: Cut) -> Window:
    """Rows in a buffer of their own. What lies beyond their last block is never touched, so it costs nothing."""
    cells = aligned((_length(part, cut),), part.dtype, np.empty)
    cells[part.size : -(-len(part) // cut.block_rows) * cut.block_rows * part[0].size] = 0
    cells[: part.size].reshape(part.shape)[:] = part
    return Window(cells, 0)


def blocked(table: Shaped[np.ndarray, "n rows"], room: int, cut: Cut) -> Float[np.ndarray, "blocks room block_rows"]:
    """Each block's own columns of a table, side by side. What fills the spare room is never used."""
    (n, rows), size = table.shape, cut.block_rows
    full, rest = divmod(rows, size)
    found = aligned((cut.blocks, room, size), np.float64, np.empty)
    found[:full, :n] = table[:, : rows - rest].reshape(n, full, size).swapaxes(0, 1)
    found[full : full + 1, :n, :rest] = table[:, rows - rest :]
    return found


def _length(array: np.ndarray, cut: Cut) -> int:
    return cut.capacity * array[0].size + ALIGNMENT
