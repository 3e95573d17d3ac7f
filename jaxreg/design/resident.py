"""X on an accelerator, where it stays. The host keeps one value a row, and receives only sums and row numbers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxreg import checks
from jaxreg.design import sampling
from jaxreg.design.block import Block, Table
from jaxreg.design.dense import SWEEP_VECTORS, Dense, Options, power_of_two
from jaxreg.design.folded import Moments
from jaxreg.design.sparse import Sparse


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _launch[T](
    kernel: Callable[..., T], options: Options, dtype: type, far: bool, arrays: tuple, *args: Any, table: Any = None
) -> T:
    X, picked, y, weights, total, offset, shift, gain = arrays
    X = X if picked is None else X[picked]
    block = Block.of(X, y, weights.astype(float) / total, offset, shift, gain, dtype, far)
    return kernel(*options, block._replace(table=table), *args)


@dataclass(frozen=True, eq=False)
class Resident(Dense):
    """All the rows are one block, so a pass is one launch. What is rare, such as QR, reads them back to the host."""

    def sum[T](self, kernel: Callable[..., T], options: Options, *args: Any, table: Table | None = None) -> T:
        if table is not None and not table.staged:
            table.staged[0] = jax.device_put(np.resize(table.values, (len(args[0]), self.rows)), self.X.device)
        staged = table and table.staged[0]
        return jax.device_get(_launch(kernel, options, self.dtype, self.far, self._arrays, *args, table=staged))

    def copied(self, dtype: type) -> "Resident":
        X = _launch(_matrix, (), dtype, True, self._arrays)
        X = X if len(X) == self.rows else X[: self.rows]
        return replace(self, X=X, columns=self.columns.identity(), picked=None, dtype=dtype)

    def require_finite(self) -> None:
        if not _is_finite(self.X):
            checks.require_finite("X", np.asarray(self.X))

    def read(self, rows: slice) -> np.ndarray:
        return np.asarray(super().read(rows))

    def extremes(self) -> tuple[Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
        return jax.device_get(_launch(_extremes, (), np.float64, False, self._arrays))

    def moments(self, centre: float | None = None) -> Moments:
        """The Gram matrix stays on the device, to be factorised there."""
        values = None if centre is None else self._padded(self.target(slice(None), centre))
        gram, right = self._run(_moments, (), values)
        return Moments(gram, np.asarray(right), np.full(self.width, np.finfo(self.dtype).eps), np.ones(self.width))

    def values(self, kernel: Callable[..., tuple], options: Options, *args: Any) -> Float[np.ndarray, "outputs rows"]:
        return np.asarray(self._run(kernel, options, *args)[0])[:, : self.rows]

    def predictors(self, thetas: Float[np.ndarray, "n outputs q"]) -> Float[np.ndarray, "outputs n m"]:
        return np.asarray(self._run(_predictors, (), thetas))[..., : self.rows]

    def narrowed(self, chosen: Int[np.ndarray, " n"]) -> "Resident":
        return replace(self, X=self.X[:, chosen], columns=self.columns.select(chosen))

    @property
    def for_sweeps(self) -> "Resident":  # pyright: ignore[reportIncompatibleVariableOverride]
        return self

    def _room(self, vectors: int) -> int:
        return next((each for each in (1, *SWEEP_VECTORS) if vectors <= each), vectors)

    def _candidates(self, size: int, kernel: Callable, options: Options, args: tuple) -> list[sampling.Candidates]:
        pair = self._run(kernel, options, *args)
        return [jax.device_get(sampling.best_on_device(*pair, min(power_of_two(size + 1), pair[0].shape[1])))]

    def _run[T](self, kernel: Callable[..., T], options: Options, *args: Any) -> T:
        return _launch(kernel, options, self.dtype, self.far, self._arrays, *args)

    @cached_property
    def _arrays(self) -> tuple:
        picked, y, weights, offset = map(self._padded, (self.picked, self.y, self.weights, self.offset))
        rest = picked, y, weights, float(self.total), offset, self.columns.shift, self.columns.gain
        return self.X, *jax.device_put(rest, self.X.device)

    def _padded(self, values: np.ndarray | None) -> np.ndarray | None:
        """Samples grow to a few sizes, by rows without weight, so that they share compilations."""
        if values is None or self.picked is None:
            return values
        return np.pad(values, [(0, power_of_two(self.rows) - self.rows)] + [(0, 0)] * (values.ndim - 1))


@dataclass(frozen=True, eq=False)
class SparseResident(Sparse):
    """The passes run on the device. Gram matrices, and the passes of many vectors, are SciPy's."""

    def _map(
        self, share: range, adding: bool, kernel: Callable, options: Options, args: tuple, table: Table | None = None
    ) -> Iterator[Any]:
        found = jax.device_get(_on_block(kernel, options, self._block, *args))
        yield found if adding else tuple(each[None] for each in found)

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(0, self.rows)]

    @cached_property
    def _block(self) -> Block:
        return self.whole()


@partial(jax.jit, static_argnums=(0, 1))
def _on_block[T](kernel: Callable[..., T], options: Options, block: Block, *args: Any) -> T:
    return kernel(*options, block, *args)


@jax.jit
def _is_finite(X: Array) -> Array:
    return jnp.isfinite(X).all()


def _matrix(block: Block) -> Array:
    return block.X


def _predictors(block: Block, thetas: Array) -> Array:
    return jax.vmap(lambda theta: block.with_offset(block.times(theta)), out_axes=1)(thetas)


def _extremes(block: Block) -> tuple[Array, Array]:
    present = block.weights[:, None] > 0
    return block.X.min(axis=0, where=present, initial=jnp.inf), block.X.max(axis=0, where=present, initial=-jnp.inf)


def _moments(block: Block, target: Array | None) -> tuple[Array, Array]:
    narrow = jax.tree.map(lambda each: each.astype(block.X.dtype), block)
    weighted = block.weights if target is None else block.weights * target
    return narrow.gram(narrow.weights), block.pull_back(weighted[None])[0]
