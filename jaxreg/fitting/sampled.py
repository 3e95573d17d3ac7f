"""Fitting with preconditioned L-BFGS. A pass over X is bound by memory, so all of this is to need few passes."""

from dataclasses import dataclass, replace

import numpy as np

from jaxreg.fitting.progress import Progress
from jaxreg.solvers import curvature, lbfgs
from jaxreg.solvers.curvature import Form
from jaxreg.solvers.objective import Evaluation, Objective
from jaxreg.solvers.preconditioner import Preconditioner
from jaxreg.status import Code

ROWS_PER_COLUMN = 5  # sampled rows; fewer leave the small eigenvalues too noisy
LEAST_SAMPLE = 2048
MAX_WIDTH = 8192  # of a square factor
FACTOR_CELLS = 2**24  # all the factors may take this many cells, or a sixteenth of X's
DRIFT = 1.0  # a standardised coefficient that moves by this can change a row's curvature e-fold
FLOAT32_GAP = 3e-11  # the relative gap that float32 products can reliably reach
FLOAT32_CELLS = 2**20  # a smaller X stays in cache, where a float32 copy saves nothing
GRAM_SPEED = 40  # a Gram matrix's multiplications in the time that a pass takes for one cell
FLOAT32_AFTER = 3  # passes; the copy costs about two, so it waits until the fit proves long
import os
DEBUG = os.environ.get("JD")


def fast_form(objective: Objective) -> Form:
    outputs, q = objective.shape
    room = max(FACTOR_CELLS, objective.design.rows * q // 16)
    return Form.CHOLESKY if q <= MAX_WIDTH and outputs * q * q <= room else Form.DIAGONAL


def sample_size(objective: Objective) -> int:
    """A power of two, so that the sample fills its blocks."""
    rows, q = objective.design.rows, objective.design.width
    wanted = max(LEAST_SAMPLE, ROWS_PER_COLUMN * q, rows // max(16, q // 4) // objective.design.outputs)
    return 1 << round(np.log2(wanted))


@dataclass
class Descent:
    """L-BFGS, with the decisions that surround it: when to sample again, and in which precision to pass."""

    exact: Objective
    progress: Progress
    form: Form
    preconditioner: Preconditioner | None = None  # for the starting point, if there is one already
    found: Evaluation | None = None  # likewise
    float32_after: float = 0  # passes

    def run(self) -> lbfgs.State:
        """Iterate until `progress.code` says why not."""
        progress = self.progress
        self.objective, self.size = self.exact, sample_size(self.exact)
        self.sampled_at, self.passes, self.age = progress.theta, 0, 0
        if self.form is not Form.CHOLESKY or self.exact.design.rows * self.exact.design.width < FLOAT32_CELLS:
            self.float32_after = np.inf
        self._maybe_round()
        if self.preconditioner is None:
            self._resample()
        state = lbfgs.init(progress.theta, progress.n_iter)
        while progress.code is Code.RUNNING:
            state = self._step(state)
            if progress.code is Code.RUNNING:
                state = self._improve(state)
            else:
                state = self._confirm(state)
        return state

    def _step(self, state: lbfgs.State) -> lbfgs.State:
        found, self.found = self.found, None
        if found is None:
            search = state.search
            found = self.objective(np.asarray(search.x) + np.asarray(search.length) * np.asarray(search.direction))
            self.passes, self.age = self.passes + 1, self.age + 1
        rule = self.progress.rule(self.exact)
        if self.objective is not self.exact:
            rule = rule._replace(tol=max(rule.tol, FLOAT32_GAP))
        state = lbfgs.step(state, found._replace(hessian=None), rule, self.preconditioner)
        self.progress.note(state.search)
        if DEBUG: print(self.passes, self.progress.n_iter, self.objective.design.dtype.__name__, self.progress.history[-1], f"{self.progress.gap/self.progress.history[-1]:.1e}", int(state.search.tries), self.progress.code.name, f"drift {np.abs(self.progress.theta - self.sampled_at).max():.2f}")
        return state

    def _improve(self, state: lbfgs.State) -> lbfgs.State:
        """Spend on a better preconditioner once the passes since the last have cost as much."""
        gap = self.progress.gap / max(self.progress.history[-1], 1e-300)
        if gap > 1e3 * max(self.progress.tol, FLOAT32_GAP):
            self._maybe_round()
        if self._stale and self.age >= self._price:
            return self._refreshed(state)
        if self.age >= 6 * self._price and self.size < self.exact.design.rows and self.form is not Form.DIAGONAL:
            self.size *= 2
            return self._refreshed(state)
        return state

    def _confirm(self, state: lbfgs.State) -> lbfgs.State:
        """A verdict stands only if it came from float64 data and from curvature that is current and resolved."""
        progress, code = self.progress, self.progress.code
        if code is Code.SEPARATED:
            return state
        if self.objective is not self.exact:
            progress.code = Code.RUNNING
            if code is Code.CONVERGED and self._stale:
                return self._refreshed(state)
            self.objective, self.float32_after = self.exact, np.inf
            return lbfgs.restart(state)
        if code in (Code.NONFINITE, Code.MAX_ITER):
            return state
        assert self.preconditioner is not None
        if self.preconditioner.weak:
            self.form = Form.QR
        if self.preconditioner.weak or self._stale:
            progress.code = Code.RUNNING
            return self._refreshed(state)
        if code is Code.DRIFTING:
            progress.settle_drift(self.exact, state.search)
        return state

    @property
    def _stale(self) -> bool:
        return not self.exact.family.quadratic and np.abs(self.progress.theta - self.sampled_at).max() > DRIFT

    @property
    def _price(self) -> float:
        """About how many passes a new preconditioner costs."""
        if self.form is Form.DIAGONAL:
            return 5
        design = self.exact.design
        size, q = min(self.size, design.rows), design.width
        return 2 + (size + q) * q / (GRAM_SPEED * design.rows) * design.outputs**0.75

    def _maybe_round(self) -> None:
        if self.passes >= self.float32_after:
            self.objective, self.float32_after = replace(self.exact, design=self.exact.design.rounded()), np.inf

    def _resample(self) -> None:
        previous = self.preconditioner or curvature.guess(self.exact)
        self.preconditioner = curvature.sample(self.objective, self.progress.theta, previous, self.form, self.size)
        self.sampled_at, self.age = self.progress.theta, 0
        if DEBUG: print("resample", self.form, self.size, self.preconditioner.weak)

    def _refreshed(self, state: lbfgs.State) -> lbfgs.State:
        self._resample()
        self.found = Evaluation(np.asarray(state.search.cost), np.asarray(state.search.grad), np.float64(1))
        return lbfgs.init(self.progress.theta, self.progress.n_iter)
