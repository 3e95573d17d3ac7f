"""A wide sparse table's columns that are multiples of one another, such as all the words seen in only one row.

Under a ridge penalty their coefficients keep those proportions, so one column can stand for them all.
"""

from dataclasses import replace

import numpy as np

from jaxreg.design import csr
from jaxreg.design.build import build
from jaxreg.design.sparse import Sparse
from jaxreg.fitting import strategy
from jaxreg.fitting.progress import Progress
from jaxreg.solvers.objective import Objective

LEAST_COLUMNS = 2**12
RANGE = 1e6  # of the values; one that dwarfed the rest could hide a difference between two columns
ENTRIES_PER_COLUMN = 8  # with more, the passes take longer than the solver's own vectors do


def suits(objective: Objective) -> bool:
    design = objective.design
    if (
        not isinstance(design, Sparse)
        or design.far
        or design.width < max(LEAST_COLUMNS, design.stored / ENTRIES_PER_COLUMN)
    ):
        return False
    sizes = np.abs(design.X.data)
    alike = sizes.max(initial=0) <= RANGE * sizes.min(initial=np.inf, where=sizes > 0)
    return bool(alike and objective.ridge[:-1].all(where=design.columns.gain[:-1] > 0))


def run(objective: Objective, progress: Progress, attempt: strategy.Attempt) -> None:
    design, ridge = objective.design, objective.ridge[:-1]
    assert isinstance(design, Sparse)
    # In these units every coefficient has a penalty of 1.
    unit = np.divide(design.columns.gain[:-1], np.sqrt(ridge), out=np.zeros(len(ridge)), where=ridge > 0)
    X, groups, shares = csr.merged(design.X, unit)
    small = build(X, design.y, design.weights, design.offset, design.outputs, bool(design.columns.gain[-1]))

    coef, b = design.columns.restore(progress.theta)
    coef = np.divide(coef, unit, out=np.zeros(coef.shape), where=unit > 0) * shares
    progress.theta = small.columns.change(np.stack([np.bincount(groups, each, X.shape[1]) for each in coef]), b)
    keep = progress.keep

    def widened(theta: np.ndarray) -> np.ndarray:
        coef, b = small.columns.restore(theta)
        return design.columns.change(coef[:, groups] * (shares * unit), b)

    progress.keep = keep and (lambda theta: keep(widened(theta)))
    strategy.solve(
        replace(objective, design=small, ridge=np.append(small.columns.gain[:-1], 0) ** 2), progress, attempt
    )
    progress.theta, progress.refined, progress.keep = widened(progress.theta), None, keep
