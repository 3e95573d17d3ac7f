"""Choosing a penalty by how well it predicts rows that it has not seen."""

import pathlib
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxreg.batches import folds as fold_rows
from jaxreg.batches import grid as grids
from jaxreg.batches.path import Path, follow
from jaxreg.design import tiles
from jaxreg.design.workers import float64_scope
from jaxreg.families import Family
from jaxreg.fitting import inputs
from jaxreg.fitting.estimation import estimate
from jaxreg.fitting.penalty import Penalty
from jaxreg.fitting.problem import Problem, limits
from jaxreg.fitting.result import Fit
from jaxreg.meter import meter
from jaxreg.plots import canvas, paths
from jaxreg.pure.descent import Limits
from jaxreg.status import ConvergenceWarning

SCORES = {"loss": "mean loss", "error": "share misclassified"}
SCORED_CELLS = 2**20  # of X or of predictors, at a time


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """`best` and `one_se` are places in `l1`, `l2`, `mean` and `stderr`. A lower score is better."""

    l1: Float[np.ndarray, " n"] = field(repr=False)
    l2: Float[np.ndarray, " n"] = field(repr=False)
    score: str
    scores: Float[np.ndarray, "folds n"] = field(repr=False)
    mean: Float[np.ndarray, " n"] = field(repr=False)  # over the folds, by their weight
    stderr: Float[np.ndarray, " n"] = field(repr=False)
    best: int
    one_se: int  # the strongest penalty whose mean is within one standard error of the best
    model: Fit  # refitted on all the rows, at the best penalty
    model_one_se: Fit = field(repr=False)
    paths: list[Path] = field(repr=False)  # each fold's fits
    test_rows: list[Int[np.ndarray, " rows"]] = field(repr=False)

    def plot(self, path: str | pathlib.Path | None = None, ax: Any = None) -> Any:
        """The score against the penalty, as a Matplotlib figure, saved to `path` if one is given."""
        curve = self.mean, self.stderr, self.best, self.one_se
        return canvas.saved(paths.validation(*self.paths[0].grid.varying, *curve, SCORES[self.score], ax), path)


def cross_validate(
    X: Any,
    y: Any,
    family: str | Family = "linear",
    *,
    l1: Any = None,
    l2: Any = None,
    folds: Any = 5,
    seed: int = 0,
    score: str = "loss",
    penalty_factors: Any = None,
    standardize: bool = False,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
) -> CrossValidation:
    """`fit_path` without each fold in turn, scored on that fold, and then `fit` on all rows at the best penalty.

    Args:
        folds: A count, for shuffled folds that each have their share of every class. Or your own: a label for each
            row, pairs of training and test rows, or a splitter of scikit-learn's.
        seed: Shuffles the rows.
        score: "loss" for the family's mean loss, or "error" for the share of classes that are predicted wrongly.
    """
    problem = Problem.read(X, y, family, weights, offset, intercept)
    penalty = Penalty.read(0.0, 0.0, penalty_factors, standardize, problem.X.shape[1])
    rule, parts = Limits(*limits(tol, max_iter, problem.tol)), fold_rows.read(folds, problem, seed)
    if score not in (scores := list(SCORES)[: 1 + (problem.target.totals is not None)]):
        raise ValueError(f"score is {score!r}, but for this y it must be {' or '.join(map(repr, scores))}")
    each_weight = np.ones(problem.rows) if problem.weights is None else problem.weights
    sizes = np.array([each_weight[each.test].sum(dtype=float) for each in parts])
    if not sizes.all():
        raise ValueError(f"fold {np.argmin(sizes)} has no rows with weight to test on")

    with float64_scope(problem.cells):
        grid, found = grids.read(l1, l2, problem, penalty), []
        with meter("cross_validate", len(parts) * len(grid.l1)) as advance:
            for k, fold in enumerate(parts):
                try:
                    training = problem.reweighted(fold.training(problem.rows))
                except ValueError as error:
                    raise ValueError(f"without fold {k}, {error}; merge rare classes, or pass other folds") from None
                found.append(follow(training, training.unpenalised(), penalty, grid, rule, advance))
        table = np.stack([_score(problem, path, fold.test, score) for path, fold in zip(found, parts, strict=True)])
        mean, stderr = _pooled(table, sizes / sizes.sum())
        best = int(grid.order[np.argmin(np.nan_to_num(mean[grid.order], nan=np.inf, posinf=np.inf))])
        one_se = int(next((i for i in grid.order if mean[i] <= mean[best] + stderr[best]), best))
        chosen = {i: penalty._replace(l1=float(grid.l1[i]), l2=float(grid.l2[i])) for i in (best, one_se)}
        models = {i: estimate(problem, each, *rule) for i, each in chosen.items()}
    for k, path in enumerate(found):
        path.warn(f"fits without fold {k}")
    for model in (each for each in models.values() if each.stopped_short):
        warnings.warn(model.message, ConvergenceWarning, stacklevel=2)
    ends = best, one_se, models[best], models[one_se]
    places = np.arange(problem.rows) if problem.origin.whole is None else np.flatnonzero(problem.origin.whole)
    return CrossValidation(*grid, score, table, mean, stderr, *ends, found, [places[fold.test] for fold in parts])


def _score(problem: Problem, path: Path, rows: Int[np.ndarray, " n"], score: str) -> Float[np.ndarray, " penalties"]:
    outputs, total = problem.target.outputs, np.zeros(len(path))
    shares = np.ones(len(rows)) if problem.weights is None else problem.weights[rows].astype(float)
    coef = np.moveaxis(path.coef.reshape(len(path), -1, outputs), 0, 2).reshape(problem.X.shape[1], -1)
    shares, size = (
        shares / shares.sum(),
        max(1, SCORED_CELLS // max(problem.X.size // problem.rows, len(path) * outputs)),
    )
    for part in (slice(first, first + size) for first in range(0, len(rows), size)):
        z = (inputs.on_host(problem.X[rows[part]]) @ coef).reshape(-1, outputs, len(path)).transpose(1, 2, 0)
        z = z + path.intercept.reshape(-1, outputs).T[..., None]
        z, y = z if problem.offset is None else z + problem.offset[rows[part]].T[:, None], problem.target.y[rows[part]]
        if score == "loss":
            total += tiles.apply(Family.slopes, (problem.family,), z, y, shares[part])[1].sum(axis=1)
        else:
            total += ((z[0] > 0 if outputs == 1 else z.argmax(axis=0)) != y) @ shares[part]
    return total


def _pooled(scores: Float[np.ndarray, "folds n"], shares: Float[np.ndarray, " folds"]) -> tuple[np.ndarray, np.ndarray]:
    """The mean over the folds, and its standard error, which one fold leaves unknown."""
    mean = shares @ scores
    return mean, np.sqrt(shares @ (scores - mean) ** 2 / np.float64(len(shares) - 1))
