"""More columns than rows: the optimum lies in the span of the rows, where the problem is small."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from jaxreg.design.build import build
from jaxreg.fitting.progress import Progress
from jaxreg.solvers.objective import Objective

LEAST_RATIO = 1.5  # of columns to rows; below it the factorisation costs more than it saves
MAX_ROWS = 4096  # beyond this, so it does


def suits(objective: Objective) -> bool:
    design = objective.design
    return design.rows <= min(MAX_ROWS, (design.width - 1) / LEAST_RATIO)


def run(objective: Objective, progress: Progress, solve: Callable[[Objective, Progress], None]) -> None:
    """Have `solve` fit the rows' coordinates in an orthonormal basis, from coefficients of zero."""
    from scipy.linalg import lapack, qr

    design, ridge = objective.design, objective.ridge[:-1]
    # In these units every coefficient has the same penalty, which a rotation then leaves as it is.
    unit = 1 / np.sqrt(np.where(ridge > 0, ridge, 1))
    X = design.standardise(slice(None), np.empty((design.rows, design.width - 1)))
    X *= unit
    (reflectors, tau), triangle = cast(Any, qr(X.T, overwrite_a=True, mode="raw", check_finite=False))
    intercept = bool(design.columns.gain[-1])
    small = build(triangle.T, design.y, design.weights, design.offset, design.outputs, intercept)

    start = np.column_stack([np.zeros((design.outputs, design.rows)), progress.theta[:, -1]])
    progress.theta = start
    penalty = np.append(ridge.any() * small.columns.gain[:-1] ** 2, 0)
    solve(replace(objective, design=small, ridge=penalty), progress)

    coef, b = small.columns.restore(progress.theta)
    padded = np.zeros((design.width - 1, design.outputs))
    padded[: design.rows] = coef.T
    rotated = lapack.dormqr("L", "N", reflectors, tau, padded, design.outputs)[0]  # pyright: ignore[reportAttributeAccessIssue]
    progress.theta = np.column_stack([rotated.T * unit, b])
