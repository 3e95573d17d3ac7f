"""Which solver a problem gets, and where it starts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from jaxreg.design.split import Design
from jaxreg.fitting import exact, least_squares, outliers, sampled
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.sampled import Descent
from jaxreg.inference import rank
from jaxreg.solvers import curvature
from jaxreg.solvers.curvature import Form
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.optimiser import is_optimiser
from jaxreg.solvers.preconditioner import Preconditioner
from jaxreg.solvers.search import Search
from jaxreg.status import Code

SOLVERS = ("auto", "lbfgs", "newton")
SUBSAMPLE = 16  # a start from one row in this many costs less than a pass for each of its iterations
ROWS_PER_PARAMETER = 25  # that the subsample's rarest class must have for its fit to be a good start
LEAST_ROWS_PER_PARAMETER = 2  # will do where the passes read from a disk
KEPT_PER_PARAMETER = 150  # rows in memory, with which each pass gains two digits of the gap
DEAR_HESSIAN = 1200  # multiplications for each cell, which take about as long as ten readings from a disk
SUBSAMPLE_PRIOR = 0.01  # the precision of a prior that keeps the subsample's fit finite
SUBSAMPLE_GAP = 0.03  # of the gap that sampling itself leaves
SUBSAMPLE_ITERATIONS = 30
PATIENT_PASSES = 50  # sampled curvature seldom needs more
NEWTON_PRICE = 0.5  # of a few Newton iterations, in passes for each parameter


Attempt = Callable[[Objective, Progress, bool], None]  # the last argument asks for QR in place of Cholesky


def require_known(solver: object) -> None:
    if not is_optimiser(solver) and not (isinstance(solver, str) and solver in SOLVERS):
        names = ", ".join(map(repr, SOLVERS))
        raise ValueError(f"solver is {solver!r}, but must be one of {names}, or an optimiser such as optax.adam(0.1)")


def solve(objective: Objective, progress: Progress, attempt: Attempt, lengths: np.ndarray | None = None) -> None:
    """Take `progress` to its end: quickly, or else without dependent columns, or else carefully.

    Of many optima it takes the shortest, in columns scaled to a range of 1 or with coefficients times `lengths`.
    """
    design, start = objective.design, progress.theta
    attempt(objective, progress, False)
    if progress.code is Code.ILL_CONDITIONED and not objective.ridge.any() and len(null := rank.null_space(design)):
        objective = replace(objective, design=rank.without(design, null))
        progress.code, progress.theta, progress.history, progress.null = Code.RUNNING, start, [], null
        attempt(objective, progress, False)
    if progress.code is Code.ILL_CONDITIONED:
        progress.code = Code.RUNNING
        attempt(objective, progress, True)
    if progress.null is not None:
        theta = progress.theta * (objective.design.columns.gain > 0)
        progress.theta = rank.shortest(theta, progress.null, design.spans() if lengths is None else lengths)
        progress.refined = progress.refined and _kept(progress.refined, design.columns.restore(progress.theta - theta))


def _kept(refined: tuple[np.ndarray, np.ndarray], change: tuple[np.ndarray, np.ndarray]) -> tuple:
    return refined[0] + change[0], refined[1] + change[1]


def automatic(rarest: float) -> Attempt:
    return partial(named, "auto", rarest)


def named(solver: str, rarest: float, objective: Objective, progress: Progress, careful: bool) -> None:
    """An attempt by one of `SOLVERS`. `rarest` is the share of the rows that the rarest class has."""
    auto, form = solver == "auto", sampled.fast_form(objective)
    if auto and objective.family.quadratic and progress.max_iter and form is Form.CHOLESKY:
        least_squares.run(objective, progress, careful)
    elif careful:
        outliers.across_plateaus(objective, progress, lambda: _descend(objective, progress, Form.QR))
    elif solver == "lbfgs" or (auto and not exact.is_small(objective)):
        start, budget = progress.theta, _budget(objective) if auto else np.inf
        descent = Descent(objective, progress, form, budget=budget, wary=not objective.family.quadratic)
        if progress.max_iter and (part := _subsample(objective, rarest, start)) is not None:
            descent.preconditioner = _from_subsample(objective, part, progress, form)
            descent.float32_after = sampled.FLOAT32_AFTER
        if not (auto and _passes_are_dear(objective)):
            descent.run()
        if descent.startled:  # the subsample may have missed a row that its fit gets vastly wrong
            progress.theta = start
            if not outliers.present(objective) or start.size > outliers.NEWTON_PARAMETERS:
                outliers.across_plateaus(objective, progress, lambda: _descend(objective, progress, form, budget))
    if progress.code is Code.RUNNING:
        outliers.across_plateaus(objective, progress, lambda: exact.run(objective, progress))


def _descend(objective: Objective, progress: Progress, form: Form, budget: float = np.inf) -> Search:
    return Descent(objective, progress, form, budget=budget).run().search


def _budget(objective: Objective) -> float:
    """The passes after which Newton's method takes over: the sampled curvature ignores how classes pair up."""
    outputs, q = objective.shape
    if outputs == 1 or outputs * q > exact.MAX_PARAMETERS:
        return np.inf
    return PATIENT_PASSES + NEWTON_PRICE * outputs * q


def _passes_are_dear(objective: Objective) -> bool:
    """Whether the rows are read afresh, and too few fit in memory for their curvature to keep the passes few."""
    design, parameters = objective.design, objective.design.outputs * objective.design.width
    kept = design.at_hand.rows
    few = kept < design.rows and (design.outputs > 1 or kept < KEPT_PER_PARAMETER * parameters)
    return few and design.stored is None and parameters**2 <= DEAR_HESSIAN * design.width


def _subsample(objective: Objective, rarest: float, start: np.ndarray) -> Design | None:
    design = objective.design
    if design.at_hand is not design:
        return design.at_hand if design.at_hand.rows * rarest >= LEAST_ROWS_PER_PARAMETER * design.width else None
    if start[:, :-1].any() or design.rows * rarest < SUBSAMPLE * ROWS_PER_PARAMETER * design.width:
        return None
    return design.thinned(SUBSAMPLE).copied(np.float64)


def _from_subsample(objective: Objective, rows: Design, progress: Progress, form: Form) -> Preconditioner | None:
    """Move to a subsample's optimum, which is a few passes from the whole's. Its curvature may serve them all."""
    size, part = rows.rows, replace(objective, design=rows)
    if rows.total == 0:
        return None
    # The subsample's optimum is about one unit of cost a parameter from the whole's; no need to get closer.
    trial = Progress(progress.theta, tol=SUBSAMPLE_GAP * progress.theta.size / size, max_iter=SUBSAMPLE_ITERATIONS)
    if progress.theta[:, :-1].any():  # a start that is nearer already needs only the curvature
        trial.tol = np.inf
    first = Descent(replace(part, ridge=part.ridge + SUBSAMPLE_PRIOR / size), trial, form, float32_after=np.inf)
    first.run()
    if trial.code is not Code.CONVERGED or first.preconditioner is None:
        return None
    progress.theta = trial.theta
    if curvature.misses_columns(objective, size):
        return None
    return curvature.sample(part, trial.theta, 0 * trial.theta, first.preconditioner, form, size)
