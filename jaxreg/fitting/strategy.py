"""Which solver a problem gets, and where it starts."""

from dataclasses import replace
from functools import partial

import numpy as np

from jaxreg.fitting import exact, sampled, wide
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.sampled import Descent
from jaxreg.solvers import curvature
from jaxreg.solvers.curvature import Form
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.preconditioner import Preconditioner, factorise
from jaxreg.status import Code

SOLVERS = ("auto", "lbfgs", "newton")
SUBSAMPLE = 16  # a start from one row in this many costs less than a pass for each of its iterations
ROWS_PER_PARAMETER = 25  # that the subsample's rarest class must have for its fit to be a good start
SUBSAMPLE_PRIOR = 0.01  # the precision of a prior that keeps the subsample's fit finite
SUBSAMPLE_ITERATIONS = 30
PATIENT_PASSES = 50  # sampled curvature seldom needs more
NEWTON_PRICE = 0.5  # of a few Newton iterations, in passes for each parameter


def solve(objective: Objective, progress: Progress, solver: str, rarest: float) -> None:
    """Take `progress` to its end. `rarest` is the share of the rows that the rarest class has."""
    design, auto, form = objective.design, solver == "auto", sampled.fast_form(objective)
    if auto and wide.suits(objective):
        wide.run(objective, progress, partial(solve, solver=solver, rarest=rarest))
    elif auto and exact.is_small(objective):
        pass
    elif auto and objective.family.quadratic and progress.max_iter and form is Form.CHOLESKY:
        _direct(objective, progress)
    elif solver != "newton":
        descent = Descent(objective, progress, form, budget=_budget(objective) if auto else np.inf)
        if design.rows * rarest >= SUBSAMPLE * ROWS_PER_PARAMETER * design.width:
            descent.preconditioner = _from_subsample(objective, progress, form)
            descent.float32_after = sampled.FLOAT32_AFTER
        descent.run()
    if progress.code is Code.RUNNING:
        exact.run(objective, progress)
    if progress.code is Code.ILL_CONDITIONED:
        progress.code = Code.RUNNING
        Descent(objective, progress, Form.QR).run()


def _budget(objective: Objective) -> float:
    """The passes after which Newton's method takes over: the sampled curvature ignores how classes pair up."""
    outputs, q = objective.shape
    if outputs == 1 or outputs * q > exact.MAX_PARAMETERS:
        return np.inf
    return PATIENT_PASSES + NEWTON_PRICE * outputs * q


def _direct(objective: Objective, progress: Progress) -> None:
    """Solve the normal equations, then refine the solution against the rows themselves."""
    design, start = objective.design, progress.theta

    def residual(rows: slice) -> np.ndarray:
        return design.y[rows] - start[0, -1] - (0 if design.offset is None else design.offset[rows, 0])

    gram, right, rounding = design.moments(residual)
    inverse = factorise(gram, objective.ridge, rounding)
    solution = inverse.solve(right[None])
    progress.theta, progress.history = start + solution, [np.nan, np.nan]
    state = Descent(objective, progress, Form.CHOLESKY, inverse, float32_after=np.inf).run()
    progress.history[0] = progress.history[1] + float(np.vdot(right, solution)) / 2
    progress.take_last_step(state.search)


def _from_subsample(objective: Objective, progress: Progress, form: Form) -> Preconditioner | None:
    """Move to a subsample's optimum, which is a few passes from the whole's. Its curvature may serve them all."""
    size = objective.design.rows // SUBSAMPLE
    part = replace(objective, design=objective.design.thinned(SUBSAMPLE).copied(np.float64))
    if part.design.total == 0:
        return None
    # The subsample's optimum is about one unit of cost a parameter from the whole's; no need to get closer.
    trial = Progress(progress.theta, tol=0.03 * progress.theta.size / size, max_iter=SUBSAMPLE_ITERATIONS)
    first = Descent(replace(part, ridge=part.ridge + SUBSAMPLE_PRIOR / size), trial, form, float32_after=np.inf)
    first.run()
    if trial.code is not Code.CONVERGED or first.preconditioner is None:
        return None
    progress.theta = trial.theta
    if curvature.misses_columns(objective, size):
        return None
    return curvature.sample(part, trial.theta, 0 * trial.theta, first.preconditioner, form, size)
