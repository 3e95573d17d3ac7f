"""The tutorial's vectorisation lesson: four forms of each cost and gradient agree, at very different speeds.

python scripts/vectorisation.py [ROWS]
"""

import sys
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from scipy.special import expit

from jaxreg import costs
from jaxreg.bench.timing import warm_seconds
from jaxreg.cli.terminal import print_table
from jaxreg.ufldl import loops


def numpy_linear(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> tuple:
    error = X @ theta - y
    return np.mean(error**2) / 2, error @ X / len(y)


def numpy_logistic(theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> tuple:
    z = X @ theta
    return np.sum(np.logaddexp(0, z) - y * z), (expit(z) - y) @ X


def mapped(cost: Callable, reduction: str) -> Callable:
    """The cost of one example, which `vmap` turns into the cost of them all."""
    each = jax.vmap(lambda theta, x, y: cost(theta, x[None], y[None]), (None, 0, 0))
    return jax.value_and_grad(lambda *inputs: getattr(each(*inputs), reduction)())


def main(rows: int = 100_000, columns: int = 14) -> None:
    rng, table = np.random.default_rng(0), []
    host = (
        rng.standard_normal(columns),
        rng.standard_normal((rows, columns)),
        rng.integers(2, size=rows) * 1.0,
    )
    device = jax.device_put(host)
    for name, by_numpy, reduction in (("linear", numpy_linear, "mean"), ("logistic", numpy_logistic, "sum")):
        cost = getattr(costs, name)
        forms = {
            "loop": partial(getattr(loops, name), *host),
            "NumPy": partial(by_numpy, *host),
            "vmap": partial(mapped(cost, reduction), *device),
            "jit": partial(jax.jit(jax.value_and_grad(partial(cost, reduction=reduction))), *device),
        }
        wanted, seconds = (
            np.hstack(forms["loop"]()),
            {form: warm_seconds(call) for form, call in forms.items()},
        )
        for form, call in forms.items():
            error = np.abs(np.hstack(call()) - wanted).max() / np.abs(wanted).max()
            if not error < 1e-10:
                sys.exit(f"the {form} form of the {name} cost is off by {error:.0e}")
            speed = f"{seconds['loop'] / seconds[form]:.0f}x"
            table.append([name, form, f"{seconds[form] * 1e3:.2f} ms", speed, f"{error:.0e}"])
    print_table(["cost", "form", "time", "speed", "differs by"], table, f"{rows:,} x {columns}")


if __name__ == "__main__":
    with jax.enable_x64(True):
        main(*map(int, sys.argv[1:]))
