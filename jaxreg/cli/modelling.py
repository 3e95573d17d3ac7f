"""From a file to a model with its summary, its held-out scores and its diagnostics."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import jaxreg
from jaxreg.cli import terminal
from jaxreg.cli.loading import Data
from jaxreg.design.workers import float64_scope
from jaxreg.families import resolve
from jaxreg.fitting import scoring
from jaxreg.tables import sample, values
from jaxreg.tables.encoding import Encoding, label
from jaxreg.tables.origin import Named, Origin
from jaxreg.text import quoted

PLOTTED_ROWS = 20_000
GRID = 50  # penalties


class Plan(NamedTuple):
    family: str | None
    options: dict[str, Any]
    tuned: str | None
    folds: int
    holdout: float | None
    seed: int
    cov: str | None
    weights_are: str | None


class Result(NamedTuple):
    model: Any
    table: Any
    rows: int
    scores: dict[str, float] | None
    draw: Callable[[], Any]


def run(data: Data, plan: Plan) -> Result:
    family = plan.family and resolve(plan.family).name
    chosen = family or {None: "linear", 2: "logistic"}.get(data.classes, "softmax")
    model, tuning = _fitted(data, chosen, plan)
    if family is None or len(model.classes if model.classes is not None else ()) == 2:
        terminal.note(_choice(model, data, family is None))

    unsure = data.given and data.given[1] and plan.weights_are is None and chosen != "binomial"
    cluster = (
        data.cluster if data.cluster is None or not plan.holdout else data.cluster[~_held(plan, 0, len(data.cluster))]
    )
    if unsure and (plan.cov or cluster is not None or not (model.l1 or model.l2)):
        terminal.note("The weights are taken as sampling weights, which assumes least; --weights-are says otherwise.")
    table = model.summary(plan.cov, cluster, "sampling" if unsure else plan.weights_are)
    rows = model.evidence.objective.design.present

    def judged(held: bool) -> Iterator[scoring.Rows]:
        return (_predicted(model, data, part) for part in _parts(data, plan, held))

    def draw() -> Any:
        from jaxreg.plots import diagnostics

        share = PLOTTED_ROWS / rows / (plan.holdout or 1)
        return diagnostics.draw(*scoring.glimpse(model, judged(bool(plan.holdout)), share), tuning)

    with float64_scope():
        scores = scoring.scores(model, judged(True)) if plan.holdout else None
    if scores and (unscored := scores.pop("unscored")):
        terminal.note(f"Held-out rows that have a missing value or an unseen level are not scored: {unscored:,}.")
    return Result(model, table, rows, scores, draw)


def _held(plan: Plan, part: int, rows: int) -> np.ndarray:
    return np.random.default_rng([plan.seed, part]).permutation(rows) < round((plan.holdout or 0) * rows)


def _parts(data: Data, plan: Plan, held: bool) -> Iterator[Any]:
    """The rows to fit, or those that are `held` out."""
    for i, part in enumerate(data.parts()):
        if plan.holdout:
            chosen = _held(plan, i, len(part) if data.given else len(part[1])) == held
            part = part.filter(chosen) if data.given else (part[0][chosen], part[1][chosen])
        yield part


def _fitted(data: Data, family: str, plan: Plan) -> tuple[Any, Any]:
    def parts() -> Iterator[Any]:
        return _parts(data, plan, held=False)

    if data.stream:
        arguments: Any = {"X": sample.Tables(parts, data.given) if data.given else parts}
    elif data.given:
        arguments = dict(zip(("X", *sample.ROLES), (pa.concat_tables(parts()), *data.given), strict=True))
    else:
        from scipy.sparse import vstack

        X, y = zip(*parts(), strict=True)
        arguments = {"X": vstack(X, "csr"), "y": np.concatenate(y)}
    if not data.given:
        arguments["X"] = Named(arguments["X"], Origin(Encoding(**data.encoding or {})))
    tuning = None
    if plan.tuned:
        grid: Any = {plan.tuned: GRID, "folds": plan.folds, "seed": plan.seed}
        tuning = jaxreg.cross_validate(family=family, **arguments, **plan.options | grid)
        terminal.note(f"Cross-validation chose --{plan.tuned} {getattr(tuning.model, plan.tuned):.4g}.")
    model = tuning.model if tuning else jaxreg.fit(family=family, **arguments, **plan.options)
    origin: Origin = model.origin
    return replace(
        model, origin=replace(origin, encoding=replace(origin.encoding or Encoding(), **data.encoding or {}))
    ), tuning


def _choice(model: Any, data: Data, picked: bool) -> str:
    target = quoted(data.given[0]) if data.given else "the label"
    if model.classes is None:
        return f"Picked linear regression, since {target} holds numbers; --family picks another."
    if len(model.classes) > 2:
        return f"Picked softmax regression, since {target} has {len(model.classes):,} classes."
    first, second = (quoted(label(each)) for each in model.classes.tolist())
    start = f"Picked logistic regression, since {target} has two values. " * picked
    return f"{start}The coefficients are for {second} against {first}."


def _predicted(model: Any, data: Data, part: Any) -> scoring.Rows:
    if data.given is None:
        return scoring.Rows(model.predictor(part[0]), part[1], np.ones(len(part[1])))
    target, weights, offset = data.given
    X, offset, absent = sample.for_prediction(part, model.origin.encoding, offset, None)
    y, unknown = values.labels(target, part[target])
    weights = np.ones(len(y)) if weights is None else values.numbers(weights, part[weights])
    return scoring.Rows(model.predictor(X, offset), y, np.where(absent | unknown, np.nan, weights))
