"""A pytree's numbers as one flat vector, and back."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Float, PyTree

from jaxreg.checks import as_array, refuse


class Mismatch(ValueError):
    """A gradient whose structure or shapes are not those of its argument."""


class Leaf(NamedTuple):
    position: int  # among all the leaves, fixed ones included
    path: str  # as `jax.tree_util.keystr` writes it
    shape: tuple[int, ...]
    dtype: Any
    span: slice  # in the flat vector


class Layout:
    """Floats and Python's integers vary; integer arrays do only if nothing else does. A list of numbers is an array."""

    def __init__(self, name: str, x: PyTree) -> None:
        self.name = name
        is_vector = isinstance(x, list) and bool(x) and all(isinstance(each, int | float) for each in x)
        keyed, self._structure = jax.tree.flatten_with_path(np.array(x, float) if is_vector else x)
        self._all = [leaf for _, leaf in keyed]
        kinds = [_kind(leaf) for leaf in self._all]
        if "complex" in kinds:
            raise TypeError(f"{name} is complex; pass its real and imaginary parts as separate leaves")
        varying = "real" if "real" in kinds else "integer"

        self.leaves: list[Leaf] = []
        parts, start = [], 0
        for position, (path, leaf) in enumerate(keyed):
            if kinds[position] == varying:
                path, array = jax.tree_util.keystr(path), as_array(name, leaf)
                dtype = array.dtype if jnp.issubdtype(array.dtype, jnp.floating) else np.dtype(float)
                array = array.astype(np.float64)
                refuse(name + path, array, ~np.isfinite(array), "the point must be finite")
                self.leaves.append(Leaf(position, path, array.shape, dtype, slice(start, start + array.size)))
                parts.append(array.ravel())
                start += array.size
        if start == 0:
            raise ValueError(f"{name} holds no numbers; pass an array, or a pytree of arrays")
        self.flat: Float[np.ndarray, " n"] = np.concatenate(parts)

    def tree(self, flat: Any, promoted: bool = True, fixed: bool = True) -> PyTree:
        """The pytree for a NumPy or JAX vector, in the vector's precision or else each leaf's own."""
        leaves = list(self._all) if fixed else [None] * len(self._all)
        for leaf in self.leaves:
            dtype = flat.dtype if promoted or leaf.dtype.itemsize > flat.dtype.itemsize else leaf.dtype
            leaves[leaf.position] = flat[leaf.span].reshape(leaf.shape).astype(dtype)
        return jax.tree.unflatten(self._structure, leaves)

    def flatten(self, gradient: PyTree, outputs: tuple[int, ...] = ()) -> Any:
        """A gradient as one vector; or a Jacobian, whose leaves' shapes begin with `outputs`, as a row for each."""
        try:
            given = self._structure.flatten_up_to(gradient)
        except (ValueError, TypeError):
            raise Mismatch(
                f"the gradient has the structure {jax.tree.structure(gradient)}, but {self.name} has {self._structure}"
            ) from None
        xp = jnp if any(isinstance(each, Tracer) for each in jax.tree.leaves(given)) else np
        parts = []
        for leaf in self.leaves:
            where, wanted = f"the gradient of {self.name}{leaf.path}", outputs + leaf.shape
            if given[leaf.position] is None:
                raise Mismatch(f"{where} is None, but must have shape {wanted}")
            part = xp.asarray(given[leaf.position])
            if part.shape != wanted:
                hint = ": it is transposed" * (part.shape == wanted[::-1])
                raise Mismatch(f"{where} has shape {part.shape}, but must have shape {wanted}{hint}")
            parts.append(part.reshape(*[math.prod(outputs)] * bool(outputs), math.prod(leaf.shape)))
        return xp.concatenate(parts, axis=-1)

    def place(self, entry: int) -> tuple[str, tuple[int, ...]]:
        """The path of the leaf that holds an entry of the flat vector, and the index within it."""
        leaf = next(leaf for leaf in self.leaves if entry < leaf.span.stop)
        return leaf.path, tuple(map(int, np.unravel_index(entry - leaf.span.start, leaf.shape)))


def _kind(leaf: Any) -> str | None:
    if type(leaf) in (int, float, complex):
        return "complex" if isinstance(leaf, complex) else "real"
    kinds = {"real": jnp.floating, "integer": jnp.integer, "complex": jnp.complexfloating}
    dtype = getattr(leaf, "dtype", bool)
    return next((name for name, kind in kinds.items() if jnp.issubdtype(dtype, kind)), None)
