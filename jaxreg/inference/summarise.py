"""From a fit's evidence to its summary."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxreg.families import Family
from jaxreg.inference import goodness, information, rank, sandwich
from jaxreg.inference.evidence import Evidence
from jaxreg.inference.uncertainty import Uncertainty

COVARIANCES = ("classical", *sandwich.POWERS)
WEIGHTS = ("frequency", "sampling", "precision")
MAX_PARAMETERS = 8192  # a covariance matrix of 512 MB


def meaning_of_weights(family: Family, weighted: bool, weights_are: str | None) -> str:
    if weights_are is None and weighted and family.name != "binomial":
        raise ValueError(
            'standard errors depend on what the weights mean, so pass weights_are="frequency" (counts of repeated '
            'rows), "sampling" (inverse chances of selection) or "precision" (inverse variances, or numbers of trials)'
        )
    if weights_are not in (None, *WEIGHTS):
        raise ValueError(f"weights_are is {weights_are!r}, but must be one of {', '.join(map(repr, WEIGHTS))}")
    return weights_are or "precision"


def kind_of_covariance(evidence: Evidence, cov: str | None, clustered: bool, weights_are: str) -> str:
    trusted = evidence.objective.family.likelihood is not None and weights_are != "sampling"
    kind = cov.lower() if isinstance(cov, str) else cov
    if kind not in (None, *COVARIANCES):
        raise ValueError(f"cov is {cov!r}, but must be one of {', '.join(map(repr, COVARIANCES))}")
    if clustered:
        if kind not in (None, "hc0", "hc1"):
            raise ValueError(f'cluster goes with cov="hc1", the default, or "hc0", but not with {cov!r}')
        return "hc0" if kind == "hc0" else "hc1"
    if kind == "classical" and not trusted:
        lack = "sampling weights have" if weights_are == "sampling" else "this family has"
        raise ValueError(f'cov="classical" needs a likelihood, and {lack} none; use one of "hc0" to "hc3"')
    return kind or ("classical" if trusted else "hc0")


def analyse(
    evidence: Evidence,
    baseline: Float[np.ndarray, " outputs"],
    cov: str,
    cluster: Int[np.ndarray, " m"] | None,
    weights_are: str,
    obstacle: str | None,
) -> tuple[dict[str, Any], str | None]:
    """The summary's figures, and the reason why there are no standard errors if there is one."""
    objective, theta = evidence.objective, evidence.theta
    design, family = objective.design, objective.family
    totals, free = evidence.totals(baseline), design.outputs - family.symmetric
    if obstacle is None and free * design.width > MAX_PARAMETERS:
        obstacle = f"the model has more than {MAX_PARAMETERS:,} parameters"
    info = None if obstacle else information.measure(objective, theta)
    parameters = np.nan if info is None else free * info.basis.shape[1]
    good = goodness.measure(evidence, totals, parameters, weights_are)
    figures = vars(good) | {"cov": cov, "clusters": None, "df": np.inf, "uncertainty": None}

    estimated = family.likelihood is not None and family.likelihood.pearson is not None
    if info is None:
        return figures, obstacle
    if info.inverse is None:
        return figures, "the cost does not curve upwards in every direction at this fit"
    if good.n <= parameters and (estimated or cov != "classical"):
        return figures, "there are no more rows than parameters"

    df, small_sample = good.n - parameters, good.n / np.float64(good.n - parameters)
    if cov == "classical":
        inner = good.dispersion / design.total * info.inverse
    else:
        if cluster is None:
            spread = sandwich.of_rows(objective, theta, info, cov, weights_are == "frequency")
        else:
            spread, count = sandwich.of_clusters(objective, theta, info, cluster)
            if count < 2:
                raise ValueError("cluster has only one value, but at least two clusters are needed")
            small_sample = count / (count - 1) * (good.n - 1) / df
            figures["clusters"], df = count, count - 1
        inner = (small_sample if cov == "hc1" else 1) * info.inverse @ spread @ info.inverse
    inner = inner.reshape(2 * (free, info.basis.shape[1]))
    uncertainty = Uncertainty(design.columns, info.basis, inner, rank.directions(design, info.null))
    return figures | {"df": df if estimated else np.inf, "uncertainty": uncertainty}, None
