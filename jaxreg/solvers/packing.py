"""Many small arrays as one, since each that enters or leaves `jit` costs as much as an iteration of a small fit."""

from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxreg.solvers.driver import Vector, namespace


class Packing(NamedTuple):
    """Hashable, so that it can be a static argument."""

    tree: Any
    leaves: tuple[tuple[tuple[int, ...], np.dtype], ...]

    def unpack(self, vector: Float[Vector, " n"]) -> Any:
        leaves, start = [], 0
        for shape, dtype in self.leaves:
            leaves.append(vector[start : (start := start + prod(shape))].reshape(shape).astype(dtype))
        return self.tree.unflatten(leaves)


def pack(tree: Any) -> tuple[Float[Vector, " n"], Packing]:
    leaves, structure = jax.tree.flatten(tree)
    xp = namespace(leaves[0])
    leaves = list(map(xp.asarray, leaves))
    vector = xp.concatenate([each.ravel() for each in leaves], dtype=float)
    return vector, Packing(structure, tuple((each.shape, each.dtype) for each in leaves))
