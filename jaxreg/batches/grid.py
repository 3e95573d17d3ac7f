"""The penalties of a path: the user's own, or a geometric grid that covers all that matters."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg import checks
from jaxreg.design import tiles
from jaxreg.design.dense import Dense
from jaxreg.families import Family
from jaxreg.fitting import outcome, screening, strategy
from jaxreg.fitting.penalty import Penalty
from jaxreg.fitting.problem import MAX_ITER, SMALL_TOL, Problem
from jaxreg.fitting.progress import Progress
from jaxreg.solvers.objective import Objective, Theta

COUNT = 100
MAX_COUNT = 100_000
L1_DEPTH = (1e-3, 1e-2)  # of the weakest penalty below the strongest, with more rows than columns and with fewer
CLEARANCE = 1e-8  # so that rounding lets no column in at the strongest
L2_RANGE = (1e3, 1e-4)  # times the greatest and the least curvature along a column


class Grid(NamedTuple):
    l1: Float[np.ndarray, " n"]
    l2: Float[np.ndarray, " n"]

    @property
    def order(self) -> np.ndarray:
        """The strongest first."""
        return np.lexsort((-self.l2, -self.l1))

    @property
    def varying(self) -> tuple[str, Float[np.ndarray, " n"]]:
        """The name and values of the penalty that a plot runs along."""
        return ("l1", self.l1) if np.ptp(self.l1) or (self.l1.any() and not np.ptp(self.l2)) else ("l2", self.l2)


def read(l1: Any, l2: Any, problem: Problem, penalty: Penalty, prepared: tuple[Objective, Theta] | None = None) -> Grid:
    """An integer from 2 up is a count, unless the other penalty is a sequence."""
    given = {"l1": l1, "l2": l2}
    runs = [name for name, each in given.items() if np.ndim(each)]
    counts = [] if runs else [name for name, each in given.items() if isinstance(each, Integral) and int(each) > 1]
    if not runs and not counts and l1 is None:
        given["l1"], counts = COUNT, ["l1"]
    if not runs and len(counts) != 1:
        raise ValueError(
            "a path needs a sequence for l1 or l2, or a count for one of them, as in l1=100; a fixed penalty is a float"
        )
    values = {name: _values(name, each) for name, each in given.items()}
    if counts:
        if (count := int(given[counts[0]])) > MAX_COUNT:
            raise ValueError(f"{counts[0]} asks for {count:,} penalties, but the limit is {MAX_COUNT:,}")
        ends = (_l1_ends if counts == ["l1"] else _l2_ends)(problem, penalty, *(prepared or problem.unpenalised()))
        if not np.isfinite(ends).all():
            problem.require_finite()
        if not 0 < ends[1] < ends[0] < np.inf:
            raise ValueError(f"no penalised column bears on y, so no grid suits; pass a sequence for {counts[0]}")
        values[counts[0]] = np.geomspace(*ends, count)
    if len(runs) == 2 and len(values["l1"]) != len(values["l2"]):
        raise ValueError(f"l1 has {len(values['l1'])} values and l2 has {len(values['l2'])}, but they must pair up")
    return Grid(*map(np.array, np.broadcast_arrays(*values.values())))


def _values(name: str, given: Any) -> np.ndarray:
    if not np.ndim(given):
        return np.array(checks.nonnegative(name, 0.0 if given is None else given))
    values = checks.as_numbers(name, given).astype(float)
    if values.ndim != 1 or not len(values):
        raise ValueError(
            f"{name} has shape {values.shape}, but must list some penalties; for columns use penalty_factors"
        )
    checks.refuse(name, values, ~(values >= 0) | np.isinf(values), "penalties must be finite and at least 0")
    return values


def _l1_ends(problem: Problem, penalty: Penalty, objective: Objective, theta: Theta) -> tuple[float, float]:
    """From the least penalty that holds every coefficient at zero, to one that is slight for every column."""
    design = objective.design
    rates = penalty._replace(l1=1.0, l2=0.0).rates(penalty.units(design))
    exempt = outcome.exempt_fit(objective, rates, theta, strategy.automatic(problem.target.rarest))
    point = screening.evaluate(objective, [exempt.theta])[0]
    if point[1].finite and (problem.has_offset or problem.own) and exempt.theta is theta:
        barred = rates._replace(lasso=np.where(rates.lasso > 0, np.finfo(float).max / design.width, 0))
        null = next(screening.follow(objective, theta, [(barred, Progress(theta, SMALL_TOL, MAX_ITER))], 1))
        point = screening.evaluate(objective, [null.theta])[0]
    paid = rates.lasso > 0
    slopes, rate, size = np.abs(point[1].grad).max(axis=0)[paid], rates.lasso[paid], np.sqrt(design.columns.power[paid])
    top = np.max(slopes / rate, initial=0) * (1 + CLEARANCE)
    if design.rows < design.width:
        return top, L1_DEPTH[1] * top
    # A column of small values needs a smaller penalty to enter.
    return top, L1_DEPTH[0] * np.max(slopes / size, initial=0) * np.min(size / rate, initial=np.inf)


def _l2_ends(problem: Problem, penalty: Penalty, objective: Objective, theta: Theta) -> tuple[float, float]:
    design = objective.design
    ridge = penalty._replace(l1=0.0, l2=1.0).rates(penalty.units(design)).ridge

    def curvature(part: Dense) -> float:
        z = np.broadcast_to(theta[:, -1:], (part.outputs, part.rows)) + (0 if part.offset is None else part.offset.T)
        shares = part.weights / part.total
        return tiles.apply(Family.curvatures, (problem.family,), z[:, None], part.y, shares, 0)[0][0].sum()

    along = abs(design.add_up(curvature)) * design.columns.power[ridge > 0] / ridge[ridge > 0]
    return L2_RANGE[0] * along.max(initial=0), L2_RANGE[1] * along.min(initial=np.inf)
