"""A family's mean for any number of rows, without a compilation for each number."""

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxreg.compiling import compiled
from jaxreg.families.family import Family, identity

ROWS = (2**10, 2**15)  # in a call


def means(family: Family, z: Float[np.ndarray, "m ..."]) -> Float[np.ndarray, "m ..."]:
    if family.mean is identity:
        return z
    rows, parts = ROWS[len(z) > 4 * ROWS[0]], []
    with jax.enable_x64(True):
        for part in (z[start : start + rows] for start in range(0, max(len(z), 1), rows)):
            full = part if len(part) == rows else np.concatenate([part, np.zeros((rows - len(part), *z.shape[1:]))])
            parts.append(np.asarray(_mean(family, full))[: len(part)])
    return np.concatenate(parts)


@compiled(static=1)
def _mean(family: Family, z: Float[Array, "rows ..."]) -> Float[Array, "rows ..."]:
    return jax.vmap(family.mean)(z)
