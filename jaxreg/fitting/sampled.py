"""Fitting with preconditioned L-BFGS. A pass over X is bound by memory, so all of this is to need few passes."""

from dataclasses import dataclass, replace

import numpy as np

from jaxreg.fitting.progress import Progress
from jaxreg.inference import separation
from jaxreg.solvers import curvature, lbfgs
from jaxreg.solvers.curvature import Form
from jaxreg.solvers.objective import Evaluation, Objective
from jaxreg.solvers.preconditioner import Preconditioner
from jaxreg.status import Code

ROWS_PER_DIMENSION = 24  # sampled; fewer leave the small eigenvalues too noisy
EARLY_SHARE = 1 / 3  # of that for a sample taken early, which is soon out of date
EARLY_GAP = 0.1  # relative to the cost
MANY_DIGITS = 1e-15  # a tolerance that exact curvature reaches in far fewer passes than a sample's
MAX_WIDTH = 8192  # of a square factor
FACTOR_CELLS = 2**24  # all the factors may take this many cells, or a sixteenth of X's
SPARSE_PRICE = 1500  # times the nonzeros: the q³ at which factors cost what they save in passes
SPARSE_OVERHEAD = 10**5  # the nonzeros that a pass could read in the time it takes to start
DRIFT = 1.0  # a standardised coefficient that moves by this can change a row's curvature e-fold
FLOAT32_GAP = 3e-11  # the relative gap that float32 products can reliably reach
FLOAT32_CELLS = 2**20  # a smaller X stays in cache, where a float32 copy saves nothing
FLOAT32_WIDTH = 12  # with fewer columns, the loss takes longer than the products
GRAM_SPEED = 80  # a Gram matrix's multiplications in the time that a pass takes for one cell
FLOAT32_AFTER = 2  # passes; the copy costs about two, so it waits until the fit proves long
FRESH_RATE = 0.8  # the digits that a pass gains with a new preconditioner
LEAST_MEMORY = 5  # pairs
LEAST_AGE = 3  # passes that show the present rate
RATE_WINDOW = 4  # passes over which it is taken
SUSPICIOUS = 12  # iterations; an unpenalised fit that needs more may be separated
FLAT = 1e-6  # relative to the cost; a sample may overstate a separating direction's curvature this far
LAST_DIGITS = 4.0  # of the gap, within which the coefficients have mostly arrived
STEEP = 1.0  # a gradient that columns within their unit cannot give, if the rows' slopes are within 1
STILL = 0.1  # after less drift than this, only a larger sample can help


def fast_form(objective: Objective) -> Form:
    (outputs, q), stored = objective.shape, objective.design.stored
    if stored is not None and objective.ridge.any() and q**3 > SPARSE_PRICE * (stored + SPARSE_OVERHEAD):
        return Form.DIAGONAL
    room = max(FACTOR_CELLS, (objective.design.rows * q if stored is None else stored) // 16)
    return Form.CHOLESKY if q <= MAX_WIDTH and outputs * q * q <= room else Form.DIAGONAL


@dataclass
class Descent:
    """L-BFGS, with the decisions that surround it: when to sample again, and in which precision to pass."""

    exact: Objective
    progress: Progress
    form: Form
    preconditioner: Preconditioner | None = None  # for the starting point, if there is one already
    float32_after: float = 0  # passes
    budget: float = np.inf  # passes, after which to hand back a fit that is still running
    wary: bool = False  # whether to hand back at once, and set `startled`, if the first pass suggests outliers
    startled: bool = False

    def run(self) -> lbfgs.State:
        """Iterate until `progress.code` says why not."""
        progress = self.progress
        design, self.objective = self.exact.design, self.exact
        # Where rows far outnumber columns, a larger sample costs no more than the pass that draws it.
        self.per_dimension = max(ROWS_PER_DIMENSION, 2 * design.rows / design.width**2 / design.outputs)
        self.sampled_at, self.passes, self.gaps = progress.theta, 1, []
        large = design.rows * design.width >= FLOAT32_CELLS and design.width >= FLOAT32_WIDTH
        if not (self.form is Form.CHOLESKY and large and design.rounds):
            self.float32_after = np.inf
        self._maybe_round()
        state, self.found = lbfgs.init(progress.theta, progress.n_iter), self.objective(progress.theta)
        if self.wary and not np.abs(self.found.grad).max() * self.exact.unit <= STEEP:
            self.startled = True
            return state
        if not self.found.finite and self.objective is not self.exact:
            self.objective, self.found = self.exact, self.exact(progress.theta)
        if not self.found.finite:
            progress.code, progress.history[progress.n_iter :] = Code.NONFINITE, [np.nan]
            return state
        if self.preconditioner is None or self._weak:
            self._resample(self.found.grad)
        while progress.code is Code.RUNNING and self.passes < self.budget:
            state = self._step(state)
            if progress.n_iter == SUSPICIOUS or self.exact.design.columns.rare.any():
                progress.check_columns(self.exact)
            state = self._improve(state) if progress.code is Code.RUNNING else self._confirm(state)
        return state

    def _step(self, state: lbfgs.State) -> lbfgs.State:
        found, self.found = self.found, None
        if found is None:
            found = self.objective(state.search.trial)
            self.passes += 1
        rule = self.progress.rule(self.objective)
        if self.objective is not self.exact:
            rule = rule._replace(tol=max(rule.tol, FLOAT32_GAP))
        state = lbfgs.step(state, found._replace(hessian=None), rule, self.preconditioner, self._memory)
        self.progress.note(state.search)
        self.gaps.append(self.progress.gap)
        return state

    def _improve(self, state: lbfgs.State) -> lbfgs.State:
        """Sample again when, at the present rate, that would save more passes than it costs."""
        progress = self.progress
        to_go = np.log10(progress.gap / progress.history[-1] / max(progress.tol, FLOAT32_GAP))
        last_rate = np.log10(self.gaps[-2] / self.gaps[-1]) if len(self.gaps) > 1 else 0
        if to_go > 3 * max(last_rate, 1):
            self._maybe_round()
        price, age = self._price, len(self.gaps) - 1
        if age < min(price, LEAST_AGE) or age < price / 2 or (self.form is Form.DIAGONAL and not self._stale):
            return state
        if self._stale and to_go < LAST_DIGITS:  # the verdict will need a new sample, which can help on the way
            return self._refreshed(state)
        window = min(age, RATE_WINDOW)
        rate = np.log10(self.gaps[-1 - window] / min(self.gaps[-2:])) / window
        if to_go / max(rate, 1e-3) < price + to_go / FRESH_RATE:
            return state
        if self._drift < STILL:
            if age < 2 * price or self.per_dimension * self.exact.design.width > 2 * self.exact.design.rows:
                return state
            self.per_dimension *= 2
        return self._refreshed(state)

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
        every_row = self.exact.design.full_sample
        complete, blind = self.per_dimension >= every_row, not self._stale and self._is_blind()
        flat = not self._stale and code is not Code.STALLED and self._is_flat()
        if self._stale or (blind and not complete) or (flat and (self._drift or not complete)):
            progress.code, self.per_dimension = Code.RUNNING, every_row if blind or flat else self.per_dimension
            return self._refreshed(state)
        if blind and self.exact.may_separate:  # a long step has taken some rows' probabilities to exactly 0 or 1
            progress.code = Code.SEPARATED
        elif code is Code.DRIFTING:
            progress.settle_drift(self.exact, state.search, self.preconditioner)
        return state

    @property
    def _drift(self) -> float:
        return np.abs(self.progress.theta - self.sampled_at).max() / self.exact.unit

    @property
    def _memory(self) -> int:
        """The pairs should not take longer to read than a sparse X does."""
        design = self.exact.design
        return min(lbfgs.MEMORY, max(LEAST_MEMORY, (design.stored or 2**62) // (2 * design.width)))

    @property
    def _weak(self) -> bool:
        return self.preconditioner is not None and bool(self.preconditioner.weak)

    @property
    def _stale(self) -> bool:
        return self._drift > DRIFT

    @property
    def _later_rows(self) -> float:
        """The rows for each dimension in a sample after the first."""
        design, progress = self.exact.design, self.progress
        if progress.history and np.inf > progress.gap > EARLY_GAP * abs(progress.history[-1]) and not self._weak:
            return self.per_dimension * EARLY_SHARE
        in_cache = design.outputs == 1 and design.rows * design.width < FLOAT32_CELLS
        return design.full_sample if in_cache and progress.tol < MANY_DIGITS else self.per_dimension

    @property
    def _price(self) -> float:
        """About how many passes a new preconditioner costs."""
        if self.form is Form.DIAGONAL:
            return 5
        design = self.exact.design
        size, q = min(self.per_dimension * design.width, design.rows) / 2, design.width
        return 2 + (size + 4 * q) * q / (GRAM_SPEED * design.rows) * design.outputs**0.75

    def _maybe_round(self) -> None:
        if self.passes > self.float32_after:
            self.objective = replace(self.exact, design=self.exact.design.copied(np.float32))
            self.float32_after = np.inf

    def _resample(self, grad: np.ndarray) -> None:
        """Sample, and where that leaves curvature unresolved, again: by leverage, and then in float64."""
        theta, rows = self.progress.theta, self.per_dimension
        if self.preconditioner is None:
            self.preconditioner = curvature.first(self.objective, theta, grad, self.form, rows * EARLY_SHARE)
        else:
            rows = self._later_rows
            self.preconditioner = curvature.sample(self.objective, theta, grad, self.preconditioner, self.form, rows)
            if self._weak and self.objective is self.exact:
                self.progress.code = Code.ILL_CONDITIONED
                return
            if self._weak:
                self.objective, self.found = self.exact, None
        if self.progress.tol < MANY_DIGITS:  # the caller wants coefficients, which a bound on the gap leaves loose
            self.preconditioner = self.preconditioner._replace(slack=None)
        self.sampled_at, self.gaps = theta, []
        if self._weak:
            self._resample(grad)

    def _is_blind(self) -> bool:
        """Whether the sample shows no curvature in a direction that matters to some row."""
        blind = self.preconditioner and self.preconditioner.blind
        if blind is None or not blind.any():
            return False
        return separation.moves_rows(self.exact, self.progress.theta, blind / np.abs(blind).max())

    def _is_flat(self) -> bool:
        """Whether some direction is so flat that only the present curvature of all rows can rule out separation."""
        if not self.exact.may_separate or self.preconditioner is None:
            return False
        variances = np.asarray(self.preconditioner.diagonal()) * (self.exact.design.columns.gain > 0)
        return variances.max() * self.progress.history[-1] > 1 / FLAT

    def _refreshed(self, state: lbfgs.State) -> lbfgs.State:
        self.found = Evaluation(state.search.cost, state.search.grad)
        self._resample(state.search.grad)
        if self.form is Form.DIAGONAL:  # the pairs know more than it does
            return lbfgs.restart(state)
        return lbfgs.init(self.progress.theta, self.progress.n_iter)
