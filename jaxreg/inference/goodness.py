"""How well a model fits: likelihood, deviance and their relatives."""

from dataclasses import dataclass

import numpy as np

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
    present = slice(None) if design.weights.all() else design.weights > 0
    y, weights = design.y[present].astype(float), design.weights[present] if evidence.weighted else 1.0
    n = design.total if weights_are == "frequency" else len(y)
    if (likelihood := family.likelihood) is None:
        return Goodness(n, parameters, *[np.nan] * 7)

    # Sampling weights have no scale of their own, so they are taken to a mean of 1.
    total = n if weights_are == "sampling" else design.total
    weights = np.multiply(weights, total / design.total, dtype=float)
    least = np.sum(weights * likelihood.least(y)) / total
    deviance, null_deviance = (2 * total * np.float64(max(each - least, 0)) for each in totals[:2])
    dispersion = 1.0
    if likelihood.pearson is not None:
        dispersion = total * np.float64(totals.pearson) / (n - parameters) if n > parameters else np.nan

    # Least squares has a closed form for the most likely dispersion; elsewhere Pearson's stands in for it.
    scale = deviance / n if family.quadratic else dispersion
    counts, precision = (weights, 1 / scale) if weights_are == "frequency" else (1.0, weights / scale)
    constants = np.broadcast_to(counts * likelihood.constant(y, precision), y.shape)
    log_likelihood = np.nan if weights_are == "sampling" else constants.sum() - total * totals.loss / scale
    criteria = (price * parameters - 2 * log_likelihood for price in (2, np.log(n)))
    figures = dispersion, log_likelihood, deviance, null_deviance, 1 - deviance / null_deviance, *criteria
    return Goodness(n, parameters, *map(float, figures))
