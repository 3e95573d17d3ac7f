"""The check of a function with several outputs."""

from dataclasses import replace

import numpy as np

from jaxreg.functions.function import Function
from jaxreg.functions.precision import epsilon
from jaxreg.gradcheck import scalar
from jaxreg.gradcheck.claims import Claims
from jaxreg.gradcheck.probe import Probe
from jaxreg.gradcheck.report import Entry, Report

EVERY_OUTPUT = 32  # up to this many outputs are checked one by one; more, as a random mixture


def check(claims: Claims, probe: Probe, blank: Report, counts: set[int]) -> Report:
    function, supplied, _ = claims
    outputs = function.value.size

    def one(output: int) -> Report:
        prefix = tuple(map(int, np.unravel_index(output, function.value.shape)))
        return scalar.check(claims, probe.weighing(np.eye(1, outputs, output)[0]), blank, prefix, counts)

    if outputs <= EVERY_OUTPUT:
        reports = list(map(one, range(outputs)))
        wrong = sorted((entry for report in reports for entry in report.wrong), key=_gap, reverse=True)
    else:
        weights = np.random.default_rng(6).standard_normal(outputs)
        if isinstance(supplied, Function):
            sizes = np.nan_to_num(np.abs(supplied.value).max(axis=1), posinf=0)
            weights /= np.where(sizes > 0, sizes, sizes.max() or 1)
        reports = [scalar.check(claims, probe.weighing(weights), blank, (), counts)]
        if reports[0].wrong and isinstance(supplied, Function):
            reports.append(one(_worst_output(probe, supplied.value, weights, reports[0].wrong[0])))
        wrong = reports[-1].wrong or reports[0].wrong

    worst = min(reports, key=lambda report: ("fail", "inconclusive", "pass").index(report.verdict))
    slip = worst.slip if len({report.slip for report in reports if report.verdict == "fail"}) == 1 else ""
    if worst.culprit == "supplied" and _is_transposed(claims):
        slip = "it is transposed"
    evaluations = sum(report.evaluations for report in reports)
    return replace(worst, wrong=wrong[: scalar.LISTED], slip=slip, evaluations=evaluations)


def _gap(entry: Entry) -> float:
    values = [value for value in (entry.supplied, entry.autodiff, entry.numerical) if value is not None]
    return float(np.nan_to_num(np.ptp(values), nan=np.inf))


def _worst_output(probe: Probe, jacobian: np.ndarray, weights: np.ndarray, wrong: Entry) -> int:
    """The output that a plain difference blames for a wrong entry of the mixture."""
    leaf = next(leaf for leaf in probe.function.layout.leaves if leaf.path == wrong.path)
    entry = leaf.span.start + int(np.ravel_multi_index(wrong.index, leaf.shape) if leaf.shape else 0)
    step = np.eye(1, len(probe.x), entry)[0] * (abs(probe.x[entry]) or 1) * epsilon(probe.function.value) ** (1 / 3)
    column = (probe.outputs(probe.x + step) - probe.outputs(probe.x - step)).ravel() / (2 * step[entry])
    return int(np.argmax(np.abs((column - jacobian[:, entry]) * weights)))


def _is_transposed(claims: Claims) -> bool:
    function, supplied, autodiff = claims
    if not isinstance(supplied, Function) or autodiff is None or function.value.size != len(function.layout.flat):
        return False
    weights = np.random.default_rng(7).standard_normal(function.value.size)
    return np.allclose(supplied.value @ weights, autodiff(function.layout.flat, weights), rtol=1e-4, atol=0)
