"""Running a function in float64 where that leaves it the same function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxreg.functions.function import Function
from jaxreg.functions.layout import Layout

JITTER = 1e-6  # some float32 ulps: what moving x this far does to the value bounds its rounding
AWAY = 1e-2  # at a second point, terms show that vanish at the first
AGREEMENT = 1e-4  # relative; the rounding of a long float32 sum


def in_best_precision[T](f: Callable, layout: Layout, args: Any, prepare: Callable[[Function], T]) -> T:
    """`prepare` of f in float64, if that works and f agrees with the caller's mode; else of f in that mode."""
    if not callable(f):
        raise TypeError(f"the function must be callable, not {type(f).__name__}")
    args = tuple(args) if isinstance(args, tuple | list) else (args,)
    plain = Function(f, layout, args, promoted=False)
    if not (plain.x64 and all(leaf.dtype == np.float64 for leaf in layout.leaves)):
        with suppress(Exception):  # a float32 carry or convolution, for example
            wide = Function(f, layout, args, promoted=True)
            if wide.differentiable >= plain.differentiable and _agree(plain, wide):
                return prepare(wide)
    return prepare(plain)


def numbers(result: PyTree) -> np.ndarray:
    """All of a result's numbers, in one float64 vector."""
    return np.concatenate([np.ravel(leaf).astype(np.float64) for leaf in jax.tree.leaves(result)])


def epsilon(result: PyTree) -> float:
    """The rounding of a result's coarsest type."""
    kinds = [leaf.dtype for leaf in jax.tree.leaves(result) if jnp.issubdtype(leaf.dtype, np.floating)]
    return max(float(jnp.finfo(kind).eps) for kind in [np.float64, *kinds])


def _agree(plain: Function, wide: Function) -> bool:
    if wide.text.count("bit_width=64") != plain.text.count("bit_width=64"):
        return False  # JAX would draw other random numbers
    x, rng = plain.layout.flat, np.random.default_rng(0)
    size = np.where(x == 0, np.abs(x).max() or 1, np.abs(x))
    jitter = max(JITTER, 4 * epsilon([np.zeros(0, leaf.dtype) for leaf in plain.layout.leaves]))
    for point in (x, x + AWAY * size * rng.random(len(x))):
        try:
            with plain.scope():
                narrow, *near = (numbers(plain(point + k * jitter * size * rng.random(len(x)))) for k in (0, 1, -1))
        except (ArithmeticError, ValueError):
            continue  # outside the domain
        with wide.scope():
            value = numbers(wide(point))
            noise = max(AGREEMENT, jitter) * np.abs(narrow) + 10 * np.abs(near - narrow).max(axis=0)
            # Where float32 has underflowed or cancelled to a constant, it has nothing to say.
            speaks = np.isfinite(narrow) & (np.any(near != narrow, axis=0) | (not wide.program))
            if np.any(speaks & (narrow != 0) & (np.abs(value - narrow) > noise)) and _repeats(plain):
                return False
    return True


def _repeats(function: Function) -> bool:
    with function.scope():
        return np.array_equal(numbers(function(function.layout.flat)), numbers(function.value), equal_nan=True)
