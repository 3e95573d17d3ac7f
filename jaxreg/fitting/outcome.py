"""The optimum, or the stand-in for one that is infinite or not unique, with the columns that are to blame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxreg.fitting import strategy, wide
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.strategy import Attempt
from jaxreg.inference import separation
from jaxreg.solvers.objective import Objective
from jaxreg.status import Code

STIFFER = 2.0  # times the penalty, to see which coefficients give way
BEYOND = 0.01  # of the whole way from the start, to see whether the cost goes on falling
NONE = np.zeros(0, int)


class Outcome(NamedTuple):
    objective: Objective  # that was minimised
    progress: Progress
    dependent: Int[np.ndarray, " n"] = NONE
    separating: Int[np.ndarray, " n"] = NONE
    separated: bool = False


def reach(objective: Objective, progress: Progress, attempt: Attempt, rescue: Attempt, rescue_iter: int) -> Outcome:
    """Solve by `attempt`. If the data prove to be separated, `rescue` solves for a tiny penalty."""
    start, is_wide = progress.theta, wide.suits(objective)
    (wide.run if is_wide and attempt is rescue else strategy.solve)(objective, progress, attempt)
    if progress.code is not Code.SEPARATED:
        if objective.ridge.any():
            return Outcome(objective, progress)
        dependent = (objective.design.columns.gain == 0) | is_wide
        if progress.null is not None:
            dependent |= progress.null.any(axis=0)
        return Outcome(objective, progress, np.flatnonzero(dependent[:-1]))

    solve = wide.run if is_wide else strategy.solve
    columns = separation.by_one_column(objective) if progress.separating is None else progress.separating
    objective, progress = separation.penalised(objective), Progress(start, progress.tol, rescue_iter)
    solve(objective, progress, rescue)
    if not columns.any():
        again = Progress(start if is_wide else progress.theta, progress.tol, rescue_iter)
        solve(replace(objective, ridge=STIFFER * objective.ridge), again, rescue)
        columns = separation.growing(objective, progress.theta, again.theta)
    return Outcome(objective, progress, separating=np.flatnonzero(columns), separated=True)


def is_bottomless(objective: Objective, start: np.ndarray, progress: Progress) -> bool:
    """Whether the solver ran so far down an endless slope that its steps were lost in rounding."""
    first, cost = progress.history[0], progress.history[-1]
    if progress.code is Code.MAX_ITER or not cost < -1e6 * abs(first):
        return False
    further = objective(progress.theta + BEYOND * (progress.theta - start)).cost
    return not further > cost * (1 + BEYOND / 10)
