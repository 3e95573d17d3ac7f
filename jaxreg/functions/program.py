"""A traced function without its data. Equal programs share their compilations.

The function itself is traced on every call, so a change to what it reads or does is never missed.
"""

import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax.core import eval_jaxpr
from jax.extend.core import Literal

NARROW = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}  # as a program spells them, coarsest first
KEPT = 32  # programs
CONSTANT_CELLS = 2**12  # a program that holds a larger array is not kept

Transform = Callable[[Callable], Callable]


class _UniqueError(Exception):
    """The program cannot be compared with others."""


class Program:
    def __init__(self, traced: Any, structure: Any) -> None:
        # In newer JAX the steps would keep the trace's arrays alive.
        self.steps = traced.replace(jaxpr=traced.jaxpr, consts=[None] * len(traced.consts)).jaxpr
        self.structure, self._compiled = structure, {}
        self._key, self._hash = None, 0
        # Outside `jit`, each trace makes a custom rule anew, so no later program could be equal.
        if not any(_is_rule(each) for step in self.steps.eqns for each in step.params.values()):
            with suppress(_UniqueError, TypeError):
                key = structure, _of_steps(self.steps)
                self._key, self._hash = key, hash(key)

    def shared(self) -> "Program":
        """An equal program that has been met before, or else this one."""
        return self if self._key is None else _first_met(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __call__(self, data: list, flat: Any) -> Any:
        return jax.tree.unflatten(self.structure, eval_jaxpr(self.steps, data, flat))

    def compiled(self, transform: Transform) -> Any:
        """A function of the data and the transform's inputs. As constants, the data would slow the compiler."""
        return jax.jit(lambda data, *inputs: transform(partial(self, data))(*inputs))

    def kept(self, transform: Transform) -> Any:
        """`compiled`, once for each transform."""
        if transform not in self._compiled:
            self._compiled[transform] = self.compiled(transform)
        return self._compiled[transform]

    @cached_property
    def text(self) -> str:
        return str(self.steps)

    @cached_property
    def narrow_types(self) -> set[str]:
        """Of the values that depend on the input. Narrow data that is only read does not count."""
        flat = self.steps.invars[-1]
        varying, text = {id(flat)}, [flat.aval.str_short(True)]
        for step in self.steps.eqns:
            if not varying.isdisjoint(map(id, step.invars)):
                varying.update(map(id, step.outvars))
                text += [*(each.aval.str_short(True) for each in step.outvars), str(step.params)]
        return {NARROW[short] for short in re.findall(r"\b(bf16|f16|f32)\[", " ".join(text))}


@lru_cache(KEPT)
def _first_met(program: Program) -> Program:
    return program


def _of_steps(steps: Any) -> Hashable:
    places: dict[Any, int] = {}

    def made(variables: list) -> tuple:
        places.update({each: len(places) + i for i, each in enumerate(variables)})
        return tuple(each.aval for each in variables)

    def used(variables: list) -> tuple:
        return tuple((v.aval, _of_array(v.val)) if isinstance(v, Literal) else places[v] for v in variables)

    inputs = made(steps.constvars), made(steps.invars)
    body = tuple(
        (step.primitive, used(step.invars), _of_setting(tuple(step.params.items())), made(step.outvars))
        for step in steps.eqns
    )
    return inputs, body, used(steps.outvars)


def _of_setting(value: Any) -> Hashable:
    if isinstance(value, tuple | list):
        return tuple(map(_of_setting, value))
    if hasattr(value, "eqns"):  # a program inside this one
        return _of_steps(getattr(value, "jaxpr", value)), tuple(map(_of_array, getattr(value, "consts", ())))
    if _is_rule(value):  # it may read anything when it runs
        return id(value)
    return _of_array(value) if isinstance(value, float | np.ndarray | jax.Array) else (type(value), value)


def _is_rule(value: Any) -> bool:
    return hasattr(value, "call_wrapped")


def _of_array(value: Any) -> Hashable:
    if np.size(value) > CONSTANT_CELLS:
        raise _UniqueError
    array = np.asarray(value)
    return array.dtype, array.shape, array.tobytes()
