"""The everyday entry point."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxreg import checks, families
from jaxreg.design.build import build
from jaxreg.design.workers import float64_scope
from jaxreg.families import Family
from jaxreg.fitting import first_order, inputs, messages, outcome, outliers, start, strategy, targets
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.result import Fit
from jaxreg.inference import evidence, separation
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.optimiser import Optimiser, is_optimiser
from jaxreg.status import Code, ConvergenceWarning, Status

TOL = 1e-10  # the gap is an estimate; this keeps the true one under 1e-9
SMALL_TOL = 1e-20  # coefficients are right to about the square root of the gap
SMALL_CELLS = 10**6
MAX_ITER = 1000
MAX_EPOCHS = 100


def fit(
    X: Any,
    y: Any,
    family: str | Family = "linear",
    *,
    l2: float = 0.0,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    solver: str | Optimiser = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
) -> Fit:
    """Minimise the weighted mean of `loss(Xβ + b + offset, y)`, plus `l2 / 2 ‖β‖²`, to float64 accuracy.

    Args:
        X: A row for each example. The columns need no scaling.
        y: Labels of any kind for "logistic", "probit" and "softmax"; otherwise numbers.
        family: "linear", "logistic", "softmax", "probit", "binomial", "poisson", "gamma", or a `Family`.
        l2: The penalty on the coefficients of the columns as given. The intercept has none.
        weights: 2 counts a row twice, and 0 leaves it out.
        offset: Added to the predictor: a value for each row, or for softmax each row and class.
        intercept: Whether to fit `b`.
        solver: "auto", "lbfgs", "newton" or any optax optimiser.
        tol: The bound on the estimated gap to the optimal cost, relative to the cost.
        max_iter: The most iterations, or with `batch_size` the most epochs.
        batch_size: Rows in a minibatch, for an optax optimiser.
        seed: Orders the minibatches.

    >>> model = fit([[1.0], [2.0], [3.0]], [3.0, 5.0, 7.0])
    >>> model.coef.round(6), round(model.intercept, 6)
    (array([2.]), 1.0)
    """
    model, X = families.resolve(family), inputs.matrix(X)
    m, p = X.shape
    if not isinstance(intercept, bool | np.bool):
        raise TypeError(f"intercept must be True or False, not {intercept!r}")
    if m == 0 or p + intercept == 0:
        raise ValueError(f"X has shape {X.shape}, so there are no {'columns' if m else 'rows'} to fit")
    l2, weights = checks.nonnegative("l2", l2), inputs.weights(weights, m)
    _check_solver(solver, batch_size, seed)
    small = m * p <= SMALL_CELLS and not is_optimiser(solver)
    tol = (SMALL_TOL if small else TOL) if tol is None else checks.nonnegative("tol", tol)
    max_iter = (MAX_EPOCHS if batch_size else MAX_ITER) if max_iter is None else checks.whole("max_iter", max_iter, 0)

    target = targets.read(y, m, weights, model)
    offset = inputs.offset(offset, m, target.outputs)

    named = partial(strategy.named, solver if isinstance(solver, str) else "auto", target.rarest)
    attempt = named if isinstance(solver, str) else partial(first_order.run, solver, batch_size, seed)
    with float64_scope(m * p):
        design = build(X, target.y, weights, offset, target.outputs, intercept)
        gain = design.columns.gain
        theta, unit = start.choose(model, design, target.totals)
        objective = Objective(model, design, np.append(l2 * gain[:-1] * gain[:-1], 0), unit)
        progress = Progress(theta, tol, max_iter)
        end = outcome.reach(objective, progress, attempt, named, max_iter if attempt is named else MAX_ITER)
        progress, cost = end.progress, end.progress.history[-1]
        if not np.isfinite(cost):
            checks.require_finite("X", np.asarray(X))
            raise ValueError("the cost is not finite in float64; rescale the largest values of X, y or offset")

        own = None if model in families.FAMILIES.values() else model
        if own and outcome.is_bottomless(objective, theta, progress):
            raise ValueError("the cost falls without bound; a loss must be least at a good fit, so check its sign")

        message = [messages.ending(progress)]
        if progress.code is not Code.CONVERGED and outliers.present(objective):
            message.append(messages.wild(inputs.names(design.wild)))
        if end.separated:
            l2_used, has_classes = separation.penalty(objective), target.classes is not None
            message.insert(0, messages.separated(inputs.names(end.separating), l2_used, has_classes))
        if len(end.dependent):
            message.append(messages.dependent(inputs.names(end.dependent)))
        coef, b = progress.refined or design.columns.restore(progress.theta)
        # A fresh design holds the caller's arrays, but none of the copies that were made of them.
        kept = replace(end.objective, design=replace(design))
        proof = evidence.Evidence(kept, progress.theta, cost, weights is not None, evidence.checksum(design))

    if progress.code is not Code.CONVERGED:
        warnings.warn(" ".join(message), ConvergenceWarning, stacklevel=2)
    if model.symmetric:
        coef, b = coef - coef.mean(axis=0), b - b.mean()
    return Fit(
        family=model.name,
        coef=coef[0] if target.outputs == 1 else np.ascontiguousarray(coef.T),
        intercept=float(b[0]) if target.outputs == 1 else b,
        classes=target.classes,
        cost=cost,
        status=Status.SEPARATED if end.separated else progress.code.status,
        message=" ".join(message),
        history=np.array(progress.history),
        dependent=end.dependent,
        separating=end.separating,
        l2=l2,
        had_offset=offset is not None,
        own=own,
        evidence=proof,
    )


def _check_solver(solver: Any, batch_size: Any, seed: Any) -> None:
    if not is_optimiser(solver) and not (isinstance(solver, str) and solver in strategy.SOLVERS):
        names = ", ".join(map(repr, strategy.SOLVERS))
        raise ValueError(f"solver is {solver!r}, but must be one of {names}, or an optimiser such as optax.adam(0.1)")
    if batch_size is not None:
        checks.whole("batch_size", batch_size, 1)
        checks.whole("seed", seed, 0)
        if not is_optimiser(solver):
            raise ValueError(f"batch_size needs an optax optimiser, such as solver=optax.sgd(0.1), not {solver!r}")
