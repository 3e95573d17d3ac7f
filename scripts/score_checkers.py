"""Score `check_grad` beside JAX's and SciPy's checkers, and time it on large inputs.

    python scripts/score_checkers.py [SEED]

All three run in float64. The MNIST timing needs JAXREG_DATA to name the folder that holds mnist/.
"""

import os
import sys
import warnings
from collections import Counter
from pathlib import Path

import jax
import numpy as np
import scipy.optimize
from gradient_cases import Case, right_cases, wrong_cases
from jax.test_util import check_grads

import jaxreg
from jaxreg.bench.timing import timed
from jaxreg.cli.terminal import print_table
from jaxreg.ufldl.mnist import read_folder

SCIPY_THRESHOLD = 1e-5  # SciPy gives the norm of the error; this is its bound, relative to the gradient's


def by_jaxreg(case: Case) -> str:
    return jaxreg.check_grad(case.f, case.x, case.grad).verdict


def by_jax(case: Case) -> str:
    f = jax.custom_vjp(lambda x: np.asarray(case.f(x)))
    f.defvjp(lambda x: (np.asarray(case.f(x)), x), lambda x, bar: (jax.numpy.asarray(bar * case.grad(x), x.dtype),))
    try:
        check_grads(f, (case.x,), order=1, modes=["rev"])
    except AssertionError:
        return "fail"
    return "pass"


def by_scipy(case: Case) -> str:
    error = scipy.optimize.check_grad(lambda x: float(case.f(x)), lambda x: np.asarray(case.grad(x)), case.x)
    return "pass" if error <= SCIPY_THRESHOLD * np.linalg.norm(case.grad(case.x)) else "fail"


def score(seed: int) -> None:
    cases, rows = [*right_cases(seed), *wrong_cases(seed)], []
    right, smooth = sum(case.right for case in cases), sum(case.smooth for case in cases)
    for name, checker in {"jaxreg": by_jaxreg, "jax.test_util": by_jax, "scipy.optimize": by_scipy}.items():
        tally = Counter()
        for case in cases:
            verdict = checker(case)
            slipped = verdict == ("fail" if case.right else "pass") or (verdict == "inconclusive" and case.smooth)
            tally[verdict] += slipped
            if slipped and checker is by_jaxreg:
                print(f"{verdict}: {case.name}", file=sys.stderr)
        rows.append([name, *(str(tally[verdict]) for verdict in ("pass", "fail", "inconclusive"))])
    columns = (
        f"passed, of {len(cases) - right} wrong",
        f"failed, of {right} right",
        f"inconclusive, of {smooth} smooth",
    )
    print_table(["checker", *columns], rows)


def needle() -> None:
    x, place = np.random.default_rng(0).standard_normal(10**6), 654_321

    def grad(x: np.ndarray) -> np.ndarray:
        return np.cos(np.asarray(x)) * (1 + 1e-3 * (np.arange(len(x)) == place))

    report, seconds = timed(lambda: jaxreg.check_grad(lambda x: np.sin(np.asarray(x)).sum(), x, grad))
    found = [entry.index[0] for entry in report.wrong]
    print(
        f"Entry {place} of a million is off by 0.1%: found {found} in {report.evaluations} evaluations, {seconds:.1f} s"
    )


def mnist(folder: Path) -> None:
    digits, theta = read_folder(folder), np.random.default_rng(0).standard_normal((784, 10)) / 100
    data = jax.device_put((digits.train_images[:5000] / 255, digits.train_labels[:5000]))
    cost, grad = jaxreg.costs.softmax, jaxreg.gradients.softmax
    report, ours = timed(lambda: jaxreg.check_grad(cost, theta, grad, data))
    compiled = jax.jit(cost)
    flat = lambda f: lambda x: np.ravel(f(x.reshape(theta.shape), *data))  # noqa: E731
    _, theirs = timed(lambda: scipy.optimize.check_grad(flat(compiled), flat(grad), theta.ravel()))
    print(f"MNIST softmax: {report.verdict} in {ours:.2f} s with compiles; SciPy {theirs:.1f} s, {theirs / ours:.0f}x")


if __name__ == "__main__":
    with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
        if "JAXREG_DATA" in os.environ:
            mnist(Path(os.environ["JAXREG_DATA"], "mnist"))
        needle()
        score(int(sys.argv[1]) if sys.argv[1:] else 0)
