"""Which solver a problem gets, and where it starts."""

from dataclasses import replace

import numpy as np

from jaxreg.fitting import exact, sampled
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.sampled import Descent
from jaxreg.solvers import curvature
from jaxreg.solvers.curvature import Form
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.preconditioner import from_gram
from jaxreg.status import Code

SOLVERS = ("auto", "lbfgs", "newton")
SUBSAMPLE = 16  # a start from one row in this many costs less than a pass for each of its iterations
ROWS_PER_PARAMETER = 50  # that the subsample's rarest class must have for its fit to be a good start
SUBSAMPLE_PRIOR = 0.01  # the precision of a prior that keeps the subsample's fit finite
SUBSAMPLE_ITERATIONS = 30


def solve(objective: Objective, progress: Progress, solver: str, rarest: float) -> None:
    """Take `progress` to its end. `rarest` is the share of the rows that the rarest class has."""
    if solver == "newton" or (solver == "auto" and exact.is_small(objective)):
        exact.run(objective, progress)
        if progress.code is Code.ILL_CONDITIONED:
            progress.code = Code.RUNNING
            Descent(objective, progress, Form.QR).run()
    elif (
        solver == "auto"
        and objective.family.quadratic
        and progress.max_iter
        and sampled.fast_form(objective) is Form.CHOLESKY
    ):
        _direct(objective, progress)
    elif objective.design.rows * rarest >= SUBSAMPLE * ROWS_PER_PARAMETER * objective.design.width / 2:
        _from_subsample(objective, progress)
    else:
        Descent(objective, progress, sampled.fast_form(objective)).run()


def _direct(objective: Objective, progress: Progress) -> None:
    """Solve the normal equations, then refine the solution against the rows themselves."""
    design, start = objective.design, progress.theta

    def residual(rows: slice) -> np.ndarray:
        return design.y[rows] - start[0, -1] - (0 if design.offset is None else design.offset[rows, 0])

    gram, right, rounding = design.moments(residual)
    inverse = from_gram(gram, objective.ridge, rounding)
    solution = inverse.solve(right[None])
    progress.theta, progress.history = start + solution, [np.nan, np.nan]
    state = Descent(objective, progress, Form.CHOLESKY, inverse, float32_after=np.inf).run()
    progress.history[0] = progress.history[1] + float(np.vdot(right, solution)) / 2
    progress.take_last_step(state.search)


def _from_subsample(objective: Objective, progress: Progress) -> None:
    """Fit a subsample first: its optimum is a few passes from the whole's, and its curvature serves them all."""
    design, form = objective.design, sampled.fast_form(objective)
    size = design.rows // SUBSAMPLE
    part, preconditioner = replace(objective, design=design.thinned(SUBSAMPLE).copied(np.float64)), None
    if part.design.total > 0:
        # The subsample's optimum is about one unit of cost a parameter from the whole's; no need to get closer.
        trial = Progress(progress.theta, tol=0.03 * progress.theta.size / size, max_iter=SUBSAMPLE_ITERATIONS)
        first = Descent(
            replace(part, ridge=part.ridge + SUBSAMPLE_PRIOR / size), trial, form, float32_after=np.inf
        )
        first.run()
        if trial.code is Code.CONVERGED:
            progress.theta = trial.theta
            if not curvature.misses_columns(objective, size):
                preconditioner = curvature.sample(
                    part, trial.theta, 0 * trial.theta, first.preconditioner, form, size
                )
    Descent(objective, progress, form, preconditioner, float32_after=sampled.FLOAT32_AFTER).run()
