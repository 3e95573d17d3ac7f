"""Least squares: the normal equations, and doubled precision where float64 would lose digits."""

import numpy as np

from jaxreg.design import doubled
from jaxreg.design.folded import EPS
from jaxreg.design.small import Small
from jaxreg.fitting.progress import Progress
from jaxreg.solvers.objective import Evaluation, Objective, Theta
from jaxreg.solvers.preconditioner import Preconditioner, factorise, from_triangle
from jaxreg.status import Code

INFLATION = 1e3  # of a coefficient's variance by the other columns, beyond which its rounding is inflated too
LOSS = (1e-12, 1e-9)  # the relative error that rounding may leave in a coefficient, at a tight and a loose tolerance
TIGHT = 1e-15
SETTLED = 1e-12  # the relative gap from which one more step needs no check
MAX_REFINEMENTS = 30
SPARSE_CELLS = 2**22  # doubled precision works on dense rows, which a larger sparse table cannot afford


def run(objective: Objective, progress: Progress, careful: bool) -> None:
    """Solve directly. Unless `careful`, give up on columns that a Cholesky factor cannot tell apart."""
    design, start, ridge = objective.design, progress.theta, objective.ridge
    if careful:
        return _refine(objective, progress, from_triangle(design.triangle(), ridge, 0.0))

    moments = design.moments(start[0, -1])
    right, inverse = moments.right, factorise(moments.gram, ridge, moments.rounding)
    if inverse.weak and np.isfinite(right).all():
        progress.code = Code.ILL_CONDITIONED
        return
    solution = inverse.solve(right[None])
    # One step of refinement against the rows themselves, which also shows how near the solution was.
    found = _evaluate(objective, start + solution)
    step = -inverse.solve(found.grad)
    progress.theta, progress.gap = start + solution + step, float(-np.vdot(found.grad, step) / 2)
    progress.history = [float(found.cost + np.vdot(right, solution) / 2), float(found.cost - progress.gap)]
    if not found.finite:
        progress.code, progress.history = Code.NONFINITE, [np.nan]
    elif progress.gap <= min(progress.tol, SETTLED) * found.cost and not _loses(objective, progress, inverse):
        progress.code = Code.CONVERGED
    else:
        _refine(objective, progress, inverse)


def _evaluate(objective: Objective, theta: Theta) -> Evaluation:
    """On a small table this takes less time than one compiled call takes to start."""
    if not isinstance(design := objective.design, Small):
        return objective(theta)
    rows, present = design.with_ones(slice(None)), design.weights > 0
    residuals = np.where(present, rows.dot(theta[0]) - design.target(slice(None), 0.0), 0)
    weighted = residuals * (design.weights / np.float64(design.total))
    return Evaluation(weighted.dot(residuals) / 2, weighted.dot(rows)[None]).penalised(theta, objective.ridge)


def _loses(objective: Objective, progress: Progress, inverse: Preconditioner) -> bool:
    """Whether rounding could show in some coefficient, beside its own size and its standard error."""
    if np.max(inverse.diagonal() / inverse.scale**2) > INFLATION:
        return True
    design, columns, factor = objective.design, objective.design.columns, np.asarray(inverse.factor)[0]
    spread = np.linalg.norm(np.column_stack(columns.restore(factor * inverse.scale)), axis=0)
    estimate = np.abs(np.append(*columns.restore(progress.theta)))
    size = np.abs(progress.theta).sum() + estimate[:-1] @ np.abs(columns.shift)  # of the terms of a predictor
    stderr = spread * np.sqrt(2 * progress.history[-1] / design.rows)
    return bool(np.any(EPS * size * spread > LOSS[progress.tol > TIGHT] * np.maximum(estimate, stderr)))


def _refine(objective: Objective, progress: Progress, inverse: Preconditioner) -> None:
    """Newton's steps from a gradient in doubled precision. They are taken in the user's units, to round only once."""
    design, columns = objective.design, objective.design.columns
    coef, b = columns.restore(progress.theta)
    before, settled = np.inf, False
    del progress.history[progress.n_iter :]
    for _ in range(MAX_REFINEMENTS):
        theta = columns.change(coef, b)
        if design.stored is None or design.rows * design.width <= max(SPARSE_CELLS, 8 * design.stored):
            found = Evaluation(*doubled.least_squares(design, coef[0], b[0])).penalised(theta, objective.ridge)
        else:
            found = objective(theta)
        cost, step = float(found.cost), -inverse.solve(found.grad)
        progress.gap = float(-np.vdot(found.grad, step) / 2)
        progress.history.append(cost)
        if progress.n_iter >= progress.max_iter and progress.gap > progress.tol * cost:
            progress.code = Code.MAX_ITER
            break
        more, more_b = columns.restore(step)
        coef, b = coef + more, b + more_b
        # Each step gains many digits, until it is down to the coefficients' own rounding.
        size = np.abs(step).max()
        settled = not EPS**2 * np.abs(theta).sum() < size <= before / 2 or np.all(
            np.abs(np.append(more, more_b)) <= LOSS[0] * np.abs(np.append(coef, b))
        )
        if settled or not np.isfinite(size):
            rounding = EPS * (np.abs(theta).sum() + np.abs(coef[0]) @ np.abs(columns.shift))
            close = progress.gap <= max(progress.tol * cost, (100 * rounding) ** 2)
            progress.code = Code.CONVERGED if close else Code.STALLED
            progress.history[-1] = max(cost - progress.gap, 0.0)
            break
        before = size
    else:
        progress.code = Code.STALLED
    progress.theta, progress.refined = columns.change(coef, b), (coef, b)
