"""Priority sampling (Duffield, Lund and Thorup): an importance sample, drawn in one pass and bounded memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

BACKLOG = 4  # candidates are thinned when they reach this many samples' worth


class Candidates(NamedTuple):
    """Rows that may yet enter each of k samples."""

    priority: Float[np.ndarray, "k n"]
    importance: Float[np.ndarray, "k n"]
    value: Float[np.ndarray, "k n"]
    row: Int[np.ndarray, "k n"]


def candidates(value: Float[np.ndarray, "k n"], importance: Float[np.ndarray, "k n"], start: int) -> Candidates:
    """Rows from `start` on. Their luck depends on `start` alone, so the same call gives the same sample."""
    n = value.shape[1]
    luck = 1 - np.random.default_rng(start).random(n)
    return Candidates(importance / luck, importance, value, np.broadcast_to(np.arange(start, start + n), value.shape))


def best(parts: Iterable[Candidates], size: int) -> Candidates:
    """The `size + 1` candidates of highest priority. The extra one sets the bar that the rest passed."""
    held: list[Candidates] = []
    for part in parts:
        held.append(part)
        if sum(each.row.shape[1] for each in held) > BACKLOG * size:
            held = [_thin(held, size + 1)]
    return _thin(held, size + 1)


@partial(jax.jit, static_argnums=2)
def best_on_device(value: Float[Array, "k m"], importance: Float[Array, "k m"], keep: int) -> Candidates:
    """The same from all rows at once, so that only the candidates need go to the host."""
    luck = 1 - jax.random.uniform(jax.random.key(0), (1, value.shape[1]), value.dtype)
    priority, row = jax.lax.top_k(importance / luck, keep)
    fields: Any = priority, *(jnp.take_along_axis(each, row, axis=1) for each in (importance, value)), row
    return Candidates(*fields)


def _thin(parts: list[Candidates], keep: int) -> Candidates:
    merged = Candidates(*(np.concatenate(field, axis=1) for field in zip(*parts, strict=True)))
    if merged.row.shape[1] <= keep:
        return merged
    top = np.argpartition(merged.priority, -keep, axis=1)[:, -keep:]
    return Candidates(*(np.take_along_axis(field, top, axis=1) for field in merged))


def draw(parts: list[Candidates], sizes: list[int]) -> Iterator[tuple[Int[np.ndarray, " n"], Float[np.ndarray, " n"]]]:
    """Each sample's rows, in order, and their values over their chances, which makes sums unbiased."""
    for priority, importance, value, row, size in zip(*_thin(parts, max(sizes) + 1), sizes, strict=True):
        bar = np.partition(priority, -size - 1)[-size - 1] if len(row) > size else 0
        # Where a few rows hold most of the importance, fewer than `size` already give the accuracy that it asks for.
        bar = max(bar, np.maximum(importance, bar).sum(where=priority > bar) / size)
        chosen = np.flatnonzero(priority > bar)
        chosen = chosen[np.argsort(row[chosen])]
        yield row[chosen], value[chosen] * np.maximum(1, bar / importance[chosen])
