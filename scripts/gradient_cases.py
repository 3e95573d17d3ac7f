"""Functions with gradients derived by hand, and wrong gradients made from them, for scoring a checker."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special


class Case(NamedTuple):
    name: str
    f: Callable
    grad: Callable
    x: np.ndarray
    right: bool = True
    smooth: bool = True


def right_cases(seed: int = 0) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    x, positive = rng.standard_normal(6), rng.uniform(0.5, 2, 6)
    A, b = rng.standard_normal((20, 6)), rng.standard_normal(20)
    sines, cubes = (lambda x: jnp.sum(jnp.sin(x)), jnp.cos), (lambda x: jnp.sum(x**3), lambda x: 3 * x**2)

    for size in (1e-12, 1e-8, 1e-4, 1.0, 1e4, 1e8, 1e12):
        yield Case(f"cubes times {size:g}", *_changed(*cubes, times=size), x)
        yield Case(f"sines of x / {size:g}", *_changed(*sines, unit=size), size * x)
    for size in (1e-12, 1e12):
        yield Case(f"sines of x / {size:g}, at 0", *_changed(*sines, unit=size), 0 * x)
        yield Case(f"sines at {size:g}", *sines, size * x if size < 1 else 1e6 * x)
        yield Case(f"logs at {size:g}", lambda x: jnp.sum(jnp.log(x)), lambda x: 1 / x, size * positive)
    for constant in (1e3, 1e6, 1e9, 1e11):
        yield Case(f"sines plus {constant:g}", *_changed(*sines, plus=constant), x)
    for rate in (100, 3000, 1e5, 1e7):
        yield Case(f"sines of {rate:g} x", *_changed(*sines, unit=1 / rate), x)
    units = np.geomspace(1e-9, 1e9, 6)
    yield Case("mixed units", *_changed(*sines, unit=units), units * x)
    yield Case("mixed weights", lambda x: jnp.sum(units * x**2), lambda x: 2 * units * x, x)

    squares = lambda x: jnp.sum((A @ x - b) ** 2) / 2, lambda x: A.T @ (A @ x - b)
    labels = (b > 0) * 1.0
    logistic = (
        lambda x: jnp.sum(jnp.logaddexp(0, A @ x) - labels * (A @ x)),
        lambda x: A.T @ (jax.nn.sigmoid(A @ x) - labels),
    )
    common = {
        "least squares": (*squares, x),
        "logistic": (*logistic, x),
        "logistic at 0": (*logistic, 0 * x),
        "logsumexp": (jax.nn.logsumexp, jax.nn.softmax, x),
        "Rosenbrock": (_rosenbrock, _rosenbrock_gradient, x),
        "norm": (jnp.linalg.norm, lambda x: x / jnp.linalg.norm(x), x),
        "entropy": (lambda x: -jnp.sum(x * jnp.log(x)), lambda x: -jnp.log(x) - 1, positive),
        "sines": (*sines, x),
        "tanh network": _network(A, b, jnp.tanh, lambda z: 1 - jnp.tanh(z) ** 2, 4, rng),
        "ReLU network": _network(A, b, jax.nn.relu, lambda z: z > 0, 4, rng),
        "wider ReLU network": _network(A, b, jax.nn.relu, lambda z: z > 0, 60, rng),
        "5,000 sines": (*sines, rng.standard_normal(5000)),
    }
    for name, (f, grad, point) in common.items():
        yield Case(name, f, grad, point)
        yield Case(f"{name}, float32 inside", partial(_narrow, f), partial(_narrow, grad), point)
    yield Case("least squares at the optimum", *squares, np.linalg.lstsq(A, b)[0])
    yield Case("logistic in the tails", *logistic, 100 * x)
    yield Case("product", jnp.prod, lambda x: jnp.prod(x) / x, x)
    yield Case(
        "steep exponential",
        lambda x: jnp.sum(jnp.exp(40 * x)),
        lambda x: 40 * jnp.exp(40 * x),
        positive / 9 + 3,
    )
    yield Case(
        "narrow bump",
        lambda x: jnp.sum(jnp.exp(-1e8 * (x - 1) ** 2)),
        lambda x: -2e8 * (x - 1) * jnp.exp(-1e8 * (x - 1) ** 2),
        1 + 1e-4 * x,
    )
    yield Case("near a pole", lambda x: jnp.sum(1 / (x - 1)), lambda x: -1 / (x - 1) ** 2, 1 + 1e-6 * positive)
    yield Case("cancellation", lambda x: jnp.sum(jnp.exp(x) - 1 + x), lambda x: jnp.exp(x) + 1, 1e-10 * x)
    yield Case("near a kink", lambda x: jnp.sum(jnp.abs(x - 1)), lambda x: jnp.sign(x - 1), 1 + 1e-6 * x)

    for name, f, grad, point in (
        ("gammaln", special.gammaln, special.digamma, positive),
        ("Bessel", special.j0, lambda x: -special.j1(x), 30 * positive),
        ("erf", special.erf, lambda x: 2 / np.sqrt(np.pi) * np.exp(-(x**2)), x),
        ("sines plus 1e8", lambda x: np.sin(x) + 1e8, np.cos, x),
        ("float32 sines", lambda x: np.sin(x.astype(np.float32)), np.cos, x),
        (
            "float32 and float64 terms",
            lambda x: np.sin(x.astype(np.float32)) + x**2,
            lambda x: np.cos(x) + 2 * x,
            x,
        ),
        ("5,000 cubes", lambda x: x**3, lambda x: 3 * x**2, rng.standard_normal(5000)),
    ):
        yield Case(
            f"NumPy {name}",
            lambda x, f=f: float(f(np.asarray(x)).sum()),
            lambda x, g=grad: g(np.asarray(x)),
            point,
        )

    kinked = np.append(x[:-1], 0)
    yield Case("abs at 0", lambda x: jnp.sum(jnp.abs(x)), jnp.sign, kinked, smooth=False)
    yield Case(
        "ReLU at 0",
        lambda x: jnp.sum(jax.nn.relu(x) + x**2),
        lambda x: (x >= 0) + 2 * x,
        kinked,
        smooth=False,
    )
    yield Case(
        "a tied maximum",
        lambda x: jnp.max(x) + x[-1],
        lambda x: jnp.array([1.0, 0, 0, 1]),
        np.array([2.0, 2, 0, 1]),
        smooth=False,
    )
    yield Case("root at 0", lambda x: jnp.sum(jnp.sqrt(x)), lambda x: 0.5 / jnp.sqrt(x), np.abs(kinked), smooth=False)


SLIPS: dict[str, Callable] = {
    "one entry off by 0.1%": lambda g, i: g * (1 + 1e-3 * (np.arange(len(g)) == i)),
    "doubled": lambda g, i: 2 * g,
    "one entry zero": lambda g, i: g * (np.arange(len(g)) != i),
    "one sign flipped": lambda g, i: g * (1 - 2 * (np.arange(len(g)) == i)),
}


def wrong_cases(seed: int = 0) -> Iterator[Case]:
    """Each right case with one entry off by 0.1%, and with one of the other slips."""
    for number, case in enumerate(right_cases(seed)):
        if "optimum" not in case.name:  # where every multiple of the gradient is right
            with jax.enable_x64(True):
                size = np.nan_to_num(np.abs(case.grad(case.x)), posinf=0)
            entry = int(np.argsort(size)[len(size) * 3 // 4])
            for slip in (next(iter(SLIPS)), list(SLIPS)[1 + number % 3]):
                grad = partial(lambda x, right, slip, i: SLIPS[slip](right(x), i), right=case.grad, slip=slip, i=entry)
                yield case._replace(name=f"{case.name}: {slip}", grad=grad, right=False)


def _changed(
    f: Callable, grad: Callable, times: float = 1, unit: Any = 1, plus: float = 0
) -> tuple[Callable, Callable]:
    return lambda x: plus + times * f(x / unit), lambda x: times * grad(x / unit) / unit


def _narrow(f: Callable, x: Any) -> Any:
    return f(jnp.asarray(x, np.float32)).astype(np.float32)


def _rosenbrock(x: Any) -> Any:
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def _rosenbrock_gradient(x: Any) -> Any:
    valley = 200 * (x[1:] - x[:-1] ** 2)
    return jnp.pad(valley, (1, 0)) + jnp.pad(-2 * x[:-1] * valley - 2 * (1 - x[:-1]), (0, 1))


def _network(
    X: np.ndarray, y: np.ndarray, unit: Callable, slope: Callable, width: int, rng: np.random.Generator
) -> tuple:
    """One hidden layer under a squared loss, with back-propagation by hand."""

    def forward(x: Any) -> tuple:
        z, v = X.astype(x.dtype) @ x[:-width].reshape(-1, width), x[-width:]
        return z, v, unit(z) @ v - y.astype(x.dtype)

    def backward(x: Any) -> Any:
        z, v, error = forward(x)
        return jnp.concatenate([(X.T @ (error[:, None] * v * slope(z))).ravel(), error @ unit(z)]) / len(y)

    return (
        lambda x: jnp.mean(forward(x)[2] ** 2) / 2,
        backward,
        rng.standard_normal((X.shape[1] + 1) * width) / 2,
    )
