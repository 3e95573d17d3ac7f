"""More columns than rows: the optimum lies in the span of the rows, where the problem is small."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
from jaxtyping import Float

from jaxreg.design.build import build
from jaxreg.design.dense import Dense
from jaxreg.design.workers import THREADS, share_out
from jaxreg.fitting import strategy
from jaxreg.fitting.progress import Progress
from jaxreg.solvers.driver import inverse_root
from jaxreg.solvers.objective import Objective

LEAST_RATIO = 1.5  # of columns to rows; below it the factorisation costs more than it saves
SPARSE_CELLS, SPARSE_ROWS = 2**22, 128  # a sparse table this small takes less time as a dense one
MAX_ROWS = 4096  # beyond this, so it does
INFLATION = 1e3  # of a row's length by the others, squared; the basis is orthonormal to this many ulps

# The rows' coordinates, and the way from coefficients of those back to the columns'.
Basis = tuple[Float[np.ndarray, "m m"], Callable[[np.ndarray], np.ndarray]]


def suits(objective: Objective) -> bool:
    design, penalised = objective.design, objective.ridge[:-1] > 0
    if design.rows > min(MAX_ROWS, (design.width - 1) / LEAST_RATIO):
        return False
    if penalised.any() and not np.all(penalised | (design.columns.gain[:-1] == 0)):
        return False  # no rotation leaves a penalty on only some columns as it is
    cells = design.rows * design.width
    return design.compact or (
        isinstance(design, Dense) and max(cells, cells * design.rows / SPARSE_ROWS) <= SPARSE_CELLS
    )


def run(objective: Objective, progress: Progress, attempt: strategy.Attempt) -> None:
    """Fit the rows' coordinates in an orthonormal basis, from coefficients of zero."""
    design, ridge = cast(Dense, objective.design), objective.ridge[:-1]
    # In these units every coefficient has the same penalty, which a rotation then leaves as it is.
    lengths = np.sqrt(ridge) if ridge.any() else design.spans()[:-1]
    unit = np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    X = design.standardise(slice(None), np.empty((design.rows, design.width - 1)))
    X *= unit
    (coordinates, rotate), intercept = _by_cholesky(X) or _by_qr(X), bool(design.columns.gain[-1])
    small = build(coordinates, design.y, design.weights, design.offset, design.outputs, intercept)

    start = np.column_stack([np.zeros((design.outputs, design.rows)), progress.theta[:, -1]])
    progress.theta = start
    gain = np.append(small.columns.gain[:-1], 0)
    strategy.solve(replace(objective, design=small, ridge=ridge.any() * gain**2), progress, attempt, gain)

    coef, b = progress.refined or small.columns.restore(progress.theta)
    progress.null = progress.refined = progress.separating = None
    progress.theta = np.column_stack([rotate(coef) * unit, b])


def _by_cholesky(X: Float[np.ndarray, "m p"]) -> Basis | None:
    """Several times as quick as QR, and as accurate unless some rows are nearly dependent."""
    parts = np.array_split(X, THREADS, axis=1)
    gram = sum(share_out(lambda share: sum(parts[i] @ parts[i].T for i in share), THREADS))
    root = inverse_root(np.array(gram))
    if not (root**2 * np.diagonal(gram)).sum(axis=0).max() <= INFLATION:
        return None
    return gram @ root.T, lambda coef: coef @ root @ X


def _by_qr(X: Float[np.ndarray, "m p"]) -> Basis:
    from scipy.linalg import lapack, qr

    (reflectors, tau), triangle = cast(Any, qr(X.T, overwrite_a=True, mode="raw", check_finite=False))

    def rotate(coef: np.ndarray) -> np.ndarray:
        padded = np.zeros((X.shape[1], len(coef)))
        padded[: len(X)] = coef.T
        return lapack.dormqr("L", "N", reflectors, tau, padded, len(coef))[0].T  # pyright: ignore[reportAttributeAccessIssue]

    return triangle.T, rotate
