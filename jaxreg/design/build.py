"""The kind of design that suits where X is."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.core import Tracer
from jaxtyping import Shaped

from jaxreg.checks import is_sparse
from jaxreg.design import columns, csr, small
from jaxreg.design.columns import Columns
from jaxreg.design.dense import Dense
from jaxreg.design.resident import Resident, SparseResident
from jaxreg.design.sparse import Sparse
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
    total = len(y) if weights is None else float(weights.sum(dtype=np.float64))
    X = place(X)
    tiny = isinstance(X, np.ndarray) and len(X) * (X.shape[1] + outputs) <= small.CELLS
    design, gauge = in_units(X, y, weights, offset, outputs, total, small.Small if tiny else Dense), Gauge(X, weights)
    return design(gauge.units(intercept, gauge.centres(intercept), lambda: design().extremes()))


def place(X: Any) -> Any:
    """Where its passes will run."""
    if is_sparse(X):
        return X
    return jax.device_put(X) if is_resident(X) or (is_accelerator(default_device()) and _fits(X)) else np.asarray(X)


def in_units(
    X: Any, y: Any, weights: Any, offset: Any, outputs: int, total: float, kind: type[Dense] = Dense
) -> Callable[..., Dense]:
    """Gives the design for some units, by default the user's own. `kind` is that for a NumPy array."""
    if is_sparse(X):
        kind = SparseResident if is_accelerator(default_device()) and _fits(X) else Sparse
    elif not isinstance(X, np.ndarray):
        kind = Resident
    p, weights = X.shape[1], np.ones(len(y), np.bool) if weights is None else weights

    def design(units: Columns | None = None, **more: Any) -> Dense:
        units = units or Columns(np.zeros(p), *np.ones((4, p + 1)))
        return kind(X, y, weights, total, offset, units, outputs=outputs, **more)

    return design


class Gauge:
    """The rows from which the units are chosen: all of a sparse X's, and a sample of a dense one's."""

    def __init__(self, X: Any, weights: np.ndarray | None) -> None:
        self.sample, self.rows = (csr.present(X, weights), 0) if is_sparse(X) else columns.sample_of(X, weights)
        self.rows = self.rows or self.sample.shape[0]

    def centres(self, intercept: bool) -> np.ndarray:
        if not intercept:
            return np.zeros(self.sample.shape[1])
        return (csr.centres if is_sparse(self.sample) else columns.medians)(self.sample)

    def units(self, intercept: bool, shift: np.ndarray, extremes: Callable[[], tuple]) -> Columns:
        if is_sparse(self.sample):
            return csr.measure(self.sample, intercept, shift)
        return columns.measure(self.sample, self.rows, intercept, shift, extremes)


def _fits(X: Any) -> bool:
    memory = default_device().memory_stats() or {}
    return DEVICE_COPIES * 8 * X.size <= memory.get("bytes_limit", np.inf) - memory.get("bytes_in_use", 0)
