"""The logistic cost's kernels, each against what the device's bandwidth and arithmetic allow."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxreg import costs, gradients
from jaxreg.bench import reference
from jaxreg.bench.timing import timed, warm_seconds
from jaxreg.bench.workloads import Problem
from jaxreg.design.build import build
from jaxreg.families import LOGISTIC
from jaxreg.solvers.objective import Objective

BATCH = 32  # parameter vectors under vmap
ALLOWED = {"float32": 5e-5, "float64": 1e-11}  # relative to the largest entry of the answer
BUDGET = 0.15  # seconds of warm calls


def measure(problem: Problem, dtype: str, ceilings: dict[str, float]) -> Iterator[dict[str, Any]]:
    """A record for each kernel. Its ceiling is the time to read X once or to do its sums, whichever is longer."""
    X, (m, p) = problem.X.astype(dtype, copy=False), problem.X.shape
    thetas = (np.random.default_rng(0).standard_normal((BATCH, p)) / p**0.5).astype(dtype)
    data, transfer = timed(partial(jax.device_put, (X, problem.y.astype(dtype))))
    cost, slopes = reference.cost(problem, thetas[0], 0, 0), reference.logistic_gradient(problem, thetas)

    def record(name: str, products: int, compiling: float, run: float, found: Any, wanted: Any) -> dict[str, Any]:
        error = float(np.nan_to_num(np.abs(found - wanted).max() / np.abs(wanted).max(), nan=1e300))
        least = max(X.nbytes / ceilings["bandwidth"], 2 * m * p * products / ceilings[dtype])
        correct = error <= ALLOWED[dtype]
        times = {
            "transfer": transfer,
            "compile": compiling,
            "run": run,
            "share": least / run if correct else None,
        }
        return {
            "kernel": name,
            "rows": m,
            "columns": p,
            "dtype": dtype,
            "error": error,
            "correct": correct,
        } | times

    by_autodiff = jax.grad(costs.logistic)
    for name, kernel, theta, products, wanted in (
        ("cost", costs.logistic, thetas[0], 1, cost),
        ("gradient, autodiff", by_autodiff, thetas[0], 2, slopes[0]),
        ("gradient, by hand", gradients.logistic, thetas[0], 2, slopes[0]),
        (f"vmap of {BATCH} gradients", jax.vmap(by_autodiff, (0, None, None)), thetas, 2 * BATCH, slopes),
    ):
        inputs = (jax.device_put(theta), *data)
        compiled, compiling = timed(lambda: jax.jit(kernel).lower(*inputs).compile())  # noqa: B023
        found = np.asarray(compiled(*inputs))
        yield record(name, products, compiling, warm_seconds(partial(compiled, *inputs), BUDGET), found, wanted)

    design = build(data[0], problem.y, None, None, 1, intercept=False)
    gain, design = design.columns.gain, design.copied(np.dtype(dtype).type)
    one_pass = partial(Objective(LOGISTIC, design, np.zeros(p + 1)), np.append(thetas[0] / gain[:-1], 0)[None])
    (found, first), run = timed(one_pass), warm_seconds(one_pass, BUDGET)
    yield record("a pass of fit", 2, max(first - run, 0), run, found.grad[0, :-1] / gain[:-1], slopes[0])
