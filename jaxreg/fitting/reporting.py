"""A fitted model's summary, and intervals for its predictions."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float
from scipy.special import expit, logsumexp

from jaxreg.checks import SCAN_CELLS, is_sparse
from jaxreg.design.workers import float64_scope
from jaxreg.fitting import inputs, labels, start, strategy
from jaxreg.fitting.means import means
from jaxreg.fitting.progress import Progress
from jaxreg.inference import summarise
from jaxreg.inference.evidence import Evidence
from jaxreg.inference.summary import Interval, Summary
from jaxreg.status import Status
from jaxreg.text import listed

if TYPE_CHECKING:
    from jaxreg.fitting.result import Fit

BASELINE_TOL = 1e-14
BASELINE_ITERATIONS = 200


def summary(model: "Fit", cov: str | None, cluster: Any, weights_are: str | None) -> Summary:
    options = cov, cluster is not None, weights_are
    if (evidence := model.evidence) is None:
        if options in model.summaries or (model.summaries and not any(options)):
            return model.summaries.get(options) or [*model.summaries.values()][-1]
        raise ValueError(
            "a stored model, or one of many, has no training data; call this summary() on what fit returns"
        )
    design = evidence.objective.design.afresh()  # so that the model keeps none of the copies made here
    evidence = replace(evidence, objective=replace(evidence.objective, design=design))
    weights_are = summarise.meaning_of_weights(model.model, evidence.weighted, weights_are)
    cov = summarise.kind_of_covariance(evidence, cov, cluster is not None, weights_are)
    if cluster is not None and not design.numbered:
        raise ValueError("cluster needs the rows in one process's arrays; for batches or several processes use cov")
    codes = (
        None
        if cluster is None
        else labels.group_codes("cluster", inputs.per_row("cluster", model.origin.kept(cluster), design.rows))
    )
    with float64_scope(design.rows * design.width):
        figures, obstacle = summarise.analyse(evidence, _baseline(evidence), cov, codes, weights_are, _obstacle(model))

    terms, estimate, notes = _terms(model, bool(design.columns.gain[-1]))
    notes = [f"There are no standard errors or p-values, because {obstacle}."] * bool(obstacle) + notes
    notes += filter(None, [model.origin.note if model.converged else model.message])
    sample = weights_are, design.rows, design.total, design.y_mark
    table = Summary(family=model.family, terms=terms, estimate=estimate, notes=notes, sample=sample, **figures)
    if not obstacle and (unknown := [terms[i] for i in np.flatnonzero(np.isnan(table.stderr))]):
        notes.append(f"Constant or dependent columns leave {listed(unknown)} undetermined; drop the redundant ones.")
    model.summaries[options] = table
    return table


def _obstacle(model: "Fit") -> str | None:
    if model.status is Status.SEPARATED:
        return "the data are separated, and some estimates are infinite"
    if np.any(model.l1) or np.any(model.l2):
        return "a penalty biases the estimates"
    return None if model.converged else "the fit has not converged"


def _baseline(evidence: Evidence) -> Float[np.ndarray, " outputs"]:
    """The intercepts of the model without columns."""
    family, design = evidence.objective.family, evidence.objective.design
    if family.likelihood is None or not design.columns.gain[-1]:
        return np.zeros(design.outputs)
    totals = evidence.class_totals
    theta = start.choose(family, design, totals)[0][:, -1:]
    if design.mean_offset is not None or (family.link is None and not family.symmetric):
        bare = design.narrowed(np.zeros(0, int))
        progress = Progress(theta, BASELINE_TOL, BASELINE_ITERATIONS, watch=0.0)
        strategy.solve(
            replace(evidence.objective, design=bare, ridge=np.zeros(1)),
            progress,
            partial(strategy.named, "newton", 1.0),
        )
        theta = progress.theta
    return theta[:, 0]


def _terms(model: "Fit", intercept: bool) -> tuple[list[str], np.ndarray, list[str]]:
    """The terms' names and estimates, and a note on how to read them."""
    names = ["Intercept"] * intercept + model.names
    table = np.concatenate([np.asarray(model.intercept)[None], model.coef])[int(not intercept) :]
    if table.ndim == 1:
        return names, table, []
    outputs, notes = range(table.shape[1]), []
    if model.classes is not None:
        table, outputs = table[:, 1:] - table[:, :1], model.classes[1:]
        notes = [f"Each class is compared with the first, {model.classes[0]}."]
    return [f"{output}: {name}" for output in outputs for name in names], table.T.ravel(), notes


def interval(model: "Fit", X: Any, offset: Any, level: float, kind: str, table: Summary | None) -> Interval:
    if kind not in ("mean", "observation"):
        raise ValueError(f'kind is {kind!r}, but must be "mean" or "observation"')
    if kind == "observation" and not model.model.quadratic:
        raise ValueError('kind="observation" needs normal errors, which only family="linear" has; use kind="mean"')
    if model.model.outputs > 1:
        raise ValueError("intervals need a family with one output, or softmax")
    table, z, X = table or model.summary(), model.predictor(X, offset), model._rows(X, offset)[0]
    uncertainty, quantile = table.require_errors(), table.quantile(level)
    if not np.array_equal(table.estimate, _terms(model, bool(uncertainty.columns.gain[-1]))[1]):
        raise ValueError("summary belongs to another fit")

    centre, spread = z.copy(), np.empty(z.shape)
    size = max(1, SCAN_CELLS // (len(uncertainty.basis) * len(uncertainty.inner) ** 2))
    for rows in (slice(first, first + size) for first in range(0, len(z), size)):
        part = X[rows].toarray() if is_sparse(X) else X[rows]
        covariances = uncertainty.of_rows(np.column_stack([part, np.ones(len(part))]))
        if z.ndim == 1:
            spread[rows] = covariances[:, 0, 0] + (table.dispersion if kind == "observation" else 0)
        else:
            centre[rows], spread[rows] = _log_odds(z[rows], covariances)
    reach = quantile * np.sqrt(spread)
    mean = partial(means, model.model) if z.ndim == 1 else expit
    ends = mean(centre - reach), mean(centre + reach)
    return Interval(mean(centre), np.minimum(*ends), np.maximum(*ends))


def _log_odds(z: Float[np.ndarray, "m K"], covariances: Float[np.ndarray, "m k k"]) -> tuple[np.ndarray, np.ndarray]:
    """Each class's log-odds against all the others, and their variance by the delta method."""
    own = np.eye(z.shape[1])
    others = np.where(own, -np.inf, z[:, None])
    rest = np.asarray(logsumexp(others, axis=2))
    slopes = (own - np.exp(others - rest[:, :, None]))[:, :, 1:]
    return z - rest, np.sum(slopes @ covariances * slopes, axis=2)
