"""One adapter a peer. Each takes a problem and a tolerance, and gives the coefficients and the intercept."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxreg import families
from jaxreg.bench import outside
from jaxreg.bench.workloads import Problem
from jaxreg.design.workers import default_device
from jaxreg.products import contract

Answer = tuple[Any, Any]

MAX_ITER = 20_000
MAX_HESSIAN = 3000  # parameters; one exact Hessian of more takes longer than other solvers' whole fits


class Peer(NamedTuple):
    name: str
    module: str
    families: tuple[str, ...]
    fit: Callable[[Problem, float], Answer]
    exact_hessian: bool = False
    has_tolerance: bool = True
    compiles: bool = False
    place: Callable[[np.ndarray], Any] | None = None  # puts X on the accelerator, if the peer can use it there
    outside: bool = False  # whether it runs in another environment

    @property
    def installed(self) -> bool:
        return (outside.version if self.outside else find_spec)(self.module) is not None

    def suits(self, problem: Problem) -> bool:
        too_large = self.exact_hessian and np.prod(problem.shape) > MAX_HESSIAN
        return problem.family in self.families and not too_large


class Contest(NamedTuple):
    own: Callable[..., Answer]  # of a problem, and perhaps a `tol`
    peers: tuple[Peer, ...]
    gap: Callable[[Problem, Answer, Answer], float]  # of the second answer from the first, as a relative cost


def _estimator(module: str, problem: Problem, tol: float, **options: Any) -> Answer:
    """scikit-learn, or cuML, which copies its interface."""
    models: Any = import_module(f"{module}.linear_model")
    strength = problem.l2 * len(problem.y)
    if problem.family == "linear":
        model = models.Ridge(alpha=strength, **options)
    elif problem.family == "poisson":
        model = models.PoissonRegressor(alpha=problem.l2, tol=tol, max_iter=MAX_ITER, **options)
    else:
        model = models.LogisticRegression(C=1 / strength, tol=tol, max_iter=MAX_ITER, **options)
    model.fit(problem.X, problem.y)
    return np.asarray(model.coef_).T.reshape(problem.shape), np.asarray(model.intercept_)


def _glum(problem: Problem, tol: float) -> Answer:
    from glum import GeneralizedLinearRegressor  # pyright: ignore[reportMissingImports]

    family = {"linear": "normal", "logistic": "binomial"}.get(problem.family, problem.family)
    model = GeneralizedLinearRegressor(family=family, alpha=problem.l2, l1_ratio=0, gradient_tol=tol)
    model.fit(problem.X, problem.y)
    return model.coef_, model.intercept_


@cache
def _optax_step(family: str) -> tuple[Any, Callable]:
    import optax

    solver, model = optax.lbfgs(), families.resolve(family)

    @jax.jit
    def step(x: Any, state: Any, X: jax.Array, y: jax.Array, l2: float) -> tuple:
        def cost(x: Any) -> jax.Array:
            z = jnp.atleast_2d(contract("p...,mp->...m", x[0], X)) + x[1].reshape(-1, 1)
            return jnp.mean(model.over_rows(model.loss, z, y)) + l2 / 2 * jnp.sum(x[0] ** 2)

        value, grad = optax.value_and_grad_from_state(cost)(x, state=state)
        change, state = solver.update(grad, state, x, value=value, grad=grad, value_fn=cost)
        return optax.apply_updates(x, change), state, jnp.abs(ravel_pytree(grad)[0]).max()

    return solver, step


def _optax(problem: Problem, tol: float) -> Answer:
    (solver, step), data = _optax_step(problem.family), jax.device_put((problem.X, problem.y))
    x = jnp.zeros(problem.shape), jnp.zeros(problem.shape[1:])
    state = jax.tree.map(np.asarray, solver.init(x))  # weakly typed, it would compile the step twice
    for _ in range(MAX_ITER):
        x, state, slope = step(x, state, *data, problem.l2)
        if not slope > tol:
            break
    return x


def _tensor(array: Any) -> Any:
    return import_module("torch").as_tensor(array, device="cuda" if default_device().platform == "gpu" else "cpu")


def _torch(problem: Problem, tol: float) -> Answer:
    import torch  # pyright: ignore[reportMissingImports]

    X, y, losses = _tensor(problem.X), _tensor(problem.y), torch.nn.functional
    y = y.long() if problem.family == "softmax" else y.double()
    coef, intercept = (X.new_zeros(shape, requires_grad=True) for shape in (problem.shape, problem.shape[1:]))
    loss = losses.cross_entropy if problem.family == "softmax" else losses.binary_cross_entropy_with_logits
    options = {"tolerance_grad": tol, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
    solver = torch.optim.LBFGS([coef, intercept], max_iter=MAX_ITER, **options)

    def evaluate() -> Any:
        solver.zero_grad()
        cost = loss(X @ coef + intercept, y) + problem.l2 / 2 * (coef**2).sum()
        cost.backward()
        return cost

    solver.step(evaluate)
    return coef.detach().cpu().numpy(), intercept.detach().cpu().numpy()


CLASSES = ("logistic", "softmax")
ITERATIVE = (*CLASSES, "poisson")
_sklearn = partial(_estimator, "sklearn")
# The likeliest winners come first, since a peer that falls far behind the best so far is cut short.
PEERS = (
    Peer("Ridge cholesky", "sklearn", ("linear",), partial(_sklearn, solver="cholesky"), has_tolerance=False),
    Peer("sklearn newton-cholesky", "sklearn", ITERATIVE, partial(_sklearn, solver="newton-cholesky"), True),
    Peer("glum", "glum", ("linear", "logistic", "poisson"), _glum, True),
    Peer("sklearn newton-cg", "sklearn", CLASSES, partial(_sklearn, solver="newton-cg")),
    Peer("sklearn lbfgs", "sklearn", ITERATIVE, partial(_sklearn, solver="lbfgs")),
    Peer("optax.lbfgs", "optax", CLASSES, _optax, compiles=True, place=jax.device_put),
    Peer("torch LBFGS", "torch", CLASSES, _torch, compiles=True, place=_tensor),
    Peer("cuML", "cuml", ("linear", *CLASSES), partial(_estimator, "cuml")),
)
SPARSE = (
    Peer("sklearn newton-cg", "sklearn", CLASSES, partial(_sklearn, solver="newton-cg")),
    # It penalises the intercept, which a long column of ones makes up for.
    Peer("sklearn liblinear", "sklearn", CLASSES, partial(_sklearn, solver="liblinear", intercept_scaling=300)),
    Peer("sklearn lbfgs", "sklearn", CLASSES, partial(_sklearn, solver="lbfgs")),
)
