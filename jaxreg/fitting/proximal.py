"""One penalty's descent on a working set: proximal Newton steps from a Hessian that it may share with others.

While the signs hold still the cost is smooth, and L-BFGS makes up for the Hessian's age.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxreg.fitting.penalty import Rates
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.working_set import Entries
from jaxreg.solvers import lasso, lbfgs, newton
from jaxreg.solvers import search as line
from jaxreg.solvers.face import Face
from jaxreg.solvers.objective import Evaluation
from jaxreg.status import Code


class Curvature(NamedTuple):
    hessian: Float[np.ndarray, "n n"]
    at: Entries


class Plan(NamedTuple):
    """The least point of the model of the cost around `x`."""

    x: Entries
    found: Evaluation  # at x, unpenalised
    target: Entries
    slope: Entries  # of the unpenalised model, at the target

    @property
    def arrival(self) -> Evaluation:
        """The model's unpenalised cost and gradient at the target."""
        return Evaluation(self.found.cost + (self.found.grad + self.slope) @ (self.target - self.x) / 2, self.slope)


class _Solved(NamedTuple):
    """A preconditioner for the one gradient that it has already been applied to."""

    step: Entries
    rough: bool = False

    def gap(self, grad: Entries, estimate: float) -> float:
        return estimate

    def solve(self, v: Entries) -> Entries:
        return -self.step


@dataclass(eq=False)
class Descent:
    rates: Rates  # for each entry
    progress: Progress
    rule: line.Rule
    curvature: Curvature
    face: Face
    plan: Plan  # from the best point so far

    def __post_init__(self) -> None:
        self.state, self.gaps, self.steady = lbfgs.init(self.plan.x, self.progress.n_iter), [], False
        self.progress.code = Code.RUNNING

    @classmethod
    def begin(
        cls,
        rates: Rates,
        progress: Progress,
        rule: line.Rule,
        curvature: Curvature,
        start: Plan,
        face: Face | None,
        forecast: Entries | None,
    ) -> "Descent":
        """`start` may hold another penalty's target, from which this one's is soon found, and `face` its factor."""
        if face is None or face.hessian is not curvature.hessian or not np.array_equal(face.ridge, rates.ridge):
            face = Face(curvature.hessian, rates.ridge)
        return cls(rates, progress, rule, curvature, face, _improve(start, rates, face, forecast))

    @property
    def trial(self) -> Entries:
        return self.state.search.trial

    def set_off(self) -> None:
        self._advance(self.plan)

    def step(self, found: Evaluation) -> None:
        """Take in the unpenalised evaluation at `trial`."""
        x, cost = self.trial, self.state.search.cost
        plan = Plan(x, found, x, found.grad)
        hopeful = found.finite and self.cost(x, found) - cost <= self.rule.noise * abs(cost)
        self._advance(_improve(plan, self.rates, self.face) if hopeful else plan)

    def cost(self, x: Entries, found: Evaluation) -> float:
        return float(found.cost + x @ (self.rates.ridge * x) / 2 + self.rates.lasso @ np.abs(x))

    def _advance(self, plan: Plan) -> None:
        (ridge, rate), (x, found, target, slope), state = self.rates, plan, self.state
        smooth = Evaluation(found.cost + x @ (ridge * x) / 2, found.grad + ridge * x)
        smooth, step = newton.on_face(smooth, rate, x, target, slope + ridge * target), target - x
        signs = np.sign(target) * rate
        steady = np.array_equal(signs, np.sign(x) * rate)
        if steady and self.steady and np.array_equal(signs, np.sign(self.plan.x) * rate):
            state = lbfgs.step(state, smooth, self.rule, _Solved(step))
        else:
            search = line.advance(state.search, smooth, self.rule, step, abs(smooth.grad @ step) / 2)
            state = lbfgs.State(search, (), -step if search.tries == 0 else state.solved, np.float64(1))
        self.state = state
        if state.search.tries == 0:
            self.plan, self.steady = plan, steady
        self.progress.note(state.search)
        self.gaps.append(self.progress.gap)


def _improve(plan: Plan, rates: Rates, face: Face, forecast: Entries | None = None) -> Plan:
    model = lasso.Model(face.hessian, rates.ridge, rates.lasso, face.solve)
    target, slope = lasso.minimise(model, plan.target, plan.slope + rates.ridge * plan.target, forecast)
    return plan._replace(target=target, slope=slope - rates.ridge * target)
