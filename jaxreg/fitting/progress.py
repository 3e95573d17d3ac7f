"""The record of a fit under way, which one solver can hand to the next."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxreg.inference import separation
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.preconditioner import Preconditioner
from jaxreg.solvers.search import Rule, Search
from jaxreg.status import Code

NOISE = 1e-6  # Hager and Zhang's; a convex cost needs nothing finer, because the slopes decide
REACH = 30.0  # a predictor that moves further leaves the range where the curvature was measured


@dataclass
class Progress:
    theta: Float[np.ndarray, "outputs q"]
    tol: float
    max_iter: int
    code: Code = Code.RUNNING
    gap: float = np.inf
    history: list[float] = field(default_factory=list)  # the cost after 0, 1, ... iterations
    watch: float = separation.WATCH
    columns_checked: bool = False

    @property
    def n_iter(self) -> int:
        return max(0, len(self.history) - 1)

    def rule(self, objective: Objective) -> Rule:
        watch = self.watch if objective.may_separate else 0.0
        return Rule(self.tol, self.max_iter, NOISE, watch, np.inf if objective.family.quadratic else REACH)

    def note(self, search: Any) -> None:
        """Catch up with a solver's state."""
        self.theta, self.code, self.gap = np.asarray(search.x), Code(int(search.code)), float(search.gap)
        self.history[int(search.n_iter) :] = [float(search.cost)]

    def check_columns(self, objective: Objective) -> None:
        """Look, once, for the commonest separation, which the solver would take long to show."""
        if objective.may_separate and not self.columns_checked:
            self.columns_checked = True
            if separation.by_one_column(objective).any():
                self.code = Code.SEPARATED

    def settle_drift(self, objective: Objective, search: Search, inverse: Preconditioner | None = None) -> None:
        """Large steps at a tiny gap are separation, or else a reason to go on and look again later.

        A direction that came from an approximate `inverse` of the Hessian is first cleared of its noise.
        """
        grad, direction = np.asarray(search.grad), np.asarray(search.direction)
        moves, cost = partial(separation.moves_rows, objective, self.theta), self.history[-1]
        self.code, self.watch = Code.RUNNING, self.gap / cost / 10
        self.check_columns(objective)
        if self.code is Code.SEPARATED:
            return
        if not moves(direction):
            self.watch = 0.0
            return
        flat = moves(direction * np.sqrt(separation.FLAT * cost / np.float64(self.gap)))
        if inverse is not None:
            direction = -inverse.solve(separation.saturated_gradient(objective, self.theta, direction))
        if flat or separation.recedes(objective, self.theta, grad, direction):
            self.code = Code.SEPARATED

    def take_last_step(self, search: Search) -> None:
        """A step from an exact Hessian doubles the correct digits, and is too small to need a pass."""
        if self.code is Code.CONVERGED and self.gap < 1e-12 * self.history[-1]:
            self.theta = self.theta + np.asarray(search.direction)
