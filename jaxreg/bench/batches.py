"""Contests of many fits. An answer has a first axis for the fits, and its gap is that of the worst."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

import jaxreg
from jaxreg.batches.resampling import Resampler
from jaxreg.bench import outside, peers, reference
from jaxreg.bench.peers import Answer, Contest, Peer
from jaxreg.bench.workloads import Problem
from jaxreg.design.workers import THREADS

RESAMPLES = 1000
FOLDS = 5
RIDGES = np.geomspace(1, 1e-6, 20)
LASSOS = 100
SOLVERS = ("newton-cholesky", "lbfgs", "newton-cg")

Case = tuple[Problem, float, float]  # with its l2 and l1


def _stacked(answers: Iterable[Answer]) -> Answer:
    coef, intercept = zip(*answers, strict=True)
    return np.array(coef), np.ravel(intercept)


def _worst_gap(cases: Callable[[Problem], Iterable[Case]], problem: Problem, best: Answer, answer: Answer) -> float:
    def cost(case: Case, found: Answer, i: int) -> float:
        return reference.cost(case[0], found[0][i], found[1][i], case[1]) + case[2] * np.abs(found[0][i]).sum()

    gaps = np.array([cost(case, answer, i) / cost(case, best, i) - 1 for i, case in enumerate(cases(problem))])
    return gaps[np.argmax(np.abs(gaps))]


def _separate(problem: Problem) -> Iterator[Case]:
    return ((Problem(X, y, problem.family), problem.l2, 0.0) for X, y in zip(problem.X, problem.y, strict=True))


def _many(problem: Problem, **options: Any) -> Answer:
    found = jaxreg.fit_many(*problem, l2=problem.l2, **options)
    return found.coef, found.intercept


def _loop(peer: Peer, problem: Problem, tol: float) -> Answer:
    return _stacked(peer.fit(each, tol) for each, _, _ in _separate(problem))


def _resamples(problem: Problem) -> Iterator[Case]:
    X, y, family = problem
    for i in range(RESAMPLES):
        rows = np.repeat(np.arange(len(y)), Resampler(0, len(y)).times(i))
        yield Problem(X[rows], y[rows], family), problem.l2, 0.0


def _bootstrap(problem: Problem, **options: Any) -> Answer:
    found = jaxreg.bootstrap(*problem, l2=problem.l2, n_resamples=RESAMPLES, **options).fits
    return found.coef, found.intercept


def _sklearn_bootstrap(solver: str, problem: Problem, tol: float) -> Answer:
    """Each resample is its distinct rows with weights, and starts from the fit of the whole."""
    from sklearn.linear_model import LogisticRegression  # pyright: ignore[reportMissingImports]

    (X, y, _), found = problem, []
    model: Any = LogisticRegression(solver=solver, tol=tol, max_iter=peers.MAX_ITER, warm_start=True).fit(X, y)
    whole = model.coef_, model.intercept_
    for i in range(RESAMPLES):
        counts = Resampler(0, len(y)).times(i)
        rows, (model.coef_, model.intercept_) = np.flatnonzero(counts), map(np.copy, whole)
        model.fit(X.take(rows, axis=0), y[rows], counts[rows])
        found.append((model.coef_[0], model.intercept_))
    return _stacked(found)


def _fold_labels(problem: Problem) -> np.ndarray:
    return np.arange(len(problem.y)) % FOLDS


def _training_sets(problem: Problem) -> Iterator[Case]:
    for rows in (_fold_labels(problem) != k for k in range(FOLDS)):
        part = Problem(problem.X[rows], problem.y[rows], problem.family)
        yield from ((part, l2, 0.0) for l2 in RIDGES)


def _cross_validate(problem: Problem, **options: Any) -> Answer:
    found = jaxreg.cross_validate(*problem, l2=RIDGES, folds=_fold_labels(problem), **options).paths
    return np.concatenate([each.coef for each in found]), np.concatenate([each.intercept for each in found])


def _sklearn_cv(solver: str, problem: Problem, tol: float) -> Answer:
    from sklearn.linear_model import LogisticRegressionCV  # pyright: ignore[reportMissingImports]
    from sklearn.model_selection import PredefinedSplit  # pyright: ignore[reportMissingImports]

    strengths: Any = RIDGES * len(problem.y) * (1 - 1 / FOLDS)
    options: Any = {"cv": PredefinedSplit(_fold_labels(problem)), "scoring": "neg_log_loss", "max_iter": peers.MAX_ITER}
    model: Any = LogisticRegressionCV(alphas=strengths, solver=solver, tol=tol, **options).fit(problem.X, problem.y)
    found = model.coefs_paths_.reshape(FOLDS * len(RIDGES), -1)
    return found[:, :-1], found[:, -1]


def _lassos(problem: Problem) -> Any:
    """The usual grid. Everyone works it out inside their own time."""
    (m, p), y = problem.X.shape, problem.y
    slopes = np.einsum("m,mp->p", y - y.mean(), problem.X)  # BLAS would leave its threads spinning
    return float(abs(slopes).max()) / m * np.geomspace(1, 1e-3 if m > p else 1e-2, LASSOS)


def _path(problem: Problem, **options: Any) -> Answer:
    found = jaxreg.fit_path(*problem, l1=_lassos(problem), **options)
    return found.coef, found.intercept


def _lasso_path(problem: Problem, tol: float) -> Answer:
    from sklearn.linear_model import lasso_path  # pyright: ignore[reportMissingImports]

    (X, y, _), means = problem, problem.X.mean(axis=0)
    coef: Any = lasso_path(
        X - means, y - y.mean(), alphas=_lassos(problem), tol=tol, max_iter=peers.MAX_ITER, copy_X=False
    )[1]
    return coef.T, y.mean() - means @ coef


def _outside(name: str, threads: int, problem: Problem, tol: float) -> Answer:
    return outside.path(name, problem, _lassos(problem), tol, threads)


def _sklearn(adapter: Callable, name: str) -> tuple[Peer, ...]:
    return tuple(Peer(f"{name} {each}", "sklearn", ("logistic",), partial(adapter, each)) for each in SOLVERS)


LOOPS = tuple(
    each._replace(fit=partial(_loop, each), place=None) for each in peers.PEERS if each.module in ("sklearn", "glum")
)
PATHS = (
    *(
        Peer(name, module, ("linear", "logistic"), partial(_outside, module, threads), compiles=True, outside=True)
        for name, module, threads in (
            ("adelie, threaded", "adelie", THREADS),
            ("adelie", "adelie", 1),
            ("skglm", "skglm", 1),
        )
    ),
    Peer("lasso_path", "sklearn", ("linear",), _lasso_path),
)
CONTESTS = {
    "many": Contest(_many, LOOPS, partial(_worst_gap, _separate)),
    "bootstrap": Contest(_bootstrap, _sklearn(_sklearn_bootstrap, "sklearn"), partial(_worst_gap, _resamples)),
    "cv": Contest(_cross_validate, _sklearn(_sklearn_cv, "LogisticRegressionCV"), partial(_worst_gap, _training_sets)),
    "path": Contest(_path, PATHS, partial(_worst_gap, lambda each: [(each, 0.0, l1) for l1 in _lassos(each)])),
}
