"""The pure entry point."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.lax import stop_gradient

from jaxreg import checks, families
from jaxreg.buffers import aligned_copy
from jaxreg.families import Family
from jaxreg.fitting import exact, inputs, strategy
from jaxreg.fitting.labels import MAX_CLASSES
from jaxreg.fitting.penalty import Amount, Penalty
from jaxreg.fitting.problem import MAX_ITER, limits
from jaxreg.pure import implicit, remedy
from jaxreg.pure.descent import NEWTON_PARAMETERS, Limits, Method
from jaxreg.pure.solution import Solution
from jaxreg.pure.task import Data, Form, bad_targets, prepare
from jaxreg.solvers.optimiser import Optimiser, is_optimiser
from jaxreg.status import Code

# Newton's last step, which is taken unchecked, squares the gap.
TOL = {"newton": 1e-12, "lbfgs": 1e-16, "optax": 1e-10}
FLOAT32_TOL = 1e-7


def solve(
    X: Any,
    y: Any,
    family: str | Family = "linear",
    *,
    l2: Amount = 0.0,
    l1: Amount = 0.0,
    penalty_factors: Any = None,
    standardize: bool = False,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    n_classes: int | None = None,
    solver: str | Optimiser = "auto",
    tol: Any = None,
    max_iter: Any = None,
) -> Solution:
    """`fit` as a JAX function, in its inputs' dtype. It works under `jit`, `vmap`, `grad` and `jvp`.

    The options are `fit`'s. Classes are coded 0 to K - 1, and a traced `y` needs `n_classes` for softmax. Bad values
    cannot raise an error while they are traced, so they give the status "invalid" and coefficients of NaN.

    >>> X, y = jnp.array([[1.0], [2.0], [3.0]]), jnp.array([3.0, 5.0, 7.0])
    >>> slope = jax.grad(lambda l2: solve(X, y, l2=l2).coef[0])(0.0)
    >>> round(float(slope), 3)
    -3.0
    """
    model = families.resolve(family)
    data = _read(X, y, weights, offset, l1, l2, penalty_factors)
    inputs.require_cells(data.X.shape, checks.flag("intercept", intercept))
    outputs, shape = _outputs(model, y, weights, n_classes), data.X.shape
    if data.offset is not None:
        data = data._replace(offset=_shaped("offset", data.offset, shape[0], outputs))
    sparse = _is_traced(l1) or bool(np.any(l1))
    form = Form(model, outputs, intercept, checks.flag("standardize", standardize), sparse)

    method = _method(solver, outputs * (shape[1] + 1), sparse)
    usual = FLOAT32_TOL if data.X.dtype == np.float32 else TOL["optax" if method.optimiser else method.solver]
    known = limits(None if _is_traced(tol) else tol, None if _is_traced(max_iter) else max_iter, usual, MAX_ITER)
    chosen = (given if _is_traced(given) else checked for given, checked in zip((tol, max_iter), known, strict=True))
    return _solve(form, method, data, Limits(*chosen))


@partial(jax.jit, static_argnums=(0, 1))
def _solve(form: Form, method: Method, data: Data, limits: Limits) -> Solution:
    task = prepare(form, data)
    end, ridged = stop_gradient(remedy.reach(form, method, stop_gradient(task), stop_gradient(limits)))
    theta, cost = implicit.attach(form, method, remedy.with_tiny(task, ridged), end.theta)
    cost -= jnp.where(ridged & (end.code == Code.CONVERGED), jnp.sum(task.tiny[None] * theta**2) / 2, 0)
    failed = (end.code == Code.INVALID) | (end.code == Code.NONFINITE)
    figures = (each * jnp.where(failed, jnp.nan, 1) for each in (*task.restore(form, theta), cost))
    return Solution(*figures, end.n_iter, end.code)  # pyright: ignore[reportCallIssue]


def _is_traced(value: Any) -> bool:
    return any(isinstance(each, Tracer) for each in jax.tree.leaves(value))


def _read(X: Any, y: Any, weights: Any, offset: Any, l1: Any, l2: Any, factors: Any) -> Data:
    """In one floating dtype. What is small and not traced has its values checked as well as its shape."""
    given = {"X": X, "y": y, "weights": weights, "offset": offset}
    arrays = {name: _array(name, each) for name, each in given.items() if each is not None or name in "Xy"}
    floats = [each for each in arrays.values() if jnp.issubdtype(each.dtype, jnp.floating)]
    dtype = jnp.promote_types(jnp.result_type(*floats, float), np.float32)
    X, y, weights, offset = (arrays[name].astype(dtype) if name in arrays else None for name in given)
    m, p = inputs.require_matrix(X).shape
    amounts = {"l1": l1, "l2": l2, "penalty_factors": 1.0 if factors is None else factors}
    l1, l2, factors = (np.zeros(jnp.asarray(each).shape) if _is_traced(each) else each for each in amounts.values())
    Penalty.read(l1, l2, factors, False, p)
    y, weights = (
        None if each is None else _shaped(name, each, m, 1)[:, 0] for name, each in (("y", y), ("weights", weights))
    )
    if not _is_traced(given["weights"]):
        inputs.weights(given["weights"], m)
    fields: Any = X, y, weights, offset, *(jnp.asarray(each, dtype) for each in amounts.values())
    return Data(*fields)


def _array(name: str, value: Any) -> jax.Array:
    if not isinstance(value, jax.Array) and not _is_traced(value):
        value = checks.as_numbers(name, value)
        value = aligned_copy(value, jax.dtypes.canonicalize_dtype(value.dtype.newbyteorder("=")))
    if jnp.iscomplexobj(value := jax.device_put(value) if isinstance(value, np.ndarray) else jnp.asarray(value)):
        raise TypeError(f"{name} has dtype {value.dtype}; convert it to real numbers")
    return value


def _shaped(name: str, values: jax.Array, rows: int, outputs: int) -> jax.Array:
    wanted = (rows,) if outputs == 1 else (rows, outputs)
    if values.shape not in (wanted, (rows, outputs)):
        raise ValueError(f"{name} has shape {values.shape}, but X has {rows} rows, so it must be {wanted}")
    return values.reshape(rows, outputs)


def _outputs(family: Family, y: Any, weights: Any, n_classes: int | None) -> int:
    outputs = family.outputs if n_classes is None else checks.whole("n_classes", n_classes, 2)
    if n_classes is not None and not family.symmetric:
        if family.targets != "binary" or n_classes != 2:
            raise ValueError(f'n_classes is {n_classes}, but family="{family.name}" cannot fit that; use "softmax"')
        outputs = family.outputs
    if _is_traced(y):
        if family.symmetric and n_classes is None:
            raise ValueError("y is being traced, so its classes cannot be counted; pass n_classes")
        return outputs
    y = checks.as_numbers("y", y).ravel()
    checks.require_finite("y", y)
    present = True if weights is None or _is_traced(weights) else np.ravel(weights) > 0
    if family.symmetric and n_classes is None:
        outputs = min(max(int(y.max(where=present, initial=0)) + 1, 2), MAX_CLASSES)
    words = (
        f"classes coded 0 to {outputs - 1}" if family.symmetric else f"values {family.domain and family.domain.words}"
    )
    if not _is_traced(weights):
        checks.refuse(
            "y", y, bad_targets(family, y, outputs) & present, f'solve with family="{family.name}" needs {words}'
        )
    return outputs


def _method(solver: Any, parameters: int, sparse: bool) -> Method:
    strategy.require_known(solver)
    name = solver if isinstance(solver, str) else "auto"
    if sparse and (name == "lbfgs" or is_optimiser(solver)):
        raise ValueError('l1 needs Newton\'s method, which gives exact zeros; leave solver="auto"')
    if name == "auto":
        name = "newton" if sparse or parameters <= NEWTON_PARAMETERS else "lbfgs"
    if name == "newton" and parameters > exact.MAX_PARAMETERS:
        raise ValueError(
            f"with l1 or Newton's method, solve takes up to {exact.MAX_PARAMETERS:,} parameters, but this model has "
            f"{parameters:,}; use fit"
        )
    return Method(name, solver if is_optimiser(solver) else None)
