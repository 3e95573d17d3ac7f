"""The kind of design that suits where X is."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax.core import Tracer
from jaxtyping import Shaped

from jaxreg.design.columns import Columns, measure
from jaxreg.design.dense import Dense
from jaxreg.design.resident import Resident
from jaxreg.design.workers import default_device

DEVICE_COPIES = 3  # of X in float64 that must fit; a larger X stays on the host, and crosses over on every pass


def is_accelerator(device: Any) -> bool:
    return device.platform != "cpu"


def is_resident(X: Any) -> bool:
    """Whether X lies on one accelerator."""
    concrete = isinstance(X, jax.Array) and not isinstance(X, Tracer)
    return concrete and len(X.devices()) == 1 and is_accelerator(X.device)


def build(
    X: Shaped[Any, "m p"],
    y: Shaped[np.ndarray, " m"],
    weights: Shaped[np.ndarray, " m"] | None,
    offset: Shaped[np.ndarray, "m outputs"] | None,
    outputs: int,
    intercept: bool,
) -> Dense:
    """The design of checked arrays, with its units chosen."""
    if is_resident(X) or (is_accelerator(default_device()) and _fits(X)):
        kind, X = Resident, jax.device_put(X)
    else:
        kind, X = Dense, np.asarray(X)
    total = len(X) if weights is None else float(weights.sum(dtype=np.float64))
    each = np.ones(len(X), np.bool) if weights is None else weights
    design = partial(kind, X, y, each, total, offset, outputs=outputs)
    return design(measure(X, weights, intercept, lambda: design(_unchanged(X.shape[1])).extremes()))


def _unchanged(p: int) -> Columns:
    return Columns(np.zeros(p), *np.ones((4, p + 1)))


def _fits(X: Any) -> bool:
    memory = default_device().memory_stats() or {}
    return DEVICE_COPIES * 8 * X.size <= memory.get("bytes_limit", np.inf) - memory.get("bytes_in_use", 0)
