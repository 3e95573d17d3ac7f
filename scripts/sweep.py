"""Every public function that `benchmark.py` does not race, first call and warm, small and large, beside a peer.

python scripts/sweep.py [WORD ...]    only the cases whose names have one of the words
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import joblib
import numpy as np
import pandas as pd
import scipy.optimize
import statsmodels.api as sm
from jax.test_util import check_grads
from scipy.special import expit
from sklearn import linear_model as sk
from sklearn.utils import resample

import jaxreg
from jaxreg import sklearn as ours
from jaxreg.bench.report import duration
from jaxreg.bench.timing import timed, warm_seconds
from jaxreg.bench.workloads import synthetic

Case = tuple[str, Callable, str, Callable]
SIZES = {"small": (700, 7), "large": (400_000, 60)}
NEWTON = {"solver": "newton-cholesky", "tol": 1e-6}
TURNS = 3


def of_models(m: int, p: int, folder: Path) -> Iterator[Case]:
    X, y, _ = synthetic(m, p, 0.6, seed=20)
    classes, measured = synthetic(m, p, 0.6, family="softmax", classes=6, seed=20).y, X[:, 0] + y
    binary, several = jaxreg.fit(X, y, "logistic"), jaxreg.fit(X, classes, "softmax")
    peer, multinomial = (sk.LogisticRegression().fit(X[:5000], each[:5000]) for each in (y, classes))
    yield "predict", lambda: binary.predict(X), "scikit-learn", lambda: peer.predict(X)
    yield "predict_proba", lambda: binary.predict_proba(X), "scikit-learn", lambda: peer.predict_proba(X)
    yield (
        "predict_proba, softmax",
        lambda: several.predict_proba(X),
        "scikit-learn",
        lambda: multinomial.predict_proba(X),
    )

    def logit(**options: object) -> object:
        return sm.Logit(y, sm.add_constant(X), check_rank=False).fit(disp=False, **options)

    groups = np.arange(m) % 50
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    yield "summary", lambda: jaxreg.fit(X, y, "logistic").summary().stderr, "statsmodels", lambda: logit().bse
    yield (
        "summary, hc0",
        lambda: jaxreg.fit(X, y, "logistic").summary("hc0").stderr,
        "statsmodels",
        lambda: logit(cov_type="HC0").bse,
    )
    yield (
        "summary, clusters",
        lambda: jaxreg.fit(X, y, "logistic").summary(cluster=groups).stderr,
        "statsmodels",
        lambda: logit(**clustered).bse,
    )
    line, ols = jaxreg.fit(X, measured), sm.OLS(measured, sm.add_constant(X)).fit()
    table = line.summary()
    yield (
        "predict_interval",
        lambda: line.predict_interval(X, summary=table),
        "statsmodels",
        lambda: ols.get_prediction(sm.add_constant(X)).conf_int(),
    )
    yield (
        "save and load",
        lambda: (binary.save(folder / "a"), jaxreg.load(folder / "a")),
        "joblib",
        lambda: (joblib.dump(peer, folder / "b"), joblib.load(folder / "b")),
    )


def of_interfaces(m: int, p: int, _: Path) -> Iterator[Case]:
    X, y, _ = synthetic(m, p, 0.6, seed=21)
    frame, l2 = pd.DataFrame(X), 1 / m

    def arrays() -> object:
        return jaxreg.fit(X, y, "logistic", l2=l2)

    yield "data frame", lambda: jaxreg.fit(frame, y, "logistic", l2=l2), "our fit, by rows", arrays
    yield (
        "data frame",
        lambda: jaxreg.fit(frame, y, "logistic", l2=l2),
        "our fit, to_numpy",
        lambda: jaxreg.fit(frame.to_numpy(), y, "logistic", l2=l2),
    )
    yield (
        "data frame",
        lambda: jaxreg.fit(frame, y, "logistic", l2=l2),
        "scikit-learn",
        lambda: sk.LogisticRegression(**NEWTON).fit(frame, y),
    )
    yield "estimator", lambda: ours.LogisticRegression().fit(X, y), "our fit, by rows", arrays
    yield (
        "estimator",
        lambda: ours.LogisticRegression().fit(X, y),
        "scikit-learn",
        lambda: sk.LogisticRegression(**NEWTON).fit(X, y),
    )

    def solve() -> object:
        with jax.enable_x64(True):
            return jaxreg.solve(X, y, "logistic", l2=l2)

    yield "solve", solve, "scikit-learn", lambda: sk.LogisticRegression(**NEWTON).fit(X, y)


def of_penalties(m: int, p: int, _: Path) -> Iterator[Case]:
    X, y, _ = synthetic(m, p, 0.6, family="linear", seed=22)
    labels, grid, exact = y > 0, np.geomspace(1, 1e-3, 30), {"tol": 1e-7, "precompute": True}
    yield "fit, lasso", lambda: jaxreg.fit(X, y, l1=0.02), "scikit-learn", lambda: sk.Lasso(0.02, **exact).fit(X, y)
    yield (
        "fit, logistic lasso",
        lambda: jaxreg.fit(X, labels, "logistic", l1=0.005),
        "scikit-learn",
        lambda: sk.LogisticRegression(alpha=0.005 * m, l1_ratio=1, tol=1e-6).fit(X, labels),
    )
    yield (
        "fit_path",
        lambda: jaxreg.fit_path(X, y, l1=grid),
        "scikit-learn",
        lambda: sk.lasso_path(X - X.mean(axis=0), y - y.mean(), alphas=grid, **exact),
    )
    yield (
        "cross_validate",
        lambda: jaxreg.cross_validate(X, y, l1=grid),
        "scikit-learn",
        lambda: sk.LassoCV(alphas=grid, **exact).fit(X, y),
    )
    count = 200 if m < 10_000 else 10
    yield (
        "bootstrap",
        lambda: jaxreg.bootstrap(X, y, n_resamples=count),
        "scikit-learn",
        lambda: [sk.Ridge(0).fit(*resample(X, y)) for _ in range(count)],
    )
    targets = y + np.random.default_rng(0).standard_normal((20, m))
    yield (
        "fit_many, one X",
        lambda: jaxreg.fit_many(X, targets, l2=1 / m),
        "scikit-learn",
        lambda: sk.Ridge().fit(X, targets.T),
    )


def of_functions(m: int, p: int, _: Path) -> Iterator[Case]:
    X, y, _ = synthetic(m, p, 0.6, seed=23)
    with jax.enable_x64(True):
        data, theta = jax.device_put((X, y)), np.zeros(p) + 0.01

    def by_hand(theta: np.ndarray) -> tuple:
        z = X @ theta
        return np.mean(np.logaddexp(0, z) - y * z), (expit(z) - y) @ X / m

    def checked() -> None:
        with jax.enable_x64(True):
            check_grads(lambda theta: jaxreg.costs.logistic(theta, *data), (jnp.asarray(theta),), 1, ["rev"])

    def gradient() -> object:
        with jax.enable_x64(True):
            return both(theta, *data)

    options, both = (
        {"jac": True, "method": "L-BFGS-B", "options": {"ftol": 1e-16, "gtol": 0}},
        jax.jit(jax.value_and_grad(jaxreg.costs.logistic)),
    )
    yield "cost and gradient", gradient, "NumPy", lambda: by_hand(theta)
    yield (
        "minimize",
        lambda: jaxreg.minimize(jaxreg.costs.logistic, theta, (X, y)),
        "SciPy",
        lambda: scipy.optimize.minimize(by_hand, theta, **options),
    )
    yield (
        "check_grad",
        lambda: jaxreg.check_grad(jaxreg.costs.logistic, theta, args=(X, y)),
        "SciPy",
        lambda: scipy.optimize.check_grad(lambda x: by_hand(x)[0], lambda x: by_hand(x)[1], theta),
    )
    yield "check_grad", lambda: jaxreg.check_grad(jaxreg.costs.logistic, theta, args=(X, y)), "jax.test_util", checked


def compilation() -> None:
    code = """
import time, jax, numpy as np
X, counts = np.random.default_rng(0).standard_normal((300_000, 10)), []
y, start = X[:, 0] + np.sin(np.arange(len(X))) > 0, time.perf_counter()
import jaxreg
fit, imported = jaxreg.fit, time.perf_counter()
fit(X[:500], y[:500], "logistic")
print(imported - start, time.perf_counter() - imported)
jax.monitoring.register_event_duration_secs_listener(lambda event, _, **__: counts.append("backend_compile" in event))
if COUNT:
    for m in np.geomspace(100, len(X), 50).astype(int):
        fit(X[:m], y[:m], "logistic")
print(sum(counts))
"""
    runs = [subprocess.check_output([sys.executable, "-c", f"COUNT = {i == 0}\n{code}"]).split() for i in range(5)]
    (loading, first, _), more = np.array(runs, float).min(axis=0), int(runs[0][2])
    print(f"`import jaxreg` and `fit`, after JAX: {duration(loading)}. The first small fit: {duration(first)}.")
    print(f"Fifty more, of 100 to 300,000 rows: {more} compilations.")


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")
    if not words or "compilation" in words:
        compilation()
    print("| call | size | first call | warm | peer | its warm time | ratio |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for cases in (of_models, of_interfaces, of_penalties, of_functions):
            for size, shape in SIZES.items():
                for name, own, peer, theirs in cases(*shape, Path(folder)):
                    if not words or any(word in name for word in words):
                        jax.clear_caches()
                        first = timed(own)[1]
                        times = np.min(
                            [[warm_seconds(each, 0.1) for each in (own, theirs)] for _ in range(TURNS)], axis=0
                        )
                        cells = (
                            name,
                            size,
                            *map(duration, (first, times[0])),
                            peer,
                            duration(times[1]),
                            f"{times[1] / times[0]:.2f}x",
                        )
                        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
