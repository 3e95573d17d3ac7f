"""Evaluating the function at many points, along lines through x."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxreg.functions.function import Function

BATCH_BYTES = 2**26  # for one batch's points and temporaries, or as much as the function's data if that is more
MAX_BATCH = 8
BATCH_FROM = 4  # points; fewer are not worth the padding


class Line(NamedTuple):
    """A direction in which only some entries move. A step of 1 is about their own size."""

    entries: slice
    vector: Float[np.ndarray, " moving"]

    def point(self, x: np.ndarray, step: float) -> np.ndarray:
        point = x.copy()
        point[self.entries] += step * self.vector
        return point

    def along(self, gradient: np.ndarray) -> float:
        return float(gradient[self.entries] @ self.vector)

    def part(self, start: int, stop: int) -> "Line":
        """The same direction, in the entries from `start` to `stop` alone."""
        return Line(slice(start, stop), self.vector[start - self.entries.start : stop - self.entries.start])


class Probe:
    """The function as one number: its outputs times `weights`. Outside its domain that is NaN."""

    def __init__(self, function: Function) -> None:
        self.function, self.x, self.evaluations = function, function.layout.flat, 1
        self.weights = np.ones(function.value.size)
        self._batch, self._batched = 1, None
        if function.program:
            with suppress(Exception):  # a compiler need not report its memory
                room = max(BATCH_BYTES, 8 * function.cells)
                self._batch = min(MAX_BATCH, room // (function.temporary_bytes() + 2 * self.x.nbytes))
                self._batched = function.derived(jax.vmap)

    def weighing(self, weights: np.ndarray) -> "Probe":
        """A probe of another mixture of the outputs, which shares this one's compilations."""
        other = copy(self)
        other.weights = weights
        return other

    @property
    def value(self) -> float:
        return self._weigh(self.function.value)

    def __call__(self, points: Iterable[np.ndarray]) -> Float[np.ndarray, " points"]:
        points, values = iter(points), []
        while batch := list(islice(points, max(1, self._batch))):
            values += map(self._weigh, self._many(batch))
            self.evaluations += len(batch)
        return np.array(values)

    def on(self, line: Line, steps: Iterable[float]) -> Float[np.ndarray, " steps"]:
        return self(line.point(self.x, step) for step in steps)

    def outputs(self, point: np.ndarray) -> Any:
        try:
            return self.function(point)
        except Exception:  # NumPy code marks the edge of its domain with an error of any kind
            return np.full(self.function.value.shape, np.nan)

    def _many(self, batch: list[np.ndarray]) -> Iterable[np.ndarray]:
        if self._batched is not None and len(batch) >= BATCH_FROM:
            try:
                return np.asarray(self._batched(np.stack(batch + batch[:1] * (self._batch - len(batch)))))[: len(batch)]
            except Exception:  # not every operation has a batching rule
                self._batched = None
        return map(self.outputs, batch)

    def _weigh(self, outputs: np.ndarray) -> float:
        used = self.weights != 0
        return float(outputs.ravel()[used] @ self.weights[used]) if np.isrealobj(outputs) else np.nan
