"""The everyday entry point."""

import warnings
from typing import Any

import jax
import numpy as np

from jaxreg import checks, families
from jaxreg.design.build import build
from jaxreg.design.dense import Dense
from jaxreg.design.workers import quiet_blas
from jaxreg.fitting import first_order, inputs, labels, strategy
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.result import Fit
from jaxreg.inference import separation
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.optimiser import Optimiser, is_optimiser
from jaxreg.status import Code, ConvergenceWarning

TOL = 1e-10  # the gap is an estimate; this keeps the true one under 1e-9
SMALL_TOL = 1e-20  # coefficients are right to about the square root of the gap
SMALL_CELLS = 10**6
MAX_ITER = 1000
MAX_EPOCHS = 100


def fit(
    X: Any,
    y: Any,
    family: str = "linear",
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
        y: Numbers for "linear"; labels of any kind for "logistic" and "softmax".
        family: "linear", "logistic" or "softmax".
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
    model, X = families.named(family), inputs.matrix(X)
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

    if model.targets == "real":
        classes, y, totals = None, inputs.numbers("y", y, m), None
    else:
        classes, y, totals = labels.encode(inputs.per_row("y", y, m), weights, model)
    outputs = len(totals) if model.targets == "classes" and totals is not None else 1
    offset = inputs.offset(offset, m, outputs)

    with jax.enable_x64(True), np.errstate(all="ignore"), quiet_blas():
        design = build(X, y, weights, offset, outputs, intercept)
        gain = design.columns.gain
        objective = Objective(model, design, np.append(l2 * gain[:-1] * gain[:-1], 0))
        start, rarest = _start(design, totals), 1.0 if totals is None else totals.min() / totals.sum()
        progress = Progress(start, tol, max_iter)
        if isinstance(solver, str):
            strategy.solve(objective, progress, solver, rarest)
        else:
            first_order.run(objective, progress, solver, batch_size, seed)
        separated = progress.code is Code.SEPARATED
        if separated:
            named = isinstance(solver, str)
            progress = Progress(start, tol, max_iter if named else MAX_ITER)
            strategy.solve(separation.penalised(objective), progress, solver if named else "auto", rarest)

    if not np.isfinite(progress.history[-1]):
        checks.require_finite("X", np.asarray(X))
        raise ValueError("the cost overflows float64; rescale the largest values of X, y or offset")
    code = Code.SEPARATED if separated else progress.code
    message = _message(progress, separated)
    if progress.code is not Code.CONVERGED:
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    coef, b = design.columns.restore(progress.theta)
    if outputs > 1:
        coef, b = coef - coef.mean(axis=0), b - b.mean()
    return Fit(
        family=model.name,
        coef=coef[0] if outputs == 1 else np.ascontiguousarray(coef.T),
        intercept=float(b[0]) if outputs == 1 else b,
        classes=classes,
        cost=progress.history[-1],
        status=code.status,
        message=message,
        history=np.array(progress.history),
        had_offset=offset is not None,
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


def _start(design: Dense, totals: np.ndarray | None) -> np.ndarray:
    """Zero coefficients, and about the best intercept for them."""
    theta = np.zeros((design.outputs, design.width))
    if design.columns.gain[-1]:
        if totals is None:
            theta[0, -1] = design.mean(design.y)
        else:
            logs = np.log(totals)
            theta[:, -1] = logs[1] - logs[0] if design.outputs == 1 else logs - logs.mean()
        if design.offset is not None:
            theta[:, -1] -= design.mean(design.offset)
    return theta


def _message(progress: Progress, separated: bool) -> str:
    after = f"after {progress.n_iter} iteration{'s' * (progress.n_iter != 1)}"
    gap = f"an estimated {progress.gap / max(progress.history[-1], 1e-300):.0e} (relative) above the optimal cost"
    ending = {
        Code.CONVERGED: f"Converged {after}.",
        Code.MAX_ITER: f"Stopped at max_iter {after}, {gap}. Raise max_iter.",
        Code.STALLED: f"No step lowered the cost {after}, {gap}. Add some l2, or drop nearly dependent columns.",
        Code.NONFINITE: f"Diverged {after}; this is the last finite point. Lower the learning rate.",
    }[progress.code]
    if not separated:
        return ending
    return (
        f"The classes are separated, so the cost has no minimum. This is the fit for l2 = {separation.L2:g} on "
        f"columns scaled to a range of 1; pass l2 to choose a penalty yourself. {ending}"
    )
