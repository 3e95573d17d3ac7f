"""Minimising any cost of any pytree: the job that minFunc does in the tutorial."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, PyTree

from jaxreg import checks
from jaxreg.functions.function import Function
from jaxreg.functions.layout import Layout
from jaxreg.functions.precision import in_best_precision
from jaxreg.solvers import lbfgs, loops
from jaxreg.solvers import optimiser as optax_loop
from jaxreg.solvers.objective import Evaluation
from jaxreg.solvers.optimiser import Optimiser, is_optimiser
from jaxreg.solvers.search import Rule
from jaxreg.status import Code, ConvergenceWarning, Status

MAX_ITER = 10_000
NOISE = 1e3  # ulps of the cost that may be rounding
OPTAX_TOL = 1e-12  # first-order methods gain digits slowly
REMEDIES = {
    Code.MAX_ITER: "Raise max_iter, or check that the cost has a minimum.",
    Code.STALLED: "No step lowers the cost: it may have a kink or noise here, or the gradient may be wrong.",
    Code.NONFINITE: "The cost or its gradient stopped being finite; x is the last point where both were.",
}


@dataclass(frozen=True, eq=False)
class Minimum:
    """What `jaxreg.minimize` returns."""

    x: PyTree  # of NumPy arrays, shaped as x0
    cost: float
    status: Status
    precision: str  # "float64", or the narrower type that the cost needed
    history: Float[np.ndarray, " iterations"] = field(repr=False)  # the cost at the start and after each

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1


def minimize(
    cost: Callable,
    x0: PyTree,
    args: tuple = (),
    grad: Callable | None = None,
    solver: str | Optimiser = "lbfgs",
    *,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
) -> Minimum:
    """Find a local minimum of `cost(x, *args)`, in float64 where the cost allows.

    Args:
        cost: Returns one number. It may be NumPy code if `grad` is given and the solver is "lbfgs".
        x0: The start: an array, or any pytree of arrays.
        args: Passed on to `cost` and `grad`.
        grad: `grad(x, *args)`, shaped as x. By default JAX derives it.
        solver: "lbfgs" or any optax optimiser.
        tol: The bound on the estimated gap to the minimum, relative to the cost or to its fall if that is less.
        max_iter: The most iterations.

    >>> minimize(lambda x: (x["a"] - 2) ** 2, {"a": 0.0}).x["a"].round(6)
    np.float64(2.0)
    """
    if not is_optimiser(solver) and not (isinstance(solver, str) and solver == "lbfgs"):
        raise ValueError(f"solver is {solver!r}, but must be 'lbfgs' or an optimiser such as optax.adam(0.1)")
    layout, max_iter = Layout("x0", x0), checks.whole("max_iter", max_iter, 0)
    function, gradient, evaluate = in_best_precision(cost, layout, args, partial(_prepare, grad))
    eps = function.eps
    if tol is None:
        # L-BFGS underestimates the gap along directions that it has not met, so it aims below the rounding.
        tol = max(eps, OPTAX_TOL) if is_optimiser(solver) else eps**1.25
    # The first cost makes the rule indifferent to a constant; the least size lets it end at x = 0.
    rule = Rule(checks.nonnegative("tol", tol), max_iter, NOISE * eps, first_cost=float(function.value))
    rule = rule._replace(least_size=eps**0.5 * np.abs(layout.flat).max())

    history: list[float] = []
    with function.scope():
        start = layout.flat.astype(np.float64 if eps < 1e-10 else np.float32)
        if isinstance(solver, str):
            x, code = _run_lbfgs(evaluate, start, rule, history)
        else:
            x, code = _run_optax(function, gradient, solver, rule, history)
    if code is not Code.CONVERGED:
        message = f"minimize ended with status {code.status!s} after {len(history) - 1} iterations. {REMEDIES[code]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    x = layout.tree(x.astype(np.float64), function.promoted)
    return Minimum(x, history[-1], code.status, function.precision, np.array(history))


def _prepare(grad: Callable | None, function: Function) -> tuple[Function, Function | None, Callable]:
    """The cost, the supplied gradient, and a function that gives both values."""
    layout, gradient = function.layout, None
    if not isinstance(function.value, np.ndarray) or function.value.shape or function.value.dtype.kind in "cOU":
        raise TypeError(f"cost must return one real number, not {jax.tree.map(np.shape, function.value)}")
    if grad is not None:
        gradient = function.sibling(grad, layout.flatten)
        evaluate = lambda x: (function(x), gradient(x))  # noqa: E731
    elif function.differentiable:
        evaluate = function.derived(jax.value_and_grad)
    else:
        raise TypeError("JAX cannot differentiate cost; write it with jax.numpy, or pass grad=")
    with function.scope():
        value, slopes = evaluate(layout.flat)
    if not np.isfinite(value):
        raise ValueError(f"the cost at x0 is {value}; start where it is finite")
    if not np.isfinite(slopes).all():
        path, index = layout.place(int(np.argmin(np.isfinite(slopes))))
        raise ValueError(f"the gradient at x0{path}{list(index) or ''} is not finite; check it, or start elsewhere")
    return function, gradient, evaluate


def _run_lbfgs(evaluate: Callable, x: np.ndarray, rule: Rule, history: list[float]) -> tuple[np.ndarray, Code]:
    state, settled, before = lbfgs.init(x), np.inf, Code.RUNNING
    while True:
        value, slopes = evaluate(state.search.trial.astype(np.float64))
        state = lbfgs.step(state, Evaluation(np.asarray(value, x.dtype), np.asarray(slopes, x.dtype)), rule, None)
        search = state.search
        history[int(search.n_iter) :] = [float(search.cost)]
        code = Code(int(search.code))
        if code in (Code.CONVERGED, Code.STALLED):
            # The pairs may have missed a flat direction, so a verdict must survive a fresh start.
            trifle = max(rule.noise, rule.tol) * abs(search.cost) + rule.noise**2 * (rule.first_cost - search.cost)
            if settled - search.cost > trifle:
                state, settled, before = lbfgs.init(search.x, int(search.n_iter)), search.cost, code
                continue
            return search.x, Code.CONVERGED if Code.CONVERGED in (code, before) else code
        if code is not Code.RUNNING:
            return search.x, code


def _run_optax(
    function: Function, gradient: Function | None, optimiser: Optimiser, rule: Rule, history: list[float]
) -> tuple[np.ndarray, Code]:
    """The optimiser sees the user's own pytree, so masks and per-leaf rates work."""
    layout = function.layout
    if not function.program:
        raise TypeError("an optax optimiser needs a cost that jax.jit can trace; use solver='lbfgs'")

    def of_tree(flat_cost: Callable) -> Callable:
        if gradient is not None:
            flat_cost, supplied = jax.custom_vjp(plain := flat_cost), gradient.traced
            flat_cost.defvjp(lambda x: (plain(x), supplied(x).astype(x.dtype)), lambda g, bar: (bar * g,))
        return lambda tree: flat_cost(layout.flatten(tree).astype(float))

    def init(f: Callable) -> Callable:
        return lambda x: optax_loop.init(optimiser, of_tree(f), layout.tree(x, function.promoted, fixed=False), rule)

    def stretch(f: Callable) -> Callable:
        return partial(loops.stretch, partial(optax_loop.step, optimiser, of_tree(f), rule))

    state = function.derived(init, once=True)(jnp.asarray(layout.flat))
    state = loops.run(function.derived(stretch, once=True), state, history)
    return layout.flatten(state.x), Code(int(state.code))
