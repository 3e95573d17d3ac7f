"""Neighbouring penalties on one working set, side by side. They share each pass over X, and each Hessian."""

from dataclasses import dataclass

import numpy as np

from jaxreg.fitting import outliers
from jaxreg.fitting.penalty import Rates
from jaxreg.fitting.progress import Progress
from jaxreg.fitting.proximal import Curvature, Descent, Plan
from jaxreg.fitting.sampled import DRIFT
from jaxreg.fitting.working_set import Entries, WorkingSet
from jaxreg.inference.separation import MOVED
from jaxreg.solvers import lasso
from jaxreg.solvers.face import Face
from jaxreg.solvers.objective import Evaluation
from jaxreg.status import Code

EXACT = 1e-9  # the relative error in a step, or in a cost, up to which a quadratic model needs no check
GRAM_PASS = 150  # columns, at which a Hessian costs one more pass
FRESH_RATE = 3.0  # the digits of the gap that a pass gains with a new Hessian

Start = tuple[Entries, Evaluation]


@dataclass(eq=False)
class Lockstep:
    """It keeps its last Hessian and factor, for the next group of penalties."""

    part: WorkingSet
    curvature: Curvature | None = None
    face: Face | None = None

    def run(self, starts: list[Start], rates: list[Rates], progresses: list[Progress]) -> list[Descent]:
        """Iterate until each `progress.code` says why not. The rates are the working set's, the strongest first."""
        objective = self.part.objective
        if self.curvature is None:
            self.curvature = self._measure(*starts[0], rates[0])
        descents = self._begin(starts, rates, progresses, self.curvature)
        self.wild = outliers.present(objective)
        while True:
            self._renew(descents)
            running = [each for each in descents if each.progress.code is Code.RUNNING]
            if not running:
                break
            for descent, found in zip(running, self.part.evaluate([each.trial for each in running]), strict=True):
                descent.step(found)
        self.curvature, self.face = descents[-1].curvature, descents[-1].face
        return descents

    def _begin(
        self, starts: list[Start], rates: list[Rates], progresses: list[Progress], curvature: Curvature
    ) -> list[Descent]:
        descents, plan, objective = [], None, self.part.objective
        for (x, found), own, progress in zip(starts, rates, progresses, strict=True):
            follows = plan is not None and plan.x is x
            plan, rule = plan if plan and follows else Plan(x, found, x, found.grad), progress.rule(objective)
            forecast = _forecast(*descents[-2:], own) if follows and len(descents) > 1 else None
            descent = Descent.begin(own, progress, rule._replace(watch=0.0), curvature, plan, self.face, forecast)
            plan, self.face = descent.plan, descent.face
            if objective.family.quadratic and progress.n_iter < progress.max_iter and self._is_exact(descent):
                progress.history[progress.n_iter :] = [descent.cost(x, found)] * 2
                progress.code, progress.gap = Code.CONVERGED, 0.0
            else:
                descent.face = descent.face.copy()
                descent.set_off()
            descents.append(descent)
        return descents

    @staticmethod
    def _is_exact(descent: Descent) -> bool:
        plan = descent.plan
        rounding = np.finfo(float).eps * (plan.found.cost + np.abs(plan.target).sum() ** 2)
        return descent.face.error <= EXACT and rounding <= EXACT / 100 * descent.cost(plan.target, plan.arrival)

    def _renew(self, descents: list[Descent]) -> None:
        """A verdict needs a Hessian from near its point, and a slow descent may gain from one."""
        while needy := [each for each in descents if self._needs_curvature(each)]:
            middle = needy[len(needy) // 2]
            curvature = self._measure(middle.plan.x, middle.plan.found, middle.rates)
            served = [
                i
                for i, each in enumerate(descents)
                if each is middle
                or (
                    (each in needy or each.progress.code is Code.RUNNING)
                    and _distance(each, curvature) < _distance(each, each.curvature)
                )
            ]
            starts = [descents[i].plan[:2] for i in served]
            rates, progresses = [descents[i].rates for i in served], [descents[i].progress for i in served]
            renewed = self._begin(starts, rates, progresses, curvature)
            for i, descent in zip(served, renewed, strict=True):
                descents[i] = descent
            if any(each.progress.code is Code.RUNNING for each in descents):
                return

    def _needs_curvature(self, descent: Descent) -> bool:
        progress, objective, drift = descent.progress, self.part.objective, _distance(descent, descent.curvature)
        if objective.family.quadratic or progress.code in (Code.NONFINITE, Code.MAX_ITER):
            return False
        plan, verdict = descent.plan, progress.code is Code.CONVERGED
        if self.wild and not drift and verdict and self.part.moves_rows(plan.x, plan.target, MOVED):
            progress.code = Code.RUNNING  # see `outliers`
        if not drift:
            return False
        if self.wild or drift > DRIFT * objective.unit or progress.code is Code.STALLED:
            return True
        price = 2 + len(descent.plan.x) / GRAM_PASS
        if progress.code is not Code.RUNNING or len(descent.gaps) <= price:
            return False
        to_go = np.log10(progress.gap / abs(progress.history[-1]) / max(progress.tol, 1e-20))
        rate = np.log10(descent.gaps[-3] / descent.gaps[-1]) / 2
        return bool(to_go / max(rate, 1e-3) > price + to_go / FRESH_RATE)

    def _measure(self, x: Entries, found: Evaluation, rates: Rates) -> Curvature:
        part = self.part
        hessian, grad = part.hessian(x), found.grad + rates.ridge * x
        diagonal = np.diagonal(hessian)
        if part.objective.family.symmetric:  # as in `newton.level`
            for column in np.unique(part.columns[rates.lasso == 0]):
                entries = np.flatnonzero(part.columns == column)
                hessian[np.ix_(entries, entries)] += diagonal[entries].mean() / len(entries)
        floor = np.abs(grad + lasso.subgradient(rates.lasso, x, grad)) * part.objective.caution[part.columns]
        np.fill_diagonal(hessian, np.fmax(diagonal, floor - rates.ridge))
        return Curvature(hessian, x)


def _forecast(before: Descent, last: Descent, rates: Rates) -> Entries | None:
    """While no entry comes or goes, the slopes are linear in the L1 penalty."""
    first, second, third = (each.lasso.sum() for each in (before.rates, last.rates, rates))
    if not first > second > third:
        return None
    return last.plan.slope + (last.plan.slope - before.plan.slope) * (third - second) / (second - first)


def _distance(descent: Descent, curvature: Curvature) -> float:
    return np.abs(descent.plan.x - curvature.at).max()
