"""More columns than rows: the optimum lies in the span of the rows, where the problem is small."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from jaxreg.design.build import build
from jaxreg.design.dense import Dense
from jaxreg.fitting import strategy
from jaxreg.fitting.progress import Progress
from jaxreg.solvers.objective import Objective

LEAST_RATIO = 1.5  # of columns to rows; below it the factorisation costs more than it saves
SPARSE_CELLS, SPARSE_ROWS = 2**22, 128  # a sparse table this small takes less time as a dense one
MAX_ROWS = 4096  # beyond this, so it does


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
    from scipy.linalg import lapack, qr

    design, ridge = cast(Dense, objective.design), objective.ridge[:-1]
    # In these units every coefficient has the same penalty, which a rotation then leaves as it is.
    lengths = np.sqrt(ridge) if ridge.any() else design.spans()[:-1]
    unit = np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    X = design.standardise(slice(None), np.empty((design.rows, design.width - 1)))
    X *= unit
    (reflectors, tau), triangle = cast(Any, qr(X.T, overwrite_a=True, mode="raw", check_finite=False))
    intercept = bool(design.columns.gain[-1])
    small = build(triangle.T, design.y, design.weights, design.offset, design.outputs, intercept)

    start = np.column_stack([np.zeros((design.outputs, design.rows)), progress.theta[:, -1]])
    progress.theta = start
    gain = np.append(small.columns.gain[:-1], 0)
    strategy.solve(replace(objective, design=small, ridge=ridge.any() * gain**2), progress, attempt, gain)

    coef, b = progress.refined or small.columns.restore(progress.theta)
    progress.null = progress.refined = progress.separating = None
    padded = np.zeros((design.width - 1, design.outputs))
    padded[: design.rows] = coef.T
    rotated = lapack.dormqr("L", "N", reflectors, tau, padded, design.outputs)[0]  # pyright: ignore[reportAttributeAccessIssue]
    progress.theta = np.column_stack([rotated.T * unit, b])
