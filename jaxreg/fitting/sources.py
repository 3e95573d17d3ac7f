"""The places that rows can come from, other than one array in memory."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import count, pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.core import Tracer

from jaxreg import checks
from jaxreg.design import build, network, stream
from jaxreg.design.split import Again
from jaxreg.design.stream import Batch
from jaxreg.fitting import inputs, labels
from jaxreg.tables.frames import is_frame, names_of
from jaxreg.text import quoted

FIELDS = ("X", "y", "weights", "offset")
CHECKED_BYTES = 2**16  # of a file, for each row in its checksum


class Source(NamedTuple):
    batches: tuple[Batch, ...] | Again[Batch]  # this process's
    distributed: bool
    numbered: bool = False  # as in `Split`
    nbytes: int = 0  # if known
    every: int = 1  # rows for each that is checked on a pass; more only if their order is fixed


def read(X: Any, y: Any, weights: Any, offset: Any, devices: Any, distributed: bool) -> Source | None:
    """None for one array in memory."""
    spread = isinstance(X, jax.Array) and not isinstance(X, Tracer) and len(X.devices()) > 1
    distributed = checks.flag("distributed", distributed) or (spread and not X.is_fully_addressable)
    if not (y is None or spread or distributed or devices is not None or stream.is_large_file(X)):
        return None

    def local() -> Source:
        if y is None:
            return _of_batches(X, weights, offset, devices)
        if spread and devices is None:
            return Source(tuple(_shards(X, y, weights, offset)), False, numbered=True)
        whole = _batch(X, y, weights, offset)
        if devices is not None:
            return Source(_dealt(whole, devices), False, numbered=True)
        if stream.is_large_file(X):
            every = max(1, CHECKED_BYTES * whole.rows // whole.nbytes)
            return Source(Again(partial(stream.in_place, whole)), False, True, whole.nbytes, every)
        return Source((whole._replace(X=build.place(whole.X)),), False)

    if not distributed:
        return local()
    source = network.together(local)._replace(distributed=True, numbered=False)
    streamed = network.gather("streamed", lambda: isinstance(source.batches, Again))
    if any(streamed) and isinstance(held := source.batches, tuple):  # all must take the same steps
        return source._replace(batches=Again(lambda: (each._replace(X=inputs.on_host(each.X)) for each in held)))
    return source


def _batch(X: Any, y: Any, weights: Any = None, offset: Any = None) -> Batch:
    """Its shapes are checked here, and its values by the survey."""
    X = inputs.matrix(X)
    m = X.shape[0]
    y = inputs.per_row("y", y, m)
    y = labels.of_one_type("y", y) if y.dtype == object and m else y
    if weights is not None:
        weights = checks.as_numbers("weights", inputs.per_row("weights", weights, m))
    if offset is not None:
        offset = checks.as_numbers("offset", offset)
        offset = offset if offset.ndim == 2 and len(offset) == m else inputs.per_row("offset", offset, m)[:, None]
    return Batch(X, y, weights, offset)


def _of_batches(source: Any, weights: Any, offset: Any, devices: Any) -> Source:
    if hasattr(source, "shape") or not (callable(source) or isinstance(source, Iterable)) or isinstance(source, str):
        raise TypeError("y is missing; only a source of batches, such as jaxreg.parquet(path, target), holds its own")
    if isinstance(source, Iterator):
        raise TypeError("the batches are an iterator, which can be read only once; pass the function that makes it")
    if weights is not None or offset is not None:
        raise ValueError("each batch holds its own weights and offset, as in (X, y, weights, offset)")
    if devices is not None:
        raise ValueError("devices needs an array; batches are worked through on JAX's default device")
    return Source(Again(partial(_regrouped, source, jax.enable_x64.value)), False)


def _regrouped(source: Any, x64: bool) -> Iterator[Batch]:
    def checked() -> Iterator[Batch]:
        kinds, end = None, object()
        with jax.enable_x64(x64):  # the source is the caller's code, so it runs in the caller's mode
            items = iter(source if isinstance(source, Iterable) else source())
        for number in count():
            with jax.enable_x64(x64):
                item = next(items, end)
            if item is end:
                return
            try:
                batch = _item(item)
            except (ValueError, TypeError) as error:
                raise type(error)(f"in batch {number}, {error}") from None
            if batch.rows:
                kind = _kind(batch, item)
                if (kinds := kinds or kind) != kind:
                    raise ValueError(f"batch {number} has {kind}, but the first has {kinds}")
                yield batch

    return stream.regrouped(checked())


def _item(item: Any) -> Batch:
    if isinstance(item, Mapping) and {"X", "y"} <= set(item) <= set(FIELDS):
        item = [item.get(name) for name in FIELDS]
    if not isinstance(item, tuple | list) or not 2 <= len(item) <= len(FIELDS) or np.ndim(item[0]) == 0:
        raise TypeError("(X, y), (X, y, weights) or (X, y, weights, offset) is needed, or else a y beside the whole X")
    return _batch(inputs.on_host(item[0]), *item[1:])


def _kind(batch: Batch, item: Any) -> str:
    """What all the batches must have in common."""
    words = [f"{batch.X.shape[1]} {'sparse ' * checks.is_sparse(batch.X)}columns"]
    if is_frame(X := item["X"] if isinstance(item, Mapping) else item[0]):
        words[0] += f" ({', '.join(map(quoted, names_of(X)))})"
    words += ["text labels"] * (batch.y.dtype.kind in "SUT") + ["weights"] * (batch.weights is not None)
    return ", ".join(words + ([] if batch.offset is None else [f"an offset {batch.offset.shape[1]} wide"]))


def _shards(X: jax.Array, *others: Any) -> Iterator[Batch]:
    """Each stays on its device, unless the columns are sharded too."""
    inputs.require_matrix(X)
    if X.sharding.shard_shape(X.shape)[1] < X.shape[1]:
        if not X.is_fully_addressable:
            raise ValueError("X has its columns sharded across processes; shard only its rows")
        yield _batch(build.place(inputs.on_host(X)), *others)
        return
    for name, each in zip(FIELDS[1:], others, strict=True):
        if each is not None and np.shape(each)[:1] != X.shape[:1]:
            raise ValueError(f"{name} has shape {np.shape(each)}, but X has {len(X)} rows")
    others = tuple(each if each is None or isinstance(each, jax.Array) else np.asarray(each) for each in others)
    shards = sorted((each for each in X.addressable_shards if not each.replica_id), key=lambda s: s.index[0].start or 0)
    for shard in shards or [None]:
        if shard is None:  # another process has the first copy of every row
            yield _batch(
                np.zeros((0, X.shape[1])), *(each if each is None else _own(each, slice(0)) for each in others)
            )
        else:
            yield _batch(shard.data, *(each if each is None else _own(each, shard.index[0]) for each in others))


def _own(values: Any, rows: slice) -> np.ndarray:
    if getattr(values, "is_fully_addressable", True):
        return np.asarray(values)[rows]
    wanted = range(len(values))[rows]
    for shard in values.addressable_shards:
        held = range(len(values))[shard.index[0]]
        if not wanted or (wanted[0] in held and wanted[-1] in held):
            return np.asarray(shard.data)[max(0, wanted.start - held.start) :][: len(wanted)]
    raise ValueError("y, weights and offset must have their rows sharded as X has")


def _dealt(whole: Batch, devices: Any) -> tuple[Batch, ...]:
    if not isinstance(devices, tuple | list) or not devices or not all(each in jax.local_devices() for each in devices):
        raise ValueError("devices must list some of jax.local_devices()")
    if checks.is_sparse(whole.X):
        raise ValueError("devices needs a dense X; a sparse one is worked through on JAX's default device")
    ends = [whole.rows * i // len(devices) for i in range(len(devices) + 1)]
    parts = [whole.take(slice(*pair)) for pair in pairwise(ends)]
    with jax.enable_x64(True):
        return tuple(
            part._replace(X=jax.device_put(part.X, device)) if build.is_accelerator(device) else part
            for part, device in zip(parts, devices, strict=True)
        )
