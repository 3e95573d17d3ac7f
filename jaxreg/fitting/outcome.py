"""The optimum, or the stand-in for one that is infinite or not unique, with the columns that are to blame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxreg.fitting import penalised, strategy, twins, wide
from jaxreg.fitting.penalty import Rates
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.strategy import Attempt
from jaxreg.inference import rank, separation
from jaxreg.solvers.objective import Objective, Theta
from jaxreg.status import Code

STIFFER = 2.0  # times the penalty, to see which coefficients give way
BEYOND = 0.01  # of the whole way from the start, to see whether the cost goes on falling
EXEMPT_TOL, EXEMPT_ITERATIONS = 1e-14, 1000
NONE = np.zeros(0, int)


class Outcome(NamedTuple):
    objective: Objective  # that was minimised
    progress: Progress
    dependent: Int[np.ndarray, " n"] = NONE
    separating: Int[np.ndarray, " n"] = NONE
    separated: bool = False


class Exempt(NamedTuple):
    """What the columns without a penalty do on their own. Only they can separate the data, or be dependent."""

    theta: Theta
    ridge: Float[np.ndarray, " q"]  # tiny, if they separate the data
    null: Float[np.ndarray, "k q"] | None = None
    dependent: Int[np.ndarray, " n"] = NONE
    separating: Int[np.ndarray, " n"] = NONE

    def outcome(self, objective: Objective, progress: Progress) -> Outcome:
        """That of a fit with penalties on the other columns."""
        if self.null is not None:
            progress.theta, progress.refined = rank.shortest(progress.theta, self.null, objective.design.spans()), None
        return Outcome(objective, progress, self.dependent, self.separating, bool(self.ridge.any()))


def reach(
    objective: Objective, rates: Rates, progress: Progress, attempt: Attempt, rescue: Attempt, rescue_iter: int
) -> Outcome:
    """Solve by `attempt`, or with an L1 penalty by screening. `rescue` solves for a tiny penalty if one is needed."""
    if not rates.ridge.any() and not rates.lasso.any():
        return _unpenalised(objective, progress, attempt, rescue, rescue_iter)
    exempt = exempt_fit(objective, rates, progress.theta, rescue)
    rates = rates._replace(ridge=rates.ridge + exempt.ridge)
    objective = replace(objective, ridge=rates.ridge)
    if rates.lasso.any():
        start = progress.theta if progress.theta[:, :-1].any() else exempt.theta
        next(penalised.follow(objective, start, [(rates, progress)], 1))
    elif attempt is rescue and twins.suits(objective) and not wide.suits(objective):
        twins.run(objective, progress, attempt)
    else:
        (wide.run if attempt is rescue and wide.suits(objective) else strategy.solve)(objective, progress, attempt)
    return exempt.outcome(objective, progress)


def exempt_fit(objective: Objective, rates: Rates, theta: Theta, attempt: Attempt) -> Exempt:
    """`objective` has no penalty, and `theta` no coefficients."""
    design = objective.design
    (free,) = ((rates.ridge + rates.lasso == 0) & (design.columns.gain > 0))[:-1].nonzero()
    if not len(free):
        return Exempt(theta, 0 * rates.ridge)
    places = np.append(free, -1)

    def widened(values: np.ndarray) -> np.ndarray:
        whole = np.zeros((*values.shape[:-1], design.width))
        whole[..., places] = values
        return whole

    part = replace(objective, design=design.narrowed(free), ridge=objective.ridge[places])
    end = _unpenalised(
        part, Progress(theta[:, places], EXEMPT_TOL, EXEMPT_ITERATIONS), attempt, attempt, EXEMPT_ITERATIONS
    )
    null = None if end.progress.null is None else widened(end.progress.null)
    return Exempt(
        widened(end.progress.theta), widened(end.objective.ridge), null, free[end.dependent], free[end.separating]
    )


def _unpenalised(
    objective: Objective, progress: Progress, attempt: Attempt, rescue: Attempt, rescue_iter: int
) -> Outcome:
    start, is_wide = progress.theta, wide.suits(objective)
    (wide.run if is_wide and attempt is rescue else strategy.solve)(objective, progress, attempt)
    if progress.code is not Code.SEPARATED:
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
