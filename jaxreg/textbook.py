"""The signature `(theta, X, y, reduction)` that the costs and the hand-derived gradients share."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, ArrayLike

from jaxreg.checks import refuse

Reduction = Literal["mean", "sum"]


def arguments(
    theta: ArrayLike, X: ArrayLike, y: ArrayLike, reduction: Reduction, family: str
) -> tuple[Array, Array, Array, Array]:
    """Checked `theta`, `X` and `y` in one float type, and the number that divides the sum over rows.

    Traced labels cannot be refused, so one that is out of range makes the divisor NaN.
    """
    if reduction not in ("mean", "sum"):
        raise ValueError(f"reduction is {reduction!r}, but must be 'mean' or 'sum'")
    labels = y
    theta, X, y = jnp.asarray(theta), jnp.asarray(X), jnp.asarray(y)
    if X.ndim != 2 or len(X) == 0:
        raise ValueError(f"X has shape {X.shape}, but must be (rows, columns) with at least one row")
    m, p = X.shape
    if y.shape != (m,):
        raise ValueError(f"y has shape {y.shape}, but X has {m} rows, so it must be ({m},)")
    if theta.ndim != 1 + (family == "softmax") or len(theta) != p:
        wanted = f"({p}, classes)" if family == "softmax" else f"({p},)"
        raise ValueError(f"theta has shape {theta.shape}, but X has {p} columns, so it must be {wanted}")

    dtype = jnp.result_type(theta, X, y, float)
    divisor = jnp.asarray(m if reduction == "mean" else 1, dtype)
    if family != "linear":
        known = y if isinstance(y, Tracer) and isinstance(labels, Tracer) else np.asarray(labels)
        valid, words = _valid(family, known, theta.shape[-1])
        if isinstance(known, np.ndarray):
            refuse("y", known, ~np.asarray(valid), words)
        else:
            divisor = jnp.where(valid.all(), divisor, jnp.nan)
    return theta.astype(dtype), X.astype(dtype), y.astype(dtype), divisor


def _valid(family: str, y: Any, classes: int) -> tuple[Any, str]:
    if family == "softmax":
        return (y >= 0) & (y < classes) & (y % 1 == 0), f"labels must be whole numbers from 0 to {classes - 1}"
    if family == "poisson":
        return y >= 0, "counts must be 0 or more"
    if family == "gamma":
        return y > 0, "amounts must be above 0"
    return (y >= 0) & (y <= 1), "labels must be numbers from 0 to 1"
