"""A fitted model."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Shaped

from jaxreg import families
from jaxreg.checks import SCAN_CELLS, require_finite
from jaxreg.fitting import inputs
from jaxreg.status import Status

MEAN_ROWS = (2**8, 2**15)  # rows in a call of the family's mean: two shapes, so two compilations at most


@dataclass(frozen=True, eq=False)
class Fit:
    """What `jaxreg.fit` returns. The arrays are NumPy's, in float64."""

    family: str
    coef: Float[np.ndarray, " p"] | Float[np.ndarray, "p K"]
    intercept: float | Float[np.ndarray, " K"]
    classes: Shaped[np.ndarray, " K"] | None  # sorted; a logistic model gives the log-odds of the second
    cost: float
    status: Status
    message: str = field(repr=False)  # the status in words, with the remedy
    history: Float[np.ndarray, " iterations"] = field(repr=False)  # the cost at the start and after each
    had_offset: bool = field(repr=False)

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    def predictor(self, X: Any, offset: Any = None) -> Float[np.ndarray, " m"] | Float[np.ndarray, "m K"]:
        """Xβ + b + offset."""
        X = np.asarray(inputs.matrix(X))
        if X.shape[1] != len(self.coef):
            raise ValueError(f"X has {X.shape[1]} columns, but the model was fitted on {len(self.coef)}")
        if self.had_offset and offset is None:
            raise ValueError("the model was fitted with an offset, so pass offset= for these rows (zeros for none)")
        z = np.empty((len(X), *self.coef.shape[1:]))
        rows = max(1, len(X) if X.dtype == np.float64 else SCAN_CELLS // max(1, X.shape[1]))
        with np.errstate(all="ignore"):
            for start in range(0, len(X), rows):
                np.matmul(X[start : start + rows], self.coef, out=z[start : start + rows])
        if not np.isfinite(z).all():
            require_finite("X", X)
        z += self.intercept
        if (offset := inputs.offset(offset, len(X), np.size(self.intercept))) is not None:
            z += offset.reshape(z.shape)
        return z

    def predict(self, X: Any, offset: Any = None) -> Shaped[np.ndarray, " m"]:
        """Each row's most probable class, or its fitted value if the model has no classes."""
        z = self.predictor(X, offset)
        if self.classes is None:
            return z
        return self.classes[(z > 0).astype(np.intp) if z.ndim == 1 else z.argmax(axis=1)]

    def predict_proba(self, X: Any, offset: Any = None) -> Float[np.ndarray, "m K"]:
        """Each row's probability of each of `classes`."""
        if self.classes is None:
            raise ValueError(f'family="{self.family}" has no classes, so no probabilities; use predict')
        z = self.predictor(X, offset)
        # The first class's own logit keeps a probability that 1 - σ(z) would round to zero.
        z = np.stack([-z, z], axis=1) if z.ndim == 1 else z
        rows = MEAN_ROWS[len(z) > 8 * MEAN_ROWS[0]]
        with jax.enable_x64(True):
            for part in (z[start : start + rows] for start in range(0, len(z), rows)):
                full = part if len(part) == rows else np.resize(part, (rows, z.shape[1]))
                part[:] = np.asarray(_mean(self.family, full))[: len(part)]
        return z


@partial(jax.jit, static_argnums=0)
def _mean(family: str, z: Float[Array, "rows K"]) -> Float[Array, "rows K"]:
    return jax.vmap(families.named(family).mean)(z)
