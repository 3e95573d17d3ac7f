"""Rows with a wild value in X, whose loss is a wall across the coefficients.

Beside the wall, such a row's curvature hides the other rows' pull, and the gap looks tiny however far the optimum is.
"""

from collections.abc import Callable

import numpy as np

from jaxreg.fitting.progress import Progress
from jaxreg.inference import separation
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.search import Search
from jaxreg.status import Code

NEWTON_PARAMETERS = 2048  # up to here, exact curvature is quicker than samples that go stale at every step
MAX_STEPS = 200  # each takes a factor of e off the row's curvature


def present(objective: Objective) -> bool:
    return not objective.family.quadratic and len(objective.design.wild) > 0


def across_plateaus(objective: Objective, progress: Progress, solve: Callable[[], Search]) -> None:
    """`solve`, again and again, until its next step would leave every row's predictor where it is."""
    for _ in range(MAX_STEPS):
        search = solve()
        if progress.code is not Code.CONVERGED or not present(objective):
            return
        if not separation.moves_rows(objective, progress.theta, search.direction, wild=True):
            return
        progress.code, progress.theta = Code.RUNNING, np.asarray(search.x + search.direction)
    progress.code = Code.STALLED
