"""A user's own family, checked, and tied to what its loss computes today."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.core import Tracer

from jaxreg.families.family import Family


def pinned(family: Family) -> Family:
    """A stand-in under which to compile. `jit` would miss a change to a variable that the loss closes over."""
    z, y = np.zeros(() if family.outputs == 1 else family.outputs), np.zeros(())
    with jax.enable_x64(True):
        try:
            traced, result = jax.make_jaxpr(lambda z, y: family.loss(z, y), return_shape=True)(z, y)
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
            raise TypeError("JAX cannot trace the loss; write it with jax.numpy, and jnp.where for an if") from error
    if getattr(result, "shape", None) != ():
        raise TypeError(f"the loss must give one number for one row, but gives {result}")
    if any(isinstance(each, Tracer) for each in traced.consts):  # its caller is differentiating or batching it
        return replace(family)
    return _stand_in(family, str(traced), tuple(np.asarray(each).tobytes() for each in traced.consts))


@lru_cache(maxsize=64)
def _stand_in(family: Family, *_: Any) -> Family:
    return replace(family)
