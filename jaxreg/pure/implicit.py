"""Derivatives of the optimum by the implicit function theorem: the gradient there stays zero as the data move."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Bool, Float

from jaxreg.products import contract
from jaxreg.pure.descent import Method, preconditioner
from jaxreg.pure.task import Form, Task
from jaxreg.solvers import newton
from jaxreg.solvers.objective import Evaluation, Theta, evaluate_block

CG_DIGITS = 0.7  # the share of the dtype's digits to which conjugate gradients solve


def attach(form: Form, method: Method, task: Task, theta: Theta) -> tuple[Theta, Float[Array, ""]]:
    """`theta`, which was found as a constant, as a function of the task; and the cost."""
    fixed = stop_gradient(task)
    # Coefficients that L1 holds at zero stay there, as do those that nothing determines.
    matters = (jnp.append(fixed.block.standardised().any(axis=0), form.intercept) | (fixed.rates.ridge > 0))[None]
    free, signs = matters & ((theta != 0) | (fixed.rates.lasso == 0)[None]), jnp.sign(theta)
    z = fixed.block.with_offset(contract("kq,mq->km", theta, _with_ones(fixed)))
    slopes, losses = stop_gradient(form.family.slopes(z, fixed.block.y))
    # A row without weight still has a derivative by its weight, unless its loss overflows.
    usable = (fixed.block.weights > 0) | jnp.isfinite(losses + jnp.sum(slopes**2 + z**2, axis=0))

    def evaluate(theta: Theta) -> Evaluation:
        block = task.block
        A, safe = jnp.where(usable[:, None], _with_ones(task), 0), block.y[jnp.argmax(fixed.block.weights)]
        z = jnp.where(usable[None], block.with_offset(contract("kq,mq->km", theta, A)), 0)
        slopes, losses = form.family.slopes(z, jnp.where(usable, block.y, safe))
        weights, pull = jnp.where(usable, block.weights, 0), task.rates.lasso[None] * signs
        grad = contract("km,mq->kq", weights[None] * slopes, A) + pull
        return Evaluation(jnp.sum(weights * losses) + jnp.sum(pull * theta), grad).penalised(theta, task.rates.ridge)

    def tangent_solve(curve: Callable[[Theta], Theta], change: Theta) -> Theta:
        solve = (_by_factor if method.solver == "newton" else _by_cg)(form, fixed, theta, free)
        return jax.lax.custom_linear_solve(curve, change, solve, symmetric=True)

    found = jax.lax.custom_root(lambda x: jnp.where(free, evaluate(x).grad, 0), theta, lambda _, x: x, tangent_solve)
    return found, evaluate(found).cost


def _with_ones(task: Task) -> Float[Array, "m q"]:
    return jnp.pad(task.block.X, ((0, 0), (0, 1)), constant_values=task.block.gain[-1])


def _by_factor(form: Form, task: Task, theta: Theta, free: Bool[Array, "outputs q"]) -> Callable:
    hessian, ridge = stop_gradient(evaluate_block(form.family, True, task.block, theta).hessian), task.rates.ridge
    if form.family.symmetric:
        hessian = newton.level(hessian, theta.shape, free.all(axis=0) & (ridge == 0))
    inverse = newton.inverse_on(free.ravel(), hessian, jnp.tile(ridge, len(theta)))

    def once(v: Theta) -> Theta:
        return inverse.solve(v.reshape(1, -1)).reshape(v.shape)

    # A second solve takes out the factor's damping.
    return lambda curve, v: (first := once(v)) + once(v - curve(first))


def _by_cg(form: Form, task: Task, theta: Theta, free: Bool[Array, "outputs q"]) -> Callable:
    inverse, tol = stop_gradient(preconditioner(form, task, theta)), float(jnp.finfo(theta.dtype).eps) ** CG_DIGITS
    return lambda curve, v: cg(curve, free * v, M=lambda r: free * inverse.solve(free * r), tol=tol)[0]
