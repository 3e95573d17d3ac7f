"""From a file to a model with its summary, its held-out scores and its diagnostics."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa

import jaxreg
from jaxreg.cli import terminal
from jaxreg.design.workers import float64_scope
from jaxreg.families import resolve
from jaxreg.fitting import scoring
from jaxreg.tables import examples, files, libsvm, sample, values
from jaxreg.tables.encoding import Encoding, label
from jaxreg.tables.examples import Roles
from jaxreg.tables.origin import Named, Origin
from jaxreg.tables.sheets import Options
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


class _Data(NamedTuple):
    """`parts` gives tables, or else pairs of X and y."""

    parts: Callable[[], Iterator[Any]]
    classes: int | None
    given: tuple | None = None  # the columns of y, the weights and the offset, if the parts are tables
    cluster: Any = None
    encoding: dict[str, Any] | None = None  # what the model is to remember of the file


def run(
    path: Path, reading: Options, roles: Roles, stream: bool | None, plan: Plan, doing: Callable[[str], None]
) -> Result:
    if plan.holdout is not None and not 0 < plan.holdout < 1:
        raise ValueError(f"--holdout is {plan.holdout}, but must be a share between 0 and 1, such as 0.2")
    family = plan.family and resolve(plan.family).name
    doing("reading")
    with files.naming(path):
        stream = files.memory_needed(path) > psutil.virtual_memory().available if stream is None else stream
        if stream and (plan.tuned or roles.cluster):
            raise ValueError("--cv and --cluster need the rows in memory; pass --no-stream if they fit")
        data = (_of_libsvm if files.is_libsvm(path, reading) else _of_table)(path, reading, roles, stream)
    doing("fitting")
    chosen = family or {None: "linear", 2: "logistic"}.get(data.classes, "softmax")
    model, tuning = _fitted(data, chosen, plan, stream)
    if family is None or len(model.classes if model.classes is not None else ()) == 2:
        terminal.note(_choice(model, data, family is None))

    unsure = roles.weights and plan.weights_are is None and chosen != "binomial"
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


def _of_table(path: Path, reading: Options, roles: Roles, stream: bool) -> _Data:
    file = files.read(path, reading)
    if not roles.target and not (path.suffix.lower() == ".npz" and "y" in file.names):
        raise ValueError("name the column to predict, as in --target last")
    roles = roles._replace(target=roles.target or "y").found(file)
    found = examples.read(file, roles, stream)
    for each in (*file.notes, *found.notes):
        terminal.note(each)
    return _Data(
        found.tables, found.classes, roles[:3], found.cluster, {"layout": None if file.header else tuple(file.names)}
    )


def _of_libsvm(path: Path, reading: Options, roles: Roles, stream: bool) -> _Data:
    if any(roles[1:]):
        raise ValueError("it is in LIBSVM's format, which has no columns to name: each line starts with its target")
    held = None if stream else list(libsvm.batches(path, reading.encoding))
    first, end, labels = 1, 1, np.zeros(0)
    for X, y in held or libsvm.batches(path, reading.encoding):
        first, end, labels = min(first, X.indices.min(initial=1)), max(end, X.shape[1]), np.union1d(labels, y)[:3]

    def parts() -> Iterator[tuple]:
        return ((libsvm.shaped(X, first, end - first), y) for X, y in held or libsvm.batches(path, reading.encoding))

    return _Data(parts, 2 if len(labels) == 2 else None, encoding={"first_index": int(first)})


def _held(plan: Plan, part: int, rows: int) -> np.ndarray:
    return np.random.default_rng([plan.seed, part]).permutation(rows) < round((plan.holdout or 0) * rows)


def _parts(data: _Data, plan: Plan, held: bool) -> Iterator[Any]:
    """The rows to fit, or those that are `held` out."""
    for i, part in enumerate(data.parts()):
        if plan.holdout:
            chosen = _held(plan, i, len(part) if data.given else len(part[1])) == held
            part = part.filter(chosen) if data.given else (part[0][chosen], part[1][chosen])
        yield part


def _fitted(data: _Data, family: str, plan: Plan, stream: bool) -> tuple[Any, Any]:
    def parts() -> Iterator[Any]:
        return _parts(data, plan, held=False)

    if stream:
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
        grid = {plan.tuned: GRID, "folds": plan.folds, "seed": plan.seed}
        tuning = jaxreg.cross_validate(family=family, **arguments, **plan.options | grid)
        terminal.note(f"Cross-validation chose --{plan.tuned} {getattr(tuning.model, plan.tuned):.4g}.")
    model = tuning.model if tuning else jaxreg.fit(family=family, **arguments, **plan.options)
    origin: Origin = model.origin
    return replace(
        model, origin=replace(origin, encoding=replace(origin.encoding or Encoding(), **data.encoding or {}))
    ), tuning


def _choice(model: Any, data: _Data, picked: bool) -> str:
    target = quoted(data.given[0]) if data.given else "the label"
    if model.classes is None:
        return f"Picked linear regression, since {target} holds numbers; --family picks another."
    if len(model.classes) > 2:
        return f"Picked softmax regression, since {target} has {len(model.classes):,} classes."
    first, second = (quoted(label(each)) for each in model.classes.tolist())
    start = f"Picked logistic regression, since {target} has two values. " * picked
    return f"{start}The coefficients are for {second} against {first}."


def _predicted(model: Any, data: _Data, part: Any) -> scoring.Rows:
    if data.given is None:
        return scoring.Rows(model.predictor(part[0]), part[1], np.ones(len(part[1])))
    target, weights, offset = data.given
    X, offset, absent = sample.for_prediction(part, model.origin.encoding, offset, None)
    y, unknown = values.labels(target, part[target])
    weights = np.ones(len(y)) if weights is None else values.numbers(weights, part[weights])
    return scoring.Rows(model.predictor(X, offset), y, np.where(absent | unknown, np.nan, weights))
