"""Jobs that jaxreg and its peers both do, each with a judge of the answers."""

from functools import partial
from typing import Any

import numpy as np

from jaxreg.bench import batches, peers, reference
from jaxreg.bench.peers import Answer, Contest, Peer
from jaxreg.bench.workloads import Problem
from jaxreg.fitting.fit import fit


def _fit(problem: Problem, **options: Any) -> Answer:
    model = fit(*problem, l2=problem.l2, **options)
    return model.coef, model.intercept


def _cost_gap(problem: Problem, best: Answer, answer: Answer) -> float:
    return reference.cost(problem, *answer, problem.l2) / reference.cost(problem, *best, problem.l2) - 1


def _summary(problem: Problem, **options: Any) -> Answer:
    table = fit(*problem, **options).summary()
    return table.estimate, table.stderr


def _summary_gap(problem: Problem, best: Answer, answer: Answer) -> float:
    """An error in a standard error is squared, as one in a coefficient is by the cost."""
    least, cost = (reference.cost(problem, each[0][1:], each[0][0], 0.0) for each in (best, answer))
    return max(cost / least - 1, np.max((answer[1] / best[1] - 1) ** 2))


def _statsmodels(method: Any, problem: Problem, tol: float) -> Answer:
    import statsmodels.api as sm  # pyright: ignore[reportMissingImports]

    A = np.column_stack([np.ones(len(problem.y)), problem.X])
    if problem.family == "linear":
        found: Any = sm.OLS(problem.y, A, hasconst=True).fit(method)
    else:
        found = sm.Logit(problem.y, A, hasconst=True, check_rank=False).fit(method=method, tol=tol, disp=False)
    return found.params, found.bse


STATSMODELS = (
    Peer("statsmodels qr", "statsmodels", ("linear",), partial(_statsmodels, "qr"), has_tolerance=False),
    Peer("statsmodels pinv", "statsmodels", ("linear",), partial(_statsmodels, "pinv"), has_tolerance=False),
    Peer("statsmodels newton", "statsmodels", ("logistic",), partial(_statsmodels, "newton")),
)
CONTESTS = {"fit": Contest(_fit, peers.PEERS, _cost_gap), "summary": Contest(_summary, STATSMODELS, _summary_gap)}
CONTESTS |= batches.CONTESTS | {"sparse": Contest(_fit, peers.SPARSE, _cost_gap)}
