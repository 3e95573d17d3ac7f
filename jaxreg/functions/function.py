"""Calling a user's function in the fastest way that it allows."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxreg.buffers import aligned_copy
from jaxreg.functions.layout import Layout, Mismatch
from jaxreg.functions.program import NARROW, Program, Transform


class Function:
    """`f(x, *args)` for a flat x: compiled if JAX can trace it, else step by step, else on NumPy arrays.

    If `promoted`, x and the arrays in `args` are float64; otherwise all is as in the caller's mode.
    `finish` is applied to each result.
    """

    def __init__(
        self,
        f: Callable,
        layout: Layout,
        args: tuple,
        promoted: bool,
        finish: Callable = lambda result: result,
    ) -> None:
        self.layout, self.promoted = layout, promoted
        self.x64 = promoted or bool(jax.config.jax_enable_x64)  # pyright: ignore[reportAttributeAccessIssue]
        self.program: Program | None = None
        self.differentiable = True
        self._types = set() if promoted else {leaf.dtype.name for leaf in layout.leaves}
        self._f, self._finish, self._to_array = f, finish, jnp.asarray
        with self.scope():
            self._args = jax.tree.map(partial(_own, promoted), args)
            self.value = self._first_call()

    @property
    def precision(self) -> str:
        """The narrowest float type that x is known to pass through."""
        self._types.update(leaf.dtype.name for leaf in jax.tree.leaves(self.value))
        return next((name for name in NARROW.values() if name in self._types), "float64")

    @property
    def eps(self) -> float:
        return float(jnp.finfo(self.precision).eps)

    @property
    def text(self) -> str:
        """Of the traced program, if there is one."""
        return self.program.text if self.program else ""

    @property
    def cells(self) -> int:
        """Of the data that the traced program reads."""
        return sum(each.size for each in self._data) if self.program else 0

    @property
    def has_own_rules(self) -> bool:
        """Whether autodiff may have been told something other than the derivative of what is computed."""
        return not self.program or bool(re.search("custom_[jv][jv]p|stop_gradient", self.text))

    @contextmanager
    def scope(self) -> Iterator[None]:
        """The function's precision. Points that we choose may overflow, which is no news to the user."""
        with jax.enable_x64(self.x64), np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            yield

    def __call__(self, flat: np.ndarray) -> Any:
        """The result at a point, in NumPy arrays. Call it within `scope`."""
        return jax.tree.map(np.asarray, self._call(flat))

    def derived(self, transform: Transform, once: bool = False) -> Callable:
        """A JAX transformation of the function, compiled if it can be. Call it within `scope`.

        The compilation is kept for later calls, unless the transform was made for this one alone.
        """
        if not self.program:
            return lambda *inputs: transform(self._apply)(*map(jnp.asarray, inputs))
        return partial((self.program.compiled if once else self.program.kept)(transform), self._data)

    def sibling(self, other: Callable, finish: Callable) -> "Function":
        """Another function of the same arguments, in the same precision."""
        return Function(other, self.layout, self._args, self.promoted, finish)

    def traced(self, flat: Any) -> Any:
        """The result inside `jit`, through a callback if need be."""
        if self.program:
            return self.program(self._data, flat)

        def on_host(flat: np.ndarray) -> np.ndarray:
            # The callback's thread is outside our scope, where JAX would round float64; bytes pass unchanged.
            with self.scope():
                return (
                    self(np.asarray(flat).ravel().view(dtype).astype(np.float64))
                    .astype(dtype)[..., None]
                    .view(np.uint8)
                )

        dtype = flat.dtype
        result = jax.ShapeDtypeStruct((*self.value.shape, dtype.itemsize), np.uint8)
        raw = jax.pure_callback(on_host, result, jax.lax.bitcast_convert_type(flat, np.uint8))
        return jax.lax.bitcast_convert_type(raw, dtype)

    def temporary_bytes(self) -> int:
        """The memory that one compiled call needs besides its arguments."""
        compiled = self._call.func.lower(self._data, self.layout.flat).compile()  # pyright: ignore
        return compiled.memory_analysis().temp_size_in_bytes

    def _apply(self, flat: Any) -> PyTree:
        return self._finish(self._f(self.layout.tree(flat, self.promoted), *self._args))

    def _first_call(self) -> Any:
        # Code that JAX cannot trace fails in every way. An error of the user's own shows in the last attempt.
        x = self.layout.flat
        with suppress(Exception):
            if self._trace():
                self._call = self.derived(_itself)
                return self(x)
        self.program = None
        self._call = lambda flat: self._apply(self._to_array(flat))
        with suppress(Exception):
            if not self._impure:
                jax.vjp(self._apply, jnp.asarray(x))
                return self(x)
        self.differentiable, self._to_array = False, np.asarray
        try:
            return self(x)
        except Mismatch:
            raise
        except (AttributeError, TypeError):
            self._to_array = jnp.asarray
            return self(x)

    def _trace(self) -> bool:
        """Trace twice: a function with a state of its own, such as NumPy's random numbers, must not be frozen."""
        self._impure = False
        x = jnp.asarray(self.layout.flat)
        (traced, shape), (again, _) = (jax.make_jaxpr(partial(self._apply), return_shape=True)(x) for _ in range(2))
        self._impure = _literals(traced) != _literals(again) or not all(map(_same, traced.consts, again.consts))
        program = Program(traced, jax.tree.structure(shape))
        self.program = program if self._impure else program.shared()
        self._types |= self.program.narrow_types
        self._data = jax.device_put(
            [aligned_copy(each) if isinstance(each, np.ndarray) else each for each in traced.consts]
        )
        return not self._impure


def _itself(f: Callable) -> Callable:
    return f


def _literals(traced: Any) -> list[str]:
    return [repr(each.val) for step in traced.jaxpr.eqns for each in step.invars if hasattr(each, "val")]


def _same(a: Any, b: Any) -> bool:
    return a is b or np.array_equal(a, b, equal_nan=True)


def _own(promoted: bool, leaf: Any) -> Any:
    """An argument in the precision wanted.

    While JAX's conversion of a NumPy array is alive, JAX reuses it in either precision. So it gets a new view of
    each argument, and `Function` keeps only copies of the arrays that it finds in a trace.
    """
    is_float = isinstance(leaf, jax.Array | np.ndarray | np.generic) and jnp.issubdtype(leaf.dtype, jnp.floating)
    if promoted and is_float and leaf.dtype != np.float64:
        return leaf.astype(np.float64)
    return leaf.view() if isinstance(leaf, np.ndarray) else leaf
