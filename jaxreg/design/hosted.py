"""A design whose products the host takes. Only the function of a row is compiled, whatever the number of columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxreg.buffers import aligned
from jaxreg.compiling import compiled
from jaxreg.design.block import Block, Table
from jaxreg.design.dense import Dense, Options

TILES = (2**9, 2**10, 2**13)  # rows in a compiled call


class _PullBack(NamedTuple):
    r: Any


class _Squares(NamedTuple):
    r: Any


class _Given(Block):
    """Its X holds the products that a kernel will ask for, and its table each row's reach."""

    def times(self, theta: Array) -> Array:
        return jnp.where(self.weights[None] > 0, self.X, 0)

    def pull_back(self, r: Array) -> Any:
        return _PullBack(r)

    def squares(self, h: Array) -> Any:
        return _Squares(h)

    def reach(self) -> Array:
        return jnp.zeros_like(self.weights) if self.table is None else self.table


@compiled(static=2)
def _launch(kernel: Callable, options: Options, z: Array, rest: tuple, *args: Any) -> Any:
    y, weights, offset, reach = rest
    none = jnp.zeros(0)
    return kernel(
        *options, _Given.of(z, y, weights, offset, none, none, np.float64, False)._replace(table=reach), *args
    )


def tile_for(rows: int) -> int:
    return TILES[(rows > TILES[0]) + (rows > 2 * TILES[1])]


@dataclass(frozen=True, eq=False)
class Hosted(Dense):
    """The products are those of span i of the rows."""

    @property
    def rounds(self) -> bool:
        return False

    def copied(self, dtype: type) -> Dense:
        return self

    def _times(self, i: int, vectors: Float[np.ndarray, "k q"]) -> Float[np.ndarray, "k rows"]:
        raise NotImplementedError

    def _pull_back(self, i: int, r: Float[np.ndarray, "k rows"]) -> Float[np.ndarray, "k q"]:
        raise NotImplementedError

    def _squares(self, i: int, h: Float[np.ndarray, "k rows"]) -> Float[np.ndarray, "k q"]:
        raise NotImplementedError

    def _reach(self) -> Float[np.ndarray, " m"]:
        """It need only tell the wild rows from the others."""
        raise NotImplementedError

    def _as(self, kind: type[Dense], block_rows: int) -> Dense:
        """The same arrays, for the kernels that need whole rows."""
        same: Any = {each.name: getattr(self, each.name) for each in fields(self)}
        return kind(**same | {"block_rows": block_rows})

    def _map(
        self, share: range, adding: bool, kernel: Callable, options: Options, args: tuple, table: Table | None = None
    ) -> Iterator[Any]:
        assert table is None, "a sweep takes another route"
        vectors, *others = args
        for i in share:
            z, count = self._times(i, vectors.reshape(-1, self.width)), self._spans[i].stop - self._spans[i].start
            pairs = zip(self._tiled(z), self._tiles[i], strict=True)
            results = [_launch(kernel, options, *pair, vectors[..., :1], *others) for pair in pairs]

            def finish(*parts: Any, i: int = i, count: int = count) -> Any:
                if not isinstance(parts[0], _PullBack | _Squares):
                    return reduce(np.add, map(np.asarray, parts)) if adding else np.array(parts)
                r = np.concatenate([each.r for each in parts], axis=1)[:, :count]
                return (self._pull_back if isinstance(parts[0], _PullBack) else self._squares)(i, r)

            yield jax.tree.map(finish, *results, is_leaf=lambda each: isinstance(each, _PullBack | _Squares))

    @cached_property
    def _tiles(self) -> list[list[tuple]]:
        """Each span's targets, shares, offsets and reaches, where XLA reads them."""
        reach = self._reach() if len(self.wild) else None
        arrays = self.y, self.weights / np.float64(self.total), self.offset, reach

        def staged(rows: slice) -> list[tuple]:
            y, *rest = (each if each is None else [tile.T for tile in self._tiled(each[rows].T)] for each in arrays)
            tiles = [(each, *(other and other[k] for other in rest)) for k, each in enumerate(y or ())]
            return jax.device_put(tiles) if len(tiles) > 1 else tiles

        return list(map(staged, self._spans))

    def _tiled(self, values: Float[np.ndarray, "... rows"]) -> Float[np.ndarray, "tiles ... tile"]:
        size = tile_for(self.rows)
        found = aligned((-(-values.shape[-1] // size), *values.shape[:-1], size), np.float64)
        for k, tile in enumerate(found):
            part = values[..., k * size : (k + 1) * size]
            tile[..., : part.shape[-1]] = part
        return found
