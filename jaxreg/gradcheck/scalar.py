"""The check of one output, or of one mixture of outputs, and its findings in words."""

from dataclasses import replace
from functools import partial

import numpy as np

from jaxreg.functions.function import Function
from jaxreg.gradcheck import locate, noise, slips, taylor, witness
from jaxreg.gradcheck.claims import Claims
from jaxreg.gradcheck.judge import Findings, judge
from jaxreg.gradcheck.locate import Evidence
from jaxreg.gradcheck.probe import Probe
from jaxreg.gradcheck.report import Entry, Report

LISTED = 1000  # wrong entries
NUMERICAL = "finite differences"
NAMES = {"supplied": "the supplied gradient", "autodiff": "jax.grad"}


def check(claims: Claims, probe: Probe, blank: Report, prefix: tuple[int, ...], counts: set[int]) -> Report:
    (function, supplied, autodiff), weights = claims, probe.weights
    layout, measured, witnesses = function.layout, noise.measure(probe), []
    if isinstance(supplied, Function):
        used, eps = weights != 0, max(measured.eps, supplied.eps)

        def rows(point: np.ndarray) -> np.ndarray:
            return weights[used] @ supplied(point).reshape(len(weights), -1)[used]

        witnesses.append(witness.hear("supplied", rows, layout, measured, eps))
    if autodiff is not None:
        witnesses.append(
            witness.hear("autodiff", lambda point: autodiff(point, weights), layout, measured, measured.eps)
        )

    evidence = locate.gather(probe, measured, witnesses)
    found = judge(evidence)
    report = replace(
        blank,
        evaluations=probe.evaluations,
        precision=function.precision,
        noise=measured.level,
        resolution=found.resolution,
        _taylor=partial(taylor.remainders, probe, measured, witnesses[0].values),
    )
    if found.faults:
        return _failure(report, evidence, found, prefix, counts)
    if found.doubt:
        return replace(report, reason=found.doubt)
    everyone = ", ".join(NAMES[each.name] for each in witnesses)
    return replace(report, verdict="pass", reason=f"{everyone} and {NUMERICAL} agree")


def _failure(report: Report, evidence: Evidence, found: Findings, prefix: tuple[int, ...], counts: set[int]) -> Report:
    layout, values = evidence.probe.function.layout, {each.name: each.values for each in evidence.witnesses}
    culprit = "both" if len(found.faults) == 2 else next(iter(found.faults))
    wrong = np.logical_or.reduce(list(found.faults.values()))
    claim = values.get(culprit, evidence.witnesses[0].values)
    against = values["autodiff"] if culprit == "unknown" else found.truth
    gaps = np.nan_to_num(np.abs(claim - against), nan=np.inf)

    def entry(i: int) -> Entry:
        (path, index), slope, scale = layout.place(i), evidence.entries.get(i), evidence.noise.scale[i]
        supplied, autodiff = (float(values[name][i]) if name in values else None for name in NAMES)
        measured = (None, None) if slope is None else (float(slope.value / scale), float(slope.error / scale))
        return Entry(path, prefix + index, supplied, autodiff, *measured)

    places = np.flatnonzero(wrong)
    where = f"in {'at least ' * bool(evidence.directions)}{len(places):,} of {len(wrong):,} entries"
    where = where if len(places) else "along a random direction, though the noise hides which entries"
    if culprit == "unknown":
        reason = (
            f"the supplied gradient and jax.grad differ {where}, and {NUMERICAL} are too noisy to say which is right"
        )
    elif culprit == "both":
        reason = f"both gradients differ from {NUMERICAL} {where}"
        if not evidence.disputed().any():
            reason = f"{NUMERICAL} are the odd one out {where}: the two gradients share a fault, such as a custom rule"
    elif len(values) == 2:
        reason = f"{NAMES[culprit]} is the odd one out {where}; the other two witnesses agree"
    else:
        reason = f"{NAMES[culprit]} differs from {NUMERICAL} {where}"
    if culprit == "autodiff":
        reason += ". Look for a custom_vjp, a custom_jvp, a stop_gradient or a jnp.where"
    return replace(
        report,
        verdict="fail",
        reason=reason,
        culprit=culprit,
        wrong=[entry(int(i)) for i in places[np.argsort(-gaps[places], kind="stable")[:LISTED]]],
        slip=slips.name(layout, claim, found.truth, found.error, wrong, counts) if culprit != "unknown" else "",
    )
