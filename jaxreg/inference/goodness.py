"""How well a model fits: likelihood, deviance and their relatives."""

from dataclasses import dataclass

import numpy as np

from jaxreg.design.dense import Dense
from jaxreg.inference.evidence import Evidence, Totals


@dataclass(frozen=True, eq=False, repr=False)
class Goodness:
    """A figure that the model or its weights do not define is NaN."""

    n: float  # the rows with weight, or the sum of frequency weights
    n_parameters: float  # that the data determine, not counting the dispersion
    dispersion: float  # Pearson's estimate, or 1 if the family fixes it
    log_likelihood: float
    deviance: float
    null_deviance: float  # of the model with only the intercept and the offset
    r2: float  # 1 - deviance / null_deviance, which for classes is McFadden's
    aic: float
    bic: float


def measure(evidence: Evidence, totals: Totals, parameters: float, weights_are: str) -> Goodness:
    design, family = evidence.objective.design, evidence.objective.family
    n = design.total if weights_are == "frequency" else design.present
    if (likelihood := family.likelihood) is None:
        return Goodness(n, parameters, *[np.nan] * 7)

    # Sampling weights have no scale of their own, so they are taken to a mean of 1.
    total = n if weights_are == "sampling" else design.total
    dispersion = 1.0
    if likelihood.pearson is not None:
        dispersion = total * np.float64(totals.pearson) / (n - parameters) if n > parameters else np.nan
    # Least squares has a closed form for the most likely dispersion; elsewhere Pearson's stands in for it.
    scale = 2 * total * np.float64(max(totals.loss, 0)) / n if family.quadratic else dispersion

    def sums(part: Dense) -> tuple:
        present = slice(None) if part.weights.all() else part.weights > 0
        y, weights = part.y[present].astype(float), part.weights[present] if evidence.weighted else 1.0
        weights = np.multiply(weights, total / design.total, dtype=float)
        counts, precision = (weights, 1 / scale) if weights_are == "frequency" else (1.0, weights / scale)
        terms = weights * likelihood.least(y) / total, counts * likelihood.constant(y, precision)
        return tuple(np.sum(each) if np.ndim(each) else each * len(y) for each in terms)

    least, constant = design.add_up(sums)
    deviance, null_deviance = (2 * total * np.float64(max(each - least, 0)) for each in totals[:2])
    log_likelihood = np.nan if weights_are == "sampling" else constant - total * totals.loss / scale
    criteria = (price * parameters - 2 * log_likelihood for price in (2, np.log(n)))
    figures = dispersion, log_likelihood, deviance, null_deviance, 1 - deviance / null_deviance, *criteria
    return Goodness(n, parameters, *map(float, figures))
