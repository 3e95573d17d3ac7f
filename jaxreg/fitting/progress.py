"""The record of a fit under way, which one solver can hand to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.inference import separation
from jaxreg.solvers.objective import Objective
from jaxreg.solvers.preconditioner import Preconditioner
from jaxreg.solvers.search import Rule, Search
from jaxreg.status import Code

NOISE = 1e-6  # Hager and Zhang's; a smooth convex cost needs nothing finer, because the slopes decide
SHARP_NOISE = 1e-11  # for a user's loss, which may be nearly kinked
LAST_GAP = 1e-12  # relative; a step from here needs no look at its cost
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
    separating: Bool[np.ndarray, " p"] | None = None  # the columns that separate on their own, once looked for
    null: Float[np.ndarray, "k q"] | None = None  # the directions that move no predictor, if any were found
    refined: tuple[np.ndarray, np.ndarray] | None = None  # `theta` in the user's units, if more exact than itself
    keep: Callable[[np.ndarray], None] | None = None  # is told of each new `theta`

    @property
    def n_iter(self) -> int:
        return max(0, len(self.history) - 1)

    def rule(self, objective: Objective) -> Rule:
        watch = self.watch if objective.may_separate else 0.0
        noise = SHARP_NOISE if objective.family.likelihood is None and objective.design.dtype is np.float64 else NOISE
        vanished = separation.VANISHED * min(1, self.history[0]) if self.history else 0.0
        return Rule(self.tol, self.max_iter, noise, watch, REACH * objective.unit, vanished=float(vanished))

    def note(self, search: Any) -> None:
        """Catch up with a solver's state."""
        self.theta, self.code, self.gap = np.asarray(search.x), Code(int(search.code)), float(search.gap)
        self.history[int(search.n_iter) :] = [float(search.cost)]
        if self.keep:
            self.keep(self.theta)

    def check_columns(self, objective: Objective) -> None:
        """Look, once, for the commonest separation, which the solver would take long to show."""
        if objective.may_separate and self.separating is None:
            self.separating = separation.by_one_column(objective)
            if self.separating.any():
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
        if self.code is Code.CONVERGED and self.gap <= LAST_GAP * abs(self.history[-1]):
            self.theta = self.theta + np.asarray(search.direction)
