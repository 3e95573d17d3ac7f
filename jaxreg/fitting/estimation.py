"""From a checked problem to its `Fit`."""

from dataclasses import replace
from functools import partial
from os import PathLike

import numpy as np

from jaxreg.fitting import messages, outcome, outliers, strategy
from jaxreg.fitting.checkpoint import Checkpoint
from jaxreg.fitting.outcome import Outcome
from jaxreg.fitting.penalty import Penalty, Rates, centred
from jaxreg.fitting.problem import MAX_ITER, Problem
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.result import Fit
from jaxreg.fitting.strategy import Attempt
from jaxreg.inference import separation
from jaxreg.inference.evidence import Evidence
from jaxreg.solvers.objective import Theta
from jaxreg.status import Code, Status


def estimate(
    problem: Problem,
    penalty: Penalty,
    tol: float,
    max_iter: int,
    solver: str | Attempt = "auto",
    checkpoint: str | PathLike | None = None,
) -> Fit:
    """Fit from a cold start, and keep what a summary needs. Call it within `float64_scope`."""
    objective, theta = problem.unpenalised()
    design, rates = objective.design, penalty.rates(penalty.units(objective.design))
    named = partial(strategy.named, solver if isinstance(solver, str) else "auto", problem.target.rarest)
    attempt, rescue_iter = (named, max_iter) if isinstance(solver, str) else (solver, MAX_ITER)
    progress = Progress(theta, tol, max_iter)
    if file := checkpoint is not None and Checkpoint(checkpoint, objective):
        progress.theta, progress.keep = file.load(theta), file.save
    end = outcome.reach(objective, rates, progress, attempt, named, rescue_iter)
    # A fresh design holds the caller's arrays, but none of the copies that were made of them.
    kept, last = replace(end.objective, design=design.afresh()), end.progress.theta
    smooth_cost = end.progress.history[-1] - float(abs(last).dot(rates.lasso).sum())
    doubt = 2 * end.progress.gap if rates.lasso.any() and end.progress.code is Code.CONVERGED else 0.0
    proof = Evidence(kept, last, smooth_cost, doubt, problem.weighted, design.checksum(), problem.target.totals)
    found = conclude(problem, penalty, rates, theta, end, proof)
    if file:
        file.save(last, last=True)
    return found


def conclude(
    problem: Problem, penalty: Penalty, rates: Rates, start: Theta, end: Outcome, evidence: Evidence | None = None
) -> Fit:
    """The result in the user's units and words."""
    objective, progress, target = end.objective, end.progress, problem.target
    cost = progress.history[-1]
    if not np.isfinite(cost):
        problem.require_finite()
        raise ValueError("the cost is not finite in float64; rescale the largest values of X, y or offset")
    if problem.own and outcome.is_bottomless(objective, start, progress):
        raise ValueError("the cost falls without bound; a loss must be least at a good fit, so check its sign")

    message = [messages.ending(progress)]
    if progress.code is not Code.CONVERGED and outliers.present(objective):
        message.append(messages.wild(problem.origin.names(objective.design.wild)))
    if end.separated:
        l2_used, has_classes = separation.penalty(objective), target.classes is not None
        message.insert(0, messages.separated(problem.origin.names(end.separating), l2_used, has_classes))
    if len(end.dependent):
        message.append(messages.dependent(problem.origin.names(end.dependent)))
    message += filter(None, [problem.origin.note])
    coef, b = progress.refined or objective.design.columns.restore(progress.theta)
    if problem.family.symmetric:
        coef, b = centred(coef, rates), b - b.mean()
    return Fit(
        family=problem.family.name,
        coef=coef[0] if target.outputs == 1 else np.ascontiguousarray(coef.T),
        intercept=float(b[0]) if target.outputs == 1 else b,
        classes=target.classes,
        cost=cost,
        status=Status.SEPARATED if end.separated else progress.code.status,
        message=" ".join(message),
        n_iter=progress.n_iter,
        history=np.array(progress.history),
        dependent=end.dependent,
        separating=end.separating,
        l1=penalty.l1,
        l2=penalty.l2,
        had_offset=problem.has_offset,
        own=problem.own,
        origin=problem.origin,
        evidence=evidence,
        stopped_short=progress.code is not Code.CONVERGED,
    )
