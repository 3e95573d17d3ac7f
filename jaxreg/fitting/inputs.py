"""The arrays that `fit` and `predict` take, checked for shape and value. None is changed, and X is not copied."""

from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxreg.checks import as_array, as_numbers, is_sparse, refuse, require_finite
from jaxreg.design.build import is_resident

MAX_COEFFICIENTS = 2**27  # a gigabyte, of which a solver holds some twenty


def matrix(X: Any) -> Shaped[Any, "m p"]:
    """X, whose values are left for the caller to check, since a pass over them may be due anyway."""
    if is_sparse(X):
        return _csr(require_matrix(X))
    return require_matrix(X if is_resident(X) and X.dtype.kind in "biuf" else as_numbers("X", X))


def on_host(X: Any) -> Shaped[Any, "m p"]:
    return matrix(X) if is_sparse(X) else np.asarray(matrix(X))


def _csr(X: Any) -> Any:
    """In float64, with one entry for each place. It shares the caller's arrays where it can."""
    from scipy.sparse import csr_array

    X = csr_array(X)
    X.data = as_numbers("X", X.data).astype(np.float64, copy=False)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    require_finite("X", X)
    return X


def require_matrix(X: Any) -> Shaped[Any, "m p"]:
    if X.ndim != 2:
        hint = "; use X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row" * (X.ndim == 1)
        raise ValueError(f"X has shape {X.shape}, but must be (rows, columns){hint}")
    return X


def require_cells(shape: tuple[int, ...], intercept: bool) -> None:
    if shape[-2] == 0 or shape[-1] + intercept == 0:
        raise ValueError(f"X has shape {shape}, so there are no {'columns' if shape[-2] else 'rows'} to fit")


def require_size(columns: int, outputs: int) -> None:
    if columns * outputs > MAX_COEFFICIENTS:
        raise ValueError(
            f"the model would have {columns * outputs:,} coefficients, but the limit is {MAX_COEFFICIENTS:,}"
        )


def per_row(name: str, values: Any, rows: int) -> Shaped[np.ndarray, " m"]:
    """One value for each row of X. A single column will do."""
    values = as_array(name, values)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"{name} has shape {values.shape}, but X has {rows} rows, so it must be ({rows},)")
    return values.reshape(rows)


def numbers(name: str, values: Any, rows: int) -> Shaped[np.ndarray, " m"]:
    """One finite number for each row of X."""
    values = as_numbers(name, per_row(name, values, rows))
    require_finite(name, values)
    return values


def some_weights(values: Any, rows: int) -> Shaped[np.ndarray, " m"]:
    """Those of a part of the rows, which may all be zero."""
    values = numbers("weights", values, rows)
    refuse("weights", values, values < 0, "weights must not be negative")
    return values


def weights(values: Any, rows: int) -> Shaped[np.ndarray, " m"] | None:
    if values is None:
        return None
    values = some_weights(values, rows)
    if not values.any():
        raise ValueError("weights are all zero, which leaves no rows to fit")
    return values / values.max() if values.max() > np.finfo(np.float64).max / rows else values


def offset(values: Any, rows: int, outputs: int) -> Shaped[np.ndarray, "m outputs"] | None:
    if values is None:
        return None
    if outputs == 1:
        return numbers("offset", values, rows)[:, None]
    values = as_numbers("offset", values)
    if values.shape != (rows, outputs):
        raise ValueError(f"offset has shape {values.shape}, but must be {(rows, outputs)}: rows by classes")
    require_finite("offset", values)
    return values
