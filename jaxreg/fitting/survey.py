"""One pass that checks a source's rows, and learns all that a fit must know before it starts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from jaxreg import checks
from jaxreg.design import build, columns, network, split, stream
from jaxreg.design.dense import Dense
from jaxreg.design.folded import widen
from jaxreg.design.marks import marks
from jaxreg.design.split import Again, Split
from jaxreg.design.stream import Batch
from jaxreg.families import Family
from jaxreg.fitting import inputs, labels, targets
from jaxreg.fitting.sources import Source
from jaxreg.fitting.targets import Targets

CHANGED = "the source's rows changed between passes; it must give the same ones each time, in any order"


class Tally(NamedTuple):
    rows: Any
    present: Any
    total: Any
    y: Any  # weighted sums, as is the offset
    offset: Any
    stored: Any
    marks: Any
    bounds: tuple
    labels: tuple  # the classes and their weights; for numbers, enough of them to stand for the rest
    kind: Any  # whether there are weights, whether X is sparse, and the widths of X and the offset

    def merge(self, other: "Tally", family: Family) -> "Tally":
        if not np.array_equal(self.kind, other.kind):
            raise ValueError("the processes' shares differ in their columns, or in having weights, offsets or sparse X")
        sums = map(np.add, self[:7], other[:7])
        return Tally._make(
            (*sums, widen(self.bounds, other.bounds), targets.merged(self.labels, other.labels, family), self.kind)
        )


def read(source: Source, family: Family, intercept: bool) -> tuple[Split, Targets]:
    """The design, and the targets without their rows."""
    streamed, reservoir = isinstance(source.batches, Again), stream.Reservoir(source.nbytes)
    work, merge = partial(_tally, family, source.every if streamed else None), partial(Tally.merge, family=family)

    def local() -> Tally:
        return split.fold(_numbered(source.batches, reservoir if streamed else None), work, merge, False)

    own = network.together(local) if source.distributed else local()
    tally = reduce(merge, _everyone(source, "survey", own))
    weighted, sparse, p, offsets = map(int, tally.kind)
    inputs.require_cells((tally.rows, p), checks.flag("intercept", intercept))
    if not 0 < tally.total < np.inf:
        raise ValueError("weights are all zero, which leaves no rows to fit" if not tally.total else "weights overflow")
    target = targets.of_tally(tally.labels[0], tally.labels[1], family)
    inputs.require_size(p, target.outputs)
    if offsets not in (0, target.outputs):
        raise ValueError(f"offset has {offsets} columns, but the model has {target.outputs} outputs")

    held = source.batches
    if isinstance(held, Again):
        reservoir.thin(min(_everyone(source, "chance", reservoir.chance)))
        held = (stream.joined(reservoir.batches),)
        reservoir.batches.clear()
    units = _units(source, held, own.present, tally, intercept)

    def part(start: int, batch: Batch) -> Dense:
        batch = _with_a_row(batch)
        y, X = batch.y, build.place(batch.X)
        if target.totals is not None:
            y = labels.codes(y, target.classes)
        design = build.in_units(X, y, batch.weights, batch.offset, target.outputs, float(tally.total))
        return design(units, start=start, roomy=batch.roomy if X is batch.X else None)

    parts = tuple(part(*each) for each in _numbered(held))
    whole = Split(
        parts=parts,
        distributed=source.distributed,
        columns=units,
        outputs=target.outputs,
        rows=int(tally.rows),
        present=int(tally.present),
        total=float(tally.total),
        weighted=bool(weighted),
        mean_y=float(tally.y / tally.total),
        mean_offset=tally.offset / tally.total if offsets else None,
        bounds=tally.bounds,
        y_mark=int(tally.marks[1]),
        mark=int(tally.marks[2]),
        stored=int(tally.stored) if sparse else None,
        numbered=source.numbered,
    )
    if streamed:
        again = Again(lambda: (part(*each) for each in _numbered(_unchanged(source, own))))
        whole = replace(whole, parts=again, sample=whole.of(parts))
    return whole, target


def _everyone[T](source: Source, step: str, value: T) -> list[T]:
    return network.gather(step, lambda: value) if source.distributed else [value]


def _numbered(batches: Iterable[Batch], reservoir: stream.Reservoir | None = None) -> Iterator[tuple[int, Batch]]:
    start, batch = 0, None
    for batch in batches:
        if reservoir is not None:
            reservoir.offer(_with_a_row(batch))
        yield start, batch
        start += batch.rows
    if batch is None:
        raise ValueError("the source has no rows; if it was read before, pass a function that starts it afresh")


def _with_a_row(batch: Batch) -> Batch:
    """An empty share still takes part in every sum, with a row that has no weight."""
    if batch.rows:
        return batch
    shape = 1, batch.X.shape[1]
    X = type(batch.X)(shape) if checks.is_sparse(batch.X) else np.zeros(shape)
    offset = None if batch.offset is None else np.zeros((1, batch.offset.shape[1]))
    return Batch(X, np.zeros(1, batch.y.dtype), np.zeros(1, bool), offset)


def _tally(family: Family, every: int | None, numbered: tuple[int, Batch]) -> Tally:
    (start, given), sparse = numbered, checks.is_sparse(numbered[1].X)
    batch = _with_a_row(given)
    X, y, weights, offset = batch[:4]
    try:
        weights = None if weights is None else inputs.some_weights(weights, batch.rows)
        if offset is not None:
            checks.require_finite("offset", offset)
        found = targets.tally(y, weights, family)
        design = build.in_units(X if sparse or build.is_resident(X) else np.asarray(X), y, weights, offset, 1, 1.0)()
        bounds = design.extremes()
        if design.present < design.rows or not np.isfinite(np.array(bounds)).all():
            design.require_finite()
    except ValueError as error:
        raise ValueError(f"counting from row {start:,}, {error}" if start else str(error)) from None
    return Tally(
        rows=given.rows,
        present=design.present,
        total=design.weights.sum(dtype=float),
        y=design.mean(inputs.numbers("y", y, batch.rows)) if family.targets == "real" or y.dtype.kind == "f" else 0.0,
        offset=np.zeros(0) if offset is None else design.mean_offset,
        stored=X.size,
        marks=marks(given.take(slice(None, None, every))) if every and given.rows else _marks(given, design),
        bounds=bounds,
        labels=found,
        kind=np.array([given.weights is not None, sparse, X.shape[1], 0 if offset is None else offset.shape[1]]),
    )


def _marks(batch: Batch, design: Dense) -> np.ndarray:
    """For rows in memory, whose order is fixed. The checksum cannot take y itself, which may be text."""
    y = marks(Batch(np.zeros((batch.rows, 0)), batch.y, None, None))[1] if batch.rows else 0
    return np.array([0, y, replace(design, y=design.weights).checksum()], np.uint64)


def _unchanged(source: Source, first: Tally) -> Iterator[Batch]:
    """The batches again. A pass ends with an error unless they hold the rows that the survey saw."""
    rows, seen = 0, np.zeros(3, np.uint64)
    for batch in source.batches:
        if (rows := rows + batch.rows) > first.rows or batch.X.shape[1] != first.kind[2]:
            raise ValueError(CHANGED)
        if batch.rows:
            seen += marks(batch.take(slice(None, None, source.every)))
        yield batch
    if rows < first.rows:
        raise ValueError(
            f"the source gave {first.rows:,} rows on its first pass, but {rows:,} on a later one; "
            "it must start afresh, with the same rows, each time"
        )
    if not np.array_equal(seen, first.marks) and rows:
        raise ValueError(CHANGED)


def _units(source: Source, held: tuple[Batch, ...], present: int, tally: Tally, intercept: bool) -> columns.Columns:
    """Each set of rows at hand finds its units about one centre, and then they are pooled."""
    gauges = [build.Gauge(each.X, each.weights) for each in held if each.rows]
    gauges, p = [each for each in gauges if each.rows], int(tally.kind[2])
    if isinstance(source.batches, Again) and gauges:
        gauges[0].rows = present
    sizes = [
        int(size)
        for sizes in _everyone(source, "sizes", np.array([each.rows for each in gauges], int))
        for size in sizes
    ]
    if not sizes:
        raise ValueError("too few rows have weight for a sample to find any; leave the others out")

    def from_all(step: str, values: list, width: int) -> np.ndarray:
        return np.concatenate(_everyone(source, step, np.reshape(values, (len(values), width)).astype(float)))

    centres = from_all("centres", [each.centres(intercept) for each in gauges], p)
    shift = (
        np.quantile(centres, 0.5, axis=0, weights=sizes, method="inverted_cdf") if len(sizes) > 1 and p else centres[0]
    )
    found = [each.units(intercept, shift, lambda: tally.bounds) for each in gauges]
    fields = (from_all(name, [getattr(each, name) for each in found], p + 1) for name in columns.Columns._fields[1:])
    each = [columns.Columns._make((shift, *rest[:3], rest[3] > 0)) for rest in zip(*fields, strict=True)]
    return columns.pooled(each, sizes, *tally.bounds)
