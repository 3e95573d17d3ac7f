"""The everyday entry point."""

import warnings
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from jaxreg import checks
from jaxreg.design.workers import float64_scope
from jaxreg.families import Family
from jaxreg.fitting import first_order, strategy
from jaxreg.fitting.estimation import estimate
from jaxreg.fitting.penalty import Amount, Penalty
from jaxreg.fitting.problem import MAX_ITER, TOL, Problem, limits
from jaxreg.fitting.result import Fit
from jaxreg.solvers.optimiser import Optimiser, is_optimiser
from jaxreg.status import ConvergenceWarning

MAX_EPOCHS = 100


def fit(
    X: Any,
    y: Any = None,
    family: str | Family = "linear",
    *,
    l2: Amount = 0.0,
    l1: Amount = 0.0,
    penalty_factors: Any = None,
    standardize: bool = False,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    solver: str | Optimiser = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    devices: Any = None,
    distributed: bool = False,
    checkpoint: str | PathLike | None = None,
) -> Fit:
    """Minimise the weighted mean of `loss(Xβ + b + offset, y)`, plus `l2 / 2 ‖β‖² + l1 ‖β‖₁`, in float64.

    Args:
        X: A row for each example: dense, sparse, memory-mapped or sharded. The columns need no scaling. Without `y`,
            a source of `(X, y)` batches that can be iterated again and again, or a function that makes one.
        y: Labels of any kind for "logistic", "probit" and "softmax"; otherwise numbers.
        family: "linear", "logistic", "softmax", "probit", "binomial", "poisson", "gamma", or a `Family`.
        l2: The ridge penalty: one number, or one for each column. The intercept has none.
        l1: The lasso penalty, likewise. It sets coefficients to exactly zero.
        penalty_factors: Multiplies both penalties for each column. 0 exempts one.
        standardize: Whether the penalties see the columns scaled to a standard deviation of 1.
        weights: 2 counts a row twice, and 0 leaves it out.
        offset: Added to the predictor: a value for each row, or for softmax each row and class.
        intercept: Whether to fit `b`.
        solver: "auto", "lbfgs", "newton" or any optax optimiser.
        tol: The bound on the estimated gap to the optimal cost, relative to the cost.
        max_iter: The most iterations, or with `batch_size` the most epochs.
        batch_size: Rows in a minibatch, for an optax optimiser.
        seed: Orders the minibatches.
        devices: Some of `jax.local_devices()`, over which to spread the rows.
        distributed: Whether each process of `jax.distributed` passes its own share of the rows.
        checkpoint: A file that holds the latest point. If it exists, the fit goes on from there.

    >>> model = fit([[1.0], [2.0], [3.0]], [3.0, 5.0, 7.0])
    >>> model.coef.round(6), round(model.intercept, 6)
    (array([2.]), 1.0)
    """
    _check_solver(solver, batch_size, seed)
    problem = Problem.read_anywhere(X, y, family, weights, offset, intercept, devices, distributed)
    penalty = Penalty.read(l1, l2, penalty_factors, standardize, problem.X.shape[1])
    if not (isinstance(solver, str) and solver == "auto") and np.any(penalty.l1):
        raise ValueError('l1 has a solver of its own, which gives exact zeros; leave solver="auto"')
    if isinstance(solver, str):
        attempt, (tol, max_iter) = solver, limits(tol, max_iter, problem.tol)
    else:
        attempt = partial(first_order.run, solver, batch_size, seed)
        tol, max_iter = limits(tol, max_iter, TOL, MAX_EPOCHS if batch_size else MAX_ITER)
    with float64_scope(problem.cells):
        model = estimate(problem, penalty, tol, max_iter, attempt, checkpoint)
    if model.stopped_short:
        warnings.warn(model.message, ConvergenceWarning, stacklevel=2)
    return model


def _check_solver(solver: Any, batch_size: Any, seed: Any) -> None:
    strategy.require_known(solver)
    if batch_size is not None:
        checks.whole("batch_size", batch_size, 1)
        checks.whole("seed", seed, 0)
        if not is_optimiser(solver):
            raise ValueError(f"batch_size needs an optax optimiser, such as solver=optax.sgd(0.1), not {solver!r}")
