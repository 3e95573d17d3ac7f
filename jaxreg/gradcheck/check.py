"""`check_grad` and its relatives."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from jaxreg.functions.layout import Layout, Mismatch
from jaxreg.functions.precision import in_best_precision
from jaxreg.gradcheck import scalar, vector
from jaxreg.gradcheck.claims import Claims, collect
from jaxreg.gradcheck.probe import Probe
from jaxreg.gradcheck.report import Report


def check_grad(f: Callable, x: PyTree, grad: Callable | PyTree | None = None, args: tuple = ()) -> Report:
    """Hold the supplied gradient, `jax.grad` and finite differences against each other at `x`.

    Args:
        f: `f(x, *args)` gives a number or an array. It may be NumPy code if `grad` is given.
        x: An array, or any pytree of arrays.
        grad: `grad(x, *args)`, shaped as x, or its value at x. For an array-valued f it is the Jacobian, with the
            output's axes first, as `jax.jacobian` gives it.
        args: Passed on to `f` and `grad`.

    >>> check_grad(lambda x: (x**2).sum(), np.arange(3.0), grad=lambda x: x).slip
    'it is off by a constant factor of 1/2: look for a lost 2 or 1/2'
    """
    layout = Layout("x", x)
    supplied = grad if grad is None or callable(grad) else lambda *_: grad
    claims = in_best_precision(f, layout, args, partial(collect, supplied))
    counts = {n for leaf in jax.tree.leaves((x, args)) for n in (*getattr(leaf, "shape", ()), getattr(leaf, "size", 0))}
    with claims.function.scope():
        return _check(claims, counts)


def assert_grad(f: Callable, x: PyTree, grad: Callable | PyTree | None = None, args: tuple = ()) -> Report:
    """`check_grad`, raising an AssertionError that shows the report unless the verdict is "pass"."""
    __tracebackhide__ = True
    report = check_grad(f, x, grad, args)
    if not report.ok:
        raise AssertionError(repr(report))
    return report


def check_hvp(
    f: Callable, x: PyTree, hvp: Callable | None = None, grad: Callable | None = None, args: tuple = ()
) -> Report:
    """Check second derivatives: `hvp(x, v, *args)` should be the Hessian times v, here for a random v.

    That product is the gradient of `grad(x) · v`, which is what gets checked. `grad` defaults to `jax.grad(f)`.
    """
    layout, slopes = Layout("x", x), grad or jax.grad(f)
    v = np.random.default_rng(5).standard_normal(len(layout.flat)).astype(np.float32).astype(np.float64)
    v *= 2.0 ** np.frexp(np.where(layout.flat == 0, np.abs(layout.flat).max() or 1, layout.flat))[1]

    def slope_along(x: PyTree, *args: Any) -> Any:
        flat = layout.flatten(slopes(x, *args))
        return (flat * v.astype(flat.dtype)).sum()

    def product(x: PyTree, *args: Any) -> PyTree:
        assert hvp is not None
        return hvp(x, layout.tree(v.astype(layout.flatten(x).dtype)), *args)

    return check_grad(slope_along, x, hvp and product, args)


def _check(claims: Claims, counts: set[int]) -> Report:
    function, supplied, autodiff = claims
    probe = Probe(function)
    names = (*["supplied"] * (supplied is not None), *["autodiff"] * (autodiff is not None), scalar.NUMERICAL)
    blank = Report("inconclusive", "", names, len(probe.x), 1, function.precision)
    if isinstance(supplied, Mismatch):
        slip = "it is transposed" if "transposed" in str(supplied) else "it has the wrong shape"
        return replace(blank, verdict="fail", reason=str(supplied), culprit="supplied", slip=slip)
    if not np.isfinite(function.value).all():
        return replace(blank, reason="f is not finite at x, so it has no gradient there")
    if function.value.shape:
        return vector.check(claims, probe, blank, counts)
    return scalar.check(claims, probe, blank, (), counts)
